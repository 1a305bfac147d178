//! Binding memory to a prepared model.

use super::buffer::Buffer;
use super::memory::HostMemory;
use super::operation::{Binding, Operation};
use crate::abi::VKR_SLOT_FIRST_OUTPUT;
use crate::{Error, Result, Slot, Type};

/// The type and the shape of an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct TensorInfo {
    pub dtype: Type,
    pub shape: Vec<i64>,
}

impl TensorInfo {
    /// The bytes of its elements. A Vulkan buffer for it needs that rounded up to a multiple of 4.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().product::<i64>() as u64 * self.dtype.size() as u64
    }
}

/// A model that is planned for some inputs. Memory is given for those in the order in which they were named.
pub struct PreparedModel {
    operation: Operation,
    input_slots: Vec<u32>,
    outputs: Vec<TensorInfo>,
    scratch_bytes: u64,
}

impl PreparedModel {
    pub(super) fn new(operation: Operation, input_slots: Vec<u32>, outputs: u32) -> Result<Self> {
        let output = |number| {
            let info = operation.info_of(VKR_SLOT_FIRST_OUTPUT + number)?;
            let dtype = Type::from_repr(info.dtype);
            let dtype = dtype.ok_or_else(|| {
                Error::unsupported(format!("the plugin gave the unknown type {}", info.dtype))
            })?;
            Ok(TensorInfo { dtype, shape: info.shape.into_iter().take(info.rank as usize).collect() })
        };
        let (outputs, scratch_bytes) =
            ((0..outputs).map(output).collect::<Result<_>>()?, operation.bytes(Slot::Scratch)?);
        Ok(Self { operation, input_slots, outputs, scratch_bytes })
    }

    /// In the model's order.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.outputs
    }

    /// The working memory that a run needs. With 0, none need be bound.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// The slots of so many inputs and outputs, and then that of the scratch.
    fn slots(&self, inputs: usize, outputs: usize) -> Result<impl Iterator<Item = u32>> {
        let wanted = (self.input_slots.len(), self.outputs.len());
        if (inputs, outputs) != wanted {
            let message = format!(
                "there is memory for {inputs} inputs and {outputs} outputs, and the model has {wanted:?}"
            );
            return Err(Error::invalid(message));
        }
        Ok(self
            .input_slots
            .iter()
            .copied()
            .chain((VKR_SLOT_FIRST_OUTPUT..).take(outputs))
            .chain([Slot::Scratch as u32]))
    }

    /// Binds the plugin's own buffers, and allocates the scratch.
    pub fn bind(&self, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<Binding> {
        let (context, slots) = (&self.operation.context, self.slots(inputs.len(), outputs.len())?);
        let mut held: Vec<_> = inputs.iter().chain(outputs).map(|&buffer| buffer.clone()).collect();
        held.extend((self.scratch_bytes > 0).then(|| context.allocate(self.scratch_bytes)).transpose()?);
        let memories = held
            .iter()
            .zip(slots)
            .map(|(buffer, slot)| buffer.memory(context, slot, "a tensor of the model"));
        // SAFETY: the buffers are this context's, and the binding holds them.
        unsafe { self.operation.bind_abi(&memories.collect::<Result<Vec<_>>>()?, held) }
    }

    /// Binds the host's own buffers or pointers.
    ///
    /// # Safety
    /// They belong to the context's device, are as described, and outlive the work that is recorded.
    pub unsafe fn bind_host(
        &self,
        inputs: &[HostMemory],
        outputs: &[HostMemory],
        scratch: Option<HostMemory>,
    ) -> Result<Binding> {
        let all = inputs.iter().chain(outputs).chain(&scratch).zip(self.slots(inputs.len(), outputs.len())?);
        // SAFETY: by the caller's promise.
        unsafe {
            self.operation
                .bind_abi(&Vec::from_iter(all.map(|(memory, slot)| memory.to_abi(slot))), Vec::new())
        }
    }

    /// Draft: the steps and the memory, as text for people.
    #[doc(hidden)]
    pub fn explain(&self) -> Result<String> {
        self.operation.explain()
    }
}
