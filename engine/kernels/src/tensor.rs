//! One view, checked: its strides, whatever its layout, and the memory that it spans.

use std::ops::Range;

use vkreduce_api::abi::VKR_MAX_RANK;
use vkreduce_api::{Error, Layout, Result, Slot, Storage, Type, View};
use vkreduce_shaders::TexelFormat;

use crate::overlap::{Footprint, Overlap, Term, repeats};

/// The most elements in a tensor, and the furthest that one may be from the start of its memory.
pub const MAX_ELEMENTS: u64 = 1 << 48;

/// Shaders number an image's elements in 31 bits.
const MAX_IMAGE_ELEMENTS: u64 = 1 << 31;

/// A checked view.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Its role.
    pub slot: Slot,
    /// Its element type.
    pub dtype: Type,
    /// Its extents.
    pub shape: Vec<u64>,
    /// What it lives in.
    pub storage: Storage,
    /// For an image, the texels from (0, 0) up to its last: width and height.
    pub texels: [u32; 2],
    /// The elements from its lowest to past its highest, padding included; empty for an empty tensor.
    pub(crate) span: Range<u64>,
    pub(crate) offset: u64,
    /// In elements. A packed tensor's channel axis has 0 here, and `pack_stride` instead.
    pub(crate) strides: Vec<i64>,
    pub(crate) pack_stride: Option<i64>,
    /// NC4HW4 with a single channel, which needs no packed addressing.
    pub(crate) lone: bool,
    /// The elements after each position that belong to it: the rest of a pack, or of a partial state.
    pub(crate) trailing: u64,
}

/// The strides of a dense tensor whose axes lie in memory in `order`, outermost first, over `unit` elements.
fn dense_strides(shape: &[u64], order: impl DoubleEndedIterator<Item = usize>, unit: i64) -> Vec<i64> {
    let (mut strides, mut stride) = (vec![0; shape.len()], unit);
    for axis in order.rev() {
        strides[axis] = stride;
        stride *= shape[axis].max(1) as i64;
    }
    strides
}

/// Checks the rank, the signs and the product of a shape.
pub fn checked_shape(slot: Slot, shape: &[i64]) -> Result<Vec<u64>> {
    if shape.len() > VKR_MAX_RANK {
        return Err(Error::unsupported(format!(
            "{slot} has rank {}: the most is {VKR_MAX_RANK}",
            shape.len()
        )));
    }
    let extents: Vec<u64> =
        (shape.iter().map(|&extent| u64::try_from(extent)).collect::<std::result::Result<_, _>>())
            .map_err(|_| Error::invalid(format!("{slot} has a negative extent in its shape {shape:?}")))?;
    match extents.iter().try_fold(1u64, |product, &extent| product.checked_mul(extent.max(1))) {
        Some(..=MAX_ELEMENTS) => Ok(extents),
        _ => Err(Error::unsupported(format!(
            "{slot} of shape {shape:?} is too large: the most is 2^48 elements"
        ))),
    }
}

impl Tensor {
    /// Checks `view`, which has been found to have `shape`.
    pub(crate) fn new(slot: Slot, view: &View, shape: Vec<u64>) -> Result<Self> {
        let mut tensor = Self {
            slot,
            dtype: view.dtype,
            strides: dense_strides(&shape, 0..shape.len(), 1),
            shape,
            storage: view.storage,
            texels: [0; 2],
            span: 0..0,
            offset: view.offset,
            pack_stride: None,
            lone: false,
            trailing: 0,
        };
        tensor.lay_out(view)?;
        if view.storage != Storage::Buffer {
            tensor.lay_out_image(view)?;
        } else if (view.x, view.y) != (0, 0) {
            return Err(Error::invalid(format!("{slot} starts at a texel, but is in no image")));
        }
        if view.layout == Layout::NC4HW4 {
            let pack_stride = std::mem::take(&mut tensor.strides[1]);
            (tensor.lone, tensor.trailing) = (tensor.shape[1] == 1, 3);
            tensor.pack_stride = (!tensor.lone).then_some(pack_stride);
        }
        tensor.measure()?;
        Ok(tensor)
    }

    fn lay_out(&mut self, view: &View) -> Result<()> {
        let (slot, rank, layout) = (self.slot, self.shape.len(), view.layout);
        match (layout, &view.strides) {
            (Layout::Strided, None) => {}
            (Layout::Strided, Some(strides)) if strides.len() == rank => self.strides.clone_from(strides),
            (Layout::Strided, Some(strides)) => {
                return Err(Error::invalid(format!(
                    "{slot} has shape {:?} but strides {strides:?}",
                    self.shape
                )));
            }
            (_, Some(_)) => {
                return Err(Error::invalid(format!("{slot} has layout {layout}, which takes no strides")));
            }
            _ if rank < 2 => {
                return Err(Error::invalid(format!(
                    "{slot} has shape {:?}, but {layout} needs [N, C, ...]",
                    self.shape
                )));
            }
            (Layout::NHWC, None) => {
                self.strides = dense_strides(&self.shape, [0].into_iter().chain(2..rank).chain([1]), 1)
            }
            (Layout::NC4HW4, None) => self.strides = dense_strides(&self.packs(), 0..rank, 4),
            _ => return Err(Error::unsupported(format!("{slot} has the unknown layout {layout}"))),
        }
        Ok(())
    }

    /// The shape with its channels counted in packs.
    fn packs(&self) -> Vec<u64> {
        let mut packs = self.shape.clone();
        packs[1] = packs[1].div_ceil(4);
        packs
    }

    fn lay_out_image(&mut self, view: &View) -> Result<()> {
        let (slot, storage) = (self.slot, self.storage);
        let refuse = |reason: &str| Err(Error::invalid(format!("{slot} is in an {storage}, {reason}")));
        if !matches!(slot, Slot::Input | Slot::Output) {
            return refuse("but only Input and Output can be images");
        }
        if !matches!(self.dtype, Type::Float32 | Type::Float16 | Type::Uint8) {
            return refuse(&format!("whose type is float32, float16 or uint8, not {}", self.dtype));
        }
        if view.offset != 0 || view.strides.is_some() {
            return refuse("which takes no offset and no strides: give its x and y");
        }
        let [own_width, own_height] = match (storage, view.layout, &self.shape[..]) {
            (Storage::ImageRGBA, Layout::NC4HW4, &[n, c, h, w]) => [c.div_ceil(4) * w, n * h],
            (Storage::ImageRGBA, ..) if slot == Slot::Output => {
                return refuse("which as an output is NC4HW4 and [N, C, H, W]");
            }
            (Storage::ImageR, Layout::Strided, &[h, w] | &[h, w, 1]) => [w, h],
            (Storage::ImageRGBA, Layout::Strided, &[h, w, ..=4]) => [w, h],
            (Storage::ImageR, ..) => return refuse(&format!("whose shape is [H, W], not {:?}", self.shape)),
            _ => {
                return refuse(&format!(
                    "whose shape is [H, W, C <= 4] or NC4HW4 [N, C, H, W], not {:?}",
                    self.shape
                ));
            }
        };
        let (x, y) = (u64::from(view.x), u64::from(view.y));
        let (width, height) = (x + own_width, y + own_height);
        if width.max(1).saturating_mul(height.max(1)) > MAX_IMAGE_ELEMENTS / 4 {
            return Err(Error::unsupported(format!(
                "{slot} needs {width} x {height} texels: the most is 2^29"
            )));
        }
        self.texels = [width as u32, height as u32];
        // Offsets count as if the image ended with the tensor's last column.
        let texel: i64 = if storage == Storage::ImageR { 1 } else { 4 };
        let row = width.max(1) as i64 * texel;
        self.offset = (y * width + x) * texel as u64;
        self.strides = match self.shape[..] {
            [_, _, h, w] => vec![h as i64 * row, w.max(1) as i64 * texel, row, texel],
            _ => [row, texel, 1][..self.shape.len()].to_vec(),
        };
        Ok(())
    }

    /// Finds the span, and refuses one that starts before the memory, or an output that writes an element twice.
    fn measure(&mut self) -> Result<()> {
        if self.elements() == 0 {
            self.strides.fill(0);
            return Ok(());
        }
        let (slot, shape, offset) = (self.slot, &self.shape, self.offset);
        let axes: Vec<(i128, i128)> = (self.strides.iter().zip(shape))
            .filter(|&(_, &extent)| extent > 1)
            .map(|(&stride, &extent)| (stride.into(), i128::from(extent) - 1))
            .collect();
        let reach =
            |sign: i128| axes.iter().map(|(stride, last)| (sign * stride).max(0) * last).sum::<i128>();
        let padding = match self.pack_stride {
            Some(stride) => i128::from(stride) * i128::from((shape[1] - 1) / 4) + 3,
            None => 3 * i128::from(self.lone),
        };
        let (lowest, highest) = (i128::from(offset) - reach(-1), i128::from(offset) + reach(1) + padding);
        let view = || format!("{slot} (shape {shape:?}, strides {:?}, offset {offset})", self.strides);
        if lowest < 0 {
            return Err(Error::invalid(format!("{} reaches {} elements before its memory", view(), -lowest)));
        }
        if highest >= i128::from(MAX_ELEMENTS) {
            return Err(Error::unsupported(format!("{} spans more than 2^48 elements", view())));
        }
        if slot.is_written() && self.pack_stride.is_none() {
            let fault = match repeats(&self.axes_in_units(1)) {
                Overlap::No => None,
                Overlap::Yes => Some("overlap"),
                Overlap::Unknown => Some("are too tangled to tell whether they overlap"),
            };
            if let Some(fault) = fault {
                return Err(Error::invalid(format!(
                    "{} has axes that {fault}, which an output may not",
                    view()
                )));
            }
        }
        self.span = lowest as u64..highest as u64 + 1;
        for (stride, _) in self.strides.iter_mut().zip(shape).filter(|&(_, &extent)| extent == 1) {
            *stride = 0;
        }
        Ok(())
    }

    /// How many elements it has.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The least length of its memory on the host.
    pub(crate) fn exact_bytes(&self) -> u64 {
        self.span.end * self.dtype.size() as u64
    }

    /// The least length of its buffer range, in whole words.
    pub fn bytes(&self) -> u64 {
        self.exact_bytes().next_multiple_of(4)
    }

    /// Whether it is in an image.
    pub(crate) fn is_image(&self) -> bool {
        self.storage != Storage::Buffer
    }

    /// That of its storage image.
    pub(crate) fn texel_format(&self) -> TexelFormat {
        match (self.storage, self.dtype) {
            (Storage::ImageR, Type::Float32) => TexelFormat::R32f,
            (Storage::ImageR, Type::Float16) => TexelFormat::R16f,
            (Storage::ImageR, _) => TexelFormat::R8,
            (_, Type::Float32) => TexelFormat::Rgba32f,
            (_, Type::Float16) => TexelFormat::Rgba16f,
            _ => TexelFormat::Rgba8,
        }
    }

    /// The type of its values: an image's 8-bit texels are fractions.
    pub(crate) fn value_type(&self) -> Type {
        if self.is_image() && self.dtype == Type::Uint8 { Type::Float32 } else { self.dtype }
    }

    /// Its axes, where an element takes `unit`. Their direction makes no difference to what they cover.
    fn axes_in_units(&self, unit: i128) -> Vec<Term> {
        let term = |(&stride, &extent): (&i64, &u64)| Term {
            step: i128::from(stride).abs() * unit,
            most: i128::from(extent) - 1,
        };
        self.strides.iter().zip(&self.shape).map(term).collect()
    }

    /// The bytes that it covers, in a memory that starts at `origin`. It is not empty.
    pub(crate) fn footprint(&self, origin: i128) -> Footprint {
        let size = self.dtype.size() as i128;
        let lowest = origin + i128::from(self.span.start) * size;
        if self.pack_stride.is_some() || self.lone {
            return Footprint::solid(lowest, i128::from(self.span.end - self.span.start) * size);
        }
        let mut footprint = Footprint::solid(lowest, size);
        footprint.terms.extend(self.axes_in_units(size));
        footprint
    }
}

impl std::fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {:?}", self.dtype, self.shape)
    }
}
