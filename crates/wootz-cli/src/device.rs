//! Where and how a command computes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use wootz::{CpuOptions, Device, DeviceKind, Operation, Precision};

use crate::error::{Result, bad_input};
use crate::plural::counted;

/// The options of every command that uses a device.
#[derive(Args, Clone)]
pub struct Placement {
    /// cpu, cuda:N or hip:N [default: the first GPU, or else the CPU]
    #[arg(long)]
    device: Option<String>,
    /// How many threads the CPU uses; implies --device cpu
    #[arg(long, value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
}

/// The options of every command that plans.
#[derive(Args)]
#[command(next_help_heading = "Device and planning")]
pub struct Planning {
    #[command(flatten)]
    pub placement: Placement,
    /// The type to compute in
    #[arg(long, default_value_t, value_parser = precisions(), ignore_case = true)]
    pub precision: Precision,
    /// Choose kernels by timing them, rather than by the cost model
    #[arg(long)]
    pub tune: bool,
    /// The kernels to use, and where --tune adds its winners [default: WOOTZ_TUNING_FILE]
    #[arg(long, value_name = "FILE")]
    tuning_file: Option<PathBuf>,
}

/// Lists the library's precisions in the help and the completions.
pub fn precisions() -> impl TypedValueParser<Value = Precision> {
    let names = Precision::ALL.iter().map(|precision| precision.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Precision>())
}

impl Placement {
    pub fn is_given(&self) -> bool {
        self.device.is_some() || self.threads.is_some()
    }

    pub fn open_device(&self) -> Result<Device> {
        let named = self.device.as_deref().map(str::parse::<Device>).transpose()?;
        match (named, self.threads) {
            (None, None) => Ok(Device::best()?),
            (Some(device), None) => Ok(device),
            (Some(device), Some(_)) if device.kind() != DeviceKind::Cpu => {
                Err(bad_input!("--threads is for the CPU, but the device is {device}"))
            }
            (_, Some(count)) => Ok(Device::cpu_with(CpuOptions::new().threads(count.get()))?),
        }
    }
}

impl Planning {
    pub fn on(placement: Placement) -> Self {
        Self { placement, precision: Precision::Full, tune: false, tuning_file: None }
    }

    pub fn apply_to(&self, operation: Operation) -> Operation {
        let operation = operation.precision(self.precision).tune(self.tune);
        self.tuning_file.iter().fold(operation, Operation::tuning_file)
    }
}

/// As in `cpu: AMD EPYC (avx2, 2 threads)`.
pub fn describe(device: &Device) -> String {
    format!("{device}: {}", particulars(device))
}

pub fn particulars(device: &Device) -> String {
    let unit = if device.kind() == DeviceKind::Cpu { "thread" } else { "multiprocessor" };
    let units = counted(device.parallelism(), unit);
    format!("{} ({}, {units})", device.name(), device.architecture())
}
