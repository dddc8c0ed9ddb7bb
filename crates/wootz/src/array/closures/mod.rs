//! The algorithms with the user's Rust closures, on the CPU.

mod folds;
mod order;
mod selections;

use std::fmt;
use std::sync::Arc;

use wootz_core::invalid;
use wootz_cpu::Cpu;

use super::Side;
use crate::{Device, Result};

/// Array algorithms over slices, with your own operators, on the threads of a CPU device.
///
/// Each method does what the [`Operation`](super::Operation) of its name does. It checks lengths
/// and offsets before it writes anything, and allocates any scratch itself. A closure is called in
/// no set order, perhaps more than once for the same items, and its panic goes on in the caller.
///
/// - `op(earlier, later)` is associative, and need not commute.
/// - `less(a, b)` is true if `a` goes strictly before `b`. If that is no strict weak order, the
///   results are unspecified items of the input.
/// - `same(key, next)` is true if they belong to one run.
/// - Segment `s` is `offsets[s]..offsets[s + 1]`.
/// - A method that returns a count takes outputs of any length, and drops the results past them.
///
/// ```
/// use wootz::array::{Closures, ScanKind};
///
/// let cpu = Closures::new(&wootz::Device::cpu()?)?;
/// let mut words = ["three", "to", "one"];
/// cpu.sort(&mut words, |a, b| a.len() < b.len())?;
/// assert_eq!(words, ["to", "one", "three"]);
///
/// // Composes the maps x -> m * x + c.
/// let mut maps = [[2, 1], [3, 0], [1, 4]];
/// cpu.scan_in_place(&mut maps, ScanKind::Inclusive, |[m, c], [n, d]| [m * n, c * n + d])?;
/// assert_eq!(maps, [[2, 1], [6, 3], [6, 7]]);
/// # Ok::<(), wootz::Error>(())
/// ```
#[derive(Clone)]
pub struct Closures(Arc<Cpu>);

impl Closures {
    /// Fails unless the device is a CPU.
    pub fn new(device: &Device) -> Result<Self> {
        let cpu = device.shared().cpu.clone();
        cpu.map(Self).ok_or_else(|| invalid!("Rust closures need a CPU; on {device}, pass C++"))
    }

    /// Calls `body` once with each item and its index.
    pub fn for_each<T: Send>(
        &self,
        items: &mut [T],
        body: impl Fn(usize, &mut T) + Sync,
    ) -> Result<()> {
        self.0.for_each(items, body)
    }

    /// Sets each result to `function` of its value.
    pub fn transform<T: Sync, U: Send>(
        &self,
        values: &[T],
        results: &mut [U],
        function: impl Fn(&T) -> U + Sync,
    ) -> Result<()> {
        self.0.transform(values, results, function)
    }

    /// As [`transform`](Self::transform), of two inputs. For more, index them in a
    /// [`for_each`](Self::for_each).
    pub fn transform_pairs<A: Sync, B: Sync, U: Send>(
        &self,
        a: &[A],
        b: &[B],
        results: &mut [U],
        function: impl Fn(&A, &B) -> U + Sync,
    ) -> Result<()> {
        self.0.transform2(a, b, results, function)
    }

    /// Sets each result to `difference(value, neighbour)`. The value with no neighbour is copied.
    pub fn adjacent_difference<T: Copy + Send + Sync>(
        &self,
        values: &[T],
        results: &mut [T],
        side: Side,
        difference: impl Fn(T, T) -> T + Sync,
    ) -> Result<()> {
        self.0.adjacent_difference(values, results, side == Side::Right, difference)
    }
}

impl fmt::Debug for Closures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closures").finish_non_exhaustive()
    }
}
