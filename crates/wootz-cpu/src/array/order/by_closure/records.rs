//! Stable merging and merge sorting on one thread, by a comparator that may misbehave.
//!
//! No address depends on the comparator's being consistent, and only whole items are copied. So
//! whatever it returns, and wherever it panics, each item that has been written is an input's.

use std::hint::select_unpredictable;

use crate::array::order::merge_path;

/// Up to this many are sorted by exchanging neighbours.
const FEW: usize = 6;

/// Keys and their values, which are `()` where there are none.
///
/// The unsafe methods need records that are readable, or writable, for the given lengths.
pub(super) struct Records<K, V> {
    pub keys: *mut K,
    pub values: *mut V,
}

impl<K, V> Clone for Records<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Records<K, V> {}

// SAFETY: threads that share records read the same items, or write apart.
unsafe impl<K: Send + Sync, V: Send + Sync> Sync for Records<K, V> {}

impl<K: Copy, V: Copy> Records<K, V> {
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { keys: self.keys.wrapping_add(count), values: self.values.wrapping_add(count) }
    }

    #[inline(always)]
    pub unsafe fn copy_to(self, to: Self, len: usize) {
        // SAFETY: the caller vouches for both, and that they do not overlap.
        unsafe {
            to.keys.copy_from_nonoverlapping(self.keys, len);
            to.values.copy_from_nonoverlapping(self.values, len);
        }
    }

    #[inline(always)]
    unsafe fn precedes(self, other: Self, less: &impl Fn(&K, &K) -> bool) -> bool {
        // SAFETY: the caller vouches for both keys.
        unsafe { less(&*self.keys, &*other.keys) }
    }

    #[inline(always)]
    fn unless(self, condition: bool, other: Self) -> Self {
        select_unpredictable(condition, other, self)
    }

    /// Writes the items `start..start + len` of the merge of two sequences, each with its length.
    pub unsafe fn merge_range(
        self,
        [(first, first_len), (second, second_len)]: [(Self, usize); 2],
        (start, len): (usize, usize),
        less: &impl Fn(&K, &K) -> bool,
    ) {
        // SAFETY: the caller's promise is passed on, and a merge path stays within its lengths.
        unsafe {
            let path = |[first, second]: [Self; 2], lens, count| {
                merge_path(lens, count, |one, other| {
                    second.skip(other).precedes(first.skip(one), less)
                })
            };
            let [one, other] = path([first, second], [first_len, second_len], start);
            let rest = [first.skip(one), second.skip(other)];
            let lens = path(rest, [first_len - one, second_len - other], len);
            self.skip(start).merge(rest, lens, less);
        }
    }

    /// Merges from both ends at once, which makes two independent chains of comparisons.
    unsafe fn merge(
        mut self,
        [mut first, mut second]: [Self; 2],
        [mut first_len, mut second_len]: [usize; 2],
        less: &impl Fn(&K, &K) -> bool,
    ) {
        // SAFETY: no cursor takes more steps than its sequence has items, and the two ends of the
        // output together no more than it has room for.
        unsafe {
            while first_len.min(second_len) > 0 && second.precedes(first.skip(first_len - 1), less)
            {
                let (steps, last) = (first_len.min(second_len), first_len + second_len - 1);
                let (mut front, mut back) = (0, 0);
                for step in 0..steps {
                    let (one, other) = (first.skip(front), second.skip(step - front));
                    let overtakes = other.precedes(one, less);
                    one.unless(overtakes, other).copy_to(self.skip(step), 1);
                    front += usize::from(!overtakes);
                    let one = first.skip(first_len - 1 - back);
                    let other = second.skip(second_len - 1 - (step - back));
                    let overtakes = other.precedes(one, less);
                    other.unless(overtakes, one).copy_to(self.skip(last - step), 1);
                    back += usize::from(overtakes);
                }
                let taken = [front + back, 2 * steps - front - back];
                if taken[0] > first_len || taken[1] > second_len {
                    // The order contradicts itself, so any will do that loses no item.
                    break;
                }
                (self, first, second) =
                    (self.skip(steps), first.skip(front), second.skip(steps - front));
                (first_len, second_len) = (first_len - taken[0], second_len - taken[1]);
            }
            if first_len + second_len > 0 {
                first.copy_to(self, first_len);
                second.copy_to(self.skip(first_len), second_len);
            }
        }
    }

    /// Sorts these records, and leaves the result in `spare` if `moves`, or else here.
    pub unsafe fn sort(self, spare: Self, len: usize, moves: bool, less: &impl Fn(&K, &K) -> bool) {
        // SAFETY: the caller's promise is passed on, and a merge reads what the halves' sorts wrote.
        unsafe {
            if len <= FEW {
                self.sort_few(len, less);
                return (0..if moves { len } else { 0 })
                    .for_each(|at| self.skip(at).copy_to(spare.skip(at), 1));
            }
            let half = len / 2;
            self.sort(spare, half, !moves, less);
            self.skip(half).sort(spare.skip(half), len - half, !moves, less);
            let (from, to) = if moves { (self, spare) } else { (spare, self) };
            to.merge([from, from.skip(half)], [half, len - half], less);
        }
    }

    /// An odd-even transposition sort.
    #[inline(always)]
    unsafe fn sort_few(self, len: usize, less: &impl Fn(&K, &K) -> bool) {
        for round in 0..len {
            for at in (round % 2 + 1..len).step_by(2) {
                let (earlier, later) = (self.skip(at - 1), self.skip(at));
                // SAFETY: both are below `len`.
                unsafe {
                    let swaps = later.precedes(earlier, less);
                    let (low, high) = (earlier.unless(swaps, later), later.unless(swaps, earlier));
                    (*earlier.keys, *later.keys) = (*low.keys, *high.keys);
                    (*earlier.values, *later.values) = (*low.values, *high.values);
                }
            }
        }
    }
}
