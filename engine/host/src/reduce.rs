//! `vkreduce reduce`, `explain` and `example`: one operator, described on the command line.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number, files};

use crate::arguments::{Explain, Options, Reduce};
use crate::job::Job;
use crate::operators::Named;
use crate::print;
use crate::session::Session;
use crate::stream::{self, Input, Task};

fn descriptor(operator: Named, options: &Options, dtype: Type, shape: &[i64]) -> Result<Descriptor> {
    ensure!(operator.operator != Operator::TopK || options.k.is_some(), "TopK needs -k, as in -k 10");
    ensure!(
        operator.operator != Operator::Histogram || options.bins.is_some(),
        "Histogram needs its bins, as in --bins 64 --range 0,1"
    );
    let mut descriptor = operator.descriptor(dtype, shape, options.axes.as_ref().map(|axes| &axes.0[..]));
    // A normalisation keeps its axes in any case.
    descriptor.keep_dims |= options.keepdims && !descriptor.operator.normalizes();
    descriptor.select_last_index = options.select_last_index;
    descriptor.scale = options.scale;
    descriptor.epsilon = options.epsilon.unwrap_or(descriptor.epsilon);
    descriptor.p = options.p;
    descriptor.groups = options.groups;
    descriptor.views.extend(options.output_dtype.map(|dtype| (Slot::Output, View::inferred(dtype))));
    descriptor.views.extend(options.value.then(|| (Slot::Value, View::inferred(dtype))));
    (descriptor.k, descriptor.smallest) = (options.k.unwrap_or(0), options.smallest);
    (descriptor.exclusive, descriptor.reverse) = (options.exclusive, options.reverse);
    descriptor.bins = options.bins.unwrap_or(0);
    (descriptor.low, descriptor.high) = options.range.unwrap_or_default();
    descriptor.zero_empty_rows = options.zero_empty_rows;
    descriptor.tiles = options.tiles.clone().map(|tiles| tiles.0);
    Ok(descriptor)
}

pub fn reduce(session: &Session, arguments: &Reduce, out: &mut impl Write) -> Result<()> {
    let file = files::open(&arguments.file)?;
    let mut descriptor = descriptor(arguments.operator, &arguments.options, file.dtype(), file.shape())?;
    descriptor.update = arguments.update.is_some();
    let mut inputs = vec![Input { slot: Slot::Input, file }];
    let Reduce { weights, mask, residual, gamma, bias, lengths, offsets, update, .. } = arguments;
    if arguments.options.axes.is_none() && (lengths.is_some() || offsets.is_some()) {
        descriptor.axes = vec![-1];
    }
    let others = [
        (Slot::Weights, weights),
        (Slot::Mask, mask),
        (Slot::Residual, residual),
        (Slot::Scale, gamma),
        (Slot::Bias, bias),
        (Slot::Lengths, lengths),
        (Slot::Offsets, offsets),
        (Slot::Output, update),
    ];
    for (slot, path) in others {
        inputs.extend(path.as_deref().map(files::open).transpose()?.map(|file| Input { slot, file }));
    }
    let task = Task::new(&session.plugin, descriptor, inputs)?;
    let tell = |rate| {
        if session.common.verbose {
            print::note(rate);
        }
    };
    let outputs = stream::run(session.context()?, &task, arguments.memory, tell)?;
    let mut named = task.outputs.iter().map(|output| output.name).zip(&outputs);
    let Some(path) = &arguments.output else {
        return named.try_for_each(|(name, array)| print::array(out, name, array));
    };
    let path_of =
        |number: usize, name: &str| if number == 0 { path.clone() } else { second_output(path, name) };
    print::save(&Vec::from_iter(
        named.enumerate().map(|(number, (name, array))| (path_of(number, name), name, array)),
    ))
}

/// Where a second result goes: after the first on standard output, and otherwise in a file beside it.
fn second_output(first: &Path, name: &str) -> PathBuf {
    let (file, _) = files::split_name(first);
    if files::is_standard_stream(file) {
        return file.into();
    }
    file.with_extension(format!("{name}.{}", file.extension().unwrap_or("npy".as_ref()).display()))
}

pub fn explain(session: &Session, operator: Named, arguments: &Explain, out: &mut impl Write) -> Result<()> {
    let (Some(shape), []) = (&arguments.shape, &arguments.input[..]) else {
        clap::Error::raw(
            clap::error::ErrorKind::MissingRequiredArgument,
            "an operator needs --shape, and takes no --input\n",
        )
        .exit();
    };
    let mut descriptor = descriptor(operator, &arguments.options, arguments.dtype, &shape.0)?;
    arguments.layout.apply(&mut descriptor);
    session.plugin.supports(&descriptor)?;
    let context = session.context()?;
    let plan = context.prepare_forced(&descriptor, &arguments.force)?.explain()?;
    Ok(write!(out, "device: {}\n{plan}", context.device()?.name)?)
}

pub fn example(session: &Session, out: &mut impl Write) -> Result<()> {
    const SIDE: i64 = 4096;
    let elements = (0..SIDE * SIDE).map(|index| Number::Real((index / SIDE + index % 2) as f64));
    let input = Array::from_numbers(Type::Float32, vec![SIDE, SIDE], elements)?;
    let descriptor = Descriptor::new(Operator::Sum, View::dense(input.dtype(), input.shape()), &[1]);
    let context = session.context()?;
    let job = Job::new(
        context,
        context.prepare(&descriptor)?,
        vec![(Slot::Input, context.upload(input.bytes())?)],
    )?;
    // The first run pays for warming up.
    job.run(context)?;
    let rate = job.run(context)?;
    writeln!(out, "The sum of each row of a {SIDE} x {SIDE} matrix, where x[i][j] = i + j % 2")?;
    job.into_outputs()?.iter().try_for_each(|array| print::array(out, "result", array))?;
    Ok(writeln!(out, "device and rate: {rate}")?)
}
