//! An expression, compiled into calls of strip loops.

use wootz_core::tensor::{MAX_INPUTS, MAX_SCALARS, Types};
use wootz_core::{Activation, BinaryOp, DType, Expr, Scalar, UnaryOp};

use super::activation::{Curve, curve};
use super::operators::{Blend, Scale, Value, scaling, to_value, unary};
use super::{Binary, Convert, Number, binary, converter, gather, with_number};
use crate::Isa;

/// The bytes of one temporary. A handful of them and the operands share the first-level cache.
const TEMPORARY: usize = 2048;

/// An [`Expr`] for strips of given types.
pub(crate) struct Program {
    root: Node,
    temporaries: usize,
    /// Roughly what the operators take for one element.
    nanoseconds: f64,
    /// The bytes of one value between a load and a store.
    value_size: usize,
    result: DType,
    store: Convert,
    stores_unchanged: bool,
    /// Whether an element of the result's type survives a load and a store.
    keeps_results: bool,
    scale: Scale,
    blend: Blend,
    from_scalar: fn(Scalar) -> Value,
}

enum Node {
    Input { index: usize, dtype: DType, load: Option<Convert> },
    Accumulator,
    Constant(Value),
    Scaled(usize, Box<Self>),
    Unary(Convert, Box<Self>),
    Curve(Curve, [f64; 3], Box<Self>),
    Slope(Curve, [f64; 3], Box<[Self; 2]>),
    Binary { join: Binary, is_sum: bool, operands: Box<[Self; 2]> },
}

/// A program with the scalars of one run.
pub(crate) struct Bound<'a> {
    program: &'a Program,
    factors: [Factor; MAX_SCALARS],
    /// One bit for each input that is read, and then one for the accumulator.
    read: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Factor {
    Zero,
    One,
    Other(Value),
}

/// The strips of one step through an expression.
struct Strips<'a> {
    inputs: &'a [*const u8; MAX_INPUTS],
    accumulator: *const u8,
    start: usize,
    count: usize,
}

impl Node {
    fn compile(isa: Isa, expr: &Expr, types: &Types) -> Self {
        let (arithmetic, inner) = (types.arithmetic, |expr| Self::compile(isa, expr, types));
        let curve = |function: &Activation, slope| curve(isa, arithmetic, *function, slope);
        match expr {
            &Expr::Input(index) => {
                let (dtype, wanted) = (types.inputs[index], arithmetic.dtype());
                let load = (!same_bits(dtype, wanted)).then(|| converter(isa, dtype, wanted));
                Self::Input { index, dtype, load }
            }
            Expr::Accumulator => Self::Accumulator,
            &Expr::Constant(bits) => Self::Constant(
                with_number!(arithmetic, T => to_value(T::from_constant(f64::from_bits(bits)))),
            ),
            Expr::Scaled(index, value) => Self::Scaled(*index, Box::new(inner(value))),
            Expr::Unary(op, value) => match unary(isa, arithmetic, *op) {
                Some(function) => Self::Unary(function, Box::new(inner(value))),
                None => inner(value),
            },
            Expr::Activate(function, value) => {
                Self::Curve(curve(function, false), function.parameters(), Box::new(inner(value)))
            }
            Expr::ActivationGradient(function, x, dy) => Self::Slope(
                curve(function, true),
                function.parameters(),
                Box::new([inner(x), inner(dy)]),
            ),
            Expr::Binary(op, left, right) => Self::Binary {
                join: binary(isa, arithmetic, *op),
                is_sum: *op == BinaryOp::Add,
                operands: Box::new([inner(left), inner(right)]),
            },
        }
    }

    fn temporaries(&self) -> usize {
        match self {
            Self::Input { .. } | Self::Accumulator | Self::Constant(_) => 1,
            Self::Scaled(_, value) | Self::Unary(_, value) | Self::Curve(.., value) => {
                value.temporaries()
            }
            Self::Slope(.., operands) | Self::Binary { operands, .. } => {
                operands[0].temporaries().max(1 + operands[1].temporaries())
            }
        }
    }
}

fn nanoseconds(expr: &Expr, types: &Types) -> f64 {
    use UnaryOp::{Abs, Ceil, Conj, Exp, Floor, Log, Neg, Rcp, Relu, Sigmoid, Sqrt, Tanh};
    let (own, mut total) = (types.arithmetic.dtype(), 0.0);
    let pass = own.size() as f64 / 128.0;
    expr.visit(&mut |node| {
        total += match node {
            Expr::Input(index) if types.inputs[*index] != own => pass,
            Expr::Binary(BinaryOp::Pow | BinaryOp::Quot | BinaryOp::Rem, ..) => 8.0,
            Expr::Unary(Conj | Neg | Relu | Ceil | Floor, _) | Expr::Binary(..) => pass,
            Expr::Unary(Abs | Rcp | Sqrt, _) if !own.is_complex() => 4.0 * pass,
            Expr::Unary(Exp | Log | Sigmoid | Tanh, _) if own == DType::F32 => 0.5,
            Expr::Activate(..) | Expr::ActivationGradient(..) if own == DType::F32 => 0.5,
            Expr::Unary(..) | Expr::Activate(..) | Expr::ActivationGradient(..) => 8.0,
            _ => 0.0,
        }
    });
    total
}

fn same_bits(a: DType, b: DType) -> bool {
    a == b || a.is_integral() && b.is_integral() && a.size() == 8 && b.size() == 8
}

impl Program {
    /// `expr` belongs to a checked problem of these types. `result` is the output's type or the
    /// arithmetic's.
    pub fn new(isa: Isa, expr: &Expr, types: &Types, result: DType) -> Self {
        let (root, own) = (Node::compile(isa, expr, types), types.arithmetic.dtype());
        let (scale, blend) = scaling(isa, types.arithmetic);
        Self {
            nanoseconds: nanoseconds(expr, types),
            temporaries: root.temporaries(),
            root,
            value_size: own.size(),
            result,
            store: converter(isa, own, result),
            stores_unchanged: same_bits(own, result),
            // A store makes every true `bool` 1, and narrower arithmetic rounds.
            keeps_results: result != DType::Bool
                && if result.is_integral() {
                    own.is_integral()
                } else {
                    result.converts_safely_to(own)
                },
            scale,
            blend,
            from_scalar: with_number!(types.arithmetic, T => |scalar| to_value(T::from_scalar(scalar))),
        }
    }

    /// The scratch bytes that [`Bound::evaluate`] needs: a multiple of a cache line.
    pub fn scratch_size(&self) -> usize {
        self.temporaries * TEMPORARY
    }

    /// Roughly how long one thread takes over `count` elements and `bytes` of operands.
    pub fn nanoseconds(&self, count: usize, bytes: f64) -> f64 {
        const CACHE_BYTES_PER_NANOSECOND: f64 = 40.0;
        count as f64 * self.nanoseconds + bytes / CACHE_BYTES_PER_NANOSECOND
    }

    /// Takes the scalars of a run that has passed `check_arguments`.
    pub fn bind(&self, scalars: &[Scalar]) -> Bound<'_> {
        let mut factors = [Factor::Zero; MAX_SCALARS];
        for (factor, &scalar) in factors.iter_mut().zip(scalars) {
            if scalar.is_one() {
                *factor = Factor::One;
            } else if !scalar.is_zero() {
                *factor = Factor::Other((self.from_scalar)(scalar));
            }
        }
        let mut bound = Bound { program: self, factors, read: 0 };
        bound.read = bound.leaves(&self.root);
        bound
    }
}

impl Bound<'_> {
    /// Whether this input is read: it is in the expression, and not under a zero scalar.
    pub fn reads(&self, input: usize) -> bool {
        self.read >> input & 1 != 0
    }

    /// Whether the accumulator is read. If not, its terms must not be read either.
    pub fn reads_accumulator(&self) -> bool {
        self.reads(MAX_INPUTS)
    }

    /// The bytes of one value of the arithmetic.
    pub fn value_size(&self) -> usize {
        self.program.value_size
    }

    /// The input that the result is a plain copy of, if any.
    pub fn copied_input(&self) -> Option<usize> {
        match *self.skip_ones(&self.program.root) {
            Node::Input { index, dtype, .. } if dtype == self.program.result => {
                self.program.keeps_results.then_some(index)
            }
            _ => None,
        }
    }

    /// The input that the result is a plain multiple of, if any, and the factor. Then the input,
    /// the arithmetic and the result have one type.
    pub fn scaled_input(&self) -> Option<(usize, &Value)> {
        match self.as_product(self.skip_ones(&self.program.root))? {
            (factor, &Node::Input { index, load: None, .. }) if self.program.stores_unchanged => {
                Some((index, factor))
            }
            _ => None,
        }
    }

    /// Whether the result is a plain copy of the accumulator.
    pub fn copies_accumulator(&self) -> bool {
        self.program.stores_unchanged
            && matches!(self.skip_ones(&self.program.root), Node::Accumulator)
    }

    /// Writes `count` results to `to`, from strips that each have their own element type.
    ///
    /// # Safety
    /// The strips that are read, and `to`, hold `count` aligned elements. `to` coincides exactly
    /// with such a strip or does not overlap it. `scratch` has [`Program::scratch_size`] bytes,
    /// aligned to 16.
    pub unsafe fn evaluate(
        &self,
        inputs: &[*const u8; MAX_INPUTS],
        accumulator: *const u8,
        to: *mut u8,
        count: usize,
        scratch: *mut u8,
    ) {
        let program = self.program;
        let mut strips = Strips { inputs, accumulator, start: 0, count: 0 };
        while strips.start < count {
            let longest = TEMPORARY >> program.value_size.trailing_zeros();
            strips.count = longest.min(count - strips.start);
            // SAFETY: this part lies within every strip, and fits in a temporary.
            unsafe {
                let to = to.add(strips.start * program.result.size());
                let place = if program.stores_unchanged { to } else { scratch };
                let values = self.compute(&program.root, &strips, place, scratch);
                if values != to || !program.stores_unchanged {
                    (program.store)(values, to, strips.count);
                }
            }
            strips.start += strips.count;
        }
    }

    fn leaves(&self, node: &Node) -> u32 {
        match node {
            Node::Input { index, .. } => 1 << index,
            Node::Accumulator => 1 << MAX_INPUTS,
            Node::Constant(_) => 0,
            Node::Scaled(index, _) if self.factors[*index] == Factor::Zero => 0,
            Node::Scaled(_, value) | Node::Unary(_, value) | Node::Curve(.., value) => {
                self.leaves(value)
            }
            Node::Slope(.., operands) | Node::Binary { operands, .. } => {
                self.leaves(&operands[0]) | self.leaves(&operands[1])
            }
        }
    }

    fn skip_ones<'n>(&self, mut node: &'n Node) -> &'n Node {
        while let Node::Scaled(index, value) = node
            && self.factors[*index] == Factor::One
        {
            node = value;
        }
        node
    }

    /// The factor and what it scales, if `node` is a real multiplication.
    fn as_product<'n>(&'n self, node: &'n Node) -> Option<(&'n Value, &'n Node)> {
        match node {
            Node::Scaled(index, value) => match &self.factors[*index] {
                Factor::Other(factor) => Some((factor, value)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Returns where the values of `node` are: at `to`, unless they already lie in an operand.
    /// Only the last operation writes to `to`; those before it use the temporaries from `free` on.
    ///
    /// # Safety
    /// As for [`Self::evaluate`].
    unsafe fn compute(
        &self,
        node: &Node,
        strips: &Strips<'_>,
        to: *mut u8,
        free: *mut u8,
    ) -> *const u8 {
        let (program, count) = (self.program, strips.count);
        let size = program.value_size;
        // SAFETY: every strip and temporary holds `count` values, and `Node::temporaries` counts
        // temporaries as they are used here.
        unsafe {
            let operand = |node, place: *mut u8| self.compute(node, strips, place, place);
            let both = |left, right| [operand(left, free), operand(right, free.add(TEMPORARY))];
            match node {
                Node::Input { index, dtype, load } => {
                    let strip = strips.inputs[*index].add(strips.start * dtype.size());
                    let Some(load) = load else { return strip };
                    load(strip, to, count);
                }
                Node::Accumulator => return strips.accumulator.add(strips.start * size),
                Node::Constant(value) => gather(size, value.as_ptr().cast(), 0, to, count),
                Node::Scaled(index, value) => match &self.factors[*index] {
                    Factor::Zero => to.write_bytes(0, count * size),
                    Factor::One => return self.compute(value, strips, to, free),
                    Factor::Other(factor) => {
                        (program.scale)(factor, operand(value, free), to, count)
                    }
                },
                Node::Unary(function, value) => function(operand(value, free), to, count),
                Node::Curve(curve, parameters, value) => {
                    curve(parameters, [operand(value, free); 2], to, count)
                }
                Node::Slope(curve, parameters, operands) => {
                    curve(parameters, both(&operands[0], &operands[1]), to, count)
                }
                Node::Binary { join, is_sum, operands } => {
                    let [left, right] = &**operands;
                    if *is_sum
                        && let Some((alpha, left)) = self.as_product(left)
                        && let Some((beta, right)) = self.as_product(right)
                    {
                        (program.blend)([alpha, beta], both(left, right), to, count);
                    } else {
                        let [left, right] = both(left, right);
                        join(left, right, to, count);
                    }
                }
            }
        }
        to
    }
}
