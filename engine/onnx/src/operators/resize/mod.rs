//! Resize and Upsample. The host lists each result's taps and weights, in float64 and in whole numbers.

mod axis;
mod filter;

use axis::{Axis, Mapping};
use filter::{Filter, Kernel, Rounding};
use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Max, Min, Round};
use vkreduce_graph::{Builder, Resampling, Tensor};
use vkreduce_tensor::{Number, invalid, unsupported};

use super::entry::{Operator, operator};
use super::padding::inside_or;
use super::views::distinct_axes;
use crate::call::{Call, extents};

pub const ALL: &[Operator] = &[
    operator(
        "Resize",
        4,
        "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value \
         keep_aspect_ratio_policy mode nearest_mode",
        |call| resize(call, call.opset < 11),
    )
    .with_inputs_on_host(&[1, 2, 3]),
    operator("Upsample", 2, "mode scales", |call| resize(call, true)).with_inputs_on_host(&[1]),
];

/// The most results along one axis, times their taps.
const MOST_LISTED: u64 = 1 << 26;

/// That of a scale with three decimals.
const MOST_DENOMINATOR: u64 = 1000;

#[derive(Clone, Copy)]
enum Aspect {
    Stretch,
    NotLarger,
    NotSmaller,
}

/// An input that is a list of floats. An empty one counts as left out.
fn reals(call: &mut Call, number: usize, name: &str) -> Result<Option<Vec<f64>>> {
    let list = call.on_host(number, name)?.filter(|list| list.elements() > 0);
    Ok(list.map(|list| list.numbers().map(Number::real).collect()))
}

/// The fraction that a float32 scale stands for, if a simple one rounds to it. A third is a little more as a float32, and every
/// third coordinate would otherwise fall just short of its element.
fn as_a_ratio(scale: f64, extent: u64) -> [f64; 2] {
    let mut fractions =
        (1..=MOST_DENOMINATOR).chain([extent]).map(|below| [(scale * below as f64).round(), below as f64]);
    fractions.find(|[above, below]| (above / below) as f32 == scale as f32).unwrap_or([scale, 1.0])
}

fn axes_by_scales(x: &Tensor, axes: &[usize], scales: &[f64]) -> Result<Vec<Axis>> {
    if scales.len() != axes.len() || !scales.iter().all(|&scale| scale > 0.0 && scale.is_finite()) {
        invalid!("its scales {scales:?} must be {} numbers above 0", axes.len());
    }
    // In float32, as ONNX's own shape inference has it: 0.7 is a little less there, and ten times that must still be 7.
    let results = |extent: u64, scale: f64| if scale.fract() == 0.0 { extent as f64 * scale } else { (extent as f32 * scale as f32).into() } as u64;
    let axis = |(&axis, &scale): (&usize, &f64)| {
        Axis::new(axis, x.shape()[axis], results(x.shape()[axis], scale), as_a_ratio(scale, x.shape()[axis]))
    };
    Ok(axes.iter().zip(scales).map(axis).collect())
}

fn axes_by_sizes(call: &Call, x: &Tensor, axes: &[usize], sizes: &[u64]) -> Result<Vec<Axis>> {
    if sizes.len() != axes.len() {
        invalid!("its sizes {sizes:?} must be {} numbers", axes.len());
    }
    let policies = [
        ("stretch", Aspect::Stretch),
        ("not_larger", Aspect::NotLarger),
        ("not_smaller", Aspect::NotSmaller),
    ];
    let scales = axes.iter().zip(sizes).map(|(&axis, &size)| [size as f64, x.shape()[axis] as f64]);
    let by_value = |a: &[f64; 2], b: &[f64; 2]| (a[0] * b[1]).total_cmp(&(b[0] * a[1]));
    let common = match call.choice("keep_aspect_ratio_policy", &policies)? {
        Aspect::Stretch => None,
        Aspect::NotLarger => scales.clone().min_by(by_value),
        Aspect::NotSmaller => scales.clone().max_by(by_value),
    };
    let axis = |((&axis, &size), own): ((&usize, &u64), [f64; 2])| {
        let extent = x.shape()[axis];
        let results = common.map_or(size, |[above, below]| (extent as f64 * above / below + 0.5) as u64);
        Axis::new(axis, extent, results, common.unwrap_or(own))
    };
    Ok(axes.iter().zip(sizes).zip(scales).map(axis).collect())
}

/// `is_old` stands for Upsample and for the first Resize, which have only scales.
fn stated_axes(call: &mut Call, x: &Tensor, is_old: bool) -> Result<Vec<Axis>> {
    let axes =
        call.ints("axes").map_or(Ok((0..x.rank()).collect()), |axes| distinct_axes(&axes, x.shape(), 0))?;
    let in_an_attribute =
        call.attribute("scales").map(|scales| scales.floats.iter().map(|&scale| scale.into()).collect());
    let scales = reals(call, if is_old { 1 } else { 2 }, "scales")?.or(in_an_attribute);
    match (scales, call.list("sizes", 3)?.filter(|sizes| !sizes.is_empty())) {
        (Some(scales), None) => axes_by_scales(x, &axes, &scales),
        (None, Some(sizes)) => axes_by_sizes(call, x, &axes, &extents(&sizes)?),
        _ => invalid!("it must have either scales or sizes"),
    }
}

fn filter(call: &Call) -> Result<Filter> {
    let roundings = [
        ("round_prefer_floor", Rounding::HalfDown),
        ("round_prefer_ceil", Rounding::HalfUp),
        ("floor", Rounding::Down),
        ("ceil", Rounding::Up),
    ];
    let kernels = [
        ("nearest", Kernel::Nearest(call.choice("nearest_mode", &roundings)?)),
        ("linear", Kernel::Linear),
        ("bilinear", Kernel::Linear),
        ("cubic", Kernel::Cubic { a: call.real("cubic_coeff_a", -0.75) }),
    ];
    Ok(Filter {
        kernel: call.choice("mode", &kernels)?,
        antialiases: call.flag("antialias", false)?,
        excludes_outside: call.flag("exclude_outside", false)?,
    })
}

/// How the coordinates of each of so many axes are found.
fn mappings(call: &mut Call, count: usize, is_old: bool) -> Result<Vec<Mapping>> {
    let modes = [
        ("half_pixel", Some(Mapping::HalfPixel)),
        ("half_pixel_symmetric", Some(Mapping::HalfPixelSymmetric)),
        ("pytorch_half_pixel", Some(Mapping::PytorchHalfPixel)),
        ("align_corners", Some(Mapping::AlignCorners)),
        ("asymmetric", Some(Mapping::Asymmetric)),
        ("tf_half_pixel_for_nn", Some(Mapping::HalfPixelForNearest)),
        ("tf_crop_and_resize", None),
    ];
    match call.choice("coordinate_transformation_mode", &modes)? {
        _ if is_old => Ok(vec![Mapping::Asymmetric; count]),
        Some(mapping) => Ok(vec![mapping; count]),
        None => match reals(call, 1, "roi")? {
            Some(roi) if roi.len() == 2 * count && roi.iter().all(|bound| bound.is_finite()) => Ok((0
                ..count)
                .map(|axis| Mapping::Crop { start: roi[axis], end: roi[count + axis] })
                .collect()),
            _ => invalid!("its roi must be {} finite numbers", 2 * count),
        },
    }
}

/// Integers are interpolated as floats, rounded, and held to their range.
fn resampled(call: &mut Call, x: &Tensor, axes: &[Resampling]) -> Result<Tensor> {
    if x.dtype.is_float() || axes.iter().all(|axis| axis.weights.is_empty()) {
        return call.resample(x, axes);
    }
    let (bits, is_signed) = (8 * x.dtype.size() as i32, x.dtype.is_signed());
    let floats = call.cast(x, if bits <= 16 { Type::Float32 } else { Type::Float64 })?;
    let result = call.resample(&floats, axes)?;
    let (result, end) = (call.apply(Round, &[&result])?, 2f64.powi(bits - i32::from(is_signed)));
    let result = call.apply_with(Max, &result, if is_signed { -end } else { 0.0 })?;
    let result = call.apply_with(Min, &result, end - 1.0)?;
    call.cast(&result, x.dtype)
}

fn resize(call: &mut Call, is_old: bool) -> Result<Tensor> {
    let x = call.input(0)?;
    let (mut filter, axes) = (filter(call)?, stated_axes(call, &x, is_old)?);
    let mut shape = x.shape().to_vec();
    axes.iter().for_each(|axis| shape[axis.number] = axis.results);
    Builder::check_shape(&shape)?;
    if shape.contains(&0) {
        let zero = call.scalar(x.dtype, 0.0)?;
        return call.broadcast(&zero, &shape);
    }
    if x.elements() == 0 {
        invalid!("it has no element of {:?} to resize", x.shape());
    }
    let (mut lists, mut crops) = (Vec::new(), Vec::new());
    for (axis, mapping) in axes.iter().zip(mappings(call, axes.len(), is_old)?) {
        if let (Kernel::Nearest(rounding), true) = (&mut filter.kernel, is_old) {
            // The standard is silent, and this is what ONNX Runtime does.
            *rounding = if axis.scale() < 1.0 { Rounding::Up } else { Rounding::Down };
        }
        if axis.is_unchanged_by(mapping) {
            continue;
        }
        if axis.results.saturating_mul(filter.taps(axis)) > MOST_LISTED {
            unsupported!("the results along axis {} have more than {MOST_LISTED} taps in all", axis.number);
        }
        call.spend_host_work(axis.results * filter.taps(axis))?;
        let coordinates = axis.coordinates(mapping);
        lists.push(filter.resampling(axis, &coordinates));
        let is_inside = Vec::from_iter(coordinates.iter().map(|&one| axis.holds(one)));
        if matches!(mapping, Mapping::Crop { .. }) && is_inside.contains(&false) {
            crops.push((axis.number, is_inside));
        }
    }
    let (result, outside) = (resampled(call, &x, &lists)?, call.real("extrapolation_value", 0.0));
    crops.iter().try_fold(result, |result, (axis, is_inside)| {
        let outside = call.scalar(x.dtype, outside)?;
        inside_or(call, &result, *axis, is_inside, &outside)
    })
}
