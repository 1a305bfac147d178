//! One operator on arrays that fit on the device.

use anyhow::Result;
use vkreduce_api::{Binding, Buffer, Context, Operation, Slot};
use vkreduce_tensor::Array;
use vkreduce_tensor::files::zeros;

/// The outputs that the command gives, in order, with their names.
pub const OUTPUTS: [(Slot, &str); 6] = [
    (Slot::Output, "result"),
    (Slot::InvStdDev, "inv_std_dev"),
    (Slot::Indices, "indices"),
    (Slot::Count, "count"),
    (Slot::Value, "value"),
    (Slot::Maximum, "maximum"),
];

/// An operation with its tensors on the device.
pub struct Job {
    operation: Operation,
    buffers: Vec<(Slot, Buffer)>,
    binding: Binding,
}

impl Job {
    /// `buffers` hold what is read. Those of the outputs are added.
    pub fn new(context: &Context, operation: Operation, mut buffers: Vec<(Slot, Buffer)>) -> Result<Self> {
        let given: Vec<_> = buffers.iter().map(|&(slot, _)| slot).collect();
        // What lies past a length or a count is not written, and is to be 0.
        let leaves_some =
            [Slot::Lengths, Slot::Offsets, Slot::Count].iter().any(|&slot| operation.dtype(slot).is_ok());
        for (slot, _) in OUTPUTS.into_iter().filter(|(slot, _)| !given.contains(slot)) {
            if let Ok(dtype) = operation.dtype(slot) {
                let bytes = Array::bytes_for(dtype, &operation.shape(slot)?)? as u64;
                buffers.push((
                    slot,
                    if leaves_some { context.upload(&zeros(bytes)?) } else { context.allocate(bytes) }?,
                ));
            }
        }
        let binding =
            operation.bind(&buffers.iter().map(|(slot, buffer)| (*slot, buffer)).collect::<Vec<_>>())?;
        Ok(Self { operation, buffers, binding })
    }

    /// Runs it, and gives a line on the device and the rate.
    pub fn run(&self, context: &Context) -> Result<String> {
        let seconds = context.run(&[&self.binding])?.device.as_secs_f64();
        let bytes = self.buffers.iter().map(|(_, buffer)| buffer.bytes()).sum::<u64>() as f64;
        Ok(format!(
            "{}: {:.1} MB in {:.0} us, {:.1} GB/s",
            context.device()?.name,
            bytes / 1e6,
            seconds * 1e6,
            bytes / seconds.max(1e-9) / 1e9
        ))
    }

    /// The inputs are freed first, so that they and the downloads never take memory at once.
    pub fn into_outputs(self) -> Result<Vec<Array>> {
        let Self { operation, mut buffers, binding } = self;
        drop(binding);
        buffers.retain(|(slot, _)| slot.is_written());
        let download = |(slot, buffer): (Slot, Buffer)| {
            Ok(Array::new(operation.dtype(slot)?, operation.shape(slot)?, buffer.download()?)?)
        };
        buffers.into_iter().map(download).collect()
    }
}
