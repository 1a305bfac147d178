//! Views that share one buffer: those that meet are refused, and those that only interleave are right.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};

use crate::harness::{Case, Suite, context, on_cpu, reals, refused};

fn floats(shape: &[i64], strides: &[i64], offset: u64) -> View {
    View::dense(Type::Float32, shape).strided(strides, offset)
}

/// Runs it with the Input and the Output in one buffer, and gives that.
fn in_one_buffer(descriptor: &Descriptor, contents: &[f32]) -> Result<Vec<f32>> {
    let buffer = context().upload(bytemuck::cast_slice(contents))?;
    context().run(&[&context()
        .prepare(descriptor)?
        .bind(&[(Slot::Input, &buffer), (Slot::Output, &buffer)])?])?;
    Ok(bytemuck::pod_collect_to_vec(&buffer.download()?))
}

/// The input has as many elements as its span, and yet a gap, which the output takes.
fn output_in_a_gap() -> Result<()> {
    let sum = Descriptor::new(Operator::Sum, floats(&[2, 2], &[3, 0], 0), &[1]);
    let after = in_one_buffer(&sum.with(Slot::Output, floats(&[2], &[1], 1)), &[5.0, 0.0, 0.0, 7.0])?;
    ensure!(after == [5.0, 10.0, 14.0, 7.0], "{after:?}");
    Ok(())
}

fn output_on_a_strided_input() -> Result<()> {
    let sum = Descriptor::new(Operator::Sum, floats(&[2, 2], &[4, 2], 0), &[1]);
    let with_output = |stride, offset| {
        in_one_buffer(&sum.clone().with(Slot::Output, floats(&[2], &[stride], offset)), &[1.0; 8])
    };
    ensure!(with_output(4, 1)? == [1.0, 2.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0]);
    [(1, 0), (5, 1), (-3, 7)]
        .into_iter()
        .try_for_each(|(stride, offset)| refused(with_output(stride, offset), &["Input overlaps", "Output"]))
}

fn scratch_on_a_strided_input() -> Result<()> {
    let sum = Descriptor::new(Operator::Sum, floats(&[100_000], &[2], 0), &[0]);
    let operation = context().prepare_forced(&sum, if on_cpu() { "" } else { "split_chunks=1" })?;
    let bytes = operation.bytes(Slot::Input)?.max(operation.bytes(Slot::Scratch)?);
    let (shared, output) = (context().allocate(bytes)?, context().allocate(4)?);
    refused(
        operation.bind(&[(Slot::Input, &shared), (Slot::Scratch, &shared), (Slot::Output, &output)]),
        &["Input overlaps", "Scratch"],
    )
}

fn in_place_needs_equal_views() -> Result<()> {
    let softmax = Descriptor::new(Operator::Softmax, floats(&[2, 2], &[4, 2], 0), &[1]);
    let with_output = |strides: &[i64]| {
        in_one_buffer(&softmax.clone().with(Slot::Output, floats(&[2, 2], strides, 0)), &[3.0; 7])
    };
    ensure!(with_output(&[4, 2])? == [0.5, 3.0, 0.5, 3.0, 0.5, 3.0, 0.5]);
    refused(with_output(&[2, 4]), &["overlaps"])
}

/// Neither axis lies inside a step of the other.
fn woven_output(operator: Operator, dtype: Type, [rows, columns]: [i64; 2]) -> Result<()> {
    let shape: &[i64] = if operator.normalizes() { &[rows, columns] } else { &[rows, columns, 5] };
    let mut case = Case::new(operator, reals(dtype, shape, |index| (index as f64).sin()), &[-1]);
    let output = View::dense(dtype, &[rows, columns]).strided(&[columns, columns + 1], 0);
    case.descriptor.views.insert(Slot::Output, output);
    case.check()
}

pub fn add(suite: &mut Suite) {
    suite.add("overlap/output_in_a_gap", output_in_a_gap);
    suite.add("overlap/output_on_a_strided_input", output_on_a_strided_input);
    suite.add("overlap/scratch_on_a_strided_input", scratch_on_a_strided_input);
    suite.add("overlap/in_place_needs_equal_views", in_place_needs_equal_views);
    for (operator, dtype) in [(Operator::Sum, Type::Float32), (Operator::Softmax, Type::Float16)] {
        suite.add(format!("overlap/woven_output/{operator}"), move || {
            [[3, 2], [40, 64]].into_iter().try_for_each(|shape| woven_output(operator, dtype, shape))
        });
    }
    suite.add("overlap/woven_output_that_meets_itself", || {
        let sum = Descriptor::new(Operator::Sum, View::dense(Type::Float32, &[4, 3, 5]), &[2]);
        refused(
            context().supports(&sum.with(Slot::Output, floats(&[4, 3], &[2, 3], 0))),
            &["axes that overlap"],
        )
    });
}
