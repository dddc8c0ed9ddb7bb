//! What the fuzzers share. Any input may be refused, but none may panic, abort or hang.

use std::alloc::System;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use wootz::{CpuOptions, Device, Spec, Tensor};

/// A short input may rightly ask for any amount, and must then get an error.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 512 << 20);

/// One thread, so that coverage repeats.
pub static CPU: LazyLock<Device> =
    LazyLock::new(|| Device::cpu_with(CpuOptions::new().threads(1)).unwrap());

/// This process's scratch file.
pub static FILE: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::temp_dir().join(format!("wootz-fuzz-{}", std::process::id())));

/// The scratch file, with these bytes.
pub fn saved(bytes: &[u8]) -> &'static Path {
    std::fs::write(&*FILE, bytes).unwrap();
    &FILE
}

/// Runs the command with a file's name joined to its last argument.
pub fn command(arguments: &str, file: &[u8]) {
    let mut arguments = Vec::from_iter(
        ["wootz"].into_iter().chain(arguments.split(' ')).map(std::ffi::OsString::from),
    );
    arguments.last_mut().unwrap().push(saved(file));
    wootz_cli::main(arguments);
}

/// Whether it is quick to fill or compute.
pub fn is_small(spec: &Spec) -> bool {
    spec.layout().len().max(spec.layout().span().len()) <= 1 << 14
}

/// Tensors for these, if all are small.
pub fn zeros<'a>(specs: impl IntoIterator<Item = &'a Spec>) -> Option<Vec<Tensor>> {
    let tensor = |spec| is_small(spec).then(|| Tensor::zeros(CPU.stream(), spec).unwrap());
    specs.into_iter().map(tensor).collect()
}
