//! Selections and runs by a closure.

use std::ops::Range;

use bytemuck::Pod;
use wootz_core::Result;

use super::{check_len, input, output};
use crate::Cpu;
use crate::array::bits::{Bits, Marker};
use crate::array::runs::Encoding;
use crate::array::select::{select, split};
use crate::simd::inlined;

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
        check_len("flags", flags.len(), values.len())?;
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
        check_len("flags", flags.len(), values.len())?;
        check_len("results", out.len(), values.len())?;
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
        check_len("values", values.len(), keys.len())?;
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
