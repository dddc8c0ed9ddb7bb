//! Sorts what fits the network, whose words are 32 bits.
//!
//! Wide or tagged ranks are stood in for by *codes*. A code has the highest bits in which the ranks
//! differ, and a position, which keeps ties in order and says where to fetch the rest.

use std::mem::MaybeUninit;
use std::slice;

use super::lanes::{Lanes, POSITION_BITS, Registers, Word};
use super::network::{capacity, sort_each};
use super::partition::Part;
use crate::simd::vectorised;

const RANK_BITS: u32 = u32::BITS - POSITION_BITS;
const POSITIONS: usize = 1 << POSITION_BITS;

/// Sorts each of the consecutive sequences of these lengths that make up a part.
///
/// # Safety
/// The processor has `S`. The part is valid and fits the network, and there are no more sequences
/// than 32-bit lanes.
#[inline(always)]
pub(super) unsafe fn finish<S: Registers, W: Word, const TAGGED: bool>(
    part: Part<W>,
    lens: &[u16],
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if const { TAGGED || size_of::<W>() > 4 } {
            sort_by_codes::<S, W, TAGGED>(part, lens);
        } else {
            sort_each::<S>(part.from.cast(), part.to.cast(), lens);
        }
    }
}

#[inline(never)]
unsafe fn sort_by_codes<S: Registers, W: Word, const TAGGED: bool>(
    mut part: Part<W>,
    lens: &[u16],
) {
    const { assert!(capacity::<S>() <= POSITIONS) };
    let mut codes = [MaybeUninit::<u32>::uninit(); POSITIONS];
    let codes = codes.as_mut_ptr().cast::<u32>();
    // SAFETY: the caller's promise is passed on. The length rounded up to whole registers fits the
    // codes, and each of the first `len` has a position below `len`.
    unsafe {
        vectorised!(S, move {
            if part.len <= 1 {
                return part.settle();
            } else if part.from == part.to {
                Part { to: part.spare, ..part }.settle();
                part.from = part.spare;
            }
            if (part.bounds[1] - part.bounds[0]) >> RANK_BITS != 0 {
                part.bounds = part.extremes::<W::Lanes<S>>();
            }
            let Part { from, to, len, bounds: [low, high], tags, .. } = part;
            let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(RANK_BITS);
            let (lanes, low) = (W::Lanes::<S>::LANES, W::cut(low));
            for first in (0..len.div_ceil(lanes)).map(|register| register * lanes) {
                W::Lanes::<S>::splat(low)
                    .load_first(from.add(first), lanes.min(len - first))
                    .store_codes(low, shift, first as u32, codes.add(first));
            }
            sort_each::<S>(codes, codes, lens);
            let codes = slice::from_raw_parts(codes, len);
            for (at, &code) in codes.iter().enumerate() {
                let origin = from.add(code as usize % POSITIONS);
                to.add(at).write(origin.read());
                if TAGGED {
                    to.add(at + tags).write(origin.add(tags).read());
                }
            }
            if shift > 0 && is_disordered(codes, slice::from_raw_parts(to, len)) {
                break_ties::<S, W, TAGGED>(Part { from: to, ..part }, codes, lens);
            }
        })
    }
}

#[inline(always)]
fn are_tied(one: &u32, other: &u32) -> bool {
    (one ^ other) >> POSITION_BITS == 0
}

/// Whether some rank is less than the one before it, though their codes tie.
#[inline(always)]
fn is_disordered<W: Word>(codes: &[u32], ranks: &[W]) -> bool {
    let ties = codes.iter().zip(&codes[1..]).map(|(one, next)| are_tied(one, next));
    let falls = ranks.iter().zip(&ranks[1..]).map(|(one, next)| next < one);
    ties.zip(falls).fold(false, |found, (ties, falls)| found | (ties & falls))
}

/// Sorts again where codes tied. Such ranks are close, and so their next codes have lower bits.
///
/// # Safety
/// As for [`finish`], and the part is in place and in the order of the codes.
#[inline(never)]
unsafe fn break_ties<S: Registers, W: Word, const TAGGED: bool>(
    mut part: Part<W>,
    mut codes: &[u32],
    lens: &[u16],
) {
    for &len in lens {
        let own = codes.split_off(..usize::from(len)).unwrap_or_default();
        for tied in own.chunk_by(are_tied).map(|tied| part.take(tied.len())) {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                if !slice::from_raw_parts(tied.from, tied.len).is_sorted() {
                    sort_by_codes::<S, W, TAGGED>(tied, &[tied.len as u16]);
                }
            }
        }
    }
}
