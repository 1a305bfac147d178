//! Repeatability and batch invariance, bit for bit: an item alone, and at several places in several batches.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type};
use vkreduce_onnx::Array;

use crate::harness::{Case, Suite, random_array};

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

/// The largest batch has about this many elements, which changes how the work is scheduled.
const ELEMENTS: i64 = 3 << 20;

fn check(operator: Operator, dtype: Type, shape: &[i64], axes: &[i64]) -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(7);
    let [item, filler] = [(); 2].map(|()| random_array(random, dtype, shape));
    let many = (ELEMENTS / item.elements() as i64).max(5) as usize | 1;
    // The batch, the view's offset, and how the work is scheduled.
    let settings = [
        (1, 0, ""),
        (1, 0, ""),
        (3, 1, "schedule=2"),
        (2, 0, "schedule=1,merging_groups=1000"),
        (4, 0, "schedule=1,window=1048576"),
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
                .forced(force);
        case.view(Slot::Input).offset = offset;
        // A narrow output would round most of a reduction's differences away. A normalisation has results enough.
        let wide = !operator.normalizes() || shape[0] % 2 == 0;
        case.descriptor
            .views
            .insert(Slot::Output, vkreduce_api::View::inferred(if wide { Type::Float32 } else { dtype }));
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

pub fn add(suite: &mut Suite) {
    use Operator::*;
    let operators = [Sum, Softmax, LayerNormalization, L2, LogSumExp, AverageInvStdDev, RMSNormalization];
    for (number, operator) in operators.into_iter().enumerate() {
        for (index, (shape, axes)) in
            ITEMS.into_iter().enumerate().filter(|(index, _)| number < 3 || (number + index) % 3 == 0)
        {
            let dtype = [Type::Float32, Type::Float16, Type::Bfloat16][(number + index / 3) % 3];
            let name = shape.iter().map(i64::to_string).collect::<Vec<_>>().join("x");
            suite.add(format!("invariance/{operator}/{dtype}/{name}"), move || {
                check(operator, dtype, shape, axes)
            });
        }
    }
}
