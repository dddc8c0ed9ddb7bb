//! Every algorithm, in the plainest way, on packed copies of the stated operands.

use std::cmp::Ordering;
use std::ops::Range;

use wootz_core::array::Role::{self, *};
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Fold, Order, Source};
use wootz_core::array::{check_segment, even_edge};
use wootz_core::{Result, Scalar};

use super::cxx::{find_body, find_test};
use super::expected::{Demand, Expected};
use super::fold::{Running, far_ends};
use super::items::{Items, find, row_count};
use super::order::{Comparator, compare_numbers, natural, runs};
use crate::number::Number;

/// What each output must hold, given the inputs and what a for-each finds in its outputs.
pub(super) fn solve(
    problem: &ArrayProblem,
    inputs: &[Items],
    present: &[Items],
    scalars: &[Scalar],
) -> Result<Vec<Expected>> {
    let operands = problem.stated().1;
    let outputs = operands.iter().map(|output| Expected::new(output, Demand::Unwritten)).collect();
    let rows = operands.first().map_or(1, row_count);
    let mut solver = Solver { problem, rows, inputs, scalars, outputs };
    match *problem.algorithm() {
        Algorithm::Reduce { ref fold, initial } => {
            solver.reduce(fold, initial, solver.spans(Values)?)
        }
        Algorithm::ArgReduce { largest } => solver.arg_reduce(largest),
        Algorithm::Scan { ref fold, exclusive, initial, ref same } => {
            solver.scan(fold, exclusive, initial, same.as_ref())
        }
        Algorithm::ReduceByKey { ref fold, ref same } => {
            let runs = runs(solver.input(Keys), same.as_ref())?;
            solver.list_runs(&runs);
            solver.reduce(fold, false, runs)
        }
        Algorithm::Runs { repeated_only, ref same } => {
            let mut runs = runs(solver.input(Keys), same.as_ref())?;
            runs.retain(|run| run.len() > usize::from(repeated_only));
            solver.list_runs(&runs);
            Ok(())
        }
        Algorithm::DecodeRuns => solver.decode_runs(),
        Algorithm::Select { ref test, partition } => solver.select(test.as_ref(), partition),
        Algorithm::Split { ref tests } => solver.split(tests),
        Algorithm::Sort { ref order } => solver.sort(order),
        Algorithm::TopK { k, largest } => solver.top_k(k, largest),
        Algorithm::Merge { ref order } => solver.merge(order),
        Algorithm::Search { ref order, after_equal } => solver.search(order, after_equal),
        Algorithm::Histogram { bins, closed } => solver.histogram(bins, closed),
        Algorithm::CopyRanges | Algorithm::CopyBuffers => solver.copy_ranges(),
        Algorithm::ForEach { ref body, .. } => solver.for_each(body, present),
        Algorithm::CheckSegments { len } => solver.check_segments(len),
    }?;
    Ok(solver.outputs)
}

/// The bin of `sample` among edges that do not descend.
fn bin_of(edges: &[Number], sample: Number, closed: bool) -> Option<usize> {
    let bins = edges.len() - 1;
    if closed && compare_numbers(sample, edges[bins]) == Some(Ordering::Equal) {
        return Some(bins - 1);
    }
    let reached = |&edge: &Number| compare_numbers(edge, sample).is_some_and(Ordering::is_le);
    edges.partition_point(reached).checked_sub(1).filter(|&bin| bin < bins)
}

struct Solver<'a> {
    problem: &'a ArrayProblem,
    rows: usize,
    inputs: &'a [Items],
    scalars: &'a [Scalar],
    outputs: Vec<Expected>,
}

impl<'a> Solver<'a> {
    fn input(&self, role: Role) -> &'a Items {
        find(self.inputs, role).expect("required inputs were checked for")
    }

    fn find_output(&mut self, role: Role) -> Option<&mut Expected> {
        self.outputs.iter_mut().find(|output| output.items.role == role)
    }

    fn output(&mut self, role: Role) -> &mut Expected {
        self.find_output(role).expect("required outputs were checked for")
    }

    /// Copies an item of one input to an output, if the problem has both.
    fn carry(&mut self, (from, source): (Role, usize), (to, target): (Role, usize)) {
        if let (Some(input), Some(output)) = (find(self.inputs, from), self.find_output(to)) {
            output.copy(target, input.item(source));
        }
    }

    /// Writes an integer, if the problem has that output.
    fn note(&mut self, role: Role, index: usize, integer: impl TryInto<i64>) {
        if let Some(output) = self.find_output(role) {
            let integer = integer.try_into().unwrap_or(i64::MAX);
            output.put(index, &[Number::Integer(integer.into())], Demand::Bits);
        }
    }

    /// Each segment as [`check_segment`] takes it.
    fn stated_segments(&self) -> impl Iterator<Item = [i128; 3]> + use<'a> {
        let (begins, ends) = (self.input(Begins), self.input(Ends));
        (0..begins.count).map(move |index| {
            let previous_end = index.checked_sub(1).map_or(0, |previous| ends.integer(previous));
            [previous_end, begins.integer(index), ends.integer(index)]
        })
    }

    /// The positions of each row or segment of an input.
    fn spans(&self, role: Role) -> Result<Vec<Range<usize>>> {
        let items = self.input(role);
        if find(self.inputs, Ends).is_none() {
            return Ok((0..self.rows).map(|row| items.row(row)).collect());
        }
        let checked = |(index, segment @ [_, begin, end]): (usize, [i128; 3])| {
            check_segment(index, segment, items.len).map(|()| begin as usize..end as usize)
        };
        self.stated_segments().enumerate().map(checked).collect()
    }

    fn start(&self, fold: &Fold, initial: bool) -> Result<Running> {
        Running::new(self.problem, fold, if initial { self.scalars } else { &[] })
    }

    fn reduce(&mut self, fold: &Fold, initial: bool, spans: Vec<Range<usize>>) -> Result<()> {
        let (start, values) = (self.start(fold, initial)?, self.input(Values));
        for (result, span) in spans.into_iter().enumerate() {
            let mut running = start.clone();
            span.for_each(|index| running.push(values, index));
            running.store(self.output(Values), result);
        }
        Ok(())
    }

    fn arg_reduce(&mut self, largest: bool) -> Result<()> {
        let values = self.input(Values);
        let wanted = if largest { Ordering::Greater } else { Ordering::Less };
        for (result, span) in self.spans(Values)?.into_iter().enumerate() {
            let best = span.reduce(|best, index| {
                let (old, new) = (values.number(best), values.number(index));
                let wins = !old.is_nan() && (new.is_nan() || natural(new, old) == wanted);
                if wins { index } else { best }
            });
            self.note(Indices, result, best.map_or(-1, |best| (best % values.len) as i64));
            let identity = far_ends(values.dtype)[usize::from(!largest)];
            if let Some(output) = self.find_output(Values) {
                output.put(
                    result,
                    &[best.map_or(identity, |best| values.number(best))],
                    Demand::Value,
                );
            }
        }
        Ok(())
    }

    fn scan(
        &mut self,
        fold: &Fold,
        exclusive: bool,
        initial: bool,
        same: Option<&Source>,
    ) -> Result<()> {
        let (start, values) = (self.start(fold, initial)?, self.input(Values));
        let spans =
            find(self.inputs, Keys).map_or_else(|| self.spans(Values), |keys| runs(keys, same))?;
        let output = self.output(Values);
        for span in spans {
            let mut running = start.clone();
            for index in span {
                if exclusive {
                    running.store(output, index);
                }
                running.push(values, index);
                if !exclusive {
                    running.store(output, index);
                }
            }
        }
        Ok(())
    }

    fn list_runs(&mut self, runs: &[Range<usize>]) {
        let folds_values = self.problem.algorithm().fold().is_some();
        for (index, run) in runs.iter().enumerate() {
            self.carry((Keys, run.start), (Keys, index));
            if !folds_values {
                self.carry((Values, run.start), (Values, index));
            }
            self.note(Begins, index, run.start);
            self.note(Lengths, index, run.len());
        }
        self.note(Count, 0, runs.len());
    }

    fn decode_runs(&mut self) -> Result<()> {
        let (lengths, room) = (self.input(Lengths), self.output(Values).items.count as i128);
        let mut total = 0;
        for run in 0..lengths.count {
            let end = total + lengths.integer(run).max(0);
            for target in total..end.min(room) {
                self.carry((Values, run), (Values, target as usize));
            }
            total = end;
        }
        self.note(Count, 0, total);
        Ok(())
    }

    fn select(&mut self, test: Option<&Source>, partition: bool) -> Result<()> {
        let test = test.map(find_test).transpose()?;
        let tested = find(self.inputs, Flags).unwrap_or(self.input(Values));
        let (chosen, others): (Vec<_>, Vec<_>) = (0..tested.count).partition(|&index| match test {
            Some(test) => test(&tested.numbers(index)),
            None => tested.number(index).to_complex().re != 0.0,
        });
        let tail = if partition { &others[..] } else { &[] };
        for (target, &source) in chosen.iter().chain(tail.iter().rev()).enumerate() {
            self.carry((Values, source), (Values, target));
        }
        self.note(Count, 0, chosen.len());
        Ok(())
    }

    fn split(&mut self, [first, second]: &[Source; 2]) -> Result<()> {
        let (tests, values) = ([find_test(first)?, find_test(second)?], self.input(Values));
        let mut counts = [0; 3];
        for index in 0..values.count {
            let part = tests.iter().position(|test| test(&values.numbers(index))).unwrap_or(2);
            self.carry((Values, index), (Numbered(part as u8), counts[part]));
            counts[part] += 1;
        }
        counts.into_iter().enumerate().for_each(|(part, count)| self.note(Count, part, count));
        Ok(())
    }

    fn sort(&mut self, order: &Order) -> Result<()> {
        let (comparator, len) = (Comparator::new(order)?, self.input(Keys).len);
        let keys = comparator.keys(self.input(Keys));
        for span in self.spans(Keys)? {
            for (target, source) in span.clone().zip(comparator.sorted(&keys, span)) {
                self.carry((Keys, source), (Keys, target));
                self.carry((Values, source), (Values, target));
                self.note(Indices, target, source % len);
            }
        }
        Ok(())
    }

    fn top_k(&mut self, k: usize, largest: bool) -> Result<()> {
        let comparator = Comparator::Natural { descending: largest, bits: None };
        let (keys, len) = (comparator.keys(self.input(Keys)), self.input(Keys).len);
        for (result, span) in self.spans(Keys)?.into_iter().enumerate() {
            let mut best = comparator.sorted(&keys, span).into_iter();
            for target in result * k..(result + 1) * k {
                let source = best.next();
                self.note(Indices, target, source.map_or(-1, |source| (source % len) as i64));
                match source {
                    Some(source) => self.carry((Keys, source), (Keys, target)),
                    None => self.output(Keys).put(target, &[Number::Integer(0)], Demand::Bits),
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self, order: &Order) -> Result<()> {
        let comparator = Comparator::new(order)?;
        let mut keys = comparator.keys(self.input(Keys));
        let first_len = keys.len();
        keys.extend(comparator.keys(self.input(OtherKeys)));
        for (target, source) in comparator.sorted(&keys, 0..keys.len()).into_iter().enumerate() {
            let (roles, source) = match source.checked_sub(first_len) {
                Some(source) => ([OtherKeys, OtherValues], source),
                None => ([Keys, Values], source),
            };
            self.carry((roles[0], source), (Keys, target));
            self.carry((roles[1], source), (Values, target));
        }
        Ok(())
    }

    fn search(&mut self, order: &Order, after_equal: bool) -> Result<()> {
        let comparator = Comparator::new(order)?;
        let (among, others) = (self.input(Keys), self.input(OtherKeys));
        let keys = comparator.keys(among);
        for (index, sought) in comparator.keys(others).iter().enumerate() {
            let before = keys[among.row(index / others.len)].partition_point(|key| {
                let order = comparator.compare(key, sought);
                order.is_lt() || (after_equal && order.is_eq())
            });
            self.note(Indices, index, before);
        }
        Ok(())
    }

    fn histogram(&mut self, kind: Bins, closed: bool) -> Result<()> {
        let (values, bins) = (self.input(Values), self.output(Count).items.len);
        for row in 0..self.rows {
            let edge = |index| match kind {
                Bins::Edges => self.input(Edges).number(row * (bins + 1) + index),
                Bins::Even(dtype) => {
                    let bound = |side: usize| {
                        self.scalars[2 * row % self.scalars.len() + side].to_complex().re
                    };
                    Number::real(even_edge(bound(0), bound(1), bins, index, dtype))
                }
            };
            let edges: Vec<_> = (0..=bins).map(edge).collect();
            let mut counts = vec![0_i64; bins];
            for index in values.row(row) {
                if let Some(bin) = bin_of(&edges, values.number(index), closed) {
                    counts[bin] += 1;
                }
            }
            (row * bins..).zip(counts).for_each(|(index, count)| self.note(Count, index, count));
        }
        Ok(())
    }

    fn copy_ranges(&mut self) -> Result<()> {
        let lens = [self.input(Values).count, self.output(Values).items.count];
        for range in 0..self.input(Lengths).count {
            let [begin, target, length] =
                [Begins, Targets, Lengths].map(|role| self.input(role).integer(range));
            let fits = |start: i128, len: usize| start >= 0 && start + length <= len as i128;
            if fits(begin, lens[0]) && fits(target, lens[1]) {
                for (source, target) in (begin as usize..).zip(target..target + length) {
                    let overlaps =
                        self.output(Values).demands[target as usize] != Demand::Unwritten;
                    self.carry((Values, source), (Values, target as usize));
                    if overlaps {
                        self.output(Values).demands[target as usize] = Demand::Anything;
                    }
                }
            }
        }
        Ok(())
    }

    fn for_each(&mut self, body: &Source, present: &[Items]) -> Result<()> {
        let body = find_body(body)?;
        let variables = |operands: &[Items], count, index| -> Vec<_> {
            let present = (0..count).filter_map(|number| find(operands, Numbered(number)));
            present.map(|items| items.numbers(index)).collect()
        };
        for index in 0..present[0].count {
            let mut outputs = variables(present, body.outputs, index);
            (body.run)(index, &variables(self.inputs, body.inputs, index), &mut outputs);
            for (number, item) in (0..).zip(outputs) {
                self.output(Numbered(number)).put(index, &item, Demand::Value);
            }
        }
        Ok(())
    }

    fn check_segments(&mut self, len: usize) -> Result<()> {
        let mut segments = self.stated_segments();
        let refused = segments.position(|segment| check_segment(0, segment, len).is_err());
        self.note(Count, 0, refused.map_or(-1, |index| index as i64));
        match refused {
            Some(_) => self.output(Count).demands[1] = Demand::Anything,
            None => {
                let items: i128 = self.stated_segments().map(|[_, begin, end]| end - begin).sum();
                self.note(Count, 1, items);
            }
        }
        Ok(())
    }
}
