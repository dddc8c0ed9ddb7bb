//! Pooling, resampling and their gradients, a piece of an output row at a time.

mod blend;
mod maximum;
mod nearest;
mod pixels;
mod sweep;
mod taps;

use std::ops::Range;

use wootz_core::nn::{NnProblem, Operand, Role};
use wootz_core::tensor::nearness;

pub(super) use self::blend::Blend;
pub(super) use self::maximum::{Maximum, MaximumGradient};
pub(super) use self::nearest::Nearest;
pub(super) use self::pixels::PixelMaximum;
pub(super) use self::sweep::Sweep;
use super::layer::operand;
use super::view::Region;

/// A tensor as batch, channels, depth, height and width.
#[derive(Clone, Copy)]
struct Image {
    role: Role,
    shape: [usize; 5],
    strides: [isize; 5],
}

impl Image {
    fn new(operand: &Operand) -> Self {
        let (mut image, rank) =
            (Self { role: operand.role, shape: [1; 5], strides: [0; 5] }, operand.layout.rank());
        for axis in 0..rank {
            let place = if axis < 2 { axis } else { axis + 5 - rank };
            (image.shape[place], image.strides[place]) =
                (operand.shape()[axis], operand.stride(axis));
        }
        image
    }

    /// The data that a problem reads, and those that it writes.
    fn pair(problem: &NnProblem) -> [Self; 2] {
        [[Role::X, Role::DY], [Role::Y, Role::DX]].map(|roles| {
            let found = roles.into_iter().find_map(|role| operand(problem, role));
            Self::new(found.expect("required operands were checked for"))
        })
    }

    fn elements(&self) -> f64 {
        self.shape.iter().map(|&extent| extent as f64).product()
    }

    /// Whether vectors had better run along the channels than along a row of this width.
    fn favours_channels(&self, width: usize) -> bool {
        let are_nearer = nearness(self.strides[1]) < nearness(self.strides[4]);
        self.shape[1] > 1 && (are_nearer || width < 4)
    }

    #[inline]
    fn offset(&self, index: [usize; 5]) -> isize {
        (0..5).map(|axis| index[axis] as isize * self.strides[axis]).sum()
    }

    /// Some of a row: a line of channels for each column, or one line if there is one channel.
    #[inline]
    fn region(&self, first: [usize; 5], channels: usize, columns: usize) -> Region {
        match channels {
            1 => Region::line(self.offset(first), columns, self.strides[4]),
            _ => self.pixels(first, channels, columns),
        }
    }

    /// Some of a row, with a line of channels for each column.
    #[inline]
    fn pixels(&self, first: [usize; 5], channels: usize, columns: usize) -> Region {
        Region::line(self.offset(first), channels, self.strides[1])
            .repeated(columns, self.strides[4])
    }
}

/// An image cut into pieces of rows.
struct Pieces {
    shape: [usize; 5],
    /// The most channels and columns in a piece.
    channels: usize,
    columns: usize,
}

/// Some channels of some columns of a row.
#[derive(Clone, Copy)]
struct Piece {
    first: [usize; 5],
    channels: usize,
    columns: usize,
}

impl Pieces {
    fn new(image: &Image, channels: usize, columns: usize) -> Self {
        let shape = image.shape;
        Self { shape, channels: channels.clamp(1, shape[1]), columns: columns.clamp(1, shape[4]) }
    }

    fn counts(&self) -> [usize; 5] {
        let [n, c, d, h, w] = self.shape;
        [n, c.div_ceil(self.channels), d, h, w.div_ceil(self.columns)]
    }

    fn len(&self) -> usize {
        self.counts().iter().product()
    }

    fn area(&self) -> usize {
        self.channels * self.columns
    }

    fn iter(&self, some: Range<usize>) -> impl Iterator<Item = Piece> {
        let (counts, mut left, mut next) = (self.counts(), some.start, [0; 5]);
        let order = if self.channels > 1 { [1, 4, 3, 2, 0] } else { [4, 3, 2, 1, 0] };
        for axis in order {
            (next[axis], left) = (left % counts[axis], left / counts[axis]);
        }
        some.map(move |_| {
            let first =
                [next[0], next[1] * self.channels, next[2], next[3], next[4] * self.columns];
            for axis in order {
                next[axis] += 1;
                if next[axis] < counts[axis] {
                    break;
                }
                next[axis] = 0;
            }
            let channels = self.channels.min(self.shape[1] - first[1]);
            Piece { first, channels, columns: self.columns.min(self.shape[4] - first[4]) }
        })
    }

    fn describe(&self) -> String {
        format!("pieces of {} channels by {} columns", self.channels, self.columns)
    }
}

impl Piece {
    fn region(&self, image: &Image) -> Region {
        image.region(self.first, self.channels, self.columns)
    }

    /// Its first channel at another place.
    fn at(&self, [d, h, w]: [usize; 3]) -> [usize; 5] {
        [self.first[0], self.first[1], d, h, w]
    }

    fn outputs(&self) -> Range<usize> {
        self.first[4]..self.first[4] + self.columns
    }
}
