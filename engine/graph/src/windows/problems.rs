//! A node with a window, as problems for the matrix and the window families.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::expression::{Operand, Work};
use vkreduce_kernels::matrix::{Loaders, Product};
use vkreduce_kernels::window::{Combination, Pattern, Window};
use vkreduce_kernels::{Slide, Strided};
use vkreduce_tensor::unsupported;

use super::parts::{self, Part};
use super::{Kind, Sweeps, Windowed};
use crate::problem::Problem;

/// The operands after the output.
const INPUT: usize = 1;
const WEIGHTS: usize = 2;

/// Each is a dispatch.
const MOST_PARTS: usize = 1 << 12;

/// Each list has a part of every axis.
fn all_parts(sweeps: &Sweeps) -> Result<Vec<Vec<Part>>> {
    sweeps.axes.iter().try_fold(vec![Vec::new()], |outer: Vec<Vec<Part>>, &sweep| {
        let own = if sweeps.is_transposed { parts::of_transposed(sweep) } else { vec![Part::whole(sweep)] };
        if outer.len() * own.len() > MOST_PARTS {
            unsupported!("its strides and dilations cut it into more than {MOST_PARTS} convolutions");
        }
        Ok(outer
            .iter()
            .flat_map(|outer| own.iter().map(move |&part| [&outer[..], &[part]].concat()))
            .collect())
    })
}

/// Some work whose operands all have its shape, but for the places of its input.
struct Unfolding {
    work: Work,
    /// The first axis of places.
    first_place: usize,
    /// For each of those, the weights' stride for one tap.
    tap_strides: Vec<i64>,
    has_weights: bool,
}

impl Unfolding {
    /// The work of one part, with a last axis for the phases of each slide.
    fn part(&self, parts: &[Part]) -> (Work, Vec<Slide>) {
        let (mut work, mut slides) = (self.work.clone(), Vec::new());
        for ((axis, part), &tap_stride) in (self.first_place..).zip(parts).zip(&self.tap_strides) {
            let (input, sweep) = (&self.work.operands[INPUT].view, part.sweep);
            slides.push(Slide {
                axis,
                taps: sweep.taps,
                first: -sweep.padding,
                step: sweep.stride,
                dilation: sweep.dilation,
                extent: if part.has_taps { input.shape[axis] } else { 0 },
                input_stride: input.strides[axis],
                weight_stride: part.weight_step * tap_stride,
            });
            work.shape[axis] = sweep.results;
            work.shape.push(part.phases);
            for (number, Operand { view, .. }) in work.operands.iter_mut().enumerate() {
                let own = self.work.operands[number].view.strides[axis];
                let (start, of_a_result, of_a_phase) = match number {
                    INPUT => (-sweep.padding * own, sweep.stride as i64 * own, 0),
                    WEIGHTS if self.has_weights => {
                        (part.first_weight as i64 * tap_stride, 0, i64::from(part.has_taps) * tap_stride)
                    }
                    _ => (part.first_result as i64 * own, part.spacing as i64 * own, own),
                };
                view.strides[axis] = of_a_result;
                let strides = view.strides.iter().copied().chain([of_a_phase]);
                *view = Strided::new(work.shape.iter().copied().zip(strides), view.offset + start);
            }
        }
        (work, slides)
    }
}

/// `work` with its axis of filters last, after those of the phases.
fn with_columns_last(mut work: Work, columns: usize) -> Work {
    let order = Vec::from_iter((0..work.shape.len()).filter(|&axis| axis != columns).chain([columns]));
    work.operands.iter_mut().for_each(|operand| operand.view = operand.view.transposed(&order));
    Work { shape: work.operands[0].view.shape.clone(), ..work }
}

fn convolution(mut work: Work, sweeps: &Sweeps, term_type: Type) -> Result<Vec<Problem>> {
    let (count, columns) = (sweeps.axes.len(), work.shape.len() - 1);
    let (input, weights) = (work.operands[INPUT].view.clone(), work.operands[WEIGHTS].view.clone());
    let depths = vec![
        (input.shape[columns], input.strides[columns]),
        (input.shape[columns], weights.strides[columns]),
    ];
    (work.operands[INPUT].view.shape[columns], work.operands[INPUT].view.strides[columns]) =
        (work.shape[columns], 0);
    let of_weights = std::iter::repeat_n(0, 1 + count).chain(weights.strides[..2].iter().copied());
    work.operands[WEIGHTS].view = Strided::new(work.shape.iter().copied().zip(of_weights), weights.offset);
    let product = |work, window| {
        Problem::Product(Box::new(Product {
            work,
            depths: depths.clone(),
            loaders: Loaders::default(),
            term_type,
            window,
        }))
    };
    // Its one group stands in for the rows, and the product joins the places to that.
    if weights.shape[0] == 1 && sweeps.are_pointwise(&input.shape[1..]) {
        return Ok(vec![product(work, None)]);
    }
    let unfolding = Unfolding {
        work,
        first_place: 1,
        tap_strides: weights.strides[2..2 + count].to_vec(),
        has_weights: true,
    };
    let of_parts = |parts: &Vec<Part>| {
        let (work, slides) = unfolding.part(parts);
        product(with_columns_last(work, columns), Some(slides))
    };
    Ok(all_parts(sweeps)?.iter().map(of_parts).collect())
}

fn by_channel(
    mut work: Work,
    sweeps: &Sweeps,
    windowed: &Windowed,
    combination: Combination,
) -> Result<Vec<Problem>> {
    let has_weights = combination == Combination::WeightedSum;
    // Without weights, these give each tap its number.
    let mut tap_strides = Strided::dense(&Vec::from_iter(sweeps.axes.iter().map(|sweep| sweep.taps))).strides;
    if has_weights {
        let weights = &mut work.operands[WEIGHTS].view;
        tap_strides = weights.strides[1..].to_vec();
        let by_channel = [0, weights.strides[0]].into_iter().chain(std::iter::repeat(0));
        *weights = Strided::new(work.shape.iter().copied().zip(by_channel), weights.offset);
    }
    let unfolding = Unfolding { work, first_place: 2, tap_strides, has_weights };
    let of_parts = |parts: &Vec<Part>| {
        let (work, slides) = unfolding.part(parts);
        Problem::Window(Box::new(Window {
            work,
            slides,
            combination,
            has_lists: false,
            patterns: Vec::new(),
            on_loads: windowed.on_loads,
        }))
    };
    Ok(all_parts(sweeps)?.iter().map(of_parts).collect())
}

fn listed(mut work: Work, axes: &[(usize, Option<Pattern>)], combination: Combination) -> Problem {
    let mut slides = Vec::new();
    for (list, &(axis, _)) in (INPUT + 1..).zip(axes) {
        let (input, lines) = (work.operands[INPUT].view.clone(), work.operands[list].view.clone());
        slides.push(Slide {
            axis,
            taps: (lines.shape[0] - 1).max(1),
            first: 0,
            step: 1,
            dilation: 1,
            extent: input.shape[axis],
            input_stride: input.strides[axis],
            weight_stride: lines.strides[0],
        });
        (work.operands[INPUT].view.shape[axis], work.operands[INPUT].view.strides[axis]) =
            (work.shape[axis], 0);
        let along_its_axis = (0..work.shape.len())
            .map(|own| (work.shape[own], if own == axis { lines.strides[1] } else { 0 }));
        work.operands[list].view = Strided::new(along_its_axis, lines.offset);
    }
    Problem::Window(Box::new(Window {
        work,
        slides,
        combination,
        has_lists: true,
        patterns: axes.iter().map(|&(_, pattern)| pattern).collect(),
        on_loads: Default::default(),
    }))
}

/// `work` has the node's tensors as they are, and `term_type` is the type of the first input.
pub fn problems_of(mut work: Work, windowed: &Windowed, term_type: Type) -> Result<Vec<Problem>> {
    work.operands[INPUT].bounds = Some(work.operands[INPUT].view.span());
    match &windowed.kind {
        Kind::Convolution(sweeps) => convolution(work, sweeps, term_type),
        Kind::ByChannel(sweeps, combination) => by_channel(work, sweeps, windowed, *combination),
        Kind::Listed(axes, combination) => Ok(vec![listed(work, axes, *combination)]),
    }
}
