//! An einsum's steps as einsums of their own, for callers that differentiate or distribute them.

use super::Operation;
use super::binding::Index;
use super::lowering::lower;
use super::schedule::{Value, schedule};
use super::signature::Signature;
use crate::{DType, Device, Result, Spec};

/// One contraction of an einsum.
pub struct OutlineStep {
    /// Positions in the list of the inputs, followed by the result of each step.
    pub factors: Vec<usize>,
    /// With a letter for each mode, and no ellipsis. A letter means the same in every step.
    pub subscripts: String,
    /// The type of its result.
    pub dtype: DType,
}

fn letters(indices: &[Index]) -> String {
    let letter = |&index: &Index| match index as u32 {
        small @ ..26 => 'a' as u32 + small,
        capital @ ..52 => 'A' as u32 + capital - 26,
        other => 0x1_0000 + other,
    };
    indices.iter().map(letter).filter_map(char::from_u32).collect()
}

/// The steps that a plan for these inputs would take. The last gives the output.
pub fn outline(operation: &Operation, inputs: &[Spec]) -> Result<Vec<OutlineStep>> {
    let signature = Signature::new(operation, inputs.iter().collect(), None)?;
    let (drafts, binding) = (schedule(&signature)?, &signature.binding);
    let (lowered, _) = lower(&signature, &drafts, Device::shared_cpu()?.backend().describe())?;
    let mut terms = binding.inputs.clone();
    let steps = drafts.into_iter().zip(lowered).map(|(draft, lowered)| {
        let factors = Vec::from_iter(draft.factors.iter().map(|&factor| match factor {
            Value::Input(at) => at,
            Value::Result(at) => inputs.len() + at,
        }));
        // A plan drops modes of extent 1, but an einsum must take each from one of its inputs.
        let mut modes = draft.modes;
        for &index in binding.output.iter().filter(|&&index| binding.extents[index] == 1) {
            if !modes.contains(&index) && factors.iter().any(|&at| terms[at].contains(&index)) {
                modes.push(index);
            }
        }
        let read = Vec::from_iter(factors.iter().map(|&at| letters(&terms[at]))).join(",");
        let subscripts = format!("{read}->{}", letters(&modes));
        terms.push(modes);
        OutlineStep { factors, subscripts, dtype: lowered.problem.output().dtype }
    });
    Ok(steps.collect())
}
