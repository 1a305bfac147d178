//! Where results go.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use vkreduce_api::Type;

use crate::folder::{Folder, array, node};

const SUM: &str = r#""$0" reduce sum x.npy --axes 1 --device cpu"#;

fn holds_the_sums(folder: &Folder, name: &str) -> bool {
    folder.load(name) == array(Type::Float32, &[2], &[6.0, 15.0])
}

#[test]
fn the_extension_gives_the_format() {
    let folder = Folder::new();
    folder.succeeds(&format!("{SUM} -o a.SafeTensors && {SUM} -o b.npz:sums"));
    let header = br#"{"result":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}     "#;
    let data = [6f32, 15.0].map(f32::to_le_bytes).concat();
    assert_eq!(folder.read("a.SafeTensors"), [&64u64.to_le_bytes()[..], header, &data].concat());
    assert!(folder.read("b.npz").starts_with(b"PK") && holds_the_sums(&folder, "b.npz:sums"));
}

#[test]
fn links_pipes_and_modes_stay() {
    let folder = Folder::new();
    folder.succeeds(
        "echo old >old.npy && chmod 640 old.npy && ln -s old.npy link.npy && ln -s new.npy dangling.npy",
    );
    folder.succeeds(&format!("{SUM} -o link.npy && {SUM} -o dangling.npy"));
    folder.succeeds(&format!("mkfifo pipe; timeout 60 cat pipe >piped.npy & {SUM} -o pipe; wait"));
    let about = |name: &str| folder.0.path().join(name).symlink_metadata().unwrap();
    assert!(
        about("link.npy").is_symlink()
            && about("dangling.npy").is_symlink()
            && about("pipe").file_type().is_fifo()
    );
    assert_eq!(about("old.npy").permissions().mode() & 0o777, 0o640);
    assert!(["old.npy", "new.npy", "piped.npy"].iter().all(|name| holds_the_sums(&folder, name)));
    folder.succeeds("ln -s circle.npy circle.npy");
    folder.fails(
        "reduce sum x.npy -o circle.npy --device cpu",
        1,
        &["cannot write circle.npy", "symbolic links"],
    );
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let folder = Folder::new();
    let printed = folder.succeeds(&format!(r#"{SUM} -o - | "$0" reduce max - --device cpu"#));
    assert_eq!(printed, b"result: float32 []\n15.0\n");
    folder.model(vec![node("ReduceSum", &["x", "axes"], "sums")]);
    folder.succeeds(r#""$0" run model.onnx x=- axes.npy -o - --device cpu <x.npy >sums.npy"#);
    assert_eq!(folder.load("sums.npy"), array(Type::Float32, &[2, 1], &[6.0, 15.0]));
    assert!(!folder.0.path().join("-").exists());
}

/// The second result fills a pipe that is never emptied, and so the command is killed with the first one pending.
#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.save("wide.npy", &array(Type::Float32, &[1, 300_000], &vec![1.0; 300_000]));
    let script = r#"mkdir out && mkfifo out/a.inv_std_dev.npy
        "$0" reduce meaninvstddev wide.npy --axes 0 -o out/a.npy --device cpu &
        exec 3<out/a.inv_std_dev.npy
        kill -KILL $!; wait; ls -A out"#;
    assert_eq!(folder.succeeds(script), b"a.inv_std_dev.npy\n");
}
