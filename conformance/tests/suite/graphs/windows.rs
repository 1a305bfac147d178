//! What the tests of convolutions and pools share: windows of awkward sizes, and inputs that lie either way.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_onnx::proto::Attribute;

use super::plain::Plain;
use crate::harness::model::{Sketch, ints};

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub taps: i64,
    pub stride: i64,
    pub dilation: i64,
    pub pads: [i64; 2],
}

impl Axis {
    /// One that keeps the extent, but for the stride.
    pub fn padded(taps: i64, stride: i64) -> Self {
        Self { taps, stride, dilation: 1, pads: [taps / 2; 2] }
    }

    pub fn reach(&self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    pub fn results(&self, extent: i64) -> i64 {
        (extent + self.pads[0] + self.pads[1] - self.reach()) / self.stride + 1
    }
}

#[derive(Clone, Debug)]
pub struct Window(pub Vec<Axis>);

impl Window {
    /// With extents that it fits, and at most a few thousand elements in those.
    pub fn random(random: &mut Pcg64) -> (Self, Vec<i64>) {
        let count = *[1, 2, 2, 2, 3].choose(random).unwrap();
        let (taps, extents): (&[i64], &[i64]) = match count {
            1 => (&[1, 2, 3, 4, 7, 11], &[1, 5, 32, 67, 200]),
            2 => (&[1, 2, 3, 3, 5], &[1, 4, 7, 8, 16, 19]),
            _ => (&[1, 2, 3], &[1, 3, 4, 8]),
        };
        let mut axis = || {
            let taps = *taps.choose(random).unwrap();
            let [stride, dilation] =
                [[1, 1, 2, 3], [1, 1, 1, 2]].map(|choices| *choices.choose(random).unwrap());
            let axis = Axis { taps, stride, dilation, pads: [(); 2].map(|()| random.random_range(0..taps)) };
            (axis, axis.reach().max(*extents.choose(random).unwrap()))
        };
        let (axes, extents) = (0..count).map(|_| axis()).unzip();
        (Self(axes), extents)
    }

    pub fn shape(&self) -> Vec<i64> {
        self.0.iter().map(|axis| axis.taps).collect()
    }

    pub fn attributes(&self) -> Vec<Attribute> {
        let each = |number_of: fn(&Axis) -> i64| Vec::from_iter(self.0.iter().map(number_of));
        vec![
            ints("kernel_shape", &self.shape()),
            ints("strides", &each(|axis| axis.stride)),
            ints("dilations", &each(|axis| axis.dilation)),
            ints("pads", &[each(|axis| axis.pads[0]), each(|axis| axis.pads[1])].concat()),
        ]
    }

    /// Each tap of the window at a place, with the coordinates that it reaches.
    pub fn taps_at(&self, place: &[i64]) -> Vec<(Vec<i64>, Vec<i64>)> {
        let mut taps = Vec::new();
        Plain::new(&self.shape(), |tap| {
            let coordinate = |(number, axis): (usize, &Axis)| {
                place[number] * axis.stride + tap[number] * axis.dilation - axis.pads[0]
            };
            taps.push((tap.to_vec(), self.0.iter().enumerate().map(coordinate).collect()));
            0.0
        });
        taps
    }

    /// Conv, with no bias.
    pub fn convolve(&self, x: &Plain, weights: &Plain) -> Plain {
        let (channels, groups) = (weights.shape[1], x.shape[1] / weights.shape[1]);
        let results = self.0.iter().zip(&x.shape[2..]).map(|(axis, &extent)| axis.results(extent));
        Plain::new(&Vec::from_iter([x.shape[0], weights.shape[0]].into_iter().chain(results)), |index| {
            let (first_channel, mut sum) = (index[1] / (weights.shape[0] / groups) * channels, 0.0);
            for (tap, at) in
                self.taps_at(&index[2..]).into_iter().filter(|(_, at)| is_inside(at, &x.shape[2..]))
            {
                let (mut of_x, mut of_weights) =
                    ([&index[..2], &at].concat(), [&[index[1], 0], &tap[..]].concat());
                for channel in 0..channels {
                    (of_x[1], of_weights[1]) = (first_channel + channel, channel);
                    sum += x.at(&of_x) * weights.at(&of_weights);
                }
            }
            sum
        })
    }
}

pub fn is_inside(coordinates: &[i64], extents: &[i64]) -> bool {
    coordinates.iter().zip(extents).all(|(coordinate, &extent)| (0..extent).contains(coordinate))
}

/// Numbers from -2 to 2 that are whole, so that every order of a sum is exact.
pub fn whole(random: &mut Pcg64, shape: &[i64]) -> Plain {
    Plain::random(random, shape).map(f64::round)
}

/// Whether a model's input and its output have their channels last.
#[derive(Clone, Copy, Debug)]
pub struct Ends {
    pub input_is_turned: bool,
    pub output_is_turned: bool,
}

fn channels_last(rank: usize) -> Vec<i64> {
    [0].into_iter().chain(2..rank as i64).chain([1]).collect()
}

impl Ends {
    pub fn random(random: &mut Pcg64) -> Self {
        Self { input_is_turned: random.random(), output_is_turned: random.random() }
    }

    /// A value of [N, C, ...].
    pub fn input(self, sketch: &mut Sketch, x: &Plain, dtype: Type) -> String {
        if !self.input_is_turned {
            return sketch.input(x.array(dtype));
        }
        let (stored, last) = (
            sketch.input(x.transposed(&channels_last(x.shape.len())).array(dtype)),
            x.shape.len() as i64 - 1,
        );
        sketch.with(
            "Transpose",
            &[&stored],
            vec![ints("perm", &Vec::from_iter([0, last].into_iter().chain(1..last)))],
        )
    }

    /// Makes an output of such a value, and gives what that should hold.
    pub fn output(self, sketch: &mut Sketch, name: &str, expected: &Plain) -> Plain {
        let rank = expected.shape.len();
        let order = if self.output_is_turned { channels_last(rank) } else { (0..rank as i64).collect() };
        let output = sketch.with("Transpose", &[name], vec![ints("perm", &order)]);
        sketch.output(&output);
        expected.transposed(&order)
    }
}
