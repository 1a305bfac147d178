//! The operator registry: the kernel that each operator runs on, and the types, slots and flags that it takes.

use vkreduce_api::abi::{VKR_KEEP_DIMS, VKR_PARTIAL, VKR_SCALE, VKR_SELECT_LAST_INDEX, VKR_UPDATE};
use vkreduce_api::{Operator, Slot, Type};
use vkreduce_shaders::reduce::Kernel;

/// The types that an input may have.
#[derive(Clone, Copy, Debug)]
enum Types {
    Floats,
    /// Floats and integers.
    Numbers,
    Bool,
    All,
}

/// What an operator takes.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub(crate) kernel: Kernel,
    types: Types,
    optional_slots: &'static [Slot],
    /// The descriptor flags.
    pub flags: u32,
}

/// `None` for an operator that is missing here.
const fn entry_of(operator: Operator) -> Option<Entry> {
    use Slot::{Bias, InvStdDev, Mask, Mean, Residual, Scale, Sum, Weights};
    use Types::{All, Bool, Floats, Numbers};
    const REDUCES: u32 = VKR_KEEP_DIMS | VKR_PARTIAL;
    const FUSES: u32 = REDUCES | VKR_SCALE | VKR_UPDATE;
    let (kernel, types, optional_slots, flags): (_, _, &[Slot], _) = match operator {
        Operator::Average => (Kernel::Average, Numbers, &[Weights, Scale], FUSES),
        Operator::L1 => (Kernel::L1, Numbers, &[Scale], FUSES),
        Operator::L2 => (Kernel::L2, Numbers, &[Scale], FUSES),
        Operator::LogSumExp => (Kernel::LogSumExp, Floats, &[Scale], FUSES),
        Operator::Max => (Kernel::Max, All, &[Scale], FUSES),
        Operator::Min => (Kernel::Min, All, &[Scale], FUSES),
        Operator::Prod => (Kernel::Prod, Numbers, &[Scale], FUSES),
        Operator::Sum => (Kernel::Sum, Numbers, &[Weights, Scale], FUSES),
        Operator::SumExp => (Kernel::SumExp, Floats, &[Scale], FUSES),
        Operator::AverageInvStdDev => (Kernel::AverageInvStdDev, Floats, &[InvStdDev], REDUCES),
        Operator::SumSquare => (Kernel::SumSquare, Numbers, &[Scale], FUSES),
        Operator::LogSum => (Kernel::LogSum, Floats, &[Scale], FUSES),
        Operator::ArgMax => (Kernel::ArgMax, Numbers, &[], REDUCES | VKR_SELECT_LAST_INDEX),
        Operator::ArgMin => (Kernel::ArgMin, Numbers, &[], REDUCES | VKR_SELECT_LAST_INDEX),
        Operator::And => (Kernel::Min, Bool, &[], REDUCES | VKR_UPDATE),
        Operator::Or => (Kernel::Max, Bool, &[], REDUCES | VKR_UPDATE),
        Operator::Lp => (Kernel::Lp, Floats, &[Scale], FUSES),
        Operator::Softmax => (Kernel::Softmax, Floats, &[Mask], VKR_SCALE),
        Operator::LogSoftmax => (Kernel::LogSoftmax, Floats, &[Mask], VKR_SCALE),
        Operator::Hardmax => (Kernel::Hardmax, Floats, &[], 0),
        Operator::LayerNormalization => {
            (Kernel::LayerNormalization, Floats, &[Residual, Scale, Bias, Sum, Mean, InvStdDev], 0)
        }
        Operator::RMSNormalization => (Kernel::RMSNormalization, Floats, &[Residual, Scale, Bias, Sum], 0),
        Operator::InstanceNormalization => (Kernel::LayerNormalization, Floats, &[Scale, Bias], 0),
        Operator::GroupNormalization => (Kernel::LayerNormalization, Floats, &[Scale, Bias], 0),
        Operator::MeanVarianceNormalization => (Kernel::MeanVarianceNormalization, Floats, &[], 0),
        Operator::LpNormalization => (Kernel::LpNormalization, Floats, &[], 0),
        _ => return None,
    };
    Some(Entry { kernel, types, optional_slots, flags })
}

/// By the operators' numbers. [`Operator`] is `non_exhaustive`, so the match above needs its wildcard; building this
/// table is what fails to compile when an operator has no arm there.
const ENTRIES: [Entry; Operator::ALL.len()] = {
    let mut entries = [entry_of(Operator::Sum).unwrap(); Operator::ALL.len()];
    let mut number = 0;
    while number < entries.len() {
        entries[number] = entry_of(Operator::ALL[number]).expect("an operator has no arm in `entry_of`");
        number += 1;
    }
    entries
};

impl Entry {
    /// The entry of an operator.
    pub fn of(operator: Operator) -> Self {
        ENTRIES[operator as usize]
    }

    /// The types that the input may have.
    pub fn types(self) -> impl Iterator<Item = Type> {
        Type::ALL.iter().copied().filter(move |&dtype| match self.types {
            Types::Floats => dtype.is_float(),
            Types::Numbers => dtype != Type::Bool,
            Types::Bool => dtype == Type::Bool,
            Types::All => true,
        })
    }

    /// The slots that may have a view.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        [Slot::Input, Slot::Output].into_iter().chain(self.optional_slots.iter().copied())
    }
}
