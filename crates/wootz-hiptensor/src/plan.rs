//! Preferences and plans.
//!
//! A plan is made before any pointer shows its device. So it is planned for the thread's current
//! one, and again at a run whose operands are elsewhere, or are less well aligned.

use std::sync::Arc;

use tempfile::TempPath;
use wootz::{Device, Spec, View};
use wootz_core::invalid;
use wootz_ffi::{Out, Scratch, give, put};

use crate::handle::Handle;
use crate::logger::{Level, log};
use crate::problem::Problem;
use crate::status::{Result, Status, call_on, object};
use crate::tensor::destroy;

const ALGORITHM_DEFAULT: i32 = -1;
const ALGORITHM_PATIENT: i32 = -6;
const ALGORITHM_ACTOR_CRITIC: i32 = -8;
const WORKSPACE_MIN: i32 = 1;
const WORKSPACE_DEFAULT: i32 = 2;
const WORKSPACE_MAX: i32 = 3;

#[derive(Clone, Copy, Default)]
pub struct Preference {
    pub is_patient: bool,
    pub autotunes: bool,
    pub skips_cache: bool,
}

impl Preference {
    pub fn set_algorithm(&mut self, algorithm: i32) -> Result {
        if ![ALGORITHM_DEFAULT, ALGORITHM_PATIENT, ALGORITHM_ACTOR_CRITIC].contains(&algorithm) {
            return Err(invalid!("{algorithm} is no algorithm").into());
        }
        self.is_patient = algorithm == ALGORITHM_PATIENT;
        Ok(())
    }
}

/// A mode with the values 0 and 1.
pub fn switch(name: &str, value: i32) -> Result<bool> {
    match value {
        0 | 1 => Ok(value == 1),
        _ => Err(invalid!("{value} is no {name}").into()),
    }
}

pub struct Plan {
    pub problem: Problem,
    likeliest: wootz::Plan,
    /// What the caller is asked for, which is within its limit.
    pub workspace_bytes: u64,
    /// The operation names this file.
    _winners: Option<Arc<TempPath>>,
}

impl Plan {
    fn new(
        handle: &Handle,
        mut problem: Problem,
        preference: Preference,
        limit: u64,
    ) -> Result<Self> {
        let (device, tunes) =
            (wootz_ffi::current_device()?, preference.is_patient || preference.autotunes);
        let winners = if preference.skips_cache { None } else { handle.winners(tunes)? };
        let plan = |problem: &Problem| {
            problem.operation.plan_into(&device, &problem.inputs, &problem.output)
        };
        let bytes = |plan: &wootz::Plan| Scratch::size_for(plan.workspace_size()) as u64;
        // A limit is set only where it binds, since even a loose one changes how the work is cut.
        if bytes(&plan(&problem)?) > limit {
            let room = limit.saturating_sub(Scratch::size_for(1) as u64);
            problem.operation = problem.operation.workspace_limit(room as usize);
        }
        let operation = problem.operation.tune(tunes);
        problem.operation = winners.iter().fold(operation, |all, path| all.tuning_file(&***path));
        let likeliest = plan(&problem)?;
        // What a contraction of three cannot do without, a run then allocates.
        let workspace_bytes = Some(bytes(&likeliest)).filter(|&bytes| bytes <= limit).unwrap_or(0);
        Ok(Self { problem, likeliest, workspace_bytes, _winners: winners })
    }

    pub fn suiting(
        &self,
        device: &Device,
        inputs: &[View<'_>],
        output: &Spec,
    ) -> Result<wootz::Plan> {
        if self.likeliest.suits(device, inputs, Some(output)) {
            return Ok(self.likeliest.clone());
        }
        Ok(self.problem.operation.plan_into(device, inputs, output)?)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorCreatePlanPreference(
    handle: Option<&Handle>,
    place: Out<'_, Box<Preference>>,
    algorithm: i32,
    jit_mode: i32,
) -> Status {
    call_on("hiptensorCreatePlanPreference", handle, |_| {
        let mut preference = Preference::default();
        preference.set_algorithm(algorithm)?;
        switch("JIT mode", jit_mode)?;
        Ok(give("the place for the preference", place, preference)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorEstimateWorkspaceSize(
    handle: Option<&Handle>,
    problem: Option<&Problem>,
    _: Option<&Preference>,
    size: i32,
    bytes: Out<'_, u64>,
) -> Status {
    call_on("hiptensorEstimateWorkspaceSize", handle, |_| {
        let Problem { operation, inputs, output, .. } = object("the descriptor", problem)?.clone();
        let operation = match size {
            WORKSPACE_MIN => operation.workspace_limit(0),
            WORKSPACE_DEFAULT | WORKSPACE_MAX => operation,
            _ => return Err(invalid!("{size} is no preference for the workspace").into()),
        };
        let plan = operation.plan_into(&wootz_ffi::current_device()?, &inputs, &output)?;
        Ok(put("the place for the size", bytes, Scratch::size_for(plan.workspace_size()) as u64)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorCreatePlan(
    handle: Option<&Handle>,
    place: Out<'_, Box<Plan>>,
    problem: Option<&Problem>,
    preference: Option<&Preference>,
    workspace_limit: u64,
) -> Status {
    call_on("hiptensorCreatePlan", handle, |handle| {
        let (problem, preference) = (object("the descriptor", problem)?, preference.copied());
        let plan =
            Plan::new(handle, problem.clone(), preference.unwrap_or_default(), workspace_limit)?;
        log(Level::Heuristics, "hiptensorCreatePlan", || plan.likeliest.to_string());
        Ok(give("the place for the plan", place, plan)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorDestroyPlanPreference(preference: Option<Box<Preference>>) -> Status {
    destroy("hiptensorDestroyPlanPreference", preference)
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorDestroyPlan(plan: Option<Box<Plan>>) -> Status {
    destroy("hiptensorDestroyPlan", plan)
}
