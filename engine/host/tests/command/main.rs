//! The command, as a person runs it.

mod files;
mod folder;
#[cfg(unix)]
mod outputs;
mod selections;
mod stream;

use std::process::Stdio;

use folder::{Folder, array, assert_fails, node};
use vkreduce_api::Type;

#[test]
fn reduce_prints_or_writes() {
    let folder = Folder::new();
    assert_eq!(folder.prints("reduce sum x.npy"), "result: float32 []\n21.0\n");
    assert_eq!(folder.prints("reduce ARGMAX x.pb --axes -1"), "result: int64 [2]\n[2, 1]\n");
    folder.prints("reduce ReduceMean x.npy --axes 0 --keepdims -o out.npy");
    assert_eq!(folder.load("out.npy"), array(Type::Float32, &[1, 3], &[2.5, 4.0, 4.0]));
}

#[test]
fn reduce_takes_the_fused_options() {
    let folder = Folder::new();
    folder.save("w.npy", &array(Type::Bool, &[3], &[1.0, 0.0, 1.0]));
    folder.save("old.npy", &array(Type::Float16, &[2], &[100.0, 200.0]));
    let printed = folder.prints("reduce sum x.npy --axes 1 --weights w.npy --scale 2 --update old.npy");
    assert_eq!(printed, "result: float16 [2]\n[108.0, 218.0]\n");
    let printed = folder.prints("reduce softmax x.npy --axes 1 --mask w.npy --scale 0");
    assert_eq!(printed, "result: float32 [2, 3]\n[[0.5, 0.0, 0.5],\n [0.5, 0.0, 0.5]]\n");
}

#[test]
fn run_chains_nodes() {
    let folder = Folder::new();
    folder.model(vec![node("ReduceSum", &["x", "axes"], "sums"), node("ReduceMax", &["sums"], "peak")]);
    folder.prints("run model.onnx axes=axes.npy x.npy -o out --format pb");
    assert_eq!(folder.load("out/output_0.pb"), array(Type::Float32, &[2, 1], &[6.0, 15.0]));
    assert_eq!(folder.load("out/output_1.pb"), array(Type::Float32, &[1, 1], &[15.0]));
}

#[test]
fn run_names_what_is_wrong() {
    let folder = Folder::new();
    folder.model(vec![node("ReduceSum", &["x", "axes"], "sums")]);
    folder.save("wide.npy", &array(Type::Float32, &[1, 2], &[0.0; 2]));
    folder.save("half.npy", &array(Type::Float16, &[1, 3], &[0.0; 3]));
    folder.fails("run model.onnx wide.npy axes.npy", 1, &["`x`", "[1, 2]", "[?, 3]"]);
    folder.fails("run model.onnx half.npy axes.npy", 1, &["`x`", "float16", "float32"]);
    folder.fails("run model.onnx x.npy", 1, &["`axes` is missing"]);
    folder.fails("run model.onnx y=x.npy", 1, &["no input `y`", "x, axes"]);
    folder.write("cut.onnx", &folder.read("model.onnx")[..20]);
    folder.fails("run cut.onnx x.npy", 1, &["cut.onnx", "cut off"]);
    folder.model(vec![node("Det", &["x"], "a"), node("Det", &["a"], "b"), node("STFT", &["b"], "y")]);
    for line in ["run model.onnx x.npy", "explain model.onnx"] {
        folder.fails(line, 1, &["2 Det: the operator is not supported", "`a`", "1 STFT"]);
    }
}

#[test]
fn explain_and_bench_show_a_models_steps() {
    let folder = Folder::new();
    folder.model(vec![node("Softsign", &["x"], "y")]);
    folder.fails("explain model.onnx", 1, &["`axes`", "give it a file"]);
    let plan = folder.prints("explain model.onnx --shape 7,3 --input axes=axes.npy");
    assert!(plan.contains("step 1: Map(Abs, ") && plan.contains("-> float32 [7, 3]"), "{plan}");
    assert!(!plan.contains("step 2") && plan.contains("scratch: 0 bytes"), "{plan}");
    let report = folder.prints("bench model.onnx --input x=2,3 --input axes=axes.npy --json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(report["dispatches"] == 1 && report["rows"][0]["us"].is_f64(), "{report}");
}

#[test]
fn reduce_names_what_is_wrong_and_keeps_the_old_output() {
    let folder = Folder::new();
    folder.write("cut.npy", &folder.read("x.npy")[..folder.read("x.npy").len() - 1]);
    folder.write("out.npy", "old");
    folder.fails("reduce sum x.npy --axes 2 -o out.npy", 1, &["axis 2", "[2, 3]", "-2 to 1"]);
    folder.fails("reduce sum cut.npy -o out.npy", 1, &["cut.npy", "cut off"]);
    folder.fails("reduce sum gone.npy", 1, &["gone.npy", "No such file"]);
    folder.fails("reduce and x.npy", 1, &["float32", "bool"]);
    folder.fails("reduce sum x.npy --plugin x.npy", 1, &["cannot load the plugin"]);
    folder.fails("reduce median x.npy", 2, &["median", "argmax"]);
    folder.fails("reduce sum x.npy --device cuda", 2, &["vulkan:N"]);
    assert_eq!(folder.read("out.npy"), b"old");
}

#[test]
fn a_missing_driver_is_named() {
    let folder = Folder::new();
    let mut command = folder.command("reduce sum x.npy --device vulkan");
    assert_fails(
        command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json"),
        1,
        &["Vulkan driver"],
    );
}

#[test]
fn explain_devices_and_example() {
    let folder = Folder::new();
    assert!(
        folder
            .prints("explain sum --shape 64,256,56,56 --axes 0,2,3 --dtype float16")
            .contains("scattered axes")
    );
    assert!(folder.prints("devices").contains("vulkan:0"));
    let example = folder.prints("example");
    assert!(example.contains("[2048.0, 6144.0, 10240.0, ...") && example.contains("GB/s"), "{example}");
}

#[test]
fn bench_gives_json() {
    let folder = Folder::new();
    folder.write("w.json", "\u{feff}[{\"name\": \"rows\", \"op\": \"ReduceSum\", \"dtype\": \"float32\",\r\n\"shape\": [8, 100], \"axes\": [1]}]");
    let report: serde_json::Value = serde_json::from_str(&folder.prints("bench w.json --json")).unwrap();
    let row = &report["rows"][0];
    assert!(report["device"].is_string() && row["us"].is_f64() && row["limit_us"].is_f64());
    assert_eq!((row["name"].as_str(), row["bytes"].as_u64()), (Some("rows"), Some(3232)));
}

/// It checks each result before it times it. Several layers are made ready at once, on threads that the CPU must not wait on.
#[test]
fn bench_measures_every_kind_of_layer() {
    let folder = Folder::new();
    let kinds = [
        r#""op": "Conv", "filters": 6, "size": 3, "stride": 2, "groups": 2"#,
        r#""op": "MaxPool", "size": 3, "stride": 2, "planar": true"#,
        r#""op": "AveragePool", "size": 3, "stride": 1"#,
        r#""op": "Resize", "mode": "linear", "height": 90, "width": 50"#,
    ];
    let layers = kinds
        .map(|kind| format!(r#"{{"name": "layer", "dtype": "float32", "shape": [2, 8, 40, 30], {kind}}}"#));
    let scan = r#"{"name": "scan", "op": "CumSum", "dtype": "float32", "shape": [300, 200], "axis": 0}"#;
    folder.write("w.json", format!("[{}, {scan}]", layers.join(", ")));
    let report: serde_json::Value =
        serde_json::from_str(&folder.prints("bench w.json --device cpu --json")).unwrap();
    assert_eq!(report["rows"].as_array().unwrap().len(), 5);
}

#[test]
fn bench_names_what_is_wrong() {
    let folder = Folder::new();
    let write = |rest: &str| {
        folder.write("w.json", format!(r#"[{{"name": "w", "op": "sum", "dtype": "float32", {rest}}}]"#))
    };
    write(r#""shape": [8, 100], "axs": [1]"#);
    folder.fails("bench w.json", 1, &["w.json", "unknown field `axs`", "`axes`"]);
    write(r#""shape": [1099511627776]"#);
    folder.fails("bench w.json --device cpu", 1, &["w:", "memory"]);
    write(r#""shape": [1000000000]"#);
    assert_fails(
        &mut folder.shell(r#"ulimit -d 500000; exec "$0" bench w.json --device cpu --threads 1"#),
        1,
        &["memory"],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn an_empty_cache_folder_counts_as_unset() {
    let folder = Folder::new();
    let mut command = folder.command("reduce sum x.npy");
    assert!(
        command
            .env("VKREDUCE_CACHE_DIR", "")
            .env("XDG_CACHE_HOME", folder.0.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    let has = |name| folder.0.path().join(name).exists();
    assert!(has("vkreduce/pipelines-vulkan.bin") && !has("pipelines-vulkan.bin"));
}

#[test]
fn a_damaged_cache_is_ignored_and_replaced() {
    let (folder, line) = (Folder::new(), "reduce sum x.npy --verbose");
    folder.prints(line);
    assert!(!folder.prints(line).contains("damaged"));
    let mut cache = folder.read("pipelines-vulkan.bin");
    *cache.last_mut().unwrap() ^= 1;
    folder.write("pipelines-vulkan.bin", cache);
    let printed = folder.prints(line);
    assert!(printed.contains("damaged") && printed.contains("\n21.0\n"), "{printed}");
    assert!(!folder.prints(line).contains("damaged"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    let mut child =
        folder.command("reduce sum x.npy").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn without_a_gpu_auto_takes_the_cpu() {
    let folder = Folder::new();
    let mut command = folder.command("reduce sum x.npy --device auto --threads 3 --verbose");
    let output =
        command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json").output().unwrap();
    assert_eq!(output.stdout, b"result: float32 []\n21.0\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("3 threads"), "{output:?}");
}
