//! A stable quicksort of ranks that fit in a cache.

use super::counting;
use super::lanes::{Lanes, Registers, Word};
use super::leaf::finish;
use super::network::capacity;
use super::partition::Part;
use crate::Isa;
use crate::simd::{MAX_LANES, vectorised, with_simd};

/// Where the next pivot comes from. Two splits in a row shed a third of the bounds or an eighth
/// of the ranks, so no input takes quadratic time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pivot {
    /// The median of a sample, or the middle of the bounds if the sample agrees with that.
    Sampled,
    /// The same, after one good split in the middle.
    Confirmed,
    /// From the bounds alone. Smooth distributions are nearly uniform between close bounds.
    Interpolated,
    /// The same, once the bounds have been drawn in to the extremes.
    Tightened,
}

/// Is told now and then from where on the ranks have settled.
type Progress<'a, W> = &'a mut dyn FnMut(*mut W);

/// Sorts a part into its `to`, but for what comes after the first `wanted` ranks.
///
/// # Safety
/// The part is valid, and the processor has `isa`.
#[inline]
pub(super) unsafe fn sort<W: Word>(isa: Isa, part: Part<W>, wanted: usize) {
    // SAFETY: the caller's promise is passed on.
    unsafe { sort_and_tell(isa, part, wanted, Pivot::Sampled, &mut |_| {}) }
}

/// As [`sort`], which works from the end, with this choice of the first pivot.
#[inline]
pub(super) unsafe fn sort_and_tell<W: Word>(
    isa: Isa,
    part: Part<W>,
    wanted: usize,
    choice: Pivot,
    progress: Progress<'_, W>,
) {
    // SAFETY: the caller's promise is passed on.
    with_simd!(isa, S => unsafe {
        match part.tags {
            0 => start::<S, W, false>(part, wanted, choice, progress),
            _ => start::<S, W, true>(part, wanted, choice, progress),
        }
    })
}

/// As [`sort`], for each of the consecutive sequences of these lengths that make up a part.
#[inline]
pub(super) unsafe fn sort_each<W: Word>(
    isa: Isa,
    mut part: Part<W>,
    lens: impl Iterator<Item = usize>,
    wanted: usize,
) {
    let (capacity, most) = with_simd!(isa, S => (capacity::<S>(), <S as Registers>::U32::LANES));
    // Short sequences are gathered into groups, which share the fixed costs.
    let (mut group, mut members, mut items) = ([0; MAX_LANES], 0, 0);
    // SAFETY: the caller's promise is passed on, and a group fits the network.
    unsafe {
        for len in lens {
            if members == most || (members > 0 && items + len > capacity) {
                finish_group(isa, part.take(items), &group[..members]);
                (members, items) = (0, 0);
            }
            if len > capacity {
                sort(isa, part.take(len), wanted);
            } else {
                group[members] = len as u16;
                (members, items) = (members + 1, items + len);
            }
        }
        finish_group(isa, part.take(items), &group[..members]);
    }
}

/// As [`finish`].
#[inline(never)]
unsafe fn finish_group<W: Word>(isa: Isa, part: Part<W>, lens: &[u16]) {
    // SAFETY: the caller's promise is passed on.
    with_simd!(isa, S => unsafe {
        match part.tags {
            0 => finish::<S, W, false>(part, lens),
            _ => finish::<S, W, true>(part, lens),
        }
    })
}

#[inline(always)]
unsafe fn start<S: Registers, W: Word, const TAGGED: bool>(
    part: Part<W>,
    wanted: usize,
    choice: Pivot,
    progress: Progress<'_, W>,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if part.len <= capacity::<S>() {
            finish::<S, W, TAGGED>(part, &[part.len as u16]);
        } else if vectorised!(S, part.is_sorted::<W::Lanes<S>>()) {
            part.settle();
        } else {
            descend::<S, W, TAGGED>(part, wanted, choice, progress);
        }
    }
}

#[inline(never)]
unsafe fn descend<S: Registers, W: Word, const TAGGED: bool>(
    mut part: Part<W>,
    wanted: usize,
    mut choice: Pivot,
    progress: Progress<'_, W>,
) {
    // SAFETY: each pivot is within its part's bounds and above the low one, and a split of a valid
    // part gives valid ones, of which the second is finished first.
    unsafe {
        vectorised!(S, move loop {
            if part.len <= capacity::<S>() {
                return finish::<S, W, TAGGED>(part, &[part.len as u16]);
            } else if choice == Pivot::Tightened {
                part.bounds = part.extremes::<W::Lanes<S>>();
            }
            let [low, high] = part.bounds;
            if low == high {
                return part.settle();
            } else if !TAGGED && counting::pays(part, W::Lanes::<S>::LANES) {
                return counting::sort_part::<S, W>(part);
            }
            let (mut pivot, mut next) = (interpolate(part, capacity::<S>()), Pivot::Interpolated);
            if let Pivot::Sampled | Pivot::Confirmed = choice {
                let sample = sample(part);
                if sample.iter().all(|&rank| rank == sample[0]) {
                    choice = Pivot::Tightened;
                    continue;
                } else if !(3..=6).contains(&sample.iter().filter(|&&rank| rank < pivot).count()) {
                    (pivot, next) = (pseudomedian(sample).max(low + 1), Pivot::Sampled);
                } else if choice == Pivot::Sampled {
                    next = Pivot::Confirmed;
                }
            }
            let [lesser, greater] = part.split::<W::Lanes<S>, TAGGED>(pivot);
            let smaller = lesser.len.min(greater.len);
            choice = match next {
                Pivot::Sampled if smaller < part.len / 8 => Pivot::Tightened,
                _ if smaller < part.len / 4 => Pivot::Sampled,
                _ => next,
            };
            if lesser.len < wanted {
                match greater.len <= capacity::<S>() {
                    true => finish::<S, W, TAGGED>(greater, &[greater.len as u16]),
                    false => descend::<S, W, TAGGED>(greater, wanted - lesser.len, choice, progress),
                }
                progress(greater.to);
            }
            part = lesser;
        })
    }
}

/// A pivot near the middle of the bounds, such that uniform ranks end in well filled networks.
#[inline(always)]
fn interpolate<W>(Part { bounds: [low, high], len, .. }: Part<W>, capacity: usize) -> u64 {
    // A share fills half a network, less a margin for the chance in where the ranks fall.
    let shares = len.div_ceil(capacity * 15 / 32).min(64) as u32;
    let fraction = ((shares + 1) / 4 * 2 * 256) / shares;
    low + 1 + ((u128::from(high - low) * u128::from(fraction)) >> 8) as u64
}

/// # Safety
/// The part is valid and has at least nine ranks.
#[inline(always)]
unsafe fn sample<W: Word>(part: Part<W>) -> [u64; 9] {
    let step = part.len / 9;
    // SAFETY: the last index is below `9 * step`.
    std::array::from_fn(|index| unsafe { *part.from.add(index * step + step / 2) }.into())
}

#[inline(always)]
fn pseudomedian([a, b, c, d, e, f, g, h, i]: [u64; 9]) -> u64 {
    let median = |x: u64, y: u64, z: u64| x.min(y).max(x.max(y).min(z));
    median(median(a, d, g), median(b, e, h), median(c, f, i))
}
