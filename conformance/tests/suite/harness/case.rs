//! A descriptor with its data: run on poisoned memory, and held to the oracle.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use rand::RngExt;
use rand_pcg::Pcg64;
use vkreduce_api::{Descriptor, Operation, Operator, Slot, Storage, Type, View};
use vkreduce_oracle::Oracle;
use vkreduce_tensor::{Array, Number};

use super::memory::{Memory, OUTPUT_POISON};
use super::{context, host, need_type, on_cpu};

pub type Arrays = BTreeMap<Slot, Array>;

/// An array whose element at each row-major index is `value` of it.
pub fn reals(dtype: Type, shape: &[i64], value: impl FnMut(usize) -> f64) -> Array {
    let indices = 0..shape.iter().product::<i64>() as usize;
    Array::from_numbers(dtype, shape.to_vec(), indices.map(value).map(Number::Real)).unwrap()
}

/// Floats from -2 to 2; booleans nearly all alike; integers either small or from all of their range.
pub fn random_array(random: &mut Pcg64, dtype: Type, shape: &[i64]) -> Array {
    let (count, coin) = (shape.iter().product::<i64>(), random.random::<bool>());
    let element = |_| match dtype {
        _ if dtype.is_float() => Number::Real(random.random_range(-2.0..2.0)),
        Type::Bool => Number::Integer((random.random_bool(0.05) != coin).into()),
        _ if coin => Number::Integer(random.random::<i64>().into()),
        _ => Number::Integer(random.random_range(if dtype.is_signed() { -5..6 } else { 0..9 })),
    };
    Array::from_numbers(dtype, shape.to_vec(), (0..count).map(element)).unwrap()
}

/// Whether it goes along just one axis, which its output keeps.
pub fn takes_one_axis(operator: Operator) -> bool {
    matches!(operator, Operator::TopK | Operator::CumSum | Operator::CumProd | Operator::Compaction)
}

/// Whether it is of the reduce family, which has its own settings to force.
pub fn is_a_reduction(operator: Operator) -> bool {
    !takes_one_axis(operator) && operator != Operator::Histogram
}

#[derive(Clone)]
pub struct Case {
    pub descriptor: Descriptor,
    /// The inputs and, with `update`, what the output holds. Each is dense, whatever its view says.
    pub arrays: Arrays,
    /// The planner's choices.
    pub force: String,
}

impl Case {
    /// On a dense input, with ONNX's epsilon where the operator has one.
    pub fn new(operator: Operator, input: Array, axes: &[i64]) -> Self {
        let epsilon =
            if matches!(operator, Operator::Average | Operator::LpNormalization) { 0.0 } else { 1e-5 };
        let mut descriptor =
            Descriptor::new(operator, View::dense(input.dtype(), input.shape()), axes).with_epsilon(epsilon);
        if operator == Operator::Histogram {
            (descriptor.bins, descriptor.low, descriptor.high) = (7, -1.5, 3.0);
        }
        Self { descriptor, arrays: Arrays::from([(Slot::Input, input)]), force: String::new() }
    }

    /// With one more dense tensor.
    pub fn with(mut self, slot: Slot, array: Array) -> Self {
        self.descriptor.views.insert(slot, View::dense(array.dtype(), array.shape()));
        self.arrays.insert(slot, array);
        self
    }

    pub fn forced(self, force: &str) -> Self {
        Self { force: force.into(), ..self }
    }

    pub fn view(&mut self, slot: Slot) -> &mut View {
        self.descriptor.views.get_mut(&slot).unwrap()
    }

    /// Whether it has lengths or offsets.
    pub fn has_bounds(&self) -> bool {
        [Slot::Lengths, Slot::Offsets].iter().any(|slot| self.arrays.contains_key(slot))
    }

    /// Images need a host with a device of its own.
    fn has_images(&self) -> bool {
        self.descriptor.views.values().any(|view| view.storage != Storage::Buffer)
    }

    pub fn prepare(&self) -> Result<Operation> {
        self.descriptor.views.values().try_for_each(|view| need_type(view.dtype))?;
        let context = if self.has_images() { host::context() } else { context() };
        Ok(context.prepare_forced(&self.descriptor, if on_cpu() { "" } else { &self.force })?)
    }

    /// The outputs of an operation that means the same as the descriptor.
    pub fn run_prepared(&self, operation: &Operation) -> Result<Arrays> {
        let memory = |&slot| Memory::new(&self.descriptor, operation, slot, self.arrays.get(&slot));
        let mut memories: Vec<Memory> = Slot::ALL.iter().filter_map(memory).collect();
        if self.has_images() {
            host::run(operation, &mut memories).map_err(anyhow::Error::from_boxed)?;
        } else {
            let buffers = memories
                .iter()
                .map(|memory| context().upload(&memory.bytes))
                .collect::<Result<Vec<_>, _>>()?;
            let bound: Vec<_> = memories.iter().map(|memory| memory.slot).zip(&buffers).collect();
            context().run(&[&operation.bind(&bound)?])?;
            for (memory, buffer) in
                memories.iter_mut().zip(&buffers).filter(|(memory, _)| memory.slot.is_written())
            {
                buffer.read(0, &mut memory.bytes)?;
            }
        }
        let written = memories.into_iter().filter(|memory| memory.slot.is_written());
        let mut outputs =
            written.map(|memory| Ok((memory.slot, memory.written()?))).collect::<Result<Arrays>>()?;
        outputs.remove(&Slot::Scratch);
        Ok(outputs)
    }

    pub fn run(&self) -> Result<Arrays> {
        self.run_prepared(&self.prepare()?)
    }

    /// Holds every element of `outputs` to the oracle's. Only past a length or a count may one be left as it was.
    pub fn compare(&self, outputs: &Arrays) -> Result<()> {
        let oracle = Oracle::new(&self.descriptor, &self.arrays);
        let mut compared =
            BTreeMap::from_iter(outputs.iter().map(|(&slot, output)| (slot, vec![false; output.elements()])));
        for reduction in 0..oracle.reductions() {
            for expected in oracle.expect(reduction) {
                let output = &outputs[&expected.slot];
                let actual = output.get(expected.index);
                ensure!(
                    expected.accepts(output.dtype(), actual),
                    "reduction {reduction} gave {actual:?} for {expected:?}"
                );
                compared.get_mut(&expected.slot).unwrap()[expected.index] = true;
            }
        }
        let may_leave_some = self.descriptor.operator == Operator::Compaction || self.has_bounds();
        for (slot, output) in outputs {
            let is_left = |bytes: &[u8]| may_leave_some && bytes.iter().all(|&byte| byte == OUTPUT_POISON);
            let mut elements = output.bytes().chunks(output.dtype().size()).zip(&compared[slot]);
            let stray = elements.position(|(bytes, &is_compared)| !is_compared && !is_left(bytes));
            ensure!(stray.is_none(), "the oracle has nothing for the element {stray:?} of {slot}");
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        let described = || format!("{:?}, forced `{}`", self.descriptor, self.force);
        let operation = self.prepare().with_context(described)?;
        let checked = self.run_prepared(&operation).and_then(|outputs| self.compare(&outputs));
        checked.with_context(|| format!("{}\n{}", described(), operation.explain().unwrap_or_default()))
    }
}
