//! The data and scalars that a plan is tried on.
//!
//! An input repeats a short random table along its memory. The device fills it by copying, and
//! the reference reads the table, so neither cost grows with a huge operand on the host.

use std::fmt;

use fastrand::Rng;
use num_complex::Complex64;
use wootz_core::tensor::{Formula, TensorProblem};
use wootz_core::{BinaryOp, DType, Expr, ReduceOp, Scalar, UnaryOp};

use crate::evaluate::inputs_read;
use crate::number::{Number, whole_number_limit};

/// The longest table. A prime, so that no tile or stride lines up with it.
pub(super) const PERIOD: usize = 16_381;

/// The largest small integer, in data and in scalars.
const SMALL: i32 = 3;

/// The parts of verification.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Small whole numbers, on which results must be equal.
    Exact,
    /// The same with a few NaNs, infinities and negative zeros, which must reach just the results
    /// that they take part in.
    Special,
    /// Numbers that use all their bits, on which each result has a bound.
    Rounded,
}

/// One set of arguments.
pub(super) struct Round {
    pub(super) part: Part,
    pub(super) scalars: Vec<Scalar>,
    /// The input that is also the output.
    pub(super) in_place: Option<usize>,
    /// Each input's elements from its lowest address on; empty if the run must not read it.
    pub(super) tables: Vec<Vec<u8>>,
}

impl Round {
    /// With `projected`, exact results are kept small enough for the output type to hold them.
    pub(super) fn new(
        problem: &TensorProblem,
        part: Part,
        scalars: Vec<Scalar>,
        projected: bool,
        rng: &mut Rng,
    ) -> Self {
        let read = inputs_read(problem, &scalars);
        let table = |index: usize| {
            let input = &problem.inputs()[index];
            let count = if read.contains(&index) { input.layout.span().len() } else { 0 };
            let ordinary = if part == Part::Special { Part::Exact } else { part };
            let distribution = Distribution::choose(problem, index, ordinary, projected);
            let mut bytes = vec![0; count.min(PERIOD) * input.dtype.size()];
            for element in bytes.chunks_exact_mut(input.dtype.size()) {
                distribution.draw(input.dtype, rng).write(input.dtype, element);
            }
            if part == Part::Special && !input.dtype.is_integral() {
                add_special_values(problem, input.dtype, &mut bytes, rng);
            }
            bytes
        };
        let tables = (0..problem.inputs().len()).map(table).collect();
        Self { part, scalars, in_place: None, tables }
    }
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = match self.part {
            Part::Exact => "small integers",
            Part::Special => "small integers and special values",
            Part::Rounded => "random numbers",
        };
        let scalars: Vec<_> = self.scalars.iter().map(Scalar::to_string).collect();
        write!(f, "on {data}, with scalars [{}]", scalars.join(", "))?;
        self.in_place.map_or(Ok(()), |input| write!(f, ", in place over x{input}"))
    }
}

/// So few that most results stay finite. They go first and last too, where padding lies beside them.
fn add_special_values(problem: &TensorProblem, dtype: DType, table: &mut [u8], rng: &mut Rng) {
    let count = table.len() / dtype.size();
    // What a complex infinity gives depends on the order of the real products.
    let values: &[f64] = match problem.arithmetic().dtype().is_complex() {
        true => &[f64::NAN],
        false => &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0],
    };
    for _ in 0..rng.usize(..4).min(count) {
        let (at, value) = ([0, count - 1, rng.usize(..count)][rng.usize(..3)], rng.choice(values));
        let value = *value.expect("there are special values");
        let number =
            Number::Float(Complex64::new(value, if dtype.is_complex() { value } else { 0.0 }));
        number.write(dtype, &mut table[at * dtype.size()..][..dtype.size()]);
    }
}

/// Scalars that are neither zero nor one.
pub(super) fn random_scalars(problem: &TensorProblem, part: Part, rng: &mut Rng) -> Vec<Scalar> {
    let dtype = problem.arithmetic().dtype();
    let mut real = || match part {
        Part::Rounded if !dtype.is_integral() => sign(rng) * (0.5 + rng.f64()),
        _ => sign(rng) * f64::from(rng.i32(2..=SMALL)),
    };
    let scalar = |_| Complex64::new(real(), if dtype.is_complex() { real() } else { 0.0 }).into();
    (0..problem.scalar_count()).map(scalar).collect()
}

fn sign(rng: &mut Rng) -> f64 {
    if rng.bool() { 1.0 } else { -1.0 }
}

#[derive(Clone, Copy)]
enum Distribution {
    /// Whole numbers up to `largest`, of which only the share `density` is not zero.
    Small { largest: i32, density: f64 },
    /// Uniform in an interval.
    Between(f64, f64),
    /// Mostly small, so that the greatest of many stands alone even in a narrow type.
    LongTailed,
    /// For exact products: units, and the share `twos` of twos.
    Units { twos: f64 },
    /// For products that must not overflow in any order: magnitudes within `spread` of one.
    NearOne { spread: f64 },
    /// Any bit pattern, with the bits of `set` set.
    Bits { set: i128 },
}

impl Distribution {
    fn choose(problem: &TensorProblem, input: usize, part: Part, projected: bool) -> Self {
        let (terms, _) = problem.formula().parts();
        let in_terms = terms.iter().any(|term| term.contains(&Expr::Input(input)));
        let fold = match problem.formula() {
            Formula::Reduce { op, .. } if in_terms => *op,
            _ => ReduceOp::Sum,
        };
        let count = problem.term_count().max(1) as f64;
        let integral = |dtype: DType| dtype.is_integral();
        if let Some(domain) = domain(problem, input) {
            return domain;
        }
        match (part, fold) {
            // A product of many even numbers wraps to zero.
            (Part::Rounded, _) if integral(problem.arithmetic().dtype()) => {
                Self::Bits { set: (fold == ReduceOp::Prod).into() }
            }
            (Part::Exact, ReduceOp::Prod) => Self::Units { twos: (3.0 / count).min(0.5) },
            (Part::Rounded, ReduceOp::Prod) => Self::NearOne { spread: (20.0 / count).min(0.5) },
            (Part::Exact, ReduceOp::Sum | ReduceOp::Mean) if in_terms => {
                Self::for_exact_sums(problem, projected)
            }
            (Part::Exact, _) => Self::Small { largest: SMALL, density: 1.0 },
            _ if integral(problem.inputs()[input].dtype) || integral(problem.output().dtype) => {
                Self::Between(-40.0, 40.0)
            }
            (_, ReduceOp::Min | ReduceOp::Max) => Self::LongTailed,
            _ => Self::Between(-1.0, 1.0),
        }
    }

    /// The largest and densest integers whose sums stay exact, in any order and once scaled.
    fn for_exact_sums(problem: &TensorProblem, projected: bool) -> Self {
        let arithmetic = problem.arithmetic().dtype();
        let factors = problem.formula().parts().0.iter().map(|term| term.inputs().len());
        let factors = factors.sum::<usize>().max(1) as f64;
        let parts: f64 = if arithmetic.is_complex() { 2.0 } else { 1.0 };
        let count = problem.term_count() as f64 * parts.powf(factors);
        // The room for a term's mean magnitude, and for its mean square: a sum wanders as the
        // square root of its length, except that whole periods repeat their sum.
        let magnitude = whole_number_limit(arithmetic) / 4.0 / count;
        let square = (whole_number_limit(problem.output().dtype) / 16.0).powi(2)
            / (count * (count / PERIOD as f64).max(1.0));
        if f64::from(SMALL).powf(factors) <= magnitude.min(square.sqrt()) {
            return Self::Small { largest: SMALL, density: 1.0 };
        }
        let room = if projected { magnitude.min(square) } else { magnitude };
        Self::Small { largest: 1, density: room.powf(1.0 / factors) }
    }

    fn draw(self, dtype: DType, rng: &mut Rng) -> Number {
        let unsigned = dtype.is_integral() && !dtype.is_signed_integer();
        let value = match self {
            Self::Bits { set } if dtype == DType::Bool => return Number::Integer(rng.i128(set..2)),
            Self::Bits { set } => return Number::Integer(rng.i128(..) | set),
            Self::Units { .. } if dtype.is_complex() && rng.bool() => Complex64::I * self.real(rng),
            Self::NearOne { .. } if dtype.is_complex() => {
                Complex64::from_polar(self.real(rng), rng.f64() * std::f64::consts::PI)
            }
            Self::Units { .. } => self.real(rng).into(),
            _ if dtype.is_complex() => Complex64::new(self.real(rng), self.real(rng)),
            _ => self.real(rng).into(),
        };
        match self {
            Self::Small { .. } if dtype == DType::Bool => Number::Integer((value.re > 0.0).into()),
            Self::NearOne { .. } if dtype.is_integral() && unsigned => Number::Integer(1),
            Self::NearOne { .. } if dtype.is_integral() => Number::real(value.re.signum()),
            _ if unsigned => Number::real(value.re.abs()),
            _ => Number::Float(value),
        }
    }

    fn real(self, rng: &mut Rng) -> f64 {
        let uniform = rng.f64();
        match self {
            Self::Small { density, .. } if uniform >= density => 0.0,
            Self::Small { largest, .. } => sign(rng) * f64::from(rng.i32(1..=largest)),
            Self::Between(low, high) => low + (high - low) * uniform,
            Self::LongTailed => sign(rng) * (1.0 - uniform).ln(),
            Self::Units { twos } => sign(rng) * if uniform < twos { 2.0 } else { 1.0 },
            Self::NearOne { spread } => sign(rng) * (1.0 + spread * (2.0 * uniform - 1.0)),
            Self::Bits { .. } => uniform,
        }
    }
}

/// Where an input must lie for the operator applied to it to have a value, if that is not anywhere.
fn domain(problem: &TensorProblem, input: usize) -> Option<Distribution> {
    let (terms, last) = problem.formula().parts();
    let mut domain = None;
    for expr in terms.iter().chain([last]) {
        expr.visit(&mut |node| {
            let (argument, low, high) = match node {
                Expr::Unary(UnaryOp::Sqrt | UnaryOp::Log | UnaryOp::Log1p, argument)
                | Expr::Binary(BinaryOp::Pow, argument, _) => (argument, 0.25, 4.0),
                Expr::Unary(UnaryOp::Acosh, argument) => (argument, 1.25, 4.0),
                Expr::Unary(UnaryOp::Asin | UnaryOp::Acos | UnaryOp::Atanh, argument) => {
                    (argument, -0.9, 0.9)
                }
                Expr::Unary(UnaryOp::Rcp, argument) | Expr::Binary(BinaryOp::Div, _, argument) => {
                    (argument, 1.0, 3.0)
                }
                _ => return,
            };
            if **argument == Expr::Input(input) {
                domain = Some(Distribution::Between(low, high));
            }
        });
    }
    domain
}
