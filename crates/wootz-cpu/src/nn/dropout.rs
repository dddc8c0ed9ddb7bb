//! Dropout, and the masks that attention shares with it.

use std::marker::PhantomData;

use wootz_core::Result;
use wootz_core::nn::{Dropping, NnProblem, Role};

use super::layer::{Layer, Run, patch_area};
use super::nest::{Loop, Nest, Patches};
use super::view::Arena;
use super::wide::{At, Float, dispatch, each};
use crate::backend::Machine;
use crate::simd::{Simd, inlined};

/// The elements that [`draw`] may write beyond those asked for.
pub(super) const SLACK: usize = 4 * QUADS + 4;
/// The generators that run side by side.
const QUADS: usize = 16;

/// Fills `masks` for `count` elements from `first` on: every bit for one that is kept, and else
/// none. Returns where that of `first` is.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "it is dispatched as kernels are")]
pub(super) unsafe fn draw<S: Simd, T: Float>(
    dropping: Dropping,
    first: u64,
    count: usize,
    masks: *mut T,
) -> *mut T {
    let skipped = (first % 4) as usize;
    for quad in 0..(skipped + count).div_ceil(4).next_multiple_of(QUADS) {
        let words = dropping.words(first / 4 + quad as u64);
        for (place, word) in words.into_iter().enumerate() {
            let bits = -i64::from(u64::from(word) >= dropping.threshold);
            // SAFETY: the caller vouches for the masks and their slack. The bits are all alike.
            unsafe { *masks.add(4 * quad + place) = std::mem::transmute_copy(&bits) };
        }
    }
    masks.wrapping_add(skipped)
}

pub(super) struct Dropout<T> {
    /// `X`, `Y`, and the elements' numbers.
    patches: Patches<3>,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Dropout<T> {
    pub fn new(machine: &Machine, problem: &NnProblem) -> Self {
        let (x, y, mut numbered) = (&problem.inputs()[0], &problem.outputs()[0], 1);
        let mut nest = Nest::fused((0..x.layout.rank()).rev().map(|axis| {
            let mut one = Loop::of(axis, [Some(x), Some(y), None]);
            one.strides[2] = numbered;
            numbered *= one.extent as isize;
            one
        }));
        // The lines of a patch follow one another in that numbering.
        let area = patch_area::<T>(machine);
        Self { patches: Patches::new(nest.pop(), nest, area, area), arithmetic: PhantomData }
    }
}

impl<T: Float> Layer for Dropout<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let (patches, dropping) = (&self.patches, Dropping::new(run.arguments.scalars)?);
        let (x, y, lengths) =
            (run.view::<T>(Role::X), run.view::<T>(Role::Y), [patches.area() + SLACK; 3]);
        let (time, scale) =
            ((patches.len() * patches.area()) as f64, T::from_constant(dropping.scale));
        run.share(patches.len(), time, Arena::bytes::<T>(&lengths), &|steps, mut arena| {
            let buffers = arena.take(lengths);
            // SAFETY: the caller vouches for the operands, and patches are disjoint.
            steps.map(|step| patches.get([0; 3], step)).for_each(|patch| unsafe {
                let (first, count) = (patch.offsets[2] as u64, patch.count);
                let masks =
                    dispatch!(run.isa, draw::<T>(dropping, first, count * patch.lines, buffers[2]));
                let x = x.read(patch.region(0), buffers[0]);
                y.write(patch.region(1), buffers[1], |y| {
                    for line in 0..patch.lines {
                        let masks = masks.add(line * count);
                        dispatch!(
                            run.isa,
                            keep::<T>(x.line(line), masks, scale, y.line(line), count)
                        );
                    }
                });
            });
        })
    }

    fn explain(&self) -> String {
        format!("patches of {} elements, in row-major order", self.patches.area())
    }
}

/// Scales the elements that their masks keep, and clears the others.
#[inline(always)]
pub(super) unsafe fn keep<S: Simd, T: Float>(
    x: *const T,
    masks: *const T,
    scale: T,
    y: *mut T,
    count: usize,
) {
    // SAFETY: the caller vouches for the processor and the runs.
    unsafe {
        each(count, inlined!(|at: At<S, T>| at.store(y, (at.load(x) * scale).and(at.load(masks)))))
    }
}
