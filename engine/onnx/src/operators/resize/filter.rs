//! The taps and the weights of each result of a resized axis.

use vkreduce_graph::Resampling;

use super::axis::Axis;

/// ONNX's `nearest_mode`.
#[derive(Clone, Copy)]
pub enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
}

#[derive(Clone, Copy)]
pub enum Kernel {
    Nearest(Rounding),
    Linear,
    /// Keys's, with its slope at the distance 1.
    Cubic {
        a: f64,
    },
}

pub struct Filter {
    pub kernel: Kernel,
    /// Whether the kernel is widened by as much as the axis shrinks.
    pub antialiases: bool,
    /// Whether taps outside the input have no weight, where they would otherwise repeat its edge.
    pub excludes_outside: bool,
}

impl Filter {
    /// What distances are multiplied by.
    fn narrowing(&self, axis: &Axis) -> f64 {
        if self.antialiases { axis.scale().min(1.0) } else { 1.0 }
    }

    /// How many each result has: as many before its coordinate as after.
    pub fn taps(&self, axis: &Axis) -> u64 {
        let radius = match self.kernel {
            Kernel::Nearest(_) => return 1,
            Kernel::Linear => 1.0,
            Kernel::Cubic { .. } => 2.0,
        };
        (2.0 * (radius / self.narrowing(axis)).ceil()) as u64
    }

    fn weight_at(&self, distance: f64) -> f64 {
        match self.kernel {
            Kernel::Cubic { a } if distance <= 1.0 => {
                ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0
            }
            Kernel::Cubic { a } if distance < 2.0 => a * (distance - 1.0) * (distance - 2.0).powi(2),
            Kernel::Linear if distance < 1.0 => 1.0 - distance,
            _ => 0.0,
        }
    }

    fn corner_of(&self, coordinate: f64, taps: u64) -> f64 {
        match self.kernel {
            Kernel::Nearest(Rounding::HalfDown) => (coordinate - 0.5).ceil(),
            Kernel::Nearest(Rounding::HalfUp) => (coordinate + 0.5).floor(),
            Kernel::Nearest(Rounding::Up) => coordinate.ceil(),
            Kernel::Nearest(Rounding::Down) => coordinate.floor(),
            Kernel::Linear | Kernel::Cubic { .. } => coordinate.floor() + 1.0 - (taps / 2) as f64,
        }
    }

    pub fn resampling(&self, axis: &Axis, coordinates: &[f64]) -> Resampling {
        let (taps, narrowing) = (self.taps(axis), self.narrowing(axis));
        let lines = if let Kernel::Nearest(_) = self.kernel { 0 } else { taps as usize };
        let mut resampling =
            Resampling { axis: axis.number, corners: Vec::new(), weights: vec![Vec::new(); lines] };
        for &coordinate in coordinates {
            // Further out, all taps are at the edge anyway.
            let coordinate = coordinate.clamp(-(taps as f64), (axis.extent + taps) as f64);
            let corner = self.corner_of(coordinate, taps);
            let weight_of = |tap: usize| match corner + tap as f64 {
                place if self.excludes_outside && !axis.holds(place) => 0.0,
                place => self.weight_at((place - coordinate).abs() * narrowing),
            };
            let total: f64 = (0..lines).map(weight_of).sum();
            resampling.corners.push(corner as i64);
            for (tap, line) in resampling.weights.iter_mut().enumerate() {
                line.push(if total == 0.0 { 0.0 } else { weight_of(tap) / total });
            }
        }
        resampling
    }
}
