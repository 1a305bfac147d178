//! `vkreduce run`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use vkreduce_onnx::{Graph, execute};
use vkreduce_tensor::{Array, files};

use crate::arguments::{Format, Run};
use crate::print;
use crate::session::Session;

/// Splits NAME=FILE, unless the whole is a file whose path holds an equals sign.
fn named(argument: &Path) -> Option<(&str, &Path)> {
    let is_a_file = files::split_name(argument).0.exists();
    argument.to_str()?.split_once('=').filter(|_| !is_a_file).map(|(name, file)| (name, Path::new(file)))
}

fn read_inputs(graph: &Graph, arguments: &[PathBuf]) -> Result<HashMap<String, Array>> {
    let mut inputs = HashMap::new();
    for (name, file) in arguments.iter().filter_map(|argument| named(argument)) {
        ensure!(
            inputs.insert(name.to_owned(), files::read(file)?).is_none(),
            "the input `{name}` is given twice"
        );
    }
    let open: Vec<_> =
        graph.inputs.iter().filter(|input| input.required && !inputs.contains_key(&input.name)).collect();
    let unnamed: Vec<_> = arguments.iter().filter(|argument| named(argument).is_none()).collect();
    let names: Vec<_> = open.iter().map(|input| &input.name).collect();
    ensure!(
        unnamed.len() <= open.len(),
        "too many files: there are {} without a name, for the inputs {names:?}",
        unnamed.len()
    );
    for (input, file) in open.iter().zip(unnamed) {
        inputs.insert(input.name.clone(), files::read(file)?);
    }
    Ok(inputs)
}

pub fn run(session: &Session, arguments: &Run, out: &mut impl Write) -> Result<()> {
    let graph = Graph::load(&arguments.model)?;
    let inputs = read_inputs(&graph, &arguments.inputs)?;
    let arrays = execute(session.context()?, &graph, &inputs)?;
    let mut outputs = graph.outputs.iter().zip(&arrays);
    let Some(folder) = &arguments.output else {
        return outputs.try_for_each(|(name, array)| print::array(out, name, array));
    };
    if files::is_standard_stream(folder) {
        ensure!(
            matches!(arguments.format, Format::Npy),
            "standard output takes only .npy: leave out --format"
        );
        return print::save(&Vec::from_iter(
            outputs.map(|(name, array)| (folder.clone(), name.as_str(), array)),
        ));
    }
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    let extension = match arguments.format {
        Format::Npy => "npy",
        Format::Pb => "pb",
    };
    let files = outputs.enumerate().map(|(index, (name, array))| {
        (folder.join(format!("output_{index}.{extension}")), name.as_str(), array)
    });
    print::save(&files.collect::<Vec<_>>())
}
