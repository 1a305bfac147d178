//! The operator registry: the kernel that each operator runs on, and the types, slots and flags that it takes.

use vkreduce_api::abi::{
    VKR_EXCLUSIVE, VKR_KEEP_DIMS, VKR_PARTIAL, VKR_REVERSE, VKR_SCALE, VKR_SELECT_LAST_INDEX, VKR_SMALLEST,
    VKR_UPDATE, VKR_ZERO_EMPTY_ROWS,
};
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
    /// `None` outside the reduce family.
    pub(crate) kernel: Option<Kernel>,
    types: Types,
    optional_slots: &'static [Slot],
    /// The descriptor flags.
    pub flags: u32,
}

/// `None` for an operator that is missing here.
const fn entry_of(operator: Operator) -> Option<Entry> {
    use Slot::*;
    use Types::{All, Bool, Floats, Numbers};
    const REDUCES: u32 = VKR_KEEP_DIMS | VKR_PARTIAL;
    const FUSES: u32 = REDUCES | VKR_SCALE | VKR_UPDATE;
    const FINDS: u32 = REDUCES | VKR_SELECT_LAST_INDEX;
    const SCALED: &[Slot] = &[Mask, Scale, Lengths, Offsets];
    const WEIGHTED: &[Slot] = &[Weights, Mask, Scale, Lengths, Offsets];
    let (kernel, types, optional_slots, flags): (_, _, &[Slot], _) = match operator {
        Operator::Average => (Some(Kernel::Average), All, WEIGHTED, FUSES),
        Operator::L1 => (Some(Kernel::L1), Numbers, SCALED, FUSES),
        Operator::L2 => (Some(Kernel::L2), Numbers, SCALED, FUSES),
        Operator::LogSumExp => (Some(Kernel::LogSumExp), Floats, SCALED, FUSES),
        Operator::Max => (Some(Kernel::Max), All, SCALED, FUSES),
        Operator::Min => (Some(Kernel::Min), All, SCALED, FUSES),
        Operator::MinMax => (Some(Kernel::MinMax), Numbers, &[Mask, Lengths, Offsets, Maximum], REDUCES),
        Operator::Prod => (Some(Kernel::Prod), Numbers, SCALED, FUSES),
        Operator::Sum => (Some(Kernel::Sum), All, WEIGHTED, FUSES),
        Operator::SumExp => (Some(Kernel::SumExp), Floats, SCALED, FUSES),
        Operator::AverageInvStdDev => {
            (Some(Kernel::AverageInvStdDev), Floats, &[Mask, InvStdDev, Lengths, Offsets], REDUCES)
        }
        Operator::SumSquare => (Some(Kernel::SumSquare), Numbers, SCALED, FUSES),
        Operator::LogSum => (Some(Kernel::LogSum), Floats, WEIGHTED, FUSES),
        Operator::ArgMax => (Some(Kernel::ArgMax), Numbers, &[Mask, Lengths, Offsets, Value], FINDS),
        Operator::ArgMin => (Some(Kernel::ArgMin), Numbers, &[Mask, Lengths, Offsets, Value], FINDS),
        Operator::And => (Some(Kernel::Min), Bool, &[Mask, Lengths, Offsets], REDUCES | VKR_UPDATE),
        Operator::Or => (Some(Kernel::Max), Bool, &[Mask, Lengths, Offsets], REDUCES | VKR_UPDATE),
        Operator::Lp => (Some(Kernel::Lp), Floats, SCALED, FUSES),
        Operator::Softmax => (Some(Kernel::Softmax), Floats, SCALED, VKR_SCALE | VKR_ZERO_EMPTY_ROWS),
        Operator::LogSoftmax => (Some(Kernel::LogSoftmax), Floats, SCALED, VKR_SCALE),
        Operator::Hardmax => (Some(Kernel::Hardmax), Floats, &[], 0),
        Operator::LayerNormalization => {
            (Some(Kernel::LayerNormalization), Floats, &[Residual, Scale, Bias, Sum, Mean, InvStdDev], 0)
        }
        Operator::RMSNormalization => {
            (Some(Kernel::RMSNormalization), Floats, &[Residual, Scale, Bias, Sum], 0)
        }
        Operator::InstanceNormalization => (Some(Kernel::LayerNormalization), Floats, &[Scale, Bias], 0),
        Operator::GroupNormalization => (Some(Kernel::LayerNormalization), Floats, &[Scale, Bias], 0),
        Operator::MeanVarianceNormalization => (Some(Kernel::MeanVarianceNormalization), Floats, &[], 0),
        Operator::LpNormalization => (Some(Kernel::LpNormalization), Floats, &[], 0),
        Operator::TopK => (None, Numbers, &[Indices, Lengths], VKR_SMALLEST),
        Operator::CumSum => (None, All, &[Lengths], VKR_EXCLUSIVE | VKR_REVERSE),
        Operator::CumProd => (None, Numbers, &[Lengths], VKR_EXCLUSIVE | VKR_REVERSE),
        Operator::Compaction => (None, All, &[Count, Lengths], VKR_KEEP_DIMS),
        Operator::Histogram => (None, Numbers, &[Mask, Lengths], VKR_UPDATE),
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

    /// Whether the reduce family runs it.
    pub fn is_a_reduction(self) -> bool {
        self.kernel.is_some()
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
