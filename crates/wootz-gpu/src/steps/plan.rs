//! A recipe whose kernels are loaded.

use std::sync::Arc;

use smallvec::SmallVec;
use wootz_core::{
    Arguments, Backend, Executable, PlanOptions, Problem, Result, Stream, out_of_memory,
};

use super::call::Parameter;
use super::place::Address;
use super::recipe::{self, Recipe, Stepwise};
use crate::Gpu;
use crate::kernel::Addresses;
use crate::runtime::Function;

enum Step {
    Launch {
        function: Arc<dyn Function>,
        blocks: usize,
        parameter: Parameter,
    },
    Nested {
        plan: Box<dyn Executable>,
        inputs: Vec<Address>,
        outputs: Vec<Address>,
    },
    Engines {
        recipe: crate::plan::Recipe,
        functions: Vec<Arc<dyn Function>>,
        inputs: Vec<Address>,
        output: Address,
    },
}

pub(crate) struct Plan {
    steps: Vec<Step>,
    /// Where the smaller problems' scratch starts.
    nested_scratch: usize,
    workspace: usize,
    /// What packs the weights, and into how many bytes.
    packing: Option<(Box<dyn Executable>, usize)>,
    name: String,
    explanation: String,
    candidate_count: usize,
}

impl Plan {
    pub fn new(gpu: &Gpu, recipe: Recipe<'_, impl Stepwise>) -> Result<Self> {
        let kernels = recipe.steps.iter().flat_map(|step| match step {
            recipe::Step::Launch { kernel, .. } => vec![kernel],
            recipe::Step::Nested { .. } => Vec::new(),
            recipe::Step::Engines { recipe, .. } => recipe.kernels().collect(),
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
                        return Err(out_of_memory(bytes, device));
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
                recipe::Step::Engines { recipe: launches, inputs, output } => {
                    workspace = workspace.max(recipe.workspace + launches.workspace);
                    let functions = functions.by_ref().take(launches.launches.len()).collect();
                    Step::Engines { recipe: launches, functions, inputs, output }
                }
            });
        }
        lines.retain(|line| !line.is_empty());
        lines.dedup();
        let packing = recipe.packing.map(|copy| {
            let bytes = copy.output().layout.len() * copy.output().dtype.size();
            gpu.plan(&Problem::Tensor(copy), &options).map(|plan| (plan, bytes))
        });
        let (nested_scratch, candidate_count) = (recipe.workspace, recipe.candidate_count);
        Ok(Self {
            steps,
            nested_scratch,
            workspace,
            packing: packing.transpose()?,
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
                parameter.encode_maps(&mut bytes, arguments, &**function)?;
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
            Step::Engines { recipe, functions, inputs, output } => {
                let inputs: SmallVec<[_; 8]> =
                    inputs.iter().map(|input| input.locate(arguments).cast_const()).collect();
                let addresses = Addresses {
                    inputs: &inputs,
                    output: output.locate(arguments),
                    workspace: arguments.workspace.wrapping_add(self.nested_scratch),
                    scalars: arguments.scalars,
                };
                // SAFETY: the launches were selected for the operands at these addresses.
                unsafe { recipe.run(functions, stream, &addresses) }
            }
        })
    }

    fn packed_size(&self) -> usize {
        self.packing.as_ref().map_or(0, |&(_, bytes)| bytes)
    }

    unsafe fn pack(&self, stream: &Stream, weights: *const u8, packed: *mut u8) -> Result<()> {
        let (copy, _) = (self.packing.as_ref())
            .ok_or_else(|| wootz_core::invalid!("this plan takes no packed weights"))?;
        let (inputs, outputs, workspace) = (&[weights], &[packed], std::ptr::null_mut());
        // SAFETY: the caller's pointers are valid for the copy's layouts, and a copy needs no scratch.
        unsafe { copy.run(stream, &Arguments { inputs, outputs, scalars: &[], workspace }) }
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
