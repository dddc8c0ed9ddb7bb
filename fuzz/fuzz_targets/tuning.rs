//! A tuning file, in which `@` stands for the key of a product. The product must come out right.

#![no_main]

use std::sync::LazyLock;

use wootz::{Operation, View};
use wootz_fuzz::{CPU, saved};

const SIDE: usize = 40;

fn square(operation: Operation, device: &wootz::Device) {
    let ones = View::new(&[1.0_f32; SIDE * SIDE], &[SIDE, SIDE]).unwrap();
    let product = operation.run(device.stream(), &[ones.clone(), ones]).unwrap();
    assert_eq!(product.to_vec::<f32>().unwrap(), [SIDE as f32; SIDE * SIDE]);
}

/// The line of a real winner, up to its name.
static KEY: LazyLock<String> = LazyLock::new(|| {
    square(Operation::einsum("ik,kj->ij").tune(true).tuning_file(saved(b"")), &CPU);
    let line = std::fs::read_to_string(&*wootz_fuzz::FILE).unwrap();
    line.split_inclusive('\t').take(3).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = Vec::from_iter(bytes.split(|&byte| byte == b'@')).join(KEY.as_bytes());
    // A new device has no plan yet, and so reads the file.
    let device = wootz::Device::cpu_with(wootz::CpuOptions::new().threads(1)).unwrap();
    square(Operation::einsum("ik,kj->ij").tuning_file(saved(&text)), &device);
});
