//! A recipe whose kernels are loaded.

use std::sync::Arc;

use smallvec::SmallVec;
use wootz_core::{Arguments, Backend, Error, Executable, PlanOptions, Result, Stream};

use super::call::Parameter;
use super::place::Address;
use super::recipe::{self, Recipe, Stepwise};
use crate::Gpu;
use crate::runtime::Function;

enum Step {
    Launch { function: Arc<dyn Function>, blocks: usize, parameter: Parameter },
    Nested { plan: Box<dyn Executable>, inputs: Vec<Address>, outputs: Vec<Address> },
}

pub(crate) struct Plan {
    steps: Vec<Step>,
    /// Where the smaller problems' scratch starts.
    nested_scratch: usize,
    workspace: usize,
    name: String,
    explanation: String,
    candidate_count: usize,
}

impl Plan {
    pub fn new(gpu: &Gpu, recipe: Recipe<'_, impl Stepwise>) -> Result<Self> {
        let kernels = recipe.steps.iter().filter_map(|step| match step {
            recipe::Step::Launch { kernel, .. } => Some(kernel),
            recipe::Step::Nested { .. } => None,
        });
        let mut functions = gpu.functions(kernels)?.into_iter();
        let options = PlanOptions { workspace_limit: Some(recipe.room()), candidate: 0 };
        let (name, mut workspace) = (recipe.name(), recipe.workspace);
        let mut lines = vec![recipe.problem.to_string(), name.clone()];
        let mut steps = Vec::new();
        for step in recipe.steps {
            steps.push(match step {
                recipe::Step::Launch { kernel, blocks, parameter } => {
                    if blocks > recipe.target.max_blocks(kernel.threads) {
                        let (bytes, device) =
                            (recipe.problem.moved_bytes(), gpu.describe().to_string());
                        return Err(Error::OutOfMemory { bytes, device });
                    }
                    lines.push(format!(
                        "{}: {blocks} blocks of {} threads",
                        kernel.entry, kernel.threads
                    ));
                    let function = functions.next().expect("every kernel was loaded");
                    Step::Launch { function, blocks, parameter }
                }
                recipe::Step::Nested { problem, inputs, outputs } => {
                    let plan = gpu.plan(&problem, &options)?;
                    workspace = workspace.max(recipe.workspace + plan.workspace_size());
                    lines.push(plan.configuration_name());
                    Step::Nested { plan, inputs, outputs }
                }
            });
        }
        lines.retain(|line| !line.is_empty());
        lines.dedup();
        let (nested_scratch, candidate_count) = (recipe.workspace, recipe.candidate_count);
        Ok(Self {
            steps,
            nested_scratch,
            workspace,
            name,
            explanation: lines.join("\n"),
            candidate_count,
        })
    }
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        self.workspace
    }

    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let mut bytes = SmallVec::<[u8; 4096]>::new();
        self.steps.iter().try_for_each(|step| match step {
            Step::Launch { function, blocks, parameter } => {
                bytes.clear();
                bytes.extend_from_slice(parameter.template());
                parameter.repeats(arguments).try_for_each(|first_scalar| {
                    parameter.complete(&mut bytes, arguments, first_scalar);
                    // SAFETY: the parameter was written for this kernel, and points at valid operands.
                    unsafe { function.launch(stream, *blocks, &bytes) }
                })
            }
            Step::Nested { plan, inputs, outputs } => {
                let inputs: SmallVec<[_; 8]> =
                    inputs.iter().map(|input| input.locate(arguments).cast_const()).collect();
                let outputs: SmallVec<[_; 8]> =
                    outputs.iter().map(|output| output.locate(arguments)).collect();
                let arguments = Arguments {
                    inputs: &inputs,
                    outputs: &outputs,
                    scalars: arguments.scalars,
                    workspace: arguments.workspace.wrapping_add(self.nested_scratch),
                };
                // SAFETY: the problem was made from arrays within the operands and the workspace.
                unsafe { plan.run(stream, &arguments) }
            }
        })
    }

    fn explain(&self) -> String {
        self.explanation.clone()
    }

    fn candidate_count(&self) -> usize {
        self.candidate_count
    }

    fn configuration_name(&self) -> String {
        self.name.clone()
    }
}
