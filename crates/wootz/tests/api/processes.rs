//! Forks, and processes that share the cache of kernels.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::Rig;

on_devices!(processes_share_one_kernel_cache: emulator, gpu);
on_devices!(a_kernel_cut_short_is_compiled_again: emulator, gpu);
#[cfg(feature = "nn")]
on_devices!(processes_convolve_with_one_kernel_cache: emulator, gpu);

const PRODUCT: &str = "pitfalls::a_column_major_half_precision_product";

#[cfg(unix)]
fn squares_ones(rig: &Rig, side: usize) -> bool {
    let ones = crate::support::Array::filled(wootz::DType::F64, &[side, side], 1.0);
    let square = rig.run(&wootz::Operation::einsum("ik,kj->ij"), &[ones.clone(), ones]);
    square.reals().iter().all(|&element| element == side as f64)
}

#[cfg(unix)]
#[test]
fn a_forked_child_can_compute() {
    let rig = Rig::cpu().unwrap();
    for side in [8, 300] {
        assert!(squares_ones(&rig, side));
        let mut status = -1;
        // SAFETY: the child only computes, and leaves without running the parent's exit handlers.
        // The alarm turns a hang into a failure.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                libc::_exit(i32::from(!(squares_ones(&rig, side) && squares_ones(&rig, side + 1))));
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0, "side {side}");
    }
}

/// This test program under another path, with a kernel cache of its own. The emulator keeps its
/// kernels beside the program.
struct Twin(TempDir);

impl Twin {
    fn new() -> Self {
        let program = std::env::current_exe().unwrap();
        let twin = Self(tempfile::tempdir_in(program.parent().unwrap()).unwrap());
        fs::hard_link(&program, twin.program()).unwrap();
        twin
    }

    fn program(&self) -> PathBuf {
        self.0.path().join("twin").with_extension(std::env::consts::EXE_EXTENSION)
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("emulated-kernels")
    }

    /// Starts a test that computes one result, and checks it.
    fn start(&self, rig: &Rig, test: &str) -> Child {
        let device = if rig.is_emulated() { "emulator" } else { "gpu" };
        let test = format!("{test}::{device}");
        let mut command = Command::new(self.program());
        command.args(["--exact", &test]).env("WOOTZ_CACHE_DIR", self.cache());
        command.stdout(Stdio::piped()).spawn().unwrap()
    }

    /// The name and size of each file in the cache.
    fn kernels(&self) -> Vec<(PathBuf, u64)> {
        let files = self.cache().read_dir().unwrap().map(Result::unwrap);
        let mut kernels: Vec<_> =
            files.map(|one| (one.path(), one.metadata().unwrap().len())).collect();
        kernels.sort();
        assert!(!kernels.is_empty());
        kernels
    }
}

fn assert_passes(child: Child) {
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

fn processes_share_one_kernel_cache(rig: &Rig) {
    let twin = Twin::new();
    [(); 8].map(|()| twin.start(rig, PRODUCT)).into_iter().for_each(assert_passes);
    let written =
        || twin.kernels().into_iter().map(|(path, _)| path.metadata().unwrap().modified().unwrap());
    let before: Vec<_> = written().collect();
    assert_passes(twin.start(rig, PRODUCT));
    assert!(written().eq(before), "a later process compiled again");
}

#[cfg(feature = "nn")]
fn processes_convolve_with_one_kernel_cache(rig: &Rig) {
    let twin = Twin::new();
    let start = || twin.start(rig, "nn::cases::a_small_convolution_of_a_batch");
    [start(), start()].into_iter().for_each(assert_passes);
    let kernels = twin.kernels();
    assert_passes(start());
    assert_eq!(twin.kernels(), kernels);
}

fn a_kernel_cut_short_is_compiled_again(rig: &Rig) {
    let twin = Twin::new();
    assert_passes(twin.start(rig, PRODUCT));
    let whole = twin.kernels();
    for (path, size) in &whole {
        fs::File::options().write(true).open(path).unwrap().set_len(size / 2).unwrap();
    }
    assert_passes(twin.start(rig, PRODUCT));
    assert_eq!(twin.kernels(), whole);
}
