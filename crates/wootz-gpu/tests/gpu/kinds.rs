//! One small problem for each kind of kernel, and random ones.

use fastrand::Rng;
use wootz_core::tensor::TensorProblem;
use wootz_core::{Backend, DType, PlanOptions, Precision, Problem};
use wootz_gpu::{EmulatorOptions, Gpu};
use wootz_reference::check;
use wootz_reference::problems::{self, Limits};

/// A limit that no problem reaches.
pub const EVERY_CANDIDATE: usize = 2000;

pub struct Kind {
    pub problem: TensorProblem,
    /// Words that the wanted candidate's name has.
    pub words: &'static [&'static str],
}

impl Kind {
    /// Picks the best candidate with the words, and fails if the problem no longer offers one.
    pub fn options(&self, gpu: &Gpu) -> PlanOptions {
        self.options_within(gpu, None)
    }

    pub fn options_within(&self, gpu: &Gpu, workspace_limit: Option<usize>) -> PlanOptions {
        let options = PlanOptions { workspace_limit, candidate: 0 };
        let names = gpu.candidate_names(&Problem::Tensor(self.problem.clone()), &options);
        // A GPU with no asynchronous copies loads the same packs through registers.
        let architecture = &gpu.describe().architecture;
        let has_copies = architecture.starts_with("sm_") && architecture != "sm_75";
        let verb = if has_copies { "copies" } else { "loads" };
        let has = |name: &str, word: &str| name.contains(&word.replace("copies", verb));
        let found = names.iter().position(|name| self.words.iter().all(|word| has(name, word)));
        let candidate = found.unwrap_or_else(|| {
            let best = names[..names.len().min(12)].join("\n");
            panic!("no candidate has {:?}:\n{}\n{best}", self.words, self.problem)
        });
        PlanOptions { candidate, ..options }
    }
}

pub fn kind(subscripts: &str, extents: &str, dtype: DType, words: &'static [&'static str]) -> Kind {
    Kind { problem: problems::einsum(subscripts, extents, dtype).unwrap(), words }
}

pub fn at_precision(Kind { problem, words }: Kind, precision: Precision) -> Kind {
    let (inputs, output) = (problem.inputs().to_vec(), problem.output().clone());
    Kind {
        problem: TensorProblem::new(inputs, output, problem.formula().clone(), precision).unwrap(),
        words,
    }
}

/// The kernels that every GPU runs.
pub fn portable() -> Vec<Kind> {
    use DType::{Bf16, C64, F16, F32, I8};
    vec![
        kind("abc->abc", "a=3,b=50,c=40", F16, &["map"]),
        kind("abc->cba", "a=68,b=3,c=76", F32, &["turned from packs of 4"]),
        kind("abc->cab", "a=5,b=33,c=35", I8, &["turned from packs of 1"]),
        kind("abc->bac", "a=20,b=21,c=8", Bf16, &["map", "packs of 8"]),
        kind("ab->a", "a=70,b=300", F32, &["along the folded"]),
        kind("ab->b", "a=9000,b=24", F32, &["along the kept", "join"]),
        kind("ab,b->a", "a=33,b=77", C64, &["along the folded"]),
        kind("ka,kb->ab", "a=132,b=136,k=200", F32, &["FMA", "copies of 4 and copies of 4"]),
        kind("ak,bk->ab", "a=70,b=130,k=44", F32, &["FMA", "loads of 4 and loads of 4"]),
        kind("zak,zkb->zab", "z=3,a=45,b=51,k=19", C64, &["FMA", "copies of 1"]),
        kind("ak,kb->ab", "a=40,b=48,k=32", I8, &["FMA i64"]),
        kind("ak,kb->ab", "a=20,b=24,k=3000", F32, &["FMA", "join"]),
        kind("akb,kc->bca", "a=36,b=40,c=24,k=20", F32, &["FMA", "x("]),
        kind("akl,blk->ab", "a=40,b=36,k=20,l=24", F32, &["FMA", "x4),"]),
        kind("akb,kc->bca", "a=13,b=11,c=520,k=70", F32, &["a copy of the columns", "FMA"]),
    ]
}

/// The kernels on NVIDIA's warp-wide tensor cores.
pub fn mma() -> Vec<Kind> {
    use DType::{Bf16, C64, C128, F16, F32, F64};
    vec![
        kind("ak,kb->ab", "a=100,b=136,k=168", Bf16, &["mma.sync bf16"]),
        kind("ka,bk->ab", "a=72,b=70,k=40", F16, &["mma.sync f16"]),
        kind("ak,kb->ab", "a=45,b=51,k=37", F16, &["mma.sync", "loads of 1"]),
        kind("akb,kc->bca", "a=40,b=48,c=24,k=20", Bf16, &["mma.sync", "x("]),
        kind("akl,blk->ab", "a=40,b=36,k=24,l=24", Bf16, &["mma.sync", "x8),"]),
        kind("ak,kb->ab", "a=70,b=68,k=50", F64, &["mma.sync f64"]),
        kind("ak,kb->ab", "a=40,b=37,k=30", C128, &["mma.sync complex f64"]),
        at_precision(
            kind("ak,kb->ab", "a=70,b=68,k=52", F32, &["mma.sync tf32x3"]),
            Precision::Tf32x3,
        ),
        at_precision(
            kind("ka,bk->ab", "a=40,b=38,k=28", C64, &["mma.sync complex tf32x3"]),
            Precision::Tf32x3,
        ),
        kind("ka,bk->ab", "a=34,b=33,k=900", F64, &["mma.sync f64", "join"]),
        at_precision(kind("ak,kb->ab", "a=70,b=68,k=52", F32, &["mma.sync tf32"]), Precision::Tf32),
        at_precision(
            kind("ka,bk->ab", "a=72,b=68,k=52", F32, &["mma.sync bf16", "loads of 4"]),
            Precision::Bf16,
        ),
    ]
}

/// The kernels on Hopper's warpgroups.
pub fn hopper() -> Vec<Kind> {
    use DType::{Bf16, F16, F32, I8, U8};
    let tf32 = |kind| at_precision(kind, Precision::Tf32);
    vec![
        kind(
            "zak,zkb->zab",
            "z=2,a=248,b=504,k=184",
            Bf16,
            &["wgmma bf16", "128x256x64", "TMA and TMA"],
        ),
        kind("zak,zbk->zab", "z=2,a=5,b=43,k=136", Bf16, &["wgmma", "64x64x64", "TMA and TMA"]),
        kind("ka,bk->ab", "a=248,b=90,k=88", F16, &["wgmma f16", "x96x32", "TMA and TMA"]),
        kind(
            "ak,kb->ab",
            "a=190,b=184,k=72",
            Bf16,
            &["wgmma", "192x192", "copies of 8 and copies of 8"],
        ),
        kind("akb,kc->bca", "a=32,b=48,c=40,k=40", Bf16, &["wgmma", "64x(", "TMA and copies"]),
        kind("ak,kb->ab", "a=100,b=91,k=75", F16, &["wgmma", "loads of 1 and loads of 1"]),
        kind("akl,blk->ab", "a=100,b=60,k=40,l=48", Bf16, &["wgmma", "x8),", "join"]),
        tf32(kind("ak,bk->ab", "a=140,b=100,k=52", F32, &["wgmma tf32", "TMA and TMA"])),
        tf32(kind(
            "ka,kb->ab",
            "a=100,b=60,k=52",
            F32,
            &["wgmma tf32", "loads of 4 and loads of 4"],
        )),
        kind("ak,bk->ab", "a=140,b=100,k=176", I8, &["wgmma s8", "TMA and TMA"]),
        kind(
            "ak,kb->ab",
            "a=260,b=60,k=100",
            U8,
            &["a copy of the columns", "wgmma u8", "and TMA"],
        ),
    ]
}

/// A problem of any family with any of its candidates.
pub fn random(seed: u64, max_terms: usize) -> (TensorProblem, PlanOptions) {
    let mut rng = Rng::with_seed(seed);
    let limits = Limits { max_terms, ..Limits::default() };
    let problem = match seed % 4 {
        0 => problems::random_map(&mut rng, &Limits { max_terms: max_terms / 8, ..limits }),
        1 => problems::random_reduction(&mut rng, &Limits { max_terms: max_terms / 4, ..limits }),
        _ => problems::random_contraction(&mut rng, &limits),
    };
    let candidate = if rng.bool() { 0 } else { rng.usize(..12) };
    (problem, PlanOptions { candidate, workspace_limit: (rng.usize(..8) == 0).then_some(0) })
}

/// Emulates them in both thread orders, which share their compiled kernels.
pub fn check_kinds(kinds: &[Kind], options: &EmulatorOptions) {
    for (seed, reversed) in [(1, false), (2, true)] {
        let options = EmulatorOptions { reversed, seed, shuffled_starts: true, ..options.clone() };
        let gpu = Gpu::emulated(options).unwrap().with_candidate_limit(EVERY_CANDIDATE);
        for kind in kinds {
            check(&gpu, &kind.problem, &kind.options(&gpu), seed).unwrap();
        }
    }
}
