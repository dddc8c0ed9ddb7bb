//! Groups that are one short line each and share their parameters, as in layer normalisation. A
//! kernel takes many of them, so that one's sums do not wait for another's.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;

use super::rows::moments;
use super::sums::Sums;
use super::{DY, N, OUT, Operands, PARAMETER, SCALE, SHIFT, Shape, Standard, X};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, patch_area};
use crate::nn::nest::{Patch, Patches};
use crate::nn::view::{Arena, Panel, Region, Sink};
use crate::nn::wide::{At, Float, sum};
use crate::simd::{Simd, inlined, vectorised, with_simd};

const MOST_LINES: usize = 32;

pub(super) struct Lines<T> {
    patches: Patches<N>,
    shape: Shape,
    sums: Sums,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Lines<T> {
    pub fn new(machine: &Machine, shape: &Shape) -> Option<Self> {
        let ([mut members, groups], area) = (Shape::split(&shape.axes), patch_area::<T>(machine));
        let line = members.pop();
        let shares_parameters = groups.0.iter().all(|one| one.strides[PARAMETER] == 0);
        let is_short = members.0.is_empty() && (1..=2 * area).contains(&line.extent);
        let sums_each_member = !shape.sums || line.strides[PARAMETER] == 1;
        (is_short && shares_parameters && sums_each_member && shape.elements > 0).then(|| {
            let patches =
                Patches::new(line, groups, usize::MAX, area.min(MOST_LINES * line.extent));
            let sums = Sums::new(shape, patches.len());
            Self { patches, shape: shape.clone(), sums, arithmetic: PhantomData }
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
                let all = moments::<S, T>(x, soon, [count, 1], self.shape.centred);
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

    /// Adds to `sums` the patch's part in the gradients of the scale and the shift.
    #[inline(always)]
    unsafe fn differentiate<S: Simd>(
        &self,
        operands: &Operands<T>,
        patch: &Patch<'_, N>,
        ([x, dy], dx): ([Panel<T>; 2], Option<Sink<T>>),
        (scale, sums): (*mut T, Option<Panel<T>>),
    ) {
        let Patch { count, lines, offsets, .. } = *patch;
        let mut standards = [Standard { mean: T::ZERO, gain: T::ZERO }; MOST_LINES];
        let (mut means, share) =
            ([[T::ZERO; 2]; MOST_LINES], T::from_constant((count as f64).recip()));
        let soon = dx.and_then(Sink::cached).unwrap_or(x);
        // SAFETY: the caller vouches for the processor, the patch, the scale and the sums.
        unsafe {
            for (line, standard) in standards[..lines].iter_mut().enumerate() {
                *standard = operands.recall(&self.patches.across.advance(offsets, line));
            }
            for (line, &Standard { mean, gain }) in standards[..lines].iter().enumerate() {
                let terms = inlined!(|at: At<S, T>| {
                    at.prefetch(soon.line(line));
                    let dy = at.load(dy.line(line));
                    let weighted = (at.load(x.line(line)) - mean) * gain * dy;
                    if let Some(sums) = sums {
                        at.store(sums.line(0), at.load(sums.line(0)) + weighted);
                        at.store(sums.line(1), at.load(sums.line(1)) + dy);
                    }
                    [weighted * at.load(scale), dy * at.load(scale)]
                });
                let [weighted, plain] = sum(count, terms);
                let plain = if self.shape.centred { plain.total() * share } else { T::ZERO };
                means[line] = [weighted.total() * share, plain];
            }
            let Some(dx) = dx else { return };
            for (line, &Standard { mean, gain }) in standards[..lines].iter().enumerate() {
                let [weighted, plain] = means[line];
                dx.fill(
                    line,
                    count,
                    inlined!(|at: &At<S, T>| {
                        at.prefetch(x.line(lines + line));
                        at.prefetch(dy.line(lines + line));
                        let shared = (at.load(x.line(line)) - mean) * gain * weighted + plain;
                        (at.load(dy.line(line)) * at.load(scale) - shared) * gain
                    }),
                );
            }
        }
    }
}

impl<T: Float> Layer for Lines<T> {
    fn workspace_size(&self) -> usize {
        self.sums.workspace_size::<T>()
    }

    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let (patches, operands) = (&self.patches, &Operands::<T>::new(run));
        let (area, count) = (patches.area(), patches.along.extent);
        let lengths = [area, area, area, count, count];
        // SAFETY: the caller vouches for the operands, and patches are disjoint.
        let body = |steps: Range<usize>, mut arena: Arena, sums| unsafe {
            let [staged_x, staged_dy, result, scale, shift] = arena.take::<T, 5>(lengths);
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
                let x = operands.x.read(patch.region(X), staged_x);
                let dy = operands.dy.map(|dy| dy.read(patch.region(DY), staged_dy));
                let work = |out| {
                    with_simd!(run.isa, S => match dy {
                        None => vectorised!(S, self.normalize::<S>(operands, &patch, (x, out), [scale, shift])),
                        Some(dy) => vectorised!(S, self.differentiate::<S>(operands, &patch, ([x, dy], out), (scale, sums))),
                    })
                };
                match operands.out {
                    Some(out) => out.emit(patch.region(OUT), result, |out| work(Some(out))),
                    None => work(None),
                }
            }
        };
        // SAFETY: the caller's promise is passed on.
        unsafe { self.sums.share(run, (&self.shape, operands), Arena::bytes::<T>(&lengths), &body) }
    }

    fn explain(&self) -> String {
        let [count, lines] = self.patches.shape;
        format!("groups of {count}, {lines} at a time")
    }
}
