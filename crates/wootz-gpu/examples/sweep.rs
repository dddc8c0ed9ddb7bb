//! Times many candidates of each case in some suites, to check and fit the cost model.
//!
//!     cargo run --release -p wootz-gpu --example sweep -- 24 f32,bf16 bench/suites/contraction-gpu.tsv
//!
//! It prints one tab-separated line for each candidate, in the model's order: case, type, rank,
//! microseconds, name. With no GPU it compiles for `sm_90a` and leaves the times out.

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use wootz_core::tensor::TensorProblem;
use wootz_core::{
    Arguments, Backend, Buffer, DType, Executable, PlanOptions, Precision, Problem, Scalar, Stream,
    Transfer,
};
use wootz_gpu::Gpu;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Of each operand's buffer.
const BUFFER_BYTES: usize = 2 << 30;
const PATTERN_BYTES: usize = 16 << 20;

struct Entry {
    case: String,
    dtype: DType,
    problem: TensorProblem,
    rank: usize,
    plan: OnceLock<wootz_core::Result<Box<dyn Executable>>>,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [breadth, dtypes, suites @ ..] = &arguments[..] else {
        return Err("usage: sweep CANDIDATES TYPE[:PRECISION][,...] SUITE...".into());
    };
    let gpu =
        Gpu::cuda(0).or_else(|_| Gpu::offline("sm_90a"))?.with_candidate_limit(breadth.parse()?);
    let mut entries = Vec::new();
    for dtype in dtypes.split(',') {
        for suite in suites {
            let (dtype, precision) = dtype.split_once(':').unwrap_or((dtype, "full"));
            list_candidates(
                &gpu,
                &std::fs::read_to_string(suite)?,
                dtype.parse()?,
                precision.parse()?,
                &mut entries,
            )?;
        }
    }
    plan_all(&gpu, &entries);

    let buffers: Option<Vec<_>> =
        (0..4).map(|_| gpu.allocate(&Stream::default(), BUFFER_BYTES).ok()).collect();
    let mut filled_with = None;
    for Entry { case, dtype, problem, rank, plan } in entries {
        let plan = plan.into_inner().ok_or("a planner stopped")??;
        let mut time = String::new();
        if let Some(buffers) = &buffers {
            if filled_with.replace(dtype) != Some(dtype) {
                buffers[..2].iter().try_for_each(|buffer| fill(&gpu, buffer, dtype))?;
            }
            time = format!("{:.2}", microseconds(&gpu, &*plan, &problem, buffers)?);
        }
        println!(
            "{case}\t{dtype}:{}\t{rank}\t{time}\t{}",
            problem.precision(),
            plan.configuration_name()
        );
    }
    Ok(())
}

fn list_candidates(
    gpu: &Gpu,
    suite: &str,
    dtype: DType,
    precision: Precision,
    entries: &mut Vec<Entry>,
) -> Result<()> {
    for line in suite.lines().skip(1) {
        let [case, subscripts, extents] = line.split('\t').collect::<Vec<_>>()[..] else {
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
            return Err(format!("{case} has an operand of over {BUFFER_BYTES} bytes").into());
        }
        let count =
            gpu.candidate_names(&Problem::Tensor(problem.clone()), &PlanOptions::default()).len();
        let entry = |rank| Entry {
            case: case.into(),
            dtype,
            problem: problem.clone(),
            rank,
            plan: OnceLock::new(),
        };
        entries.extend((0..count).map(entry));
    }
    Ok(())
}

/// On every core, since it takes far longer than the timing.
fn plan_all(gpu: &Gpu, entries: &[Entry]) {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(entry) = entries.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let options = PlanOptions { candidate: entry.rank, ..PlanOptions::default() };
                    entry.plan.get_or_init(|| {
                        gpu.plan(&Problem::Tensor(entry.problem.clone()), &options)
                    });
                }
            });
        }
    });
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
