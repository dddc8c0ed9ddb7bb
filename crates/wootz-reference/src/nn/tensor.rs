//! An operand's elements on the host.

use wootz_core::DType;
use wootz_core::nn::{Operand, Role};

use crate::number::Number;

/// Calls `visit` with every index of `shape`, in row-major order.
pub(super) fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut index = vec![0; shape.len()];
    for _ in 0..shape.iter().product::<usize>() {
        visit(&index);
        for (digit, &extent) in index.iter_mut().zip(shape).rev() {
            *digit += 1;
            if *digit < extent {
                break;
            }
            *digit = 0;
        }
    }
}

/// Where `index` comes in row-major order. An axis of extent 1 ignores its part of the index.
pub(super) fn position(shape: &[usize], index: &[usize]) -> usize {
    let step =
        |before, (&extent, &digit)| if extent == 1 { before } else { before * extent + digit };
    shape.iter().zip(index).fold(0, step)
}

#[derive(Clone, Debug)]
pub(super) struct Tensor {
    pub(super) operand: Operand,
    /// From the lowest element on. If they are too few to reach the highest, they repeat.
    pub(super) bytes: Vec<u8>,
    /// The element at index zero, counted from the lowest.
    origin: isize,
}

impl Tensor {
    pub(super) fn new(operand: &Operand, bytes: Vec<u8>) -> Self {
        Self { operand: operand.clone(), bytes, origin: -operand.layout.span().start }
    }

    pub(super) fn zeros(operand: &Operand) -> Self {
        Self::new(operand, vec![0; operand.layout.span().len() * operand.dtype.size()])
    }

    pub(super) fn dtype(&self) -> DType {
        self.operand.dtype
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.operand.shape()
    }

    /// Counted from the lowest element. Missing parts of the index are 0, and an axis of extent 1 is
    /// broadcast.
    #[inline]
    pub(super) fn offset(&self, index: &[usize]) -> isize {
        let step = |(axis, &digit): (usize, &usize)| digit as isize * self.operand.stride(axis);
        self.origin + index.iter().enumerate().map(step).sum::<isize>()
    }

    #[inline(always)]
    fn byte(&self, offset: isize) -> usize {
        let byte = offset as usize * self.dtype().size();
        if byte < self.bytes.len() { byte } else { byte % self.bytes.len() }
    }

    #[inline(always)]
    pub(super) fn number_at(&self, offset: isize) -> Number {
        Number::read(self.dtype(), &self.bytes[self.byte(offset)..])
    }

    #[inline(always)]
    pub(super) fn value_at(&self, offset: isize) -> f64 {
        match self.number_at(offset) {
            Number::Integer(value) => value as i64 as f64,
            Number::Float(value) => value.re,
        }
    }

    pub(super) fn number(&self, index: &[usize]) -> Number {
        self.number_at(self.offset(index))
    }

    pub(super) fn value(&self, index: &[usize]) -> f64 {
        self.value_at(self.offset(index))
    }

    /// The element, if it is a place in `0..count`.
    pub(super) fn place(&self, index: &[usize], count: usize) -> Option<usize> {
        usize::try_from(self.number(index).to_integer()).ok().filter(|&place| place < count)
    }

    /// The elements along `axis` that share the rest of `index`.
    pub(super) fn line(&self, index: &[usize], axis: usize) -> impl Iterator<Item = f64> + use<'_> {
        let stride = self.operand.stride(axis);
        let first =
            self.offset(index) - index.get(axis).map_or(0, |&digit| digit as isize * stride);
        (0..self.shape()[axis] as isize).map(move |step| self.value_at(first + step * stride))
    }

    pub(super) fn set(&mut self, index: &[usize], number: Number) {
        let byte = self.byte(self.offset(index));
        number.write(self.dtype(), &mut self.bytes[byte..]);
    }

    /// Sets every element. Where several share a place, the last stays.
    pub(super) fn set_all(&mut self, mut number: impl FnMut(&[usize]) -> Number) {
        *self = Self::zeros(&self.operand);
        for_each_index(self.operand.clone().shape(), |index| self.set(index, number(index)));
    }
}

pub(super) fn find(tensors: &[Tensor], role: Role) -> Option<&Tensor> {
    tensors.iter().find(|tensor| tensor.operand.role == role)
}
