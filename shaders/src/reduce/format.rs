//! What a shader knows of one operand, as one word of its constants.

use vkreduce_api::Type;

use crate::declare::{Constant, numbers};

numbers! {
    fn format_bits {
        /// The bits that hold the element type; 0 for an operand that is not there.
        TYPE_BITS = 0x1f;
        /// [`Format::along_kept`].
        ALONG_KEPT = 1 << 5;
        /// [`Format::along_reduced`].
        ALONG_REDUCED = 1 << 6;
        /// [`VectorForm::Strided`].
        STRIDED = 1 << 7;
        /// [`VectorForm::Wide`].
        WIDE = 1 << 8;
        /// [`Format::packed`].
        PACKED = 1 << 9;
        /// [`Format::lone`].
        LONE = 1 << 10;
        /// [`Format::one_channel`].
        ONE_CHANNEL = 1 << 11;
        /// [`Format::unbound`].
        UNBOUND = 1 << 12;
        /// Where [`Format::entry`] starts.
        ENTRY_SHIFT = 16;
    }
}

/// How the components of a vector lie in an operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum VectorForm {
    /// They are all one element.
    #[default]
    Single,
    /// They are apart, by a stride that the table has.
    Strided,
    /// They lie together, aligned for pieces of up to 16 bytes.
    Wide,
}

/// An operand's type and layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    /// `None` for an operand that is not there.
    pub dtype: Option<Type>,
    /// The table has its strides along the kept axes.
    pub along_kept: bool,
    /// The table has its strides along the reduced axes.
    pub along_reduced: bool,
    /// How a vector lies in it.
    pub vector: VectorForm,
    /// Its channels are packed by four, and the table has the stride of a pack.
    pub packed: bool,
    /// It is an output with one channel, which three elements of padding follow.
    pub lone: bool,
    /// It is an image with one channel, not four.
    pub one_channel: bool,
    /// It has no memory, because it is empty or only an empty reduction reads it.
    pub unbound: bool,
    /// Where its entry starts in the table.
    pub entry: u32,
}

impl Constant for Format {
    fn append_to(&self, words: &mut Vec<u32>) {
        let flags = [
            (self.along_kept, ALONG_KEPT),
            (self.along_reduced, ALONG_REDUCED),
            (self.vector == VectorForm::Strided, STRIDED),
            (self.vector == VectorForm::Wide, WIDE),
            (self.packed, PACKED),
            (self.lone, LONE),
            (self.one_channel, ONE_CHANNEL),
            (self.unbound, UNBOUND),
        ];
        let flags: u32 = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, bit)| bit).sum();
        words.push(self.dtype.map_or(0, |dtype| dtype as u32) | flags | self.entry << ENTRY_SHIFT);
    }
}

pub(super) fn defines() -> Vec<(String, u32)> {
    format_bits()
}
