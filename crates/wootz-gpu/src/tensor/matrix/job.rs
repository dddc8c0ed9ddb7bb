//! A contraction as the matrix engine sees it: input 0 has the rows, input 1 has the columns, and
//! the output's nearest neighbours are in a row.

use wootz_core::tensor::{Contraction, Mode, Reduction, volume};
use wootz_core::{BinaryOp, DType, Expr};

use super::core::Core;
use crate::kernel::Operands;
use crate::target::Target;

#[derive(Clone)]
pub(super) struct Job {
    /// These three are sorted by the output's stride.
    pub batch: Vec<Mode>,
    pub rows: Vec<Mode>,
    pub columns: Vec<Mode>,
    pub depth: Vec<Mode>,
    pub factors: [Expr; 2],
    pub epilogue: Expr,
    pub operands: Operands,
    pub core: Core,
    /// Whether each factor is a copy in the workspace, whose lines are padded to whole packs.
    pub repacked: [bool; 2],
}

impl Job {
    pub fn new(
        Contraction { batch, m, n, k, factors, epilogue }: Contraction,
        operands: Operands,
        target: &Target,
    ) -> Self {
        let core = Core::choose(
            plain_types(&factors, &operands),
            operands.arithmetic,
            operands.precision,
            target,
        );
        let mut job = Self {
            batch,
            rows: m,
            columns: n,
            depth: k,
            factors,
            epilogue,
            operands,
            core,
            repacked: [false; 2],
        };
        if job.rows[0].output < job.columns[0].output {
            job.swap_factors();
        }
        job
    }

    /// The same job for Hopper's warpgroups, if they can multiply its factors.
    pub fn for_warpgroups(&self, target: &Target) -> Option<Self> {
        let Self { factors, operands, .. } = self;
        let core = Core::choose_warpgroup(
            plain_types(factors, operands),
            operands.arithmetic,
            operands.precision,
            target,
        )?;
        Some(Self { core, ..self.clone() })
    }

    fn swap_factors(&mut self) {
        std::mem::swap(&mut self.rows, &mut self.columns);
        self.operands.inputs.swap(0, 1);
        self.operands.bounds.swap(0, 1);
        self.factors.swap(0, 1);
        for modes in [&mut self.batch, &mut self.rows, &mut self.columns, &mut self.depth] {
            modes.iter_mut().for_each(|mode| mode.inputs.swap(0, 1));
        }
        for expr in self.factors.iter_mut().chain([&mut self.epilogue]) {
            *expr = expr.rewrite(&|node| match node {
                Expr::Input(factor @ 0..2) => Expr::Input(1 - factor),
                other => other,
            });
        }
    }

    /// The rows for factor 0, the columns for factor 1.
    pub fn lines(&self, factor: usize) -> &[Mode] {
        if factor == 0 { &self.rows } else { &self.columns }
    }

    /// Whether a factor's elements go into shared memory as they are.
    pub fn is_verbatim(&self, factor: usize) -> bool {
        self.factors[factor] == Expr::Input(factor)
            && self.operands.inputs[factor].dtype == self.core.stored
    }

    /// Multiply-adds.
    pub fn products(&self) -> f64 {
        [&self.batch, &self.rows, &self.columns, &self.depth]
            .iter()
            .map(|modes| volume(modes) as f64)
            .product()
    }

    /// The time with the core always busy.
    pub fn least_cycles(&self, target: &Target) -> f64 {
        self.products() / self.core.rate / target.multiprocessors as f64
    }

    /// Every mode of the output.
    pub fn kept(&self) -> Vec<Mode> {
        let mut kept = [&self.batch[..], &self.rows, &self.columns].concat();
        kept.sort_by_key(|mode| mode.output);
        kept
    }

    /// The same work as one dot product for each output element.
    pub fn as_reduction(&self) -> Reduction {
        let [rows, columns] = self.factors.clone();
        let term = rows.binary(BinaryOp::Mul, columns);
        Reduction {
            kept: self.kept(),
            folded: self.depth.clone(),
            fold: BinaryOp::Add,
            term,
            epilogue: self.epilogue.clone(),
        }
    }
}

/// The type of each factor that has no operator.
fn plain_types(factors: &[Expr; 2], operands: &Operands) -> [Option<DType>; 2] {
    [0, 1].map(|factor| {
        (factors[factor] == Expr::Input(factor)).then_some(operands.inputs[factor].dtype)
    })
}
