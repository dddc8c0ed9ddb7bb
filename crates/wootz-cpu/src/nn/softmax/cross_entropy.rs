//! Cross-entropy, which is one element of each row's log-softmax, and its gradient, which is a
//! scaled softmax.

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Role};

use super::Cut;
use super::kernels::{Targets, Work, columns, rows};
use crate::backend::Machine;
use crate::nn::layer::{Layer, Run};
use crate::nn::nest::Patch;
use crate::nn::view::{Arena, Panel, Region, Sink};
use crate::nn::wide::{Float, dispatch};

// The places of strides in a loop. `VALUES` is `Y` or `DY`.
const X: usize = 0;
const DX: usize = 1;
const VALUES: usize = 2;
const INDICES: usize = 3;

pub(in crate::nn) struct CrossEntropy<T> {
    cut: Cut<T, 4>,
    values: Role,
}

impl<T: Float> CrossEntropy<T> {
    pub fn new(machine: &Machine, problem: &NnProblem) -> Self {
        let values = if problem.find_input(Role::DY).is_some() { Role::DY } else { Role::Y };
        let roles = [Role::X, Role::DX, values, Role::Indices];
        Self { cut: Cut::new(machine, problem, roles, 1), values }
    }

    /// A patch of an operand that has one element for each row.
    fn each_row(&self, patch: &Patch<'_, 4>, at: usize) -> Region {
        let Cut { patches, in_columns, .. } = &self.cut;
        match in_columns {
            true => Region::line(patch.offsets[at], patch.count, patches.along.strides[at]),
            false => Region::line(patch.offsets[at], patch.lines, patches.across.strides[at]),
        }
    }
}

impl<T: Float> Layer for CrossEntropy<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let cut @ Cut { patches, in_columns, .. } = &self.cut;
        let (x, dx) = (run.view::<T>(Role::X), run.find(Role::DX).map(|dx| cut.output(dx)));
        let (values, indices) = (run.view::<T>(self.values), run.view::<i64>(Role::Indices));
        let most_rows = patches.shape[usize::from(!in_columns)];
        let weights = if *in_columns { patches.area() } else { 0 };
        let lengths = [cut.room(X, x), dx.map_or(weights, |dx| cut.room(DX, dx)), most_rows];
        let scratch = Arena::bytes::<T>(&lengths) + Arena::bytes::<i64>(&[most_rows]);
        run.share(patches.len(), cut.nanoseconds(), scratch, &|steps, mut arena| {
            let (buffers, [classes]) = (arena.take(lengths), arena.take([most_rows]));
            // SAFETY: the caller vouches for the operands, and patches are disjoint.
            steps.map(|step| patches.get([0; 4], step)).for_each(|patch| unsafe {
                let (Patch { count, lines, .. }, log) = (patch, dx.is_none());
                let (input, room) =
                    (x.read(patch.region(X), buffers[X]), Panel::new(buffers[DX], count));
                let classes = indices.read(self.each_row(&patch, INDICES), classes).start;
                let work = |output: Sink<T>, values: Panel<T>| {
                    let targets = Some(Targets { classes, values: values.start });
                    let weights = output.cached().unwrap_or(room);
                    let work =
                        Work { input, dy: input, output, weights, targets, count, lines, log };
                    match in_columns {
                        false => dispatch!(run.isa, rows::<T>(work)),
                        true => dispatch!(run.isa, columns::<T>(work)),
                    }
                };
                let (region, buffer) = (self.each_row(&patch, VALUES), buffers[VALUES]);
                match dx {
                    None => values.write(region, buffer, |losses| work(Sink::new(room), losses)),
                    Some(dx) => {
                        let dy = values.read(region, buffer);
                        dx.emit(patch.region(DX), buffers[DX], |dx| work(dx, dy));
                    }
                }
            });
        })
    }

    fn explain(&self) -> String {
        self.cut.explain()
    }
}
