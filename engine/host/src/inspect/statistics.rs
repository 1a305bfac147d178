//! The range, the mean and the norm of a tensor's finite elements, and the counts of the others.
//!
//! They are computed here in float64 and not by the plugin: a checkpoint may hold types that no operator takes, and its
//! NaN must be counted, not spread.

use rayon::prelude::*;
use vkreduce_api::{Result, Type};
use vkreduce_tensor::files::Elements;
use vkreduce_tensor::{Number, Region};

/// A block is converted once and read twice, and so should stay in a core's cache.
const BLOCK_BYTES: usize = 16 << 10;

/// Squares of magnitudes between this and its inverse neither overflow nor vanish. It is 2^400.
const LARGE: f64 = f64::from_bits((1023 + 400) << 52);

#[derive(Clone, Copy, Default)]
pub struct Statistics {
    pub finite: u64,
    pub nan: u64,
    pub infinite: u64,
    /// The least and the greatest, if any is finite.
    pub range: Option<[Number; 2]>,
    pub mean: f64,
    pub norm: f64,
}

fn is_less(a: Number, b: Number) -> bool {
    if let (Number::Integer(a), Number::Integer(b)) = (a, b) { a < b } else { a.real() < b.real() }
}

impl Statistics {
    fn of_reals(mut values: Vec<f64>) -> Self {
        let (all, nan) = (values.len() as u64, values.iter().filter(|value| value.is_nan()).count() as u64);
        values.retain(|value| value.is_finite());
        let finite = values.len() as u64;
        let counts = Self { finite, nan, infinite: all - finite - nan, ..Self::default() };
        let Some(&first) = values.first() else { return counts };
        let ends = |[least, most]: [f64; 2], &value: &f64| {
            [if value < least { value } else { least }, if value > most { value } else { most }]
        };
        let [least, most] = values.iter().fold([first; 2], ends);
        // A power of two, which changes no digit.
        let unit = match most.max(-least) {
            magnitude if magnitude > LARGE => LARGE * LARGE,
            magnitude if magnitude < 1.0 / LARGE => 1.0 / (LARGE * LARGE),
            _ => 1.0,
        };
        let scaled = values.iter().map(|value| value * (1.0 / unit));
        let (sum, squares) =
            scaled.fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
        let (mean, norm) = (sum / finite as f64 * unit, f64::sqrt(squares) * unit);
        Self { range: Some([least, most].map(Number::Real)), mean, norm, ..counts }
    }

    fn of_block(dtype: Type, bytes: &[u8]) -> Self {
        // Inlined for each float type, so that the type is not looked at for each element.
        #[inline(always)]
        fn reals(dtype: Type, bytes: &[u8]) -> Vec<f64> {
            bytes.chunks_exact(dtype.size()).map(|element| Number::read(dtype, element).real()).collect()
        }
        match dtype {
            Type::Float16 => Self::of_reals(reals(Type::Float16, bytes)),
            Type::Bfloat16 => Self::of_reals(reals(Type::Bfloat16, bytes)),
            Type::Float32 => Self::of_reals(reals(Type::Float32, bytes)),
            Type::Float64 => Self::of_reals(reals(Type::Float64, bytes)),
            _ => {
                // The ends of 64-bit integers have more digits than a float64 keeps.
                let exact =
                    || bytes.chunks_exact(dtype.size()).map(|element| Number::read(dtype, element).integer());
                let range =
                    exact().min().zip(exact().max()).map(|(least, most)| [least, most].map(Number::Integer));
                Self { range, ..Self::of_reals(reals(dtype, bytes)) }
            }
        }
    }

    fn merged(self, other: Self) -> Self {
        let finite = self.finite + other.finite;
        let share = |part: u64| part as f64 / finite.max(1) as f64;
        let range = match (self.range, other.range) {
            (Some([a, b]), Some([c, d])) => {
                Some([if is_less(c, a) { c } else { a }, if is_less(b, d) { d } else { b }])
            }
            (own, others) => own.or(others),
        };
        Self {
            finite,
            nan: self.nan + other.nan,
            infinite: self.infinite + other.infinite,
            range,
            // Weighing equal means must not round them.
            mean: if self.mean == other.mean {
                self.mean
            } else {
                self.mean * share(self.finite) + other.mean * share(other.finite)
            },
            norm: self.norm.hypot(other.norm),
        }
    }

    /// With as many more elements, all zero, as a sparse tensor leaves out.
    pub fn with_zeros(self, count: u64) -> Self {
        let zero = if let Some([Number::Integer(_), _]) = self.range {
            Number::Integer(0)
        } else {
            Number::Real(0.0)
        };
        self.merged(Self { finite: count, range: (count > 0).then_some([zero; 2]), ..Self::default() })
    }

    pub fn of(elements: &Elements) -> Result<Self> {
        let (Elements::Plain(file) | Elements::Narrow { bytes: file, .. }) = elements;
        let of_block = |offset: u64, bytes: &[u8]| match *elements {
            Elements::Plain(_) => Self::of_block(file.dtype(), bytes),
            Elements::Narrow { dtype, count, .. } => {
                let left = usize::try_from(count - offset * dtype.in_a_byte()).unwrap_or(usize::MAX);
                let own =
                    Self::of_reals(bytes.iter().flat_map(|&byte| dtype.values(byte)).take(left).collect());
                let typed =
                    |end: Number| if dtype.is_integer() { Number::Integer(end.integer()) } else { end };
                Self { range: own.range.map(|ends| ends.map(typed)), ..own }
            }
        };
        let mut whole = Self::default();
        file.read(&Region::whole(file.shape()), |offset, chunk| {
            let blocks = chunk.par_chunks(BLOCK_BYTES).enumerate();
            let blocks: Vec<_> = blocks
                .map(|(number, block)| of_block(offset + (number * BLOCK_BYTES) as u64, block))
                .collect();
            // In order, so that every run gives the same digits.
            whole = whole.merged(blocks.into_iter().fold(Self::default(), Self::merged));
            Ok(())
        })?;
        Ok(whole)
    }
}
