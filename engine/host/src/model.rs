//! A model file and its inputs, for `run`, `explain` and `bench`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rand::{RngExt, SeedableRng};
use vkreduce_api::{Buffer, Model, ModelInput, ModelOptions, Port, Status};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::files::tensor_proto::External;
use vkreduce_tensor::{Array, Number, files};

use crate::arguments::list;
use crate::session::Session;

/// Inputs by name.
pub struct Inputs(pub Vec<(String, Array)>);

impl Inputs {
    pub fn lent(&self) -> Vec<ModelInput<'_>> {
        self.0
            .iter()
            .map(|(name, array)| ModelInput::new(name, array.dtype(), array.shape()).with_data(array.bytes()))
            .collect()
    }

    pub fn upload(&self, context: &vkreduce_api::Context) -> Result<Vec<Buffer>> {
        Ok(self.0.iter().map(|(_, array)| context.upload(array.bytes())).collect::<Result<_, _>>()?)
    }
}

/// `forced` has settings of the draft extension.
pub fn options(session: &Session, forced: &str) -> ModelOptions {
    let mut options = ModelOptions::default();
    (options.precision, options.force) = (session.common.precision, forced.into());
    options
}

pub fn load(session: &Session, path: &Path, forced: &str) -> Result<Model> {
    let (bytes, folders) = (files::contents(path).within(path.display())?, files::data_folders(path));
    let mut read = |location: &str, offset, data: &mut [u8]| {
        External { location, offset, length: data.len() as u64 }.read_into(&folders, data)
    };
    Ok(session
        .context()?
        .load_model_with(&bytes, Some(&mut read), &options(session, forced))
        .within(path.display())?)
}

/// Splits NAME=FILE, unless the whole is a file whose path holds an equals sign.
fn named(argument: &Path) -> Option<(&str, &Path)> {
    let is_a_file = files::split_name(argument).0.exists();
    argument.to_str()?.split_once('=').filter(|_| !is_a_file).map(|(name, file)| (name, Path::new(file)))
}

/// Each argument with the name of its input. Those without one fill the inputs that have no initializer, in order.
fn assign<'a>(model: &'a Model, arguments: &'a [PathBuf]) -> Result<Vec<(&'a str, &'a Path)>> {
    let mut assigned: Vec<(&str, &Path)> = Vec::new();
    for (name, file) in arguments.iter().filter_map(|argument| named(argument)) {
        ensure!(assigned.iter().all(|(other, _)| *other != name), "the input `{name}` is given twice");
        assigned.push((name, file));
    }
    let is_open = |port: &&Port| !port.has_default && assigned.iter().all(|(name, _)| *name != port.name);
    let open: Vec<_> = model.inputs().iter().filter(is_open).map(|port| port.name.as_str()).collect();
    let unnamed: Vec<_> =
        arguments.iter().map(PathBuf::as_path).filter(|argument| named(argument).is_none()).collect();
    ensure!(
        unnamed.len() <= open.len(),
        "too many files: there are {} without a name, for the inputs {open:?}",
        unnamed.len()
    );
    assigned.extend(open.into_iter().zip(unnamed));
    Ok(assigned)
}

pub fn read_inputs(model: &Model, arguments: &[PathBuf]) -> Result<Inputs> {
    let read = |(name, file): (&str, &Path)| Ok((name.to_owned(), files::read(file)?));
    Ok(Inputs(assign(model, arguments)?.into_iter().map(read).collect::<Result<_>>()?))
}

/// Floats from -1 to 1. Integers are 0, which as an index is always in range.
fn invented(port: &Port, shape: Vec<i64>) -> Result<Array> {
    let name = &port.name;
    let dtype = port
        .dtype
        .with_context(|| format!("the model does not state the type of `{name}`: give it a file"))?;
    ensure!(
        !port.decides_shapes,
        "the values of `{name}` decide shapes: give it a file, with --input {name}=FILE"
    );
    let (mut data, random) =
        (files::zeros(Array::bytes_for(dtype, &shape)? as u64)?, &mut rand_pcg::Pcg64::seed_from_u64(1));
    if dtype.is_float() {
        let sample = Array::from_numbers(
            dtype,
            vec![4099],
            (0..4099).map(|_| Number::Real(random.random_range(-1.0..1.0))),
        )?;
        data.chunks_mut(sample.bytes().len())
            .for_each(|part| part.copy_from_slice(&sample.bytes()[..part.len()]));
    }
    Ok(Array::new(dtype, shape, data)?)
}

/// For `explain` and `bench`. An argument is a file or a shape. An input that has none gets its declared shape, with the open
/// extents of `shape` at the same places, or else 1.
pub fn sample_inputs(model: &Model, arguments: &[PathBuf], shape: &[i64]) -> Result<Inputs> {
    let (assigned, mut inputs) = (assign(model, arguments)?, Vec::new());
    for &(name, argument) in &assigned {
        let as_a_shape = argument.to_str().filter(|_| !argument.exists()).and_then(|text| list(text).ok());
        let array = match (as_a_shape, model.inputs().iter().find(|port| port.name == name)) {
            (Some(shape), Some(port)) => invented(port, shape.0)?,
            (Some(_), None) => bail!("the model has no input `{name}`"),
            (None, _) => files::read(argument)?,
        };
        inputs.push((name.to_owned(), array));
    }
    for port in model
        .inputs()
        .iter()
        .filter(|port| !port.has_default && assigned.iter().all(|(name, _)| *name != port.name))
    {
        let extent =
            |(axis, declared): (usize, &Option<i64>)| declared.or(shape.get(axis).copied()).unwrap_or(1);
        let shape = port
            .shape
            .as_ref()
            .map_or(shape.to_vec(), |declared| declared.iter().enumerate().map(extent).collect());
        inputs.push((port.name.clone(), invented(port, shape)?));
    }
    Ok(Inputs(inputs))
}

/// `vkreduce explain MODEL.onnx`.
pub fn explain(
    session: &Session,
    path: &Path,
    arguments: &crate::arguments::Explain,
    out: &mut impl Write,
) -> Result<()> {
    let model = load(session, path, &arguments.force)?;
    let inputs =
        sample_inputs(&model, &arguments.input, arguments.shape.as_ref().map_or(&[], |shape| &shape.0))?;
    let plan = match model.prepare(&inputs.lent()) {
        Err(error) if error.status == Status::Unsupported => {
            let buffers = inputs.upload(session.context()?)?;
            let last = model.prepare_in_stages(&inputs.lent(), &Vec::from_iter(&buffers))?;
            format!("{error}\nits last stage, for these inputs:\n{}", last.explain()?)
        }
        whole => whole?.explain()?,
    };
    Ok(write!(out, "device: {}\n{plan}", session.context()?.device()?.name)?)
}
