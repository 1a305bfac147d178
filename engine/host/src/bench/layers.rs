//! Measures layers by the method of the reductions. Their weights are rotated too, so each copy is a model of its own.

use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use vkreduce_api::{Binding, Buffer, Context, ModelInput, ModelOptions, Precision, Type};
use vkreduce_tensor::Array;

use super::layer::{Layer, Tensors};
use super::measure::{Time, time};

/// The copies add up to this, several times any cache; there are from 2 to 20.
const ROTATED_BYTES: u64 = 1 << 28;

/// The elements of each result that are checked.
const SAMPLES: usize = 24;

/// What has been measured of a layer under one setting.
#[derive(Clone, Copy)]
pub struct Figures {
    pub time: Time,
    /// Of the inputs, the weights and the result.
    pub bytes: u64,
    pub scratch_bytes: u64,
}

struct Ready {
    bindings: Vec<Binding>,
    bytes: u64,
    scratch_bytes: u64,
}

fn check(layer: &Layer, tensors: &Tensors, result: &Array, precision: Precision) -> Result<()> {
    let share = match result.dtype() {
        Type::Bfloat16 => 2e-2,
        Type::Float16 => 3e-3,
        _ if precision == Precision::Half => 3e-3,
        _ => 1e-4,
    };
    for element in (0..result.elements()).rev().step_by(result.elements() / SAMPLES + 1) {
        let (actual, (expected, size)) = (result.get(element).real(), layer.expected(tensors, element));
        // float16 ends at 65504.
        let has_overflowed = actual.is_infinite() && expected.abs() > 6e4;
        ensure!(
            has_overflowed || (actual - expected).abs() <= share * size,
            "element {element} is {actual}, and {expected} is expected"
        );
    }
    Ok(())
}

fn get_ready(context: &Context, layer: &Layer, options: &ModelOptions) -> Result<Ready> {
    let tensors = layer.tensors()?;
    let (file, read) = (
        layer.model(&tensors),
        tensors.inputs.iter().chain(&tensors.weights).map(|array| array.bytes().len() as u64).sum::<u64>(),
    );
    let (mut ready, mut output) =
        (Ready { bindings: Vec::new(), bytes: read, scratch_bytes: 0 }, None::<Buffer>);
    for _ in 0..(ROTATED_BYTES / read.max(1)).clamp(2, 20) {
        let model = context.load_model_with(&file, None, options)?;
        let inputs = model
            .inputs()
            .iter()
            .zip(&tensors.inputs)
            .map(|(port, array)| ModelInput::new(&port.name, array.dtype(), array.shape()));
        let prepared = model.prepare(&Vec::from_iter(inputs))?;
        let (info, is_first) = (&prepared.outputs()[0], output.is_none());
        let output = match &output {
            Some(output) => output,
            None => output.insert(context.allocate(info.bytes())?),
        };
        let buffers = tensors
            .inputs
            .iter()
            .map(|array| context.upload(array.bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        ready.bindings.push(prepared.bind(&Vec::from_iter(&buffers), &[output])?);
        if is_first {
            context.run(&[&ready.bindings[0]])?;
            let mut result = output.download()?;
            result.truncate(info.bytes() as usize);
            check(layer, &tensors, &Array::new(info.dtype, info.shape.clone(), result)?, options.precision)?;
            (ready.bytes, ready.scratch_bytes) = (read + info.bytes(), prepared.scratch_bytes());
        }
    }
    Ok(ready)
}

/// For each layer, its figures under each of the settings. A batch of them is made ready on all cores before it is timed.
pub fn measure(context: &Context, layers: &[Layer], settings: &[ModelOptions]) -> Result<Vec<Vec<Figures>>> {
    let (all, mut figures) = (
        Vec::from_iter(layers.iter().flat_map(|layer| settings.iter().map(move |options| (layer, options)))),
        Vec::new(),
    );
    for batch in all.chunks(2 * rayon::current_num_threads()) {
        let ready = batch.par_iter().with_max_len(1).map(|(layer, options)| {
            get_ready(context, layer, options).with_context(|| format!("{} {}", layer.name, options.force))
        });
        for Ready { bindings, bytes, scratch_bytes } in ready.collect::<Result<Vec<_>>>()? {
            figures.push(Figures { time: time(context, &bindings)?, bytes, scratch_bytes });
        }
    }
    Ok(figures.chunks(settings.len()).map(<[Figures]>::to_vec).collect())
}
