//! The parameters' gradients, which runs of groups sum by themselves and then join in a fixed order.

use std::ops::Range;

use wootz_core::Result;

use super::{Operands, Shape};
use crate::nn::layer::Run;
use crate::nn::view::{Arena, Panel};
use crate::nn::wide::Float;
use crate::simd::MAX_LANES;
use crate::threads::even_part;

/// Does some steps with some scratch, and adds to the sums for the scale and the shift, if any.
type Body<'a, T> = dyn Fn(Range<usize>, Arena, Option<Panel<T>>) + Sync + 'a;

#[derive(Clone, Copy)]
pub(super) struct Sums {
    steps: usize,
    /// The runs of steps, or 0 if no parameter's gradient is wanted.
    parts: usize,
    /// The elements from one line of sums to the next.
    pitch: usize,
}

impl Sums {
    pub fn new(shape: &Shape, steps: usize) -> Self {
        const MOST_SUMS: usize = 1 << 20;
        let pitch = shape.parameters.volume().next_multiple_of(MAX_LANES).max(1);
        let worthwhile = (shape.elements / pitch / 32).clamp(2, 64).next_power_of_two();
        let parts = worthwhile.min(MOST_SUMS / pitch).min(steps).max(1);
        Self { steps, parts: if shape.sums { parts } else { 0 }, pitch }
    }

    pub fn workspace_size<T>(&self) -> usize {
        Arena::bytes::<T>(&[2 * self.parts * self.pitch])
    }

    /// Shares all the steps among the threads, and then writes the parameters' gradients.
    ///
    /// # Safety
    /// The run is one of the problem that `shape` and `operands` describe.
    pub unsafe fn share<T: Float>(
        &self,
        run: &Run<'_>,
        (shape, operands): (&Shape, &Operands<T>),
        scratch: usize,
        body: &Body<'_, T>,
    ) -> Result<()> {
        let (Self { steps, parts, pitch }, workspace) = (*self, run.workspace());
        if parts == 0 {
            return run.share(steps, shape.nanoseconds(), scratch, &|some, arena| {
                body(some, arena, None)
            });
        }
        let sums =
            |part: usize| Panel::new(workspace.start::<T>().wrapping_add(2 * part * pitch), pitch);
        run.share(parts, shape.nanoseconds(), scratch, &|some, arena| {
            for part in some {
                // SAFETY: the workspace has two lines for each part.
                unsafe { sums(part).start.write_bytes(0, 2 * pitch) };
                body(even_part(part, parts, steps), Arena(arena.0), Some(sums(part)));
            }
        })?;
        let parameters = shape.parameters.volume();
        // SAFETY: every part has written its sums, and each step has its own parameters.
        run.share(parameters, (parameters * parts) as f64 * 0.3, 0, &|some, _| unsafe {
            for (part, line) in (1..parts).flat_map(|part| [(part, 0), (part, 1)]) {
                let (all, more) = (sums(0).line(line), sums(part).line(line));
                some.clone().for_each(|at| *all.add(at) = *all.add(at) + *more.add(at));
            }
            operands.store_sums(&shape.parameters, some, sums(0));
        })
    }
}
