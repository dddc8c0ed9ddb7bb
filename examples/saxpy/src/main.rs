//! Runs saxpy.cu on wootz's tensors, and checks the result.
//!
//! ```sh
//! cargo run -- headers include
//! nvcc -std=c++17 -I include -arch=native -cubin examples/saxpy/saxpy.cu -o saxpy.bin
//! hipcc -std=c++17 -I include --genco examples/saxpy/saxpy.cu -o saxpy.bin    # or, for AMD
//! cargo run -p saxpy -- saxpy.bin
//! ```
//!
//! Given no binary, it has NVRTC or hipRTC compile the same text.

use std::error::Error;

use wootz::kernel::{Argument, Block, Kernel};
use wootz::{Device, Tensor};

// As in saxpy.cu.
const THREADS: usize = 256;
const TILE: usize = 4 * THREADS;

fn main() -> Result<(), Box<dyn Error>> {
    let (device, block) = (Device::best()?, Block::new(THREADS));
    let kernel = match std::env::args_os().nth(1) {
        // SAFETY: the user names a compiler's output.
        Some(path) => unsafe { Kernel::load(&device, &std::fs::read(path)?, "saxpy", block) }?,
        None => Kernel::compile(&device, include_str!("../saxpy.cu"), "saxpy", block)?,
    };

    let (stream, len) = (device.stream(), 1_000_003);
    let numbers = Vec::from_iter((0..len).map(|i| i as f32));
    let x = Tensor::from_slice(stream, &numbers, &[len])?;
    let mut y = Tensor::from_slice(stream, &vec![1.0_f32; len], &[len])?;
    let mut arguments = [
        Argument::value(len as i64),
        Argument::value(2.0_f32),
        x.view().into(),
        y.view_mut().into(),
    ];
    // SAFETY: these are the kernel's parameters, and it stays within `len` elements.
    unsafe { kernel.launch(stream, len.div_ceil(TILE), &mut arguments) }?;

    assert!(y.to_vec::<f32>()?.iter().zip(numbers).all(|(&y, x)| y == 2.0 * x + 1.0));
    println!("saxpy of {len} elements is right on {device}");
    Ok(())
}
