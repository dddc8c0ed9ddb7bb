//! Connectionist temporal classification, one sequence to a thread, on logarithms in `f64`.

use std::slice::from_raw_parts_mut;

use wootz_core::Result;
use wootz_core::nn::Role;

use super::layer::{Layer, Run, operand};
use super::view::{Arena, Panel, Region};

const NEVER: f64 = f64::NEG_INFINITY;

pub(super) struct Ctc {
    pub blank: usize,
}

/// The logarithm of the sum of the exponentials.
fn log_sum([a, b, c]: [f64; 3]) -> f64 {
    let (a, b) = if b > a { (b, a) } else { (a, b) };
    let (a, c) = if c > a { (c, a) } else { (a, c) };
    let share = |term: f64| if term == NEVER { 0.0 } else { (term - a).exp() };
    a + (1.0 + share(b) + share(c)).ln()
}

/// The labels with blanks between and around them. Those that no class has are `usize::MAX`.
struct States<'a>(&'a [usize]);

impl States<'_> {
    /// Joins the paths that reach a state from before it, or else from after it.
    fn arriving(&self, paths: &[f64], state: usize, back: bool) -> f64 {
        let from = |hop: usize| {
            let other = if back { state + hop } else { state.wrapping_sub(hop) };
            let skips = |&class: &usize| state % 2 == 1 && class != self.0[state];
            let allowed = self.0.get(other).is_some_and(|class| hop < 2 || skips(class));
            if allowed { paths[other] } else { NEVER }
        };
        log_sum([from(0), from(1), from(2)])
    }
}

impl Layer for Ctc {
    unsafe fn run(&self, run: &Run<'_>) -> Result<()> {
        let problem = run.problem;
        let stride = |role, axis| operand(problem, role).map_or(0, |one| one.stride(axis));
        let [frames, batch, classes] = [0, 1, 2].map(|axis| problem.input(Role::X).1.shape()[axis]);
        let longest = problem.input(Role::Indices).1.shape()[1];
        let (x, occupancy) = (run.view::<f64>(Role::X), run.find::<f64>(Role::Occupancy));
        // Without the occupancy, two frames' paths take turns.
        let (most, kept) = (2 * longest + 1, if occupancy.is_some() { frames + 1 } else { 2 });
        let lengths = [most.saturating_mul(kept), most, most, classes];
        let scratch = Arena::bytes::<f64>(&lengths).saturating_add(Arena::bytes::<usize>(&[most]));
        let time = batch as f64 * frames as f64 * (most as f64 * 50.0 + classes as f64);
        run.share(batch, time, scratch, &|sequences, mut arena| {
            let ([forward, later, earlier, shares], [labels]) =
                (arena.take::<f64, 4>(lengths), arena.take::<usize, 1>([most]));
            // SAFETY: the caller vouches for the operands, lengths are clamped, labels are checked,
            // and each buffer is filled before it is lent out.
            sequences.map(|n| n as isize).for_each(|n| unsafe {
                let index = |role, offset| run.view::<i64>(role).get(n * stride(role, 0) + offset);
                let length = |role, most: usize| index(role, 0).clamp(0, most as i64) as usize;
                let (used, count) =
                    (length(Role::Lengths, frames), 2 * length(Role::TargetLengths, longest) + 1);
                for state in 0..count {
                    let label =
                        || index(Role::Indices, state as isize / 2 * stride(Role::Indices, 1));
                    let class =
                        if state % 2 == 0 { Ok(self.blank) } else { usize::try_from(label()) };
                    *labels.add(state) =
                        class.ok().filter(|&class| class < classes).unwrap_or(usize::MAX);
                }
                let states = States(from_raw_parts_mut(labels, count));
                let [t, row, c] = [0, 1, 2].map(|axis| stride(Role::X, axis));
                let emitted = |frame: usize, state: usize| match states.0[state] {
                    usize::MAX => NEVER,
                    class => x.get(frame as isize * t + n * row + class as isize * c),
                };
                let fill = |paths: *mut f64, value: &dyn Fn(usize) -> f64| {
                    (0..count).for_each(|state| *paths.add(state) = value(state));
                    &*from_raw_parts_mut(paths, count)
                };
                let after = |frames: usize| forward.add(frames % kept * count);
                let mut paths = fill(after(0), &|state| if state == 0 { 0.0 } else { NEVER });
                for frame in 0..used {
                    paths = fill(after(frame + 1), &|state| {
                        states.arriving(paths, state, false) + emitted(frame, state)
                    });
                }
                let likelihood = states.arriving(paths, count - 1, false);
                run.view::<f64>(Role::Y).set(n * stride(Role::Y, 0), -likelihood);

                let Some(occupancy) = occupancy else { return };
                let mut spare = [earlier, later];
                let mut paths = fill(later, &|state| if state == count - 1 { 0.0 } else { NEVER });
                for frame in (0..frames).rev() {
                    shares.write_bytes(0, classes);
                    if frame < used && likelihood != NEVER {
                        paths = fill(spare[0], &|state| {
                            let onward = states.arriving(paths, state, true);
                            if states.0[state] != usize::MAX {
                                *shares.add(states.0[state]) +=
                                    (*after(frame + 1).add(state) + onward - likelihood).exp();
                            }
                            onward + emitted(frame, state)
                        });
                        spare.reverse();
                    }
                    let [t, row, c] = [0, 1, 2].map(|axis| stride(Role::Occupancy, axis));
                    occupancy.store(
                        Region::line(frame as isize * t + n * row, classes, c),
                        Panel::new(shares, 0),
                    );
                }
            });
        })
    }

    fn explain(&self) -> String {
        "each sequence on one thread, on logarithms in f64".into()
    }
}
