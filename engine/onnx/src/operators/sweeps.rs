//! The attributes that say how a window moves, which convolutions and pools share.

use vkreduce_api::Result;
use vkreduce_graph::{Sweep, Sweeps, Tensor};
use vkreduce_tensor::invalid;

use crate::call::Call;

/// No attribute may be larger, so that sums and products of a few do not overflow.
const MOST: i64 = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Explicit,
    None,
    /// As much as keeps the extent, but for the stride. An odd one goes after the end, ...
    SameUpper,
    /// ... or before the start.
    SameLower,
}

impl Padding {
    /// How much of a total goes before the start. A negative one is halved towards 0, as in ONNX Runtime.
    fn before(self, total: i128) -> i128 {
        if self == Self::SameUpper { total / 2 } else { (total + 1) / 2 }
    }
}

/// One spatial axis, as a node states it.
#[derive(Clone, Copy)]
struct Stated {
    extent: i128,
    taps: i128,
    stride: i128,
    dilation: i128,
    pads: [i128; 2],
}

impl Stated {
    fn window(&self) -> i128 {
        (self.taps - 1) * self.dilation + 1
    }

    fn sweep(&self, padding: i128, results: i128) -> Result<Sweep> {
        let least = self.extent.min(1);
        let (Ok(results), Ok(padding), true) =
            (u64::try_from(results), i64::try_from(padding), results >= least)
        else {
            invalid!(
                "its window of {} does not fit an axis of {} with the pads {:?}",
                self.window(),
                self.extent,
                self.pads
            );
        };
        Ok(Sweep {
            taps: self.taps as u64,
            stride: self.stride as u64,
            dilation: self.dilation as u64,
            padding,
            results,
        })
    }
}

/// An attribute that has `count` numbers of at least `least`, which is also their default.
fn numbers(call: &Call, name: &str, count: usize, least: i64) -> Result<Vec<i128>> {
    let numbers = call.ints(name).filter(|own| !own.is_empty()).unwrap_or(vec![least; count]);
    if numbers.len() != count || !numbers.iter().all(|number| (least..MOST).contains(number)) {
        invalid!("its {name} {numbers:?} must be {count} numbers from {least} to 2^31");
    }
    Ok(numbers.into_iter().map(i128::from).collect())
}

/// `taps` are those of the weights, if there are any.
fn stated(call: &Call, x: &Tensor, taps: Option<&[u64]>) -> Result<(Vec<Stated>, Padding)> {
    let [_, _, extents @ ..] = x.shape() else {
        invalid!("it needs a shape [N, C, ...], not {:?}", x.shape())
    };
    let of_weights = taps.map(|taps| Vec::from_iter(taps.iter().map(|&count| count as i64)));
    let Some(taps) = call.ints("kernel_shape").filter(|own| !own.is_empty()).or(of_weights.clone()) else {
        invalid!("it has no kernel_shape")
    };
    if let Some(of_weights) = of_weights.filter(|own| *own != taps) {
        invalid!("its kernel_shape is {taps:?}, but that of its weights is {of_weights:?}");
    }
    let count = extents.len();
    if count == 0 || taps.len() != count || !taps.iter().all(|count| (1..MOST).contains(count)) {
        invalid!("its kernel_shape {taps:?} must have a size for each spatial axis of {:?}", x.shape());
    }
    let (strides, dilations) = (numbers(call, "strides", count, 1)?, numbers(call, "dilations", count, 1)?);
    let modes = [
        ("NOTSET", Padding::Explicit),
        ("", Padding::Explicit),
        ("VALID", Padding::None),
        ("SAME_UPPER", Padding::SameUpper),
        ("SAME_LOWER", Padding::SameLower),
    ];
    let padding = call.choice("auto_pad", &modes)?;
    let pads =
        if padding == Padding::Explicit { numbers(call, "pads", 2 * count, 0)? } else { vec![0; 2 * count] };
    let axis = |axis: usize| Stated {
        extent: extents[axis].into(),
        taps: taps[axis].into(),
        stride: strides[axis],
        dilation: dilations[axis],
        pads: [pads[axis], pads[count + axis]],
    };
    Ok(((0..count).map(axis).collect(), padding))
}

/// The sweeps of a convolution or a pool, and for each axis the padding after its end. With `ceil_mode` a window may pass that.
pub fn forward(call: &Call, x: &Tensor, taps: Option<&[u64]>) -> Result<(Sweeps, Vec<i64>)> {
    let ((axes, padding), rounds_up) = (stated(call, x, taps)?, call.flag("ceil_mode", false)?);
    let sweep = |axis: &Stated| {
        let Stated { extent, stride, pads: [before, after], .. } = *axis;
        if matches!(padding, Padding::SameUpper | Padding::SameLower) {
            let results = (extent + stride - 1) / stride;
            // A stride that is longer than the window leaves elements over. The standard's own code then starts a pool further
            // in, and a convolution at the first element.
            let total = (results - 1) * stride + axis.window() - extent;
            let total = if taps.is_some() { total.max(0) } else { total };
            return Ok((axis.sweep(padding.before(total), results)?, (total - padding.before(total)) as i64));
        }
        let room = before + extent + after - axis.window();
        let mut results = room.div_euclid(stride) + 1;
        // One more window may overhang the end, unless it would start in the padding.
        let has_a_rest = room.rem_euclid(stride) > 0 && results * stride < before + extent;
        results += i128::from(rounds_up && padding == Padding::Explicit && has_a_rest);
        Ok((axis.sweep(before, results)?, after as i64))
    };
    let (axes, after) = axes.iter().map(sweep).collect::<Result<_>>()?;
    Ok((Sweeps { axes, is_transposed: false }, after))
}

/// The sweeps of a ConvTranspose.
pub fn transposed(call: &Call, x: &Tensor, taps: &[u64]) -> Result<Sweeps> {
    let (axes, padding) = stated(call, x, Some(taps))?;
    let added = numbers(call, "output_padding", axes.len(), 0)?;
    // Some exporters give the batch and the channels too.
    let wanted = match call.ints("output_shape").filter(|shape| !shape.is_empty()) {
        Some(shape)
            if [axes.len(), x.rank()].contains(&shape.len()) && shape.iter().all(|&extent| extent > 0) =>
        {
            Some(shape[shape.len() - axes.len()..].to_vec())
        }
        Some(shape) => invalid!(
            "its output_shape {shape:?} must have an extent for each spatial axis of {:?}",
            x.shape()
        ),
        None => None,
    };
    let sweep = |(number, axis): (usize, &Stated)| {
        let whole = (axis.extent - 1) * axis.stride + axis.window() + added[number];
        let results = match (&wanted, padding) {
            (Some(shape), _) => shape[number].into(),
            (None, Padding::SameUpper | Padding::SameLower) => axis.extent * axis.stride,
            (None, _) => return axis.sweep(axis.pads[0], whole - axis.pads[0] - axis.pads[1]),
        };
        axis.sweep(padding.before((whole - results).max(0)), results)
    };
    Ok(Sweeps { axes: axes.iter().enumerate().map(sweep).collect::<Result<_>>()?, is_transposed: true })
}
