//! Packs the marked items of a strip together.

use super::bits::Bits;
use crate::Isa;
use crate::strip::with_word;

/// Copies those of `count` items of `size` bytes whose bits are set, of which there are `chosen`.
///
/// # Safety
/// `from` has the items, and `to` has room for the chosen and a cache line more. They do not
/// overlap, and the processor has the instructions.
pub(super) unsafe fn compress(
    isa: Isa,
    size: usize,
    [count, chosen]: [usize; 2],
    bits: &Bits,
    from: *const u8,
    mut to: *mut u8,
) {
    // SAFETY: the caller's promise is passed on, and no bit lies past the items.
    unsafe {
        if chosen == count {
            return to.copy_from_nonoverlapping(from, count * size);
        }
        // Whole words of bits go through registers, unless few are set.
        let suits_registers = matches!(size, 1 | 2 | 4 | 8) && 32 * chosen >= count;
        let (words, mut rest) = (&bits.0[..count / 64], *bits);
        let end = match isa {
            _ if !suits_registers => None,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Some(x86::avx512(size, words, from, to)),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Some(x86::avx2(size, words, from, to)),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Some(neon(size, words, from, to)),
            _ => None,
        };
        if let Some(end) = end {
            if count.is_multiple_of(64) {
                return;
            }
            to = end;
            rest.0[..words.len()].fill(0);
        }
        let mut each = |size: usize| {
            rest.for_each(|at| {
                to.copy_from_nonoverlapping(from.add(at * size), size);
                to = to.add(size);
            });
        };
        match size {
            1 | 2 | 4 | 8 | 16 => with_word!(size, Word => each(size_of::<Word>())),
            _ => each(size),
        }
    }
}

/// Calls `step(bits, from, to)` for each register of `LANES` items, and returns their end.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
unsafe fn by_registers<const SIZE: usize, const LANES: usize>(
    words: &[u64],
    mut from: *const u8,
    mut to: *mut u8,
    step: impl Fn(usize, *const u8, *mut u8),
) -> *mut u8 {
    for word in words {
        for register in 0..64 / LANES {
            let bits = (word >> (register * LANES)) as usize & ((1 << LANES) - 1);
            if (register * LANES * SIZE).is_multiple_of(64) {
                super::line::prefetch_ahead(from);
            }
            step(bits, from, to);
            from = from.wrapping_add(LANES * SIZE);
            to = to.wrapping_add(bits.count_ones() as usize * SIZE);
        }
    }
    to
}

#[cfg(target_arch = "aarch64")]
unsafe fn neon(size: usize, words: &[u64], from: *const u8, to: *mut u8) -> *mut u8 {
    use std::arch::aarch64::*;

    use crate::simd::neon::compress;
    // SAFETY: as for `compress`.
    unsafe {
        match size {
            1 => by_registers::<1, 8>(words, from, to, |bits, from, to| {
                let items = vcombine_u8(vld1_u8(from), vdup_n_u8(0));
                vst1_u8(to, vget_low_u8(compress::<1>(items, bits)));
            }),
            2 => by_registers::<2, 8>(words, from, to, |bits, from, to| {
                vst1q_u8(to, compress::<2>(vld1q_u8(from), bits));
            }),
            4 => by_registers::<4, 4>(words, from, to, |bits, from, to| {
                vst1q_u8(to, compress::<4>(vld1q_u8(from), bits));
            }),
            _ => by_registers::<8, 2>(words, from, to, |bits, from, to| {
                vst1q_u8(to, compress::<8>(vld1q_u8(from), bits));
            }),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::by_registers;

    /// For each byte, the numbers of its set bits, one to a byte.
    static SET_BITS: [u64; 256] = {
        let (mut table, mut byte) = ([0; 256], 1_usize);
        while byte < 256 {
            table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
            byte += 1;
        }
        table
    };

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,popcnt")]
    pub unsafe fn avx512(size: usize, words: &[u64], from: *const u8, to: *mut u8) -> *mut u8 {
        // SAFETY: as for `compress`.
        unsafe {
            match size {
                4 => by_registers::<4, 16>(words, from, to, |bits, from, to| {
                    let items = _mm512_loadu_si512(from.cast());
                    _mm512_storeu_si512(
                        to.cast(),
                        _mm512_mask_compress_epi32(items, bits as u16, items),
                    );
                }),
                8 => by_registers::<8, 8>(words, from, to, |bits, from, to| {
                    let items = _mm512_loadu_si512(from.cast());
                    _mm512_storeu_si512(
                        to.cast(),
                        _mm512_mask_compress_epi64(items, bits as u8, items),
                    );
                }),
                _ => avx2(size, words, from, to),
            }
        }
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub unsafe fn avx2(size: usize, words: &[u64], from: *const u8, to: *mut u8) -> *mut u8 {
        let order = |bits: usize| _mm_cvtsi64_si128(SET_BITS[bits] as i64);
        // Each number `n` becomes the pair `2n, 2n + 1`.
        let halves = |bits| {
            let doubled = _mm_add_epi8(order(bits), order(bits));
            _mm_unpacklo_epi8(doubled, _mm_add_epi8(doubled, _mm_set1_epi8(1)))
        };
        // SAFETY: as for `compress`.
        unsafe {
            let permute = |order, from: *const u8, to: *mut u8| {
                let items = _mm256_loadu_si256(from.cast());
                _mm256_storeu_si256(
                    to.cast(),
                    _mm256_permutevar8x32_epi32(items, _mm256_cvtepu8_epi32(order)),
                );
            };
            match size {
                1 => by_registers::<1, 8>(words, from, to, |bits, from, to| {
                    _mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(from), order(bits)));
                }),
                2 => by_registers::<2, 8>(words, from, to, |bits, from, to| {
                    _mm_storeu_si128(
                        to.cast(),
                        _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), halves(bits)),
                    );
                }),
                4 => by_registers::<4, 8>(words, from, to, |bits, from, to| {
                    permute(order(bits), from, to)
                }),
                _ => by_registers::<8, 4>(words, from, to, |bits, from, to| {
                    permute(halves(bits), from, to)
                }),
            }
        }
    }
}
