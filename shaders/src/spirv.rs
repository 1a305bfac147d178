//! The two edits that are made to compiled SPIR-V.

const HEADER_WORDS: usize = 5;

/// Each instruction's position and opcode.
fn instructions(words: &[u32]) -> impl Iterator<Item = (usize, u32)> {
    let next = |&at: &usize| Some(at + (words[at] >> 16).max(1) as usize).filter(|&next| next < words.len());
    std::iter::successors(Some(HEADER_WORDS), next).map(|at| (at, words[at] & 0xffff))
}

/// Marks all floating-point arithmetic NoContraction, as if every variable were `precise`. Compensated sums need
/// that, and so does batch invariance: a driver could otherwise fuse or reorder differently in each pipeline.
pub fn forbid_contraction(words: &mut Vec<u32>) {
    const EXT_INST: u32 = 12;
    const DECORATE: u32 = 71;
    const FMA: u32 = 50;
    const NO_CONTRACTION: u32 = 42;
    const ADD_SUB_MUL_DIV: [u32; 4] = [129, 131, 133, 136];
    let decorations: Vec<u32> = instructions(words)
        .filter(|&(at, opcode)| {
            ADD_SUB_MUL_DIV.contains(&opcode) || opcode == EXT_INST && words[at + 4] == FMA
        })
        .flat_map(|(at, _)| [3 << 16 | DECORATE, words[at + 2], NO_CONTRACTION])
        .collect();
    let first = instructions(words).find(|&(_, opcode)| opcode == DECORATE);
    if let Some((at, _)) = first {
        words.splice(at..at, decorations);
    }
}

/// The texel format of an output image. Vulkan's baseline has the module name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TexelFormat {
    Rgba32f = 1,
    Rgba16f = 2,
    Rgba8 = 4,
}

/// Gives the module's storage image another format.
pub fn set_texel_format(words: &mut [u32], format: TexelFormat) {
    const TYPE_IMAGE: u32 = 25;
    const STORAGE: u32 = 2;
    let image = instructions(words).find(|&(at, opcode)| opcode == TYPE_IMAGE && words[at + 7] == STORAGE);
    if let Some((at, _)) = image {
        words[at + 8] = format as u32;
    }
}
