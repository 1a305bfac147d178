//! include/vkreduce.h is what the Rust source generates, compiles strictly, and has Rust's layouts.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use vkreduce_api::{Operator, Slot, Type, abi};

fn generated() -> String {
    let mut builder =
        cbindgen::Builder::new().with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap());
    for file in [
        "operator",
        "tensor",
        "abi/descriptor",
        "abi/services",
        "abi/device",
        "abi/table",
        "abi/models",
        "abi/extensions",
    ] {
        builder = builder.with_src(format!("src/{file}.rs"));
    }
    let mut text = Vec::new();
    builder.generate().unwrap().write(&mut text);
    with_unreals_names(&String::from_utf8(text).unwrap().replace("VkrVKR_", "VKR_"))
}

/// Follows the enumeration of operators with a copy under the name that it has in Unreal's NNE.
fn with_unreals_names(header: &str) -> String {
    let start = header.find("enum VkrOperator\n").unwrap();
    let end = start + header[start..].find("\n\n").unwrap();
    let lines = header[start..end].lines().filter(|line| !line.trim_start().starts_with("//"));
    let copy = Vec::from_iter(lines).join("\n").replace("VkrOperator", "EReduceOperatorType");
    let reason = "// The same under NNE's name, which the comments here use. Unreal has that itself: there, define VKR_PREFIXED_NAMES.";
    format!(
        "{}\n\n{reason}\n#ifndef VKR_PREFIXED_NAMES\n{copy}\n#endif // VKR_PREFIXED_NAMES{}",
        &header[..end],
        &header[end..]
    )
}

#[test]
fn the_header_is_fresh() {
    let path = Path::new("include/vkreduce.h");
    if std::env::var_os("VKREDUCE_BLESS").is_some() {
        // The other test reads it meanwhile, and must never see half of it.
        std::fs::write(path.with_extension("new"), generated()).unwrap();
        std::fs::rename(path.with_extension("new"), path).unwrap();
    }
    let header = std::fs::read_to_string(path).unwrap();
    assert!(header == generated(), "the header is stale: run this test with VKREDUCE_BLESS=1");
    for name in [
        abi::VKR_EXTENSION_RUNTIME,
        abi::VKR_EXTENSION_SUBMISSIONS,
        abi::VKR_EXTENSION_PARTIALS,
        abi::VKR_EXTENSION_MODEL,
        abi::VKR_EXTENSION_DRAFT,
    ] {
        assert!(header.contains(&format!("{name:?}")));
    }
}

/// C expressions and Rust's values for them. The patterns fail to compile if a field is left out.
macro_rules! layouts {
    ($($type:ident { $($field:ident)* })*) => {{
        $(let _ = |abi::$type { $($field: _,)* }: abi::$type| ();)*
        vec![$(
            (format!("sizeof(Vkr{})", stringify!($type)), size_of::<abi::$type>()),
            $((format!("offsetof(Vkr{}, {})", stringify!($type), stringify!($field)), offset_of!(abi::$type, $field)),)*
        )*]
    }};
}

#[test]
fn the_header_compiles_strictly_with_rusts_layouts() {
    let mut facts = layouts! {
        View { size slot dtype rank shape strides offset layout storage x y }
        Descriptor { size op views axes view_count axis_count flags groups epsilon scale p k bins low high tiles }
        NneDescriptor { size OperatorType NumElemBeforeAxis AxisSize NumElemAfterAxis Epsilon dtype }
        SlotInfo { size dtype bytes alignment rank shape }
        Memory { size slot handle offset bytes kind image_layout width height }
        DeviceInfo { size kind features subgroup_size memory name selector largest_buffer flags }
        VulkanDevice { size features get_instance_proc_addr instance physical_device device pipeline_cache known_features allocator queue }
        AllocationRequest { size memory_type_bits bytes alignment name residence }
        Allocation { size memory offset mapped token }
        Allocator { size allocate release user }
        Queue { size family queue lock unlock user }
        Submissions { size submit wait }
        ContextInfo { size abi_version vulkan log log_user device cache cache_bytes validate threads get_instance_proc_addr }
        Parallel { size run user }
        Partials { size merge finish }
        OperatorInfo { size types slots flags name }
        Timing { size dispatches device_seconds record_seconds }
        Runtime { size allocate destroy_buffer memory upload download run save_cache }
        Draft { size create_context prepare prepare_probe explain choices load_model time_steps }
        ModelSource { size data bytes read_external user precision lend_external }
        ModelInfo { size input_count output_count alignment weight_bytes }
        PortInfo { size dtype name flags rank shape }
        Models { size load destroy_model model_info port_info record_upload finish_upload prepare prepare_in_stages prepare_with_images }
        ModelImage { size slot format flags scale bias }
        Plugin {
            size abi_version version last_error extension operator_info supports list_devices wanted_features
            create_context destroy_context device_info prepare prepare_nne warm slot_info destroy_operation bind
            destroy_binding record execute
        }
    };
    for name in ["VkrOperator", "EReduceOperatorType"] {
        facts.extend(Operator::ALL.iter().map(|&value| (format!("{name}_{value:?}"), value as usize)));
    }
    facts.extend(Type::ALL.iter().map(|&value| (format!("VkrType_{value:?}"), value as usize)));
    facts.extend(Slot::ALL.iter().map(|&value| (format!("VkrSlot_{value:?}"), value as usize)));
    facts.push(("sizeof(VkrStatus)".into(), size_of::<abi::Status>()));

    let mut source = "#include <vkreduce.h>\n#include <stddef.h>\n".to_owned();
    for (index, (expression, value)) in facts.iter().enumerate() {
        writeln!(source, "typedef char holds_{index}[{expression} == {value} ? 1 : -1];").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    for (compiler, language, standard) in [("cc", "c", "-std=c99"), ("c++", "c++", "-std=c++17")] {
        let strict = [
            "-pedantic-errors",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fsyntax-only",
            "-Iinclude",
            standard,
            "-x",
            language,
        ];
        let output = Command::new(compiler).args(strict).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
