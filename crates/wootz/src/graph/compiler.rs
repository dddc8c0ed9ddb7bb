//! From a graph to a plan: the passes in their order, and what the plans of one model share.

use std::sync::Arc;

use super::engine::Engines;
use super::fold::Folded;
use super::lower::Schedule;
use super::pool::Pool;
use super::program::Program;
use super::{Graph, Options, Plan, fuse, passes};
use crate::{Device, Result};

pub(crate) struct Compiler {
    pub device: Device,
    pub options: Options,
    pub folded: Folded,
    engines: Engines,
    pool: Arc<Pool>,
}

impl Compiler {
    pub fn new(device: &Device, options: &Options) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            options: options.clone(),
            folded: Folded::default(),
            engines: Engines::new(options)?,
            pool: Arc::default(),
        })
    }

    pub fn compile(&self, mut graph: Graph) -> Result<Plan> {
        self.folded.fold(&mut graph)?;
        self.engines.offer(&mut graph, &self.device.shared().info)?;
        self.compile_without_plugins(graph)
    }

    pub fn compile_without_plugins(&self, mut graph: Graph) -> Result<Plan> {
        let (device, fuses) = (self.device.shared(), self.engines.is_on("fuse"));
        self.folded.fold(&mut graph)?;
        let mut recognised = Default::default();
        if fuses {
            recognised = passes::recognise(&mut graph)?;
            passes::defer_broadcasts(&mut graph)?;
        }
        passes::set_precision(&mut graph, self.options.precision, device.is_host())?;
        self.folded.fold(&mut graph)?;
        if fuses {
            passes::share_repeats(&mut graph)?;
        }
        let mut schedule = Schedule::new(&graph, &graph.inputs, &graph.outputs, device, true)?;
        // The graph's hold on the constants would keep those that are not read alive.
        drop(graph);
        if fuses {
            fuse::fuse(&mut schedule);
        }
        let mut program = Program::new(schedule, &self.device)?;
        program.recognised = recognised;
        program.replays &= self.engines.is_on("replay");
        Ok(Plan::new(program, &self.device, self.pool.clone(), self.options.checks_indices))
    }
}
