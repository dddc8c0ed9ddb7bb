//! The header library, as a user's kernel sees it.

use wootz_core::{Backend, Stream, Transfer};
use wootz_gpu::{EmulatorOptions, Gpu};

use crate::blockwise::with_compiler;
use crate::in_parallel;

const SOURCE: &str = include_str!("collectives.cu");
const THREADS: usize = 192;
const BLOCKS: usize = 3;
/// Of each block.
const WORDS: usize = 1024;

/// Returns the first two words of the last of the kernel's buffers.
fn run(gpu: &Gpu, source: &str, name: &str, seed: u64) -> wootz_core::Result<[u32; 2]> {
    let (stream, mut rng) = (&Stream::default(), fastrand::Rng::with_seed(seed));
    let random = Vec::from_iter((0..BLOCKS * WORDS).map(|_| rng.u32(..)));
    let zeros = vec![0; random.len()];
    let buffers = [&random, &zeros, &zeros, &zeros].map(|words| {
        let buffer = gpu.allocate(stream, 4 * words.len()).unwrap();
        let (from, to) = (words.as_ptr().cast(), buffer.pointer());
        // SAFETY: both sides have that size.
        unsafe { gpu.copy(stream, Transfer::ToDevice, from, to, buffer.size()) }.unwrap();
        buffer
    });
    let pointers = buffers.each_ref().map(|buffer| buffer.pointer());
    let arguments = pointers.each_ref().map(|pointer| std::ptr::from_ref(pointer).cast());
    let mut report = [0_u32; 2];
    // SAFETY: the image is the compiler's, and the kernel takes up to four such buffers.
    unsafe {
        let kernel = gpu.load_custom(&gpu.compile(source, name)?, name, THREADS, 16 << 10)?;
        kernel.launch(stream, BLOCKS, &arguments)?;
        gpu.copy(stream, Transfer::ToHost, pointers[3], report.as_mut_ptr().cast(), 8)?;
    }
    Ok(report)
}

fn check(gpu: &Gpu, seed: u64) {
    let [failed_line, checks] = run(gpu, SOURCE, "collectives", seed).unwrap();
    assert_eq!(failed_line, 0, "a check failed at this line of collectives.cu");
    assert!(checks as usize > 200 * THREADS * BLOCKS, "only {checks} checks ran");
}

#[test]
fn every_collective_matches_plain_loops() {
    in_parallel(&[32, 64], |&lanes| {
        for (seed, reversed) in [(1, false), (2, true)] {
            let (warp_size, shuffled_starts) = (Some(lanes), true);
            let options = EmulatorOptions {
                warp_size,
                reversed,
                seed,
                shuffled_starts,
                ..Default::default()
            };
            check(&Gpu::emulated(options).unwrap(), seed);
        }
    });
}

mod card {
    #[test]
    fn every_collective_matches_plain_loops() {
        if let Some(gpu) = crate::card::card("collectives on a card") {
            (0..20).for_each(|seed| super::check(&gpu, seed));
        }
    }
}

#[test]
fn the_vendors_compile_every_collective() {
    in_parallel(&["sm_90a", "gfx942"], |architecture| {
        with_compiler(architecture, |gpu| drop(gpu.compile(SOURCE, "collectives").unwrap()));
    });
}

#[test]
fn the_emulator_finds_blocks_that_wait_for_one_that_cannot_start() {
    let source = "#include \"wootz/atomics.cuh\"
        extern \"C\" __global__ void await_last(void*, unsigned* done) {
            if (blockIdx.x == gridDim.x - 1) *done = 1;
            wootz::atomic::wait_until([&] { return *done == 1; });
        }";
    let run = |blocks_in_flight| {
        let gpu = Gpu::emulated(EmulatorOptions { blocks_in_flight, ..Default::default() });
        run(&gpu.unwrap(), source, "await_last", 0)
    };
    run(BLOCKS).unwrap();
    assert!(run(BLOCKS - 1).unwrap_err().to_string().contains("deadlocked"));
}
