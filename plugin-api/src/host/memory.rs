//! Memory that the host owns.

use crate::abi::{self, Versioned};

/// A host's own memory, as raw handles. The fields are those of [`abi::Memory`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum HostMemory {
    Buffer { handle: u64, offset: u64, bytes: u64 },
    Image { view: u64, layout: u32, width: u32, height: u32 },
    Pointer { address: *mut u8, bytes: u64 },
}

impl HostMemory {
    pub(super) fn to_abi(self, slot: u32) -> abi::Memory {
        let blank = abi::Memory { slot, ..abi::Memory::blank() };
        match self {
            Self::Buffer { handle, offset, bytes } => abi::Memory { handle, offset, bytes, ..blank },
            Self::Image { view: handle, layout: image_layout, width, height } => abi::Memory {
                kind: abi::MemoryKind::Image as u32,
                handle,
                image_layout,
                width,
                height,
                ..blank
            },
            Self::Pointer { address, bytes } => {
                abi::Memory { kind: abi::MemoryKind::Host as u32, handle: address as u64, bytes, ..blank }
            }
        }
    }
}
