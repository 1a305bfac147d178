//! A scan on the CPU. One thread goes through a segment in order, in float64 or in 64-bit integers.

use vkreduce_api::{Result, Type};

use super::problem::{INPUT, OUTPUT, Scan};
use crate::cpu::Threads;
use crate::expression::cpu::{BLOCK, Evaluator};
use crate::expression::space::Space;

/// The elements of a task: enough to be worth waking a thread for.
const TASK: u64 = 1 << 14;

/// What is kept of the elements so far.
#[derive(Clone, Copy)]
enum State {
    Integer(u64),
    /// With what its rounding lost.
    Real {
        value: f64,
        lost: f64,
    },
}

/// A scan that is prepared for the CPU.
pub struct Twin {
    scan: Scan,
    space: Space,
}

impl Twin {
    /// Plans it.
    pub fn new(scan: Scan) -> Self {
        Self { space: scan.space(), scan }
    }

    fn dtype(&self) -> Type {
        self.scan.work.operands[INPUT].dtype
    }

    fn with(&self, state: State, register: u64) -> State {
        let element = if self.dtype() == Type::Float64 {
            f64::from_bits(register)
        } else {
            f32::from_bits(register as u32).into()
        };
        match (state, self.scan.options.multiplies) {
            (State::Integer(total), false) => State::Integer(total.wrapping_add(register)),
            (State::Integer(total), true) => State::Integer(total.wrapping_mul(register)),
            (State::Real { value, lost }, true) => State::Real { value: value * element, lost },
            (State::Real { value, lost }, false) => {
                let sum = value + element;
                let from_element = sum - value;
                State::Real {
                    value: sum,
                    lost: lost + (value - (sum - from_element)) + (element - from_element),
                }
            }
        }
    }

    fn register_of(&self, state: State) -> u64 {
        match state {
            State::Integer(total) => total,
            State::Real { value, lost } => {
                let real = if lost.is_finite() && lost != 0.0 { value + lost } else { value };
                if self.dtype() == Type::Float64 { real.to_bits() } else { (real as f32).to_bits().into() }
            }
        }
    }

    fn segment(&self, evaluator: &Evaluator, segment: u64) {
        let (along, identity) = (&self.space.uncut[0], self.scan.options.multiplies);
        let mut state = if self.dtype().is_float() {
            State::Real { value: identity.into(), lost: 0.0 }
        } else {
            State::Integer(identity.into())
        };
        for first in (0..along.extent).step_by(BLOCK) {
            let registers = &mut [0; BLOCK][..(along.extent - first).min(BLOCK as u64) as usize];
            let offset_of = |operand: usize| {
                evaluator.offset_at(operand, segment) + first as i64 * along.strides[operand]
            };
            // SAFETY: the block is inside the segment, whose memory the evaluator has been promised.
            unsafe { evaluator.memory(INPUT).read(offset_of(INPUT), along.strides[INPUT], registers) };
            for register in &mut *registers {
                let next = self.with(state, *register);
                (*register, state) =
                    (self.register_of(if self.scan.options.is_exclusive { state } else { next }), next);
            }
            // SAFETY: as above.
            unsafe { evaluator.memory(OUTPUT).write(offset_of(OUTPUT), along.strides[OUTPUT], registers) };
        }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own segments.
        let evaluator = unsafe { Evaluator::new(&self.scan.work, &self.space, addresses) };
        let (segments, each) = (self.space.elements(), TASK.div_ceil(self.space.uncut[0].extent));
        threads.share(
            segments.div_ceil(each),
            || (),
            |task, ()| {
                (task * each..segments.min((task + 1) * each))
                    .for_each(|segment| self.segment(&evaluator, segment));
            },
        )
    }
}
