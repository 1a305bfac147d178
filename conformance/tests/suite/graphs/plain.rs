//! Tensors of float64, with the plainest code for each operator.

use anyhow::{Result, ensure};
use rand::RngExt;
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_tensor::{Array, Number};

#[derive(Clone)]
pub struct Plain {
    pub shape: Vec<i64>,
    pub values: Vec<f64>,
}

impl Plain {
    /// From the value at each index.
    pub fn new(shape: &[i64], mut value_at: impl FnMut(&[i64]) -> f64) -> Self {
        let index_of = |mut position: i64| {
            let mut index = vec![0; shape.len()];
            for (place, extent) in index.iter_mut().zip(shape).rev() {
                (*place, position) = (position % extent, position / extent);
            }
            index
        };
        Self {
            shape: shape.to_vec(),
            values: (0..shape.iter().product()).map(|position| value_at(&index_of(position))).collect(),
        }
    }

    /// Sixteenths from -2 to 2, which every float type holds exactly.
    pub fn random(random: &mut Pcg64, shape: &[i64]) -> Self {
        Self::new(shape, |_| f64::from(random.random_range(-32..=32)) / 16.0)
    }

    /// With broadcasting.
    pub fn position(&self, index: &[i64]) -> usize {
        let own = self.shape.iter().zip(&index[index.len() - self.shape.len()..]);
        own.fold(0, |position, (extent, place)| position * extent + place % extent) as usize
    }

    pub fn at(&self, index: &[i64]) -> f64 {
        self.values[self.position(index)]
    }

    /// The same with another place on one axis.
    pub fn at_with(&self, index: &[i64], axis: usize, place: i64) -> f64 {
        self.at(&[&index[..axis], &[place], &index[axis + 1..]].concat())
    }

    pub fn shape_with(&self, axis: usize, extent: i64) -> Vec<i64> {
        [&self.shape[..axis], &[extent], &self.shape[axis + 1..]].concat()
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(&self.shape, |index| function(self.at(index)))
    }

    /// `other` broadcasts to this one's shape.
    pub fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        Self::new(&self.shape, |index| function(self.at(index), other.at(index)))
    }

    pub fn transposed(&self, order: &[i64]) -> Self {
        let from = |index: &[i64]| {
            Vec::from_iter(
                (0..).take(order.len()).map(|axis| index[order.iter().position(|&own| own == axis).unwrap()]),
            )
        };
        Self::new(&Vec::from_iter(order.iter().map(|&axis| self.shape[axis as usize])), |index| {
            self.at(&from(index))
        })
    }

    pub fn mean(&self, axis: usize) -> Self {
        let extent = self.shape[axis];
        Self::new(&self.shape_with(axis, 1), |index| {
            (0..extent).map(|place| self.at_with(index, axis, place)).sum::<f64>() / extent as f64
        })
    }

    /// The batch of `other` broadcasts to this one's.
    pub fn times(&self, other: &Self) -> Self {
        let (last, columns) = (self.shape.len() - 1, other.shape[other.shape.len() - 1]);
        let position_of = |plain: &Self, index: &[i64], axis: usize| {
            plain.position(&[&index[..axis], &[0], &index[axis + 1..]].concat())
        };
        Self::new(&self.shape_with(last, columns), |index| {
            let row = &self.values[position_of(self, index, last)..][..self.shape[last] as usize];
            let column = other.values[position_of(other, index, last - 1)..].iter().step_by(columns as usize);
            row.iter().zip(column).map(|(a, b)| a * b).sum()
        })
    }

    /// Over the last axis. A row of -inf gives zeros.
    pub fn softmax(&self) -> Self {
        let row = |scores: &[f64]| {
            let greatest = scores.iter().copied().fold(f64::MIN, f64::max);
            let total: f64 = scores.iter().map(|score| (score - greatest).exp()).sum();
            Vec::from_iter(
                scores.iter().map(|score| if total == 0.0 { 0.0 } else { (score - greatest).exp() / total }),
            )
        };
        Self {
            shape: self.shape.clone(),
            values: self.values.chunks(self.shape[self.shape.len() - 1] as usize).flat_map(row).collect(),
        }
    }

    /// Each of the heads, on axis 1, so many times in a row.
    pub fn repeated_heads(&self, times: i64) -> Self {
        Self::new(&self.shape_with(1, self.shape[1] * times), |index| {
            self.at_with(index, 1, index[1] / times)
        })
    }

    pub fn array(&self, dtype: Type) -> Array {
        Array::from_numbers(dtype, self.shape.clone(), self.values.iter().map(|&value| Number::Real(value)))
            .unwrap()
    }

    /// Within `share` of the largest value, or of 1.
    pub fn compare(&self, actual: &Array, share: f64) -> Result<()> {
        ensure!(
            actual.shape() == self.shape,
            "the shape is {:?}, and {:?} is expected",
            actual.shape(),
            self.shape
        );
        let allowed = share * self.values.iter().fold(1f64, |most, value| most.max(value.abs()));
        for (index, (actual, expected)) in actual.numbers().map(Number::real).zip(&self.values).enumerate() {
            ensure!(
                (actual - expected).abs() <= allowed,
                "element {index} of {:?} is {actual}, and {expected} is expected",
                self.shape
            );
        }
        Ok(())
    }
}
