//! Real and complex arithmetic in `f64`, with a running bound on a correct device's error.
//!
//! The bound is zero where every order of evaluation is exact, so the same code demands equality
//! on small integers and applies the textbook bound to everything else.

use num_complex::{Complex, Complex64};
use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{Activation, BinaryOp, DType, Precision, ReduceOp, UnaryOp};

use crate::activation;
use crate::algebra::{Algebra, holds};
use crate::number::{Number, whole_number_limit};

/// A library function may be off by this many roundings in its result (4 ulps)...
const LIBRARY_ROUNDINGS: f64 = 8.0;
/// ...for an argument that is off by this many.
const ARGUMENT_ROUNDINGS: f64 = 2.0;
/// A division may be a product with a rounded reciprocal of a rounded divisor.
const DIVISION_ROUNDINGS: f64 = 4.0;
/// An activation may be several library functions and the arithmetic between them.
const ACTIVATION_ROUNDINGS: f64 = 24.0;

/// A value, and how far from it a correct device may be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) value: Complex64,
    /// Infinite where anything may come out: beside a pole, a branch cut or an overflow.
    pub(crate) error: f64,
}

impl Estimate {
    fn exact(value: impl Into<Complex64>) -> Self {
        Self { value: value.into(), error: 0.0 }
    }

    #[inline]
    fn is_whole(self) -> bool {
        let whole = |part: f64| part == part as i64 as f64;
        self.error == 0.0 && whole(self.value.re) && (self.value.im == 0.0 || whole(self.value.im))
    }

    #[inline]
    fn magnitude(self) -> f64 {
        if self.value.im == 0.0 { self.value.re.abs() } else { self.value.norm_sqr().sqrt() }
    }
}

/// The rounding of one problem's arithmetic.
pub(crate) struct Floats {
    complex: bool,
    single: bool,
    /// The relative error of one operation, the reference's own included.
    pub(crate) unit: f64,
    /// The same for an addition in a fold, which tensor cores truncate.
    fold_unit: f64,
    /// The relative error of rounding a contraction's factor.
    factor_unit: f64,
    /// A factor below this is subnormal, and may be flushed to zero.
    smallest_factor: f64,
    pub(crate) smallest: f64,
    largest: f64,
    whole_limit: f64,
}

impl Floats {
    pub(crate) fn new(problem: &TensorProblem) -> Self {
        let stored = Vec::from_iter(problem.inputs().iter().take(2).map(|input| input.dtype));
        let contracts = matches!(problem.formula(), Formula::Contract { .. });
        Self::of(problem.arithmetic().dtype(), problem.precision(), &stored, contracts)
    }

    /// For arithmetic in `dtype` on operands of the `stored` types.
    pub(crate) fn of(
        dtype: DType,
        precision: Precision,
        stored: &[DType],
        contracts: bool,
    ) -> Self {
        let single = matches!(dtype, DType::F32 | DType::C64);
        let whole_limit = whole_number_limit(dtype);
        // A complex product is off by up to 2√2 real roundings.
        let unit =
            (1.0 / whole_limit + f64::EPSILON / 2.0) * if dtype.is_complex() { 3.0 } else { 1.0 };
        let factor_unit = match precision {
            // tf32's 11 bits may be cut off rather than rounded.
            Precision::Tf32 => 2_f64.powi(-10),
            // The second part keeps 11 bits too, and the product of two second parts is left out.
            Precision::Tf32x3 => 2_f64.powi(-21),
            Precision::F16 => 2_f64.powi(-11),
            Precision::Bf16 => 2_f64.powi(-8),
            _ => 0.0,
        };
        let reads = |dtype| stored.contains(&dtype);
        let in_f16 = single && (precision == Precision::F16 || reads(DType::F16));
        let on_tensor_cores = contracts && (factor_unit > 0.0 || in_f16 || reads(DType::Bf16));
        Self {
            complex: dtype.is_complex(),
            single,
            unit,
            fold_unit: if on_tensor_cores { 2.0 * unit } else { unit },
            factor_unit,
            smallest_factor: if in_f16 { 2_f64.powi(-14) } else { 0.0 },
            smallest: if single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE },
            largest: if single { f32::MAX.into() } else { f64::MAX },
            whole_limit,
        }
    }

    /// `value`, which inherits an error from its operands and is then rounded so many times.
    #[inline]
    fn rounded(&self, value: Complex64, inherited: f64, roundings: f64) -> Estimate {
        let reach = Estimate::exact(value).magnitude() + inherited;
        let error = if reach < self.largest {
            inherited + roundings * self.unit * reach + self.smallest
        } else if !self.complex && !value.re.is_finite() && inherited == 0.0 {
            0.0
        } else {
            f64::INFINITY
        };
        Estimate { value, error }
    }

    #[inline]
    fn sum_or_product(&self, value: Complex64, inherited: f64, of: [Estimate; 2]) -> Estimate {
        let exact = Estimate::exact(value);
        if of[0].is_whole() && of[1].is_whole() && exact.magnitude() <= self.whole_limit {
            exact
        } else {
            self.rounded(value, inherited, 1.0)
        }
    }

    #[inline]
    fn multiply(&self, x: Estimate, y: Estimate) -> Estimate {
        let value = if self.complex { x.value * y.value } else { (x.value.re * y.value.re).into() };
        let inherited = if x.error + y.error == 0.0 {
            0.0
        } else {
            x.magnitude() * y.error + y.magnitude() * x.error + x.error * y.error
        };
        self.sum_or_product(value, inherited, [x, y])
    }

    fn divide(&self, x: Estimate, y: Estimate) -> Estimate {
        let value = if self.complex { x.value / y.value } else { (x.value.re / y.value.re).into() };
        // Even an exact zero is a pole: its sign depends on the order of a sum.
        let clearance = y.magnitude() - y.error;
        if clearance <= 0.0 {
            return Estimate { value, error: f64::INFINITY };
        }
        let inherited = if x.error + y.error == 0.0 {
            0.0
        } else {
            (x.error + value.norm() * y.error) / clearance
        };
        self.rounded(value, inherited, DIVISION_ROUNDINGS)
    }

    #[inline]
    fn factor(&self, x: Estimate) -> Estimate {
        if self.factor_unit + self.smallest_factor == 0.0
            || x.is_whole() && x.magnitude() * self.factor_unit <= 1.0
        {
            return x;
        }
        let flushed =
            |part: f64| if part.abs() < self.smallest_factor { part.abs() + x.error } else { 0.0 };
        let rounding = (x.magnitude() + x.error) * self.factor_unit;
        Estimate { error: x.error + rounding + flushed(x.value.re) + flushed(x.value.im), ..x }
    }

    fn real_function(&self, op: UnaryOp, x: Estimate) -> Estimate {
        let exactly_rounded = matches!(op, UnaryOp::Ceil | UnaryOp::Floor);
        let (at, value) = (x.value.re, real_function(op, x.value.re));
        let slack = if exactly_rounded || !at.is_finite() { 0.0 } else { at.abs() * self.unit };
        let radius = x.error + ARGUMENT_ROUNDINGS * slack;
        let ends = [at - radius, at + radius].map(|end| real_function(op, end));
        let inherited = match op {
            _ if radius == 0.0 => 0.0,
            _ if radius.is_infinite() || ends[0].is_nan() != ends[1].is_nan() => f64::INFINITY,
            _ if value.is_nan() => 0.0,
            UnaryOp::Sin | UnaryOp::Cos => radius,
            UnaryOp::Tan if radius > 1.0 || ends[0] > ends[1] => f64::INFINITY,
            _ if ends[0].is_nan() => f64::INFINITY,
            _ => (ends[0] - value).abs().max((ends[1] - value).abs()),
        };
        if exactly_rounded {
            return Estimate { value: value.into(), error: inherited };
        }
        self.rounded(value.into(), inherited, LIBRARY_ROUNDINGS)
    }

    /// An operator with jumps, whose result is unknown if an operand's error may cross one.
    fn jumping(&self, op: BinaryOp, x: Estimate, y: Estimate) -> Estimate {
        let (a, b, doubt) = (x.value.re, y.value.re, x.error + y.error);
        let is_clear = |gap: f64, doubt: f64| doubt == 0.0 || gap.abs() > doubt;
        let (result, is_known) = match op {
            // As in a division, an exact zero's sign depends on the order of a sum.
            BinaryOp::Pow if a == 0.0 && b < 0.0 => (Estimate::exact(a.powf(b)), false),
            BinaryOp::Pow => (self.rounded(a.powf(b).into(), 0.0, LIBRARY_ROUNDINGS), doubt == 0.0),
            BinaryOp::Rem => (Estimate::exact(a % b), doubt == 0.0),
            BinaryOp::Mask if a == 0.0 => (Estimate::exact(-0.0), x.error == 0.0),
            BinaryOp::Mask => (y, is_clear(a, x.error)),
            _ if op.is_comparison() => {
                (Estimate::exact(f64::from(holds(op, a, b))), is_clear(a - b, doubt))
            }
            _ => unreachable!("the reference does not know {op}"),
        };
        if is_known { result } else { Estimate { error: f64::INFINITY, ..result } }
    }

    /// An activation's value or slope. Its range over the argument's error is found from samples,
    /// which are enough only for a short interval.
    fn curve(&self, function: Activation, wants_slope: bool, x: Estimate) -> Estimate {
        let held = |one: f64| if self.single { f64::from(one as f32) } else { one };
        let parameters = function.parameters().map(held);
        let of = |x| activation::value_and_slope(function, parameters, x)[usize::from(wants_slope)];
        let (at, value) = (x.value.re, of(x.value.re));
        let is_sharp = activation::is_piecewise(function) || !at.is_finite();
        let slack = if is_sharp { 0.0 } else { 2.0 * ARGUMENT_ROUNDINGS * self.unit * at.abs() };
        let radius = x.error + slack;
        let distance = |step: f64| match of(at + step * radius) {
            other if other == value || other.is_nan() && value.is_nan() => 0.0,
            other if other.is_nan() || value.is_nan() => f64::INFINITY,
            other => (other - value).abs(),
        };
        let has_pole =
            matches!(function, Activation::Log | Activation::Sqrt) && at.abs() <= x.error;
        if x.error > 0.25 || has_pole {
            return Estimate { value: value.into(), error: f64::INFINITY };
        }
        let mut inherited =
            1.25 * [-1.0, -0.5, 0.5, 1.0].map(distance).into_iter().fold(0.0, f64::max);
        if value.is_finite() {
            inherited +=
                ACTIVATION_ROUNDINGS * self.unit * activation::cancelled(function, wants_slope, at);
        }
        self.rounded(value.into(), inherited, ACTIVATION_ROUNDINGS)
    }

    fn complex_function(&self, op: UnaryOp, x: Estimate) -> Estimate {
        let radius = x.error + ARGUMENT_ROUNDINGS * self.unit * x.magnitude();
        let clearance = x.magnitude() - radius;
        let on_the_cut = clearance <= 0.0 || x.value.re < 0.0 && x.value.im.abs() <= radius;
        let (value, inherited) = match op {
            UnaryOp::Abs => (x.value.norm().into(), x.error),
            UnaryOp::Exp => (x.value.exp(), x.value.re.exp() * radius.exp_m1()),
            UnaryOp::Sqrt if on_the_cut => (x.value.sqrt(), 2.0 * (x.magnitude() + radius).sqrt()),
            UnaryOp::Sqrt => (x.value.sqrt(), radius / clearance.sqrt()),
            UnaryOp::Log if on_the_cut => (x.value.ln(), f64::INFINITY),
            UnaryOp::Log => (x.value.ln(), radius / clearance),
            _ => unreachable!("a checked problem has no {op} of complex numbers"),
        };
        self.rounded(value, inherited, LIBRARY_ROUNDINGS)
    }

    /// The count and the sum. The bound holds for any order of additions.
    fn sum(&self, terms: impl Iterator<Item = Estimate>) -> (f64, Estimate) {
        let (mut count, mut value) = (0.0, Complex64::ZERO);
        let (mut magnitudes, mut inherited, mut whole) = (0.0, 0.0, true);
        for term in terms {
            count += 1.0;
            value += term.value;
            magnitudes += term.magnitude();
            inherited += term.error;
            whole = whole && term.is_whole();
        }
        if whole && magnitudes <= self.whole_limit {
            return (count, Estimate::exact(value));
        }
        if !magnitudes.is_finite() && inherited.is_finite() {
            return (count, self.rounded(value, 0.0, 0.0));
        }
        let rounding = (count * self.fold_unit).exp_m1() * (magnitudes + inherited);
        (count, self.rounded(value, inherited + rounding + count * self.smallest, 0.0))
    }

    /// A sum of products of real numbers, much faster than a fold of `product`s.
    pub(crate) fn dot(&self, factors: impl Iterator<Item = [f64; 2]>) -> Estimate {
        let (mut count, mut value, mut magnitudes, mut flushed) = (0.0, 0.0, 0.0, 0.0);
        let mut whole = true;
        factors.for_each(|[x, y]| {
            count += 1.0;
            value += x * y;
            magnitudes += (x * y).abs();
            if x.abs().min(y.abs()) < self.smallest_factor {
                flushed += (x * y).abs();
            }
            let survives = |x: f64| x == x as i64 as f64 && x.abs() * self.factor_unit <= 1.0;
            whole = whole && survives(x) && survives(y);
        });
        if whole && magnitudes <= self.whole_limit || !value.is_finite() {
            return Estimate::exact(value);
        }
        // Each factor may be rounded as it is loaded and again for the multiplier.
        let growth = count * self.fold_unit + 3.0 * self.unit + 2.0 * self.factor_unit;
        let error = growth.exp_m1() * magnitudes + flushed + count * self.smallest;
        self.rounded(value.into(), error, 0.0)
    }

    fn product_of(&self, terms: impl Iterator<Item = Estimate>) -> Estimate {
        let (mut count, mut product, mut peak) = (0.0, Estimate::exact(1.0), 1.0);
        for term in terms {
            count += 1.0;
            product = self.multiply(product, term);
            peak *= (term.magnitude() + term.error).max(1.0);
        }
        // In another order a partial product may reach `peak`, or underflow and then grow by it.
        if peak >= self.largest / 2.0 {
            product.error = f64::INFINITY;
        } else if product.error > 0.0 {
            product.error += count * (self.smallest * peak + self.unit * product.magnitude());
        }
        product
    }
}

fn real_function(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Exp => x.exp(),
        UnaryOp::Log => x.ln(),
        UnaryOp::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        UnaryOp::Sin => x.sin(),
        UnaryOp::Cos => x.cos(),
        UnaryOp::Tan => x.tan(),
        UnaryOp::Sinh => x.sinh(),
        UnaryOp::Cosh => x.cosh(),
        UnaryOp::Tanh => x.tanh(),
        UnaryOp::Asin => x.asin(),
        UnaryOp::Acos => x.acos(),
        UnaryOp::Atan => x.atan(),
        UnaryOp::Asinh => x.asinh(),
        UnaryOp::Acosh => x.acosh(),
        UnaryOp::Atanh => x.atanh(),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Expm1 => x.exp_m1(),
        UnaryOp::Log1p => x.ln_1p(),
        _ => unreachable!("the reference does not know {op}"),
    }
}

/// The lesser or the greater, with NaN winning and -0 below +0.
fn extreme(greater: bool, x: Estimate, y: Estimate) -> Estimate {
    let (a, b) = (x.value.re, y.value.re);
    let first = a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_gt() == greater;
    Estimate { value: if first { x.value } else { y.value }, error: x.error.max(y.error) }
}

impl Algebra for Floats {
    type Value = Estimate;

    fn load(&self, number: Number) -> Estimate {
        let value = number.to_complex();
        let survives = |part: f64| !self.single || f64::from(part as f32) == part;
        if survives(value.re) && survives(value.im) {
            Estimate::exact(value)
        } else {
            self.rounded(value, 0.0, 1.0)
        }
    }

    fn unary(&self, op: UnaryOp, x: Estimate) -> Estimate {
        match op {
            UnaryOp::Identity => x,
            UnaryOp::Conj => Estimate { value: x.value.conj(), ..x },
            UnaryOp::Neg => Estimate { value: -x.value, ..x },
            UnaryOp::Rcp => self.divide(Estimate::exact(1.0), x),
            _ if self.complex => self.complex_function(op, x),
            UnaryOp::Abs => Estimate { value: x.value.re.abs().into(), ..x },
            UnaryOp::Relu => extreme(true, x, Estimate::exact(0.0)),
            _ => self.real_function(op, x),
        }
    }

    fn binary(&self, op: BinaryOp, x: Estimate, y: Estimate) -> Estimate {
        match op {
            BinaryOp::Add => self.sum_or_product(x.value + y.value, x.error + y.error, [x, y]),
            BinaryOp::Mul => self.multiply(x, y),
            BinaryOp::Div => self.divide(x, y),
            BinaryOp::Min | BinaryOp::Max => extreme(op == BinaryOp::Max, x, y),
            BinaryOp::Sub => self.binary(BinaryOp::Add, x, self.unary(UnaryOp::Neg, y)),
            _ => self.jumping(op, x, y),
        }
    }

    fn activation(&self, function: Activation, x: Estimate, dy: Option<Estimate>) -> Estimate {
        let curve = self.curve(function, dy.is_some(), x);
        match dy {
            None => curve,
            Some(_) if curve.value.re == 0.0 && curve.error <= self.smallest => {
                Estimate::exact(0.0)
            }
            Some(dy) if curve.error.is_infinite() || dy.error.is_infinite() => {
                Estimate { value: curve.value * dy.value, error: f64::INFINITY }
            }
            Some(dy) => self.multiply(curve, dy),
        }
    }

    #[inline]
    fn product(&self, x: Estimate, y: Estimate) -> Estimate {
        self.multiply(self.factor(x), self.factor(y))
    }

    fn fold(&self, op: ReduceOp, terms: impl Iterator<Item = Estimate>) -> Estimate {
        match op {
            ReduceOp::Sum => self.sum(terms).1,
            ReduceOp::Mean => match self.sum(terms) {
                (0.0, _) => self.rounded(Complex64::ZERO / 0.0, 0.0, 0.0),
                (count, sum) => self.divide(sum, Estimate::exact(count)),
            },
            ReduceOp::Prod => self.product_of(terms),
            ReduceOp::Min | ReduceOp::Max => terms
                .reduce(|best, term| extreme(op == ReduceOp::Max, best, term))
                .expect("a checked problem has no empty min or max"),
            _ => unreachable!("the reference does not know {op}"),
        }
    }

    fn inexact(&self, estimate: Estimate) -> Estimate {
        self.rounded(estimate.value, estimate.error, 1.0)
    }

    fn number(&self, estimate: Estimate) -> Number {
        Number::Float(estimate.value)
    }

    fn whole(&self, estimate: Estimate) -> Option<Complex<i64>> {
        let Complex { re, im } = estimate.value;
        estimate.is_whole().then_some(Complex::new(re as i64, im as i64))
    }

    fn accepts(&self, Estimate { value, error }: Estimate, dtype: DType, actual: Number) -> bool {
        if error.is_infinite() || dtype == DType::Bool && error > 0.0 && value.re.abs() <= error {
            return true;
        }
        // A store is monotonic, so its result lies between those for the bound's two ends.
        let stored = |shift: f64| {
            Number::Float(value + Complex64::new(shift, shift)).stored_as(dtype).to_complex()
        };
        let (low, high, actual) = (stored(-error), stored(error), actual.to_complex());
        let between = |low: f64, part: f64, high: f64| {
            if low.is_nan() { part.is_nan() } else { low <= part && part <= high }
        };
        between(low.re, actual.re, high.re) && between(low.im, actual.im, high.im)
    }

    fn describe(&self, estimate: Estimate, dtype: DType) -> String {
        if estimate.error == 0.0 {
            format!("exactly {}", self.number(estimate).stored_as(dtype))
        } else {
            format!("within {:.2e} of {}", estimate.error, self.number(estimate))
        }
    }
}
