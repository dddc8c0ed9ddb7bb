//! An operation checked against its operands' specs, with the output's type and layout settled.

use wootz_core::tensor::default_workspace_limit;
use wootz_core::{Arithmetic, invalid};

use super::binding::{Binding, Leeway};
use super::operation::Kind;
use super::{Operation, Order};
use crate::promotion::{promoted, widened};
use crate::{DType, Layout, Result, Spec};

/// Scale factors are named `alpha`, `beta` and `gamma`.
pub(super) const MAX_SCALES: usize = 3;

pub(super) struct Signature<'a> {
    pub operation: &'a Operation,
    /// Every input that the formula reads: an addend, and the output if it is read in place, too.
    pub inputs: Vec<&'a Spec>,
    pub output: Spec,
    /// Covers the inputs that the subscripts name, so not an addend.
    pub binding: Binding,
    pub arithmetic: Arithmetic,
}

impl<'a> Signature<'a> {
    pub fn new(
        operation: &'a Operation,
        mut inputs: Vec<&'a Spec>,
        output: Option<&'a Spec>,
    ) -> Result<Self> {
        if operation.in_place {
            let missing = || invalid!("{operation} reads its output, so it needs to be given one");
            inputs.push(output.ok_or_else(missing)?);
        }
        let named = &inputs[..inputs.len().saturating_sub(operation.addend.into())];
        let leeway = Leeway {
            folds_ellipsis: matches!(operation.kind, Kind::Reduce(_)),
            broadcasts_to_output: matches!(operation.kind, Kind::Elementwise(_)),
        };
        let binding = Binding::new(&operation.subscripts, named, output, leeway)?;
        check_roles(operation, &binding, inputs.len())?;

        let dtypes: Vec<_> = inputs.iter().map(|input| input.dtype()).collect();
        let output = match output {
            Some(output) => output.clone(),
            None => choose_output(operation, &binding, &dtypes)?,
        };
        let arithmetic = Arithmetic::choose(&dtypes, output.dtype(), operation.precision)?;
        if let Some(addend) = inputs.last().filter(|_| operation.addend) {
            check_addend(addend.shape(), output.shape())?;
        }
        Ok(Self { operation, inputs, output, binding, arithmetic })
    }

    /// The bound on the whole workspace. Without one from the caller, the intermediate results of
    /// three or more inputs are unbounded.
    pub fn workspace_limit(&self) -> Option<usize> {
        let default = || {
            let sizes = self.inputs.iter().copied().chain([&self.output]).map(Spec::element_bytes);
            default_workspace_limit(sizes.fold(0, usize::saturating_add))
        };
        self.operation.workspace_limit.or_else(|| (self.binding.inputs.len() <= 2).then(default))
    }
}

/// Whether the operation's kind and options suit the number of its inputs.
fn check_roles(operation: &Operation, binding: &Binding, inputs: usize) -> Result<()> {
    if let Some((input, op)) = operation.input_ops.iter().find(|&&(input, _)| input >= inputs) {
        return Err(invalid!("{op} is applied to input {input}, but there are {inputs} inputs"));
    }
    let named = binding.inputs.len();
    let Kind::Elementwise(ops) = &operation.kind else {
        return if named != 1 && operation.kind != Kind::Einsum {
            Err(invalid!("a reduction takes one input, not {named}"))
        } else if operation.in_place && !operation.addend {
            Err(invalid!("{operation} can read its output only as an addend"))
        } else {
            Ok(())
        };
    };
    let folded = binding.inputs.iter().flatten().find(|index| !binding.output.contains(index));
    if operation.addend {
        Err(invalid!("an element-wise operation takes no addend; add one more input to it"))
    } else if named > MAX_SCALES || named != ops.len() + 1 {
        Err(invalid!(
            "an element-wise operation takes 1 to {MAX_SCALES} inputs and one operator fewer, not {named} and {}",
            ops.len()
        ))
    } else if let Some(&index) = folded {
        Err(invalid!("the output of {operation} lacks the inputs' mode {}", binding.names[index]))
    } else if operation.in_place && binding.inputs.last() != Some(&binding.output) {
        Err(invalid!("to run in place, the last input of {operation} needs the output's modes"))
    } else {
        Ok(())
    }
}

fn check_addend(addend: &[usize], output: &[usize]) -> Result<()> {
    let fits = |(&own, &wanted): (&usize, &usize)| own == wanted || own == 1;
    if addend.len() == output.len() && addend.iter().zip(output).all(fits) {
        return Ok(());
    }
    Err(invalid!("the addend has shape {addend:?}, but the result has {output:?}"))
}

fn choose_output(operation: &Operation, binding: &Binding, dtypes: &[DType]) -> Result<Spec> {
    let dtype = operation.dtype.unwrap_or_else(|| match operation.kind {
        Kind::Reduce(op) => dtypes[1..].iter().fold(widened(op, dtypes[0]), |a, &b| a.promote(b)),
        _ => promoted(dtypes),
    });
    let shape = binding.shape_of(&binding.output);
    let layout = match operation.order {
        Order::RowMajor => Layout::row_major(&shape),
        Order::ColumnMajor => Layout::column_major(&shape),
    };
    Ok(Spec::strided(dtype, layout?))
}
