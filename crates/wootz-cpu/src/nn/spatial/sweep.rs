//! The input rows that each piece of the output reads.

use std::ops::Range;

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Pool, Resample, Role};

use super::taps::Taps;
use super::{Image, Piece, Pieces};
use crate::backend::Machine;
use crate::nn::layer::patch_area;
use crate::nn::wide::Float;

pub(in crate::nn) struct Sweep<T> {
    /// What is read, and what is written.
    pub(super) images: [Image; 2],
    pub(super) taps: [Taps<T>; 3],
    pub(super) pieces: Pieces,
    /// The input columns of each piece of a row.
    reaches: Vec<Range<usize>>,
    /// The most elements that a piece reads of one row.
    pub(super) row_len: usize,
}

impl<T: Float> Sweep<T> {
    pub fn pool(machine: &Machine, problem: &NnProblem, pool: &Pool) -> Result<Self> {
        Self::new(machine, problem, |images, back| Taps::pool(pool, images, back))
    }

    pub fn resample(machine: &Machine, problem: &NnProblem, options: &Resample) -> Result<Self> {
        Self::new(machine, problem, |images, back| Taps::resample(options, images, back))
    }

    fn new(
        machine: &Machine,
        problem: &NnProblem,
        taps: impl Fn([&Image; 2], bool) -> Result<[Taps<T>; 3]>,
    ) -> Result<Self> {
        let images @ [from, to] = Image::pair(problem);
        let back = from.role == Role::DY;
        let taps = taps(if back { [&to, &from] } else { [&from, &to] }, back)?;
        let (width, area) = (to.shape[4], 2 * patch_area::<T>(machine));
        let channels = if from.favours_channels(width) { from.shape[1].min(area / 16) } else { 1 };
        let shrinkage = from.shape[4].div_ceil(width).max(1);
        let pieces = Pieces::new(&to, channels, area / channels.max(1) / shrinkage);
        let firsts = (0..width).step_by(pieces.columns);
        let reaches = Vec::from_iter(
            firsts.map(|first| taps[2].reach(first..width.min(first + pieces.columns))),
        );
        let row_len = reaches.iter().map(Range::len).max().unwrap_or(0) * pieces.channels;
        Ok(Self { images, taps, pieces, reaches, row_len })
    }

    /// The input columns that a piece reads.
    #[inline]
    pub(super) fn reach(&self, piece: &Piece) -> Range<usize> {
        self.reaches[if piece.first[4] == 0 { 0 } else { piece.first[4] / self.pieces.columns }]
            .clone()
    }

    /// Calls `visit` with the first element that a piece reads of each row, and that row's weight.
    #[inline]
    pub(super) fn each_row(&self, piece: &Piece, mut visit: impl FnMut([usize; 5], T)) {
        let ([_, _, d, h, _], reach) = (piece.first, self.reach(piece));
        for (d, near) in self.taps[0].of(d).filter(|_| !reach.is_empty()) {
            for (h, weight) in self.taps[1].of(h) {
                visit(piece.at([d, h, reach.start]), near * weight);
            }
        }
    }

    /// One thread's time.
    pub(super) fn nanoseconds(&self) -> f64 {
        self.images[0].elements() + self.images[1].elements()
    }
}
