//! Where buckets begin, from a random sample.

use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::slice;

use super::bins::{Cells, MOST_BINS, Ruler};
use crate::array::items::Items;
use crate::array::order::desk::Desk;
use crate::array::order::lanes::Word;
use crate::array::order::moves::gather;
use crate::array::order::quick;
use crate::threads::Job;

/// Keys in the sample for each bucket.
pub(super) const OVERSAMPLING: usize = 32;

/// The first rank of a bucket, in this chunk and later ones. So equal ranks are told apart by their
/// chunk, and are spread over buckets like any others.
#[derive(Clone, Copy)]
pub(super) struct Splitter {
    pub rank: u64,
    pub chunk: usize,
}

/// Fills one splitter for each bucket and one more. The first and the last are only the sample's
/// extremes. If `cells` are enough to tell the buckets apart, returns a ruler that uses them.
///
/// # Safety
/// The keys are valid, `W` can hold their positions, and there is at least one for each bucket.
pub(super) unsafe fn choose<W: Word>(
    desk: &Desk<W>,
    (keys, chunk): (Items, usize),
    splitters: &mut [MaybeUninit<Splitter>],
    cells: &mut [MaybeUninit<u16>],
) -> Option<Ruler> {
    let buckets = splitters.len() - 1;
    let count = (OVERSAMPLING * buckets).min(desk.capacity).min(keys.len);
    // SAFETY: the caller's promise is passed on.
    let [ranks, positions] = unsafe { sorted_sample(desk, keys, count) };
    let chosen = |bucket: usize| (bucket * count / buckets).min(count - 1);
    let rank = |bucket: usize| -> u64 { ranks[chosen(bucket)].into() };
    // If no cell holds two splitters, moving each to its cell's start at most doubles a bucket.
    let shift = (1..buckets).map(|bucket| (rank(bucket - 1) ^ rank(bucket)).checked_ilog2()).min();
    let shift = shift.flatten().filter(|&shift| {
        let last_cell = (rank(buckets) >> shift) - (rank(0) >> shift);
        last_cell < cells.len().min(u32::MAX as usize) as u64
    });
    let Some(shift) = shift else {
        for (bucket, splitter) in splitters.iter_mut().enumerate() {
            splitter.write(Splitter {
                rank: rank(bucket),
                chunk: positions[chosen(bucket)].index() / chunk,
            });
        }
        return None;
    };
    let cell = |bucket: usize| ((rank(bucket) >> shift) - (rank(0) >> shift)) as usize;
    let in_bin = buckets.div_ceil(MOST_BINS);
    for bucket in 0..buckets {
        splitters[bucket].write(Splitter { rank: rank(bucket) >> shift << shift, chunk: 0 });
        cells[cell(bucket)..=cell(bucket + 1)].fill(MaybeUninit::new((bucket / in_bin) as u16));
    }
    splitters[buckets].write(Splitter { rank: rank(buckets), chunk: 0 });
    let bounds = [rank(0) >> shift << shift, rank(buckets)];
    Some(Ruler {
        bins: buckets.div_ceil(in_bin),
        bounds,
        shift,
        cells: Cells::Listed(cells.as_ptr().cast()),
    })
}

/// The ranks and the positions of one key from each of `count` equal stretches.
///
/// # Safety
/// As for [`choose`], and `count` is no more than the keys or the desk's capacity.
unsafe fn sorted_sample<W: Word>(desk: &Desk<W>, keys: Items, count: usize) -> [&[W]; 2] {
    let stretches = Job { tasks: count, threads: 1, scratch: 0 };
    let mut random = RandomState::new().hash_one(());
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let positions = desk.loaded.add(desk.tags);
        for at in 0..count {
            random = random.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
            let stretch = stretches.steps_of(at, keys.len);
            let offset = (u128::from(random) * stretch.len() as u128) >> 64;
            positions.add(at).write(W::cut(stretch.start as u64 + offset as u64));
        }
        let sample = Items { len: count, ..keys.packed_at(desk.sorted.cast()) };
        gather(keys, positions, sample);
        let survey = desk.load(sample, 0);
        quick::sort(desk.isa, desk.part(count, survey.bounds, true), count);
        [0, desk.tags].map(|skip| slice::from_raw_parts(desk.sorted.add(skip), count))
    }
}
