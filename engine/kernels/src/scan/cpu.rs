//! A scan on the CPU. One thread goes through a segment in order, in float64 or in 64-bit integers.

use vkreduce_api::{Result, Type};
use vkreduce_shaders::scan::Kind;

use super::problem::Scan;
use crate::cpu::Threads;
use crate::expression::along::{INPUT, OUTPUT, SECOND};
use crate::expression::cpu::{BLOCK, Evaluator};
use crate::expression::space::Space;

/// What is kept of the elements so far.
#[derive(Clone, Copy)]
enum State {
    IntegerSum(u64),
    IntegerProduct(u64),
    /// With what its rounding lost.
    Sum {
        value: f64,
        lost: f64,
    },
    /// With a power of two apart, so that a later factor can bring it back into range.
    Product {
        mantissa: f64,
        twos: i64,
    },
}

/// A number as a moderate one and a power of two. Zero, infinity and NaN stay what they are.
fn split(number: f64) -> (f64, i64) {
    const BIAS: i64 = 1023;
    let twos = ((number.to_bits() >> 52 & 0x7ff) as i64 - BIAS).clamp(1 - BIAS, BIAS - 1);
    (number * f64::from_bits(((BIAS - twos) as u64) << 52), twos)
}

impl State {
    #[inline(always)]
    fn with(self, register: u64, real: f64) -> Self {
        match self {
            Self::IntegerSum(total) => Self::IntegerSum(total.wrapping_add(register)),
            Self::IntegerProduct(total) => Self::IntegerProduct(total.wrapping_mul(register)),
            Self::Sum { value, lost } => {
                let sum = value + real;
                let from_element = sum - value;
                Self::Sum {
                    value: sum,
                    lost: lost + ((value - (sum - from_element)) + (real - from_element)),
                }
            }
            Self::Product { mantissa, twos } => {
                let (factor, its_twos) = split(real);
                let (mantissa, more_twos) = split(mantissa * factor);
                Self::Product { mantissa, twos: twos + its_twos + more_twos }
            }
        }
    }

    #[inline(always)]
    fn register(self, dtype: Type) -> u64 {
        let real = match self {
            Self::IntegerSum(total) | Self::IntegerProduct(total) => return total,
            Self::Sum { value, lost } => {
                if lost.is_finite() {
                    value + lost
                } else {
                    value
                }
            }
            Self::Product { mantissa, twos } => {
                // In two steps, each of which is a normal number.
                let twos = twos.clamp(-2000, 2000) as i32;
                mantissa * 2f64.powi(twos / 2) * 2f64.powi(twos - twos / 2)
            }
        };
        if dtype == Type::Float64 { real.to_bits() } else { (real as f32).to_bits().into() }
    }
}

/// A scan that is prepared for the CPU.
pub struct Twin {
    scan: Scan,
    space: Space,
}

impl Twin {
    /// Plans it.
    pub fn new(scan: Scan) -> Self {
        Self { space: scan.along.space(), scan }
    }

    fn segment(&self, evaluator: &Evaluator, segment: u64) {
        let Scan { along, options } = &self.scan;
        let (length, dtype) =
            (evaluator.length_at(along.lengths, segment, along.extent()), evaluator.memory(INPUT).dtype);
        let real_of = |register: u64| {
            if dtype == Type::Float64 {
                f64::from_bits(register)
            } else {
                f32::from_bits(register as u32).into()
            }
        };
        // The offset of a step, and the stride to the next.
        let place = |operand: usize, step: u64| {
            let (index, direction) = if options.is_reversed { (length - 1 - step, -1) } else { (step, 1) };
            (
                evaluator.offset_at(operand, segment) + index as i64 * along.stride(operand),
                direction * along.stride(operand),
            )
        };
        let write = |operand: usize, step: u64, registers: &[u64]| {
            let (offset, stride) = place(operand, step);
            // SAFETY: every call is for steps of the segment, whose memory the evaluator has been promised.
            unsafe { evaluator.memory(operand).write(offset, stride, registers) }
        };
        let mut state = match (options.kind, dtype.is_float()) {
            (Kind::Product, true) => State::Product { mantissa: 1.0, twos: 0 },
            (Kind::Product, false) => State::IntegerProduct(1),
            (Kind::Sum, true) => State::Sum { value: 0.0, lost: 0.0 },
            (Kind::Sum, false) | (Kind::Compaction, _) => State::IntegerSum(0),
        };
        let (mut block, mut count) = ([0; BLOCK], 0);
        for first in (0..length).step_by(BLOCK) {
            let registers = &mut block[..(length - first).min(BLOCK as u64) as usize];
            let (offset, stride) = place(INPUT, first);
            // SAFETY: as for `write`.
            unsafe { evaluator.memory(INPUT).read(offset, stride, registers) };
            if options.kind == Kind::Compaction {
                let found = compact(registers, first, |register| {
                    if dtype.is_float() { real_of(register) != 0.0 } else { register != 0 }
                });
                write(OUTPUT, count, &registers[..found]);
                count += found as u64;
                continue;
            }
            for register in &mut *registers {
                let next = state.with(*register, real_of(*register));
                (*register, state) = (if options.is_exclusive { state } else { next }.register(dtype), next);
            }
            write(OUTPUT, first, registers);
        }
        if options.kind == Kind::Compaction {
            write(SECOND, 0, &[count]);
        }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own segments.
        let evaluator =
            unsafe { Evaluator::new(&self.scan.along.work, &self.space, addresses, threads.level()) };
        let visit = |segment, (): &mut ()| self.segment(&evaluator, segment);
        threads.share_each(self.space.elements(), self.scan.along.extent(), || (), visit)
    }
}

/// Puts the indices of the true elements at the start of a block whose first index is `first`, and counts them.
fn compact(block: &mut [u64], first: u64, is_true: impl Fn(u64) -> bool) -> usize {
    let mut found = 0;
    for at in 0..block.len() {
        let counts = is_true(block[at]);
        block[found] = first + at as u64;
        found += usize::from(counts);
    }
    found
}
