//! Seeded random descriptors, each operator with each of its types, over awkward shapes, layouts, options and
//! forced strategies; and long shapes with the planner's own choices. VKREDUCE_TEST_ROUNDS asks for more of them.

use std::ops::Range;

use anyhow::Result;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{Layout, Operator, Slot, Type, View, abi};

use crate::harness::{Case, Suite, has_type, is_a_reduction, plugin, random_array, reals, takes_one_axis};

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
        if takes_one_axis(operator) || info.slots.contains(&Slot::Lengths) && rank > 0 && self.chance(0.25) {
            axes = vec![self.random.random_range(0..rank)];
        }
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
        descriptor.smallest = flag(abi::VKR_SMALLEST, 0.5);
        descriptor.exclusive = flag(abi::VKR_EXCLUSIVE, 0.5);
        descriptor.reverse = flag(abi::VKR_REVERSE, 0.5);
        descriptor.zero_empty_rows = flag(abi::VKR_ZERO_EMPTY_ROWS, 0.5);
        descriptor.update = flag(abi::VKR_UPDATE, 0.25);
        descriptor.scale =
            (flag(abi::VKR_SCALE, 0.25) && dtype != Type::Bool).then(|| self.pick(&[-3.0, 0.125, 2.5]));
        descriptor.p =
            self.pick(if operator == Operator::Lp { &[0.5, 1.0, 2.0, 3.0, 4.5] } else { &[1.0, 2.0] });
        if operator == Operator::TopK {
            let extent = shape[axes[0].rem_euclid(rank) as usize] as u64;
            descriptor.k = self.pick(&[1, 2, 5, 16, 17, 100, 700, extent / 2, extent]).min(extent);
        }
        if operator == Operator::Histogram {
            let most_bins = (1 << 21) / shape.iter().product::<i64>() as u64;
            descriptor.bins = self.pick(&[1, 7, 256, 5000]).min(most_bins.max(1));
            (descriptor.low, descriptor.high) =
                self.pick(&[(-2.0, 2.0), (0.1, 1.7), (-3.0, 100.0), (-1e18, 1e18)]);
        }
        if by_channel {
            descriptor.groups = self.pick(
                &(1..=shape[1] as u32)
                    .filter(|&groups| shape[1] % i64::from(groups) == 0)
                    .collect::<Vec<_>>(),
            );
        }
        for slot in info.slots.into_iter().filter(|&slot| slot != Slot::Input) {
            if slot == Slot::Output
                || (dtype != Type::Bool || slot != Slot::Scale)
                    && self.chance(if operator.normalizes() { 0.5 } else { 0.3 })
            {
                case = self.with_slot(case, slot, dtype, shape);
            }
        }
        let takes_tiles = is_a_reduction(operator) && !operator.normalizes() && !operator.is_arg();
        if takes_tiles && axes.len() <= 4 && !case.has_bounds() && self.chance(0.15) {
            case.descriptor.tiles = Some(axes.iter().map(|_| self.pick(&[1, 2, 2, 3, 8, 16, 100])).collect());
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
                let written_type = match (slot, operator) {
                    (Slot::Output, Operator::TopK) => dtype,
                    (Slot::Output, Operator::CumSum | Operator::CumProd) if dtype == Type::Float64 => dtype,
                    (Slot::Output, Operator::CumSum | Operator::CumProd) if dtype != Type::Bool => own_type,
                    (Slot::Value, _) => own_type,
                    (_, Operator::Average)
                        if dtype == Type::Bool || !dtype.is_float() && self.chance(0.4) =>
                    {
                        Type::Float32
                    }
                    (_, Operator::Sum) if dtype == Type::Bool => self.pick(&[Type::Int64, Type::Uint16]),
                    _ if operator.is_arg() || !is_a_reduction(operator) => {
                        self.pick(&[Type::Int64, Type::Int64, Type::Int32])
                    }
                    _ => own_type,
                };
                case.descriptor.views.insert(slot, View::inferred(written_type));
                return case;
            }
            (Slot::Lengths | Slot::Offsets, _) if case.has_bounds() => return case,
            (Slot::Lengths, _) => return self.with_lengths(case, shape),
            (Slot::Offsets, _) => return self.with_offsets(case, shape),
            (Slot::Scale, Operator::Softmax | Operator::LogSoftmax) => {
                case.descriptor.scale = None;
                self.one_for_each_row(&case, shape)
            }
            (_, Operator::InstanceNormalization) => vec![shape[1]],
            (_, Operator::GroupNormalization) => vec![self.pick(&[shape[1], case.descriptor.groups.into()])],
            (Slot::Scale, _) if !operator.normalizes() => {
                case.descriptor.scale = None;
                Vec::new()
            }
            _ => self.broadcast_shape(shape),
        };
        let needs_bool = slot == Slot::Mask && !operator.normalizes();
        if needs_bool || matches!(slot, Slot::Mask | Slot::Weights) && self.chance(0.4) {
            own_type = if slot == Slot::Mask { Type::Bool } else { self.pick(&[Type::Bool, Type::Uint8]) };
        }
        let mut array = random_array(&mut self.random, own_type, &own_shape);
        if slot == Slot::Weights && operator == Operator::LogSum {
            array = reals(own_type, &own_shape, |index| array.get(index).real().abs());
        }
        case.with(slot, array)
    }

    fn one_for_each_row(&mut self, case: &Case, shape: &[i64]) -> Vec<i64> {
        let mut rows = shape.to_vec();
        case.descriptor.axes.iter().for_each(|axis| rows[axis.rem_euclid(shape.len() as i64) as usize] = 1);
        self.broadcast_shape(&rows)
    }

    /// Some sequences are empty, and some offsets outside the axis.
    fn with_offsets(&mut self, case: Case, shape: &[i64]) -> Case {
        let [axis] = case.descriptor.axes[..] else { return case };
        let extent = shape[axis.rem_euclid(shape.len() as i64) as usize];
        let (count, dtype) =
            (self.pick(&[2, 3, 4, 9, 40]).min(extent + 2), self.pick(&[Type::Int32, Type::Int64]));
        let mut offsets =
            Vec::from_iter((0..count).map(|_| self.random.random_range(-1..extent + extent / 8 + 2)));
        offsets.sort_unstable();
        case.with(Slot::Offsets, reals(dtype, &[count], |index| offsets[index] as f64))
    }

    /// Some are negative, and some past the axis's end.
    fn with_lengths(&mut self, case: Case, shape: &[i64]) -> Case {
        let [axis] = case.descriptor.axes[..] else { return case };
        let dtype = self.pick(&[Type::Int32, Type::Uint32, Type::Int64, Type::Uint8]);
        let (extent, own_shape) =
            (shape[axis.rem_euclid(shape.len() as i64) as usize], self.one_for_each_row(&case, shape));
        let lengths =
            reals(dtype, &own_shape, |_| self.random.random_range(-1..extent + extent / 4 + 2) as f64);
        case.with(Slot::Lengths, lengths)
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
        let takes_packs =
            is_a_reduction(case.descriptor.operator) && !case.has_bounds() && case.descriptor.tiles.is_none();
        for (&slot, view) in &mut case.descriptor.views {
            let own = match slot {
                Slot::Output | Slot::Sum | Slot::Indices | Slot::Value | Slot::Maximum => output.clone(),
                _ if slot.is_written() => continue,
                _ => view.shape.clone().unwrap_or_default(),
            };
            match if self.chance(0.6) { common } else { self.random.random_range(0..6) } {
                0 if own.len() >= 2 => view.layout = Layout::NHWC,
                1 if takes_packs && own.len() >= 2 && own.len() == shape.len() => {
                    view.layout = Layout::NC4HW4
                }
                2 => self.strided(view, &own),
                3 => view.offset = self.pick(&[1, 2, 5]),
                _ => {}
            }
        }
    }

    fn settings(&mut self, choices: &[(&str, &[u32])]) -> String {
        Vec::from_iter(choices.iter().map(|(name, values)| format!("{name}={}", self.pick(values)))).join(",")
    }

    /// Small tiles and chunks, so that small tensors meet every strategy.
    pub fn force(&mut self, case: &Case) -> String {
        let operator = case.descriptor.operator;
        if self.chance(0.4) {
            return String::new();
        }
        if !is_a_reduction(operator) {
            return self.settings(&[
                ("scan_workgroup", &[32, 256]),
                ("scan_whole", &[1, 1, 8192]),
                ("scan_row_tiles", &[1, 3]),
                ("scan_looks_back", &[0, 1]),
                ("scan_few_chunks", &[1, 128]),
                ("scan_teams", &[1, 16]),
                ("top_alone_k", &[0, 16]),
                ("top_pyramid_length", &[1, 16384]),
                ("top_group", &[8, 32]),
                ("top_second_level", &[1, 128]),
                ("top_capacity", &[0, 32, 64]),
                ("histogram_shared_bins", &[0, 8192]),
            ]);
        }
        let sizes: [(&str, &[u32]); 5] = [
            ("lanes", &[0, 1, 2, 3, 4, 8, 32, 64]),
            ("across", &[0, 0, 1, 2, 3, 16]),
            ("tile_steps", &[1, 2, 3, 4]),
            ("chunk_tiles", &[0, 1, 2, 5]),
            ("segments", &[0, 0, 2]),
        ];
        let sizes = self.settings(&sizes);
        let chunks = self.pick(&["", "split_chunks=1", "join_chunks=1"]);
        // Sequences must lie in one binding.
        let binding_bytes =
            if case.arrays.contains_key(&Slot::Offsets) { 0 } else { self.pick(&[0, 0, 0, 16384]) };
        format!("{sizes},{chunks},binding_bytes={binding_bytes}")
    }
}

pub fn output_shape(case: &Case, shape: &[i64]) -> Vec<i64> {
    let (descriptor, rank) = (&case.descriptor, shape.len() as i64);
    let extent_of = |(axis, &extent): (i64, &i64)| {
        let Some(number) = descriptor.axes.iter().position(|given| given.rem_euclid(rank) == axis) else {
            return Some(extent);
        };
        match (descriptor.operator, &descriptor.tiles, case.arrays.get(&Slot::Offsets)) {
            (Operator::TopK, ..) => Some(descriptor.k as i64),
            (operator, ..) if operator.normalizes() || takes_one_axis(operator) => Some(extent),
            (_, Some(tiles), _) => Some((extent + tiles[number] - 1) / tiles[number]),
            (.., Some(offsets)) => Some(offsets.elements() as i64 - 1),
            _ => descriptor.keep_dims.then_some(1),
        }
    };
    let bins = (descriptor.operator == Operator::Histogram).then_some(descriptor.bins as i64);
    (0..).zip(shape).filter_map(extent_of).chain(bins).collect()
}

fn check(operator: Operator, dtype: Type, seed: u64) -> Result<()> {
    let mut maker = Maker { random: Pcg64::seed_from_u64(seed) };
    let least = if operator.is_by_channel() { 2 } else { takes_one_axis(operator).into() };
    let most = if operator == Operator::Histogram { 15 } else { 16 };
    let rank = maker.pick(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 6, 16]).clamp(least, most);
    let shape = maker.shape(rank);
    let mut case = maker.dense(operator, dtype, &shape)?;
    maker.lay_out(&mut case, &shape);
    case.force = maker.force(&case);
    // These two compare only the bits of a float64.
    let needs_no_float64 = matches!(operator, Operator::TopK | Operator::Histogram);
    if has_type(dtype) || needs_no_float64 {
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
