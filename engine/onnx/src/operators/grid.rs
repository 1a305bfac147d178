//! GridSample, as sums of elements that are looked up.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::{Strided, Tensor};
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{Operator, operator};
use super::gathers::plus_view;
use super::padding::{Padding, padded_offsets, with_size};
use crate::call::{Call, widened};

pub const ALL: &[Operator] =
    &[operator("GridSample", 2, "align_corners mode padding_mode", grid_sample).giving_data()];

/// A cubic sample has 4 to this power of taps.
const MOST_SPATIAL_AXES: usize = 4;

/// A grid's values are within 2 to this power once they have been brought in, which is far enough outside for every tap.
const GRID_TWOS: u32 = 3;

/// The slope of the cubic kernel at the distance 1.
const CUBIC_A: f64 = -0.75;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Nearest,
    Linear,
    Cubic,
}

#[derive(Clone, Copy)]
struct Sampler {
    mode: Mode,
    padding: Padding,
    aligns_corners: bool,
    /// What weights and sums are computed in.
    dtype: Type,
}

/// One element of a sum: its offset along some axes, and its weight unless that is 1.
#[derive(Clone)]
struct Tap {
    offsets: Tensor,
    weight: Option<Tensor>,
}

/// A tensor with each function in turn applied to it and a number.
fn chain(call: &mut Call, x: &Tensor, steps: &[(Function, f64)]) -> Result<Tensor> {
    steps.iter().try_fold(x.clone(), |x, &(function, number)| call.apply_with(function, &x, number))
}

impl Sampler {
    /// The elements from the grid's -1 to its 1.
    fn span(&self, extent: u64) -> i64 {
        extent as i64 - i64::from(self.aligns_corners)
    }

    /// A grid with the same samples, whose values are small.
    fn brought_in(&self, call: &mut Call, grid: &Tensor) -> Result<Tensor> {
        let bound = f64::from(1 << GRID_TWOS);
        match self.padding {
            // The reflections repeat.
            Padding::Reflect | Padding::Mirror => call.apply_with(Remainder, grid, bound),
            _ => chain(call, grid, &[(Max, -bound), (Min, bound)]),
        }
    }

    /// Rounded as floats round it. Grids are full of ties such as 0.2, which a float32 only comes near.
    fn nearest(&self, call: &mut Call, grid: &Tensor, extent: u64) -> Result<Tensor> {
        let (span, shifted) = (call.size(self.span(extent))?, call.apply_with(Add, grid, 1.0)?);
        let span = call.cast(&span, grid.dtype)?;
        let twice = call.apply(Multiply, &[&shifted, &span])?;
        let coordinate = chain(call, &twice, &[(Subtract, (!self.aligns_corners).into()), (Multiply, 0.5)])?;
        let nearest = call.apply(Round, &[&coordinate])?;
        call.cast(&nearest, Type::Int64)
    }

    /// The whole part of each coordinate, and its fraction. They are found in int64 with as many bits after the point as fit,
    /// since a float32 coordinate in a wide picture has few left.
    fn whole_and_fraction(&self, call: &mut Call, grid: &Tensor, extent: u64) -> Result<[Tensor; 2]> {
        let bits = 60 - GRID_TWOS - extent.ilog2();
        let (half, one) = (1i64 << (bits - 1), 1i64 << bits);
        let as_a_float =
            |call: &mut Call, size: i64| call.size(size).and_then(|size| call.cast(&size, self.dtype));
        let factor = as_a_float(call, half)?;
        let fixed = call.apply(Multiply, &[grid, &factor])?;
        let fixed = call.cast(&fixed, Type::Int64)?;
        let fixed = with_size(call, Multiply, &fixed, self.span(extent))?;
        let fixed = with_size(call, Add, &fixed, half * (extent as i64 - 1))?;
        let (whole, fraction) =
            (with_size(call, ShiftRight, &fixed, bits.into())?, with_size(call, And, &fixed, one - 1)?);
        let (fraction, divisor) = (call.cast(&fraction, self.dtype)?, as_a_float(call, one)?);
        Ok([whole, call.apply(Divide, &[&fraction, &divisor])?])
    }

    /// Those of the taps around a fraction, from the first on.
    fn weights(&self, call: &mut Call, fraction: &Tensor) -> Result<Vec<Tensor>> {
        let rest = chain(call, fraction, &[(Multiply, -1.0), (Add, 1.0)])?;
        if self.mode == Mode::Linear {
            return Ok(vec![rest, fraction.clone()]);
        }
        // The two taps on the side that is at `distance`: the far one, and the near one.
        let mut side = |distance: &Tensor, other: &Tensor| -> Result<[Tensor; 2]> {
            let (square, other_square) =
                (call.apply(Multiply, &[distance, distance])?, call.apply(Multiply, &[other, other])?);
            let (far, near) = (
                call.apply_with(Multiply, distance, CUBIC_A)?,
                chain(call, distance, &[(Multiply, CUBIC_A + 2.0), (Subtract, CUBIC_A + 3.0)])?,
            );
            let near = call.apply(Multiply, &[&near, &square])?;
            Ok([call.apply(Multiply, &[&far, &other_square])?, call.apply_with(Add, &near, 1.0)?])
        };
        let ([first, second], [fourth, third]) = (side(fraction, &rest)?, side(&rest, fraction)?);
        Ok(vec![first, second, third, fourth])
    }

    fn taps_along(&self, call: &mut Call, grid: &Tensor, (extent, stride): (u64, i64)) -> Result<Vec<Tap>> {
        let (grid, axis) = (self.brought_in(call, grid)?, (extent as i64, stride));
        if self.mode == Mode::Nearest {
            let nearest = self.nearest(call, &grid, extent)?;
            return Ok(vec![Tap {
                offsets: padded_offsets(call, &nearest, axis, self.padding)?,
                weight: None,
            }]);
        }
        let [whole, fraction] = self.whole_and_fraction(call, &grid, extent)?;
        let weights = self.weights(call, &fraction)?;
        let distances = 1 - weights.len() as i32 / 2..;
        let tap = |(distance, weight): (i32, Tensor)| {
            let place = call.apply_with(Add, &whole, distance.into())?;
            Ok(Tap { offsets: padded_offsets(call, &place, axis, self.padding)?, weight: Some(weight) })
        };
        distances.zip(weights).map(tap).collect()
    }

    /// The sum over the taps of some axes, from `start` on in the table.
    fn sum(&self, call: &mut Call, table: &Tensor, start: &Tensor, axes: &[Vec<Tap>]) -> Result<Tensor> {
        let Some((taps, inner)) = axes.split_first() else { return call.look_up(table, start) };
        let mut terms = Vec::new();
        for Tap { offsets, weight } in taps {
            let start = call.apply(Add, &[start, offsets])?;
            let mut term = self.sum(call, table, &start, inner)?;
            if let Some(weight) = weight {
                term = call.cast(&term, self.dtype)?;
                term = call.apply(Multiply, &[&term, weight])?;
            }
            terms.push(term);
        }
        terms[1..].iter().try_fold(terms[0].clone(), |sum, term| call.apply(Add, &[&sum, term]))
    }
}

fn grid_sample(call: &mut Call) -> Result<Tensor> {
    let ([x, grid], aligns_corners) = (call.first_inputs()?, call.flag("align_corners", false)?);
    let count = x.rank().saturating_sub(2);
    let fits = count > 0
        && grid.rank() == x.rank()
        && grid.shape()[0] == x.shape()[0]
        && grid.shape()[count + 1] == count as u64;
    if !fits || !grid.dtype.is_float() {
        invalid!("a grid of {} {:?} does not fit an input of {:?}", grid.dtype, grid.shape(), x.shape());
    }
    if count > MOST_SPATIAL_AXES {
        unsupported!("it has {count} spatial axes: the most is {MOST_SPATIAL_AXES}");
    }
    if x.shape()[2..].contains(&0) {
        invalid!("it has no element of {:?} to sample", x.shape());
    }
    let modes = [
        ("linear", Mode::Linear),
        ("bilinear", Mode::Linear),
        ("nearest", Mode::Nearest),
        ("cubic", Mode::Cubic),
        ("bicubic", Mode::Cubic),
    ];
    let reflection = if aligns_corners { Padding::Reflect } else { Padding::Mirror };
    let paddings = [("zeros", Padding::Constant), ("border", Padding::Edge), ("reflection", reflection)];
    let dtype = if x.dtype == Type::Float64 { x.dtype } else { widened(grid.dtype) };
    let sampler = Sampler {
        mode: call.choice("mode", &modes)?,
        padding: call.choice("padding_mode", &paddings)?,
        aligns_corners,
        dtype,
    };

    let (grid, layout, mut axes) = (call.cast(&grid, dtype)?, Strided::dense(x.shape()), Vec::new());
    let places = &grid.shape()[1..=count];
    // The grid names the innermost axis first.
    for (component, axis) in (0..count as u64).rev().zip(layout.axes().skip(2)) {
        let own = call.slice(&grid, count + 1, component, 1, 1)?;
        let own = call.reshape(&own, &[&[x.shape()[0], 1], places].concat())?;
        axes.push(sampler.taps_along(call, &own, axis)?);
    }
    let zero = call.scalar(Type::Int64, 0.0)?;
    let planes = plus_view(call, &zero, layout.axes().take(2).chain(places.iter().map(|_| (1, 0))))?;
    let samples = sampler.sum(call, &x, &planes, &axes)?;
    call.cast(&samples, x.dtype)
}
