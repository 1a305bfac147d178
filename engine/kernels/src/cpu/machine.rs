//! What portable SIMD does not offer: float16 conversions in line, and stores that bypass the cache.
//! Other architectures have plain stand-ins, and get NEON's conversions through the `half` crate.

pub use implementation::*;

#[cfg(target_arch = "x86_64")]
mod implementation {
    use std::arch::x86_64::*;

    use crate::cpu::simd::Level;

    /// Visits vectors of 8, of which the last overlaps the one before. False where that cannot be done.
    #[inline(always)]
    fn by_eights(level: Level, length: usize, mut convert: impl FnMut(usize)) -> bool {
        #[target_feature(enable = "avx,f16c")]
        fn run(length: usize, convert: &mut impl FnMut(usize)) {
            for at in (0..length / 8).map(|vector| 8 * vector) {
                convert(at);
            }
            convert(length - 8);
        }
        let able = length >= 8 && !matches!(level, Level::Baseline(_));
        if able {
            // SAFETY: every level above the baseline has F16C.
            unsafe { run(length, &mut convert) }
        }
        able
    }

    pub fn widen_halves(level: Level, bytes: &[u8], values: &mut [f32]) -> bool {
        let (from, to, length) = (bytes.as_ptr(), values.as_mut_ptr(), values.len().min(bytes.len() / 2));
        // SAFETY: each vector is inside both slices, and the level has F16C.
        by_eights(
            level,
            length,
            #[inline(always)]
            move |at| unsafe {
                _mm256_storeu_ps(to.add(at), _mm256_cvtph_ps(_mm_loadu_si128(from.add(2 * at).cast())))
            },
        )
    }

    pub fn narrow_to_halves(level: Level, values: &[f32], bytes: &mut [u8]) -> bool {
        let (from, to, length) = (values.as_ptr(), bytes.as_mut_ptr(), values.len().min(bytes.len() / 2));
        // SAFETY: as above.
        by_eights(
            level,
            length,
            #[inline(always)]
            move |at| unsafe {
                let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from.add(at)));
                _mm_storeu_si128(to.add(2 * at).cast(), halves)
            },
        )
    }

    /// Copies without first reading the destination's cache lines. Call [`end_streams`] before anything reads them.
    pub fn stream(level: Level, from: &[u8], to: &mut [u8]) {
        // A line in one store takes a tenth off the time of a softmax.
        #[target_feature(enable = "avx512f")]
        fn whole_lines(from: &[u8], to: &mut [u8]) {
            for (from, to) in from.chunks_exact(64).zip(to.chunks_exact_mut(64)) {
                // SAFETY: both are 64 bytes, and `to` is aligned.
                unsafe {
                    _mm512_stream_si512(to.as_mut_ptr().cast(), _mm512_loadu_si512(from.as_ptr().cast()))
                }
            }
        }
        let head = to.as_ptr().align_offset(64).min(to.len());
        let tail = head + (to.len() - head) / 64 * 64;
        to[..head].copy_from_slice(&from[..head]);
        to[tail..].copy_from_slice(&from[tail..]);
        let (from, to) = (&from[head..tail], &mut to[head..tail]);
        if matches!(level, Level::Avx512(_)) {
            // SAFETY: the level has it.
            return unsafe { whole_lines(from, to) };
        }
        for (from, to) in from.chunks_exact(16).zip(to.chunks_exact_mut(16)) {
            // SAFETY: both are 16 bytes, and `to` is aligned.
            unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast())) }
        }
    }

    pub fn end_streams() {
        // SAFETY: SSE is part of the architecture.
        unsafe { _mm_sfence() }
    }

    /// How far ahead a loop that only reads should prefetch, rather than a whole tile. This takes a tenth off the time of
    /// a sum on a Zen 1 core, and a fiftieth on a Zen 5 core, which has more cache misses in flight.
    pub fn near_prefetch_bytes(level: Level) -> usize {
        if matches!(level, Level::Avx512(_)) { 4096 } else { 768 }
    }

    /// Whether long columns of wide elements are read faster with no prefetch of ours. Not so on a Zen 5 core, which has
    /// AVX-512: there they take a quarter longer without it.
    pub fn follows_columns_alone(level: Level) -> bool {
        !matches!(level, Level::Avx512(_))
    }

    /// Asks for a cache line. Any address will do.
    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod implementation {
    use crate::cpu::simd::Level;

    pub fn widen_halves(_: Level, _: &[u8], _: &mut [f32]) -> bool {
        false
    }

    pub fn narrow_to_halves(_: Level, _: &[f32], _: &mut [u8]) -> bool {
        false
    }

    pub fn stream(_: Level, from: &[u8], to: &mut [u8]) {
        to.copy_from_slice(from);
    }

    pub fn end_streams() {}

    pub fn near_prefetch_bytes(_: Level) -> usize {
        0
    }

    pub fn follows_columns_alone(_: Level) -> bool {
        true
    }

    pub fn prefetch(_: *const u8) {}
}
