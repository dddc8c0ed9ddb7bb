//! The plans that a model keeps, each for some shapes of inputs and some values that it probed.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wootz_core::invalid;

use super::body::Loaded;
use super::trace::trace;
use crate::graph::{Compiler, Graph, Plan, Value, relaid};
use crate::{Device, Layout, Result, Spec, Stream, Tensor, View};

/// Each may compute much of the model again.
const MOST_PROBES: usize = 1024;

/// How to learn the elements of a tensor that a shape or a branch depends on.
#[derive(Clone)]
enum Probe {
    Input(usize),
    Computed(Plan),
}

/// Probes in the order that tracing made them, with their answers.
type Answers = Vec<(Probe, Arc<Tensor>)>;

struct Entry {
    inputs: Vec<Spec>,
    answers: Answers,
    plan: Plan,
}

pub struct Shapes {
    pub capacity: usize,
    /// The last was used last.
    entries: Mutex<Vec<Arc<Entry>>>,
}

impl Probe {
    fn answer(&self, stream: &Stream, inputs: &[View<'_>]) -> Result<Arc<Tensor>> {
        let host = Device::shared_cpu()?.stream();
        let tensor = match self {
            Self::Input(at) => {
                let input = &inputs[*at];
                let side = if input.home.is_some_and(|home| !home.device.is_host()) {
                    stream
                } else {
                    host
                };
                side.device.check_reaches("an input", input.home.map(|home| &*home.device))?;
                relaid(side, input, Layout::row_major(input.spec.shape())?)?
            }
            Self::Computed(plan) => plan.run(stream, inputs)?.remove(0),
        };
        Ok(if tensor.stream().device.is_host() { tensor } else { tensor.copy_to(host)? }.into())
    }
}

impl Shapes {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn plan(
        &self,
        model: &Loaded,
        compiler: &Compiler,
        stream: &Stream,
        inputs: &[View<'_>],
    ) -> Result<Plan> {
        // Tracing is deterministic, so entries with the same answers so far have the same next probe.
        let mut answers = Answers::new();
        while let Some(entry) = self.find(inputs, &answers) {
            let Some((probe, _)) = entry.answers.get(answers.len()) else {
                return Ok(entry.plan.clone());
            };
            answers.push((probe.clone(), probe.answer(stream, inputs)?));
        }
        let state = RefCell::new((answers, 0));
        let probe = |graph: &Graph, value: Value| {
            let (answers, asked) = &mut *state.borrow_mut();
            if *asked == MOST_PROBES {
                return Err(invalid!(
                    "more than {MOST_PROBES} shapes and branches that depend on data are not supported"
                ));
            }
            if *asked == answers.len() {
                let probe = match graph.input_position(value) {
                    Some(at) => Probe::Input(at),
                    None => {
                        let mut part = graph.clone();
                        part.output("probe", value)?;
                        Probe::Computed(compiler.compile_without_plugins(part)?)
                    }
                };
                answers.push((probe.clone(), probe.answer(stream, inputs)?));
            }
            *asked += 1;
            Ok(answers[*asked - 1].1.clone())
        };
        let specs: Vec<_> = inputs
            .iter()
            .map(|x| Spec::new(x.spec.dtype(), x.spec.shape()))
            .collect::<Result<_>>()?;
        let plan = compiler.compile(trace(model, &specs, compiler, &probe)?)?;
        let entry = Entry { inputs: specs, answers: state.into_inner().0, plan: plan.clone() };
        let mut entries = self.entries();
        entries.push(entry.into());
        let excess = entries.len().saturating_sub(self.capacity);
        let evicted = Vec::from_iter(entries.drain(..excess));
        // Freeing a plan may wait for a GPU.
        drop(entries);
        drop(evicted);
        Ok(plan)
    }

    fn find(&self, inputs: &[View<'_>], answers: &Answers) -> Option<Arc<Entry>> {
        let fits = |entry: &Arc<Entry>| {
            let same_input = |(own, given): (&Spec, &View<'_>)| {
                (own.dtype(), own.shape()) == (given.spec.dtype(), given.spec.shape())
            };
            entry.inputs.iter().zip(inputs).all(same_input)
                && entry
                    .answers
                    .iter()
                    .zip(answers)
                    .all(|(own, given)| own.1.host_bytes() == given.1.host_bytes())
        };
        let mut entries = self.entries();
        let at = entries.iter().rposition(fits)?;
        entries[at..].rotate_left(1);
        entries.last().cloned()
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Arc<Entry>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
