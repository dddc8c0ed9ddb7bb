//! The algorithms with the caller's closures, on slices.
//!
//! Only the loops over one strip are built for each closure. A closure is asked about an item
//! once, so one that answers inconsistently gives odd results and nothing worse. Its panic is
//! resumed on the caller's thread. It may be called on any thread of the team, and must not wait
//! for the tasks of a caller's [`crate::Pool`].

mod folds;
mod maps;
mod selections;

use std::ops::Range;

use bytemuck::Pod;
use wootz_core::{DType, Result, invalid};

pub use self::folds::ScanKind;
use super::bits::{Bits, heads_of};
use super::items::Items;
use super::pieces::Pieces;
use super::relay::Relay;
use crate::Cpu;
use crate::simd::inlined;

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

pub(super) fn check_len(name: &str, len: usize, wanted: usize) -> Result<()> {
    if len == wanted { Ok(()) } else { Err(invalid!("the {name} have {len} items, not {wanted}")) }
}

impl Cpu {
    /// The segments at these offsets, or else the whole. The result must not outlive the offsets.
    pub(super) fn pieces_at(&self, offsets: Option<&[usize]>, len: usize) -> Result<Pieces> {
        let Some(offsets) = offsets else {
            return Ok(Pieces { count: 1, len, segments: None, has_gaps: false });
        };
        let count = offsets.len().checked_sub(1).ok_or_else(|| invalid!("there are no offsets"))?;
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

    /// Calls `work` with ranges that cover `steps`, each of which takes this many nanoseconds.
    pub(super) fn share(
        &self,
        steps: usize,
        time: f64,
        work: &(dyn Fn(Range<usize>) + Sync),
    ) -> Result<()> {
        let job = self.machine.team.job(steps, steps as f64 * time, 0);
        Relay::new(()).run(&self.machine, job, |_, worker| {
            while let Some(task) = worker.claim() {
                work(job.steps_of(task, steps));
            }
        })
    }
}
