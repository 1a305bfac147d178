//! How large a buffer can be.

/// Sizes are rounded down to this, so that no driver's padding takes them past a limit.
const GRAIN: u64 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// maxMemoryAllocationSize.
    pub allocation_bytes: u64,
    /// maxBufferSize, and no more than the device's memory.
    pub buffer_bytes: u64,
    /// Whether one buffer can be bound to several allocations, as a sparse one.
    pub can_join: bool,
}

impl Capacity {
    pub fn largest_allocation(&self) -> u64 {
        self.allocation_bytes / GRAIN * GRAIN
    }

    /// Whether some buffers can be made only by joining allocations, and so sparse binding is worth enabling.
    pub fn joins(&self) -> bool {
        self.can_join && self.buffer_bytes > self.allocation_bytes
    }

    pub fn largest_buffer(&self) -> u64 {
        let bytes =
            if self.joins() { self.buffer_bytes } else { self.buffer_bytes.min(self.allocation_bytes) };
        bytes / GRAIN * GRAIN
    }
}
