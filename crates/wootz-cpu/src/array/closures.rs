//! The algorithms with the caller's closures, on slices.
//!
//! Only the loops over one strip are built for each closure. A closure is asked about an item
//! once, so one that answers inconsistently gives odd results and nothing worse. Its panic is
//! resumed on the caller's thread. It may be called on any thread of the team, and must not wait
//! for the tasks of a caller's [`crate::Pool`].

use std::ops::Range;

use bytemuck::Pod;
use wootz_core::{DType, Error, Result, invalid};

use super::bits::{Bits, Marker, heads_of};
use super::folder::{Folder, Value};
use super::items::Items;
use super::line::{Source, Target};
use super::pieces::Pieces;
use super::reduce::{Folds, Reducer};
use super::relay::Relay;
use super::runs::{Encoding, RunFolds};
use super::scan::{Heads, Scan, Start};
use super::select::{select, split};
use crate::Cpu;
use crate::hardware::LINE;
use crate::simd::{inlined, vectorised, with_simd};
use crate::threads::Shared;

/// How each sequence of a scan starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanKind<T> {
    /// Each result includes its own value.
    Inclusive,
    /// The same, after this initial value.
    InclusiveFrom(T),
    /// Each result leaves out its own value, and the first is this one.
    Exclusive(T),
}

struct Operator<F>(F);

impl<T: Value, F: Fn(T, T) -> T + Sync> Folder<T> for Operator<F> {
    #[inline(always)]
    fn join(&self, earlier: T, later: T) -> T {
        self.0(earlier, later)
    }
}

fn items<T>(start: *const T, len: usize) -> Items {
    let size = size_of::<T>();
    Items { start: start.cast_mut().cast(), step: size as isize, len, size, dtype: DType::U8 }
}

fn input<T: Pod>(slice: &[T]) -> Items {
    items(slice.as_ptr(), slice.len())
}

fn output<T: Pod>(slice: &mut [T]) -> Items {
    items(slice.as_mut_ptr(), slice.len())
}

fn check_len(name: &str, len: usize, wanted: usize) -> Result<()> {
    if len == wanted { Ok(()) } else { Err(invalid!("{name} have {len} items, not {wanted}")) }
}

/// Values are folded in scratch, which is aligned to a cache line.
fn check_alignment<T>() -> Result<()> {
    let (name, alignment) = (std::any::type_name::<T>(), align_of::<T>());
    let error =
        || Error::Type(format!("{name} is aligned to {alignment} bytes, and the limit is {LINE}"));
    (alignment <= LINE).then_some(()).ok_or_else(error)
}

/// Folds. `op(earlier, later)` is associative, and need not commute. Segment `s` is
/// `offsets[s]..offsets[s + 1]`, and a run goes on while `same(key, next)` holds.
impl Cpu {
    /// The fold of `initial` and the values.
    pub fn reduce<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        initial: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        let mut result = [initial];
        self.reduce_segments(values, &[0, values.len()], &mut result, initial, op)?;
        Ok(result[0])
    }

    /// The fold of `initial` and each segment.
    pub fn reduce_segments<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        offsets: &[usize],
        out: &mut [T],
        initial: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        let pieces = self.segments(offsets, values.len())?;
        check_len("the results", out.len(), pieces.count).and(check_alignment::<T>())?;
        let (source, target) = (Source::plain(input(values)), Target::plain(output(out)));
        let folds = Folds {
            folder: &Operator(op),
            source,
            target,
            initial: Some(initial),
            empty: initial,
            divide: None,
        };
        // SAFETY: the slices are borrowed, and their lengths were checked.
        unsafe { folds.run(&self.machine, &pieces, size_of::<T>()) }
    }

    /// Writes each run's first key and the fold of its values, as far as the outputs have room,
    /// and returns the number of runs.
    pub fn reduce_by_key<K: Pod + Sync, T: Pod + Send + Sync>(
        &self,
        keys: &[K],
        values: &[T],
        out_keys: &mut [K],
        out: &mut [T],
        same: impl Fn(&K, &K) -> bool + Sync,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<usize> {
        check_len("the values", values.len(), keys.len()).and(check_alignment::<T>())?;
        let folds = RunFolds {
            folder: &Operator(op),
            heads: &self.heads(keys, &same),
            keys: [input(keys), output(out_keys)],
            source: Source::plain(input(values)),
            target: Target::plain(output(out)),
        };
        // SAFETY: the slices are borrowed, and their lengths were checked.
        unsafe { folds.run(&self.machine) }
    }

    /// Running folds of `values`, or else of `out` in place.
    pub fn scan<T: Pod + Send + Sync>(
        &self,
        values: Option<&[T]>,
        out: &mut [T],
        kind: ScanKind<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        // SAFETY: there are no heads.
        unsafe { self.scan_with(Heads::None, values, out, kind, &Operator(op)) }
    }

    /// As [`Self::scan`], afresh in each segment. Items in no segment are not written.
    pub fn scan_segments<T: Pod + Send + Sync>(
        &self,
        values: Option<&[T]>,
        offsets: &[usize],
        out: &mut [T],
        kind: ScanKind<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        let pieces = self.segments(offsets, out.len())?;
        // SAFETY: the segments were checked against this length.
        unsafe { self.scan_with(Heads::Pieces(&pieces), values, out, kind, &Operator(op)) }
    }

    /// As [`Self::scan`], afresh in each run of keys.
    pub fn scan_by_key<K: Sync, T: Pod + Send + Sync>(
        &self,
        keys: &[K],
        values: Option<&[T]>,
        out: &mut [T],
        kind: ScanKind<T>,
        same: impl Fn(&K, &K) -> bool + Sync,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        check_len("the keys", keys.len(), out.len())?;
        // SAFETY: there is a key for each position.
        unsafe {
            self.scan_with(
                Heads::Marked(&self.heads(keys, &same)),
                values,
                out,
                kind,
                &Operator(op),
            )
        }
    }

    /// # Safety
    /// The heads are those of a sequence as long as `out`.
    unsafe fn scan_with<T: Pod + Send + Sync>(
        &self,
        heads: Heads<'_>,
        values: Option<&[T]>,
        out: &mut [T],
        kind: ScanKind<T>,
        folder: &dyn Folder<T>,
    ) -> Result<()> {
        let results = output(out);
        let values = values.map_or(results, input);
        check_len("the results", results.len, values.len).and(check_alignment::<T>())?;
        let start = match kind {
            ScanKind::Inclusive => Start { initial: None, exclusive: None },
            ScanKind::InclusiveFrom(initial) => Start { initial: Some(initial), exclusive: None },
            ScanKind::Exclusive(initial) => {
                Start { initial: Some(initial), exclusive: Some(initial) }
            }
        };
        let (source, target) = (Source::plain(values), Target::plain(results));
        // SAFETY: the slices are borrowed and equally long, and the caller vouches for the heads.
        unsafe { Scan { folder, source, target, heads, start }.run(&self.machine) }
    }

    /// The result must not outlive the offsets.
    fn segments(&self, offsets: &[usize], len: usize) -> Result<Pieces> {
        let count = offsets
            .len()
            .checked_sub(1)
            .ok_or_else(|| invalid!("there are no offsets, and even no segments need one"))?;
        let dtype = if usize::BITS == 64 { DType::U64 } else { DType::U32 };
        let all = Items { dtype, ..input(offsets) };
        // SAFETY: both parts lie in the offsets, which every caller keeps borrowed.
        unsafe {
            Pieces::segmented(&self.machine, [all.slice(0..count), all.slice(1..count + 1)], len)
        }
    }

    fn heads<K: Sync>(
        &self,
        keys: &[K],
        same: &(impl Fn(&K, &K) -> bool + Sync),
    ) -> impl Fn(Range<usize>) -> Bits + Sync {
        move |strip| {
            heads_of(strip, |later| {
                let keys = &keys[later.start - 1..later.end];
                // SAFETY: the test is asked about all keys but the last, on this very machine.
                unsafe {
                    let test = inlined!(move |at| !same(
                        keys.get_unchecked(at),
                        keys.get_unchecked(at + 1)
                    ));
                    Bits::from_test(self.machine.isa, later.len(), test)
                }
            })
        }
    }

    fn passing<K: Sync>(
        &self,
        flags: &[K],
        test: &(impl Fn(&K) -> bool + Sync),
    ) -> impl Fn(Range<usize>) -> Bits + Sync {
        move |strip| {
            let flags = &flags[strip];
            // SAFETY: the test is asked only about these flags, on this very machine.
            unsafe {
                Bits::from_test(
                    self.machine.isa,
                    flags.len(),
                    inlined!(move |at| test(flags.get_unchecked(at))),
                )
            }
        }
    }
}

/// Selections. Results past the end of an output are dropped, but still counted.
impl Cpu {
    /// Keeps the values whose flags pass the test, in order, and returns their number.
    pub fn select<K: Sync, T: Pod + Sync>(
        &self,
        flags: &[K],
        values: &[T],
        out: &mut [T],
        test: impl Fn(&K) -> bool + Sync,
    ) -> Result<usize> {
        check_len("the flags", flags.len(), values.len())?;
        // SAFETY: the slices are borrowed, and their lengths were checked.
        unsafe {
            select(&self.machine, input(values), &self.passing(flags, &test), output(out), false)
        }
    }

    /// As [`Self::select`], and the other values fill `out` from its end backwards.
    pub fn partition<K: Sync, T: Pod + Sync>(
        &self,
        flags: &[K],
        values: &[T],
        out: &mut [T],
        test: impl Fn(&K) -> bool + Sync,
    ) -> Result<usize> {
        check_len("the flags", flags.len(), values.len())?;
        check_len("the results", out.len(), values.len())?;
        // SAFETY: the slices are borrowed, and their lengths were checked.
        unsafe {
            select(&self.machine, input(values), &self.passing(flags, &test), output(out), true)
        }
    }

    /// Parts the values that pass the first test, those of the others that pass the second, and
    /// the rest, each in order. Returns their numbers. Both tests see every value.
    pub fn split<T: Pod + Sync>(
        &self,
        values: &[T],
        out: [&mut [T]; 3],
        first: impl Fn(&T) -> bool + Sync,
        second: impl Fn(&T) -> bool + Sync,
    ) -> Result<[usize; 3]> {
        let (first, second): (Marker<'_>, Marker<'_>) =
            (&self.passing(values, &first), &self.passing(values, &second));
        let [a, b, rest] = out.map(output);
        // SAFETY: the slices are borrowed.
        let [a, b] = unsafe {
            split(&self.machine, input(values), (first, a), Some((second, b)), Some(rest))
        }?;
        Ok([a, b, values.len() - a - b])
    }

    /// Writes the first key, the first value and the length of each run, which goes on while
    /// `same(key, next)` holds. Returns the number of runs.
    pub fn runs<K: Pod + Sync, T: Pod + Sync>(
        &self,
        keys: &[K],
        values: &[T],
        out_keys: &mut [K],
        out: &mut [T],
        lengths: &mut [i64],
        same: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<usize> {
        check_len("the values", values.len(), keys.len())?;
        let encoding = Encoding {
            len: keys.len(),
            heads: &self.heads(keys, &same),
            repeated_only: false,
            firsts: [Some([input(keys), output(out_keys)]), Some([input(values), output(out)])],
            begins: None,
            lengths: (!lengths.is_empty()).then(|| output(lengths)),
        };
        // SAFETY: the slices are borrowed, and their lengths were checked.
        unsafe { encoding.run(&self.machine) }
    }
}

/// Work on each item by itself, in no set order.
impl Cpu {
    /// Calls `body` with each item and its index.
    pub fn for_each<T: Send>(
        &self,
        items: &mut [T],
        body: impl Fn(usize, &mut T) + Sync,
    ) -> Result<()> {
        // SAFETY: this is only a pointer.
        let start = unsafe { Shared::new(items.as_mut_ptr()) };
        // SAFETY: the ranges are disjoint parts of the items, and the machine has its instructions.
        self.share_out(items.len(), size_of::<T>(), &|range| unsafe {
            let (own, body) =
                (std::slice::from_raw_parts_mut(start.get().add(range.start), range.len()), &body);
            with_simd!(self.machine.isa, S => vectorised!(S, move {
                for (at, item) in own.iter_mut().enumerate() {
                    body(range.start + at, item);
                }
            }));
        })
    }

    /// `out[i] = function(&a[i])`.
    pub fn transform<A: Sync, U: Send>(
        &self,
        a: &[A],
        out: &mut [U],
        function: impl Fn(&A) -> U + Sync,
    ) -> Result<()> {
        self.transform3(a, a, a, out, move |a, _, _| function(a))
    }

    /// `out[i] = function(&a[i], &b[i])`.
    pub fn transform2<A: Sync, B: Sync, U: Send>(
        &self,
        a: &[A],
        b: &[B],
        out: &mut [U],
        function: impl Fn(&A, &B) -> U + Sync,
    ) -> Result<()> {
        self.transform3(a, b, b, out, move |a, b, _| function(a, b))
    }

    /// `out[i] = function(&a[i], &b[i], &c[i])`.
    pub fn transform3<A: Sync, B: Sync, C: Sync, U: Send>(
        &self,
        a: &[A],
        b: &[B],
        c: &[C],
        out: &mut [U],
        function: impl Fn(&A, &B, &C) -> U + Sync,
    ) -> Result<()> {
        check_len("the results", out.len(), a.len())?;
        check_len("the second input's values", b.len(), a.len())?;
        check_len("the third input's values", c.len(), a.len())?;
        // SAFETY: each input is as long as the output.
        self.for_each(out, move |at, result| unsafe {
            *result = function(a.get_unchecked(at), b.get_unchecked(at), c.get_unchecked(at));
        })
    }

    /// `op(item, neighbour)` with the neighbour to the left, or else to the `right`. The item that
    /// has none is copied.
    pub fn adjacent_difference<T: Copy + Send + Sync>(
        &self,
        values: &[T],
        out: &mut [T],
        right: bool,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        check_len("the results", out.len(), values.len())?;
        let Some(last) = values.len().checked_sub(1) else { return Ok(()) };
        let (alone, own, others) =
            if right { (last, 0..last, 1..last + 1) } else { (0, 1..last + 1, 0..last) };
        out[alone] = values[alone];
        self.transform2(
            &values[own.clone()],
            &values[others],
            &mut out[own],
            |&item, &neighbour| op(item, neighbour),
        )
    }

    /// Calls `body` with disjoint ranges that together are `0..len`.
    fn share_out(
        &self,
        len: usize,
        size: usize,
        body: &(dyn Fn(Range<usize>) + Sync),
    ) -> Result<()> {
        // A closure's cost is unknown, so this guesses at a few instructions.
        let job = self.machine.team.job(len, len as f64 * (0.25 + 0.05 * size as f64), 0);
        Relay::new(()).run(&self.machine, job, |_, worker| {
            while let Some(task) = worker.claim() {
                body(job.steps_of(task, len));
            }
        })
    }
}
