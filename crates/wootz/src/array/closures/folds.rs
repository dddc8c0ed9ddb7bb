//! Reductions and scans with a closure.

use bytemuck::Pod;
use wootz_cpu::ScanKind;

use super::Closures;
use crate::Result;

impl Closures {
    /// The fold of `initial` and the values.
    pub fn reduce<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        initial: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        self.0.reduce(values, initial, op)
    }

    /// The fold of `initial` and each segment.
    pub fn reduce_segments<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        offsets: &[usize],
        results: &mut [T],
        initial: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.reduce_segments(values, offsets, results, initial, op)
    }

    /// Each run's first key, and the fold of its values. Returns the number of runs.
    pub fn reduce_by_key<K: Pod + Send + Sync, T: Pod + Send + Sync>(
        &self,
        keys: &[K],
        values: &[T],
        first_keys: &mut [K],
        results: &mut [T],
        same: impl Fn(&K, &K) -> bool + Sync,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<usize> {
        self.0.reduce_by_key(keys, values, first_keys, results, same, op)
    }

    /// Running folds.
    pub fn scan<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        results: &mut [T],
        kind: ScanKind<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.scan(Some(values), results, kind, op)
    }

    /// As [`scan`](Self::scan), writing over the values.
    pub fn scan_in_place<T: Pod + Send + Sync>(
        &self,
        values: &mut [T],
        kind: ScanKind<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.scan(None, values, kind, op)
    }

    /// As [`scan`](Self::scan), afresh in each segment. The results in no segment are left.
    pub fn scan_segments<T: Pod + Send + Sync>(
        &self,
        values: &[T],
        offsets: &[usize],
        results: &mut [T],
        kind: ScanKind<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.scan_segments(Some(values), offsets, results, kind, op)
    }

    /// As [`scan`](Self::scan), afresh in each run of keys.
    pub fn scan_by_key<K: Sync, T: Pod + Send + Sync>(
        &self,
        keys: &[K],
        values: &[T],
        results: &mut [T],
        kind: ScanKind<T>,
        same: impl Fn(&K, &K) -> bool + Sync,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.scan_by_key(keys, Some(values), results, kind, same, op)
    }
}
