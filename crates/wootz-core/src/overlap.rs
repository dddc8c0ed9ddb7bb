//! Whether strided tensors really share memory, as opposed to merely interleaving.
//!
//! The question is a bounded linear equation in whole numbers. It is hard in general, so the
//! search gives up after a fixed effort and then reports an overlap.

use std::cmp::Reverse;

use crate::{DType, Layout};

const SEARCH_STEPS: usize = 1 << 18;

/// A tensor at its place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    /// The address of the element at index zero.
    pub address: usize,
    /// The element type.
    pub dtype: DType,
    /// Extents and strides.
    pub layout: &'a Layout,
}

impl Placed<'_> {
    /// The first byte, and one past the last.
    fn bounds(&self) -> (i128, i128) {
        let span = self.layout.span();
        let at = |offset: isize| self.address as i128 + offset as i128 * self.dtype.size() as i128;
        (at(span.start), at(span.end))
    }

    /// The ways to step up from the lowest byte, within an element included.
    fn terms(&self) -> impl Iterator<Item = Term> {
        let size = self.dtype.size();
        let modes = self
            .layout
            .moving_modes()
            .map(move |(extent, stride)| Term::new(stride * size as isize, extent - 1));
        modes.chain([Term::new(1, size - 1)])
    }

    /// Whether some byte belongs to both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let ((low, high), (other_low, other_high)) = (self.bounds(), other.bounds());
        if low == high || other_low == other_high || high <= other_low || other_high <= low {
            return false;
        }
        // Stepping up from our lowest byte must meet stepping down from their highest.
        solvable(self.terms().chain(other.terms()).collect(), other_high - 1 - low)
    }

    /// Whether both name the same element at every index, which is what "in place" means.
    pub fn coincides_with(&self, other: &Self) -> bool {
        (self.address, self.dtype, self.layout.shape())
            == (other.address, other.dtype, other.layout.shape())
            && self.layout.moving_modes().eq(other.layout.moving_modes())
    }
}

/// Whether two indices of `layout` name the same element.
pub fn overlaps_itself(layout: &Layout) -> bool {
    if layout.is_empty() {
        return false;
    }
    let mut modes: Vec<_> =
        layout.moving_modes().map(|(extent, stride)| Term::new(stride, extent - 1)).collect();
    modes.sort_unstable_by_key(|mode| mode.step);
    let mut reach = 0;
    for (position, mode) in modes.iter().enumerate() {
        // Let this be the widest mode in which two indices differ. One to `limit` of its steps
        // must then be undone by the narrower modes, each of which can go either way.
        if mode.step <= reach {
            let narrower = modes[..position]
                .iter()
                .map(|mode| Term { step: mode.step, limit: 2 * mode.limit });
            let further = Term { step: mode.step, limit: mode.limit - 1 };
            if solvable(narrower.chain([further]).collect(), reach - mode.step) {
                return true;
            }
        }
        reach += mode.step * mode.limit;
    }
    false
}

/// `step` times any count from 0 to `limit`.
#[derive(Clone, Copy)]
struct Term {
    step: i128,
    limit: i128,
}

impl Term {
    fn new(stride: isize, limit: usize) -> Self {
        Self { step: stride.unsigned_abs() as i128, limit: limit as i128 }
    }
}

/// Whether the terms can add up to `target`, or the search gave up.
fn solvable(mut terms: Vec<Term>, target: i128) -> bool {
    terms.retain(|term| term.step > 0 && term.limit > 0);
    terms.sort_unstable_by_key(|term| Reverse(term.step));
    terms.dedup_by(|next, kept| {
        let same = next.step == kept.step;
        if same {
            kept.limit += next.limit;
        }
        same
    });
    search(&terms, target, &mut { SEARCH_STEPS })
}

fn search(terms: &[Term], target: i128, steps_left: &mut usize) -> bool {
    let Some((widest, rest)) = terms.split_first() else {
        return target == 0;
    };
    if target % terms.iter().fold(0, |divisor, term| num_integer::gcd(divisor, term.step)) != 0 {
        return false;
    }
    let rest_reach: i128 = rest.iter().map(|term| term.step * term.limit).sum();
    let fewest = ((target - rest_reach).max(0) + widest.step - 1) / widest.step;
    (fewest..=widest.limit.min(target / widest.step)).any(|count| {
        *steps_left = steps_left.saturating_sub(terms.len());
        *steps_left == 0 || search(rest, target - count * widest.step, steps_left)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn random_layout(rng: &mut fastrand::Rng) -> Layout {
        let rank = rng.usize(0..4);
        let shape: Vec<_> = (0..rank).map(|_| rng.usize(0..5)).collect();
        let strides: Vec<_> = (0..rank).map(|_| rng.isize(-14..15)).collect();
        Layout::new(&shape, &strides).unwrap()
    }

    fn offsets(layout: &Layout) -> Vec<isize> {
        layout.shape().iter().zip(layout.strides()).fold(vec![0], |offsets, (&extent, &stride)| {
            offsets
                .iter()
                .flat_map(|offset| (0..extent as isize).map(move |i| offset + i * stride))
                .collect()
        })
    }

    #[test]
    fn answers_match_listing_every_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let layouts = [random_layout(&mut rng), random_layout(&mut rng)];
            let distinct: HashSet<_> = offsets(&layouts[0]).into_iter().collect();
            assert_eq!(
                overlaps_itself(&layouts[0]),
                distinct.len() < layouts[0].len(),
                "{}",
                layouts[0]
            );

            let [a, b] = layouts.each_ref().map(|layout| Placed {
                address: 4096 + 4 * rng.usize(0..30),
                dtype: rng.choice([DType::U8, DType::F32, DType::C64]).unwrap(),
                layout,
            });
            let bytes = |placed: Placed<'_>| -> HashSet<isize> {
                let size = placed.dtype.size() as isize;
                let starts = offsets(placed.layout)
                    .into_iter()
                    .map(|offset| placed.address as isize + offset * size);
                starts.flat_map(|start| start..start + size).collect()
            };
            assert_eq!(a.overlaps(&b), !bytes(a).is_disjoint(&bytes(b)), "{a:?} {b:?}");
        }
    }

    #[test]
    fn large_interleaved_slices_are_disjoint() {
        let left_half = Layout::new(&[1 << 20, 1 << 10], &[1 << 11, 1]).unwrap();
        let every_other = Layout::new(&[1 << 20, 1 << 10], &[1 << 11, 2]).unwrap();
        let at = |address, layout| Placed { address, dtype: DType::F32, layout };
        assert!(!at(0, &left_half).overlaps(&at(4 << 10, &left_half)));
        assert!(!at(0, &every_other).overlaps(&at(4, &every_other)));
        assert!(at(0, &every_other).overlaps(&at(8, &every_other)));
    }
}
