//! Files as people have them. Each holds [[1, 2, 3], [4, 6, 5]], and must give the clean file's result.

use std::io::Write;

use vkreduce_api::Type;
use vkreduce_onnx::proto::{self, Message};

use crate::folder::{Folder, array, node, npy};

const VALUES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 6.0, 5.0];

fn tensor() -> proto::Tensor {
    proto::Tensor { dims: vec![2, 3], data_type: 1, ..Default::default() }
}

fn external(location: &str) -> Vec<u8> {
    let entries = [("location", location), ("offset", "4")]
        .map(|(key, value)| proto::Entry { key: key.into(), value: value.into() });
    proto::Tensor { external_data: entries.into(), data_location: 1, ..tensor() }.encode_to_vec()
}

fn safetensors(data: &[u8]) -> Vec<u8> {
    let header = br#"{"a.weight":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}"#;
    [&(header.len() as u64).to_le_bytes()[..], header, data].concat()
}

fn npz(method: zip::CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default().compression_method(method))
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

const LFS_POINTER: &str = "version https://git-lfs.example/spec/v1\noid sha256:0123456789abcdef\nsize 152\n";

#[test]
fn every_form_gives_the_same_result() {
    let (folder, plain) = (Folder::new(), VALUES.map(f32::to_le_bytes).concat());
    folder.write("weights.bin", [&[0; 4], &plain[..]].concat());
    let (clean, other) = (npy(1, "<f4", "False", "(2, 3)", &plain), npy(1, "<f4", "False", "()", &[0; 4]));
    let files = [
        ("no_byte_order.npy", npy(1, "f4", "False", "(2, 3)", &plain)),
        ("own_byte_order.npy", npy(1, "=f4", "False", "(2, 3)", &plain)),
        ("trailing_bytes.npy", [&clean[..], &other].concat()),
        ("one.npz", npz(zip::CompressionMethod::Stored, &[("x.npy", clean.clone())])),
        ("TWO.NPZ:a:b", npz(zip::CompressionMethod::Deflated, &[("a.npy", other), ("a:b.npy", clean)])),
        ("named.SafeTensors:a.weight", safetensors(&plain)),
        (
            "fortran.npy",
            npy(
                1,
                "<f4",
                "True",
                "(2, 3)",
                &[0, 3, 1, 4, 2, 5].map(|index| VALUES[index].to_le_bytes()).concat(),
            ),
        ),
        ("big_endian.npy", npy(1, ">f4", "False", "(2, 3)", &VALUES.map(f32::to_be_bytes).concat())),
        ("version_2.npy", npy(2, "<f4", "False", "(2, 3)", &plain)),
        ("version_3.npy", npy(3, "<f4", "False", "(2, 3)", &plain)),
        (
            "float64.npy",
            npy(1, "<f8", "False", "(2, 3)", &VALUES.map(|value| f64::from(value).to_le_bytes()).concat()),
        ),
        (
            "int64.npy",
            npy(1, "<i8", "False", "(2, 3)", &VALUES.map(|value| (value as i64).to_le_bytes()).concat()),
        ),
        ("données d'été.NPY", npy(1, "<f4", "False", "(2, 3)", &plain)),
        ("typed.pb", proto::Tensor { float_data: VALUES.into(), ..tensor() }.encode_to_vec()),
        ("external.pb", external("weights.bin")),
        ("one.safetensors", safetensors(&plain)),
    ];
    for (name, bytes) in files {
        folder.write(name.split(':').next().unwrap(), bytes);
        let output =
            folder.command("reduce sum --axes 0 -o out.npy --device cpu").arg(name).output().unwrap();
        assert!(output.status.success(), "{name}: {output:?}");
        assert!(folder.load("out.npy").numbers().map(|number| number.real()).eq([5.0, 8.0, 8.0]), "{name}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (folder, outside) = (Folder::new(), Folder::new());
    let mut damaged =
        npz(zip::CompressionMethod::Stored, &[("x.npy", npy(1, "<f4", "False", "(64,)", &[0; 256]))]);
    damaged[200] ^= 1;
    folder.write("pointer.bin", LFS_POINTER);
    let float8 = br#"{"x":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}"#;
    let files: [(&str, Vec<u8>, &[&str]); 14] = [
        ("damaged.npz", damaged, &["`x`", "checksum"]),
        ("cut.npz", b"PK\x03\x04".into(), &["cut off"]),
        ("eight.npy", npy(1, "<V1", "False", "(1,)", &[0]), &["float8"]),
        ("eight.pb", proto::Tensor { data_type: 17, ..tensor() }.encode_to_vec(), &["float8"]),
        ("eight.safetensors", [&(float8.len() as u64).to_le_bytes()[..], float8, &[0]].concat(), &["float8"]),
        ("pointer.safetensors", LFS_POINTER.into(), &["Git LFS pointer"]),
        ("pointed.pb", external("pointer.bin"), &["pointer.bin", "Git LFS pointer"]),
        ("nested.npy", npy(1, "<f4", &"{".repeat(60), "(1,)", &[0; 4]), &["header is broken"]),
        ("complex.npy", npy(1, "<c8", "False", "(1,)", &[0; 8]), &["c8", "not supported", "float32"]),
        (
            "petabyte.npy",
            npy(1, "<f4", "True", "(16777216, 16777216)", &[0; 8]),
            &["cut off", "1125899906842624"],
        ),
        ("overflow.npy", npy(1, "<f4", "False", "(4294967296, 4294967296, 7)", &[]), &["too large"]),
        (
            "outside.pb",
            external(outside.0.path().join("x.npy").to_str().unwrap()),
            &["inside the model's folder"],
        ),
        ("cut.safetensors", safetensors(&[0; 23]), &["cut off"]),
        ("x.csv", b"1,2".into(), &[".npy", ".pb", "safetensors"]),
    ];
    for (name, bytes, words) in files {
        folder.write(name, bytes);
        folder.fails(&format!("reduce sum {name}"), 1, &[words, &[name]].concat());
    }
    folder.write("m.safetensors", safetensors(&[0; 24]));
    folder.fails("reduce sum m.safetensors:a.bias", 1, &["`a.bias`", "a.weight"]);
    folder.fails("run pointer.bin", 1, &["pointer.bin", "Git LFS pointer"]);
}

#[test]
fn a_model_in_hugging_faces_cache_finds_its_data() {
    let folder = Folder::new();
    let graph = proto::Graph {
        initializer: vec![proto::Tensor {
            name: "w".into(),
            ..Message::decode(&external("model.data")[..]).unwrap()
        }],
        node: vec![node("ReduceSum", &["w"], "y")],
        output: vec![proto::ValueInfo { name: "y".into(), r#type: None }],
        ..Default::default()
    };
    let opset_import = vec![proto::OperatorSet { domain: String::new(), version: 21 }];
    folder.succeeds("mkdir blobs snapshot && ln -s ../blobs/1 snapshot/model.onnx && ln -s ../blobs/2 snapshot/model.data");
    folder.write(
        "blobs/1",
        proto::Model { functions: Vec::new(), graph: Some(graph), opset_import }.encode_to_vec(),
    );
    folder.write("blobs/2", [&[0; 4], &VALUES.map(f32::to_le_bytes).concat()[..]].concat());
    assert!(folder.prints("run snapshot/model.onnx --device cpu").contains("[[21.0]]"));
    folder.succeeds("mv blobs/2 elsewhere && ln -sf ../elsewhere snapshot/model.data");
    folder.fails("run snapshot/model.onnx", 1, &["model.data", "inside the model's folder"]);
}

/// The command waits for its weights while the input is cut.
#[test]
fn an_input_that_is_cut_short_while_it_is_read_is_named() {
    let folder = Folder::new();
    folder.save("long.npy", &array(Type::Float32, &[10_000, 2, 3], &[1.0; 60_000]));
    let script = r#"mkfifo weights
        (exec 3>weights; truncate -s 1000 long.npy; cat x.npy >&3) &
        exec "$0" reduce sum long.npy --weights weights --device cpu"#;
    crate::folder::assert_fails(&mut folder.shell(script), 1, &["long.npy", "cut short while it was read"]);
}
