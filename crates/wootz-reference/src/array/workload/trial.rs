//! A workload's operands on a device, for timing and verifying its plans.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use wootz_core::array::{ArrayProblem, Operand, Role};
use wootz_core::{Arguments, Backend, DType, Executable, Result, Stream};

use super::source::Source;
use super::{Cut, Workload};
use crate::array::check::{POISONS, check_workspace};
use crate::array::data::hash;
use crate::verify::region::{GOOD_ALIGNMENT, GUARD_BYTE, Region};
use crate::verify::{Failure, Fault};

/// The items that one thread makes or checks at a time.
const CHUNK: usize = 1 << 17;

/// A workload's operands on a device, on its default stream.
///
/// A workload has only one right result, so further plans are just compared with the first.
pub struct Trial<'a> {
    backend: &'a dyn Backend,
    pub(super) source: Source,
    inputs: Vec<Region<'a>>,
    outputs: Vec<Region<'a>>,
    /// The last plan's workspace, with its size.
    workspace: (usize, Region<'a>),
    /// Of outputs that were found to be right.
    digest: Option<u64>,
}

impl<'a> Trial<'a> {
    /// Fills well-aligned operands.
    pub fn new(backend: &'a dyn Backend, workload: &Workload, dtype: DType) -> Result<Self> {
        let problem = workload.problem(dtype)?;
        let place = |operands: &[Operand]| -> Result<_> {
            let region = |operand| Region::of_items(backend, operand, GOOD_ALIGNMENT, GUARD_BYTE);
            operands.iter().map(region).collect()
        };
        let trial = Self {
            backend,
            inputs: place(problem.stated().0)?,
            outputs: place(problem.stated().1)?,
            workspace: (0, Region::scratch(backend, 0, GOOD_ALIGNMENT)?),
            source: Source::new(workload, problem)?,
            digest: None,
        };
        for (operand, region) in trial.problem().stated().0.iter().zip(&trial.inputs) {
            let count = operand.layout.len();
            trial.in_chunks(count, |chunk| {
                let places = chunk.clone().map(|place| trial.position(count, place));
                let bytes = pack(operand.dtype, &trial.source.items(operand.role, places));
                region.write_at(chunk.start * operand.dtype.size(), &bytes)
            })?;
        }
        Ok(trial)
    }

    /// What is to be planned.
    pub fn problem(&self) -> &ArrayProblem {
        &self.source.problem
    }

    /// The device's mean time for one of `runs` runs queued back to back.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn time(&mut self, plan: &dyn Executable, runs: u32) -> Result<Duration> {
        self.make_room_for(plan)?;
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.pointer().cast_const()).collect();
        let outputs: Vec<_> = self.outputs.iter().map(Region::pointer).collect();
        let (scalars, workspace) = (&self.source.scalars(), self.workspace.1.pointer());
        let arguments = Arguments { inputs: &inputs, outputs: &outputs, scalars, workspace };
        self.problem().check_arguments(&arguments)?;
        let stream = Stream::default();
        // SAFETY: the arguments are checked, and the regions were made for this problem and plan.
        let mut work = || (0..runs).try_for_each(|_| unsafe { plan.run(&stream, &arguments) });
        Ok(self.backend.time(&stream, &mut work)? / runs.max(1))
    }

    /// Checks every item of the results, in linear time and on all cores; and that the plan keeps
    /// within its outputs, its workspace and the limit on that.
    ///
    /// # Safety
    /// The trial's back end made `plan`, for the trial's problem.
    pub unsafe fn verify(&mut self, plan: &dyn Executable) -> Result<(), Failure> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.find_fault(plan) }
            .map_err(|fault| Failure::new(fault, &self.source.workload, 0, &plan.explain()))
    }

    /// The bytes moved if each input and each result moves once. Call it after a run.
    pub fn bytes(&self) -> Result<usize> {
        let problem = self.problem();
        let Some(count) = problem.find_output(Role::Count).filter(|_| self.source.compacts())
        else {
            return Ok(problem.bytes());
        };
        let results = self.fetch(count.role, 0..1)?[0] as usize;
        let unused = problem
            .outputs()
            .iter()
            .map(|output| output.len.saturating_sub(results.max(1)) * output.item_bytes());
        Ok(problem.bytes() - unused.sum::<usize>())
    }

    /// # Safety
    /// As for [`Trial::verify`].
    unsafe fn find_fault(&mut self, plan: &dyn Executable) -> Result<(), Fault> {
        check_workspace(self.problem(), plan)?;
        self.make_room_for(plan)?;
        for region in self.outputs.iter().chain([&self.workspace.1]) {
            region.fill(&[POISONS[0]; 4096])?;
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.time(plan, 1) }?;
        for region in self.outputs.iter().chain([&self.workspace.1]) {
            if let Some(byte) = region.damaged_guard()? {
                return Err(Fault::Wrong(format!(
                    "byte {byte}, outside an output or the workspace, was written"
                )));
            }
        }
        let digest = self.digest_outputs()?;
        if self.digest != Some(digest) {
            self.certify()?;
        }
        if *self.digest.get_or_insert(digest) != digest {
            return Err(Fault::Wrong("the outputs differ from those of an earlier run".into()));
        }
        Ok(())
    }

    fn make_room_for(&mut self, plan: &dyn Executable) -> Result<()> {
        let size = plan.workspace_size();
        if size != self.workspace.0 {
            self.workspace = (size, Region::scratch(self.backend, size, GOOD_ALIGNMENT)?);
        }
        Ok(())
    }

    fn digest_outputs(&self) -> Result<u64> {
        let mut digest = 0;
        for (operand, region) in self.problem().stated().1.iter().zip(&self.outputs) {
            let size = operand.dtype.size();
            let parts = self.in_chunks(operand.layout.len(), |chunk| {
                let mut bytes = vec![0; (chunk.len() * size).next_multiple_of(8)];
                region.read_at(chunk.start * size, &mut bytes[..chunk.len() * size])?;
                let words = bytes.as_chunks().0.iter().enumerate();
                let hashes = words.map(|(index, &word)| hash(u64::from_le_bytes(word), index));
                Result::Ok(hashes.fold(0, u64::wrapping_add))
            })?;
            digest = parts.into_iter().fold(digest, |digest, part| hash(digest ^ part, 0));
        }
        Ok(digest)
    }

    /// How many columns there are, if sequences are not contiguous.
    fn columns(&self) -> Option<usize> {
        matches!(self.source.workload.cut, Cut::Columns(_)).then(|| self.problem().row_count())
    }

    /// The position of the item that lies at `place` in an operand of `count` items.
    #[inline]
    fn position(&self, count: usize, place: usize) -> usize {
        self.columns()
            .map_or(place, |columns| place % columns * (count / columns) + place / columns)
    }

    /// The bits of an output's items, by position.
    pub(super) fn fetch(&self, role: Role, positions: Range<usize>) -> Result<Vec<u64>> {
        let output = self.problem().output(role);
        let (size, count) = (output.dtype.size(), output.len * self.problem().row_count());
        let places = if self.columns().is_some() { 0..count } else { positions.clone() };
        let mut bytes = vec![0; places.len() * size];
        self.outputs[output.index].read_at(places.start * size, &mut bytes)?;
        let items = unpack(output.dtype, &bytes);
        Ok(match self.columns() {
            Some(columns) => {
                positions.map(|at| items[at % output.len * columns + at / output.len]).collect()
            }
            None => items,
        })
    }

    /// What `work` makes of each chunk of `0..count`, in order. There is always one chunk.
    pub(super) fn in_chunks<T: Send, E: Send>(
        &self,
        count: usize,
        work: impl Fn(Range<usize>) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        // Any chunk of columns is fetched by reading them all.
        let size =
            if self.columns().is_some() { count.div_ceil(threads.min(4)).max(1) } else { CHUNK };
        let mut results = Vec::from_iter((0..count.div_ceil(size).max(1)).map(|_| None));
        let (threads, queue) =
            (threads.min(results.len()), Mutex::new(results.iter_mut().enumerate()));
        let next = || queue.lock().expect("taking the next chunk does not panic").next();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    while let Some((index, result)) = next() {
                        *result = Some(work(index * size..count.min((index + 1) * size)));
                    }
                });
            }
        });
        results.into_iter().flatten().collect()
    }
}

macro_rules! for_size {
    ($dtype:expr, $size:ident => $body:expr) => {
        match $dtype.size() {
            1 => {
                const $size: usize = 1;
                $body
            }
            2 => {
                const $size: usize = 2;
                $body
            }
            4 => {
                const $size: usize = 4;
                $body
            }
            _ => {
                const $size: usize = 8;
                $body
            }
        }
    };
}

fn pack(dtype: DType, items: &[u64]) -> Vec<u8> {
    for_size!(dtype, SIZE => {
        let narrow = |item: &u64| std::array::from_fn::<u8, SIZE, _>(|at| item.to_le_bytes()[at]);
        Vec::from_iter(items.iter().map(narrow)).into_flattened()
    })
}

fn unpack(dtype: DType, bytes: &[u8]) -> Vec<u64> {
    for_size!(dtype, SIZE => {
        let widen = |item: &[u8; SIZE]| {
            u64::from_le_bytes(std::array::from_fn(|at| *item.get(at).unwrap_or(&0)))
        };
        bytes.as_chunks().0.iter().map(widen).collect()
    })
}
