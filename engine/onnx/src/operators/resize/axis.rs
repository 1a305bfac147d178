//! Where each result of a resized axis lies in the input.

/// ONNX's `coordinate_transformation_mode`.
#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelForNearest,
    /// The bounds are shares of the input.
    Crop {
        start: f64,
        end: f64,
    },
}

/// One axis of a Resize.
pub struct Axis {
    pub number: usize,
    pub extent: u64,
    pub results: u64,
    /// The scale is the first over the second. Where it comes from sizes, no float could hold it.
    ratio: [f64; 2],
}

impl Axis {
    pub fn new(number: usize, extent: u64, results: u64, ratio: [f64; 2]) -> Self {
        Self { number, extent, results, ratio }
    }

    pub fn scale(&self) -> f64 {
        self.ratio[0] / self.ratio[1]
    }

    /// ONNX Runtime and the standard's own code leave such an axis alone, whatever else the mapping would do.
    pub fn is_unchanged_by(&self, mapping: Mapping) -> bool {
        let is_cropped = matches!(mapping, Mapping::Crop { start, end } if (start, end) != (0.0, 1.0));
        self.results == self.extent && self.scale() == 1.0 && !is_cropped
    }

    /// Whether a coordinate is from the first element to the last.
    pub fn holds(&self, coordinate: f64) -> bool {
        (0.0..=self.extent as f64 - 1.0).contains(&coordinate)
    }

    /// Each is a single division of numbers that are exact. So one that is a whole number or a half comes out as just that, and
    /// the nearest element never depends on how a scale was rounded.
    pub fn coordinates(&self, mapping: Mapping) -> Vec<f64> {
        let ([above, below], last, last_result) =
            (self.ratio, self.extent as f64 - 1.0, self.results as f64 - 1.0);
        let of = |result: f64| match mapping {
            Mapping::PytorchHalfPixel | Mapping::AlignCorners if self.results == 1 => 0.0,
            Mapping::HalfPixel | Mapping::PytorchHalfPixel => {
                ((2.0 * result + 1.0) * below - above) / (2.0 * above)
            }
            // The centres of the input and of the results meet.
            Mapping::HalfPixelSymmetric => {
                ((2.0 * result - last_result) * below + last * above) / (2.0 * above)
            }
            Mapping::AlignCorners => result * last / last_result,
            Mapping::Asymmetric => result * below / above,
            Mapping::HalfPixelForNearest => (2.0 * result + 1.0) * below / (2.0 * above),
            Mapping::Crop { start, end } if self.results == 1 => (start + end) * last / 2.0,
            Mapping::Crop { start, end } => {
                (start * (last_result - result) + end * result) * last / last_result
            }
        };
        (0..self.results).map(|result| of(result as f64)).collect()
    }
}
