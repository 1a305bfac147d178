//! Reductions, scans, top-k and matrix products.

use vkreduce_api::{Operator, Result, Slot, Type, View};
use vkreduce_kernels::expression::{Expression, Function, most_bound};
use vkreduce_kernels::matrix::{Loaders, MOST_DEPTH, Packing};
use vkreduce_kernels::reduce::Problem;
use vkreduce_kernels::scan;
use vkreduce_tensor::invalid;

use super::builder::Builder;
use super::views::broadcast_shapes;
use crate::graph::{Op, Reduction, Tensor};
use crate::step::view_of;

/// The terms of each part, where a product's are too many for one workgroup.
const PART_DEPTH: u64 = 1 << 12;

/// So few results leave most of a GPU idle. Past some depth, parts then save more than the dispatch that adds them up costs.
const FEW_RESULTS: u64 = 1 << 12;
const MOST_DEPTH_OF_FEW: u64 = 1 << 13;
const PART_DEPTH_OF_FEW: u64 = 1 << 10;

impl Builder {
    /// The Input and the Output come first in their lists. The results are in the order of `outputs`.
    pub fn reduce(
        &mut self,
        mut reduction: Reduction,
        inputs: &[(Slot, &Tensor)],
        outputs: &[(Slot, Type)],
    ) -> Result<Vec<Tensor>> {
        reduction.input_slots = inputs.iter().map(|&(slot, _)| slot).collect();
        reduction.output_slots = outputs.iter().map(|&(slot, _)| slot).collect();
        let inputs = inputs.iter().map(|(_, input)| self.stored(input)).collect::<Result<Vec<_>>>()?;
        let views = inputs.iter().map(|input| view_of(&self.graph, input));
        let problem = Problem::new(
            &reduction.descriptor(views.chain(outputs.iter().map(|&(_, dtype)| View::inferred(dtype)))),
        )?;
        let results = outputs.iter().filter_map(|&(slot, _)| problem.tensor(slot));
        self.add_node(
            Op::Reduce(Box::new(reduction)),
            inputs,
            &Vec::from_iter(results.map(|result| (result.dtype, &result.shape[..]))),
        )
    }

    /// Running sums or products along an axis that the tensor has.
    pub fn scan(&mut self, x: &Tensor, axis: usize, options: scan::Options) -> Result<Tensor> {
        if x.dtype == Type::Bool {
            invalid!("it does not take {}", x.dtype);
        }
        let stored = self.stored(x)?;
        self.add_simple(Op::Scan { axis, options }, vec![stored], x.dtype, x.shape())
    }

    /// The `k` greatest or least elements along an axis that the tensor has, in order, and their indices.
    pub fn top_k(&mut self, x: &Tensor, axis: usize, k: u64, least_wins: bool) -> Result<Vec<Tensor>> {
        let mut shape = x.shape().to_vec();
        if x.dtype == Type::Bool {
            invalid!("it does not take {}", x.dtype);
        }
        if k > std::mem::replace(&mut shape[axis], k) {
            invalid!("k is {k}, but {:?} has fewer elements along the axis {axis}", x.shape());
        }
        let stored = self.stored(x)?;
        self.add_node(
            Op::TopK { axis, least_wins },
            vec![stored],
            &[(x.dtype, &shape), (Type::Int64, &shape)],
        )
    }

    /// [..., rows, depth] times [..., depth, columns], whose batches are broadcast. The result is summed in float32 at
    /// least, and has the type `dtype`.
    pub fn product(&mut self, left: &Tensor, right: &Tensor, dtype: Type) -> Result<Tensor> {
        let (&[ref left_batch @ .., rows, depth], &[ref right_batch @ .., right_depth, columns]) =
            (left.shape(), right.shape())
        else {
            invalid!("the factors {:?} and {:?} must be matrices", left.shape(), right.shape());
        };
        if left.dtype != right.dtype || left.dtype == Type::Bool {
            invalid!("the factors are {} and {}, and must have one numeric type", left.dtype, right.dtype);
        }
        if depth != right_depth {
            invalid!(
                "{:?} cannot be multiplied by {:?}: {depth} is not {right_depth}",
                left.shape(),
                right.shape()
            );
        }
        let batch = broadcast_shapes(left_batch, right_batch)?;
        let with = |axes: &[u64]| [&batch, axes].concat();
        if depth == 0 || with(&[rows, columns]).contains(&0) {
            let zero = self.scalar(dtype, 0.0)?;
            return self.broadcast(&zero, &with(&[rows, columns]));
        }
        let (left, right) = (self.stored(left)?, self.stored(right)?);
        let (left, right) = (
            self.broadcast(&left, &with(&[rows, depth]))?,
            self.broadcast(&right, &with(&[depth, columns]))?,
        );
        let longest_stride =
            left.view.strides[batch.len() + 1].abs().max(right.view.strides[batch.len()].abs()).max(1) as u64;
        // Half of a binding is left for the rows or the columns.
        let most_bound = most_bound(self.target.binding_bytes, left.dtype.size().max(4)) / 2 / longest_stride;
        let has_few_results =
            self.target.is_vulkan && with(&[rows, columns]).iter().product::<u64>() <= FEW_RESULTS;
        let (most_depth, part_depth) =
            if has_few_results { (MOST_DEPTH_OF_FEW, PART_DEPTH_OF_FEW) } else { (MOST_DEPTH, PART_DEPTH) };
        match depth <= most_depth.min(most_bound.max(1)) {
            true => self.whole_product(left, right, dtype),
            false => self.product_in_parts(&left, &right, dtype, part_depth.min(most_bound.max(1))),
        }
    }

    /// [..., rows, depth] times packed weights, if the device can unpack those as it loads them. `parts` are the weights, their
    /// scales and any zero points, each dense and with a row for each column of the result.
    pub fn packed_product(
        &mut self,
        left: &Tensor,
        parts: &[Tensor],
        packing: Packing,
    ) -> Result<Option<Tensor>> {
        let (&[ref batch @ .., rows, depth], columns) = (left.shape(), parts[0].shape()[0]) else {
            return Ok(None);
        };
        // The kernels count on their alignment, which a value that a node gives may lose.
        let is_in_place = |part: &Tensor| {
            self.graph.producer(part).is_none() && self.graph.is_whole(part) && part.view.is_dense()
        };
        let has_work = left.elements() > 0 && columns > 0;
        if !(self.target.is_vulkan
            && has_work
            && depth <= MOST_DEPTH
            && left.is_a_short_float()
            && parts.iter().all(is_in_place))
        {
            return Ok(None);
        }
        let mut inputs = vec![left.clone()];
        for part in parts {
            let part = self.transpose(part, &[1, 0])?;
            inputs.push(self.broadcast(&part, &[batch, part.shape()].concat())?);
        }
        let op = Op::Product(
            Box::new(Loaders { packing: Some(packing), ..Loaders::default() }),
            Expression::given(left.dtype),
        );
        self.add_simple(op, inputs, left.dtype, &[batch, &[rows, columns]].concat()).map(Some)
    }

    fn whole_product(&mut self, left: Tensor, right: Tensor, dtype: Type) -> Result<Tensor> {
        let (mut shape, last) = (left.shape().to_vec(), left.rank() - 1);
        shape[last] = right.shape()[last];
        self.add_simple(
            Op::Product(Box::default(), Expression::given(dtype)),
            vec![left, right],
            dtype,
            &shape,
        )
    }

    /// Cuts the depth into a batch of parts and a rest, and adds up their products.
    fn product_in_parts(
        &mut self,
        left: &Tensor,
        right: &Tensor,
        dtype: Type,
        part_depth: u64,
    ) -> Result<Tensor> {
        let (rows_axis, wide) =
            (left.rank() - 2, if dtype.is_float() && dtype.size() == 2 { Type::Float32 } else { dtype });
        let depth = right.shape()[rows_axis];
        let (parts, rest) = (depth / part_depth, depth % part_depth);
        let mut cut = |factor: &Tensor, axis: usize| -> Result<[Tensor; 2]> {
            let mut shape = factor.shape().to_vec();
            shape.splice(axis..=axis, [parts, part_depth]);
            let order: Vec<_> =
                [axis].into_iter().chain((0..shape.len()).filter(|&other| other != axis)).collect();
            let most = self.slice(factor, axis, 0, depth - rest, 1)?;
            let most = self.reshape(&most, &shape)?;
            Ok([self.transpose(&most, &order)?, self.slice(factor, axis, depth - rest, rest, 1)?])
        };
        let ([left_parts, left_rest], [right_parts, right_rest]) =
            (cut(left, rows_axis + 1)?, cut(right, rows_axis)?);
        let products = self.whole_product(left_parts, right_parts, wide)?;
        let sum = self.reduce(
            Reduction::new(Operator::Sum, [0]),
            &[(Slot::Input, &products)],
            &[(Slot::Output, wide)],
        )?;
        let mut sum = self.reshape(&sum[0], &products.shape()[1..])?;
        if rest > 0 {
            let rest = self.whole_product(left_rest, right_rest, wide)?;
            sum = self.apply(Function::Add, &[&sum, &rest])?;
        }
        self.cast(&sum, dtype)
    }
}
