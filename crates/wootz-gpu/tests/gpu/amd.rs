//! AMD's kernels, with no AMD GPU: run by the emulator, and compiled by hipRTC and read back.

use std::path::{Path, PathBuf};
use std::process::Command;

use wootz_core::DType::{Bf16, C64, F16, F32, F64, I8};
use wootz_core::{Backend, Error, PlanOptions, Precision, Problem, environment};
use wootz_gpu::{EmulatorOptions, Gpu, KernelCache};
use wootz_reference::check;

use crate::kinds::{self, Kind, at_precision, check_kinds, kind};
use crate::{compile, in_parallel, skip};

const ARCHITECTURES: [&str; 6] = ["gfx908", "gfx90a", "gfx942", "gfx1032", "gfx1100", "gfx1201"];

/// `None`, having said so, if the emulator has no compiler.
fn emulating(architecture: &str) -> Option<EmulatorOptions> {
    let options = EmulatorOptions { architecture: architecture.into(), ..Default::default() };
    let missing = |reason: &_| skip(&format!("emulating {architecture}"), reason);
    Gpu::emulated(options.clone()).inspect_err(missing).ok().map(|_| options)
}

fn emulate(architecture: &str, kinds: &[Kind]) {
    if let Some(options) = emulating(architecture) {
        check_kinds(kinds, &options);
    }
}

/// The kernels on a chip's matrix cores. Each instruction meets panels of both layouts, and each
/// number of woven atoms occurs.
fn matrix_kinds(architecture: &str) -> Vec<Kind> {
    let tf32 = kind("ak,kb->ab", "a=70,b=68,k=52", F32, &["MFMA tf32", "64x64"]);
    let rounded = kind("ka,kb->ab", "a=72,b=68,k=52", F32, &["WMMA f16", "64x64"]);
    let mut all = vec![
        kind("ak,kb->ab", "a=124,b=120,k=168", Bf16, &["MFMA bf16", "128x128", "2x2"]),
        kind("ka,bk->ab", "a=120,b=250,k=40", F16, &["MFMA f16", "128x128"]),
        kind("ka,kb->ab", "a=45,b=123,k=37", F16, &["MFMA f16", "48x128", "loads of 1"]),
        kind("akb,kc->bca", "a=40,b=48,c=24,k=20", Bf16, &["MFMA bf16", "x("]),
        kind("akl,blk->ab", "a=40,b=36,k=24,l=24", F32, &["MFMA f32", "x4),"]),
        kind("ka,kb->ab", "a=60,b=56,k=900", F32, &["MFMA f32", "64x64", "join"]),
    ];
    let in_f64 = [
        kind("ak,kb->ab", "a=70,b=68,k=50", F64, &["MFMA f64", "64x64"]),
        kind("ka,bk->ab", "a=34,b=33,k=90", F64, &["MFMA f64", "32x32"]),
    ];
    match architecture {
        "gfx908" => {}
        "gfx90a" => all.extend(in_f64),
        "gfx940" | "gfx941" | "gfx942" => {
            all.extend(in_f64.into_iter().chain([at_precision(tf32, Precision::Tf32)]))
        }
        name if ["gfx110", "gfx115", "gfx120"].iter().any(|start| name.starts_with(start)) => {
            all = vec![
                kind("ak,kb->ab", "a=124,b=120,k=168", Bf16, &["WMMA bf16", "128x128", "4x2"]),
                kind("ka,bk->ab", "a=45,b=123,k=64", F16, &["WMMA f16", "48x128", "loads of 1"]),
                at_precision(rounded, Precision::F16),
            ];
        }
        _ => all.clear(),
    }
    all
}

/// Every kind of kernel that a chip runs.
pub fn kinds_for(architecture: &str) -> Vec<Kind> {
    let (mut all, matrix) = (kinds::portable(), matrix_kinds(architecture));
    if matrix.iter().any(|kind| kind.words.contains(&"MFMA f32")) {
        all.retain(|kind| !kind.words.contains(&"FMA") || kind.problem.output().dtype != F32);
    }
    all.extend(matrix);
    all
}

#[test]
fn every_kind_that_a_card_would_be_tested_with_is_offered() {
    for architecture in ARCHITECTURES {
        let gpu = Gpu::offline(architecture).unwrap().with_candidate_limit(kinds::EVERY_CANDIDATE);
        for kind in kinds_for(architecture) {
            assert!(kind.options(&gpu).candidate < kinds::EVERY_CANDIDATE);
        }
    }
}

#[test]
fn mfma_kernels_match_the_reference() {
    emulate("gfx942", &matrix_kinds("gfx942"));
    // Only its bf16 has another instruction.
    emulate("gfx908", &matrix_kinds("gfx908")[..1]);
}

#[test]
fn wmma_kernels_match_the_reference() {
    for architecture in ["gfx1100", "gfx1201"] {
        emulate(architecture, &matrix_kinds(architecture));
    }
}

#[test]
fn random_contractions_match_the_reference() {
    for (turn, architecture) in (0..12).zip(["gfx90a", "gfx942", "gfx1100"].iter().cycle()) {
        let Some(options) = emulating(architecture) else { return };
        let seed = 4 * turn + 502;
        let options = EmulatorOptions { reversed: turn % 2 == 0, seed, ..options };
        let (problem, plan_options) = kinds::random(seed, 100_000);
        check(&Gpu::emulated(options).unwrap(), &problem, &plan_options, seed).unwrap();
    }
}

/// One kernel of each engine, and the instruction that it must hold.
fn compiled_kinds(architecture: &str) -> Vec<(Kind, &'static str)> {
    let large = |subscripts, dtype| kind(subscripts, "a=4096,b=4096,k=4096", dtype, &["tiles"]);
    // In f16, bf16, f32 and f64.
    let [f16, bf16, f32, f64] = match architecture {
        "gfx908" => {
            ["mfma_f32_16x16x16f16", "mfma_f32_16x16x8bf16", "mfma_f32_16x16x4f32", "fma_f64"]
        }
        "gfx90a" => [
            "mfma_f32_16x16x16f16",
            "mfma_f32_16x16x16bf16_1k",
            "mfma_f32_16x16x4f32",
            "mfma_f64_16x16x4f64",
        ],
        "gfx942" => [
            "mfma_f32_16x16x16_f16",
            "mfma_f32_16x16x16_bf16",
            "mfma_f32_16x16x4_f32",
            "mfma_f64_16x16x4_f64",
        ],
        "gfx1032" => ["fmac_f32", "fmac_f32", "fmac_f32", "fma_f64"],
        _ => ["wmma_f32_16x16x16_f16", "wmma_f32_16x16x16_bf16", "fmac_f32", "fma_f64"],
    };
    let mut all = vec![
        (large("ak,kb->ab", F16), f16),
        (large("ka,bk->ab", Bf16), bf16),
        (large("ak,kb->ab", F32), f32),
        (large("ak,bk->ab", F64), f64),
        (kind("zak,zkb->zab", "z=3,a=45,b=51,k=19", C64, &["FMA"]), "fma"),
        (kind("abc->cab", "a=5,b=33,c=35", I8, &["turned"]), "s_barrier"),
        (kind("ab->a", "a=70,b=300", F32, &["along the folded"]), "ds_bpermute"),
    ];
    if architecture == "gfx1201" {
        all.push((large("ak,kb->ab", I8), "v_mad_co_u64_u32"));
    }
    if architecture == "gfx942" {
        all.push((at_precision(large("ak,kb->ab", F32), Precision::Tf32), "16x16x8_xf32"));
    }
    all
}

/// In ROCm itself, or in a conda environment.
fn llvm_folder() -> Option<PathBuf> {
    let roots = environment::rocm_paths().into_iter().chain(["/opt/rocm".into()]);
    let mut folders = roots.flat_map(|root| [root.join("llvm/bin"), root.join("bin")]);
    folders.find(|folder| folder.join("llvm-objdump").exists())
}

fn print(tool: PathBuf, option: &str, file: &Path) -> String {
    let run = Command::new(tool).arg(option).arg(file).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8(run.stdout).unwrap()
}

#[test]
fn hiprtc_compiles_each_engine_to_its_instruction_with_no_spills() {
    let Some(llvm) = llvm_folder() else {
        return skip("compiling for AMD GPUs", "ROCM_PATH has no llvm-objdump");
    };
    let jobs: Vec<_> = ARCHITECTURES
        .into_iter()
        .flat_map(|name| compiled_kinds(name).into_iter().map(move |job| (name, job)))
        .collect();
    in_parallel(&jobs, |(architecture, (kind, instruction))| {
        let Some(cache) = compile::compile(architecture, std::slice::from_ref(kind)) else {
            return;
        };
        let what = format!("{architecture}: {}", kind.problem);
        let mut code = String::new();
        for file in cache.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let notes = print(llvm.join("llvm-readelf"), "--notes", &file);
            let field = |name| notes.split(name).nth(1).unwrap().split_whitespace().next().unwrap();
            assert_eq!(field(".vgpr_spill_count:"), "0", "{what}");
            assert_eq!(field(".private_segment_fixed_size:"), "0", "{what}");
            let lanes = if architecture.starts_with("gfx9") { "64" } else { "32" };
            assert_eq!(field(".wavefront_size:"), lanes, "{what}");
            code += &print(llvm.join("llvm-objdump"), "--disassemble", &file);
        }
        assert!(code.contains(instruction), "no {instruction} for {what}");
    });
}

#[test]
fn hiprtc_compiles_the_kernel_that_measures_the_roofline() {
    for (architecture, dtype) in [("gfx90a", F64), ("gfx1100", F16)] {
        let folder = tempfile::tempdir().unwrap();
        let cache = KernelCache::in_folder(folder.path());
        let gpu = Gpu::offline_with_cache(architecture, cache.clone()).unwrap();
        let error = gpu.measure_roofline(dtype, Precision::Full).unwrap_err().to_string();
        if error.contains("hipRTC, which compiles kernels for AMD GPUs, was not found") {
            return skip("compiling the roofline's kernel", error);
        }
        assert!(error.contains("no device to run on"), "{error}");
        assert_eq!(cache.usage().unwrap().kernels, 1);
    }
}

#[test]
fn an_architecture_that_hiprtc_does_not_know_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let plan = |architecture| {
        let gpu = Gpu::offline_with_cache(architecture, KernelCache::in_folder(folder.path()))?;
        let problem = kind("ak,kb->ab", "a=64,b=64,k=64", F16, &[]).problem;
        gpu.plan(&Problem::Tensor(problem), &PlanOptions::default()).map(|plan| plan.explain())
    };
    match plan("gfx906:xnack-") {
        Err(Error::Unavailable(reason)) => return skip("refusing an AMD architecture", reason),
        known => assert!(!known.unwrap().contains("MFMA")),
    }
    for unknown in ["gfx9999", "gfx90f"] {
        let error = plan(unknown).unwrap_err().to_string();
        assert!(error.contains(&format!("cannot compile for {unknown}")), "{error}");
    }
}
