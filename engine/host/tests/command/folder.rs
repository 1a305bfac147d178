//! A folder of files to run the command in.

use std::process::{Command, Output};

use tempfile::TempDir;
use vkreduce_api::Type;
use vkreduce_onnx::proto::{self, Message};
use vkreduce_tensor::files::{self, Pending};
use vkreduce_tensor::{Array, Number};

/// A folder to run in, holding x.npy and x.pb: [[1, 2, 3], [4, 6, 5]].
pub struct Folder(pub TempDir);

pub fn array(dtype: Type, shape: &[i64], values: &[f64]) -> Array {
    Array::from_numbers(dtype, shape.to_vec(), values.iter().map(|&value| Number::Real(value))).unwrap()
}

pub fn node(op_type: &str, inputs: &[&str], output: &str) -> proto::Node {
    let input = inputs.iter().map(|&name| name.into()).collect();
    proto::Node { op_type: op_type.into(), input, output: vec![output.into()], ..Default::default() }
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for name in ["x.npy", "x.pb"] {
            folder.save(name, &array(Type::Float32, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 6.0, 5.0]));
        }
        folder
    }

    pub fn save(&self, name: &str, array: &Array) {
        Pending::tensor(&self.0.path().join(name), "x", array).unwrap().commit().unwrap();
    }

    pub fn load(&self, name: &str) -> Array {
        files::read(&self.0.path().join(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Writes model.onnx, whose inputs are `x`, float32 [?, 3], and `axes`. Every node gives an output.
    pub fn model(&self, nodes: Vec<proto::Node>) {
        let shape =
            proto::Shape { dim: [None, Some(3)].map(|dim_value| proto::Dimension { dim_value }).into() };
        let typed =
            proto::ValueType { tensor_type: Some(proto::TensorType { elem_type: 1, shape: Some(shape) }) };
        let info = |name: &str, r#type| proto::ValueInfo { name: name.into(), r#type };
        let output = nodes.iter().map(|node| info(&node.output[0], None)).collect();
        let graph = proto::Graph {
            input: vec![info("x", Some(typed)), info("axes", None)],
            output,
            node: nodes,
            ..Default::default()
        };
        let opset_import = vec![proto::OperatorSet { domain: String::new(), version: 21 }];
        self.write(
            "model.onnx",
            proto::Model { functions: Vec::new(), graph: Some(graph), opset_import }.encode_to_vec(),
        );
        self.save("axes.npy", &array(Type::Int64, &[1], &[1.0]));
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vkreduce"));
        command.current_dir(&self.0).env("VKREDUCE_CACHE_DIR", self.0.path()).args(line.split(' '));
        if !line.contains("--device") {
            command.args(["--device", "vulkan", "--validate"]);
        }
        command
    }

    /// The same in a shell, where `"$0"` is the command.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(&self.0).args(["-c", script, env!("CARGO_BIN_EXE_vkreduce")]);
        command
    }

    pub fn succeeds(&self, script: &str) -> Vec<u8> {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn prints(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8([stdout, stderr].concat()).unwrap()
    }

    pub fn fails(&self, line: &str, code: i32, words: &[&str]) {
        assert_fails(&mut self.command(line), code, words);
    }
}

pub fn assert_fails(command: &mut Command, code: i32, words: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && words.iter().all(|word| message.contains(word)),
        "{command:?}: {output:?}"
    );
}

pub fn npy(version: u8, dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data]
        .concat()
}
