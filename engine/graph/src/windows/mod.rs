//! Convolution, pooling and resampling, as a graph has them.

mod parts;
mod problems;

pub(crate) use problems::problems_of;
use vkreduce_kernels::expression::Formula;
use vkreduce_kernels::window::{Combination, Pattern};

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sweep {
    /// The window's elements.
    pub taps: u64,
    /// The elements from one of its places to the next.
    pub stride: u64,
    /// Those from one tap to the next.
    pub dilation: u64,
    /// How far before the first element it starts. What it reaches past the last follows from `results`.
    pub padding: i64,
    /// The extent of the output.
    pub results: u64,
}

/// How a window moves along each of one to three axes.
#[derive(Clone, Debug)]
pub struct Sweeps {
    /// Outermost first.
    pub axes: Vec<Sweep>,
    /// Whether it moves over the output, where each element of the input adds to all that its taps reach.
    pub is_transposed: bool,
}

impl Sweeps {
    /// How many taps the whole window has.
    pub(crate) fn taps(&self) -> u64 {
        self.axes.iter().map(|sweep| sweep.taps).product()
    }

    /// Whether each result of an input with these extents has one tap, at its own place.
    pub(crate) fn are_pointwise(&self, extents: &[u64]) -> bool {
        let is_in_place = |(sweep, &extent): (&Sweep, &u64)| {
            (sweep.taps, sweep.stride, sweep.padding, sweep.results) == (1, 1, 0, extent)
        };
        self.axes.iter().zip(extents).all(is_in_place)
    }
}

/// The kinds, each with the shapes of its first inputs and of its output.
#[derive(Clone, Debug)]
pub enum Kind {
    /// [batch, places..., groups, channels] and [groups, filters, taps..., channels] give [batch, places..., groups, filters].
    Convolution(Sweeps),
    /// [batch, channels, places...] gives the same. A weighted sum has the weights [channels, taps...].
    ByChannel(Sweeps, Combination),
    /// Any shape, with a list for each of these axes as [`vkreduce_kernels::window::Window::has_lists`] says: [lines, places].
    Listed(Vec<(usize, Option<Pattern>)>, Combination),
}

/// A node whose results each come from a window of its first input.
#[derive(Clone, Debug)]
pub struct Windowed {
    pub(crate) kind: Kind,
    /// What is made of each element of that input. Only a pooling has one.
    pub(crate) on_loads: Formula,
}

impl Windowed {
    /// How many of its inputs are not the expression's.
    pub(crate) fn own_inputs(&self) -> usize {
        match &self.kind {
            Kind::Convolution(_) | Kind::ByChannel(_, Combination::WeightedSum) => 2,
            Kind::ByChannel(..) => 1,
            Kind::Listed(axes, _) => 1 + axes.len(),
        }
    }
}
