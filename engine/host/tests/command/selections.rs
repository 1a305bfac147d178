//! Top-k, scans, histograms, masks, lengths and tiles. x.npy is [[1, 2, 3], [4, 6, 5]].

use vkreduce_api::Type;

use crate::folder::{Folder, array};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("mask.npy", &array(Type::Bool, &[2, 3], &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0]));
    folder.save("lengths.npy", &array(Type::Int32, &[2, 1], &[2.0, 9.0]));
    folder.save("offsets.npy", &array(Type::Int64, &[4], &[0.0, 1.0, 1.0, 3.0]));
    folder.save("zero.npy", &array(Type::Float32, &[2, 1], &[0.0; 2]));
    folder
}

#[test]
fn each_option_reaches_its_operator() {
    let folder = folder();
    for (line, expected) in [
        (
            "topk x.npy -k 2",
            "result: float32 [2, 2] [[3.0, 2.0], [6.0, 5.0]] indices: int64 [2, 2] [[2, 1], [1, 2]]",
        ),
        (
            "topk x.npy -k 1 --smallest --axes 0",
            "result: float32 [1, 3] [[1.0, 2.0, 3.0]] indices: int64 [1, 3] [[0, 0, 0]]",
        ),
        ("cumsum x.npy --exclusive --reverse", "result: float32 [2, 3] [[5.0, 3.0, 0.0], [11.0, 5.0, 0.0]]"),
        (
            "cumprod x.npy --lengths lengths.npy",
            "result: float32 [2, 3] [[1.0, 2.0, 0.0], [4.0, 24.0, 120.0]]",
        ),
        ("compact mask.npy", "result: int64 [2, 3] [[0, 0, 0], [0, 2, 0]] count: int64 [2] [0, 2]"),
        ("histogram x.npy --bins 2 --range -2,6", "result: int64 [2] [1, 5]"),
        ("minmax x.npy", "result: float32 [] 1.0 maximum: float32 [] 6.0"),
        (
            "argmax x.npy --axes 1 --value --mask mask.npy",
            "result: int64 [2] [-1, 2] value: float32 [2] [-inf, 5.0]",
        ),
        ("mean x.npy --lengths lengths.npy", "result: float32 [2] [1.5, 5.0]"),
        ("sum x.npy --offsets offsets.npy", "result: float32 [2, 3] [[1.0, 0.0, 5.0], [4.0, 0.0, 11.0]]"),
        ("max x.npy --tiles 2,2", "result: float32 [1, 2] [[6.0, 5.0]]"),
        ("sum mask.npy", "result: int64 [] 2"),
        ("mean lengths.npy --output-dtype float32", "result: float32 [] 5.5"),
        (
            "softmax x.npy --axes 1 --gamma zero.npy --mask mask.npy --zero-empty-rows",
            "result: float32 [2, 3] [[0.0, 0.0, 0.0], [0.5, 0.0, 0.5]]",
        ),
    ] {
        for device in ["cpu", "vulkan --validate"] {
            let printed = folder.prints(&format!("reduce {line} --device {device}"));
            assert_eq!(Vec::from_iter(printed.split_whitespace()).join(" "), expected, "{line} on {device}");
        }
    }
    folder.prints("reduce topk x.npy -k 1 -o best.npy");
    assert_eq!(folder.load("best.indices.npy"), array(Type::Int64, &[2, 1], &[2.0, 1.0]));
}

#[test]
fn what_is_wrong_is_named() {
    let folder = folder();
    folder.save("falling.npy", &array(Type::Int32, &[3], &[0.0, 2.0, 1.0]));
    folder.fails("reduce topk x.npy", 1, &["-k"]);
    folder.fails("reduce topk x.npy -k 4", 1, &["k is 4", "[2, 3]"]);
    folder.fails("reduce histogram x.npy", 1, &["--bins", "--range"]);
    folder.fails("reduce histogram x.npy --bins 3 --range 1", 2, &["two numbers"]);
    folder.fails("reduce sum x.npy --tiles 2", 1, &["one extent for each"]);
    folder.fails("reduce sum x.npy --lengths offsets.npy", 1, &["Lengths", "[2, 1]"]);
    for device in ["cpu", "vulkan --validate"] {
        folder.fails(
            &format!("reduce sum x.npy --offsets falling.npy --device {device}"),
            1,
            &["Offsets decrease"],
        );
    }
}

#[test]
fn a_file_in_pieces_gives_what_it_gives_whole() {
    let folder = Folder::new();
    let values = Vec::from_iter((0..60_000).map(|index| f64::from(index * 7919 % 1013)));
    folder.save("big.npy", &array(Type::Float32, &[10, 60, 100], &values));
    folder.save(
        "mask.npy",
        &array(Type::Bool, &[60, 100], &Vec::from_iter(values[..6000].iter().map(|x| x % 2.0))),
    );
    folder.save(
        "lengths.npy",
        &array(Type::Int32, &[10, 1, 100], &Vec::from_iter(values[..1000].iter().map(|x| x % 70.0))),
    );
    folder.save("offsets.npy", &array(Type::Int32, &[4], &[3.0, 20.0, 20.0, 55.0]));
    for line in [
        "topk big.npy -k 3 --axes 1",
        "cumsum big.npy --axes 1 --lengths lengths.npy",
        "compact big.npy",
        "histogram big.npy --bins 9 --range 0,1000",
        "histogram big.npy --bins 9 --range 0,1000 --axes 0,2 --mask mask.npy",
        "minmax big.npy --mask mask.npy",
        "mean big.npy --mask mask.npy",
        "argmin big.npy --value",
        "argmin big.npy --axes 1 --value --mask mask.npy",
        "sum big.npy --axes 1 --offsets offsets.npy",
        "max big.npy --axes 0,1 --tiles 4,7",
    ] {
        let [whole, in_pieces] = ["1GiB", "64KiB"].map(|memory| {
            let mut command = folder.command(&format!("reduce {line} -o - --memory {memory} --device cpu"));
            command.output().unwrap()
        });
        assert!(
            whole.status.success() && whole == in_pieces,
            "{line}: {}",
            String::from_utf8_lossy(&in_pieces.stderr)
        );
    }
}
