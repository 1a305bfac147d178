//! What the scheduler asks the encoder for.

use vkreduce_shaders::interface::FROM_PARTIALS;

use super::order::Order;

/// A way to run the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub order: Order,
    /// A FROM constant.
    pub source: u32,
    /// Slots a thread.
    pub slots: u64,
    pub to_partials: bool,
    /// Whether the last workgroup to finish a chunk merges them all.
    pub last_merges: bool,
    /// The shaders' option SLOTS_ADJOIN, which all the passes of a plan agree on.
    pub slots_adjoin: bool,
    /// As in [`Push`].
    pub partials: u64,
    pub partial: u64,
}

impl Pass {
    pub fn kept_lanes(&self) -> u64 {
        let Order { threads, digits, .. } = self.order;
        match self.order.lanes() {
            1 => threads,
            _ => threads / digits.iter().product::<u64>() * digits[0] * digits[2],
        }
    }

    pub fn is_merged(&self) -> bool {
        self.source == FROM_PARTIALS && self.partial < self.partials
    }

    pub fn slots_per_group(&self) -> u64 {
        self.kept_lanes() * self.slots
    }
}
