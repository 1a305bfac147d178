//! `vkreduce reduce`, `explain` and `example`: one operator, described on the command line.

use std::io::Write;

use anyhow::Result;
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number, files};

use crate::arguments::{Explain, Options, Reduce};
use crate::job::Job;
use crate::print;
use crate::session::Session;
use crate::stream::{Stream, default_budget};

fn descriptor(options: &Options, dtype: Type, shape: &[i64]) -> Descriptor {
    let mut descriptor =
        options.operator.descriptor(dtype, shape, options.axes.as_ref().map(|axes| &axes.0[..]));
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
    let (input, pages) = files::open(&arguments.file)?;
    let mut descriptor = descriptor(&arguments.options, input.dtype(), input.shape());
    descriptor.update = arguments.update.is_some();
    let (mut arrays, mut pages) = (vec![(Slot::Input, input)], vec![pages]);
    let Reduce { weights, mask, residual, gamma, bias, update, .. } = arguments;
    let others = [
        (Slot::Weights, weights),
        (Slot::Mask, mask),
        (Slot::Residual, residual),
        (Slot::Scale, gamma),
        (Slot::Bias, bias),
        (Slot::Output, update),
    ];
    for (slot, file) in others {
        if let Some((array, its_pages)) = file.as_deref().map(files::open).transpose()? {
            pages.push(its_pages);
            descriptor.views.insert(slot, View::dense(array.dtype(), array.shape()));
            arrays.push((slot, array));
        }
    }
    session.plugin.supports(&descriptor)?;

    let context = session.context()?;
    let stream = Stream { context, descriptor: &descriptor, arrays: &arrays, pages: &pages };
    let outputs =
        match stream.run(arguments.memory.unwrap_or(default_budget(context)?), arguments.memory.is_none())? {
            Some(outputs) => outputs,
            None => {
                let job = Job::new(context, &descriptor, &arrays)?;
                let rate = job.run(context)?;
                if session.common.verbose {
                    print::note(rate);
                }
                job.outputs()?
            }
        };
    let mut named = ["result", "inv_std_dev"].into_iter().zip(&outputs);
    let Some(path) = &arguments.output else {
        return named.try_for_each(|(name, array)| print::array(out, name, array));
    };
    let second =
        path.with_extension(format!("inv_std_dev.{}", path.extension().unwrap_or("npy".as_ref()).display()));
    print::save(
        &[path.clone(), second]
            .into_iter()
            .zip(named)
            .map(|(path, (name, array))| (path, name, array))
            .collect::<Vec<_>>(),
    )
}

pub fn explain(session: &Session, arguments: &Explain, out: &mut impl Write) -> Result<()> {
    let mut descriptor = descriptor(&arguments.options, arguments.dtype, &arguments.shape.0);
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
    let job = Job::new(context, &descriptor, &[(Slot::Input, input)])?;
    // The first run pays for warming up.
    job.run(context)?;
    let rate = job.run(context)?;
    writeln!(out, "The sum of each row of a {SIDE} x {SIDE} matrix, where x[i][j] = i + j % 2")?;
    job.outputs()?.iter().try_for_each(|array| print::array(out, "result", array))?;
    Ok(writeln!(out, "device and rate: {rate}")?)
}
