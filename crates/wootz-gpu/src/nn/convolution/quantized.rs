//! Convolutions of bytes. Tensor cores multiply the bytes as they are, so the zero points come out
//! afterwards, in integers: Σ (x - a)(w - b) = Σ x w - b Σ x - a Σ (w - b), over the taps inside.
//! The sums go to the workspace, some images at a time, and from there through the epilogue.

use wootz_core::nn::{Operand, Role};
use wootz_core::{Arithmetic, BinaryOp, DType, Expr, Layout, Precision, UnaryOp};

use super::tensors::{CHANNELS, Located, Tensors};
use super::{Queued, Recipe, product};
use crate::steps::SCRATCH_ALIGNMENT;

/// `None` if one image's sums do not fit, or the engines cannot take some step.
pub(super) fn launches(recipe: &mut Recipe<'_>, given: &Tensors<'_>) -> Option<Vec<Queued>> {
    let [image, weights, output] = given.each();
    let (images, filters) = (output.shape()[0], output.shape()[CHANNELS]);
    // Each image has its sums and those of its input alone, and the weights' take one more place.
    let each = (output.layout.len() / images / filters).saturating_mul(4 * (filters + 1));
    let fitting = (recipe.room().saturating_sub(4 * SCRATCH_ALIGNMENT) / each).saturating_sub(1);
    if fitting == 0 || image.layout.is_empty() || weights.layout.is_empty() {
        return None;
    }
    let at_once = images.div_ceil(images.div_ceil(fitting));
    let input_zero = zero_point(recipe, given, Role::XZero, 0);
    let weight_zero = zero_point(recipe, given, Role::WZero, 1);
    // Both factors must have one type, so weights of the other are shifted along with their zero point.
    let shift = 128 * (i32::from(image.dtype == DType::U8) - i32::from(weights.dtype == DType::U8));

    let mut scratch = |images: usize, filters: usize| {
        let mut shape = output.shape().to_vec();
        (shape[0], shape[CHANNELS]) = (images, filters);
        Located::scratch_like(recipe, output, DType::I32, &shape).ok()
    };
    let is_direct = output.dtype == DType::I32 && given.epilogue == Expr::Accumulator;
    let sums = if is_direct { None } else { Some(scratch(at_once, filters)?) };
    let input_sums =
        if weight_zero.is_some() || shift != 0 { Some(scratch(at_once, 1)?) } else { None };
    let weight_sums = if input_zero.is_some() { Some(scratch(1, filters)?) } else { None };

    let in_integers = |inputs: Vec<Located>, output: Located, epilogue: Expr| Tensors {
        inputs,
        output,
        epilogue,
        arithmetic: Arithmetic::I64,
        precision: Precision::Full,
        ..given.clone()
    };
    let (mut all, mut factor) = (Vec::new(), given.inputs[1].clone());
    let shift = (shift != 0).then(|| Expr::constant(shift.into()));
    if let Some(shift) = &shift {
        factor = Located::scratch_like(recipe, weights, image.dtype, weights.shape()).ok()?;
        let value = Expr::Input(0).binary(BinaryOp::Add, shift.clone());
        all.push(product::map(
            recipe,
            &in_integers(vec![given.inputs[1].clone()], factor.clone(), value),
        )?);
    }
    if let Some(weight_sums) = &weight_sums {
        let mut inputs = vec![given.inputs[0].part(0, 0, 1), given.inputs[1].clone()];
        let zero = weight_zero.as_ref().map(|zero| read(&mut inputs, zero.clone()));
        let term = zero.into_iter().fold(Expr::Input(1), less);
        let tensors = in_integers(inputs, weight_sums.clone(), Expr::Accumulator);
        all.extend(product::launches(recipe, &Tensors { term: Some(term), ..tensors })?);
    }

    for first in (0..images).step_by(at_once) {
        let count = at_once.min(images - first);
        let slab = |located: &Located| located.part(0, first, count);
        let (mut inputs, mut epilogue) =
            (vec![slab(&given.inputs[0]), factor.clone()], Expr::Accumulator);
        if let Some(input_sums) = input_sums.as_ref().map(|sums| sums.part(0, 0, count)) {
            let factors = vec![inputs[0].clone(), factor.part(1, 0, 1)];
            let tensors = in_integers(factors, input_sums.clone(), Expr::Accumulator);
            all.extend(product::launches(
                recipe,
                &Tensors { term: Some(Expr::Input(0)), ..tensors },
            )?);
            let zero = weight_zero.as_ref().map(|zero| read(&mut inputs, zero.clone()));
            let zero =
                zero.into_iter().chain(shift.clone()).reduce(|a, b| a.binary(BinaryOp::Add, b))?;
            epilogue = less_product(epilogue, zero, read(&mut inputs, input_sums));
        }
        if let (Some(zero), Some(weight_sums)) = (&input_zero, &weight_sums) {
            epilogue = less_product(
                epilogue,
                read(&mut inputs, slab(zero)),
                read(&mut inputs, weight_sums.clone()),
            );
        }
        let sums = sums.as_ref().map_or_else(|| slab(&given.output), |sums| sums.part(0, 0, count));
        all.extend(product::launches(recipe, &in_integers(inputs, sums.clone(), epilogue))?);
        if !is_direct {
            let extra = |input: &Located| {
                if input.operand.role == Role::Extra { slab(input) } else { input.clone() }
            };
            let tensors = Tensors {
                inputs: given.inputs.iter().map(extra).collect(),
                output: slab(&given.output),
                ..given.clone()
            };
            all.push(product::map(recipe, &tensors.finishing(sums))?);
        }
    }
    Some(all)
}

/// A zero point, with the output's rank. Its two axes are the output's from `first_axis` on.
fn zero_point(
    recipe: &Recipe<'_>,
    given: &Tensors<'_>,
    role: Role,
    first_axis: usize,
) -> Option<Located> {
    let (index, zero) = recipe.problem.find_input(role)?;
    let rank = given.output.operand.shape().len();
    let (mut shape, mut strides) = (vec![1; rank], vec![0; rank]);
    shape[first_axis..][..2].copy_from_slice(zero.shape());
    strides[first_axis..][..2].copy_from_slice(zero.layout.strides());
    let layout = Layout::new(&shape, &strides).expect("it has the same elements");
    Some(Located { operand: Operand { layout, ..zero.clone() }, ..given.inputs[index] })
}

/// Adds an input, and returns the expression that reads it.
fn read(inputs: &mut Vec<Located>, input: Located) -> Expr {
    inputs.push(input);
    Expr::Input(inputs.len() - 1)
}

fn less_product(from: Expr, left: Expr, right: Expr) -> Expr {
    less(from, left.binary(BinaryOp::Mul, right))
}

fn less(from: Expr, value: Expr) -> Expr {
    from.binary(BinaryOp::Add, value.unary(UnaryOp::Neg))
}
