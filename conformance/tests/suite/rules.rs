//! The rules of docs/results.md that random and hard values do not reach.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number};

use crate::harness::{Case, Suite, context, is_a_reduction, plugin, reals, refused};

/// Every finite value of a two-byte type, the tie above each, and the floats on both sides of that tie.
fn rounds_to_nearest_even(dtype: Type) -> Result<()> {
    let value = |bits: u16| Number::read(dtype, &bits.to_le_bytes()).real();
    let (mut inputs, mut expected) = (Vec::new(), Vec::new());
    // Arithmetic may flush what is subnormal in float32.
    for bits in (0..=u16::MAX).filter(|&bits| value(bits).is_finite() && (value(bits) as f32).is_normal()) {
        let gap = if value(bits + 1).is_finite() {
            value(bits + 1) - value(bits)
        } else {
            value(bits) - value(bits - 1)
        };
        let tie = ((value(bits) + gap / 2.0) as f32).to_bits();
        inputs.extend([(value(bits) as f32).to_bits(), tie - 1, tie, tie + 1]);
        expected.extend([bits, bits, bits + bits % 2, bits + 1]);
    }
    for offset in [0, 1] {
        let input =
            Array::new(Type::Float32, vec![inputs.len() as i64], bytemuck::cast_slice(&inputs).to_vec())?;
        let mut case = Case::new(Operator::Sum, input, &[]);
        case.descriptor.views.entry(Slot::Output).or_insert(View::inferred(dtype)).offset = offset;
        let output = &case.run()?[&Slot::Output];
        let wrong = output
            .bytes()
            .chunks(2)
            .zip(&expected)
            .position(|(actual, expected)| actual != expected.to_le_bytes());
        ensure!(wrong.is_none(), "{:x?} is rounded wrongly", wrong.map(|index| inputs[index]));
    }
    Ok(())
}

/// The ties of a two-byte type and the float64 values beside them, which float32 cannot tell apart; and how each rounds.
fn near_ties(dtype: Type) -> impl Iterator<Item = (f64, u16)> {
    let value = move |bits: u16| Number::read(dtype, &bits.to_le_bytes()).real();
    (0..0x7b00).chain(0x8000..0xfb00).flat_map(move |bits| {
        let tie = ((value(bits) + value(bits + 1)) / 2.0).to_bits();
        [(tie - 1, bits), (tie, bits + bits % 2), (tie + 1, bits + 1)]
            .map(|(near, expected)| (f64::from_bits(near), expected))
    })
}

/// What the oracle accepts is bounded by float64 values that it rounds.
fn oracle_rounds_once(dtype: Type) -> Result<()> {
    for (near, expected) in near_ties(dtype) {
        let mut bytes = Vec::new();
        Number::Real(near).write(dtype, &mut bytes);
        ensure!(bytes == expected.to_le_bytes(), "{near:e} gave {bytes:x?}");
    }
    Ok(())
}

fn float64_rounds_once(dtype: Type) -> Result<()> {
    let ties: Vec<_> = near_ties(dtype).filter(|&(near, _)| (near as f32).is_normal()).collect();
    let mut case = Case::new(Operator::Max, reals(Type::Float64, &[ties.len() as i64], |at| ties[at].0), &[]);
    case.descriptor.views.insert(Slot::Output, View::inferred(dtype));
    for (bytes, (near, expected)) in case.run()?[&Slot::Output].bytes().chunks(2).zip(ties) {
        ensure!(bytes == expected.to_le_bytes(), "{near:e} gave {bytes:x?}");
    }
    Ok(())
}

/// NaNs whose bits would carry into the sign, or out of the word, if they were rounded as numbers.
fn nans_survive_rounding(operator: Operator, dtype: Type) -> Result<()> {
    let singles = [0x7f80_0001u32, 0x7fff_ffff, 0xff80_0001, 0xffff_ffff]
        .map(|nan| [1f32.to_bits(), nan, 0, 0, 0, 0, 0, 0]);
    let doubles = [0x7ff << 52 | 1, u64::MAX >> 1, 0xfff << 52 | 1, u64::MAX]
        .map(|nan| [1f64.to_bits(), nan, 0, 0, 0, 0, 0, 0]);
    let rows: &[u8] =
        if dtype == Type::Float32 { bytemuck::cast_slice(&singles) } else { bytemuck::cast_slice(&doubles) };
    let mut case = Case::new(operator, Array::new(dtype, vec![4, 8], rows.to_vec())?, &[1]);
    case.descriptor.views.insert(Slot::Output, View::inferred(Type::Bfloat16));
    case.check()
}

/// Every bit pattern of a two-byte type, widened by an operator that does no arithmetic.
fn widens_exactly(dtype: Type) -> Result<()> {
    let input =
        Array::new(dtype, vec![1 << 16], (0..=u16::MAX).flat_map(u16::to_le_bytes).collect::<Vec<_>>())?;
    let mut case = Case::new(Operator::Max, input, &[]);
    case.descriptor.views.insert(Slot::Output, View::inferred(Type::Float32));
    case.check()
}

fn empty(operator: Operator, dtype: Type) -> Result<()> {
    let case = |shape: &[i64]| Case::new(operator, reals(dtype, shape, |_| 0.0), &[1]);
    case(&[0, 3]).check()?;
    if operator.is_arg() {
        refused(case(&[3, 0]).prepare(), &["nothing", "[3, 0]"])
    } else {
        case(&[3, 0, 2]).check()
    }
}

fn broadcast(operator: Operator, strides: [i64; 3]) -> Result<()> {
    let offset = |index: usize| {
        [index / 280, index / 40 % 7, index % 40]
            .iter()
            .zip(strides)
            .map(|(&at, stride)| at as i64 * stride)
            .sum::<i64>()
    };
    let mut case =
        Case::new(operator, reals(Type::Float32, &[5, 7, 40], |index| (offset(index) as f64).sin()), &[0, 2]);
    case.view(Slot::Input).strides = Some(strides.to_vec());
    case.check()
}

fn in_place(length: i64) -> Result<()> {
    let case = Case::new(
        Operator::LayerNormalization,
        reals(Type::Float16, &[3, length], |index| (index as f64).sin()),
        &[1],
    );
    let buffer = context().upload(case.arrays[&Slot::Input].bytes())?;
    context().run(&[&case.prepare()?.bind(&[(Slot::Input, &buffer), (Slot::Output, &buffer)])?])?;
    case.compare(&[(Slot::Output, Array::new(Type::Float16, vec![3, length], buffer.download()?)?)].into())
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    for dtype in [Type::Float16, Type::Bfloat16] {
        suite.add(format!("rules/rounding/{dtype}"), move || rounds_to_nearest_even(dtype));
        suite.add(format!("rules/widening/{dtype}"), move || widens_exactly(dtype));
    }
    for operator in [Max, Min, ArgMax, ArgMin] {
        for (dtype, least) in [(Type::Float32, 1.4e-45), (Type::Float64, 5e-324)] {
            let input =
                move |length| reals(dtype, &[2, length], |index| ((index * 31 % 101) as f64 - 50.0) * least);
            suite.add(format!("rules/subnormals/{operator}/{dtype}"), move || {
                [5, 30_001]
                    .into_iter()
                    .try_for_each(|length| Case::new(operator, input(length), &[1]).check())
            });
        }
    }
    for &operator in
        Operator::ALL.iter().filter(|operator| is_a_reduction(**operator) && !operator.is_by_channel())
    {
        let types = plugin().operator_info(operator).unwrap().types;
        for dtype in [Type::Float32, Type::Int16, Type::Uint64, Type::Bool]
            .into_iter()
            .filter(|dtype| types.contains(dtype))
        {
            suite.add(format!("rules/empty/{operator}/{dtype}"), move || empty(operator, dtype));
        }
    }
    for operator in [Sum, Average, L2, LogSumExp, AverageInvStdDev, Softmax] {
        for (shape, name) in [([3_000_001, 1], "row"), ([100_003, 8], "columns")] {
            let case = move || {
                Case::new(
                    operator,
                    reals(Type::Float32, &shape, |index| if index == 0 { 9.0 } else { 0.1 }),
                    &[0],
                )
            };
            suite.add(format!("rules/no_drift/{operator}/{name}"), move || case().check());
        }
    }
    for (operator, strides) in
        [(Sum, [0, 40, 1]), (ArgMin, [7, 1, 0]), (Softmax, [40, 0, 1]), (L2, [0, 0, 0])]
    {
        suite.add(format!("rules/broadcast/{operator}"), move || broadcast(operator, strides));
    }
    for dtype in [Type::Float16, Type::Bfloat16] {
        suite.add(format!("rules/oracle_rounding/{dtype}"), move || oracle_rounds_once(dtype));
        suite.add(format!("rules/float64_rounding/{dtype}"), move || float64_rounds_once(dtype));
    }
    for operator in [Max, Sum, Softmax, LogSoftmax, LayerNormalization, RMSNormalization, LpNormalization] {
        for dtype in [Type::Float32, Type::Float64] {
            suite.add(format!("rules/nan_rounding/{operator}/{dtype}"), move || {
                nans_survive_rounding(operator, dtype)
            });
        }
    }
    for length in [197, 90_001] {
        suite.add(format!("rules/in_place/{length}"), move || in_place(length));
    }
    suite.add("rules/options_that_are_refused", || {
        for operator in [ArgMax, ArgMin, AverageInvStdDev] {
            let mut descriptor = Descriptor::new(operator, View::dense(Type::Float32, &[4]), &[0]);
            descriptor.update = true;
            refused(context().prepare(&descriptor), &["update"])?;
            (descriptor.update, descriptor.scale) = (false, Some(2.0));
            refused(context().prepare(&descriptor), &["scale"])?;
        }
        Ok(())
    });
}
