//! What moves no data, and concatenation.

use vkreduce_api::Result;
use vkreduce_kernels::Strided;
use vkreduce_tensor::invalid;

use super::builder::Builder;
use crate::graph::{Op, Tensor};

/// NumPy's rule.
pub fn broadcast_shapes(a: &[u64], b: &[u64]) -> Result<Vec<u64>> {
    let extent = |shape: &[u64], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let joined = |back| match (extent(a, back), extent(b, back)) {
        (1, extent) | (extent, 1) => Ok(extent),
        (one, other) if one == other => Ok(one),
        _ => invalid!("the shapes {a:?} and {b:?} do not broadcast"),
    };
    let shape = (0..a.len().max(b.len())).rev().map(joined).collect::<Result<Vec<_>>>()?;
    Builder::check_shape(&shape).map(|()| shape)
}

impl Builder {
    /// What `view` picks from a tensor's elements, which it counts in row-major order. It stays among those.
    pub fn view(&mut self, tensor: &Tensor, view: Strided) -> Result<Tensor> {
        if view.elements() == 0 {
            return self.empty(tensor.dtype, &view.shape);
        }
        match tensor.seen_through(&view) {
            Some(seen) => Ok(seen),
            None => Ok(Tensor { view, ..self.copy(tensor)? }),
        }
    }

    /// The same elements in the same order.
    pub fn reshape(&mut self, tensor: &Tensor, shape: &[u64]) -> Result<Tensor> {
        Self::check_shape(shape)?;
        if shape.iter().product::<u64>() != tensor.elements() {
            invalid!(
                "the shape {:?} cannot become {shape:?}, which has another count of elements",
                tensor.shape()
            );
        }
        self.view(tensor, Strided::dense(shape))
    }

    /// Axis N of the result is the tensor's axis `order[N]`.
    pub fn transpose(&mut self, tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
        if order.len() != tensor.rank() || (0..order.len()).any(|axis| !order.contains(&axis)) {
            invalid!("{order:?} is no order of the axes of {:?}", tensor.shape());
        }
        let axes = order.iter().map(|&axis| (tensor.view.shape[axis], tensor.view.strides[axis]));
        Ok(Tensor { view: Strided::new(axes, tensor.view.offset), ..*tensor })
    }

    /// Repeats a tensor along new leading axes, and along those of extent 1.
    pub fn broadcast(&mut self, tensor: &Tensor, shape: &[u64]) -> Result<Tensor> {
        if broadcast_shapes(tensor.shape(), shape)? != shape {
            invalid!("the shape {:?} does not broadcast to {shape:?}", tensor.shape());
        }
        if shape.contains(&0) {
            return self.empty(tensor.dtype, shape);
        }
        Ok(tensor.broadcast(shape))
    }

    /// `count` positions along an axis, from `first` on and `step` apart.
    pub fn slice(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        first: u64,
        count: u64,
        step: i64,
    ) -> Result<Tensor> {
        let (mut view, extent) = (tensor.view.clone(), tensor.shape()[axis]);
        view.shape[axis] = count;
        if view.shape.contains(&0) {
            return self.empty(tensor.dtype, &view.shape);
        }
        let last = i128::from(first) + i128::from(count - 1) * i128::from(step);
        if first >= extent || !(0..extent.into()).contains(&last) {
            invalid!("the positions {first} to {last} are not on axis {axis} of {:?}", tensor.shape());
        }
        view.offset += first as i64 * view.strides[axis];
        view.strides[axis] *= if count == 1 { 0 } else { step };
        Ok(Tensor { view, ..*tensor })
    }

    /// Joins tensors, of which there is at least one, along an axis that the first has.
    pub fn concatenate(&mut self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        let (dtype, mut shape) = (parts[0].dtype, parts[0].shape().to_vec());
        shape[axis] = 0;
        for part in parts {
            let fits = part.rank() == shape.len()
                && (0..shape.len()).all(|own| own == axis || part.shape()[own] == shape[own]);
            if part.dtype != dtype || !fits {
                let first = parts[0].shape();
                invalid!(
                    "{dtype} {first:?} and {} {:?} cannot be joined along axis {axis}",
                    part.dtype,
                    part.shape()
                );
            }
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        }
        Self::check_shape(&shape)?;
        if let Some(halves) = self.rotated_halves(parts, axis)? {
            return self.reshape(&halves, &shape);
        }
        let (whole, mut first) = (Strided::dense(&shape), 0);
        let inputs: Vec<_> = parts.iter().filter(|part| part.elements() > 0).cloned().collect();
        let place = |part: &Tensor| {
            let offset = first * whole.strides[axis];
            first += part.shape()[axis] as i64;
            Strided::new(part.shape().iter().copied().zip(whole.strides.iter().copied()), offset)
        };
        match &inputs[..] {
            [only] => Ok(only.clone()),
            _ => self.add_simple(Op::Assemble(inputs.iter().map(place).collect()), inputs, dtype, &shape),
        }
    }

    /// The same elements in memory: a counter has none, and only a map can do without.
    pub(super) fn stored(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if self.graph.is_counter(tensor) { self.copy(tensor) } else { Ok(tensor.clone()) }
    }
}
