//! Verifies a device against the reference, on as many random problems as there is time for.
//!
//! Each family's row is printed when it is done, so that a crash leaves a useful report too.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use fastrand::Rng;
use wootz::DType::{self, Bf16, C64, C128, F16, F32, F64, I8, I32};
use wootz::{Device, DeviceKind};
use wootz_core::PlanOptions;
use wootz_core::tensor::TensorProblem;
use wootz_reference::array::problems::Kind::{self, *};
use wootz_reference::array::workload::Workload;
use wootz_reference::nn::problems::Kind as Layer;
use wootz_reference::problems::{self, Limits, random_contraction, random_map, random_reduction};
use wootz_reference::{Failure, array, check, nn};

use crate::error::{Error, Result};
use crate::plural::counted;
use crate::progress;

/// A staple reaches the main kernel and its ragged edges. It comes first, since a slow compiler
/// may leave time for little else.
enum Family {
    Tensor {
        draw: fn(&mut Rng, &Limits) -> TensorProblem,
        /// With none, types are mixed, and there are operators and every precision.
        dtypes: &'static [DType],
        /// Subscripts and extents.
        staple: [&'static str; 2],
    },
    Array {
        kinds: &'static [Kind],
        /// An algorithm that `wootz bench` knows.
        staple: &'static str,
    },
    Layer {
        kinds: &'static [Layer],
        /// A layer that `wootz bench` knows, and its settings.
        staple: [&'static str; 2],
    },
}

const fn contraction(dtypes: &'static [DType]) -> Family {
    Family::Tensor {
        draw: random_contraction,
        dtypes,
        staple: ["akb,ck->bca", "a=3,b=56,c=136,k=72"],
    }
}

const fn arrays(staple: &'static str, kinds: &'static [Kind]) -> Family {
    Family::Array { kinds, staple }
}

const FAMILIES: &[(&str, Family)] = &[
    (
        "map",
        Family::Tensor { draw: random_map, dtypes: &[], staple: ["abc->cba", "a=70,b=3,c=132"] },
    ),
    (
        "reduction",
        Family::Tensor {
            draw: random_reduction,
            dtypes: &[],
            staple: ["abc->b", "a=100,b=3,c=1000"],
        },
    ),
    ("contraction, f16", contraction(&[F16])),
    ("contraction, bf16", contraction(&[Bf16])),
    ("contraction, f32", contraction(&[F32])),
    ("contraction, f64", contraction(&[F64])),
    ("contraction, complex", contraction(&[C64, C128])),
    ("contraction, integer", contraction(&[I8, I32])),
    ("contraction, mixed", contraction(&[])),
    ("scan and reduce", arrays("scan", &[Scan, Reduce, ArgReduce, ReduceByKey, CheckSegments])),
    (
        "select and copy",
        arrays("select", &[Select, Split, Runs, DecodeRuns, CopyRanges, CopyBuffers, ForEach]),
    ),
    ("sort and search", arrays("sort-pairs", &[Sort, Sort, TopK, Merge, Search])),
    ("histogram", arrays("histogram", &[Histogram])),
    (
        "convolution",
        Family::Layer {
            kinds: &[
                Layer::Convolution,
                Layer::DataGradient,
                Layer::WeightGradient,
                Layer::Quantized,
            ],
            staple: ["convolution", "n=2,c=16,size=9,k=40,kernel=3,pad=1"],
        },
    ),
    (
        "attention",
        Family::Layer {
            kinds: &[Layer::Attention, Layer::AttentionGradient],
            staple: ["attention", "heads=2,queries=70,keys=150,width=64"],
        },
    ),
    (
        "norms and softmax",
        Family::Layer {
            kinds: &[
                Layer::Normalize,
                Layer::NormalizeGradient,
                Layer::Softmax,
                Layer::SoftmaxGradient,
            ],
            staple: ["layer-norm", "n=37,c=1000"],
        },
    ),
    (
        "other layers",
        Family::Layer {
            kinds: &[
                Layer::Pool,
                Layer::PoolGradient,
                Layer::Dropout,
                Layer::Resample,
                Layer::ResampleGradient,
                Layer::Embedding,
                Layer::EmbeddingGradient,
                Layer::Pick,
                Layer::PickGradient,
                Layer::Ctc,
            ],
            staple: ["max-pool", "n=2,c=24,size=17,kernel=3,stride=2,pad=1"],
        },
    ),
];

/// Enough for several tiles of a kernel, and few enough for the reference to be quick. Types are
/// mixed in smaller problems, as each term then costs it more.
const MAX_TERMS: usize = 300_000;
/// The same, for arrays.
const MAX_ITEMS: usize = 70_001;
/// The same, for layers.
const MAX_LAYER_TERMS: usize = 100_000;
/// Random problems take one of this many of the cost model's best candidates.
const CANDIDATES: usize = 4;
/// More would only lengthen the report.
const MAX_FAILURES_A_FAMILY: usize = 2;

pub fn run(device: &Device, budget: Duration, series: u32) -> Result<()> {
    let (started, mut out) = (Instant::now(), io::stdout());
    let (mut all_passed, mut all_failed) = (0, 0);
    let bar = progress::bar(FAMILIES.len() as u64, "");
    for ((name, family), left) in FAMILIES.iter().zip((1..=FAMILIES.len() as u32).rev()) {
        bar.set_message(*name);
        let share = budget.saturating_sub(started.elapsed()) / left;
        let (passed, failures) = family.verify(device, Instant::now() + share, series)?;
        bar.suspend(|| {
            writeln!(out, "{name:20} {passed:6} passed, {} failed", failures.len())?;
            failures.iter().try_for_each(|failure| writeln!(out, "\n{failure}\n"))
        })?;
        bar.inc(1);
        (all_passed, all_failed) = (all_passed + passed, all_failed + failures.len());
    }
    drop(bar);
    writeln!(out, "{all_passed} passed, {all_failed} failed")?;
    if all_failed > 0 {
        let failed = counted(all_failed, "problem");
        return Err(Error::WrongResult(format!(
            "{device} failed on {failed}; please send us this report"
        )));
    }
    Ok(())
}

impl Family {
    /// How many problems passed, and those that did not. The seeds are the same on every machine.
    fn verify(
        &self,
        device: &Device,
        deadline: Instant,
        series: u32,
    ) -> Result<(usize, Vec<Failure>)> {
        let (mut passed, mut failures) = (0, Vec::new());
        for seed in u64::from(series) << 32.. {
            match self.check(device, seed)? {
                Ok(()) => passed += 1,
                Err(failure) => failures.push(failure),
            }
            if Instant::now() >= deadline || failures.len() == MAX_FAILURES_A_FAMILY {
                break;
            }
        }
        Ok((passed, failures))
    }

    /// Seed 0 gives the staple.
    fn check(&self, device: &Device, seed: u64) -> Result<Result<(), Failure>> {
        let (backend, rng) = (&**device.backend(), &mut Rng::with_seed(seed));
        let options = |rng: &mut Rng| {
            let candidate = if seed == 0 { 0 } else { rng.usize(..CANDIDATES) };
            PlanOptions { candidate, ..PlanOptions::default() }
        };
        Ok(match *self {
            Self::Tensor { draw, dtypes, staple: [subscripts, extents] } => {
                let problem = match (seed, dtypes) {
                    (0, _) => {
                        problems::einsum(subscripts, extents, *dtypes.first().unwrap_or(&F32))?
                    }
                    (_, []) => draw(rng, &Limits::default()),
                    _ => draw(
                        rng,
                        &Limits { max_terms: MAX_TERMS, dtypes: dtypes.into(), plain: true },
                    ),
                };
                check(backend, &problem, &options(rng), seed)
            }
            Self::Array { kinds, staple } => {
                let cxx = device.kind() != DeviceKind::Cpu;
                let limits =
                    array::problems::Limits { max_items: MAX_ITEMS, cxx, ..Default::default() };
                let kinds: Vec<_> = kinds.iter().filter(|kind| cxx || !kind.needs_cxx()).collect();
                let problem = match seed {
                    0 => Workload::parse(staple, &[&format!("n={MAX_ITEMS}")])?.problem(F32)?,
                    _ => array::problems::random(rng, *kinds[seed as usize % kinds.len()], &limits),
                };
                array::check(backend, &problem, &options(rng), seed)
            }
            Self::Layer { kinds, staple: [layer, settings] } => {
                let limits =
                    nn::problems::Limits { max_terms: MAX_LAYER_TERMS, ..Default::default() };
                let dtype = if device.kind() == DeviceKind::Cpu { F32 } else { Bf16 };
                let problem = match seed {
                    0 => nn::Workload::parse(layer, &Vec::from_iter(settings.split(',')))?
                        .problem(dtype)?,
                    _ => nn::problems::random(rng, kinds[seed as usize % kinds.len()], &limits),
                };
                nn::check(backend, &problem, &options(rng), seed)
            }
        })
    }
}
