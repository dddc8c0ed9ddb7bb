//! An operation descriptor: hipTensor's operands and modes, as one of wootz's operations.

use std::collections::HashMap;

use wootz::{BinaryOp, DType, Layout, Operation, ReduceOp, Spec, Subscripts, UnaryOp};
use wootz_core::invalid;

use crate::numbers;
use crate::status::{Result, object};

/// Which entry point executes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Contraction,
    TrinaryContraction,
    Permutation,
    ElementwiseBinary,
    ElementwiseTrinary,
    Reduction,
}

#[derive(Clone)]
pub struct Problem {
    pub kind: Kind,
    pub operation: Operation,
    /// An addend comes last.
    pub inputs: Vec<Spec>,
    pub has_addend: bool,
    pub output: Spec,
    pub scalar_type: DType,
    pub operations: f32,
    pub bytes: f32,
    pub tag: u32,
    pub padding_value: Vec<u8>,
}

/// An operand, as a call describes it.
pub struct Term<'a> {
    name: &'static str,
    spec: &'a Spec,
    modes: &'a [i32],
    op: UnaryOp,
}

impl<'a> Term<'a> {
    /// # Safety
    /// `modes` is null, or has an entry for each of the descriptor's.
    pub unsafe fn input(
        name: &'static str,
        (spec, modes, op): (Option<&'a Spec>, *const i32, i32),
    ) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(Self { op: numbers::unary(op)?, ..unsafe { Self::output(name, (spec, modes)) }? })
    }

    /// # Safety
    /// As for [`Self::input`].
    pub unsafe fn output(
        name: &'static str,
        (spec, modes): (Option<&'a Spec>, *const i32),
    ) -> Result<Self> {
        let spec = object(&format!("the descriptor of {name}"), spec)?;
        let list = format!("the list of {name}'s modes");
        // SAFETY: the caller's promise is passed on.
        let modes = unsafe { wootz_ffi::array(&list, modes, spec.shape().len()) }?;
        Ok(Self { name, spec, modes, op: UnaryOp::Identity })
    }

    fn labels(&self) -> Vec<u32> {
        self.modes.iter().map(|&mode| mode.cast_unsigned()).collect()
    }

    /// With the output's modes in the output's order, and broadcast along those that it lacks.
    fn like(&self, output: &Term<'_>) -> Result<Spec> {
        let mut strides = vec![0_isize; output.modes.len()];
        for (mode, &stride) in self.modes.iter().zip(self.spec.layout().strides()) {
            let at = output.modes.iter().position(|own| own == mode).ok_or_else(|| {
                invalid!("{} has the mode {mode}, which {} lacks", self.name, output.name)
            })?;
            strides[at] = strides[at].wrapping_add(stride);
        }
        Ok(Spec::strided(self.spec.dtype(), Layout::new(output.spec.shape(), &strides)?))
    }
}

/// An einsum would broadcast an extent of 1, which is a mistake here.
fn check_extents<'a>(terms: impl Iterator<Item = &'a Term<'a>>) -> Result {
    let mut known = HashMap::new();
    for term in terms {
        for (mode, &extent) in term.modes.iter().zip(term.spec.shape()) {
            let &mut (first, name) = known.entry(mode).or_insert((extent, term.name));
            if first != extent {
                let other = term.name;
                let error = invalid!("mode {mode} has {first} in {name}, but {extent} in {other}");
                return Err(error.into());
            }
        }
    }
    Ok(())
}

impl Problem {
    /// A contraction of the factors or, with a fold, a reduction of one.
    pub fn summing(
        kind: Kind,
        fold: Option<ReduceOp>,
        factors: &[Term<'_>],
        addend: Option<Term<'_>>,
        output: &Term<'_>,
        compute: i32,
    ) -> Result<Self> {
        check_extents(factors.iter().chain(&addend).chain([output]))?;
        let labels = Subscripts::numbered(factors.iter().map(Term::labels), Some(output.labels()));
        let mut operation = match fold {
            Some(fold) => Operation::reduce(fold, labels),
            None => Operation::einsum(labels),
        };
        let mut inputs = Vec::from_iter(factors.iter().map(|term| (term.spec.clone(), term.op)));
        if let Some(addend) = &addend {
            inputs.push((addend.like(output)?, addend.op));
            operation = operation.with_addend();
        }
        Ok(Self {
            has_addend: addend.is_some(),
            ..Self::new(kind, operation, inputs, output, compute)?
        })
    }

    pub fn elementwise(
        kind: Kind,
        joins: &[BinaryOp],
        terms: &[Term<'_>],
        output: &Term<'_>,
        compute: i32,
    ) -> Result<Self> {
        check_extents(terms.iter().chain([output]))?;
        let labels =
            Subscripts::numbered(vec![output.labels(); terms.len()], Some(output.labels()));
        let inputs = terms.iter().map(|term| Ok((term.like(output)?, term.op)));
        let (operation, inputs) =
            (Operation::elementwise(joins, labels), inputs.collect::<Result<_>>()?);
        Self::new(kind, operation, inputs, output, compute)
    }

    fn new(
        kind: Kind,
        operation: Operation,
        inputs: Vec<(Spec, UnaryOp)>,
        output: &Term<'_>,
        compute: i32,
    ) -> Result<Self> {
        let ((scalar_type, precision), output) = (numbers::compute(compute)?, output.spec.clone());
        let (inputs, ops): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let ops = ops.into_iter().enumerate().filter(|&(_, op)| op != UnaryOp::Identity);
        let operation =
            ops.fold(operation.precision(precision), |all, (at, op)| all.map_input(at, op));
        // Planning for the CPU compiles nothing, and finds every mistake.
        let plan = operation.plan_into(&wootz_ffi::host()?, &inputs, &output)?;
        Ok(Self {
            kind,
            operation,
            inputs,
            has_addend: false,
            scalar_type,
            operations: plan.operations() as f32,
            bytes: plan.bytes() as f32,
            tag: 0,
            padding_value: vec![0; output.dtype().size()],
            output,
        })
    }
}
