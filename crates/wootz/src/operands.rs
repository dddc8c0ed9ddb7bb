//! What every kind of run does with its operands before it queues any work.

use std::fmt;

use wootz_core::invalid;

use crate::device::Shared;
use crate::{Result, Spec, Stream, View, ViewMut};

impl Shared {
    /// Fails unless `view` is on this device, and is laid out and aligned as planned.
    pub fn check_operand(
        &self,
        name: impl fmt::Display + Copy,
        view: &View<'_>,
        home: Option<&Stream>,
        planned: &Spec,
    ) -> Result<()> {
        self.check_reaches(name, home.map(|stream| &*stream.device))?;
        if !view.spec.is_laid_out_like(planned) {
            return Err(invalid!("{name} is {}, but the plan is for {planned}", view.spec));
        }
        let [has, needs] = [&view.spec, planned].map(|spec| spec.alignment_on(&self.info));
        if has < needs {
            return Err(invalid!(
                "{name} is aligned to {has} bytes, but the plan needs {needs}; plan with the view itself, or with `Spec::aligned_to({has})`"
            ));
        }
        Ok(())
    }

    /// Whether each operand is laid out and aligned as planned.
    pub fn suits(&self, given: &[impl AsRef<Spec>], planned: &[Spec]) -> bool {
        given.len() == planned.len()
            && given.iter().map(AsRef::as_ref).zip(planned).all(|(given, planned)| {
                given.is_laid_out_like(planned)
                    && given.alignment_on(&self.info) >= planned.alignment_on(&self.info)
            })
    }
}

/// Keeps owned tensors alive for the work that is queued on `stream` next, and tells the outputs
/// which stream writes them.
#[inline]
pub(crate) fn note_use(stream: &Stream, inputs: &[View<'_>], outputs: &mut [ViewMut<'_>]) {
    for writer in outputs.iter_mut().filter_map(|output| output.writer.as_mut()) {
        if writer.as_raw() != stream.as_raw() {
            writer.clone_from(stream);
        }
    }
    let views = inputs.iter().chain(outputs.iter().map(|output| &output.elements));
    for allocation in views.filter_map(|view| view.allocation) {
        allocation.keep_alive_for(&stream.raw);
    }
}
