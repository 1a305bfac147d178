//! Seeded random descriptors, each operator with each of its types, over awkward shapes, layouts, options and
//! forced strategies; and long shapes with the planner's own choices. VKREDUCE_TEST_ROUNDS asks for more of them.

use std::ops::Range;

use anyhow::Result;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{Layout, Operator, Slot, Type, View, abi};

use crate::harness::{Case, Suite, has_type, plugin, random_array, reals};

const EXTENTS: [i64; 24] =
    [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 31, 32, 33, 49, 64, 129, 260, 1025];
const MOST_ELEMENTS: i64 = 40_000;

pub struct Maker {
    pub random: Pcg64,
}

impl Maker {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn shape(&mut self, rank: usize) -> Vec<i64> {
        loop {
            let shape: Vec<i64> =
                (0..rank).map(|_| self.pick(&EXTENTS[..if rank > 6 { 6 } else { 24 }])).collect();
            if shape.iter().product::<i64>() <= MOST_ELEMENTS {
                return shape;
            }
        }
    }

    /// Log-uniform extents, with about 2^`bits` elements in all.
    pub fn long_shape(&mut self, rank: usize, bits: Range<f64>) -> Vec<i64> {
        let bits = self.random.random_range(bits);
        let shares: Vec<f64> = (0..rank).map(|_| -self.random.random_range(1e-9..1f64).ln()).collect();
        shares.iter().map(|share| (bits * share / shares.iter().sum::<f64>()).exp2().round() as i64).collect()
    }

    /// Usually the same type, and otherwise another of its kind.
    fn type_like(&mut self, dtype: Type) -> Type {
        let alike = |other: &Type| {
            other.is_float() == dtype.is_float() && *other != Type::Bool && *other != Type::Float64
        };
        let others: Vec<Type> = Type::ALL.iter().copied().filter(alike).collect();
        if dtype == Type::Bool || self.chance(0.7) { dtype } else { self.pick(&others) }
    }

    fn broadcast_shape(&mut self, shape: &[i64]) -> Vec<i64> {
        let first = if self.chance(0.5) { 0 } else { self.random.random_range(0..=shape.len()) };
        shape[first..].iter().map(|&extent| if self.chance(0.3) { 1 } else { extent }).collect()
    }

    /// The operator on dense tensors, with some of the options that it takes.
    pub fn dense(&mut self, operator: Operator, dtype: Type, shape: &[i64]) -> Result<Case> {
        let (info, rank) = (plugin().operator_info(operator)?, shape.len() as i64);
        let by_channel = operator.is_by_channel();
        let mut axes: Vec<i64> = (0..rank).filter(|_| !by_channel && self.chance(0.5)).collect();
        axes.iter_mut().for_each(|axis| *axis -= self.pick(&[0, rank]));
        let mut input = random_array(&mut self.random, dtype, shape);
        if operator == Operator::LogSum {
            input = reals(dtype, shape, |index| input.get(index).real().abs());
        }
        let mut case = Case::new(operator, input, &axes);
        let mut flag = |bit, probability| info.flags & bit != 0 && self.chance(probability);
        let descriptor = &mut case.descriptor;
        descriptor.keep_dims = flag(abi::VKR_KEEP_DIMS, 0.6);
        descriptor.select_last_index = flag(abi::VKR_SELECT_LAST_INDEX, 0.5);
        descriptor.update = flag(abi::VKR_UPDATE, 0.25);
        descriptor.scale =
            (flag(abi::VKR_SCALE, 0.25) && dtype != Type::Bool).then(|| self.pick(&[-3.0, 0.125, 2.5]));
        descriptor.p =
            self.pick(if operator == Operator::Lp { &[0.5, 1.0, 2.0, 3.0, 4.5] } else { &[1.0, 2.0] });
        if by_channel {
            descriptor.groups = self.pick(
                &(1..=shape[1] as u32)
                    .filter(|&groups| shape[1] % i64::from(groups) == 0)
                    .collect::<Vec<_>>(),
            );
        }
        for slot in info.slots.into_iter().filter(|&slot| slot != Slot::Input) {
            if slot == Slot::Output
                || dtype != Type::Bool && self.chance(if operator.normalizes() { 0.5 } else { 0.3 })
            {
                case = self.with_slot(case, slot, dtype, shape);
            }
        }
        if case.descriptor.update {
            let (dtype, shape) = (case.view(Slot::Output).dtype, output_shape(&case, shape));
            case = case.with(Slot::Output, random_array(&mut self.random, dtype, &shape));
        }
        Ok(case)
    }

    fn with_slot(&mut self, mut case: Case, slot: Slot, dtype: Type, shape: &[i64]) -> Case {
        let (operator, mut own_type) = (case.descriptor.operator, self.type_like(dtype));
        let own_shape = match (slot, operator) {
            (Slot::Sum, _) if !case.arrays.contains_key(&Slot::Residual) => return case,
            _ if slot.is_written() => {
                let index_type = self.pick(&[Type::Int64, Type::Int64, Type::Int32]);
                case.descriptor
                    .views
                    .insert(slot, View::inferred(if operator.is_arg() { index_type } else { own_type }));
                return case;
            }
            (_, Operator::InstanceNormalization) => vec![shape[1]],
            (_, Operator::GroupNormalization) => vec![self.pick(&[shape[1], case.descriptor.groups.into()])],
            (Slot::Scale, _) if !operator.normalizes() => {
                case.descriptor.scale = None;
                Vec::new()
            }
            _ => self.broadcast_shape(shape),
        };
        if matches!(slot, Slot::Mask | Slot::Weights) && self.chance(0.4) {
            own_type = if slot == Slot::Mask { Type::Bool } else { self.pick(&[Type::Bool, Type::Uint8]) };
        }
        case.with(slot, random_array(&mut self.random, own_type, &own_shape))
    }

    /// Permuted, padded and perhaps reversed axes, from any offset.
    fn strided(&mut self, view: &mut View, shape: &[i64]) {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        if self.chance(0.5) {
            order.shuffle(&mut self.random);
        }
        let (mut strides, mut stride, mut offset) =
            (vec![0; shape.len()], self.pick(&[1, 1, 1, 2]), self.pick(&[0, 1, 3, 8]));
        for axis in order {
            let reversed = self.chance(0.1);
            strides[axis] = if reversed { -stride } else { stride };
            offset += if reversed { stride * (shape[axis] - 1) } else { 0 };
            stride = stride * shape[axis] + if shape.len() > 6 { 0 } else { self.pick(&[0, 0, 1, 4]) };
        }
        (view.shape, view.strides, view.offset) = (Some(shape.to_vec()), Some(strides), offset as u64);
    }

    fn lay_out(&mut self, case: &mut Case, shape: &[i64]) {
        let (output, common) = (output_shape(case, shape), self.random.random_range(0..6));
        for (&slot, view) in &mut case.descriptor.views {
            let own = match slot {
                Slot::Output | Slot::Sum => output.clone(),
                _ if slot.is_written() => continue,
                _ => view.shape.clone().unwrap_or_default(),
            };
            match if self.chance(0.6) { common } else { self.random.random_range(0..6) } {
                0 if own.len() >= 2 => view.layout = Layout::NHWC,
                1 if own.len() >= 2 && own.len() == shape.len() => view.layout = Layout::NC4HW4,
                2 => self.strided(view, &own),
                3 => view.offset = self.pick(&[1, 2, 5]),
                _ => {}
            }
        }
    }

    /// Small tiles and chunks, so that small tensors meet every strategy.
    pub fn force(&mut self) -> String {
        if self.chance(0.4) {
            return String::new();
        }
        let sizes: [(&str, &[u32]); 5] = [
            ("lanes", &[0, 1, 2, 3, 4, 8, 32, 64]),
            ("across", &[0, 0, 1, 2, 3, 16]),
            ("tile_steps", &[1, 2, 3, 4]),
            ("chunk_tiles", &[0, 1, 2, 5]),
            ("segments", &[0, 0, 2]),
        ];
        let sizes = sizes.map(|(name, values)| format!("{name}={}", self.pick(values))).join(",");
        let chunks = self.pick(&["", "split_chunks=1", "join_chunks=1"]);
        format!("{sizes},{chunks},binding_bytes={}", self.pick(&[0, 0, 0, 16384]))
    }
}

pub fn output_shape(case: &Case, shape: &[i64]) -> Vec<i64> {
    let (descriptor, rank) = (&case.descriptor, shape.len() as i64);
    let reduced = |axis| {
        !descriptor.operator.normalizes()
            && descriptor.axes.iter().any(|given| given.rem_euclid(rank) == axis)
    };
    (0..)
        .zip(shape)
        .filter_map(
            |(axis, &extent)| if reduced(axis) { descriptor.keep_dims.then_some(1) } else { Some(extent) },
        )
        .collect()
}

fn check(operator: Operator, dtype: Type, seed: u64) -> Result<()> {
    let mut maker = Maker { random: Pcg64::seed_from_u64(seed) };
    let least = if operator.is_by_channel() { 2 } else { 0 };
    let rank = maker.pick(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 6, 16]).max(least);
    let shape = maker.shape(rank);
    let mut case = maker.dense(operator, dtype, &shape)?;
    maker.lay_out(&mut case, &shape);
    case.force = maker.force();
    if has_type(dtype) {
        case.check()
    } else {
        crate::harness::refused(crate::harness::context().prepare(&case.descriptor), &["shaderFloat64"])
    }
}

fn check_long(operator: Operator, dtype: Type, seed: u64) -> Result<()> {
    let mut maker = Maker { random: Pcg64::seed_from_u64(!seed) };
    let rank = maker.pick(&[1, 2, 2, 2, 3, 3, 4, 5, 6]).max(if operator.is_by_channel() { 2 } else { 0 });
    let shape = maker.long_shape(rank, 14.0..20.0);
    let mut case = maker.dense(operator, dtype, &shape)?;
    // Padding between the elements of every axis would make a small tensor a huge buffer.
    if rank <= 4 && maker.chance(0.4) {
        maker.lay_out(&mut case, &shape);
    }
    case.check()
}

pub fn rounds() -> u64 {
    std::env::var("VKREDUCE_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

pub fn add(suite: &mut Suite) {
    for &operator in Operator::ALL {
        for dtype in plugin().operator_info(operator).unwrap().types {
            let tuned = matches!(dtype, Type::Float32 | Type::Float16 | Type::Bfloat16 | Type::Bool);
            let seed = move |round: u64| round << 16 | (operator as u64) << 8 | dtype as u64;
            for round in 0..rounds() * if tuned { 5 } else { 2 } {
                suite.add(format!("properties/{operator}/{dtype}/{round}"), move || {
                    check(operator, dtype, seed(round))
                });
            }
            for round in 0..rounds() * u64::from(tuned) {
                suite.add(format!("properties/long/{operator}/{dtype}/{round}"), move || {
                    check_long(operator, dtype, seed(round))
                });
            }
        }
    }
}
