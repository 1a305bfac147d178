//! Files as people have them. Each holds [[1, 2, 3], [4, 6, 5]], and must give the clean file's result.

use vkreduce_onnx::proto::{self, Message};

use crate::folder::Folder;

const VALUES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 6.0, 5.0];

fn npy(version: u8, dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data]
        .concat()
}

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

#[test]
fn every_form_gives_the_same_result() {
    let (folder, plain) = (Folder::new(), VALUES.map(f32::to_le_bytes).concat());
    folder.write("weights.bin", [&[0; 4], &plain[..]].concat());
    let files = [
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
        folder.write(name, bytes);
        let output =
            folder.command("reduce sum --axes 0 -o out.npy --device cpu").arg(name).output().unwrap();
        assert!(output.status.success(), "{name}: {output:?}");
        assert!(folder.load("out.npy").numbers().map(|number| number.real()).eq([5.0, 8.0, 8.0]), "{name}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (folder, outside) = (Folder::new(), Folder::new());
    let files: [(&str, Vec<u8>, &[&str]); 7] = [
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
}
