//! Convolution, pooling and resampling.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::MOST_SLIDES;
use vkreduce_kernels::expression::{Expression, Formula, Function, bits_of, most_bound};
use vkreduce_kernels::matrix::MOST_DEPTH;
use vkreduce_kernels::window::{Combination, MOST_LISTS, MOST_TAPS, Pattern};
use vkreduce_tensor::{Array, Number, invalid, unsupported};

use super::builder::Builder;
use crate::graph::{Op, Tensor};
use crate::windows::{Kind, Sweeps, Windowed};

/// The kernels count coordinates in 32 bits.
const MOST_COORDINATE: u64 = 1 << 30;

/// A transposed sweep is planned for each phase of its stride.
const MOST_TRANSPOSED_STRIDE: u64 = 1 << 16;

/// With more taps than this, two axes are resampled faster one after the other.
const MOST_JOINT_TAPS: usize = 16;

/// Where the results along one axis come from. A tap outside the input takes the nearest element inside.
#[derive(Clone, Debug)]
pub struct Resampling {
    /// That of the input.
    pub axis: usize,
    /// For each result, the place of its first tap. The others follow it. None is further from 0 than 2^30.
    pub corners: Vec<i64>,
    /// For each tap, its weight in each result. Without any, a result is a copy of its one tap.
    pub weights: Vec<Vec<f64>>,
}

/// What sums of a float type are kept in, between the steps of one operator.
fn wide(dtype: Type) -> Type {
    if dtype == Type::Float64 { dtype } else { Type::Float32 }
}

impl Sweeps {
    /// Refuses what the kernels cannot count, for an input of [batch, channels, places...].
    fn check(&self, x: &Tensor) -> Result<()> {
        if !x.dtype.is_float() {
            invalid!("it does not take {}", x.dtype);
        }
        if self.axes.len() > MOST_SLIDES {
            unsupported!("it has {} spatial axes: the most is {MOST_SLIDES}", self.axes.len());
        }
        let mut padded = x.shape().to_vec();
        for (sweep, extent) in self.axes.iter().zip(&mut padded[2..]) {
            let places = if self.is_transposed { *extent } else { sweep.results };
            let sizes = [
                places.saturating_mul(sweep.stride),
                sweep.taps.saturating_mul(sweep.dilation),
                sweep.padding.unsigned_abs(),
                sweep.results,
            ];
            *extent = sizes.into_iter().fold(*extent, u64::max);
            if *extent >= MOST_COORDINATE {
                unsupported!("its window reaches over {extent} elements of an axis: the most is 2^30");
            }
            if self.is_transposed && sweep.stride > MOST_TRANSPOSED_STRIDE {
                unsupported!("it has the stride {}: the most is {MOST_TRANSPOSED_STRIDE}", sweep.stride);
            }
        }
        Builder::check_shape(&padded)?;
        match self.axes.iter().try_fold(1u64, |taps, sweep| taps.checked_mul(sweep.taps)) {
            Some(..=MOST_TAPS) => Ok(()),
            _ => unsupported!("its window has more than {MOST_TAPS} elements"),
        }
    }

    fn shape_after(&self, leading: &[u64]) -> Vec<u64> {
        leading.iter().copied().chain(self.axes.iter().map(|sweep| sweep.results)).collect()
    }
}

impl Builder {
    fn windowed(&mut self, kind: Kind, inputs: &[&Tensor], dtype: Type, shape: &[u64]) -> Result<Tensor> {
        let inputs = inputs.iter().map(|input| self.stored(input)).collect::<Result<_>>()?;
        let windowed = Windowed { kind, on_loads: Formula::default() };
        self.add_simple(Op::Windowed(Box::new(windowed), Expression::given(dtype)), inputs, dtype, shape)
    }

    /// [batch, channels, places...] by the weights [groups, filters, channels of a group, taps...] gives
    /// [batch, groups * filters, results...]. The caller has checked that those shapes fit each other and the sweeps.
    pub fn convolution(&mut self, x: &Tensor, weights: &Tensor, sweeps: &Sweeps) -> Result<Tensor> {
        sweeps.check(x)?;
        if x.dtype != weights.dtype {
            invalid!(
                "its input is {} and its weights are {}: they must have one type",
                x.dtype,
                weights.dtype
            );
        }
        let (batch, [groups, filters, channels]) =
            (x.shape()[0], [0, 1, 2].map(|axis| weights.shape()[axis]));
        let shape = sweeps.shape_after(&[batch, groups * filters]);
        if x.elements() == 0 || shape.contains(&0) {
            let zero = self.scalar(x.dtype, 0.0)?;
            return self.broadcast(&zero, &shape);
        }
        if (filters, channels) == (1, 1) {
            let weights = self.reshape(weights, &[&[groups], &weights.shape()[3..]].concat())?;
            return self.windowed(
                Kind::ByChannel(sweeps.clone(), Combination::WeightedSum),
                &[x, &weights],
                x.dtype,
                &shape,
            );
        }
        let count = sweeps.axes.len();
        let x = self.reshape(x, &[&[batch, groups, channels], &x.shape()[2..]].concat())?;
        let x = self.transpose(&x, &Vec::from_iter([0].into_iter().chain(3..3 + count).chain([1, 2])))?;
        let weights =
            self.transpose(weights, &Vec::from_iter([0, 1].into_iter().chain(3..3 + count).chain([2])))?;
        let results = self.convolution_in_parts(&x, &weights, sweeps)?;
        let results =
            self.reshape(&results, &[sweeps.shape_after(&[batch]), vec![groups * filters]].concat())?;
        self.transpose(&results, &Vec::from_iter([0, 1 + count].into_iter().chain(1..=count)))
    }

    /// With the shapes of [`Kind::Convolution`]. Channels that give more terms than one workgroup takes are summed in parts.
    fn convolution_in_parts(&mut self, x: &Tensor, weights: &Tensor, sweeps: &Sweeps) -> Result<Tensor> {
        let (last, most) = (x.rank() - 1, MOST_DEPTH / sweeps.taps());
        let (channels, shape) =
            (x.shape()[last], [&sweeps.shape_after(&x.shape()[..1]), &weights.shape()[..2]].concat());
        let (dtype, mut sum) = (if channels > most { wide(x.dtype) } else { x.dtype }, None);
        self.spend_unrolled_turns(channels.saturating_sub(1) / most, "further parts of its channels")?;
        for first in (0..channels).step_by(most as usize) {
            let count = most.min(channels - first);
            let factors =
                [&self.slice(x, last, first, count, 1)?, &self.slice(weights, last, first, count, 1)?];
            let part = self.windowed(Kind::Convolution(sweeps.clone()), &factors, dtype, &shape)?;
            sum = Some(match sum {
                Some(sum) => self.apply(Function::Add, &[&sum, &part])?,
                None => part,
            });
        }
        self.cast(&sum.unwrap_or_else(|| unreachable!("an input with elements has channels")), x.dtype)
    }

    /// The sum, the maximum or the maximum's tap under each place of a window over [batch, channels, places...].
    pub fn pool(&mut self, x: &Tensor, sweeps: &Sweeps, combination: Combination) -> Result<Tensor> {
        sweeps.check(x)?;
        let (dtype, shape) = (
            if combination == Combination::ArgMax { Type::Int32 } else { x.dtype },
            sweeps.shape_after(&x.shape()[..2]),
        );
        if x.elements() == 0 && !shape.contains(&0) {
            invalid!("it has no element of {:?} to pool", x.shape());
        }
        self.windowed(Kind::ByChannel(sweeps.clone(), combination), &[x], dtype, &shape)
    }

    /// A dispatch needs all the places that its lists can name in one binding, with all their channels if those are innermost.
    /// A larger picture is resampled in bands along its outermost such axis.
    fn resample_in_bands(&mut self, x: &Tensor, axes: &[Resampling]) -> Result<Option<Tensor>> {
        let Some(outermost) = axes.iter().min_by_key(|one| one.axis) else { return Ok(None) };
        let Resampling { axis, ref corners, ref weights } = *outermost;
        let picture = x.shape()[axis.min(1)..].iter().product::<u64>();
        // Half precision may come to be stored as float32.
        if picture <= most_bound(self.target.binding_bytes, x.dtype.size().max(4)) || corners.len() < 2 {
            return Ok(None);
        }
        let mut bands = Vec::new();
        for results in [0..corners.len() / 2, corners.len() / 2..corners.len()] {
            let (own, taps) = (&corners[results.clone()], weights.len().max(1) as i64);
            let ends = own
                .iter()
                .flat_map(|&corner| [corner, corner + taps - 1])
                .map(|place| place.clamp(0, x.shape()[axis] as i64 - 1));
            let (first, last) = (ends.clone().min().unwrap_or(0), ends.max().unwrap_or(0));
            let band = Resampling {
                axis,
                corners: own.iter().map(|corner| corner - first).collect(),
                weights: weights.iter().map(|line| line[results.clone()].to_vec()).collect(),
            };
            let axes =
                Vec::from_iter(axes.iter().map(|one| if one.axis == axis { &band } else { one }).cloned());
            let input = self.slice(x, axis, first as u64, (last - first + 1) as u64, 1)?;
            bands.push(self.resample(&input, &axes)?);
        }
        self.concatenate(&bands, axis).map(Some)
    }

    fn list_of(
        &mut self,
        Resampling { corners, weights, .. }: &Resampling,
        sum_type: Type,
    ) -> Result<Tensor> {
        let dtype = if sum_type == Type::Float64 { Type::Int64 } else { Type::Int32 };
        let bits = weights.iter().flatten().map(|&weight| bits_of(Number::Real(weight), sum_type));
        let entries = corners.iter().map(|&corner| corner as u64).chain(bits);
        let bytes = entries.flat_map(|entry| entry.to_le_bytes().into_iter().take(dtype.size()));
        self.varying_array(Array::new(
            dtype,
            vec![1 + weights.len() as i64, corners.len() as i64],
            Vec::from_iter(bytes),
        )?)
    }

    /// Resamples some different axes, which either all have weights or have none. With weights the input must be of floats.
    pub fn resample(&mut self, x: &Tensor, axes: &[Resampling]) -> Result<Tensor> {
        let (mut result, mut left) = (x.clone(), axes);
        while let Some(first) = left.first() {
            if let Some(whole) = self.resample_in_bands(&result, left)? {
                return self.cast(&whole, x.dtype);
            }
            if first.weights.len() as u64 > MOST_TAPS || x.shape()[first.axis] >= MOST_COORDINATE {
                unsupported!(
                    "it resamples more than 2^30 elements of an axis, or more than {MOST_TAPS} for one result"
                );
            }
            let joint_taps: usize = left.iter().take(MOST_LISTS).map(|one| one.weights.len()).product();
            let now;
            (now, left) =
                left.split_at(if joint_taps <= MOST_JOINT_TAPS { MOST_LISTS.min(left.len()) } else { 1 });
            let mut shape = result.shape().to_vec();
            now.iter().for_each(|one| shape[one.axis] = one.corners.len() as u64);
            if result.elements() == 0 && !shape.contains(&0) {
                invalid!("it has no element of {:?} to resample", x.shape());
            }
            let (combination, dtype) = match first.weights.is_empty() {
                true => (Combination::Copy, x.dtype),
                false => (Combination::WeightedSum, if left.is_empty() { x.dtype } else { wide(x.dtype) }),
            };
            let lists = now.iter().map(|one| self.list_of(one, wide(x.dtype))).collect::<Result<Vec<_>>>()?;
            let kind = Kind::Listed(
                now.iter().map(|one| (one.axis, Pattern::of(&one.corners))).collect(),
                combination,
            );
            result =
                self.windowed(kind, &Vec::from_iter([&result].into_iter().chain(&lists)), dtype, &shape)?;
        }
        Ok(result)
    }
}
