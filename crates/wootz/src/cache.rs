//! A device's bounded cache of programs.
//!
//! Nobody waits for its lock: a caller that finds it taken plans afresh. So a child process cannot
//! hang on a lock that another thread of its parent held at the fork.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use rustc_hash::{FxHashMap, FxHasher};
use wootz_core::DeviceInfo;

use crate::{Result, Spec};

/// The most steps kept, over all programs; a step takes a kilobyte or two. The newest program is
/// kept whatever its length.
const CAPACITY: usize = 4096;

/// A plan without its device, which owns the cache that holds it.
pub(crate) trait Cached {
    type Operation: Hash + Eq;

    /// What it was made for: the operation, the inputs and the outputs.
    fn request(&self) -> (&Self::Operation, &[Spec], &[Spec]);

    fn step_count(&self) -> usize;
}

pub(crate) struct PlanCache<P>(RwLock<Table<P>>);

impl<P> Default for PlanCache<P> {
    fn default() -> Self {
        Self(RwLock::new(Table { entries: FxHashMap::default(), steps: 0, clock: 0 }))
    }
}

struct Table<P> {
    /// By the request's hash. A request whose hash collides replaces the other.
    entries: FxHashMap<u64, Entry<P>>,
    steps: usize,
    /// Counts insertions, which is fine enough a clock to tell what is in use.
    clock: u64,
}

struct Entry<P> {
    program: Arc<P>,
    given_outputs: bool,
    last_used: AtomicU64,
}

/// Everything that a program depends on.
pub(crate) struct Request<'a, P: Cached, I, O> {
    pub device: &'a DeviceInfo,
    pub operation: &'a P::Operation,
    pub inputs: &'a [I],
    pub outputs: Option<&'a [O]>,
}

impl<P: Cached, I: AsRef<Spec>, O: AsRef<Spec>> Request<'_, P, I, O> {
    fn key(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.operation.hash(&mut hasher);
        let outputs = self.outputs.unwrap_or_default().iter().map(O::as_ref);
        for spec in self.inputs.iter().map(I::as_ref).chain(outputs) {
            (spec.dtype(), spec.alignment_on(self.device)).hash(&mut hasher);
            for mode in spec.shape().iter().zip(spec.layout().strides()) {
                mode.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    fn is_met_by(&self, entry: &Entry<P>) -> bool {
        let (operation, inputs, outputs) = entry.program.request();
        operation == self.operation
            && self.are_alike(self.inputs, inputs)
            && entry.given_outputs == self.outputs.is_some()
            && self.outputs.is_none_or(|asked| self.are_alike(asked, outputs))
    }

    fn are_alike(&self, asked: &[impl AsRef<Spec>], planned: &[Spec]) -> bool {
        asked.len() == planned.len()
            && asked.iter().map(AsRef::as_ref).zip(planned).all(|(asked, planned)| {
                asked.is_laid_out_like(planned)
                    && asked.alignment_on(self.device) == planned.alignment_on(self.device)
            })
    }
}

impl<P: Cached> PlanCache<P> {
    pub fn get_or_make(
        &self,
        request: &Request<'_, P, impl AsRef<Spec>, impl AsRef<Spec>>,
        make: impl FnOnce() -> Result<P>,
    ) -> Result<Arc<P>> {
        let key = request.key();
        if let Ok(table) = self.0.try_read()
            && let Some(entry) = table.entries.get(&key).filter(|entry| request.is_met_by(entry))
        {
            entry.last_used.store(table.clock, Relaxed);
            return Ok(entry.program.clone());
        }
        let program = Arc::new(make()?);
        if let Ok(mut table) = self.0.try_write() {
            table.insert(key, program.clone(), request.outputs.is_some());
        }
        Ok(program)
    }
}

impl<P: Cached> Table<P> {
    fn insert(&mut self, key: u64, program: Arc<P>, given_outputs: bool) {
        self.remove(key);
        if self.steps + program.step_count() > CAPACITY {
            // Freeing an eighth at a time spreads the cost of sorting over many insertions.
            self.shrink_to((CAPACITY - CAPACITY / 8).saturating_sub(program.step_count()));
        }
        self.steps += program.step_count();
        self.entries.insert(key, Entry { program, given_outputs, last_used: self.clock.into() });
        self.clock += 1;
    }

    fn remove(&mut self, key: u64) {
        self.steps -= self.entries.remove(&key).map_or(0, |entry| entry.program.step_count());
    }

    fn shrink_to(&mut self, steps: usize) {
        let mut by_age: Vec<_> =
            self.entries.iter().map(|(&key, entry)| (entry.last_used.load(Relaxed), key)).collect();
        by_age.sort_unstable();
        for (_, key) in by_age {
            if self.steps > steps {
                self.remove(key);
            }
        }
    }
}

#[cfg(all(test, feature = "tensor"))]
mod tests {
    use super::*;
    use crate::{CpuOptions, DType, Device, Operation};

    #[test]
    fn the_cache_is_bounded_and_keeps_what_is_in_use() {
        let device = Device::cpu_with(CpuOptions::new()).unwrap();
        let program_for = |extent| {
            let inputs = [Spec::new(DType::F32, &[extent]).unwrap()];
            Operation::einsum("i->").plan(&device, &inputs).unwrap().program
        };
        let (busy, idle) = (program_for(1), program_for(2));
        for extent in 3..2 * CAPACITY {
            program_for(extent);
            assert!(Arc::ptr_eq(&busy, &program_for(1)));
        }
        assert_eq!(Arc::strong_count(&idle), 1);
        assert!(device.shared().plans.0.read().unwrap().entries.len() <= CAPACITY);
    }
}
