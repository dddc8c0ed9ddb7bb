//! Cuts a convolution into pieces whose indices are linear in their loops.
//!
//! Only a strided data gradient has several: an input meets just the taps that have its residue
//! modulo the stride, so each residue is a dense convolution of its own.

use num_integer::Integer;
use wootz_core::nn::{Direction, Window};

use super::tensors::{Each, Loop, Tensors};

/// Each is a launch.
const MOST_PIECES: usize = 64;
/// Up to this many, the channels of all residues fit one tile's columns.
const FEW_COLUMNS: usize = 64;

/// A piece's part of one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stretch {
    pub start: Each<isize>,
    /// The first factor's lines, the second's, and the sum, which may have no terms.
    pub loops: [Loop; 3],
}

impl Stretch {
    fn new(start: Each<isize>, loops: [(usize, Each<isize>); 3]) -> Self {
        let to_loop =
            |(extent, steps)| Loop { extent, steps: if extent > 1 { steps } else { [0; 3] } };
        Self { start, loops: loops.map(to_loop) }
    }

    /// These outputs, with nothing to sum.
    fn empty(start: isize, rows: (usize, isize), columns: usize) -> Self {
        Self::new([0, 0, start], [(rows.0, [0, 0, rows.1]), (columns, [0, 0, 1]), (0, [0; 3])])
    }

    pub fn has_terms(&self) -> bool {
        self.loops[2].extent > 0
    }

    /// The least and the greatest index of a factor.
    pub fn range(&self, factor: usize) -> [isize; 2] {
        let reaches = self.loops.map(|one| one.steps[factor] * (one.extent as isize - 1));
        [isize::min, isize::max].map(|side| {
            self.start[factor] + reaches.iter().map(|&reach| side(reach, 0)).sum::<isize>()
        })
    }
}

/// Each piece's stretch of every axis, unless there are too many. Together they cover the output once.
pub(super) fn cut(tensors: &Tensors<'_>) -> Option<Vec<Vec<Stretch>>> {
    let windows = tensors.windows;
    let columns = (windows.iter())
        .fold(tensors.leading()[2].0.extent, |columns, one| columns.saturating_mul(one.stride));
    let mut pieces = vec![Vec::new()];
    for (axis, &window) in windows.iter().enumerate() {
        let sizes @ [_, terms, outputs] = tensors.sizes(axis);
        let (stride, dilation) = (window.stride as isize, window.dilation as isize);
        let sliding = |output_step, term_step| {
            let loops = [(outputs, [output_step, 0, 1]), (1, [0; 3]), (terms, [term_step, 1, 0])];
            vec![Stretch::new([-window.before, 0, 0], loops)]
        };
        let stretches = match tensors.direction {
            Direction::Forward => sliding(stride, dilation),
            Direction::Weights => sliding(dilation, stride),
            Direction::Data
                if columns <= FEW_COLUMNS && dilation == 1 && terms >= window.stride =>
            {
                merged_residues(window, sizes)
            }
            Direction::Data => residues(window, sizes)?,
        };
        let whole = [Stretch::empty(0, (outputs, 1), 1)];
        let extended = pieces.iter().flat_map(|piece: &Vec<Stretch>| {
            let next = if piece.iter().all(Stretch::has_terms) { &stretches[..] } else { &whole };
            next.iter().map(|&stretch| [&piece[..], &[stretch]].concat())
        });
        pieces = extended.take(MOST_PIECES + 1).collect();
    }
    (pieces.len() <= MOST_PIECES).then_some(pieces)
}

/// A stretch for each residue, or for each run of them that differ only in their first tap.
fn residues(window: Window, [_, taps, inputs]: Each<usize>) -> Option<Vec<Stretch>> {
    let (stride, dilation) = (window.stride as isize, window.dilation as isize);
    let common = stride.gcd(&dilation);
    let period = (stride / common) as usize;
    let mut all: Vec<Stretch> = Vec::new();
    for residue in 0..window.stride.min(inputs) {
        let rows = (inputs - residue).div_ceil(window.stride);
        let position = |tap: usize| residue as isize + window.before - tap as isize * dilation;
        let next = match (0..period.min(taps)).find(|&tap| position(tap) % stride == 0) {
            Some(tap) => Stretch::new(
                [position(tap) / stride, tap as isize, residue as isize],
                [
                    (rows, [1, 0, stride]),
                    (1, [0; 3]),
                    ((taps - tap).div_ceil(period), [-dilation / common, period as isize, 0]),
                ],
            ),
            None => Stretch::empty(residue as isize, (rows, stride), 1),
        };
        let steps = [0, isize::from(next.has_terms()), 1];
        let continues = |last: &&mut Stretch| {
            let count = last.loops[1].extent as isize;
            [last.loops[0], last.loops[2]] == [next.loops[0], next.loops[2]]
                && (0..3).all(|place| last.start[place] + count * steps[place] == next.start[place])
        };
        if let Some(last) = all.last_mut().filter(continues) {
            last.loops[1] = Loop { extent: last.loops[1].extent + 1, steps };
        } else if all.len() < MOST_PIECES {
            all.push(next);
        } else {
            return None;
        }
    }
    Some(all)
}

/// All residues as further columns, which then share their loads. Those with fewer taps run past
/// the weights' bounds. Only for a dilation of 1.
fn merged_residues(window: Window, [_, taps, inputs]: Each<usize>) -> Vec<Stretch> {
    let (stride, before) = (window.stride as isize, window.before);
    let stretch = |first_row: usize, rows: usize, residues: usize| {
        // Input `row * stride + residue` meets output `row + shift` at tap `residue + before - shift * stride`.
        let most = (residues as isize - 1 + before).div_euclid(stride);
        let least = -(taps as isize - 1 - before).div_euclid(stride);
        let first_row = first_row as isize;
        Stretch::new(
            [first_row + most, before - most * stride, first_row * stride],
            [
                (rows, [1, 0, stride]),
                (residues, [0, 1, 1]),
                ((most - least + 1) as usize, [-1, stride, 0]),
            ],
        )
    };
    let (rows, rest) = inputs.div_rem(&window.stride);
    let whole = (rows > 0).then(|| stretch(0, rows, window.stride));
    whole.into_iter().chain((rest > 0).then(|| stretch(rows, 1, rest))).collect()
}
