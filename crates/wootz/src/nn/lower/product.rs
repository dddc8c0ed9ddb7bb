//! Convolutions and matrix products, with their epilogue.

use wootz_core::invalid;
use wootz_core::nn::{Convolution, Direction, Primitive, Role, Window};
use wootz_core::tensor::MAX_INPUTS;

use super::Lowering;
use super::elementwise::quantized;
use super::term::{Term, term, total};
use super::windows::{Slide, entry, spatial};
use crate::nn::recipe::Product;
use crate::steps::Slot;
use crate::steps::views::broadcast_shapes;
use crate::{DType, Error, Result};

/// The sum of a product's terms.
struct Factors {
    kind: Product,
    x: Slot,
    w: Slot,
    /// That of `w` is ready to be broadcast to the output.
    zeros: Option<[Slot; 2]>,
    /// Empty for matrices.
    windows: Vec<Window>,
    /// Of the output.
    shape: Vec<usize>,
}

impl Factors {
    /// A matrix `x` or its gradient as `[.., 1, k]`, which the output's `[.., n, 1]` meets.
    fn rows(x: &Slot) -> Result<Slot> {
        x.unit(x.rank() - 1)
    }

    /// A matrix `w` or its gradient as `[.., n, k]`.
    fn columns(&self, w: &Slot) -> Result<Slot> {
        match self.kind {
            Product::Matmul => w.swapped(w.rank() - 2, w.rank() - 1)?.unit(w.rank() - 2),
            _ => Ok(w.clone()),
        }
    }

    /// A scale or a bias, ready to be broadcast to the output.
    fn spread(&self, name: &str, parameter: &Slot) -> Result<Slot> {
        if self.windows.is_empty() {
            return parameter.broadcast(name, &self.shape).map(|_| parameter.clone());
        }
        parameter.along(name, 1, &self.shape)
    }
}

impl Lowering<'_> {
    pub(super) fn product(&mut self, kind: Product) -> Result<()> {
        let (options, factors) = (self.options, self.factors(kind)?);
        let mut take = |present: bool, name: &str| {
            let given = present.then(|| self.take(name)).transpose()?;
            let spread = given.as_ref().map(|given| factors.spread(name, given)).transpose()?;
            Ok::<_, Error>((given, spread))
        };
        let ((given_scale, scale), (given_bias, bias)) =
            (take(options.scale, "scale")?, take(options.bias, "bias")?);
        let residual = options.residual.then(|| self.take("residual")).transpose()?;
        residual.as_ref().map(|one| one.broadcast("residual", &factors.shape)).transpose()?;
        let linear = total().times(scale.as_ref()).plus(bias.as_ref()).plus(residual.as_ref());
        if !self.is_gradient() {
            return self.finish_product(
                &factors,
                options.activation.into_iter().fold(linear, Term::apply),
            );
        }
        if factors.x.dtype.is_integral() || options.quantized_output {
            return Err(Error::Type("a quantised product has no gradient".into()));
        }

        let mut dy = self.take_dy(&factors.shape)?;
        let dtype = factors.x.dtype;
        if let Some(function) = options.activation {
            let before = self.temporary(dtype, dy.shape(), Some(&dy))?;
            self.multiply(&factors, &before, linear.back(function, &dy))?;
            dy = before;
        }
        let axes = factors.windows.len();
        self.sum_gradient(residual.as_ref(), 0, &dy)?;
        self.sum_gradient(given_bias.as_ref(), axes, &dy)?;
        if let Some(dscale) =
            given_scale.map(|scale| self.gradient_of(&scale)).transpose()?.flatten()
        {
            let terms = self.temporary(dy.wide(), dy.shape(), Some(&dy))?;
            self.multiply(&factors, &terms, total() * &dy)?;
            self.sum(&dscale.trailing(axes)?, &terms)?;
        }
        if scale.is_some() || dy.dtype != dtype {
            let scaled = self.temporary(dtype, dy.shape(), Some(&dy))?;
            self.set(&scaled, term(&dy).times(scale.as_ref()))?;
            dy = scaled;
        }
        self.factors_gradients(&factors, &dy)
    }

    fn factors(&mut self, kind: Product) -> Result<Factors> {
        let (options, x, w) = (self.options, self.take("input")?, self.take("weight")?);
        let misfit = || {
            invalid!(
                "an input of shape {:?} does not suit a weight of shape {:?}",
                x.shape(),
                w.shape()
            )
        };
        let mut windows = Vec::new();
        let shape = match (kind, x.shape(), w.shape()) {
            (Product::Linear, [rows @ .., k], [n, depth]) if k == depth => [rows, &[*n]].concat(),
            (Product::Matmul, [left @ .., m, k], [right @ .., depth, n]) if k == depth => {
                [broadcast_shapes(left, right)?, vec![*m, *n]].concat()
            }
            (Product::Convolution | Product::Transposed, _, &[first, each, ref taps @ ..]) => {
                let (([n, channels], inputs), groups) = (spatial(&x)?, options.groups.unwrap_or(1));
                w.grouped(0, groups)?;
                let all = each.saturating_mul(groups);
                let (read, written) =
                    if kind == Product::Transposed { (first, all) } else { (all, first) };
                if read != channels || taps.len() != inputs.len() {
                    return Err(invalid!("{}, with groups = {groups}", misfit()));
                }
                let mut shape = vec![n, written];
                for (axis, (&extent, &taps)) in inputs.iter().zip(taps).enumerate() {
                    let slide = Slide::new(options, [axis, inputs.len()], taps, 1)?;
                    let more =
                        entry("output padding", &options.output_padding, axis, inputs.len())?;
                    shape.push(match kind {
                        Product::Transposed => {
                            slide.transposed_outputs(extent, more.unwrap_or(0))?
                        }
                        _ => slide.outputs(extent, false)?,
                    });
                    windows.push(slide.window);
                }
                shape
            }
            _ => return Err(misfit()),
        };
        let is_byte = |factor: &Slot| matches!(factor.dtype, DType::U8 | DType::I8);
        let is_quantized = is_byte(&x) && is_byte(&w) && kind != Product::Transposed;
        if !is_quantized && (!x.dtype.is_float() || x.dtype != w.dtype || options.zero_points) {
            let points = if options.zero_points { " with zero points" } else { "" };
            let name = self.recipe.name();
            return Err(Error::Type(format!(
                "this {name} cannot take {} and {}{points}",
                x.dtype, w.dtype
            )));
        }
        let mut zeros = None;
        if options.zero_points {
            let channels = if windows.is_empty() { shape.len() - 1 } else { 1 };
            let mut zero = |name, axis| self.take(name)?.along(name, axis, &shape);
            zeros = Some([
                zero("input's zero point", channels)?,
                zero("weight's zero point", channels)?,
            ]);
        }
        if zeros.as_ref().is_some_and(|[x_zero, _]| x_zero.rank() > 0) {
            return Err(invalid!("the input's zero point must be one number"));
        }
        Ok(Factors { kind, x, w, zeros, windows, shape })
    }

    /// Settles the output's type, and computes `value` into it.
    fn finish_product(&mut self, factors: &Factors, mut value: Term) -> Result<()> {
        let Factors { x, shape, .. } = factors;
        let floats = value.slots.iter().map(|slot| slot.dtype).filter(|dtype| dtype.is_float());
        let needs_float = self.options.activation.map(|_| DType::F32);
        let mut dtype = match floats.reduce(DType::promote).or(needs_float) {
            _ if x.dtype.is_float() => x.dtype,
            float => float.unwrap_or(DType::I32),
        };
        let mut is_summed = false;
        if self.options.quantized_output {
            let scale = factors.spread("output's scale", &self.take_float("output's scale")?)?;
            let zero = factors.spread("output's zero point", &self.take("output's zero point")?)?;
            is_summed = self.taken > MAX_INPUTS;
            if is_summed {
                let unrounded = self.temporary(dtype.promote(DType::F32), shape, Some(x))?;
                self.multiply(factors, &unrounded, value)?;
                value = term(&unrounded);
            }
            (dtype, value) = (zero.dtype, quantized(value, &scale, &zero)?);
        }
        let like = Some(x).filter(|_| !factors.windows.is_empty());
        let y = self.output(self.options.output_dtype.unwrap_or(dtype), shape, like)?;
        if is_summed { self.set(&y, value) } else { self.multiply(factors, &y, value) }
    }

    fn multiply(&mut self, factors: &Factors, y: &Slot, epilogue: Term) -> Result<()> {
        let Factors { x, w, shape, windows, .. } = factors;
        if windows.is_empty() && x.dtype.is_float() && !self.options.packed {
            return self.affine(y, x, &factors.columns(w)?, epilogue);
        }
        let epilogue = epilogue.with_views(|slot| slot.broadcast("epilogue's operand", shape))?;
        if windows.is_empty() {
            return self.multiply_as_convolution(factors, y, epilogue);
        }
        let groups = self.options.groups.unwrap_or(1);
        let epilogue = epilogue.with_views(|slot| slot.grouped(1, groups))?;
        let (x, w, y) = (x.grouped(1, groups)?, w.grouped(0, groups)?, y.grouped(1, groups)?);
        let direction =
            if factors.kind == Product::Transposed { Direction::Data } else { Direction::Forward };
        self.convolve(factors, direction, [&x, &w, &y], epilogue)
    }

    /// Matrices as a convolution over no axes, whose groups are the batches that `w` varies over.
    fn multiply_as_convolution(
        &mut self,
        factors: &Factors,
        y: &Slot,
        epilogue: Term,
    ) -> Result<()> {
        let (x, w) = (Factors::rows(&factors.x)?, factors.columns(&factors.w)?);
        let (leading, n, k) =
            (&y.shape()[..y.rank() - 1], w.shape()[w.rank() - 2], w.shape()[w.rank() - 1]);
        let shared = w.shape()[..w.rank() - 2].iter().rev().chain(std::iter::repeat(&1));
        let shared = shared.take(leading.len()).take_while(|&&extent| extent == 1).count();
        let (batches, rows) = leading.split_at(leading.len() - shared);
        let [g, m] = [batches, rows].map(|extents| extents.iter().product());
        let w = w.broadcast("weight", &[batches, &vec![1; shared], &[n, k]].concat())?;
        let w =
            if self.options.packed { w.viewed(&[g, n, k]) } else { self.read_as(&w, &[g, n, k]) }?;
        let x = x.broadcast("input", &[leading, &[1, k]].concat())?;
        let x = self.read_as(&x, &[g, m, k])?.swapped(0, 1)?;
        let epilogue = epilogue.with_views(|slot| self.read_as(slot, &[g, m, n])?.swapped(0, 1))?;
        let y = self.write_as(y, &[g, m, n])?.swapped(0, 1)?;
        self.convolve(factors, Direction::Forward, [&x, &w, &y], epilogue)
    }

    /// The operands have an axis for the groups, and are in the order that `direction` has them.
    fn convolve(
        &mut self,
        factors: &Factors,
        direction: Direction,
        [a, b, output]: [&Slot; 3],
        epilogue: Term,
    ) -> Result<()> {
        let [first, second, result] = match direction {
            Direction::Forward => [Role::X, Role::W, Role::Y],
            Direction::Data => [Role::DY, Role::W, Role::DX],
            Direction::Weights => [Role::X, Role::DY, Role::DW],
        };
        let mut inputs = vec![(first, a.clone()), (second, b.clone())];
        if let Some([x_zero, w_zero]) = &factors.zeros {
            let mut w_zero = w_zero.viewed(&[w_zero.layout.len()])?;
            if !factors.windows.is_empty() && w_zero.layout.len() != 1 {
                w_zero = w_zero.grouped(0, b.shape()[0])?;
            }
            inputs.push((Role::XZero, x_zero.broadcast("zero point", &a.shape()[..2])?));
            inputs.push((Role::WZero, w_zero.broadcast("zero point", &b.shape()[..2])?));
        }
        let convolution = Convolution {
            direction,
            windows: factors.windows.clone(),
            epilogue: epilogue.numbered_from(inputs.len()),
            precision: self.options.precision,
            packed: self.options.packed,
        };
        inputs.extend(epilogue.slots.into_iter().map(|slot| (Role::Extra, slot)));
        let inputs = Vec::from_iter(inputs.iter().map(|(role, slot)| (*role, Some(slot))));
        self.primitive(Primitive::Convolution(convolution), &inputs, &[(result, Some(output))])
    }

    fn factors_gradients(&mut self, factors: &Factors, dy: &Slot) -> Result<()> {
        let Factors { x, w, .. } = factors;
        let (dx, dw) = (self.gradient_of(x)?, self.gradient_of(w)?);
        if factors.windows.is_empty() {
            let dy = dy.trailing(1)?;
            if let Some(dx) = dx {
                self.contract(&Factors::rows(&dx)?, [&dy, &factors.columns(w)?], total())?;
            }
            let Some(dw) = dw else { return Ok(()) };
            return self.contract(&factors.columns(&dw)?, [&dy, &Factors::rows(x)?], total());
        }
        let groups = self.options.groups.unwrap_or(1);
        let (x, w, dy) = (x.grouped(1, groups)?, w.grouped(0, groups)?, dy.grouped(1, groups)?);
        let (back, [wide, narrow]) = match factors.kind {
            Product::Transposed => (Direction::Forward, [&dy, &x]),
            _ => (Direction::Data, [&x, &dy]),
        };
        if let Some(dx) = dx {
            self.convolve(factors, back, [&dy, &w, &dx.grouped(1, groups)?], total())?;
        }
        let Some(dw) = dw else { return Ok(()) };
        self.convolve(factors, Direction::Weights, [wide, narrow, &dw.grouped(0, groups)?], total())
    }
}
