//! What `wootz doctor` reports of GPUs, their drivers and their compilers.

use std::collections::BTreeSet;

use wootz_core::{Backend, Result};

use crate::Gpu;
use crate::compiler::{Driver, hiprtc, nvrtc};
use crate::runtime::{cuda, hip};

/// One thing that was looked for.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What it is, as in `CUDA driver`.
    pub subject: String,
    /// Whether it is there and usable.
    pub found: bool,
    /// Its version and place, or else why it is missing and how to get it.
    pub detail: String,
}

impl Finding {
    /// Found, with these details, or missing for this reason.
    pub fn new(subject: impl Into<String>, outcome: Result<String, impl ToString>) -> Self {
        let found = outcome.is_ok();
        Self {
            subject: subject.into(),
            found,
            detail: outcome.unwrap_or_else(|error| error.to_string()),
        }
    }

    pub(crate) fn of_device(subject: String, gpu: Result<Gpu>) -> Self {
        let describe = |gpu: Gpu| {
            let info = gpu.describe();
            format!("{}, {}, {} multiprocessors", info.name, info.architecture, info.parallelism)
        };
        Self::new(subject, gpu.map(describe))
    }
}

/// Looks for each driver, compiler and GPU.
pub fn diagnose() -> Vec<Finding> {
    // A conda ROCm brings a newer libstdc++, which it cannot load once NVRTC has loaded the system's.
    let amd = amd();
    [nvidia(), amd].concat()
}

/// The distinct targets of the GPUs present, which need no compiler to be found.
pub fn architectures() -> Result<BTreeSet<String>> {
    let amd = (0..hip::hip_device_count().unwrap_or(0)).map(Gpu::hip);
    let nvidia = (0..cuda::cuda_device_count().unwrap_or(0)).map(Gpu::cuda);
    amd.chain(nvidia).map(|gpu| Ok(gpu?.describe().architecture.clone())).collect()
}

fn nvidia() -> Vec<Finding> {
    let version = cuda::driver_version();
    let newest_major = version.as_ref().ok().map(|&(major, _)| major);
    let mut findings = vec![
        Finding::new("CUDA driver", version.map(|(major, minor)| format!("CUDA {major}.{minor}"))),
        Finding::new("NVRTC", nvrtc::find(newest_major).and_then(|compiler| compiler.describe())),
    ];
    let ordinals = 0..cuda::cuda_device_count().unwrap_or(0);
    findings.extend(
        ordinals.map(|ordinal| Finding::of_device(format!("cuda:{ordinal}"), Gpu::cuda(ordinal))),
    );
    findings
}

fn amd() -> Vec<Finding> {
    let installation = hip::installation();
    let driver = (installation.as_ref().ok())
        .map(|((major, _), folder)| Driver { major: *major, folder: folder.clone() });
    let count = hip::hip_device_count();
    let ordinals = 0..*count.as_ref().unwrap_or(&0);
    let runtime = installation.and_then(|((major, minor), folder)| {
        let place = folder.map_or(String::new(), |folder| format!(" in {}", folder.display()));
        let note = if count? == 0 { ", which sees no GPU" } else { "" };
        Ok(format!("HIP {major}.{minor}{place}{note}"))
    });
    let compiler = hiprtc::find(driver.as_ref()).and_then(|compiler| hiprtc::describe(&compiler));
    let mut findings = vec![Finding::new("HIP runtime", runtime), Finding::new("hipRTC", compiler)];
    // A GPU that the compiler does not know is of no use, and the finding says so.
    let open = |ordinal| Gpu::hip(ordinal).and_then(|gpu| gpu.check_compiler().map(|()| gpu));
    findings.extend(
        ordinals.map(|ordinal| Finding::of_device(format!("hip:{ordinal}"), open(ordinal))),
    );
    findings
}
