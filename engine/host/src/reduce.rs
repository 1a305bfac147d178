//! `vkreduce reduce`, `explain` and `example`: one operator, described on the command line.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number, files};

use crate::arguments::{Explain, Options, Reduce};
use crate::job::Job;
use crate::operators::Named;
use crate::print;
use crate::session::Session;
use crate::stream::{self, Input, Task};

fn descriptor(operator: Named, options: &Options, dtype: Type, shape: &[i64]) -> Descriptor {
    let mut descriptor = operator.descriptor(dtype, shape, options.axes.as_ref().map(|axes| &axes.0[..]));
    // A normalisation keeps its axes in any case.
    descriptor.keep_dims |= options.keepdims && !descriptor.operator.normalizes();
    descriptor.select_last_index = options.select_last_index;
    descriptor.scale = options.scale;
    descriptor.epsilon = options.epsilon.unwrap_or(descriptor.epsilon);
    descriptor.p = options.p;
    descriptor.groups = options.groups;
    descriptor.views.extend(options.output_dtype.map(|dtype| (Slot::Output, View::inferred(dtype))));
    descriptor
}

pub fn reduce(session: &Session, arguments: &Reduce, out: &mut impl Write) -> Result<()> {
    let file = files::open(&arguments.file)?;
    let mut descriptor = descriptor(arguments.operator, &arguments.options, file.dtype(), file.shape());
    descriptor.update = arguments.update.is_some();
    let mut inputs = vec![Input { slot: Slot::Input, file }];
    let Reduce { weights, mask, residual, gamma, bias, update, .. } = arguments;
    let others = [
        (Slot::Weights, weights),
        (Slot::Mask, mask),
        (Slot::Residual, residual),
        (Slot::Scale, gamma),
        (Slot::Bias, bias),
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
    let mut named = ["result", "inv_std_dev"].into_iter().zip(&outputs);
    let Some(path) = &arguments.output else {
        return named.try_for_each(|(name, array)| print::array(out, name, array));
    };
    let paths = [path.clone(), second_output(path)];
    print::save(&Vec::from_iter(
        paths.into_iter().zip(named).map(|(path, (name, array))| (path, name, array)),
    ))
}

/// Where meaninvstddev's second result goes: after the first on standard output, and otherwise in a file beside it.
fn second_output(first: &Path) -> PathBuf {
    let (file, _) = files::split_name(first);
    if files::is_standard_stream(file) {
        return file.into();
    }
    file.with_extension(format!("inv_std_dev.{}", file.extension().unwrap_or("npy".as_ref()).display()))
}

pub fn explain(session: &Session, operator: Named, arguments: &Explain, out: &mut impl Write) -> Result<()> {
    let (Some(shape), []) = (&arguments.shape, &arguments.input[..]) else {
        clap::Error::raw(
            clap::error::ErrorKind::MissingRequiredArgument,
            "an operator needs --shape, and takes no --input\n",
        )
        .exit();
    };
    let mut descriptor = descriptor(operator, &arguments.options, arguments.dtype, &shape.0);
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
