//! Repeatability and batch invariance, bit for bit: an item alone, and at several places in several batches.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type};
use vkreduce_tensor::Array;

use crate::harness::{Case, Suite, is_a_reduction, random_array};
use crate::properties::{Maker, rounds};

/// The shape of one item, and its reduced axes in a batch.
const ITEMS: [(&[i64], &[i64]); 11] = [
    (&[3], &[1]),
    (&[49], &[1]),
    (&[768], &[1]),
    (&[4099], &[1]),
    (&[70_001], &[1]),
    (&[151_936], &[1]),
    (&[21, 40], &[1]),
    (&[5003, 3], &[1]),
    (&[700, 96], &[1]),
    (&[33, 6, 20], &[1, 3]),
    (&[13], &[1]),
];

const TYPES: [Type; 3] = [Type::Float32, Type::Float16, Type::Bfloat16];

/// The largest batch has about this many elements, which changes how the work is scheduled.
const ELEMENTS: i64 = 3 << 20;

fn check(operator: Operator, dtype: Type, shape: &[i64], axes: &[i64]) -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(7);
    let [item, filler] = [(); 2].map(|()| random_array(random, dtype, shape));
    let many = (ELEMENTS / item.elements() as i64).max(5) as usize | 1;
    // A window may cut a row, which it does at the end of a chunk. Scattered axes cannot be cut there: a device has
    // but one size of window, and here it holds an item.
    let window = if axes.len() > 1 { (3 * item.bytes().len()).max(1 << 20) } else { 1 << 20 };
    let windowed = format!("split_chunks=1,binding_bytes={window}");
    // The batch, the view's offset, and how the work is scheduled.
    let settings = [
        (1, 0, ""),
        (1, 0, ""),
        (3, 1, "join_chunks=1"),
        (2, 0, "split_chunks=1,merging_workgroups=1000"),
        (2, 0, "gathering_workgroups=1000"),
        (4, 0, &windowed),
        (many, 0, ""),
    ];
    let mut alone = None;
    for (batch, offset, force) in settings {
        let is_item = |place: usize| [0, 1, batch / 2, batch - 1].contains(&place);
        let bytes = (0..batch)
            .map(|place| if is_item(place) { &item } else { &filler }.bytes())
            .collect::<Vec<_>>()
            .concat();
        let mut case =
            Case::new(operator, Array::new(dtype, [&[batch as i64], shape].concat(), bytes)?, axes)
                .forced(if is_a_reduction(operator) { force } else { "" });
        case.descriptor.k = if operator == Operator::TopK { shape[0].min(40) as u64 } else { 0 };
        case.view(Slot::Input).offset = offset;
        // A narrow output would round most of a reduction's differences away. A normalisation has results enough.
        let wide = !operator.normalizes() || shape[0] % 2 == 0;
        if !matches!(operator, Operator::TopK | Operator::Compaction | Operator::Histogram) {
            case.descriptor
                .views
                .insert(Slot::Output, vkreduce_api::View::inferred(if wide { Type::Float32 } else { dtype }));
        }
        let outputs = case.run()?;
        let bits_at = |place: usize| -> Vec<u8> {
            outputs
                .values()
                .flat_map(|output| output.bytes().chunks(output.bytes().len() / batch).nth(place).unwrap())
                .copied()
                .collect()
        };
        if alone.is_none() {
            case.compare(&outputs)?;
        }
        let alone = alone.get_or_insert_with(|| bits_at(0));
        for place in (0..batch).filter(|&place| is_item(place)) {
            ensure!(
                bits_at(place) == *alone,
                "other bits at {place} of {batch}, offset {offset}:\n{}",
                case.prepare()?.explain()?
            );
        }
    }
    Ok(())
}

/// The batch lies inside the reduced axis, as the first channels of an NHWC tensor do.
fn check_inner_batch(operator: Operator, length: i64, pitch: i64) -> Result<()> {
    let item = random_array(&mut Pcg64::seed_from_u64(7), Type::Float32, &[length]);
    let mut alone = None;
    for batch in 1..=pitch.min(5) {
        let input = Array::new(Type::Float32, vec![batch, length], item.bytes().repeat(batch as usize))?;
        let mut case = Case::new(operator, input, &[1]);
        case.view(Slot::Input).strides = Some(vec![1, pitch]);
        for bits in case.run()?[&Slot::Output].bytes().chunks(4) {
            let alone = alone.get_or_insert_with(|| bits.to_vec());
            ensure!(bits == alone, "other bits in a batch of {batch}:\n{}", case.prepare()?.explain()?);
        }
    }
    Ok(())
}

/// Which of a row's NaNs comes out is left open, but it is the same wherever the row lies.
fn check_nans(operator: Operator) -> Result<()> {
    const NANS: [u32; 4] = [0xffff_ffff, 0xffc0_0000, 0x7fff_ffff, 0x7fc0_0000];
    let mut rows = vec![[0u32; 1000]; 16 * 200];
    for (number, row) in rows.iter_mut().enumerate() {
        (row[999], row[number / 16 * 5]) = (NANS[number % 4], NANS[number / 4 % 4]);
    }
    let input = Array::new(
        Type::Float32,
        vec![rows.len() as i64, 1000],
        bytemuck::cast_slice(rows.as_flattened()).to_vec(),
    )?;
    let mut case = Case::new(operator, input, &[1]);
    let aligned = case.run()?;
    case.compare(&aligned)?;
    case.view(Slot::Input).offset = 1;
    ensure!(case.run()?[&Slot::Output].bytes() == aligned[&Slot::Output].bytes(), "other bits");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    for operator in [Sum, AverageInvStdDev] {
        for (length, pitch) in [(1 << 18, 64), (30_000, 4)] {
            suite.add(format!("invariance/inner_batch/{operator}/{pitch}"), move || {
                check_inner_batch(operator, length, pitch)
            });
        }
    }
    for operator in [Max, Min, MinMax] {
        suite.add(format!("invariance/nans/{operator}"), move || check_nans(operator));
    }
    for (number, operator) in [CumSum, CumProd, TopK, Compaction, Histogram].into_iter().enumerate() {
        let with_one_axis = ITEMS.into_iter().enumerate().filter(|(_, (_, axes))| axes.len() == 1);
        for (index, (shape, axes)) in
            with_one_axis.filter(|(index, _)| number == 0 || (number + index) % 3 == 0)
        {
            let dtype = TYPES[(number + index / 3) % 3];
            suite.add(format!("invariance/{operator}/{dtype}/{index}"), move || {
                check(operator, dtype, shape, axes)
            });
        }
    }
    let operators = [Sum, Softmax, LayerNormalization, L2, LogSumExp, AverageInvStdDev, RMSNormalization];
    for (number, operator) in operators.into_iter().enumerate() {
        for (index, (shape, axes)) in
            ITEMS.into_iter().enumerate().filter(|(index, _)| number < 3 || (number + index) % 3 == 0)
        {
            let dtype = TYPES[(number + index / 3) % 3];
            let name = shape.iter().map(i64::to_string).collect::<Vec<_>>().join("x");
            suite.add(format!("invariance/{operator}/{dtype}/{name}"), move || {
                check(operator, dtype, shape, axes)
            });
        }
        for round in 0..rounds() {
            let mut maker = Maker { random: Pcg64::seed_from_u64(round << 8 | number as u64) };
            let (rank, dtype) = (maker.pick(&[1, 1, 2, 3, 4]), maker.pick(&TYPES));
            let shape = maker.long_shape(rank, 3.0..18.0);
            let axes: Vec<i64> = (1..=rank as i64).filter(|&axis| axis == 1 || maker.chance(0.5)).collect();
            suite.add(format!("invariance/random/{operator}/{round}"), move || {
                check(operator, dtype, &shape, &axes)
            });
        }
    }
}
