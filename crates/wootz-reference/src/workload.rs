//! An array algorithm or a layer to be timed, whichever its name says.

use std::time::Duration;

use wootz_core::{Backend, DType, Executable, Problem, Result, invalid};

use crate::array::workload as array;
use crate::{Failure, nn};

/// A name and its settings, for any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Workload {
    /// An array algorithm.
    Array(array::Workload),
    /// A layer of a neural network.
    Layer(nn::Workload),
}

impl Workload {
    /// Every algorithm's and layer's name.
    pub fn names() -> impl Iterator<Item = &'static str> {
        array::Workload::algorithms().chain(nn::Workload::layers())
    }

    /// Each of `settings` is a name, `=` and a value.
    pub fn parse(name: &str, settings: &[&str]) -> Result<Self> {
        if nn::Workload::knows(name) {
            nn::Workload::parse(name, settings).map(Self::Layer)
        } else if Self::names().any(|known| known.eq_ignore_ascii_case(name)) {
            array::Workload::parse(name, settings).map(Self::Array)
        } else {
            let names = Vec::from_iter(Self::names()).join(", ");
            Err(invalid!("unknown algorithm {name:?}; the choices are {names}"))
        }
    }

    /// The algorithm's or layer's name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Array(workload) => workload.algorithm(),
            Self::Layer(workload) => workload.layer(),
        }
    }

    /// What is to be planned.
    pub fn problem(&self, dtype: DType) -> Result<Problem> {
        match self {
            Self::Array(workload) => workload.problem(dtype).map(Problem::Array),
            Self::Layer(workload) => workload.problem(dtype).map(Problem::Nn),
        }
    }

    /// The problem, in words.
    pub fn describe(&self, dtype: DType) -> Result<String> {
        Ok(match self {
            Self::Array(workload) => workload.problem(dtype)?.to_string(),
            Self::Layer(workload) => workload.problem(dtype)?.to_string(),
        })
    }

    /// Whether its operations are those of matrix products.
    pub fn multiplies(&self) -> bool {
        matches!(self.name(), "convolution" | "attention")
    }

    /// What a rate counts: an array's items, or a layer's [`nn::operations`].
    pub fn operations(&self, dtype: DType) -> Result<f64> {
        Ok(match self {
            Self::Array(workload) => workload.items() as f64,
            Self::Layer(workload) => nn::operations(&workload.problem(dtype)?),
        })
    }
}

/// A workload's operands on a device.
pub enum Trial<'a> {
    /// Of an array algorithm.
    Array(Box<array::Trial<'a>>),
    /// Of a layer.
    Layer(Box<nn::Trial<'a>>),
}

impl<'a> Trial<'a> {
    /// Fills well-aligned operands.
    pub fn new(
        backend: &'a dyn Backend,
        workload: &Workload,
        dtype: DType,
    ) -> Result<Self, Failure> {
        let refused = |error| Failure::new(error, &workload.name(), 0, "none yet");
        Ok(match workload {
            Workload::Array(one) => {
                Self::Array(array::Trial::new(backend, one, dtype).map_err(refused)?.into())
            }
            Workload::Layer(one) => {
                Self::Layer(nn::Trial::new(backend, &one.problem(dtype).map_err(refused)?)?.into())
            }
        })
    }

    /// The device's mean time for one of `runs` runs queued back to back.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the workload's problem.
    pub unsafe fn time(&mut self, plan: &dyn Executable, runs: u32) -> Result<Duration> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self {
                Self::Array(trial) => trial.time(plan, runs),
                Self::Layer(trial) => trial.time(plan, runs),
            }
        }
    }

    /// See [`array::Trial::verify`] and [`nn::Trial::verify`].
    ///
    /// # Safety
    /// As for [`Trial::time`].
    pub unsafe fn verify(&mut self, plan: &dyn Executable) -> Result<(), Failure> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self {
                Self::Array(trial) => trial.verify(plan),
                Self::Layer(trial) => trial.verify(plan),
            }
        }
    }

    /// The bytes moved if each input and each result moves once. Call it after a run.
    pub fn bytes(&self) -> Result<usize> {
        match self {
            Self::Array(trial) => trial.bytes(),
            Self::Layer(trial) => Ok(trial.bytes()),
        }
    }
}
