//! A Softmax of rows that each lie in one tile. With a row's peak known first, each exponential is needed only once.

use fearless_simd::prelude::*;

use super::sums::add_term;
use crate::cpu::simd::{Vector, WIDEST, inlined};
use crate::reduce::cpu::lanes::{Pair, each_pair};
use crate::reduce::cpu::tile::{Strip, Tile};

/// So many vectors of terms are added plainly before they join the compensated sum.
const PLAIN_VECTORS: usize = 8;

/// The vectors of a row.
struct Row<'a, V: Vector> {
    whole: Strip<'a, V>,
    /// It ends with the row, and so may overlap the others.
    last: Strip<'a, V>,
}

impl<'a, V: Vector> Row<'a, V> {
    #[inline(always)]
    fn of(like: V, tile: Tile<'a, V::Scalar>, line: usize) -> Self {
        let length = tile.length();
        Self {
            whole: tile.along(like, line, 0, length / V::LEN),
            last: tile.along(like, line, length - V::LEN, 1),
        }
    }

    /// The peak of each lane.
    #[inline(always)]
    fn peaks(&self) -> V {
        let larger = inlined!(|a: V, b: V| a.max(b));
        self.whole.fold(self.last.get(0), inlined!(|x: V| x), larger, larger)
    }

    /// Stores `term` of each element, and gives the sum of each lane.
    #[inline(always)]
    fn store_terms(&self, term: impl Fn(V) -> V, terms: &mut [V::Scalar]) -> V {
        let (zero, length, count) = (self.whole.like.real(0.0), terms.len(), self.whole.count());
        let mut part = zero;
        if !length.is_multiple_of(V::LEN) {
            // Without this prefetch, a cache line between two rows may get none.
            let last = term(self.last.prefetching().get(0));
            last.store_slice(&mut terms[length - V::LEN..]);
            part = zero.last_lanes(length % V::LEN).select(last, zero);
        }
        let mut sum = [zero; 2];
        for (step, place) in (0..count).zip(terms.chunks_exact_mut(V::LEN)) {
            if step > 0 && step.is_multiple_of(PLAIN_VECTORS) {
                (sum, part) = (add_term(sum, part), zero);
            }
            let own = term(self.whole.prefetching().get(step));
            own.store_slice(place);
            part += own;
        }
        sum[0] + (sum[1] + part)
    }
}

/// A lane for each of up to a vector's count of rows.
#[inline(always)]
fn merge_lanes<V: Vector>(rows: &mut [V], merge: impl Fn(V, V) -> V) -> V {
    each_pair::<V>(
        rows.len(),
        inlined!(|Pair { from: [a, b], to }| rows[to] =
            merge(rows[a].unzip_low(rows[b]), rows[a].unzip_high(rows[b]))),
    );
    rows[0]
}

#[inline(always)]
fn scale<V: Vector>(terms: &mut [V::Scalar], factor: V) {
    // The last vector is read before those that it overlaps are written.
    let start = terms.len() - V::LEN;
    let last = V::from_slice(factor.token(), &terms[start..]) * factor;
    for place in terms.chunks_exact_mut(V::LEN) {
        (V::from_slice(factor.token(), place) * factor).store_slice(place);
    }
    last.store_slice(&mut terms[start..]);
}

/// Normalises the lines of a tile, whose elements are counted in `unit`, into lines without gaps. Each stage goes through
/// several rows, since one short row alone would leave the core waiting for its own results.
#[inline(always)]
pub fn softmax<V: Vector>(tile: Tile<V::Scalar>, unit: V, zero_empty_rows: bool, results: &mut [V::Scalar]) {
    let (zero, length) = (unit.real(0.0), tile.length());
    let mut vectors = [zero; WIDEST];
    for first in (0..tile.lines()).step_by(V::LEN) {
        let rows = &mut vectors[..V::LEN.min(tile.lines() - first)];
        let place = |row: usize| (first + row) * length..(first + row + 1) * length;
        for (row, peaks) in rows.iter_mut().enumerate() {
            *peaks = Row::of(zero, tile, first + row).peaks();
        }
        let mut peaks = merge_lanes(rows, inlined!(|a: V, b: V| a.max(b)));
        if zero_empty_rows {
            peaks = peaks.simd_eq(zero.real(f64::NEG_INFINITY)).select(zero, peaks);
        }
        for (row, sums) in rows.iter_mut().enumerate() {
            let peak = V::splat(zero.token(), peaks[row]);
            let term = inlined!(|x: V| ((x - peak) * unit).decay());
            *sums = Row::of(zero, tile, first + row).store_terms(term, &mut results[place(row)]);
        }
        // An infinite peak has made a NaN of its own term. Only an empty row that is to give zeros has the total 0.
        let totals = merge_lanes(rows, inlined!(|a: V, b: V| a + b));
        let factors = totals.simd_eq(zero).select(zero, zero.real(1.0) / totals);
        for row in 0..rows.len() {
            scale(&mut results[place(row)], V::splat(zero.token(), factors[row]));
        }
    }
}
