//! A program with its pipelines and its tables.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;
use vkreduce_api::Result;
use vkreduce_api::abi::Residence;
use vkreduce_program::{Dispatch, Program, Resource};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::fittings::{Fittings, Loan, Spares};
use crate::pipelines::Pipeline;

/// The room for one table: a multiple of any alignment that a device may ask.
const TABLE_BYTES: usize = 4 * Resource::TABLE_WORDS;

/// A program that is ready to be bound.
pub struct Prepared {
    /// Where it was prepared.
    pub context: Arc<Context>,
    pub(crate) dispatches: Vec<Dispatch>,
    /// One for each dispatch.
    pub(crate) pipelines: Vec<Arc<Pipeline>>,
    /// Every table of the program, in order, if it has any.
    tables: Option<Buffer>,
    /// The program's own bytes, if it has any.
    pub(crate) data: Option<Buffer>,
    pub(crate) label: CString,
    spares: Spares,
}

impl Prepared {
    /// Creates the pipelines that the context does not have yet.
    pub fn new(
        context: &Arc<Context>,
        Program { label, dispatches, foreseen, data }: Program,
    ) -> Result<Arc<Self>> {
        let pipelines = context.pipelines.of(&dispatches, &foreseen)?;
        let resources =
            dispatches.iter().flat_map(|dispatch| &dispatch.bindings).map(|binding| &binding.resource);
        let words: Vec<_> = resources
            .filter_map(|resource| if let Resource::Table(words) = resource { Some(words) } else { None })
            .collect();
        let mut tables = None;
        if !words.is_empty() {
            let bytes = (words.len() * TABLE_BYTES) as u64;
            let buffer = tables.insert(Buffer::new(&context.device, bytes, Residence::Shared, "table")?);
            for (room, table) in buffer.mapped()?.chunks_mut(TABLE_BYTES).zip(words) {
                room[..4 * table.len()].copy_from_slice(bytemuck::cast_slice(table));
            }
        }
        let data = (!data.is_empty()).then(|| Buffer::holding(&context.device, &data, "data")).transpose()?;
        let label = CString::new(format!("vkreduce {label}")).unwrap_or_default();
        Ok(Arc::new(Self {
            context: context.clone(),
            dispatches,
            pipelines,
            tables,
            data,
            label,
            spares: Spares::default(),
        }))
    }

    /// Those of one more binding.
    pub(crate) fn lend_fittings(&self) -> Result<Loan> {
        Loan::new(&self.spares, || Fittings::new(&self.context.device, &self.dispatches, &self.pipelines))
    }

    /// Where the program's table with this number is.
    pub(crate) fn table(&self, number: usize) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo {
            buffer: self.tables.as_ref().map(Buffer::raw).unwrap_or_default(),
            offset: (number * TABLE_BYTES) as u64,
            range: TABLE_BYTES as u64,
        }
    }
}
