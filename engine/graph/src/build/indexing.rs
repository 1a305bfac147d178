//! Reading and writing at offsets that are computed. An offset counts a tensor's elements in row-major order.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::expression::{Function, Instruction, most_bound};
use vkreduce_tensor::invalid;

use super::builder::Builder;
use crate::graph::{Op, Tensor};

impl Builder {
    /// The offsets of indices along one axis of a shape. A negative index counts from the end, and one that is out of range
    /// is reported.
    pub fn offsets(&mut self, indices: &Tensor, shape: &[u64], axis: usize) -> Result<Tensor> {
        if !matches!(indices.dtype, Type::Int32 | Type::Int64) {
            invalid!("the indices are {}, and must be int32 or int64", indices.dtype);
        }
        let indices = self.cast(indices, Type::Int64)?;
        let (extent, stride) =
            (self.size(shape[axis] as i64)?, self.size(shape[axis + 1..].iter().product::<u64>() as i64)?);
        self.apply(Function::Offset, &[&indices, &extent, &stride])
    }

    /// The element at each offset, or 0 where there is none. A table that is larger than a binding is read in windows.
    pub fn look_up(&mut self, table: &Tensor, offsets: &Tensor) -> Result<Tensor> {
        let table = match table.elements() {
            0 => self.scalar(table.dtype, 0.0)?,
            _ if table.view.is_dense() => self.stored(table)?,
            _ => self.copy(table)?,
        };
        // A half-precision value may come to be stored as float32.
        let stored_bytes =
            if table.dtype.is_float() { table.dtype.size().max(4) } else { table.dtype.size() };
        let (length, window) = (table.elements(), most_bound(self.target.binding_bytes, stored_bytes));
        let (table, lookup) =
            (self.reshape(&table, &[length])?, Instruction::leaf(Function::Lookup, table.dtype, 1));
        let first_window = self.slice(&table, 0, 0, window.min(length), 1)?;
        let mut result = self.map(lookup, &[offsets], Some(&first_window))?;
        for first in (window..length).step_by(window as usize) {
            let (part, first) =
                (self.slice(&table, 0, first, window.min(length - first), 1)?, self.size(first as i64)?);
            let within = self.apply(Function::Subtract, &[offsets, &first])?;
            let (found, is_earlier) =
                (self.map(lookup, &[&within], Some(&part))?, self.apply(Function::Less, &[offsets, &first])?);
            result = self.apply(Function::Select, &[&is_earlier, &result, &found])?;
        }
        Ok(result)
    }

    /// `data`, with `updates` at `offsets`. [`Op::Scatter`] says what `combined` means.
    pub fn scatter(
        &mut self,
        data: &Tensor,
        offsets: &Tensor,
        updates: &Tensor,
        combined: Option<(Function, usize)>,
    ) -> Result<Tensor> {
        if updates.dtype != data.dtype || updates.shape() != offsets.shape() {
            let (wanted, given) = (offsets.shape(), updates.shape());
            invalid!("the updates are {} {given:?}, and must be {} {wanted:?}", updates.dtype, data.dtype);
        }
        match (data.elements(), updates.elements()) {
            (_, 0) => Ok(data.clone()),
            (0, _) => invalid!("an index is out of range: the data is empty"),
            _ => {
                let inputs = vec![data.clone(), self.stored(offsets)?, self.stored(updates)?];
                self.add_simple(Op::Scatter(combined), inputs, data.dtype, data.shape())
            }
        }
    }
}
