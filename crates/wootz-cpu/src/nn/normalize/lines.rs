//! Groups that are one short line each and share their parameters, as in layer normalisation. A
//! kernel takes many of them, so that one's sums do not wait for another's.

use std::marker::PhantomData;

use wootz_core::Result;

use super::rows::moments;
use super::{N, OUT, Operands, PARAMETER, SCALE, SHIFT, Shape, Standard, X};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, patch_area};
use crate::nn::nest::{Patch, Patches};
use crate::nn::view::{Arena, Panel, Region, Sink};
use crate::nn::wide::{At, Float};
use crate::simd::{Simd, inlined, vectorised, with_simd};

const MOST_LINES: usize = 32;

pub(super) struct Lines<T> {
    patches: Patches<N>,
    centred: bool,
    nanoseconds: f64,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Lines<T> {
    pub fn new(machine: &Machine, shape: &Shape) -> Option<Self> {
        let ([mut members, groups], area) = (Shape::split(&shape.axes), patch_area::<T>(machine));
        let line = members.pop();
        let shares_parameters = groups.0.iter().all(|one| one.strides[PARAMETER] == 0);
        let is_short = members.0.is_empty() && (1..=2 * area).contains(&line.extent);
        (is_short && shares_parameters && shape.elements > 0).then(|| Self {
            patches: Patches::new(line, groups, usize::MAX, area.min(MOST_LINES * line.extent)),
            centred: shape.centred,
            nanoseconds: shape.nanoseconds(),
            arithmetic: PhantomData,
        })
    }

    /// `parameters` are a line of the scale and one of the shift.
    #[inline(always)]
    unsafe fn normalize<S: Simd>(
        &self,
        operands: &Operands<T>,
        patch: &Patch<'_, N>,
        (x, y): (Panel<T>, Option<Sink<T>>),
        [scale, shift]: [*mut T; 2],
    ) {
        let Patch { count, lines, offsets, .. } = *patch;
        let mut standards = [Standard { mean: T::ZERO, gain: T::ZERO }; MOST_LINES];
        let ahead = Panel { start: x.line(lines), ..x };
        let soon = y.and_then(Sink::cached).unwrap_or(x);
        // SAFETY: the caller vouches for the processor, the patch and the parameters.
        unsafe {
            for (line, standard) in standards[..lines].iter_mut().enumerate() {
                let [x, soon] = [x.below(line), soon.below(line)];
                let all = moments::<S, T>(x, soon, [count, 1], self.centred);
                *standard = operands.publish(&self.patches.across.advance(offsets, line), all);
            }
            let Some(y) = y else { return };
            for (line, &Standard { mean, gain }) in standards[..lines].iter().enumerate() {
                y.fill(
                    line,
                    count,
                    inlined!(|at: &At<S, T>| {
                        at.prefetch(ahead.line(line));
                        let standard = (at.load(x.line(line)) - mean) * gain;
                        standard.mul_add(at.load(scale), at.load(shift))
                    }),
                );
            }
        }
    }
}

impl<T: Float> Layer for Lines<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let (patches, operands) = (&self.patches, &Operands::<T>::new(run));
        let count = patches.along.extent;
        let lengths = [patches.area(), patches.area(), count, count];
        run.share(patches.len(), self.nanoseconds, Arena::bytes::<T>(&lengths), &|steps, mut arena| {
            let [staged, result, scale, shift] = arena.take::<T, 4>(lengths);
            // SAFETY: the caller vouches for the operands, and patches are disjoint.
            unsafe {
                for (view, place, to, absent) in
                    [(operands.scale, SCALE, scale, T::ONE), (operands.shift, SHIFT, shift, T::NO_TERM)]
                {
                    let region = Region::line(0, count, patches.along.strides[place]);
                    match view {
                        Some(view) => view.load(region, Panel::new(to, 0)),
                        None => (0..count).for_each(|at| *to.add(at) = absent),
                    }
                }
                for patch in steps.map(|step| patches.get([0; N], step)) {
                    let x = operands.x.read(patch.region(X), staged);
                    let normalize = |y| {
                        with_simd!(run.isa, S => {
                            vectorised!(S, self.normalize::<S>(operands, &patch, (x, y), [scale, shift]))
                        })
                    };
                    match operands.out {
                        Some(y) => y.emit(patch.region(OUT), result, |y| normalize(Some(y))),
                        None => normalize(None),
                    }
                }
            }
        })
    }

    fn explain(&self) -> String {
        let [count, lines] = self.patches.shape;
        format!("groups of {count}, {lines} at a time")
    }
}
