//! The primitives that choose elements: dropout, embedding, and the choice of classes.

use wootz_core::nn::Role;

use super::{Expected, Given, Memo, Oracle, Sum, equal};
use crate::nn::tensor::position;
use crate::number::Number;

const ZERO: Number = Number::Integer(0);

pub(super) fn dropout<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let input = given.input(Role::X);
    Box::new(move |_, index| {
        match (given.kept(position(input.shape(), index)), input.value(index)) {
            (0.0, _) => Expected::Exactly(ZERO),
            (scale, x) if scale == 1.0 || !x.is_finite() => equal(x),
            (scale, x) => given.near(scale * x, 4.0 * given.unit * (scale * x).abs()),
        }
    })
}

pub(super) fn embedding<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let (table, indices) = (given.input(Role::W), given.input(Role::Indices));
    Box::new(move |_, index| {
        let row = indices.place(&index[..1], table.shape()[0]);
        Expected::Exactly(row.map_or(ZERO, |row| table.number(&[row, index[1]])))
    })
}

pub(super) fn embedding_gradient<'a>(given: &'a Given<'a>, padding: Option<usize>) -> Oracle<'a> {
    let (gradient, indices, uses) =
        (given.input(Role::DY), given.input(Role::Indices), Memo::new());
    Box::new(move |_, index| {
        let row = Some(index[0]);
        let is_use = |&n: &usize| row != padding && indices.place(&[n], usize::MAX) == row;
        let uses = uses.get(index[0], || Vec::from_iter((0..indices.shape()[0]).filter(is_use)));
        Sum::of(uses.iter().map(|&n| gradient.value(&[n, index[1]]))).expected(given)
    })
}

pub(super) fn pick<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let (input, indices) = (given.input(Role::X), given.input(Role::Indices));
    Box::new(move |_, index| {
        let class = indices.place(index, input.shape()[1]);
        Expected::Exactly(class.map_or(ZERO, |class| input.number(&[index[0], class, index[1]])))
    })
}

pub(super) fn pick_gradient<'a>(given: &'a Given<'a>) -> Oracle<'a> {
    let (gradient, indices) = (given.input(Role::DY), given.input(Role::Indices));
    Box::new(move |_, index| {
        let place = [index[0], index[2]];
        let is_chosen = indices.place(&place, usize::MAX) == Some(index[1]);
        equal(if is_chosen { gradient.value(&place) } else { 0.0 })
    })
}
