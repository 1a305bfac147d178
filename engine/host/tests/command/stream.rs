//! Files that are larger than the memory budget.

use vkreduce_api::Type;

use crate::folder::{Folder, array};

const SHAPE: [i64; 4] = [3, 4, 50, 120];

/// Small whole numbers, whose sums are exact in any order. The largest recur, which tests the ties.
fn value(index: usize) -> f64 {
    (index * 7919 % 1013 % 41) as f64
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("big.npy", &array(Type::Float32, &SHAPE, &(0..72_000).map(value).collect::<Vec<_>>()));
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
        let (listed, device) =
            (format!("{axes:?}").replace([' ', '[', ']'], ""), ["cpu", "vulkan --validate"][set % 2]);
        for (operator, expected) in [
            ("sum", groups.values().map(sum).collect::<Vec<_>>()),
            ("argmax", groups.values().map(argmax).collect()),
        ] {
            folder.prints(&format!(
                "reduce {operator} big.npy --axes {listed} --memory 64KiB -o out.npy --device {device}"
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
    for line in [
        "sum big.npy --axes 0,2,3 --weights w.npy --scale 2 --update old.npy",
        "layernorm big.npy --axes 3 --gamma w.npy",
    ] {
        folder.prints(&format!("reduce {line} -o whole.npy --device cpu"));
        folder.prints(&format!("reduce {line} -o pieces.npy --memory 64KiB --device cpu"));
        assert!(folder.load("pieces.npy") == folder.load("whole.npy"), "{line}");
    }
    folder.fails(
        "reduce softmax big.npy --axes 0 --memory 64KiB",
        1,
        &["Softmax", "65536 bytes", "--memory"],
    );
}
