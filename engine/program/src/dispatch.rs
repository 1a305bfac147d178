//! A program: dispatches, and the memory that each reads and writes.

use std::collections::BTreeSet;
use std::ops::Range;

use vkreduce_shaders::{Shader, TexelFormat};

use crate::words::Words;

/// A binding starts on a multiple of this, the most that a device may ask.
pub const BINDING_ALIGNMENT: u64 = 256;

/// All that a pipeline is made from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PipelineKey {
    /// The stored module.
    pub shader: Shader,
    /// Word N is the value of the specialization constant with the id N.
    pub constants: Words,
    /// The format of its storage image, if it has one.
    pub texel_format: Option<TexelFormat>,
    /// The subgroup size that it counts on, or 0 if it uses no subgroups.
    pub subgroup_size: u32,
}

/// One of the buffers or images that a program is bound to. Whoever plans the program numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MemoryId(pub u32);

impl MemoryId {
    /// The program's own [`Program::data`], which nobody binds.
    pub const DATA: Self = Self(u32::MAX);
}

/// What a dispatch does with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads.
    Read,
    /// It writes, and may read too.
    Write,
}

/// What a shader finds at one of its bindings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resource {
    /// A storage buffer.
    Buffer {
        /// Which.
        memory: MemoryId,
        /// The part that the shader sees. It is not empty, and starts on a multiple of [`BINDING_ALIGNMENT`].
        bytes: Range<u64>,
        /// What the shader does with it.
        access: Access,
    },
    /// A whole image: a sampled one that is read, or a storage one that is written.
    Image {
        /// Which.
        memory: MemoryId,
        /// What the shader does with it.
        access: Access,
    },
    /// A uniform buffer with these words, for what does not fit in push constants. At most [`Self::TABLE_WORDS`].
    Table(Vec<u32>),
    /// A storage buffer of words that are zero when the dispatch starts, and that it must leave zero. The host's
    /// scratch cannot serve, since it may hold anything.
    Counters {
        /// How many.
        words: u64,
    },
    /// A storage buffer of one word, which the shader sets to say this. A run that is waited for then fails with it.
    Report(String),
}

impl Resource {
    /// The size of the uniform block that a shader declares for a table.
    pub const TABLE_WORDS: usize = vkreduce_shaders::TABLE_WORDS;

    /// Whether it counts against [`crate::Limits::storage_buffers`].
    pub fn is_storage_buffer(&self) -> bool {
        matches!(self, Self::Buffer { .. } | Self::Counters { .. } | Self::Report(_))
    }
}

/// A resource at a binding of descriptor set 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// As in the shader's `layout(binding = ...)`.
    pub number: u32,
    /// What is there.
    pub resource: Resource,
}

/// One vkCmdDispatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// What it runs.
    pub pipeline: PipelineKey,
    /// The shader's push constants: at most 128 bytes, and as many for every dispatch of that shader.
    pub push: Vec<u8>,
    /// Everything that the specialized shader reaches.
    pub bindings: Vec<Binding>,
    /// Workgroups along x, y and z.
    pub grid: [u32; 3],
    /// The [effort](crate::effort) of its arithmetic, or 0 where that is in proportion to its memory.
    pub arithmetic: u64,
}

/// Dispatches that take effect as if each began when the one before had ended.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// What debuggers call it.
    pub label: String,
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// Dispatches that it does not run, but that a program like it will soon. Their pipelines are created with its own.
    pub foreseen: Vec<Dispatch>,
    /// A few bytes that they read.
    pub data: Vec<u8>,
}

impl Program {
    /// Those of the host's memories that it has a buffer in.
    pub fn memories(&self) -> BTreeSet<MemoryId> {
        let memory_of = |binding: &Binding| match binding.resource {
            Resource::Buffer { memory, .. } if memory != MemoryId::DATA => Some(memory),
            _ => None,
        };
        self.dispatches.iter().flat_map(|dispatch| &dispatch.bindings).filter_map(memory_of).collect()
    }
}
