//! Resampling that copies elements, without looking at their values.

use wootz_core::Result;
use wootz_core::nn::{NnProblem, Resample};

use super::taps::Taps;
use super::{Image, Pieces};
use crate::nn::layer::{Layer, Run};
use crate::nn::wide::Float;
use crate::strip::{copy_strided, with_word};

pub(in crate::nn) struct Nearest<T> {
    images: [Image; 2],
    taps: [Taps<T>; 3],
    pieces: Pieces,
}

impl<T: Float> Nearest<T> {
    pub fn new(problem: &NnProblem, options: &Resample) -> Result<Self> {
        let images @ [x, y] = Image::pair(problem);
        let channels = if y.favours_channels(y.shape[4]) { usize::MAX } else { 1 };
        let (taps, pieces) =
            (Taps::resample(options, [&x, &y], false)?, Pieces::new(&y, channels, 1024));
        Ok(Self { images, taps, pieces })
    }
}

impl<T: Float> Layer for Nearest<T> {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let Self { images: [x, y], taps: [depth, height, width], pieces } = self;
        let size = run.problem.inputs()[0].dtype.size();
        run.share(pieces.len(), y.elements() * 0.5, 0, &|steps, _| {
            let (input, output) = (run.raw(x.role), run.raw(y.role));
            let [from, to] = [x, y].map(|image| image.strides.map(|stride| stride * size as isize));
            for piece in pieces.iter(steps) {
                let [_, _, d, h, _] = piece.first;
                let row = input.address(x.offset(piece.at([depth.spans[d].first, height.spans[h].first, 0])));
                let target = output.address(y.offset(piece.first));
                let pairs = (0..).zip(&width.spans[piece.outputs()]).map(|(column, span)| {
                    (row.wrapping_offset(span.first as isize * from[4]), target.wrapping_offset(column * to[4]))
                });
                // SAFETY: the caller vouches for the operands, taps lie in the input, and pieces
                // are disjoint.
                unsafe {
                    match piece.channels {
                        1 => with_word!(size, Word => pairs.for_each(|(source, target)| {
                            target.cast::<Word>().write_unaligned(source.cast::<Word>().read_unaligned())
                        })),
                        channels => pairs.for_each(|(source, target)| {
                            copy_strided(size, source, from[1], target, to[1], channels)
                        }),
                    }
                }
            }
        })
    }

    fn explain(&self) -> String {
        format!("copies, in {}", self.pieces.describe())
    }
}
