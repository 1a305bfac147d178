//! Merges the lanes of several rows at once, which takes far fewer shuffles than one row at a time.

use crate::cpu::simd::Vector;

/// One merge of the tree. The even lanes of the vectors `from` merge with their odd lanes, into the vector `to`.
pub struct Pair {
    pub from: [usize; 2],
    pub to: usize,
}

/// Visits the merges that turn a vector for each row into a lane for each, in order, in the first vectors.
/// Each merges neighbouring lanes, so a row's tree is the same at any place.
#[inline(always)]
pub fn each_pair<V: Vector>(rows: usize, mut merge: impl FnMut(Pair)) {
    let mut vectors = rows;
    for _ in 0..V::LEN.ilog2() {
        for to in 0..vectors.div_ceil(2) {
            merge(Pair { from: [2 * to, (2 * to + 1).min(vectors - 1)], to });
        }
        vectors = vectors.div_ceil(2);
    }
}
