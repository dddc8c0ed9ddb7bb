//! Times a problem's candidates against each other, on scratch data.

use std::time::Duration;

use wootz_core::tensor::{MAX_SCALARS, Operand, TensorProblem};
use wootz_core::{Arguments, Buffer, Executable};

use crate::{Result, Scalar, Spec, Stream};

/// Repeated, this is a normal number in every floating-point type, so no kernel meets slow values.
const FILLER: u8 = 0x3c;
/// Short runs are repeated for about this long, so that the clock's grain does not decide.
const SAMPLE_TIME: Duration = Duration::from_micros(500);
const MAX_REPEATS: u32 = 200;
/// Candidates take turns this many times, so that drift in the device's speed hits all alike.
const ROUNDS: usize = 5;
/// A cold start cannot explain a run this long, so one that also takes twice the leader's time
/// gets no further turn.
const LONG_RUN: Duration = Duration::from_millis(20);
/// The cost model's choice stays unless another wins by more than the timings' noise.
const DEFAULT_HANDICAP: f64 = 0.98;

/// The position of the fastest of `candidates`, which `stream`'s device planned for `problem`.
pub(super) fn fastest(
    stream: &Stream,
    problem: &TensorProblem,
    candidates: &[Box<dyn Executable>],
) -> Result<usize> {
    let operands: Vec<_> = (problem.inputs().iter().chain([problem.output()]))
        .map(|operand| scratch_operand(stream, operand))
        .collect::<Result<_>>()?;
    let pointers: Vec<_> = operands.iter().map(|(_, origin)| origin.cast_const()).collect();
    let scratch_size = candidates.iter().map(|candidate| candidate.workspace_size()).max();
    let workspace = stream.allocate(scratch_size.unwrap_or(0))?;
    let arguments = Arguments {
        inputs: &pointers[..problem.inputs().len()],
        outputs: &[operands[problem.inputs().len()].1],
        scalars: &[Scalar::ONE; MAX_SCALARS],
        workspace: workspace.pointer(),
    };
    problem.check_arguments(&arguments)?;

    let time = |candidate: &dyn Executable, repeats: u32| {
        // SAFETY: the arguments are checked, lie in distinct buffers that span the problem's
        // layouts, and outlive `time`, which waits for the work.
        let run = |_| unsafe { candidate.run(&stream.raw, &arguments) };
        stream.device.backend.time(&stream.raw, &mut || (0..repeats).try_for_each(run))
    };
    let mut times = vec![Duration::MAX; candidates.len()];
    for round in 0..ROUNDS {
        let lead = times.iter().copied().min().unwrap_or_default();
        for (candidate, best) in candidates.iter().zip(&mut times) {
            let is_beaten = round > 0 && *best > LONG_RUN.max(lead.saturating_mul(2));
            if !is_beaten {
                let repeats = (SAMPLE_TIME.div_duration_f64(*best) as u32).clamp(1, MAX_REPEATS);
                *best = (time(&**candidate, repeats)? / repeats).min(*best);
            }
        }
    }
    for (position, (candidate, time)) in candidates.iter().zip(&times).enumerate() {
        tracing::debug!("candidate {position} took {time:?}: {}", candidate.configuration_name());
    }
    let score = |at: usize| if at == 0 { times[0].mul_f64(DEFAULT_HANDICAP) } else { times[at] };
    Ok((0..times.len()).min_by_key(|&position| score(position)).unwrap_or(0))
}

/// A filled buffer, and the place in it of the element at index zero.
fn scratch_operand(stream: &Stream, operand: &Operand) -> Result<(Buffer, *mut u8)> {
    let spec = Spec::strided(operand.dtype, operand.layout.clone());
    let mut buffer = stream.allocate(spec.span_bytes() + operand.alignment)?;
    stream.fill(&mut buffer, FILLER)?;
    let lowest_origin = buffer.pointer().wrapping_add(spec.origin_bytes());
    let origin = lowest_origin.map_addr(|address| address.next_multiple_of(operand.alignment));
    Ok((buffer, origin))
}
