//! Runs block_scan.cu, and checks it against a scan on the host.
//!
//! ```sh
//! cargo run -- headers include
//! nvcc -std=c++17 -I include -arch=native -cubin examples/block-scan/block_scan.cu -o block_scan.bin
//! hipcc -std=c++17 -I include --genco examples/block-scan/block_scan.cu -o block_scan.bin    # or, for AMD
//! cargo run -p block-scan -- block_scan.bin
//! ```
//!
//! Given no binary, it has NVRTC or hipRTC compile the same text.

use std::error::Error;

use wootz::kernel::{Argument, Block, Kernel};
use wootz::{Device, Tensor};

// As in block_scan.cu.
const THREADS: usize = 128;

fn main() -> Result<(), Box<dyn Error>> {
    let (device, block) = (Device::best()?, Block::new(THREADS));
    let kernel = match std::env::args_os().nth(1) {
        // SAFETY: the user names a compiler's output.
        Some(path) => unsafe { Kernel::load(&device, &std::fs::read(path)?, "scan_rows", block) }?,
        None => Kernel::compile(&device, include_str!("../block_scan.cu"), "scan_rows", block)?,
    };

    let (stream, rows, len) = (device.stream(), 500, 4321);
    let mut numbers = Vec::from_iter((0..rows * len).map(|i| (i % 19) as i32 - 8));
    let values = Tensor::from_slice(stream, &numbers, &[rows, len])?;
    let mut sums = Tensor::zeros(stream, values.spec())?;
    let mut arguments = [Argument::value(len as i64), values.view().into(), sums.view_mut().into()];
    // SAFETY: these are the kernel's parameters, and each block has a row of `len` elements.
    unsafe { kernel.launch(stream, rows, &mut arguments) }?;

    for row in numbers.chunks_mut(len) {
        (1..len).for_each(|i| row[i] += row[i - 1]);
    }
    assert!(sums.to_vec::<i32>()? == numbers);
    println!("the sums of {rows} rows of {len} are right on {device}");
    Ok(())
}
