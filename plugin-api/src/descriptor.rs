//! Owned descriptors, and their passage through the ABI in both directions.

use std::collections::BTreeMap;

use crate::abi::{self, Versioned, read_slice};
use crate::{Error, Layout, Operator, Result, Slot, Storage, Type};

/// One tensor of an operation, without its memory. The fields are those of [`abi::View`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct View {
    pub dtype: Type,
    /// `None` for an output whose shape is to be inferred.
    pub shape: Option<Vec<i64>>,
    pub strides: Option<Vec<i64>>,
    pub offset: u64,
    pub layout: Layout,
    pub storage: Storage,
    pub x: u32,
    pub y: u32,
}

impl View {
    /// A row-major tensor in a buffer.
    pub fn dense(dtype: Type, shape: &[i64]) -> Self {
        Self { shape: Some(shape.to_vec()), ..Self::inferred(dtype) }
    }

    /// A row-major output of whatever shape the operation gives it.
    pub fn inferred(dtype: Type) -> Self {
        Self {
            dtype,
            shape: None,
            strides: None,
            offset: 0,
            layout: Layout::Strided,
            storage: Storage::Buffer,
            x: 0,
            y: 0,
        }
    }

    /// With strides and an offset, both in elements.
    pub fn strided(self, strides: &[i64], offset: u64) -> Self {
        Self { strides: Some(strides.to_vec()), offset, ..self }
    }

    /// In another layout.
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// In an image.
    pub fn with_storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// From this texel of its image on.
    pub fn at_texel(self, x: u32, y: u32) -> Self {
        Self { x, y, ..self }
    }

    fn to_abi(&self, slot: Slot) -> Result<abi::View> {
        let rank = self.shape.as_ref().map_or(0, Vec::len);
        if let Some(strides) = self.strides.as_ref().filter(|strides| strides.len() != rank) {
            return Err(Error::invalid(format!("{slot} has rank {rank} but the strides {strides:?}")));
        }
        let pointer = |list: &Option<Vec<i64>>| list.as_ref().map_or(std::ptr::null(), |list| list.as_ptr());
        Ok(abi::View {
            slot: slot as u32,
            dtype: self.dtype as u32,
            rank: u32::try_from(rank).unwrap_or(u32::MAX),
            shape: pointer(&self.shape),
            strides: pointer(&self.strides),
            offset: self.offset,
            layout: self.layout as u32,
            storage: self.storage as u32,
            x: self.x,
            y: self.y,
            ..abi::View::blank()
        })
    }

    /// # Safety
    /// The view's pointers are null or point to `rank` elements.
    unsafe fn from_abi(view: &abi::View, slot: Slot) -> Result<Self> {
        let rank = view.rank as usize;
        if rank > abi::VKR_MAX_RANK {
            return Err(Error::unsupported(format!(
                "{slot} has rank {rank}: the most is {}",
                abi::VKR_MAX_RANK
            )));
        }
        // SAFETY: by the caller's promise.
        let list = |pointer, name| unsafe { read_slice(pointer, rank, name) }.map(<[i64]>::to_vec);
        let inferred = view.shape.is_null() && rank == 0 && slot.is_written();
        Ok(Self {
            dtype: known(view.dtype, Type::from_repr, "VkrType")?,
            shape: (!inferred).then(|| list(view.shape, "shape")).transpose()?,
            strides: (!view.strides.is_null()).then(|| list(view.strides, "strides")).transpose()?,
            offset: view.offset,
            layout: known(view.layout, Layout::from_repr, "VkrLayout")?,
            storage: known(view.storage, Storage::from_repr, "VkrStorage")?,
            x: view.x,
            y: view.y,
        })
    }
}

/// An operator, its tensors and a set of axes. The fields are those of [`abi::Descriptor`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Descriptor {
    pub operator: Operator,
    pub views: BTreeMap<Slot, View>,
    pub axes: Vec<i64>,
    pub keep_dims: bool,
    pub select_last_index: bool,
    pub update: bool,
    pub partial: bool,
    pub groups: u32,
    pub epsilon: f64,
    pub scale: Option<f64>,
    pub p: f64,
    pub smallest: bool,
    pub exclusive: bool,
    pub reverse: bool,
    pub k: u64,
    pub bins: u64,
    pub low: f64,
    pub high: f64,
    pub zero_empty_rows: bool,
    pub tiles: Option<Vec<i64>>,
}

impl Descriptor {
    /// `operator` over `axes` of `input`, with no option set and `p` 2.
    pub fn new(operator: Operator, input: View, axes: &[i64]) -> Self {
        Self {
            operator,
            views: BTreeMap::from([(Slot::Input, input)]),
            axes: axes.to_vec(),
            keep_dims: false,
            select_last_index: false,
            update: false,
            partial: false,
            groups: 0,
            epsilon: 0.0,
            scale: None,
            p: 2.0,
            smallest: false,
            exclusive: false,
            reverse: false,
            k: 0,
            bins: 0,
            low: 0.0,
            high: 0.0,
            zero_empty_rows: false,
            tiles: None,
        }
    }

    /// With a view in one more slot.
    pub fn with(mut self, slot: Slot, view: View) -> Self {
        self.views.insert(slot, view);
        self
    }

    /// With an epsilon.
    pub fn with_epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// The options as the ABI's flags.
    pub fn flags(&self) -> u32 {
        (u32::from(self.keep_dims) * abi::VKR_KEEP_DIMS)
            | (u32::from(self.select_last_index) * abi::VKR_SELECT_LAST_INDEX)
            | (u32::from(self.scale.is_some()) * abi::VKR_SCALE)
            | (u32::from(self.update) * abi::VKR_UPDATE)
            | (u32::from(self.partial) * abi::VKR_PARTIAL)
            | (u32::from(self.smallest) * abi::VKR_SMALLEST)
            | (u32::from(self.exclusive) * abi::VKR_EXCLUSIVE)
            | (u32::from(self.reverse) * abi::VKR_REVERSE)
            | (u32::from(self.zero_empty_rows) * abi::VKR_ZERO_EMPTY_ROWS)
    }

    /// Lends the descriptor to `call` in its C form.
    pub(crate) fn lend<T>(&self, call: impl FnOnce(&abi::Descriptor) -> Result<T>) -> Result<T> {
        let views = self.views.iter().map(|(&slot, view)| view.to_abi(slot)).collect::<Result<Vec<_>>>()?;
        if let Some(tiles) = self.tiles.as_ref().filter(|tiles| tiles.len() != self.axes.len()) {
            return Err(Error::invalid(format!(
                "the tiles {tiles:?} need one extent for each of the axes {:?}",
                self.axes
            )));
        }
        call(&abi::Descriptor {
            op: self.operator as u32,
            views: views.as_ptr(),
            axes: self.axes.as_ptr(),
            view_count: views.len() as u32,
            axis_count: u32::try_from(self.axes.len()).unwrap_or(u32::MAX),
            flags: self.flags(),
            groups: self.groups,
            epsilon: self.epsilon,
            scale: self.scale.unwrap_or(0.0),
            p: self.p,
            k: self.k,
            bins: self.bins,
            low: self.low,
            high: self.high,
            tiles: self.tiles.as_ref().map_or(std::ptr::null(), |tiles| tiles.as_ptr()),
            ..abi::Descriptor::blank()
        })
    }
}

impl abi::Descriptor {
    /// Copies the descriptor and all that it points to.
    ///
    /// # Safety
    /// Its pointers are null or valid for the lengths that it states.
    #[doc(hidden)]
    pub unsafe fn parse(&self) -> Result<Descriptor> {
        if self.view_count as usize > Slot::ALL.len() {
            return Err(Error::invalid(format!("{} views are more than there are slots", self.view_count)));
        }
        let mut views = BTreeMap::new();
        // SAFETY: by the caller's promise, here and below.
        for view in unsafe { abi::View::read_array(self.views, self.view_count) }? {
            let slot = known(view.slot, Slot::from_repr, "VkrSlot")?;
            // SAFETY: as above.
            if views.insert(slot, unsafe { View::from_abi(&view, slot) }?).is_some() {
                return Err(Error::invalid(format!("two views are for the slot {slot}")));
            }
        }
        // SAFETY: as above.
        let for_each_axis = |list, name| unsafe { read_slice(list, self.axis_count as usize, name) };
        let descriptor = Descriptor {
            operator: known(self.op, Operator::from_repr, "EReduceOperatorType")?,
            views,
            axes: for_each_axis(self.axes, "axes")?.to_vec(),
            keep_dims: self.flags & abi::VKR_KEEP_DIMS != 0,
            select_last_index: self.flags & abi::VKR_SELECT_LAST_INDEX != 0,
            update: self.flags & abi::VKR_UPDATE != 0,
            partial: self.flags & abi::VKR_PARTIAL != 0,
            groups: self.groups,
            epsilon: self.epsilon,
            scale: (self.flags & abi::VKR_SCALE != 0).then_some(self.scale),
            p: self.p,
            smallest: self.flags & abi::VKR_SMALLEST != 0,
            exclusive: self.flags & abi::VKR_EXCLUSIVE != 0,
            reverse: self.flags & abi::VKR_REVERSE != 0,
            k: self.k,
            bins: self.bins,
            low: self.low,
            high: self.high,
            zero_empty_rows: self.flags & abi::VKR_ZERO_EMPTY_ROWS != 0,
            tiles: (!self.tiles.is_null())
                .then(|| for_each_axis(self.tiles, "tiles"))
                .transpose()?
                .map(Vec::from),
        };
        match self.flags & !descriptor.flags() {
            0 => Ok(descriptor),
            unknown => Err(Error::unsupported(format!("the descriptor has the unknown flags {unknown:#x}"))),
        }
    }
}

impl abi::NneDescriptor {
    /// The general descriptor that means the same.
    #[doc(hidden)]
    pub fn parse(&self) -> Result<Descriptor> {
        let extent = |extent: u64| {
            i64::try_from(extent).map_err(|_| Error::invalid(format!("the extent {extent} is too large")))
        };
        let shape = [extent(self.NumElemBeforeAxis)?, extent(self.AxisSize)?, extent(self.NumElemAfterAxis)?];
        let operator = known(self.OperatorType, Operator::from_repr, "EReduceOperatorType")?;
        let input = View::dense(known(self.dtype, Type::from_repr, "VkrType")?, &shape);
        Ok(Descriptor::new(operator, input, &[1]).with_epsilon(self.Epsilon.into()))
    }
}

fn known<T>(value: u32, from_repr: fn(u32) -> Option<T>, name: &str) -> Result<T> {
    from_repr(value).ok_or_else(|| Error::invalid(format!("{value} is not a value of {name}")))
}
