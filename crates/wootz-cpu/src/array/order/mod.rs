//! What compares keys: sorts, top-k, merges and searches.
//!
//! Keys of every type and order become unsigned *ranks* of 32 or 64 bits, so the kernels are built
//! only for those two.

mod by_closure;
mod counting;
mod desk;

mod lanes;
mod leaf;
mod merge;
mod moves;
mod network;
mod partition;
mod quick;
mod radix_select;
mod rank;
mod samplesort;
mod search;
mod sort;
#[cfg(test)]
mod tests;
mod top_k;

use std::hint::select_unpredictable;

use wootz_core::Result;
use wootz_core::array::{Algorithm, ArrayProblem, Order, Role};

use self::lanes::Word;
use self::rank::Coding;
use super::Method;
use super::pieces::{Piece, Pieces};
use crate::backend::Machine;

/// The method for a sort, top-k, merge or search in a natural order.
pub(super) fn plan(machine: &Machine, problem: &ArrayProblem) -> Box<dyn Method> {
    let keys = problem.input(Role::Keys);
    if keys.dtype.size() <= size_of::<u32>() && u32::try_from(keys.len).is_ok() {
        plan_in::<u32>(machine, problem)
    } else {
        plan_in::<u64>(machine, problem)
    }
}

/// `W` can hold every rank and every index.
fn plan_in<W: Word>(machine: &Machine, problem: &ArrayProblem) -> Box<dyn Method> {
    let dtype = problem.input(Role::Keys).dtype;
    let coding = |order: &Order| match order {
        Order::Natural { descending, bits } => Coding::new(dtype, *descending, bits.as_ref()),
        Order::Custom(_) => unreachable!("the host has refused C++"),
    };
    match *problem.algorithm() {
        Algorithm::Sort { ref order } => {
            Box::new(sort::Sort::<W>::new(machine, problem, coding(order)))
        }
        Algorithm::TopK { k, largest } => {
            let coding = Coding::new(dtype, largest, None);
            match sort::Sort::<W>::for_top_k(machine, problem, coding, k) {
                Some(sort) => Box::new(sort),
                None => Box::new(top_k::TopK::<W>::new(machine, problem, coding, k)),
            }
        }
        Algorithm::Merge { ref order } => {
            Box::new(merge::Merge::<W>::new(machine, problem, coding(order)))
        }
        Algorithm::Search { ref order, after_equal } => {
            Box::new(search::Search::<W>::new(machine, problem, coding(order), after_equal))
        }
        _ => unreachable!("the other algorithms compare no keys"),
    }
}

/// How many keys, with values of this size, one thread can work on in its second-level cache.
fn desk_len<W>(machine: &Machine, value_size: usize) -> usize {
    let bytes = if value_size == 0 { 0 } else { size_of::<W>().max(value_size / 2) };
    (machine.caches.l2 / 4 / (size_of::<W>() + bytes)).max(2)
}

/// The longest piece that is best left to one of the threads that share `items`.
fn longest_alone(items: usize, threads: usize) -> usize {
    if threads == 1 { usize::MAX } else { (items / (2 * threads)).max(8 << 10) }
}

/// Calls `work` with each piece of more than `alone` items, and looks at few of the others.
fn each_long(
    pieces: &Pieces,
    alone: usize,
    work: &mut dyn FnMut(Piece) -> Result<()>,
) -> Result<()> {
    if pieces.segments.is_none() {
        let long = if pieces.len > alone { pieces.count } else { 0 };
        return (0..long).try_for_each(|row| work(pieces.get(row)));
    }
    let mut done = 0;
    loop {
        let next = pieces.partition_point(|piece| piece.range.end.saturating_sub(done) <= alone);
        if next == pieces.count {
            return Ok(());
        }
        let piece = pieces.get(next);
        done = piece.range.end;
        if piece.range.len() > alone {
            work(piece)?;
        }
    }
}

/// How many items of each of two sorted sequences are among the first `count` of their merge.
/// `overtakes(i, j)` says whether the second's item `j` goes strictly before the first's item `i`.
/// Whatever it says, the two sum to `count` and neither is above its length.
#[inline(always)]
fn merge_path(
    lens: [usize; 2],
    count: usize,
    overtakes: impl Fn(usize, usize) -> bool,
) -> [usize; 2] {
    let mut taken = count.saturating_sub(lens[1]);
    let mut open = count.min(lens[0]) - taken;
    while open > 0 {
        let step = open.div_ceil(2);
        let more = taken + step;
        taken = select_unpredictable(overtakes(more - 1, count - more), taken, more);
        open -= step;
    }
    [taken, count - taken]
}
