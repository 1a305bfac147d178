//! Partial results: pieces reduced on the device under test and on the CPU, merged out of order and finished.

use anyhow::Result;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Context, Descriptor, Layout, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number};

use crate::harness::{
    Arrays, Case, Suite, context, cpu, is_a_reduction, need_type, plugin, random_array, reals, refused,
};

const ROWS: i64 = 700;

/// The states of some rows of a case whose first axis is reduced.
fn states(context: &Context, case: &Case, rows: std::ops::Range<i64>) -> Result<Vec<u8>> {
    let (mut piece, mut buffers) = (case.descriptor.clone(), Vec::new());
    piece.partial = true;
    for (&slot, array) in
        case.arrays.iter().filter(|(slot, _)| [Slot::Input, Slot::Weights, Slot::Mask].contains(slot))
    {
        let row = array.bytes().len() / ROWS as usize;
        piece.views.insert(
            slot,
            View::dense(array.dtype(), &[&[rows.end - rows.start], &array.shape()[1..]].concat()),
        );
        buffers.push((
            slot,
            context.upload(&array.bytes()[rows.start as usize * row..rows.end as usize * row])?,
        ));
    }
    let operation = context.prepare(&piece)?;
    let output = context.allocate(operation.bytes(Slot::Output)?)?;
    let bound = buffers.iter().map(|(slot, buffer)| (*slot, buffer)).chain([(Slot::Output, &output)]);
    context.run(&[&operation.bind(&bound.collect::<Vec<_>>())?])?;
    Ok(output.download()?)
}

fn check(operator: Operator, dtype: Type, variant: usize) -> Result<()> {
    need_type(dtype)?;
    let random = &mut Pcg64::seed_from_u64(variant as u64);
    let (shape, axes, inner): (&[i64], &[i64], _) =
        if variant.is_multiple_of(2) { (&[ROWS, 3, 4], &[0], 1) } else { (&[ROWS, 5, 8], &[0, 2], 8) };
    let plain = random_array(random, dtype, shape);
    // One result meets a NaN in the last piece.
    let spoilt = plain.numbers().enumerate().map(|(index, number)| {
        if dtype.is_float() && index + 1 == plain.elements() { Number::Real(f64::NAN) } else { number }
    });
    let mut case = Case::new(operator, Array::from_numbers(dtype, shape.to_vec(), spoilt)?, axes);
    let info = plugin().operator_info(operator)?;
    (case.descriptor.p, case.descriptor.select_last_index) =
        (3.0, operator.is_arg() && variant.is_multiple_of(3));
    if info.slots.contains(&Slot::Weights) && variant % 3 != 1 {
        case = case.with(Slot::Weights, random_array(random, dtype, &[ROWS, 1, 1]));
    }
    if !operator.is_arg() && variant % 4 > 1 {
        case =
            case.with(Slot::Mask, reals(Type::Bool, &[ROWS, 1, 1], |row| (row > 40 && row % 3 != 0).into()));
    }
    if operator.is_arg() {
        case.descriptor.views.insert(Slot::Value, View::inferred(dtype));
    }
    if info.slots.contains(&Slot::Scale) && dtype != Type::Bool {
        case = case.with(Slot::Scale, random_array(random, dtype, &[]));
    }

    let (cpu, whole) = (cpu(), &case.descriptor);
    let mut merged = states(context(), &case, 0..33)?;
    for (context, rows) in [(context(), 400..ROWS), (cpu, 33..400)] {
        plugin().merge_states(
            whole,
            &mut merged,
            &states(context, &case, rows.clone())?,
            rows.start as u64 * inner,
        )?;
    }
    let (operation, mut outputs) = (cpu.prepare(whole)?, Arrays::new());
    let slots = [Slot::Output, Slot::InvStdDev, Slot::Value, Slot::Maximum].into_iter();
    let mut results: Vec<_> =
        slots.filter_map(|slot| Some((slot, vec![0; operation.bytes(slot).ok()? as usize]))).collect();
    let scale = case.arrays.get(&Slot::Scale).map(|scale| (Slot::Scale, scale.bytes()));
    plugin().finish_states(
        whole,
        &merged,
        scale.as_slice(),
        &mut results.iter_mut().map(|(slot, bytes)| (*slot, &mut bytes[..])).collect::<Vec<_>>(),
    )?;
    for (slot, bytes) in results {
        outputs.insert(slot, Array::new(operation.dtype(slot)?, operation.shape(slot)?, bytes)?);
    }
    case.compare(&outputs)
}

/// States may be stored or sent, so these words must mean the same in every release. docs/partials.md has the format.
fn format_1() -> Result<()> {
    let f = f32::to_bits;
    let cases: [(Operator, &[u32], f32); 7] = [
        (Operator::Sum, &[f(6.0), f(0.5)], 6.5),
        (Operator::Average, &[f(6.0), f(2.0), 0, 0], 2.0),
        (Operator::L2, &[f(8.0), f(1.0), f(4.0)], 12.0),
        (Operator::Max, &[f(1.5) + 0x7f80_0001], 1.5),
        (Operator::Prod, &[f(1.5), -2i32 as u32], 0.375),
        (Operator::SumExp, &[f(0.0), f(2.0)], 3.0),
        (Operator::Lp, &[f(2.0), f(8.0)], 4.0),
    ];
    for (operator, words, expected) in cases {
        let (mut whole, mut result) =
            (Descriptor::new(operator, View::dense(Type::Float32, &[4]), &[0]), [0; 4]);
        whole.p = 3.0;
        plugin().finish_states(
            &whole,
            bytemuck::cast_slice(words),
            &[],
            &mut [(Slot::Output, &mut result)],
        )?;
        anyhow::ensure!(
            f32::from_le_bytes(result) == expected,
            "{operator} gave {}",
            f32::from_le_bytes(result)
        );
    }
    let (whole, mut ends) =
        (Descriptor::new(Operator::MinMax, View::dense(Type::Float32, &[4]), &[0]), [[0; 4]; 2]);
    let (words, [least, greatest]) = ([0x7f80_0000 - f(0.5), f(1.5) + 0x7f80_0001], &mut ends);
    plugin().finish_states(
        &whole,
        bytemuck::cast_slice(&words),
        &[],
        &mut [(Slot::Output, least), (Slot::Maximum, greatest)],
    )?;
    anyhow::ensure!(ends.map(f32::from_le_bytes) == [0.5, 1.5], "MinMax gave {ends:?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    let types = [Type::Float32, Type::Float16, Type::Float64, Type::Int16, Type::Uint64, Type::Bool];
    for &operator in
        Operator::ALL.iter().filter(|operator| is_a_reduction(**operator) && !operator.normalizes())
    {
        let taken = plugin().operator_info(operator).unwrap().types;
        for (index, dtype) in types.into_iter().enumerate().filter(|(_, dtype)| taken.contains(dtype)) {
            suite.add(format!("partials/{operator}/{dtype}"), move || {
                check(operator, dtype, index + operator as usize)
            });
        }
    }
    suite.add("partials/format_1", format_1);
    suite.add("partials/refusals", || {
        let input = View::dense(Type::Float32, &[2, 3]).with_layout(Layout::NHWC);
        let (sum, softmax) = (
            Descriptor::new(Operator::Sum, input.clone(), &[1]),
            Descriptor::new(Operator::Softmax, input, &[1]),
        );
        refused(plugin().merge_states(&sum, &mut [0; 12], &[0; 12], 0), &["16 bytes, not 12"])?;
        refused(plugin().merge_states(&softmax, &mut [0; 16], &[0; 16], 0), &["Softmax", "partial"])?;
        refused(
            plugin().finish_states(&sum, &[0; 16], &[], &mut [(Slot::Output, &mut [0; 4])]),
            &["Output", "too small"],
        )
    });
}
