//! The layers that move a window over pictures: convolution, pooling and resizing.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use vkreduce_onnx::proto::Attribute;
use vkreduce_tensor::Array;

/// A square window, which is padded by half of what it has beside its middle.
#[derive(Clone, Copy)]
struct Window {
    size: i64,
    stride: i64,
}

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(tag = "op")]
pub enum Operator {
    Conv { filters: u32, size: u32, stride: u32, groups: u32 },
    MaxPool { size: u32, stride: u32 },
    AveragePool { size: u32, stride: u32 },
    Resize { mode: Mode, height: u32, width: u32 },
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Spatial {
    /// Batch, channels, height and width.
    shape: [u32; 4],
    /// Whether the input and the result lie in that order. Otherwise their channels are last, as between convolutions.
    #[serde(default)]
    pub planar: bool,
    #[serde(flatten)]
    operator: Operator,
}

/// The orders of the Transpose nodes before and after a layer that is not planar.
pub const CHANNELS_FIRST: [i64; 4] = [0, 3, 1, 2];
pub const CHANNELS_LAST: [i64; 4] = [0, 2, 3, 1];

pub fn ints(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), ints: values.to_vec(), ..Attribute::default() }
}

impl Spatial {
    fn window(&self) -> Window {
        match self.operator {
            Operator::Conv { size, stride, .. }
            | Operator::MaxPool { size, stride }
            | Operator::AveragePool { size, stride } => Window { size: size.into(), stride: stride.into() },
            Operator::Resize { .. } => Window { size: 1, stride: 1 },
        }
    }

    /// Extents or indices, from the order of `shape` to that in memory.
    fn as_stored(&self, numbers: [i64; 4]) -> [i64; 4] {
        if self.planar { numbers } else { CHANNELS_LAST.map(|axis| numbers[axis as usize]) }
    }

    pub fn input_shape(&self) -> [i64; 4] {
        self.as_stored(self.shape.map(i64::from))
    }

    fn result_shape(&self) -> [i64; 4] {
        let ([batch, channels, height, width], Window { size, stride }) =
            (self.shape.map(i64::from), self.window());
        let [height, width] = [height, width].map(|extent| (extent + (size - 1) / 2 * 2 - size) / stride + 1);
        match self.operator {
            Operator::Conv { filters, .. } => [batch, filters.into(), height, width],
            Operator::Resize { height, width, .. } => [batch, channels, height.into(), width.into()],
            _ => [batch, channels, height, width],
        }
    }

    /// That of a convolution's.
    pub fn weights_shape(&self) -> Result<Option<[i64; 4]>> {
        ensure!(self.window().stride > 0, "its stride must be at least 1");
        let Operator::Conv { filters, size, groups, .. } = self.operator else { return Ok(None) };
        ensure!(groups > 0, "it must have at least one group");
        Ok(Some([filters, self.shape[1] / groups, size, size].map(i64::from)))
    }

    /// Those of a Resize.
    pub fn sizes(&self) -> Option<[i64; 4]> {
        matches!(self.operator, Operator::Resize { .. }).then(|| self.result_shape())
    }

    /// The node's operator and its attributes.
    pub fn node(&self) -> (&'static str, Vec<Attribute>) {
        let Window { size, stride } = self.window();
        let window = vec![
            ints("kernel_shape", &[size; 2]),
            ints("strides", &[stride; 2]),
            ints("pads", &[(size - 1) / 2; 4]),
        ];
        let named = |name: &str| Attribute { name: name.into(), ..Attribute::default() };
        match self.operator {
            Operator::Conv { groups, .. } => {
                ("Conv", [window, vec![Attribute { i: Some(groups.into()), ..named("group") }]].concat())
            }
            Operator::MaxPool { .. } => ("MaxPool", window),
            Operator::AveragePool { .. } => ("AveragePool", window),
            Operator::Resize { mode, .. } => {
                let mode = if mode == Mode::Nearest { "nearest" } else { "linear" };
                ("Resize", vec![Attribute { s: Some(mode.into()), ..named("mode") }])
            }
        }
    }

    /// The places along an axis that one of a Resize's results comes from, with their weights.
    fn sources(&self, mode: Mode, axis: usize, result: i64) -> Vec<(i64, f64)> {
        let extent = i64::from(self.shape[axis]);
        let coordinate = (result as f64 + 0.5) * extent as f64 / self.result_shape()[axis] as f64 - 0.5;
        let (below, share) = (coordinate.floor() as i64, coordinate - coordinate.floor());
        let share = if mode == Mode::Nearest { f64::from(share > 0.5) } else { share };
        [(below, 1.0 - share), (below + 1, share)]
            .map(|(place, weight)| (place.clamp(0, extent - 1), weight))
            .to_vec()
    }

    /// What one element of the result is the sum of.
    pub fn terms(&self, input: &Array, weights: Option<&Array>, element: usize) -> Vec<f64> {
        let (mut index, mut rest) = ([0; 4], element as i64);
        for axis in self.as_stored([0, 1, 2, 3]).into_iter().rev().map(|axis| axis as usize) {
            (index[axis], rest) = (rest % self.result_shape()[axis], rest / self.result_shape()[axis]);
        }
        let ([item, own, y, x], Window { size, stride }) = (index, self.window());
        let at = |channel: i64, y: i64, x: i64| {
            let places = self.as_stored([item, channel, y, x]).into_iter().zip(self.input_shape());
            input.get(places.fold(0, |offset, (place, extent)| offset * extent + place) as usize).real()
        };
        let taps = (0..size * size).map(|tap| {
            (tap, y * stride + tap / size - (size - 1) / 2, x * stride + tap % size - (size - 1) / 2)
        });
        let taps = taps.filter(|(_, y, x)| {
            (0..self.shape[2].into()).contains(y) && (0..self.shape[3].into()).contains(x)
        });
        match (self.operator, weights) {
            (Operator::Conv { filters, groups, .. }, Some(weights)) => {
                let (channels, group) = (weights.shape()[1], own / i64::from(filters / groups));
                let weight = |channel: i64, tap: i64| {
                    weights.get(((own * channels + channel) * size * size + tap) as usize).real()
                };
                let of_a_tap = |(tap, y, x)| {
                    (0..channels)
                        .map(move |channel| at(group * channels + channel, y, x) * weight(channel, tap))
                };
                taps.flat_map(of_a_tap).collect()
            }
            (Operator::Resize { mode, .. }, _) => {
                let of_a_row = |(y, down): (i64, f64)| {
                    self.sources(mode, 3, x).into_iter().map(move |(x, across)| down * across * at(own, y, x))
                };
                self.sources(mode, 2, y).into_iter().flat_map(of_a_row).collect()
            }
            (Operator::MaxPool { .. }, _) => {
                vec![taps.map(|(_, y, x)| at(own, y, x)).fold(f64::MIN, f64::max)]
            }
            _ => taps.clone().map(|(_, y, x)| at(own, y, x) / taps.clone().count() as f64).collect(),
        }
    }
}
