//! An array operation as the steps of a graph's node.

use wootz_core::array::Algorithm::*;
use wootz_core::array::Role;
use wootz_core::{DeviceInfo, Problem, invalid};

use super::Operation;
use super::lowering::Lowering;
use super::recipe::Work::{self, Core, Difference};
use crate::graph::{Fill, Fragment};
use crate::{Result, Spec};

impl Operation {
    pub(crate) fn fragment(&self, device: &DeviceInfo, inputs: &[Spec]) -> Result<Fragment> {
        let recipe = &self.recipe;
        if recipe.algorithm() == Some(&CopyBuffers) {
            return Err(invalid!("a graph cannot copy between addresses"));
        }
        let copies = recipe.algorithm() == Some(&CopyRanges);
        let target = inputs.first().filter(|_| copies).map(|x| Spec::new(x.dtype(), x.shape()));
        let target = target.transpose()?.map(|spec| [spec]);
        let Lowering { outputs, steps, .. } =
            Lowering::new(recipe, device, inputs, target.as_ref().map(|one| &one[..]))?;
        let mut fragment = Fragment::new(steps, outputs);
        for (step, scalars) in &mut fragment.steps {
            if let Problem::Array(_) = step.problem {
                *scalars = self.scalars.to_vec();
            }
        }
        let passes_gaps = recipe.segments.is_some()
            && matches!(recipe.algorithm(), Some(Scan { .. } | Sort { .. }));
        let fill = |role: &Role| match recipe.inputs.iter().position(|input| input == role) {
            Some(input) if passes_gaps => Some(Fill::Input(input)),
            None if passes_gaps => Some(Fill::Positions),
            _ => (recipe.is_counted() || copies).then_some(Fill::Zeros),
        };
        fragment.fills = recipe.outputs.iter().map_while(fill).collect();
        Ok(fragment)
    }

    /// Whether it holds C++, which only a GPU runs.
    pub(crate) fn has_source(&self) -> bool {
        match &self.recipe.work {
            Core(algorithm) => algorithm.source().is_some(),
            Difference { operator, .. } => operator.is_some(),
            Work::Copy => false,
        }
    }
}
