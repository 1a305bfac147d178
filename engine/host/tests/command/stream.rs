//! Files that are larger than the memory budget.

use vkreduce_api::Type;

use crate::folder::{Folder, array, npy};

const SHAPE: [i64; 4] = [3, 4, 50, 120];

/// Small whole numbers, whose sums are exact in any order. The largest recur, which tests the ties.
fn value(index: usize) -> f64 {
    (index * 7919 % 1013 % 41) as f64
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("big.npy", &array(Type::Float32, &SHAPE, &(0..72_000).map(value).collect::<Vec<_>>()));
    let transposed =
        (0..72_000).map(|at| at % 3 * 24_000 + at / 3 % 4 * 6000 + at / 12 % 50 * 120 + at / 600);
    let data: Vec<u8> = transposed.flat_map(|index| (value(index) as f32).to_be_bytes()).collect();
    folder.write("fortran.npy", npy(1, ">f4", "True", "(3, 4, 50, 120)", &data));
    folder
}

#[test]
fn any_axes_give_the_plain_result() {
    let folder = folder();
    for set in 1..16 {
        let axes: Vec<usize> = (0..4).filter(|axis| set >> axis & 1 != 0).collect();
        let mut groups = std::collections::BTreeMap::<_, Vec<f64>>::new();
        for index in 0..72_000 {
            let digits = [index / 24_000, index / 6000 % 4, index / 120 % 50, index % 120];
            let kept: Vec<_> = (0..4).filter(|axis| !axes.contains(axis)).map(|axis| digits[axis]).collect();
            groups.entry(kept).or_default().push(value(index));
        }
        let sum = |group: &Vec<f64>| group.iter().sum::<f64>();
        let argmax = |group: &Vec<f64>| {
            group.iter().position(|x| group.iter().all(|other| x >= other)).unwrap() as f64
        };
        let last_argmax = |group: &Vec<f64>| {
            let greatest = group.iter().copied().fold(0.0, f64::max);
            group.iter().rposition(|&x| x == greatest).unwrap() as f64
        };
        let (listed, device) =
            (format!("{axes:?}").replace([' ', '[', ']'], ""), ["cpu", "vulkan --validate"][set % 2]);
        for (operator, expected) in [
            ("sum big.npy", groups.values().map(sum).collect::<Vec<_>>()),
            ("sum fortran.npy", groups.values().map(sum).collect()),
            ("argmax big.npy", groups.values().map(argmax).collect()),
            ("argmax fortran.npy", groups.values().map(argmax).collect()),
            ("argmax fortran.npy --select-last-index", groups.values().map(last_argmax).collect()),
        ] {
            folder.prints(&format!(
                "reduce {operator} --axes {listed} --memory 64KiB -o out.npy --device {device}"
            ));
            assert!(
                folder.load("out.npy").numbers().map(|number| number.real()).eq(expected),
                "{operator} over {axes:?}"
            );
        }
    }
}

#[test]
fn options_and_normalisations_are_cut_with_the_input() {
    let folder = folder();
    folder.save(
        "w.npy",
        &array(Type::Float32, &[4, 1, 120], &(0..480).map(|index| value(index) % 3.0).collect::<Vec<_>>()),
    );
    folder.save("old.npy", &array(Type::Float64, &[4], &[1.0, 2.0, 3.0, 4.0]));
    folder.save("wide.npy", &array(Type::Float32, &SHAPE[1..], &(0..24_000).map(value).collect::<Vec<_>>()));
    for line in [
        "sum big.npy --axes 0,2,3 --weights w.npy --scale 2 --update old.npy",
        "sum fortran.npy --axes 0 --weights big.npy --scale 2 --update wide.npy",
        "layernorm big.npy --axes 3 --gamma w.npy",
        "hardmax big.npy --axes 0,2",
        "hardmax fortran.npy --axes 3",
    ] {
        folder.prints(&format!("reduce {} -o whole.npy --device cpu", line.replace("fortran", "big")));
        folder.prints(&format!("reduce {line} -o pieces.npy --memory 64KiB --device cpu"));
        assert!(folder.load("pieces.npy") == folder.load("whole.npy"), "{line}");
    }
    folder.fails(
        "reduce softmax big.npy --axes 1,2,3 --memory 64KiB",
        1,
        &["Softmax", "65536 bytes", "--memory"],
    );
}

#[test]
fn pieces_fit_the_devices_largest_buffer() {
    let sum: f64 = (0..72_000).map(value).sum();
    assert!(
        folder().prints("reduce sum big.npy --restrict buffer_bytes=65536").contains(&format!("\n{sum:?}\n"))
    );
}

/// The system refuses the command more than the results, the budget, and 16 MiB for itself.
#[test]
#[cfg(target_os = "linux")]
fn the_budget_holds() {
    const MIB: u64 = 1 << 20;
    let folder = Folder::new();
    for (line, fortran, shape, results, budget) in [
        ("meaninvstddev --axes 0", "False", "(2, 8388608)", 64 * MIB, 8 * MIB),
        ("meaninvstddev --axes 0", "False", "(8, 2097152)", 16 * MIB, 8 * MIB),
        ("softmax --axes 1", "False", "(16384, 1024)", 64 * MIB, 130 * MIB),
        ("softmax --axes 0", "False", "(16, 1048576)", 64 * MIB, 8 * MIB),
        ("sum --axes 1", "True", "(4096, 4096)", 0, 8 * MIB),
    ] {
        folder.write("zeros.npy", npy(1, "<f4", fortran, shape, &[]));
        let cap = (results + budget + 16 * MIB) >> 10;
        folder.succeeds(&format!(
            r#"truncate -s +64M zeros.npy && ulimit -d {cap} && "$0" reduce {line} zeros.npy --memory {budget} --device cpu --threads 1"#
        ));
    }
}
