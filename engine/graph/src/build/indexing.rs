//! Reading and writing at offsets that are computed. An offset counts a tensor's elements in row-major order.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, Function, Instruction, most_bound};
use vkreduce_tensor::invalid;

use super::builder::Builder;
use crate::graph::{Op, Tensor, Updates};

impl Builder {
    /// A dense list that holds a tensor's elements, and where they are in it. That is the tensor's own memory where it can be,
    /// so that a transposed table is not copied.
    pub fn as_table(&mut self, tensor: &Tensor) -> Result<(Tensor, Strided)> {
        let is_a_source = self.graph.producer(tensor).is_none() && !self.graph.is_counter(tensor);
        if is_a_source && tensor.elements() > 0 && tensor.view.strides.iter().all(|&stride| stride >= 0) {
            let last: i64 = tensor.view.axes().map(|(extent, stride)| (extent as i64 - 1) * stride).sum();
            let list = Tensor { view: Strided::new([(last as u64 + 1, 1)], tensor.view.offset), ..*tensor };
            return Ok((list, Strided { offset: 0, ..tensor.view.clone() }));
        }
        Ok((tensor.clone(), Strided::dense(tensor.shape())))
    }

    /// The offsets of indices along one axis of a layout. A negative index counts from the end, and one that is out of range
    /// is reported.
    pub fn offsets(&mut self, indices: &Tensor, layout: &Strided, axis: usize) -> Result<Tensor> {
        if !matches!(indices.dtype, Type::Int32 | Type::Int64) {
            invalid!("the indices are {}, and must be int32 or int64", indices.dtype);
        }
        let indices = self.cast(indices, Type::Int64)?;
        let (extent, stride) = (self.size(layout.shape[axis] as i64)?, self.size(layout.strides[axis])?);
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
        self.spend_unrolled_turns((length - 1) / window, "further bindings of a table")?;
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

    /// `data`, with `updates` at `offsets`. With a function and an axis, they are combined with what is there instead, and
    /// offsets may repeat along that axis.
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
                let (dtype, mut expression) = (data.dtype, Expression::input(0, Type::Int64));
                let mut update = expression.add(Instruction::leaf(Function::Operand, dtype, 1));
                if let Some((function, _)) = combined {
                    let held = expression.add(Instruction::leaf(Function::Given, dtype, 0));
                    update = expression.apply(function, dtype, &[held, update]);
                }
                expression.apply(Function::At, dtype, &[0, update]);
                let all = Updates {
                    shape: offsets.shape().to_vec(),
                    combined_axis: combined.map(|(_, axis)| axis),
                };
                let inputs = vec![offsets.clone(), updates.clone(), data.clone()];
                self.add_simple(Op::Scatter(Box::new(all), expression), inputs, dtype, data.shape())
            }
        }
    }
}
