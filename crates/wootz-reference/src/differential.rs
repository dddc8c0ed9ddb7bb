//! Random problems of every family, each drawn from a seed that means the same on every machine.

use std::ops::Range;

use fastrand::Rng;
use wootz_core::DType::{self, Bf16, C64, C128, F16, F32, F64, I8, I32};
use wootz_core::tensor::TensorProblem;
use wootz_core::{Backend, DeviceKind, PlanOptions};

use crate::array::problems::Kind::{self, *};
use crate::array::workload::Workload;
use crate::nn::problems::Kind as Layer;
use crate::problems::{self, Limits, random_contraction, random_map, random_reduction};
use crate::{Failure, array, check, nn};

/// Problems that are served by the same few kernels.
pub struct Family(&'static str, Members);

/// A staple reaches the main kernel and its ragged edges.
enum Members {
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

const fn contraction(dtypes: &'static [DType]) -> Members {
    Members::Tensor {
        draw: random_contraction,
        dtypes,
        staple: ["akb,ck->bca", "a=3,b=56,c=136,k=72"],
    }
}

const fn arrays(staple: &'static str, kinds: &'static [Kind]) -> Members {
    Members::Array { kinds, staple }
}

/// Every family.
pub const FAMILIES: &[Family] = &[
    Family(
        "map",
        Members::Tensor { draw: random_map, dtypes: &[], staple: ["abc->cba", "a=70,b=3,c=132"] },
    ),
    Family(
        "reduction",
        Members::Tensor {
            draw: random_reduction,
            dtypes: &[],
            staple: ["abc->b", "a=100,b=3,c=1000"],
        },
    ),
    Family("contraction, f16", contraction(&[F16])),
    Family("contraction, bf16", contraction(&[Bf16])),
    Family("contraction, f32", contraction(&[F32])),
    Family("contraction, f64", contraction(&[F64])),
    Family("contraction, complex", contraction(&[C64, C128])),
    Family("contraction, integer", contraction(&[I8, I32])),
    Family("contraction, mixed", contraction(&[])),
    Family(
        "scan and reduce",
        arrays("scan", &[Scan, Reduce, ArgReduce, ReduceByKey, CheckSegments]),
    ),
    Family(
        "select and copy",
        arrays("select", &[Select, Split, Runs, DecodeRuns, CopyRanges, CopyBuffers, ForEach]),
    ),
    Family("sort and search", arrays("sort-by-key", &[Sort, Sort, TopK, Merge, Search])),
    Family("histogram", arrays("histogram", &[Histogram])),
    Family(
        "convolution",
        Members::Layer {
            kinds: &[
                Layer::Convolution,
                Layer::DataGradient,
                Layer::WeightGradient,
                Layer::Quantized,
            ],
            staple: ["convolution", "n=2,c=16,size=9,k=40,kernel=3,pad=1"],
        },
    ),
    Family(
        "attention",
        Members::Layer {
            kinds: &[Layer::Attention, Layer::AttentionGradient],
            staple: ["attention", "heads=2,queries=70,keys=150,width=64"],
        },
    ),
    Family(
        "norms and softmax",
        Members::Layer {
            kinds: &[
                Layer::Normalize,
                Layer::NormalizeGradient,
                Layer::Softmax,
                Layer::SoftmaxGradient,
                Layer::CrossEntropy,
                Layer::CrossEntropyGradient,
            ],
            staple: ["layer-norm", "n=37,c=1000"],
        },
    ),
    Family(
        "other layers",
        Members::Layer {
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

/// Random problems take one of this many of the cost model's best candidates.
const CANDIDATES: usize = 4;

impl Family {
    /// What a report calls it.
    pub fn name(&self) -> &'static str {
        self.0
    }

    /// Verifies one everyday problem.
    pub fn check_staple(&self, backend: &dyn Backend) -> Result<(), Failure> {
        let (options, valid) = (PlanOptions::default(), "a staple is valid");
        match self.1 {
            Members::Tensor { dtypes, staple: [subscripts, extents], .. } => {
                let problem =
                    problems::einsum(subscripts, extents, *dtypes.first().unwrap_or(&F32));
                check(backend, &problem.expect(valid), &options, 0)
            }
            Members::Array { staple, .. } => {
                let problem =
                    Workload::parse(staple, &["n=70001"]).and_then(|one| one.problem(F32));
                array::check(backend, &problem.expect(valid), &options, 0)
            }
            Members::Layer { staple: [layer, settings], .. } => {
                let dtype = if backend.describe().kind == DeviceKind::Cpu { F32 } else { Bf16 };
                let workload = nn::Workload::parse(layer, &Vec::from_iter(settings.split(',')));
                let problem = workload.and_then(|one| one.problem(dtype));
                nn::check(backend, &problem.expect(valid), &options, 0)
            }
        }
    }

    /// Verifies a problem of up to `terms` multiply-adds, or of fewer items where each costs the
    /// reference more.
    pub fn check(&self, backend: &dyn Backend, terms: usize, seed: u64) -> Result<(), Failure> {
        let rng = &mut Rng::with_seed(seed);
        let options = PlanOptions { candidate: rng.usize(..CANDIDATES), ..PlanOptions::default() };
        match self.1 {
            Members::Tensor { draw, dtypes, .. } => {
                let limits = match dtypes {
                    [] => Limits { max_terms: terms / 4, ..Limits::default() },
                    _ => Limits { max_terms: terms, dtypes: dtypes.into(), plain: true },
                };
                let workspace_limit = (rng.usize(..8) == 0).then_some(0);
                check(
                    backend,
                    &draw(rng, &limits),
                    &PlanOptions { workspace_limit, ..options },
                    seed,
                )
            }
            Members::Array { kinds, .. } => {
                let cxx = backend.describe().kind != DeviceKind::Cpu;
                let limits =
                    array::problems::Limits { max_items: terms / 4, cxx, ..Default::default() };
                let kinds: Vec<_> = kinds.iter().filter(|kind| cxx || !kind.needs_cxx()).collect();
                let kind = *kinds[rng.usize(..kinds.len())];
                array::check(backend, &array::problems::random(rng, kind, &limits), &options, seed)
            }
            Members::Layer { kinds, .. } => {
                let limits = nn::problems::Limits { max_terms: terms / 3, ..Default::default() };
                let kind = kinds[rng.usize(..kinds.len())];
                nn::check(backend, &nn::problems::random(rng, kind, &limits), &options, seed)
            }
        }
    }
}

/// Verifies the problem of this seed. The families take turns. Small problems are quick and have
/// the most edges, so each doubling of the size, up to `most_terms`, is little over half as likely.
pub fn check_seed(backend: &dyn Backend, most_terms: usize, seed: u64) -> Result<(), Failure> {
    let family = &FAMILIES[(seed % FAMILIES.len() as u64) as usize];
    let doublings = (Rng::with_seed(!seed).f64().ln() / 0.57_f64.ln()) as u32;
    let terms = 1_000_usize.saturating_mul(2_usize.saturating_pow(doublings)).min(most_terms);
    family.check(backend, terms, seed)
}

/// The seeds that a test takes: those of `WOOTZ_TEST_SEEDS`, as in `5000..9000`, or else `usual`.
///
/// # Panics
/// If that variable is malformed.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("WOOTZ_TEST_SEEDS") else { return usual };
    let ends = text.split_once("..").map(|(start, end)| (start.parse(), end.parse()));
    let Some((Ok(start), Ok(end))) = ends else {
        panic!("WOOTZ_TEST_SEEDS is {text:?}, but must be like 5000..9000")
    };
    start..end
}
