//! Reductions and scans by a closure.

use bytemuck::Pod;
use wootz_core::{Error, Result};

use super::{check_len, input, output};
use crate::Cpu;
use crate::array::folder::{Folder, Value};
use crate::array::line::Source;
use crate::array::reduce::{Folds, Reducer};
use crate::array::runs::RunFolds;
use crate::array::scan::{Heads, Scan, Start};
use crate::array::sink::Target;
use crate::hardware::LINE;

/// How each sequence of a scan starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
        let pieces = self.pieces_at(Some(offsets), values.len())?;
        check_len("results", out.len(), pieces.count).and(check_alignment::<T>())?;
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
        check_len("values", values.len(), keys.len()).and(check_alignment::<T>())?;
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
        let pieces = self.pieces_at(Some(offsets), out.len())?;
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
        check_len("keys", keys.len(), out.len())?;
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
        check_len("results", results.len, values.len).and(check_alignment::<T>())?;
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
}
