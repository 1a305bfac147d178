//! Preparing operations on a context.

use super::context::Context;
use super::operation::Operation;
use super::owned::{Owned, c_string};
use crate::{Descriptor, Result, Status, abi};

impl Context {
    /// Succeeds if [`Self::prepare`] would accept the descriptor, and otherwise gives the reason.
    pub fn supports(&self, descriptor: &Descriptor) -> Result<()> {
        let plugin = self.plugin();
        // SAFETY: the context is alive and the descriptor is lent for the call; so in the methods below.
        descriptor.lend(|raw| plugin.check(unsafe { (plugin.table().supports)(self.raw(), raw) }))
    }

    /// Checks and plans a descriptor, and creates the pipelines that the context does not have yet.
    pub fn prepare(&self, descriptor: &Descriptor) -> Result<Operation> {
        descriptor.lend(|raw| {
            // SAFETY: as in `supports`.
            self.operation(|out| unsafe { (self.plugin().table().prepare)(self.raw(), raw, out) })
        })
    }

    /// The same for an NNE descriptor, whose `size` is filled in here.
    pub fn prepare_nne(&self, descriptor: abi::NneDescriptor) -> Result<Operation> {
        let raw = abi::NneDescriptor { size: size_of::<abi::NneDescriptor>() as u32, ..descriptor };
        // SAFETY: as in `supports`.
        self.operation(|out| unsafe { (self.plugin().table().prepare_nne)(self.raw(), &raw, out) })
    }

    /// Creates the pipelines for each of `extents` of one axis of the input, ahead of time.
    pub fn warm(
        &self,
        descriptor: &Descriptor,
        axis: i64,
        extents: std::ops::RangeInclusive<u64>,
    ) -> Result<()> {
        let (plugin, (first, last)) = (self.plugin(), extents.into_inner());
        // SAFETY: as in `supports`.
        descriptor
            .lend(|raw| plugin.check(unsafe { (plugin.table().warm)(self.raw(), raw, axis, first, last) }))
    }

    /// Draft: [`Self::prepare`] with some of the planner's choices forced.
    #[doc(hidden)]
    pub fn prepare_forced(&self, descriptor: &Descriptor, settings: &str) -> Result<Operation> {
        let (draft, settings) = (self.plugin().draft()?, c_string(settings)?);
        descriptor.lend(|raw| {
            // SAFETY: as in `supports`.
            self.operation(|out| unsafe { (draft.prepare)(self.raw(), raw, settings.as_ptr(), out) })
        })
    }

    /// Draft: a kernel that measures the device.
    #[doc(hidden)]
    pub fn prepare_probe(&self, kind: &str, bytes: u64) -> Result<Operation> {
        let (draft, kind) = (self.plugin().draft()?, c_string(kind)?);
        // SAFETY: as in `supports`.
        self.operation(|out| unsafe { (draft.prepare_probe)(self.raw(), kind.as_ptr(), bytes, out) })
    }

    pub(super) fn operation(
        &self,
        create: impl FnOnce(*mut *mut abi::Operation) -> Status,
    ) -> Result<Operation> {
        let object = Owned::create(self.plugin(), self.plugin().table().destroy_operation, create)?;
        Ok(Operation { object, context: self.clone() })
    }
}
