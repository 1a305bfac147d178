//! What happens to each element of a tile before an operator, or after it. Results go into lines without gaps.

use super::tile::Tile;
use crate::cpu::simd::{Level, Scalar, WIDEST, vectorized, with_token};

/// Sets each of `results` to `make` of what it holds and of its like in two tiles.
#[inline(always)]
pub fn combine<T: Scalar>(
    level: Level,
    results: &mut [T],
    a: Tile<T>,
    b: Tile<T>,
    make: impl Fn(T, T, T) -> T + Copy,
) {
    with_token!(level, simd => vectorized!(simd, {
        for (line, results) in results.chunks_exact_mut(a.length()).take(a.lines()).enumerate() {
            let ((results, last), (a, last_a), (b, last_b)) =
                (results.as_chunks_mut::<WIDEST>(), a.line(line).as_chunks::<WIDEST>(), b.line(line).as_chunks::<WIDEST>());
            // Arrays by value are vectorised without a check for overlap, which a short line could not pay for.
            for ((results, &a), &b) in results.iter_mut().zip(a).zip(b) {
                let mut values = *results;
                for lane in 0..WIDEST {
                    values[lane] = make(values[lane], a[lane], b[lane]);
                }
                *results = values;
                // This keeps the compiler from vectorising across the arrays too, by AVX-512's slow gathers and scatters.
                std::hint::black_box(());
            }
            for ((result, &a), &b) in last.iter_mut().zip(last_a).zip(last_b) {
                *result = make(*result, a, b);
            }
        }
    }))
}

pub fn wrapping_add<T: Scalar>(a: T, b: T) -> T {
    T::from_word(a.word().wrapping_add(b.word()))
}

pub fn wrapping_mul<T: Scalar>(a: T, b: T) -> T {
    T::from_word(a.word().wrapping_mul(b.word()))
}

pub fn log_add<T: Scalar>(a: T, b: T) -> T {
    let (a, b) = (a.real(), b.real());
    T::of(if a == b { a + std::f64::consts::LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() })
}
