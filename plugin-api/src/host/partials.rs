//! Merging and finishing partial states, as [`abi::Partials`] describes.

use super::Plugin;
use super::operation::slices;
use crate::{Descriptor, Error, Result, Slot, abi};

impl Plugin {
    fn partials(&self) -> Result<abi::Partials> {
        // SAFETY: that name stands for that table.
        unsafe { self.extension(abi::VKR_EXTENSION_PARTIALS) }
    }

    /// Merges `other` into `states`. `offset` is the number of reduced elements that come before its piece.
    pub fn merge_states(
        &self,
        whole: &Descriptor,
        states: &mut [u8],
        other: &[u8],
        offset: u64,
    ) -> Result<()> {
        let (merge, bytes) = (self.partials()?.merge, states.len());
        if other.len() != bytes {
            return Err(Error::invalid(format!("cannot merge {} bytes of states into {bytes}", other.len())));
        }
        whole.lend(|raw| {
            // SAFETY: all is lent for the call.
            self.check(unsafe {
                merge(raw, states.as_mut_ptr().cast(), other.as_ptr().cast(), bytes as u64, offset)
            })
        })
    }

    /// Turns the merged states into results. `inputs` has the Scale, if the descriptor has one.
    pub fn finish_states(
        &self,
        whole: &Descriptor,
        states: &[u8],
        inputs: &[(Slot, &[u8])],
        outputs: &mut [(Slot, &mut [u8])],
    ) -> Result<()> {
        let (finish, memories) = (self.partials()?.finish, slices(inputs, outputs)?);
        whole.lend(|raw| {
            // SAFETY: all is lent for the call.
            self.check(unsafe {
                finish(
                    raw,
                    states.as_ptr().cast(),
                    states.len() as u64,
                    memories.as_ptr(),
                    memories.len() as u32,
                )
            })
        })
    }
}
