//! States as hosts see them: the fields of each result's state in turn, as little-endian words.

use super::accessor::Accessor;
use super::reducer::Reducer;
use super::walk::Span;
use crate::cpu::simd::Scalar;

/// For each field of a state: where it is in an array of states, and where in its bytes.
fn fields<T>(
    reducer: &dyn Reducer<T>,
    segment: usize,
    bytes: usize,
) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let (lanes, count, narrow, mut end) = (reducer.lanes(), reducer.fields(), reducer.narrow_fields(), 0);
    (0..count).map(move |field| {
        let start = end;
        end = bytes.min(start + if narrow >> field & 1 != 0 { 4 } else { size_of::<T>() });
        ((segment / lanes * count + field) * lanes + segment % lanes, start..end)
    })
}

pub fn read<T: Scalar>(reducer: &dyn Reducer<T>, bytes: &[u8], states: &mut [T], segment: usize) {
    for (place, range) in fields(reducer, segment, bytes.len()) {
        let mut word = [0; 8];
        word[..range.len()].copy_from_slice(&bytes[range]);
        states[place] = T::from_word(u64::from_le_bytes(word));
    }
}

pub fn write<T: Scalar>(reducer: &dyn Reducer<T>, states: &[T], segment: usize, bytes: &mut [u8]) {
    bytes.fill(0);
    for (place, range) in fields(reducer, segment, bytes.len()) {
        bytes[range.clone()].copy_from_slice(&states[place].word().to_le_bytes()[..range.len()]);
    }
}

pub fn store<T: Scalar>(reducer: &dyn Reducer<T>, states: &[T], output: &Accessor, segments: &Span) {
    // SAFETY: each segment's state is in the output, and is this task's.
    output.each_state(segments, |segment, bytes| write(reducer, states, segment, unsafe { &mut *bytes }))
}
