//! ONNX test folders: the official cases that conformance/generate.py writes, and those under VKREDUCE_TEST_CASES.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use vkreduce_onnx::{Graph, execute};
use vkreduce_tensor::{Array, Number, files};

use crate::harness::{self, Skip, Suite, context, need_type};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tolerance {
    rtol: f64,
    atol: f64,
}

impl Tolerance {
    pub fn compare(self, actual: &Array, expected: &Array) -> Result<()> {
        let form = |array: &Array| (array.dtype(), array.shape().to_vec());
        ensure!(form(actual) == form(expected), "got {:?}, and expected {:?}", form(actual), form(expected));
        for (index, pair) in actual.numbers().zip(expected.numbers()).enumerate() {
            let close = match pair {
                (Number::Real(a), Number::Real(b)) if b.is_finite() => {
                    (a - b).abs() <= self.atol + self.rtol * b.abs()
                }
                (Number::Real(a), Number::Real(b)) if b.is_nan() => a.is_nan(),
                (a, b) => a == b,
            };
            ensure!(close, "element {index} is {:?}, and {:?} is expected", pair.0, pair.1);
        }
        Ok(())
    }
}

fn run(case: &Path) -> Result<()> {
    let tolerance = match std::fs::read_to_string(case.join("data.json")) {
        Ok(text) => serde_json::from_str(&text)?,
        Err(_) => Tolerance { rtol: 1e-3, atol: 1e-7 },
    };
    let graph = Graph::load(&case.join("model.onnx"))?;
    let read =
        |kind: &str, index: usize| files::read(&case.join(format!("test_data_set_0/{kind}_{index}.pb")));
    let mut inputs = std::collections::HashMap::new();
    for (index, input) in graph.inputs.iter().filter(|input| input.required).enumerate() {
        let array = read("input", index)?;
        need_type(array.dtype())?;
        inputs.insert(input.name.clone(), array);
    }
    for (index, actual) in execute(context(), &graph, &inputs)?.iter().enumerate() {
        tolerance.compare(actual, &read("output", index)?).context(format!("output {index}"))?;
    }
    Ok(())
}

fn add_folder(suite: &mut Suite, folder: &Path) -> Result<()> {
    let mut cases: Vec<PathBuf> =
        std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    cases.retain(|case| case.join("model.onnx").exists());
    cases.sort();
    ensure!(!cases.is_empty(), "it holds no cases");
    for case in cases {
        let [set, name] =
            [folder, &case].map(|path| path.file_name().unwrap_or_default().display().to_string());
        suite.add(format!("models/{set}/{name}"), move || run(&case));
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    let mut folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("VKREDUCE_TEST_CASES").unwrap_or_default()).collect();
    folders.retain(|folder| !folder.as_os_str().is_empty());
    match harness::folder().join("generated") {
        generated if generated.exists() => folders.push(generated),
        _ => suite
            .add("models/generated", || Err(Skip("scripts/test generates the official cases".into()).into())),
    }
    for folder in folders {
        if let Err(error) = add_folder(suite, &folder) {
            suite.add(format!("models/{}", folder.display()), || Err(error));
        }
    }
}
