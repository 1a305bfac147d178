//! The operator registry: the types, slots and flags that each operator takes.

use vkreduce_api::abi::{VKR_KEEP_DIMS, VKR_PARTIAL, VKR_SCALE, VKR_SELECT_LAST_INDEX, VKR_UPDATE};
use vkreduce_api::{Operator, Slot, Type};

/// What an operator takes.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    types: fn(Type) -> bool,
    optional_slots: &'static [Slot],
    /// The descriptor flags.
    pub flags: u32,
}

impl Entry {
    /// The entry of an operator.
    pub fn of(operator: Operator) -> Self {
        use Operator::*;
        use Slot::{Bias, InvStdDev, Mask, Mean, Residual, Scale, Weights};
        const FUSED: u32 = VKR_KEEP_DIMS | VKR_SCALE | VKR_UPDATE;
        let floats: fn(Type) -> bool = Type::is_float;
        let numbers: fn(Type) -> bool = |dtype| dtype != Type::Bool;
        let partial = if operator.normalizes() { 0 } else { VKR_PARTIAL };
        let entry =
            |types, optional_slots, flags: u32| Self { types, optional_slots, flags: flags | partial };
        match operator {
            Sum | Average => entry(numbers, &[Weights, Scale], FUSED),
            L1 | L2 | Prod | SumSquare => entry(numbers, &[Scale], FUSED),
            Max | Min => entry(|_| true, &[Scale], FUSED),
            LogSumExp | SumExp | LogSum | Lp => entry(floats, &[Scale], FUSED),
            And | Or => entry(|dtype| dtype == Type::Bool, &[], VKR_KEEP_DIMS | VKR_UPDATE),
            ArgMax | ArgMin => entry(numbers, &[], VKR_KEEP_DIMS | VKR_SELECT_LAST_INDEX),
            AverageInvStdDev => entry(floats, &[InvStdDev], VKR_KEEP_DIMS),
            Softmax | LogSoftmax => entry(floats, &[Mask], VKR_SCALE),
            LayerNormalization => entry(floats, &[Residual, Scale, Bias, Slot::Sum, Mean, InvStdDev], 0),
            RMSNormalization => entry(floats, &[Residual, Scale, Bias, Slot::Sum], 0),
            InstanceNormalization | GroupNormalization => entry(floats, &[Scale, Bias], 0),
            Hardmax | MeanVarianceNormalization | LpNormalization => entry(floats, &[], 0),
            _ => entry(|_| false, &[], 0),
        }
    }

    /// The types that the input may have.
    pub fn types(self) -> impl Iterator<Item = Type> {
        Type::ALL.iter().copied().filter(move |&dtype| (self.types)(dtype))
    }

    /// The slots that may have a view.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        [Slot::Input, Slot::Output].into_iter().chain(self.optional_slots.iter().copied())
    }
}
