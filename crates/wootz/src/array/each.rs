//! Lowers a for-each.

use wootz_core::array::{Algorithm, Role};
use wootz_core::invalid;

use super::lowering::Lowering;
use super::slot::Walk;
use crate::Result;
use crate::promotion::promoted;
use crate::steps::{Base, Lowered, Slot};

/// On each side: each has a one-letter name.
const MAX_OPERANDS: usize = 4;

impl Lowering<'_> {
    pub fn for_each(&mut self, algorithm: &Algorithm) -> Result<()> {
        let counts = [self.inputs.len(), self.given_outputs.map_or(1, <[_]>::len)];
        if counts[0] > MAX_OPERANDS || !(1..=MAX_OPERANDS).contains(&counts[1]) {
            return Err(invalid!(
                "a for-each takes up to {MAX_OPERANDS} inputs and 1 to {MAX_OPERANDS} outputs, not {counts:?}"
            ));
        }
        let mut inputs: Vec<_> = (0..counts[0]).map(|position| self.input(position)).collect();
        let lead = match inputs.iter().find(|input| input.layout.rank() > 0) {
            Some(input) => input.clone(),
            None if self.given_outputs.is_none() && !inputs.is_empty() => inputs[0].clone(),
            None => Slot::new(Base::Output(0), &self.required_outputs()?[0], self.device),
        };
        let shape = lead.outer_shape(self.recipe.item_axes)?;
        let dtypes: Vec<_> = inputs.iter().map(|input| input.dtype).collect();
        let dtype = self.recipe.dtype.unwrap_or(promoted(&dtypes));
        let mut outputs = Vec::new();
        for _ in 0..counts[1] {
            let own = self.next_given().map_or(lead.shape(), |given| given.shape());
            outputs.push(self.output(dtype, own)?);
        }
        for input in inputs.iter_mut().filter(|input| input.layout.rank() == 0) {
            *input = input.repeated(shape)?;
        }
        if let Some(stray) = inputs.iter().chain(&outputs).find(|x| !x.shape().starts_with(shape)) {
            let stray = stray.shape();
            return Err(invalid!(
                "a for-each over the shape {shape:?} has an operand of {stray:?}"
            ));
        }
        self.each(algorithm.clone(), shape.len(), &inputs, &outputs)
    }

    /// A for-each over the first `outer` axes of slots: one sequence if they all allow, or else rows.
    pub fn each(
        &mut self,
        algorithm: Algorithm,
        outer: usize,
        inputs: &[Slot],
        outputs: &[Slot],
    ) -> Result<()> {
        let is_flat = |slot: &Slot| matches!(slot.flattened(outer), Ok(Some(_)));
        let walk = if inputs.iter().chain(outputs).all(is_flat) {
            Walk::Flat
        } else {
            Walk::Along(outer - 1)
        };
        let roles = || (0..).map(Role::Numbered);
        let read =
            inputs.iter().zip(roles()).map(|(slot, role)| self.read(slot, role, outer, walk));
        let inputs = read.collect::<Result<_>>()?;
        let write =
            outputs.iter().zip(roles()).map(|(slot, role)| self.write(slot, role, outer, walk));
        let outputs = write.collect::<Result<_>>()?;
        self.steps.list.push(Lowered::array(algorithm, inputs, outputs)?);
        Ok(())
    }
}
