//! A planned problem: a list of launches, which a run completes with its pointers and scalars.

use std::sync::Arc;

use smallvec::SmallVec;

use wootz_core::{Arguments, Executable, Result, Stream};

use crate::kernel::{Addresses, Kernel, Parameters};
use crate::runtime::Function;
use crate::tensor::{Priced, Selection};

const LISTED_LAUNCHES: usize = 4;

/// One kernel over one grid.
#[derive(Clone)]
pub(crate) struct Launch {
    pub kernel: Arc<Kernel>,
    pub blocks: usize,
    pub parameters: Parameters,
}

/// What selection decides.
#[derive(Default)]
pub(crate) struct Recipe {
    pub launches: Vec<Launch>,
    pub workspace: usize,
    /// Tells this configuration from the problem's others, in words that people can read.
    pub name: String,
}

impl Recipe {
    /// This recipe's launches and then the other's, which share one workspace.
    pub fn then(mut self, next: Self) -> Self {
        self.launches.extend(next.launches);
        let joint = if self.name.is_empty() { "" } else { "; then " };
        let name = [&self.name, joint, &next.name].concat();
        Self { launches: self.launches, workspace: self.workspace.max(next.workspace), name }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.launches.iter().map(|launch| &*launch.kernel)
    }

    /// Queues every launch. `functions` holds their kernels, in order.
    ///
    /// # Safety
    /// The addresses are valid for the operands that the recipe was selected for.
    pub unsafe fn run(
        &self,
        functions: &[Arc<dyn Function>],
        stream: &Stream,
        addresses: &Addresses<'_>,
    ) -> Result<()> {
        let mut bytes = SmallVec::<[u8; 2048]>::new();
        for (launch, function) in self.launches.iter().zip(functions) {
            bytes.clear();
            bytes.extend_from_slice(launch.parameters.template());
            launch
                .parameters
                .complete(&mut bytes, addresses, |map, address| function.encode(map, address))?;
            // SAFETY: the parameters were written for this kernel, and point at valid operands.
            unsafe { function.launch(stream, launch.blocks, &bytes) }?;
        }
        Ok(())
    }
}

/// A recipe whose kernels are loaded.
pub(crate) struct Plan {
    selection: Selection,
    rank: usize,
    recipe: Recipe,
    estimated_cycles: f64,
    functions: Vec<Arc<dyn Function>>,
}

impl Plan {
    pub fn new(
        selection: Selection,
        rank: usize,
        (mut recipe, estimated_cycles): Priced,
        functions: Vec<Arc<dyn Function>>,
    ) -> Self {
        // The text would be most of a cached plan's memory, and each new page of that costs a fault.
        for launch in &mut recipe.launches {
            launch.kernel = Kernel { source: String::new(), ..*launch.kernel }.into();
        }
        Self { selection, rank, recipe, estimated_cycles, functions }
    }
}

impl Executable for Plan {
    fn workspace_size(&self) -> usize {
        self.recipe.workspace
    }

    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (inputs, output) = self.selection.canonical.origin.locate(arguments);
        let addresses = Addresses {
            inputs: &inputs,
            output,
            workspace: arguments.workspace,
            scalars: arguments.scalars,
        };
        // SAFETY: the caller's pointers are valid for the problem, whose loops start at these.
        unsafe { self.recipe.run(&self.functions, stream, &addresses) }
    }

    fn explain(&self) -> String {
        let mut lines = vec![self.selection.canonical.work.to_string(), self.recipe.name.clone()];
        lines.extend(self.recipe.launches.iter().take(LISTED_LAUNCHES).map(|Launch { kernel, blocks, .. }| {
            let Kernel { entry, threads, shared_bytes, .. } = &**kernel;
            format!(
                "{entry}: {blocks} blocks of {threads} threads, {shared_bytes} shared bytes each"
            )
        }));
        if self.recipe.launches.len() > LISTED_LAUNCHES {
            lines.push(format!("and so on, for {} launches in all", self.recipe.launches.len()));
        }
        lines.push(format!(
            "ranked {} of {} by the cost model, which expects {:.0} cycles",
            self.rank + 1,
            self.candidate_count(),
            self.estimated_cycles
        ));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    fn candidate_count(&self) -> usize {
        self.selection.all().len()
    }

    fn configuration_name(&self) -> String {
        self.recipe.name.clone()
    }
}
