//! What the tests share: the devices, arrays of plain numbers, and a naive evaluator.

mod array;
mod naive;

use std::io::Write;

use fastrand::Rng;
use wootz::{Device, Stream, Tensor, View};
#[cfg(feature = "tensor")]
use wootz::{Operation, RunOptions};
use wootz_gpu::{EmulatorOptions, Gpu};

pub use array::{Array, Number};
pub use naive::{Extents, einsum, extents, fold};

/// Makes a test for each kind of device out of each function, which takes a [`Rig`].
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {
        $(on_devices!($test: cpu, emulator, gpu);)*
    };
}

macro_rules! on_devices {
    ($test:ident: $($device:ident),*) => {
        mod $test {$(
            #[test]
            fn $device() {
                match $crate::support::Rig::$device() {
                    Ok(rig) => super::$test(&rig),
                    Err(wootz::Error::Unavailable(reason)) => $crate::support::skip(reason),
                    Err(error) => panic!("{error}"),
                }
            }
        )*}
    };
}

/// Says that the running test is skipped. It goes round the harness, which hides what passing tests print.
pub fn skip(reason: impl std::fmt::Display) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A device under test.
pub struct Rig {
    pub device: Device,
    /// How many random cases to run for each one on the emulator, which compiles slowly.
    effort: usize,
}

impl Rig {
    pub fn cpu() -> wootz::Result<Self> {
        Ok(Self { device: Device::cpu().unwrap(), effort: 200 })
    }

    #[cfg(feature = "nn")]
    pub fn reference() -> wootz::Result<Self> {
        let device = Device::from_backend(std::sync::Arc::new(wootz_reference::Reference));
        Ok(Self { device, effort: 2 })
    }

    pub fn emulator() -> wootz::Result<Self> {
        let emulator = Gpu::emulated(EmulatorOptions::default())?;
        #[cfg(any(feature = "cuda", feature = "hip"))]
        let device = Device::from_gpu(emulator);
        #[cfg(not(any(feature = "cuda", feature = "hip")))]
        let device = Device::from_backend(std::sync::Arc::new(emulator));
        Ok(Self { device, effort: 1 })
    }

    pub fn gpu() -> wootz::Result<Self> {
        Ok(Self { device: Device::cuda(0)?, effort: 2 })
    }

    pub fn stream(&self) -> &Stream {
        self.device.stream()
    }

    pub fn is_emulated(&self) -> bool {
        self.effort == 1
    }

    /// One seeded generator for each random case, of which the emulator gets `count`.
    pub fn cases(&self, count: usize) -> impl Iterator<Item = Rng> {
        wootz_reference::differential::seeds(0..(count * self.effort) as u64).map(Rng::with_seed)
    }

    pub fn upload<'a>(&self, arrays: impl IntoIterator<Item = &'a Array>) -> Vec<Tensor> {
        arrays.into_iter().map(|array| array.upload(self.stream())).collect()
    }

    #[cfg(feature = "tensor")]
    #[track_caller]
    pub fn run(&self, operation: &Operation, inputs: &[Array]) -> Array {
        match operation.run(self.stream(), &views(&self.upload(inputs))) {
            Ok(output) => Array::download(&output),
            Err(error) => panic!("{operation}: {error}"),
        }
    }

    /// Runs on a copy of `output`, and returns it.
    #[cfg(feature = "tensor")]
    #[track_caller]
    pub fn run_with(
        &self,
        operation: &Operation,
        inputs: &[Array],
        output: &Array,
        options: RunOptions<'_>,
    ) -> Array {
        let (inputs, mut output) = (self.upload(inputs), output.upload(self.stream()));
        match operation.run_with(self.stream(), &views(&inputs), output.view_mut(), options) {
            Ok(()) => Array::download(&output),
            Err(error) => panic!("{operation}: {error}"),
        }
    }
}

pub fn views(tensors: &[Tensor]) -> Vec<View<'_>> {
    tensors.iter().map(Tensor::view).collect()
}

/// Checks that the call was refused, with a message that contains `expected`.
#[track_caller]
pub fn assert_refused<T>(result: wootz::Result<T>, expected: &str) {
    match result {
        Ok(_) => panic!("accepted, rather than refused with {expected:?}"),
        Err(error) => assert!(error.to_string().contains(expected), "{error}, not {expected:?}"),
    }
}
