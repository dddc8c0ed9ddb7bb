//! Sorts, merges and searches with a closure.

use std::mem::MaybeUninit;

use super::Closures;
use crate::Result;
use crate::array::Side;

impl Closures {
    /// A stable sort, in place.
    pub fn sort<K: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        self.0.sort_by(keys, None, less)
    }

    /// A [sort](Self::sort) of each segment.
    pub fn sort_segments<K: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        offsets: &[usize],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        self.0.sort_by(keys, Some(offsets), less)
    }

    /// A [sort](Self::sort) that carries values along.
    pub fn sort_by_key<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        values: &mut [V],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        self.0.sort_pairs_by(keys, values, None, less)
    }

    /// As [`sort_by_key`](Self::sort_by_key), of each segment.
    pub fn sort_segments_by_key<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        keys: &mut [K],
        values: &mut [V],
        offsets: &[usize],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        self.0.sort_pairs_by(keys, values, Some(offsets), less)
    }

    /// Two sorted sequences as one, in which the first wins ties.
    pub fn merge<K: Copy + Send + Sync>(
        &self,
        keys: [&[K]; 2],
        merged: &mut [K],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        // SAFETY: a merge writes only keys.
        self.0.merge_by(keys, unsafe { as_output(merged) }, less)
    }

    /// A [merge](Self::merge) that carries values along.
    pub fn merge_by_key<K: Copy + Send + Sync, V: Copy + Send + Sync>(
        &self,
        keys: [&[K]; 2],
        values: [&[V]; 2],
        merged_keys: &mut [K],
        merged_values: &mut [V],
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        // SAFETY: a merge writes only keys and values.
        let merged = unsafe { (as_output(merged_keys), as_output(merged_values)) };
        self.0.merge_pairs_by(keys, values, merged.0, merged.1, less)
    }

    /// Where each sought key would go, on that side of the sorted keys that tie with it.
    pub fn search<K: Sync>(
        &self,
        sorted: &[K],
        sought: &[K],
        indices: &mut [i64],
        side: Side,
        less: impl Fn(&K, &K) -> bool + Sync,
    ) -> Result<()> {
        // SAFETY: a search writes only indices.
        self.0.search_by(sorted, sought, side == Side::Right, unsafe { as_output(indices) }, less)
    }
}

/// # Safety
/// Only valid values are written through the result.
unsafe fn as_output<T: Copy>(items: &mut [T]) -> &mut [MaybeUninit<T>] {
    // SAFETY: both types have one layout, and the caller keeps the items valid.
    unsafe { std::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), items.len()) }
}
