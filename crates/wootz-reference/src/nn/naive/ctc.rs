//! Connectionist temporal classification, by Graves's forward and backward sums of logarithms.

use wootz_core::nn::Role;

use super::{Given, Memo, Oracle, equal};

const NEVER: f64 = f64::NEG_INFINITY;

fn log_add(a: f64, b: f64) -> f64 {
    if a.max(b) == NEVER { NEVER } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// For each step and state, the log-probability of arriving there, before that step's own class.
fn arrivals(
    states: &[Option<usize>],
    steps: usize,
    emit: impl Fn(usize, usize) -> f64,
) -> Vec<Vec<f64>> {
    let mut all = vec![Vec::from_iter((0..states.len()).map(|s| if s < 2 { 0.0 } else { NEVER }))];
    for t in 0..steps {
        let leave = |s: usize| all[t][s] + emit(t, s);
        let arrive = |s: usize| {
            let may_skip = s % 2 == 1 && s >= 2 && states[s] != states[s - 2];
            (s.saturating_sub(1 + usize::from(may_skip))..=s).map(leave).fold(NEVER, log_add)
        };
        all.push((0..states.len()).map(arrive).collect());
    }
    all
}

struct Sequence {
    log_likelihood: f64,
    /// Of any of the sums of logarithms.
    error: f64,
    /// For each step that has any, and each class.
    occupancy: Vec<Vec<f64>>,
}

fn sequence(given: &Given<'_>, blank: usize, n: usize) -> Sequence {
    let (input, labels) = (given.input(Role::X), given.input(Role::Indices));
    let [steps, length] =
        [(Role::Lengths, input.shape()[0]), (Role::TargetLengths, labels.shape()[1])].map(
            |(role, most)| {
                given.input(role).number(&[n]).to_integer().clamp(0, most as i128) as usize
            },
        );
    let classes = input.shape()[2];
    let class =
        |s: usize| if s % 2 == 1 { labels.place(&[n, s / 2], classes) } else { Some(blank) };
    let (states, last) = (Vec::from_iter((0..=2 * length).map(class)), 2 * length);
    let emit = |t: usize, s: usize| states[s].map_or(NEVER, |class| input.value(&[t, n, class]));
    let before = arrivals(&states, steps, emit);
    // One more step would reach the last blank from either of the states that may end a path.
    let log_likelihood = before[steps][last];
    let reversed = Vec::from_iter(states.iter().rev().copied());
    let after = arrivals(&reversed, steps, |t, s| emit(steps - 1 - t, last - s));
    let mut occupancy = vec![vec![0.0; classes]; if log_likelihood == NEVER { 0 } else { steps }];
    let mut reach = 1.0;
    for (t, row) in occupancy.iter_mut().enumerate() {
        for (s, class) in states.iter().enumerate().filter_map(|(s, class)| Some((s, (*class)?))) {
            let through = before[t][s] + emit(t, s) + after[steps - 1 - t][last - s];
            row[class] += (through - log_likelihood).exp();
        }
        reach += (0..=last).map(|s| emit(t, s).abs()).filter(|x| x.is_finite()).fold(1.0, f64::max);
    }
    Sequence { log_likelihood, error: 4.0 * given.summing(steps) * reach, occupancy }
}

pub(super) fn oracle<'a>(given: &'a Given<'a>, blank: usize) -> Oracle<'a> {
    let sequences = Memo::new();
    Box::new(move |role, index| {
        let n = index[usize::from(role == Role::Occupancy)];
        let sequence = sequences.get(n, || sequence(given, blank, n));
        match (role, sequence.occupancy.get(index[0])) {
            (Role::Y, _) if sequence.log_likelihood == NEVER => equal(f64::INFINITY),
            (Role::Y, _) => given.near(-sequence.log_likelihood, sequence.error),
            (_, Some(row)) => given.near(row[index[2]], 2.0 * sequence.error * row[index[2]]),
            (_, None) => equal(0.0),
        }
    })
}
