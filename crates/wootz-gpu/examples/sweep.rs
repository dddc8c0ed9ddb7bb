//! Times many candidates of each case in some suites, to check and fit the cost model.
//!
//!     cargo run --release -p wootz-gpu --example sweep -- 24 f32,bf16 bench/suites/contraction-gpu.tsv
//!
//! It prints one tab-separated line for each candidate, in the model's order: case, type, rank,
//! microseconds, name. With no GPU it compiles for `sm_90a` and leaves the times out.

mod planning;

use std::error::Error;

use wootz_core::tensor::TensorProblem;
use wootz_core::{
    Arguments, Backend, Buffer, DType, Executable, Precision, Problem, Scalar, Stream, Transfer,
};
use wootz_gpu::Gpu;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Of each operand's buffer.
const BUFFER_BYTES: usize = 2 << 30;
const PATTERN_BYTES: usize = 16 << 20;

struct Case {
    name: String,
    dtype: DType,
    problem: TensorProblem,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [breadth, dtypes, suites @ ..] = &arguments[..] else {
        return Err("usage: sweep CANDIDATES TYPE[:PRECISION][,...] SUITE...".into());
    };
    let gpu =
        Gpu::cuda(0).or_else(|_| Gpu::offline("sm_90a"))?.with_candidate_limit(breadth.parse()?);
    let mut cases = Vec::new();
    for dtype in dtypes.split(',') {
        for suite in suites {
            let (dtype, precision) = dtype.split_once(':').unwrap_or((dtype, "full"));
            for line in std::fs::read_to_string(suite)?.lines().skip(1) {
                cases.push(parse(line, dtype.parse()?, precision.parse()?)?);
            }
        }
    }
    let problems: Vec<_> = cases.iter().map(|case| Problem::Tensor(case.problem.clone())).collect();
    let plans = planning::every_candidate(&gpu, &problems);

    let buffers: Option<Vec<_>> =
        (0..4).map(|_| gpu.allocate(&Stream::default(), BUFFER_BYTES).ok()).collect();
    let mut filled_with = None;
    for (Case { name, dtype, problem }, plans) in cases.into_iter().zip(plans) {
        for (rank, plan) in plans.into_iter().enumerate() {
            let plan = plan?;
            let mut time = String::new();
            if let Some(buffers) = &buffers {
                if filled_with.replace(dtype) != Some(dtype) {
                    buffers[..2].iter().try_for_each(|buffer| fill(&gpu, buffer, dtype))?;
                }
                time = format!("{:.2}", microseconds(&gpu, &*plan, &problem, buffers)?);
            }
            println!(
                "{name}\t{dtype}:{}\t{rank}\t{time}\t{}",
                problem.precision(),
                plan.configuration_name()
            );
        }
    }
    Ok(())
}

fn parse(line: &str, dtype: DType, precision: Precision) -> Result<Case> {
    let [name, subscripts, extents] = line.split('\t').collect::<Vec<_>>()[..] else {
        return Err(format!("{line:?} does not have three columns").into());
    };
    let full = wootz_reference::problems::einsum(subscripts, extents, dtype)?;
    let problem = TensorProblem::new(
        full.inputs().to_vec(),
        full.output().clone(),
        full.formula().clone(),
        precision,
    )?;
    if problem
        .inputs()
        .iter()
        .chain([problem.output()])
        .any(|operand| operand.layout.len() * dtype.size() > BUFFER_BYTES)
    {
        return Err(format!("{name} has an operand of over {BUFFER_BYTES} bytes").into());
    }
    Ok(Case { name: name.into(), dtype, problem })
}

/// Random signs and mantissas with magnitudes near 1, which draw as much power as real data.
fn fill(gpu: &Gpu, buffer: &Buffer, dtype: DType) -> Result<()> {
    let mut pattern = vec![0; PATTERN_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut pattern);
    for number in pattern.chunks_mut(dtype.alignment()) {
        number[number.len() - 1] = number[number.len() - 1] & 0x80 | 0x3f;
        if let [.., exponent, _] = number
            && dtype.alignment() == 8
        {
            *exponent |= 0xe0;
        }
    }
    for start in (0..buffer.size()).step_by(PATTERN_BYTES) {
        let (from, transfer) = if start == 0 {
            (pattern.as_ptr(), Transfer::ToDevice)
        } else {
            (buffer.pointer().cast_const(), Transfer::OnDevice)
        };
        // SAFETY: the buffer is a whole number of patterns, and the ranges are different ones.
        unsafe {
            gpu.copy(
                &Stream::default(),
                transfer,
                from,
                buffer.pointer().wrapping_add(start),
                PATTERN_BYTES,
            )
        }?;
    }
    Ok(())
}

/// The mean of runs queued back to back for about 3 ms.
fn microseconds(
    gpu: &Gpu,
    plan: &dyn Executable,
    problem: &TensorProblem,
    buffers: &[Buffer],
) -> Result<f64> {
    let stream = Stream::default();
    let inputs = [buffers[0].pointer().cast_const(), buffers[1].pointer().cast_const()];
    let arguments = Arguments {
        inputs: &inputs[..problem.inputs().len()],
        outputs: &[buffers[2].pointer()],
        scalars: &[Scalar::ONE],
        workspace: buffers[3].pointer(),
    };
    // SAFETY: each operand is packed and fits its own buffer, as the workspace does.
    let run = || unsafe { plan.run(&stream, &arguments) };
    let once = gpu.time(&stream, &mut || run())?.as_secs_f64();
    let runs = ((3e-3 / once) as u32).clamp(1, 100);
    if runs > 1 {
        run()?;
    }
    Ok(gpu.time(&stream, &mut || (0..runs).try_for_each(|_| run()))?.as_secs_f64() * 1e6
        / f64::from(runs))
}
