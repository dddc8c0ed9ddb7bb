//! Selections and runs with a closure.

use bytemuck::Pod;

use super::Closures;
use crate::Result;

impl Closures {
    /// In order, the values whose flags pass the test, and their number. The values may be their
    /// own flags.
    pub fn select<T: Pod + Send + Sync, F: Sync>(
        &self,
        values: &[T],
        flags: &[F],
        chosen: &mut [T],
        test: impl Fn(&F) -> bool + Sync,
    ) -> Result<usize> {
        self.0.select(flags, values, chosen, test)
    }

    /// As [`select`](Self::select), but the other values fill `parts`, which is as long as the
    /// values, from its end backwards.
    pub fn partition<T: Pod + Send + Sync, F: Sync>(
        &self,
        values: &[T],
        flags: &[F],
        parts: &mut [T],
        test: impl Fn(&F) -> bool + Sync,
    ) -> Result<usize> {
        self.0.partition(flags, values, parts, test)
    }

    /// In order, the values that pass `first`, those of the others that pass `second`, and the
    /// rest. Returns their numbers.
    pub fn partition3<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        parts: [&mut [T]; 3],
        first: impl Fn(&T) -> bool + Sync,
        second: impl Fn(&T) -> bool + Sync,
    ) -> Result<[usize; 3]> {
        self.0.split(values, parts, first, second)
    }

    /// The first key of each run, and the number of runs.
    pub fn unique_consecutive<K: Pod + Send + Sync>(
        &self,
        keys: &[K],
        first_keys: &mut [K],
        same: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<usize> {
        self.run_length_encode(keys, first_keys, &mut [], same)
    }

    /// As [`unique_consecutive`](Self::unique_consecutive), with each run's first value.
    pub fn unique_by_key<K: Pod + Send + Sync, T: Pod + Send + Sync>(
        &self,
        keys: &[K],
        values: &[T],
        first_keys: &mut [K],
        first_values: &mut [T],
        same: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<usize> {
        self.0.runs(keys, values, first_keys, first_values, &mut [], same)
    }

    /// As [`unique_consecutive`](Self::unique_consecutive), with each run's length.
    pub fn run_length_encode<K: Pod + Send + Sync>(
        &self,
        keys: &[K],
        first_keys: &mut [K],
        lengths: &mut [i64],
        same: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<usize> {
        self.0.runs(keys, keys, first_keys, &mut [], lengths, same)
    }
}
