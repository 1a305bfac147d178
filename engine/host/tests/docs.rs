//! The docs say what the code does.

use std::collections::BTreeSet;

use vkreduce_api::{Operator, Plugin, Slot, Type, abi};

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("../../{path}")).unwrap()
}

#[test]
fn the_table_of_operators_is_the_registrys() {
    // SAFETY: it is the plugin's entry.
    let (plugin, page) = (
        unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }.unwrap(),
        read("docs/operators.md"),
    );
    let kind = |dtype: &Type| match dtype {
        Type::Bool => "bool",
        _ if dtype.is_float() => "floats",
        _ => "integers",
    };
    let flags = [
        (abi::VKR_KEEP_DIMS, "keep"),
        (abi::VKR_SELECT_LAST_INDEX, "last"),
        (abi::VKR_SCALE, "scale"),
        (abi::VKR_UPDATE, "update"),
        (abi::VKR_PARTIAL, "partial"),
        (abi::VKR_SMALLEST, "smallest"),
        (abi::VKR_EXCLUSIVE, "exclusive"),
        (abi::VKR_REVERSE, "reverse"),
        (abi::VKR_ZERO_EMPTY_ROWS, "zeros"),
    ];
    for &operator in Operator::ALL {
        let info = plugin.operator_info(operator).unwrap();
        let row = page.lines().find(|line| line.starts_with(&format!("| {operator} |")));
        let row = row.unwrap_or_else(|| panic!("docs/operators.md has no row for {operator}"));
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let types: Vec<Type> =
            Type::ALL.iter().copied().filter(|dtype| cells[3].contains(kind(dtype))).collect();
        let slots: Vec<_> = info.slots[2..].iter().map(Slot::to_string).collect();
        let options: Vec<_> =
            flags.iter().filter(|(flag, _)| info.flags & flag != 0).map(|(_, name)| *name).collect();
        assert_eq!(
            (types, cells[4], cells[5]),
            (info.types, &*slots.join(", "), &*options.join(", ")),
            "{operator}"
        );
    }
}

#[test]
fn the_table_of_a_models_operators_is_the_importers() {
    let page = read("docs/onnx.md");
    let table = page.split("\n\n").find(|block| block.starts_with("| Operator |")).unwrap();
    let listed = BTreeSet::from_iter(table.lines().skip(2).map(|row| row.split('|').nth(1).unwrap().trim()));
    assert_eq!(listed, BTreeSet::from_iter(vkreduce_onnx::operator_names()));
}
