//! Each order and direction of a tensor's axes in memory, with extents that are a vector's width. A stride then
//! looks like that of neighbouring vectors when it is not.

use anyhow::Result;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type, View};

use crate::harness::{Case, Suite, random_array};

/// Innermost first.
const ORDERS: [[usize; 3]; 6] = [[2, 1, 0], [2, 0, 1], [1, 2, 0], [1, 0, 2], [0, 2, 1], [0, 1, 2]];

fn view(dtype: Type, shape: &[i64], order: [usize; 3], reversed: Option<usize>) -> View {
    let (mut view, mut strides, mut span) = (View::dense(dtype, shape), vec![0; 3], 1);
    for axis in order {
        strides[axis] = span;
        span *= shape[axis];
    }
    if let Some(axis) = reversed {
        view.offset = (strides[axis] * (shape[axis] - 1)) as u64;
        strides[axis] *= -1;
    }
    view.strides = Some(strides);
    view
}

fn check(operator: Operator, dtype: Type, axes: &[i64], slot: Slot) -> Result<()> {
    let (random, width) = (&mut Pcg64::seed_from_u64(11), 16 / dtype.size() as i64);
    let shape = [width, 5, width];
    let mut case = Case::new(operator, random_array(random, dtype, &shape), axes);
    match slot {
        Slot::Scale => case = case.with(slot, random_array(random, dtype, &shape)),
        Slot::Sum => case = case.with(Slot::Residual, random_array(random, dtype, &shape)),
        _ => {}
    }
    for order in ORDERS {
        for reversed in [None, Some(1), Some(2)] {
            case.descriptor.views.insert(slot, view(dtype, &shape, order, reversed));
            case.check()?;
        }
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    let kinds = [
        (Operator::Sum, Slot::Input),
        (Operator::Softmax, Slot::Input),
        (Operator::Softmax, Slot::Output),
        (Operator::RMSNormalization, Slot::Scale),
        (Operator::RMSNormalization, Slot::Sum),
    ];
    for (operator, slot) in kinds {
        for dtype in [Type::Float16, Type::Float32] {
            for (name, axes) in [("last", &[2][..]), ("last_two", &[1, 2]), ("outer", &[0, 2])] {
                suite.add(format!("strides/{operator}/{slot}/{dtype}/{name}"), move || {
                    check(operator, dtype, axes, slot)
                });
            }
        }
    }
}
