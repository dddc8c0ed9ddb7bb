//! What a correct device may leave in an output.

use num_complex::Complex64;
use wootz_core::array::Operand;

use super::items::Items;
use crate::number::Number;

/// What is asked of one item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Demand {
    Unwritten,
    /// The very bits, as for whatever is moved rather than computed.
    Bits,
    /// The very bits, but any NaN may stand for another.
    Value,
    /// Each part lies within `error` of `center`, before it is rounded to the output's type.
    Near {
        center: Complex64,
        error: f64,
    },
    Anything,
}

/// The reference's result for one output.
pub(super) struct Expected {
    pub(super) items: Items,
    pub(super) demands: Vec<Demand>,
}

impl Expected {
    pub(super) fn new(operand: &Operand, demand: Demand) -> Self {
        let items = Items::zeros(operand);
        Self { demands: vec![demand; items.count], items }
    }

    /// Copies an item. Like [`Self::put`], it drops one that is past the end.
    pub(super) fn copy(&mut self, index: usize, item: &[u8]) {
        if index < self.items.count {
            self.items.item_mut(index).copy_from_slice(item);
            self.demands[index] = Demand::Bits;
        }
    }

    pub(super) fn put(&mut self, index: usize, item: &[Number], demand: Demand) {
        if index < self.items.count {
            self.items.set(index, item);
            self.demands[index] = demand;
        }
    }

    /// What is wrong with the first wrong item of an output that held `before`.
    pub(super) fn objection(&self, before: &Items, actual: &Items) -> Option<String> {
        let wrong = |&index: &usize| !self.accepts(index, before, actual);
        let index = (0..actual.count).find(wrong)?;
        let wanted = match self.demands[index] {
            Demand::Unwritten => "left unwritten".into(),
            Demand::Near { center, error } => {
                format!("within {error:e} of {}", Number::Float(center))
            }
            _ => self.items.show(index),
        };
        Some(format!(
            "item {} in row {} of the output's {} is {}, but should be {wanted}; {} of {} are wrong",
            index % actual.len,
            index / actual.len,
            actual.role,
            actual.show(index),
            (0..actual.count).filter(wrong).count(),
            actual.count
        ))
    }

    fn accepts(&self, index: usize, before: &Items, actual: &Items) -> bool {
        let dtype = actual.dtype;
        match self.demands[index] {
            Demand::Unwritten => actual.item(index) == before.item(index),
            Demand::Bits => actual.item(index) == self.items.item(index),
            Demand::Value => {
                let [found, wanted] =
                    [actual, &self.items].map(|items| items.item(index).chunks(dtype.size()));
                let is_nan = |element| Number::read(dtype, element).is_nan();
                found.zip(wanted).all(|(a, b)| a == b || (is_nan(a) && is_nan(b)))
            }
            Demand::Near { center, error } => {
                let found = actual.number(index).to_complex();
                let stored = |part: f64| Number::real(part).stored_as(dtype).to_complex().re;
                [(found.re, center.re), (found.im, center.im)].into_iter().all(|(found, center)| {
                    (stored(center - error)..=stored(center + error)).contains(&found)
                        || (found.is_nan() && center.is_nan())
                })
            }
            Demand::Anything => true,
        }
    }
}
