//! How one factor gets into shared memory (loader.cuh and hopper/tensor_copy.cuh).

use num_integer::gcd;

use super::arrangement::{Arrangement, DEPTHS};
use super::choice::Choice;
use super::core::Pipeline;
use crate::kernel::{Sliding, TensorMap};
use crate::target::Target;
use crate::tensor::packs::{PACK_BYTES, dividing_width};

/// The longest side of a tensor map's box.
const MAX_BOX_SIDE: usize = 256;
/// A factor this small stays in L1 from one block to the next.
pub(super) const KEPT_BYTES: f64 = 24.0 * 1024.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Through registers, where it can be converted and turned.
    Registers,
    /// Each thread starts asynchronous copies.
    Copies,
    /// One thread has the copy engine fetch boxes.
    TensorMap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Loader {
    pub route: Route,
    pub along_depth: bool,
    pub width: usize,
    /// Neighbouring threads along a run.
    pub lanes: usize,
    pub depth_major: bool,
    pub pitch: usize,
    /// The bytes of a swizzled panel's runs; 0 for a padded panel.
    pub span: usize,
    /// The lines in one box of a tensor map; 0 on the other routes.
    pub box_lines: usize,
    /// Whether its tensor map holds just one step.
    pub maps_steps: bool,
    /// Whether its tensor map is one of windows.
    pub slides: bool,
    /// Whether a pack is stored in one piece.
    pub lands_whole: bool,
    pub stays_in_l1: bool,
    /// A thread's lines and depths in each step.
    pub lines_each: usize,
    pub depths_each: usize,
    pub panel_bytes: usize,
}

impl Loader {
    /// `threads` are those that load.
    pub fn new(
        arrangement: &Arrangement,
        factor: usize,
        choice: Choice,
        depth_box: usize,
        threads: usize,
        target: &Target,
    ) -> Self {
        let (job, feed, shape) = (&arrangement.job, arrangement.feeds[factor], choice.shape);
        let (core, along_depth) = (job.core, feed.along_depth);
        let (lines, stored_bytes) = ([shape.rows, shape.columns][factor], core.stored.size());
        let run = match (factor, along_depth) {
            (0, true) if depth_box > 1 => depth_box,
            (1, false) if choice.column_box > 1 => choice.column_box,
            (_, true) => choice.depth / depth_box,
            (_, false) => lines,
        };
        let depth_major = core.is_depth_major(along_depth);
        let is_turned = along_depth != depth_major || (along_depth && factor == 1 && depth_box > 1);
        let may_copy = feed.is_verbatim && feed.is_aligned && target.has_async_copies();
        let mut width = feed.width.min(dividing_width(run)).min(2 * PACK_BYTES / stored_bytes);
        if is_turned
            && may_copy
            && stored_bytes >= 4
            && (choice.prefers_copies || along_depth == depth_major)
        {
            width = 1;
        }
        let lands_whole = !is_turned || width == 1;
        let may_map_steps = feed.strides.is_none()
            && feed.step_map.is_some()
            && arrangement.axes[DEPTHS][0].extent.is_multiple_of(choice.depth);
        let share = if depth_major { choice.depth } else { shape.share()[factor] };
        let span = core.span(share);
        // A box has the channels of one tap.
        let may_slide = span > 0
            && arrangement
                .sliding(factor)
                .is_some_and(|sliding| sliding.taps[0].0.is_multiple_of(span / stored_bytes));
        let route = match () {
            () if core.pipeline() == Pipeline::Ring
                && may_copy
                && !is_turned
                && (feed.strides.is_some() || may_map_steps || may_slide)
                && !choice.prefers_copies =>
            {
                Route::TensorMap
            }
            () if may_copy && lands_whole && width * stored_bytes >= 4 => Route::Copies,
            () => Route::Registers,
        };

        let (length, across) =
            if along_depth { (choice.depth, lines) } else { (lines, choice.depth) };
        let mut lanes = gcd(length / width, threads);
        if along_depth != depth_major {
            // One sector of each run, since more lanes would store to the same banks.
            let to_busy_all = (threads / across).next_power_of_two();
            lanes = gcd(lanes, (32 / (width * stored_bytes)).max(to_busy_all));
        }
        let (packs_each, across_each) = (length / width / lanes, across.div_ceil(threads / lanes));
        let (lines_each, depths_each) =
            if along_depth { (across_each, packs_each) } else { (packs_each, across_each) };
        let (inner, outer) =
            if depth_major { (choice.depth, lines) } else { (lines, choice.depth) };
        let pitch = core.pitch(inner, depth_major);

        let box_lines = match route {
            Route::TensorMap if depth_major => lines / lines.div_ceil(MAX_BOX_SIDE),
            Route::TensorMap => span / stored_bytes,
            Route::Copies | Route::Registers => 0,
        };
        Self {
            route,
            along_depth,
            width,
            lanes,
            depth_major,
            pitch,
            span,
            box_lines,
            maps_steps: may_map_steps && route == Route::TensorMap,
            slides: may_slide && route == Route::TensorMap,
            lands_whole,
            stays_in_l1: route == Route::Copies && feed.bytes <= KEPT_BYTES,
            lines_each,
            depths_each,
            panel_bytes: (outer * pitch * stored_bytes).next_multiple_of(16),
        }
    }

    pub fn packs_each(&self) -> usize {
        self.lines_each * self.depths_each
    }

    /// The registers that each thread keeps from one step to the next.
    pub fn registers(&self, source_bytes: usize, index_bytes: usize) -> usize {
        let offsets = self.lines_each * index_bytes / 4;
        match self.route {
            Route::Registers => {
                4 + offsets + self.packs_each() * (self.width * source_bytes).div_ceil(4)
            }
            Route::Copies => offsets,
            Route::TensorMap => 0,
        }
    }

    pub fn tensor_map(
        &self,
        arrangement: &Arrangement,
        factor: usize,
        Choice { shape, depth, .. }: Choice,
    ) -> Option<TensorMap> {
        let feed = Some(arrangement.feeds[factor]).filter(|_| self.route == Route::TensorMap)?;
        let slot = arrangement.job.operands.inputs[factor];
        let mut sides = [self.box_lines as u32, depth as u32];
        if self.depth_major {
            sides.reverse();
        }
        if let Some(&Sliding { first_pixel, extents, strides, traversal, .. }) =
            arrangement.sliding(factor)
        {
            let (slot, traversal) = (slot.advanced(first_pixel), Some(traversal));
            return Some(TensorMap { slot, extents, strides, sides, traversal });
        }
        let [mut batches, mut first, mut second] =
            arrangement.factor_sizes(factor).map(|size| size as u64);
        // As `landing_bytes` in hopper/pipeline.cuh expects.
        if self.depth_major && self.box_lines == [shape.rows, shape.columns][factor] {
            sides[1] = sides[1].min(first as u32);
        }
        let strides;
        if self.maps_steps {
            ((strides, batches), second) = (feed.step_map?, depth as u64);
        } else {
            strides = feed.strides?;
        }
        if self.depth_major {
            std::mem::swap(&mut first, &mut second);
        }
        Some(TensorMap { slot, extents: [first, second, batches], strides, sides, traversal: None })
    }

    pub fn name(&self) -> String {
        match self.route {
            Route::Registers => format!("loads of {}", self.width),
            Route::Copies => format!("copies of {}", self.width),
            Route::TensorMap if self.slides => "TMA of windows".into(),
            Route::TensorMap => "TMA".into(),
        }
    }
}
