//! One group after another, so that each is still in the caches for its second pass.

use std::marker::PhantomData;

use wootz_core::Result;

use super::sums::Sums;
use super::{DY, Moments, N, OUT, Operands, PARAMETER, SCALE, SHIFT, Shape, Standard, X};
use crate::Isa;
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run, patch_area};
use crate::nn::nest::{Nest, Patch, Patches};
use crate::nn::view::{Arena, Panel, Region, Sink};
use crate::nn::wide::{At, Float, Wide, dispatch, sum};
use crate::simd::{Simd, inlined};

pub(super) struct Rows<T> {
    shape: Shape,
    groups: Nest<N>,
    /// Of one group.
    patches: Patches<N>,
    sums: Sums,
    arithmetic: PhantomData<T>,
}

impl<T: Float> Rows<T> {
    pub fn new(machine: &Machine, shape: Shape) -> Self {
        let [mut members, groups] = Shape::split(&shape.axes);
        let area = 2 * patch_area::<T>(machine);
        let patches = Patches::new(members.pop(), members, area, area);
        let sums = Sums::new(&shape, groups.volume());
        Self { shape, groups, patches, sums, arithmetic: PhantomData }
    }
}

impl<T: Float> Layer for Rows<T> {
    fn workspace_size(&self) -> usize {
        self.sums.workspace_size::<T>()
    }

    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { shape, groups, patches, sums, .. } = self;
        let (operands, lengths) = (&Operands::<T>::new(run), [patches.area(); 5]);
        let ahead = groups.0.first().map_or([0; N], |first| first.strides);
        // SAFETY: the caller vouches for the operands. Each call has its own groups and sums.
        unsafe {
            sums.share(
                run,
                (shape, operands),
                Arena::bytes::<T>(&lengths),
                &|steps, mut arena, sums| {
                    let hand = Hand {
                        plan: self,
                        isa: run.isa,
                        operands,
                        buffers: arena.take(lengths),
                        ahead,
                    };
                    for at in steps.map(|step| groups.advance([0; N], step)) {
                        if operands.dy.is_some() {
                            hand.backward(at, sums)
                        } else {
                            hand.forward(at)
                        }
                    }
                },
            )
        }
    }

    fn explain(&self) -> String {
        let [count, lines] = self.patches.shape;
        format!("{} groups one by one, in patches of {lines}x{count}", self.groups.volume())
    }
}

/// One thread's means.
struct Hand<'a, T> {
    plan: &'a Rows<T>,
    isa: Isa,
    operands: &'a Operands<T>,
    /// For `X`, the output, `DY`, the scale and the shift.
    buffers: [*mut T; 5],
    /// From one group to the next.
    ahead: [isize; N],
}

/// A scale or a shift over a patch.
#[derive(Clone, Copy)]
struct Parameter<T> {
    panel: Option<Panel<T>>,
    /// Whether a line has one for each element, rather than one for all.
    varies: bool,
    absent: T,
}

impl<T: Float> Parameter<T> {
    /// What gives a line's values.
    #[inline(always)]
    unsafe fn line<S: Simd>(self, line: usize) -> impl Fn(&At<S, T>) -> Wide<S, T> {
        let start = self.panel.map(inlined!(|panel: Panel<T>| panel.line(line)));
        // SAFETY: the caller vouches for the processor and the panel.
        unsafe {
            let first = Wide::splat(if let Some(start) = start { *start } else { self.absent });
            inlined!(move |at: &At<S, T>| match start {
                Some(start) if self.varies => at.load(start),
                _ => first,
            })
        }
    }
}

/// A patch, as kernels read it.
#[derive(Clone, Copy)]
struct Work<T> {
    x: Panel<T>,
    dy: Panel<T>,
    scale: Parameter<T>,
    standard: Standard<T>,
    count: usize,
    lines: usize,
    /// From `X` and `DY` to those of the next group, if they are read in place.
    ahead: [isize; 2],
}

impl<T: Float> Hand<'_, T> {
    #[inline]
    unsafe fn parameter(&self, patch: &Patch<'_, N>, place: usize) -> Parameter<T> {
        let (view, buffer, absent) = match place {
            SCALE => (self.operands.scale, self.buffers[3], T::ONE),
            _ => (self.operands.shift, self.buffers[4], T::NO_TERM),
        };
        let (region, varies) =
            (patch.region(place), self.plan.patches.along.strides[PARAMETER] != 0);
        let region = if varies { region } else { Region { count: 1, step: 1, ..region } };
        // SAFETY: the caller vouches for the patch.
        Parameter { panel: view.map(|view| unsafe { view.read(region, buffer) }), varies, absent }
    }

    #[inline]
    unsafe fn work(&self, patch: &Patch<'_, N>, x: Panel<T>, standard: Standard<T>) -> Work<T> {
        // SAFETY: the caller vouches for the patch.
        unsafe {
            let dy = self.operands.dy.map_or(x, |dy| dy.read(patch.region(DY), self.buffers[2]));
            let ahead = |panel: Panel<T>, buffer, place: usize| {
                if panel.start == buffer { 0 } else { self.ahead[place] }
            };
            let ahead = [ahead(x, self.buffers[0], X), ahead(dy, self.buffers[2], DY)];
            let (scale, count, lines) = (self.parameter(patch, SCALE), patch.count, patch.lines);
            Work { x, dy, scale, standard, count, lines, ahead }
        }
    }

    /// # Safety
    /// The group is at these offsets, and is this thread's alone.
    unsafe fn forward(&self, at: [isize; N]) {
        let Self { plan: Rows { patches, shape, .. }, isa, operands, buffers, .. } = *self;
        let (mut all, mut last, count) = (Moments::default(), None, patches.len());
        // SAFETY: the patches lie in the group, and fit the buffers.
        unsafe {
            for patch in (0..count).map(|index| patches.get(at, index)) {
                let x = *last.insert(operands.x.read(patch.region(X), buffers[0]));
                let out = operands.out.filter(|y| !y.streams(patch.region(OUT)));
                let out = out.and_then(|y| y.in_place(patch.region(OUT))).unwrap_or(x);
                let extents = [patch.count, patch.lines];
                all = all.join(dispatch!(isa, moments::<T>(x, out, extents, shape.centred)));
            }
            let standard = operands.publish(&at, all);
            let Some(y) = operands.out else { return };
            for patch in (0..count).map(|index| patches.get(at, index)) {
                let x = last.filter(|_| count == 1);
                let x = x.unwrap_or_else(|| operands.x.read(patch.region(X), buffers[0]));
                let (work, shift) = (self.work(&patch, x, standard), self.parameter(&patch, SHIFT));
                y.emit(patch.region(OUT), buffers[1], |y| {
                    dispatch!(isa, apply::<T>(work, shift, y))
                });
            }
        }
    }

    /// Adds to `sums` the group's part in the gradients of the scale and the shift.
    ///
    /// # Safety
    /// As for `forward`, and the sums are this thread's too.
    unsafe fn backward(&self, at: [isize; N], sums: Option<Panel<T>>) {
        let Self { plan: Rows { patches, shape, .. }, isa, operands, buffers, .. } = *self;
        let (mut totals, mut last, count) = ([0.0; 2], None, patches.len());
        // SAFETY: the patches lie in the group, and fit the buffers. Parameters are numbered in the
        // order of the loops, but a kept axis may come first, and then a line's are apart.
        unsafe {
            let standard = operands.recall(&at);
            let read = |patch: &Patch<'_, N>| {
                self.work(patch, operands.x.read(patch.region(X), buffers[0]), standard)
            };
            for patch in (0..count).map(|index| patches.get(at, index)) {
                let (work, region) = (*last.insert(read(&patch)), patch.region(PARAMETER));
                let sums = sums.map(|sums| (sums, region));
                let more = dispatch!(isa, gather::<T>(work, sums));
                totals = [totals[0] + more[0], totals[1] + more[1]];
            }
            let Some(dx) = operands.out else { return };
            let totals = [totals[0], if shape.centred { totals[1] } else { 0.0 }];
            let means = totals.map(|total| T::from_constant(total / shape.members as f64));
            for patch in (0..count).map(|index| patches.get(at, index)) {
                let work = last.filter(|_| count == 1).unwrap_or_else(|| read(&patch));
                dx.emit(patch.region(OUT), buffers[1], |dx| {
                    dispatch!(isa, spread::<T>(work, means, dx))
                });
            }
        }
    }
}

/// Two passes, of which the second also corrects the first one's mean, and asks for `soon`.
#[inline(always)]
pub(super) unsafe fn moments<S: Simd, T: Float>(
    x: Panel<T>,
    soon: Panel<T>,
    [count, lines]: [usize; 2],
    centred: bool,
) -> Moments {
    let members = (count * lines) as f64;
    let share = members.recip();
    // SAFETY: the caller vouches for the processor and the panel.
    unsafe {
        let [mut total, mut excess, mut squares] = [Wide::<S, T>::splat(T::ZERO); 3];
        for line in 0..if centred { lines } else { 0 } {
            total = total + sum(count, inlined!(|at: At<S, T>| [at.load(x.line(line))]))[0];
        }
        let guess = total.total() * T::from_constant(share);
        for line in 0..lines {
            let more = sum(
                count,
                inlined!(|at: At<S, T>| {
                    at.prefetch(soon.line(line));
                    let distance = at.load(x.line(line)) - guess;
                    [distance, distance * distance]
                }),
            );
            (excess, squares) = (excess + more[0], squares + more[1]);
        }
        let excess = if centred { excess.total().into() } else { 0.0 };
        let squares = squares.total().into() - excess * excess * share;
        let squares = if squares < 0.0 { 0.0 } else { squares };
        Moments { count: members, mean: guess.into() + excess * share, squares }
    }
}

#[inline(always)]
unsafe fn apply<S: Simd, T: Float>(work: Work<T>, shift: Parameter<T>, y: Sink<T>) {
    let Standard { mean, gain } = work.standard;
    for line in 0..work.lines {
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            let (x, scale, shift) = (work.x.line(line), work.scale.line(line), shift.line(line));
            y.fill(
                line,
                work.count,
                inlined!(|at: &At<S, T>| {
                    at.prefetch(x.wrapping_offset(work.ahead[0]));
                    ((at.load(x) - mean) * gain).mul_add(scale(at), shift(at))
                }),
            );
        }
    }
}

/// The sums of `dy * scale` times the standardised `x`, and of `dy * scale`. The same without the
/// scale are added to the region of each line of `sums`.
#[inline(always)]
unsafe fn gather<S: Simd, T: Float>(work: Work<T>, sums: Option<(Panel<T>, Region)>) -> [f64; 2] {
    let (Standard { mean, gain }, mut totals) = (work.standard, [0.0; 2]);
    for line in 0..work.lines {
        // SAFETY: the caller vouches for the processor, the panels and the sums.
        unsafe {
            let (x, dy, scale) = (work.x.line(line), work.dy.line(line), work.scale.line(line));
            let terms =
                inlined!(|at: &At<S, T>| [(at.load(x) - mean) * gain * at.load(dy), at.load(dy)]);
            let (mut to, mut step) = (None, 0);
            if let Some((sums, region)) = sums {
                let offset = region.offset + line as isize * region.line_step;
                (to, step) =
                    (Some([sums.line(0).offset(offset), sums.line(1).offset(offset)]), region.step);
            }
            if !work.scale.varies {
                let more = sum(work.count, inlined!(|at: At<S, T>| terms(&at)));
                let scale = work.scale.panel.map_or(T::ONE, |panel| *panel.line(line));
                for kind in 0..2 {
                    let more = more[kind].total();
                    totals[kind] += more.into() * scale.into();
                    to.inspect(|to| *to[kind] = *to[kind] + more);
                }
                continue;
            }
            let more = sum(
                work.count,
                inlined!(|at: At<S, T>| {
                    let terms = terms(&at);
                    if let (Some(to), 1) = (to, step) {
                        at.store(to[0], at.load(to[0]) + terms[0]);
                        at.store(to[1], at.load(to[1]) + terms[1]);
                    }
                    [terms[0] * scale(&at), terms[1] * scale(&at)]
                }),
            );
            totals = [totals[0] + more[0].total().into(), totals[1] + more[1].total().into()];
            if let Some(to) = to.filter(|_| step != 1) {
                for at in 0..work.count {
                    let [dscale, dshift] = to.map(|to| to.offset(at as isize * step));
                    *dscale = *dscale + (*x.add(at) - mean) * gain * *dy.add(at);
                    *dshift = *dshift + *dy.add(at);
                }
            }
        }
    }
    totals
}

/// Writes the gradient, given the means of what [`gather`] sums.
#[inline(always)]
unsafe fn spread<S: Simd, T: Float>(work: Work<T>, means: [T; 2], dx: Sink<T>) {
    let Standard { mean, gain } = work.standard;
    for line in 0..work.lines {
        // SAFETY: the caller vouches for the processor and the panels.
        unsafe {
            let (x, dy, scale) = (work.x.line(line), work.dy.line(line), work.scale.line(line));
            dx.fill(
                line,
                work.count,
                inlined!(|at: &At<S, T>| {
                    at.prefetch(x.wrapping_offset(work.ahead[0]));
                    at.prefetch(dy.wrapping_offset(work.ahead[1]));
                    let shared = (at.load(x) - mean) * gain * means[0] + means[1];
                    (at.load(dy) * scale(at) - shared) * gain
                }),
            );
        }
    }
}
