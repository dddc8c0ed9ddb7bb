//! Which kernels a sweep uses, and how it is cut into steps and tasks.

use std::array::from_fn;

use wootz_core::nn::NnProblem;
use wootz_core::{Arithmetic, DType};

use super::super::bytes::{QUAD, Zeros};
use super::super::geometry::{Geometry, Regions, volume};
use super::super::kernel::Form;
use super::super::patch::{Needs, Patch};
use super::super::quads;
use super::super::sliding::{self, Slide};
use super::super::tiles::Tiles;
use crate::Isa;
use crate::backend::Machine;

/// Each region reads all the weights, which takes about so many positions to pay for.
const FEW_POSITIONS: usize = 100;
/// No region is cut further only to even out the threads' shares.
const FEWEST_POSITIONS: usize = 24;

pub(super) struct Kernels {
    pub tiles: Tiles,
    /// What takes the place of the tiles' kernels, if anything does.
    pub slide: Option<Slide>,
    /// The type that they read the source in.
    pub source: DType,
    pub needs: Needs,
}

impl Kernels {
    pub fn new(isa: Isa, problem: &NnProblem, geometry: &Geometry) -> Self {
        let needs = Needs { must_copy: false, clips: geometry.has_thin_borders() };
        let tiles = match Zeros::of(problem) {
            _ if geometry.lanewise => return Self::lanewise(isa, problem, geometry, needs),
            Some([zeros, _]) => return Self::for_quads(isa, problem, geometry, zeros, needs),
            None => {
                let [dots, broadcast] = [Form::Dots, Form::Broadcast]
                    .map(|form| Tiles::for_reals(isa, problem.arithmetic(), form));
                // A sum must be long enough to pay for adding up its register.
                let suits_dots = geometry.lanes <= dots.width.min(dots.register / 2)
                    && geometry.depth.is_multiple_of(dots.register)
                    && geometry.depth.saturating_mul(geometry.taps()) >= 4 * dots.register;
                if suits_dots { dots } else { broadcast }
            }
        };
        Self { source: tiles.dtype, tiles, slide: None, needs }
    }

    fn lanewise(isa: Isa, problem: &NnProblem, geometry: &Geometry, needs: Needs) -> Self {
        let (zeros, source) = (Zeros::of(problem), geometry.activations(&problem.inputs()[0]));
        let arithmetic = if zeros.is_some() { Arithmetic::F32 } else { problem.arithmetic() };
        let tiles = Tiles::for_reals(isa, arithmetic, Form::Lanewise);
        let takes_bytes = zeros.is_some_and(|[zeros, _]| !zeros.varies_along(1))
            && geometry.lanes.is_multiple_of(tiles.register)
            && source.is_native(source.dtype, geometry.lanes);
        let (slide, source) = match sliding::kernel(isa, geometry, true) {
            Some(slide) if takes_bytes => (Some(slide), source.dtype),
            _ if tiles.dtype == DType::F32 => (sliding::kernel(isa, geometry, false), tiles.dtype),
            _ => (None, tiles.dtype),
        };
        Self {
            tiles,
            slide,
            source,
            needs: Needs { clips: needs.clips || slide.is_some(), ..needs },
        }
    }

    fn for_quads(
        isa: Isa,
        problem: &NnProblem,
        geometry: &Geometry,
        zeros: Zeros,
        needs: Needs,
    ) -> Self {
        let source = &problem.inputs()[0];
        // A quad is read as an aligned word.
        let is_aligned = |axis| axis == 2 || source.stride(axis) % QUAD as isize == 0;
        let is_in_words =
            geometry.depth.is_multiple_of(QUAD) && (0..source.shape().len()).all(is_aligned);
        let needs = Needs {
            must_copy: zeros.is_signed || !is_in_words,
            // A zero point is taken out with the total of all the weights.
            clips: needs.clips && !zeros.is_given() && !zeros.is_signed,
        };
        Self { tiles: quads::tiles(isa), slide: None, source: source.dtype, needs }
    }
}

pub(super) struct Cut {
    pub regions: Regions,
    pub steps: usize,
    pub tasks: usize,
    pub threads: usize,
}

impl Cut {
    pub fn new(
        machine: &Machine,
        problem: &NnProblem,
        geometry: &Geometry,
        kernels: &Kernels,
    ) -> Self {
        let (tiles, l2, lanewise) = (&kernels.tiles, machine.caches.l2, geometry.lanewise);
        let nanoseconds = tiles.nanoseconds(geometry) + problem.bytes() as f64 / 40.0;
        let threads = machine.team.threads_for(nanoseconds);
        let wanted = machine.team.tasks_for(nanoseconds).min(4 * threads);

        let width = tiles.width.min(geometry.lanes);
        let pixel =
            kernels.source.size().saturating_mul(if lanewise { width } else { geometry.depth });
        let [source, output] =
            [&problem.inputs()[0], &problem.outputs()[0]].map(|one| geometry.activations(one));
        let writes_in_place =
            output.dtype.size() == tiles.dtype.size() && output.is_native(output.dtype, width);
        // Such a sweep keeps nothing in the cache, and long regions suit the processor's prefetching.
        let passes = lanewise
            && writes_in_place
            && kernels.needs.clips
            && source.is_native(kernels.source, width);
        let sums_room = if passes {
            l2 / 2
        } else if writes_in_place {
            l2 / 4
        } else {
            l2 / 8
        };
        let one_image = Zeros::of(problem).is_some_and(|[source, _]| source.varies_along(0));
        let mut most = sums_room / (width * tiles.dtype.size());
        let (regions, steps) = loop {
            let regions = Regions::new(geometry.positions(), |shape| {
                let patch = Patch::positions(&geometry.axes, shape).saturating_mul(pixel);
                let phase = from_fn(|at| shape[at].div_ceil(geometry.axes[at].divisor as usize));
                let room = if volume(phase) <= FEW_POSITIONS && !lanewise { l2 } else { l2 / 3 };
                volume(shape) <= most && (passes || patch <= room) && !(one_image && shape[0] > 1)
            });
            let steps = geometry.groups * regions.len() * geometry.lanes.div_ceil(tiles.width);
            let positions = volume(regions.shape);
            let is_even = steps.is_multiple_of(threads) || steps >= 4 * wanted;
            if is_even && (steps >= wanted || positions <= FEW_POSITIONS)
                || positions <= FEWEST_POSITIONS
            {
                break (regions, steps);
            }
            most = positions * 3 / 4;
        };
        // Whole regions, if there are enough, so that no two threads fetch the same source.
        let places = geometry.groups * regions.len();
        let tasks = if places >= 2 * wanted && !lanewise { places } else { wanted.min(steps) };
        Self { regions, steps, tasks, threads }
    }
}
