//! Convolution, as an implicit matrix product in the matrix engine's register tiles.
//!
//! Vectors lie along the channels. A tile finds its positions and taps through tables of offsets,
//! either in the source itself or in a cache-sized [`patch`] of it. Depthwise layers with the usual
//! windows have [`sliding`] and [`spreading`] kernels.

mod bytes;
mod classes;
mod epilogue;
mod geometry;
mod gradient;
mod kernel;
mod mover;
mod panels;
mod patch;
mod quads;
mod sliding;
mod spreading;
mod sweep;
#[cfg(test)]
mod tests;
mod tiles;

use wootz_core::nn::{Convolution, Direction, NnProblem};
use wootz_core::{Arguments, Executable, Result, Stream};

use self::geometry::Geometry;
use self::tiles::Tiles;
use crate::backend::Machine;
use crate::hardware::LINE;

pub(super) fn plan(
    machine: &Machine,
    problem: &NnProblem,
    options: &Convolution,
) -> Box<dyn Executable> {
    let geometry = Geometry::new(problem, options);
    match options.direction {
        _ if problem.is_empty() => Box::new(Empty),
        Direction::Weights => {
            Box::new(gradient::Gradient::new(machine, problem, options, geometry))
        }
        _ => Box::new(sweep::Sweep::new(machine, problem, options, geometry)),
    }
}

/// The plan for an empty output, which needs no weights either.
struct Empty;

impl Executable for Empty {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _stream: &Stream, _arguments: &Arguments<'_>) -> Result<()> {
        Ok(())
    }

    unsafe fn pack(&self, _stream: &Stream, _weights: *const u8, _packed: *mut u8) -> Result<()> {
        Ok(())
    }

    fn explain(&self) -> String {
        "nothing to do: the output is empty".into()
    }
}

/// Where rooms of these sizes start, each at a cache line, and their total size.
fn lay_out<const N: usize>(sizes: [usize; N]) -> ([usize; N], usize) {
    let mut end = 0;
    let starts = sizes.map(|size| {
        let start = end;
        end += size.next_multiple_of(LINE);
        start
    });
    (starts, end)
}

/// The first line of an explanation.
fn headline(machine: &Machine, geometry: &Geometry, tiles: &Tiles) -> String {
    let lanes = if geometry.lanewise { "groups" } else { "channels" };
    format!(
        "convolution in {}, with {}, in panels of {} {lanes}",
        tiles.dtype, machine.isa, tiles.width
    )
}
