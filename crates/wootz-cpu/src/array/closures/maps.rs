//! A closure on each item by itself.

use wootz_core::Result;

use super::check_len;
use crate::Cpu;
use crate::simd::{vectorised, with_simd};
use crate::threads::Shared;

/// Work on each item by itself, in no set order.
impl Cpu {
    /// Calls `body` with each item and its index.
    pub fn for_each<T: Send>(
        &self,
        items: &mut [T],
        body: impl Fn(usize, &mut T) + Sync,
    ) -> Result<()> {
        // A closure's cost is unknown, so this guesses at a few instructions.
        let time = 0.25 + 0.05 * size_of::<T>() as f64;
        // SAFETY: this is only a pointer.
        let start = unsafe { Shared::new(items.as_mut_ptr()) };
        // SAFETY: the ranges are disjoint parts of the items, and the machine has its instructions.
        self.share(items.len(), time, &|range| unsafe {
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
        check_len("results", out.len(), a.len())?;
        check_len("second input's values", b.len(), a.len())?;
        check_len("third input's values", c.len(), a.len())?;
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
        check_len("results", out.len(), values.len())?;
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
}
