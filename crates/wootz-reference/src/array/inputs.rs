//! Inputs that fit a problem: sorted where it merges, in runs where it has them, valid segments.

use std::ops::Range;

use fastrand::Rng;
use wootz_core::array::Role::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Fold, Operand, Order, even_edge};
use wootz_core::{DType, Element, ReduceOp, Scalar};

use super::data::{Data, Distribution};
use super::fold::far_ends;
use super::items::{Items, find, row_count, row_len};
use super::order::Comparator;
use super::problems::{edited, sequence};
use crate::number::Number;

/// Everything that one run of a problem is given.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The initial value, or the bounds of even bins.
    pub scalars: Vec<Scalar>,
    pub(super) items: Vec<Items>,
    /// What a for-each that updates finds in its outputs.
    pub(super) present: Vec<Items>,
    pub(super) data: Data,
}

impl Inputs {
    /// Makes data that `problem` has one result for.
    ///
    /// The addresses of `CopyBuffers` are offsets here, into two pools that verification adds.
    pub fn new(problem: &ArrayProblem, data: &Data) -> Self {
        let may_stray = *problem.algorithm() == Algorithm::CopyRanges;
        let problem = &with_pools(problem);
        let (inputs, outputs) = problem.stated();
        let mut maker = Maker { problem, data, rng: Rng::with_seed(data.seed), items: Vec::new() };
        maker.items = inputs.iter().map(|input| maker.draw(input)).collect();
        let updates = matches!(problem.algorithm(), Algorithm::ForEach { update: true, .. });
        let present = outputs.iter().filter(|_| updates).map(|output| maker.draw(output)).collect();
        let scalars = maker.fit(may_stray);
        Self { scalars, items: maker.items, present, data: data.clone() }
    }

    /// Replaces an input's elements, one row after another.
    ///
    /// # Panics
    /// If the problem has no such input, of that type and size.
    pub fn set<T: Element>(&mut self, role: Role, elements: &[T]) {
        let items = self.items.iter_mut().find(|items| items.role == role);
        let items = items.filter(|items| items.dtype == T::DTYPE).expect("an input of this type");
        // SAFETY: no element type has padding.
        let bytes =
            unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        items.bytes.copy_from_slice(bytes);
    }

    /// Breaks every promise about offsets and order.
    pub(super) fn malform(&mut self) {
        let mut rng = Rng::with_seed(self.data.seed);
        let len = self.items.iter().map(|items| items.len).max().unwrap_or(0) as i128;
        for items in &mut self.items {
            for index in 0..items.count {
                match items.role {
                    Begins | Ends | Targets | Lengths if rng.bool() => {
                        let far = far_ends(items.dtype)[rng.usize(..2)];
                        let near = Number::Integer(rng.i128(-2..=len + 2));
                        items.set(index, &[if rng.u8(..8) == 0 { far } else { near }]);
                    }
                    Keys | OtherKeys | Edges => {
                        let other = items.item(rng.usize(..items.count)).to_vec();
                        items.item_mut(index).copy_from_slice(&other);
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A copy of buffers as one of ranges, whose last input and only output hold all the buffers.
pub(super) fn with_pools(problem: &ArrayProblem) -> ArrayProblem {
    if *problem.algorithm() != Algorithm::CopyBuffers {
        return problem.clone();
    }
    let bytes = 100_000 + 100 * row_len(&problem.stated().0[0]);
    edited(problem, |algorithm, inputs, outputs| {
        *algorithm = Algorithm::CopyRanges;
        inputs.push(sequence(Values, DType::U8, bytes));
        outputs.extend(inputs.last().cloned());
    })
}

fn drawn(operand: &Operand, distribution: Distribution, seed: u64) -> Items {
    let mut items = Items::zeros(operand);
    let len = items.count * items.width;
    for (index, element) in items.bytes.chunks_mut(operand.dtype.size()).enumerate() {
        distribution.write(operand.dtype, seed, [index, len], element);
    }
    items
}

struct Maker<'a> {
    problem: &'a ArrayProblem,
    data: &'a Data,
    rng: Rng,
    items: Vec<Items>,
}

impl Maker<'_> {
    fn draw(&mut self, operand: &Operand) -> Items {
        let is_carried = matches!(operand.role, Values | OtherValues)
            && [Keys, Flags, Lengths].iter().any(|&role| self.problem.find_input(role).is_some())
            && self.problem.algorithm().fold().is_none();
        let distribution = match self.data.distribution {
            Distribution::Special => Distribution::Special,
            _ if is_carried => Distribution::Uniform,
            distribution => distribution,
        };
        drawn(operand, distribution, self.rng.u64(..))
    }

    /// Changes an input, if the problem has it.
    fn edit(&mut self, role: Role, edit: impl FnOnce(&mut Items, &mut Rng)) {
        if let Some(items) = self.items.iter_mut().find(|items| items.role == role) {
            edit(items, &mut self.rng);
        }
    }

    fn input(&self, role: Role) -> &Items {
        find(&self.items, role).expect("required inputs were checked for")
    }

    /// Gives the drawn items the structure that the algorithm expects, and returns the scalars.
    fn fit(&mut self, may_stray: bool) -> Vec<Scalar> {
        let algorithm = self.problem.algorithm();
        if find(&self.items, Ends).is_some() {
            self.cut_segments();
        }
        if let Some(&Fold::Builtin(op)) = algorithm.fold() {
            self.tame_terms(op);
        }
        match *algorithm {
            Algorithm::Scan { .. } | Algorithm::ReduceByKey { .. } | Algorithm::Runs { .. } => {
                self.repeat_keys();
            }
            Algorithm::DecodeRuns => self.choose_run_lengths(),
            Algorithm::Select { .. } => self.thin_flags(),
            Algorithm::Sort { ref order } => self.avoid_unordered(order),
            Algorithm::Merge { ref order } => self.presort(order, &[Keys, OtherKeys]),
            Algorithm::Search { ref order, .. } => self.presort(order, &[Keys]),
            Algorithm::Histogram { bins: Bins::Even(dtype), .. } => {
                return self.choose_bounds(dtype);
            }
            Algorithm::Histogram { bins: Bins::Edges, .. } => self.choose_edges(),
            Algorithm::CopyRanges => self.choose_ranges(may_stray),
            Algorithm::CheckSegments { .. } if self.rng.bool() => self.spoil_a_segment(),
            _ => {}
        }
        match algorithm {
            Algorithm::Reduce { initial: true, .. } | Algorithm::Scan { initial: true, .. } => {
                let output = self.problem.output(Values);
                let most = if output.dtype == DType::Bool { 1 } else { 3 };
                (0..output.width).map(|_| self.rng.u8(1..=most).into()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn cut_segments(&mut self) {
        let len = match *self.problem.algorithm() {
            Algorithm::CheckSegments { len } => len,
            _ => find(&self.items, Keys).unwrap_or_else(|| self.input(Values)).len,
        };
        let count = self.input(Ends).len;
        let segments = self.data.lengths.cut(&mut self.rng, len, count);
        self.edit(Begins, |begins, _| {
            begins.set_integers(segments.iter().map(|one| one.start as i128))
        });
        self.edit(Ends, |ends, _| ends.set_integers(segments.iter().map(|one| one.end as i128)));
    }

    fn spoil_a_segment(&mut self) {
        let role = [Begins, Ends][self.rng.usize(..2)];
        self.edit(role, |offsets, rng| {
            for _ in 0..offsets.count.min(2) {
                let index = rng.usize(..offsets.count);
                let change = [-1, 1][rng.usize(..2)] << rng.u8(..40);
                offsets.set(index, &[Number::Integer(offsets.integer(index) + change)]);
            }
        });
    }

    /// Keeps long folds from all ending at zero, infinity or NaN, where they would show nothing.
    fn tame_terms(&mut self, op: ReduceOp) {
        let is_exact = self.problem.accumulator().is_integral();
        let is_whole = matches!(self.data.distribution, Distribution::Few(_));
        self.edit(Values, |values, rng| {
            let rarity = values.len.max(8);
            for index in 0..values.count {
                let old = values.number(index);
                let is_rare = rng.usize(..rarity) < 2;
                let sign = if old.to_complex().re < 0.0 { -1 } else { 1 };
                let new = match (op, old) {
                    (_, Number::Float(x)) if !x.is_finite() && is_rare => continue,
                    (ReduceOp::Prod, Number::Integer(x)) if is_exact => Number::Integer(x | 1),
                    (ReduceOp::Prod, Number::Float(x)) if !is_whole && x.norm() <= 2.0 => {
                        Number::Float((x * 4.0 / rarity as f64).exp() * f64::from(sign))
                    }
                    (ReduceOp::Prod, _) => Number::Integer((sign << u8::from(is_rare)).into()),
                    (ReduceOp::Min | ReduceOp::Max, Number::Float(x)) if x.is_finite() => continue,
                    (_, Number::Float(x)) if x.is_nan() || x.norm() > 1e4 => Number::real(-0.0),
                    _ => continue,
                };
                values.set(index, &[new]);
            }
        });
    }

    fn repeat_keys(&mut self) {
        let lengths = &self.data.lengths;
        self.edit(Keys, |keys, rng| {
            for run in lengths.cover(rng, keys.count).into_iter().filter(|run| !run.is_empty()) {
                let key = keys.item(run.start).to_vec();
                run.for_each(|index| keys.item_mut(index).copy_from_slice(&key));
            }
        });
    }

    fn choose_run_lengths(&mut self) {
        let (room, data) = (self.problem.output(Values).len, self.data);
        self.edit(Lengths, |lengths, rng| {
            let is_mixed = data.lengths == super::Lengths::Mixed;
            let total = if is_mixed { rng.usize(room / 2..=room * 3 / 2) } else { usize::MAX / 4 };
            let runs = data.lengths.cut(rng, total, lengths.count);
            let [least, most] = far_ends(lengths.dtype).map(Number::to_integer);
            let has_giants = data.distribution == Distribution::Special;
            lengths.set_integers(runs.iter().map(|run| match run.len() {
                _ if has_giants && rng.usize(..runs.len()) < 2 => most,
                0 if is_mixed => least >> rng.u8(..64),
                len => len as i128,
            }));
        });
    }

    fn thin_flags(&mut self) {
        let density = self.data.density;
        self.edit(Flags, |flags, rng| {
            let density = density.unwrap_or([0.5, 0.5, 0.5, 0.0, 0.02, 0.98, 1.0][rng.usize(..7)]);
            for index in 0..flags.count {
                if rng.f64() >= density {
                    flags.set(index, &[Number::real([0.0, -0.0][rng.usize(..2)])]);
                } else if flags.number(index).to_complex().re == 0.0 {
                    flags.set(index, &[Number::Integer(1)]);
                }
            }
        });
    }

    /// NaN would keep a comparator from being a strict weak order.
    fn avoid_unordered(&mut self, order: &Order) {
        for role in [Keys, OtherKeys].into_iter().filter(|_| matches!(order, Order::Custom(_))) {
            self.edit(role, |keys, _| {
                for index in 0..keys.count {
                    if keys.number(index).is_nan() {
                        keys.set(index, &[Number::Integer(0)]);
                    }
                }
            });
        }
    }

    fn presort(&mut self, order: &Order, sorted: &[Role]) {
        self.avoid_unordered(order);
        let keys = self.input(Keys).clone();
        self.edit(OtherKeys, |others, rng| {
            for index in (0..others.count).filter(|_| keys.len > 0) {
                if rng.u8(..3) == 0 {
                    let tied = keys.item(rng.usize(keys.row(index / others.len)));
                    others.item_mut(index).copy_from_slice(tied);
                }
            }
        });
        sorted.iter().for_each(|&role| self.edit(role, |keys, _| sort_rows(keys, order)));
    }

    fn choose_bounds(&mut self, edges: DType) -> Vec<Scalar> {
        let (bins, rows) = (self.problem.output(Count).len, row_count(&self.problem.stated().0[0]));
        let pairs = if self.data.bounds.is_none() && self.rng.bool() { rows.max(1) } else { 1 };
        let far = if edges == DType::F16 { 3e4 } else { 1e30 };
        let (given, mut bounds) = (self.data.bounds, Vec::new());
        self.edit(Values, |values, rng| {
            for _ in 0..pairs {
                let picks =
                    (0..values.count.min(6)).map(|_| values.number(rng.usize(..values.count)));
                let picks = picks.map(|pick| pick.to_complex().re.clamp(-far, far));
                // On Arm, `min` and `max` pass a signalling NaN on.
                let picks = picks.filter(|pick| !pick.is_nan());
                let [low, high] =
                    picks.fold([far, -far], |[low, high], x| [low.min(x), high.max(x)]);
                let low = low.min(high);
                let high = if high - low > 1e-30 { high } else { low + low.abs().max(1.0) };
                bounds.push(given.unwrap_or([low, high]));
            }
            // Mistakes hide at the edges, and just beside them.
            for index in (0..values.count).filter(|_| given.is_none()) {
                if rng.u8(..4) == 0 {
                    let [low, high] = bounds[index / values.len % pairs];
                    let edge = even_edge(low, high, bins, rng.usize(..=bins), edges);
                    values.set(index, &[Number::real(edge)]);
                    if values.dtype != DType::Bool {
                        let lowest = &mut values.item_mut(index)[0];
                        *lowest = lowest.saturating_add_signed(rng.i8(-1..=1));
                    }
                }
            }
        });
        bounds.into_iter().flatten().map(Scalar::from).collect()
    }

    fn choose_edges(&mut self) {
        let values = self.input(Values).clone();
        self.edit(Edges, |edges, rng| {
            for index in 0..edges.count {
                if values.count > 0 && rng.u8(..8) > 0 {
                    edges.set(index, &[values.number(rng.usize(..values.count))]);
                }
                if edges.number(index).is_nan() {
                    edges.set(index, &[Number::Integer(0)]);
                }
            }
            sort_rows(edges, &Order::ASCENDING);
        });
    }

    /// Those that stray outside a sequence are to be skipped.
    fn choose_ranges(&mut self, may_stray: bool) {
        let (len, room) = (self.input(Values).len, self.problem.output(Values).len);
        let count = self.input(Lengths).len;
        let rng = &mut self.rng;
        let mut targets = self.data.lengths.cut(rng, room, count);
        rng.shuffle(&mut targets);
        let some_stray = may_stray && rng.bool();
        let range = |target: &Range<usize>| {
            let begin = rng.usize(..=len.saturating_sub(target.len()));
            let mut range = [begin, target.start, target.len()].map(|place| place as i128);
            if some_stray && rng.u8(..8) == 0 {
                range[rng.usize(..3)] =
                    [-1, (len + room + 1) as i128, u64::MAX.into()][rng.usize(..3)];
            }
            range
        };
        let ranges: Vec<_> = targets.iter().map(range).collect();
        for (part, role) in [Begins, Targets, Lengths].into_iter().enumerate() {
            self.edit(role, |items, _| items.set_integers(ranges.iter().map(|range| range[part])));
        }
    }
}

/// Does nothing for C++ that has no twin, which verification goes on to report.
fn sort_rows(items: &mut Items, order: &Order) {
    let Ok(comparator) = Comparator::new(order) else { return };
    let keys = comparator.keys(items);
    let rows = (0..items.count / items.len.max(1)).map(|row| items.row(row));
    let positions = rows.flat_map(|row| comparator.sorted(&keys, row));
    items.bytes = positions.flat_map(|index| items.item(index)).copied().collect();
}
