//! ONNX test folders: the official cases that conformance/generate.py writes, and those under VKREDUCE_TEST_CASES and
//! VKREDUCE_TEST_EXPANDED.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use vkreduce_api::Type;
use vkreduce_tensor::{Array, Number, files};

use crate::harness::{self, Skip, Suite, context, model, need_type};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

impl Tolerance {
    pub const EXACT: Self = Self { rtol: 0.0, atol: 0.0 };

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
    let model = context().load_model(&std::fs::read(case.join("model.onnx"))?, None)?;
    let read =
        |kind: &str, index: usize| files::read(&case.join(format!("test_data_set_0/{kind}_{index}.pb")));
    let required = model.inputs().iter().filter(|input| !input.has_default).count();
    let inputs = (0..required).map(|index| read("input", index)).collect::<Result<Vec<_>, _>>()?;
    model.inputs().iter().chain(model.outputs()).filter_map(|port| port.dtype).try_for_each(need_type)?;
    let outputs = model::run(&model, &inputs);
    // Some cases have float64 only between their nodes.
    if outputs.as_ref().is_err_and(|error| error.to_string().contains("needs shaderFloat64")) {
        need_type(Type::Float64)?;
    }
    for (index, actual) in outputs?.iter().enumerate() {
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
    let lists = ["VKREDUCE_TEST_CASES", "VKREDUCE_TEST_EXPANDED"]
        .map(|name| std::env::var_os(name).unwrap_or_default());
    let mut folders: Vec<PathBuf> = lists.iter().flat_map(std::env::split_paths).collect();
    folders.retain(|folder| !folder.as_os_str().is_empty());
    match harness::folder().join("generated") {
        generated if generated.exists() => folders.extend([generated.join("expanded"), generated]),
        _ => suite
            .add("models/generated", || Err(Skip("scripts/test generates the official cases".into()).into())),
    }
    for folder in folders {
        if let Err(error) = add_folder(suite, &folder) {
            suite.add(format!("models/{}", folder.display()), || Err(error));
        }
    }
}
