//! The C++ that the reference knows. It cannot run any, so each expression has a twin in Rust.

use std::cmp::Ordering;
use std::num::Wrapping;

use wootz_core::array::{Fold, Order, Source};
use wootz_core::{DType, Result, invalid};

use super::order::compare_numbers;
use crate::number::Number::{self, Integer};

/// A piece of C++ whose meaning the reference knows.
#[derive(Clone, Copy)]
pub struct Snippet {
    /// The text.
    pub source: &'static str,
    items: Takes,
    twin: Twin,
}

/// The items that a snippet compiles for.
#[derive(Clone, Copy)]
enum Takes {
    Any,
    Real,
    Integers,
    /// Two or more real numbers.
    Wide,
    /// So many unsigned integers that C++ does not promote to `int`.
    Words(usize),
    U32,
}

pub(super) type Operator = fn(&[Number], &[Number]) -> Vec<Number>;
pub(super) type Relation = fn(&[Number], &[Number]) -> bool;
pub(super) type Test = fn(&[Number]) -> bool;
/// Takes the index, the inputs and the outputs.
pub(super) type Statements = fn(usize, &[Vec<Number>], &mut [Vec<Number>]);

#[derive(Clone, Copy)]
enum Twin {
    Operator(Operator),
    Relation(Relation),
    Test(Test),
    Body(Body),
}

/// A for-each's statements, and what they use.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub(super) inputs: u8,
    pub(super) outputs: u8,
    pub(super) update: bool,
    pub(super) run: Statements,
}

impl Snippet {
    /// An operator as a fold.
    pub fn fold(&self) -> Fold {
        Fold::Custom(self.source.into())
    }

    /// A comparator as an order.
    pub fn order(&self) -> Order {
        Order::Custom(self.source.into())
    }

    /// Whether it is meant for items of `width` elements of `dtype`.
    pub fn suits(&self, dtype: DType, width: usize) -> bool {
        match self.items {
            Takes::Any => true,
            Takes::Real => width == 1 && !dtype.is_complex(),
            Takes::Integers => width == 1 && dtype.is_integral(),
            Takes::Wide => width > 1 && !dtype.is_complex(),
            Takes::Words(words) => width == words && matches!(dtype, DType::U32 | DType::U64),
            Takes::U32 => width == 1 && dtype == DType::U32,
        }
    }
}

const fn operator(source: &'static str, items: Takes, twin: Operator) -> Snippet {
    Snippet { source, items, twin: Twin::Operator(twin) }
}

const fn relation(source: &'static str, items: Takes, twin: Relation) -> Snippet {
    Snippet { source, items, twin: Twin::Relation(twin) }
}

const fn test(source: &'static str, items: Takes, twin: Test) -> Snippet {
    Snippet { source, items, twin: Twin::Test(twin) }
}

const fn body(
    source: &'static str,
    items: Takes,
    (inputs, outputs, update): (u8, u8, bool),
    run: Statements,
) -> Snippet {
    Snippet { source, items, twin: Twin::Body(Body { inputs, outputs, update, run }) }
}

fn less(a: Number, b: Number) -> bool {
    compare_numbers(a, b) == Some(Ordering::Less)
}

fn equal(a: Number, b: Number) -> bool {
    compare_numbers(a, b) == Some(Ordering::Equal)
}

fn words<const N: usize>(item: &[Number]) -> [Wrapping<u64>; N] {
    std::array::from_fn(|index| Wrapping(item[index].to_integer() as u64))
}

fn item(words: &[Wrapping<u64>]) -> Vec<Number> {
    words.iter().map(|word| Integer(word.0.into())).collect()
}

const ONE: Wrapping<u64> = Wrapping(1);

/// The earliest value.
pub const FIRST: Snippet = operator("a", Takes::Any, |a, _| a.to_vec());
/// The latest value.
pub const LAST: Snippet = operator("b", Takes::Any, |_, b| b.to_vec());
/// The latest value that is not zero.
pub const LAST_NONZERO: Snippet = operator("b != 0 ? b : a", Takes::Real, |a, b| {
    if equal(b[0], Integer(0)) { a.to_vec() } else { b.to_vec() }
});
/// Composes maps `x * m + c`, with `m` made odd so that no term is ever forgotten.
pub const AFFINE: Snippet =
    operator("T{(a[0] | 1) * (b[0] | 1), a[1] * (b[0] | 1) + b[1]}", Takes::Words(2), |a, b| {
        let (a, b) = (words::<2>(a), words::<2>(b));
        item(&[(a[0] | ONE) * (b[0] | ONE), a[1] * (b[0] | ONE) + b[1]])
    });
/// [`AFFINE`] on the halves of one word.
pub const PACKED_AFFINE: Snippet = operator(
    "(((a >> 16) | 1) * ((b >> 16) | 1)) << 16 | ((a * ((b >> 16) | 1) + b) & 0xffff)",
    Takes::U32,
    |a, b| {
        let (a, b) = (a[0].to_integer(), b[0].to_integer());
        let factor = (b >> 16) | 1;
        vec![Integer((((a >> 16) | 1) * factor) << 16 | ((a * factor + b) & 0xffff))]
    },
);
/// Multiplies triangular 3 by 3 matrices with ones on the diagonal.
pub const HEISENBERG: Snippet =
    operator("T{a[0] + b[0], a[1] + b[1], a[2] + b[2] + a[0] * b[1]}", Takes::Words(3), |a, b| {
        let (a, b) = (words::<3>(a), words::<3>(b));
        item(&[a[0] + b[0], a[1] + b[1], a[2] + b[2] + a[0] * b[1]])
    });

/// Greatest first.
pub const GREATER: Snippet = relation("a > b", Takes::Real, |a, b| less(b[0], a[0]));
/// By the low four bits, so that most keys tie and still differ.
pub const BY_LOW_BITS: Snippet = relation("(a & 15) < (b & 15)", Takes::Integers, |a, b| {
    (a[0].to_integer() & 15) < (b[0].to_integer() & 15)
});
/// By an item's first element.
pub const BY_FIRST: Snippet = relation("a[0] < b[0]", Takes::Wide, |a, b| less(a[0], b[0]));

/// Runs of equal keys, where NaN equals nothing.
pub const EQUAL: Snippet = relation("a == b", Takes::Real, |a, b| equal(a[0], b[0]));
/// Runs that do not fall, which shows whether neighbours are compared, and which way round.
pub const NOT_FALLING: Snippet =
    relation("a <= b", Takes::Real, |a, b| less(a[0], b[0]) || equal(a[0], b[0]));
/// Runs of equal first elements.
pub const SAME_FIRST: Snippet = relation("a[0] == b[0]", Takes::Wide, |a, b| equal(a[0], b[0]));

/// Above zero.
pub const POSITIVE: Snippet = test("x > 0", Takes::Real, |x| less(Integer(0), x[0]));
/// Below two.
pub const SMALL: Snippet = test("x < 2", Takes::Real, |x| less(x[0], Integer(2)));
/// Odd.
pub const ODD: Snippet = test("(x & 1) != 0", Takes::Integers, |x| x[0].to_integer() & 1 != 0);
/// The second element is above the first.
pub const RISING: Snippet = test("x[0] < x[1]", Takes::Wide, |x| less(x[0], x[1]));

/// Copies one array.
pub const COPY: Snippet =
    body("x = a;", Takes::Any, (1, 1, false), |_, from, to| to.clone_from_slice(from));
/// Copies two arrays crosswise.
pub const SWAP: Snippet = body("x = b; y = a;", Takes::Any, (2, 2, false), reverse);
/// Copies four arrays crosswise.
pub const REVERSE: Snippet =
    body("x = d; y = c; z = b; w = a;", Takes::Any, (4, 4, false), reverse);
/// Writes a function of the index.
pub const NUMBER: Snippet = body("x = X(int(i % 101));", Takes::Real, (0, 1, false), |i, _, to| {
    to[0] = vec![Integer(i as i128 % 101)];
});
/// Updates the output.
pub const KEEP_GREATER: Snippet =
    body("if (x < a) x = a;", Takes::Real, (1, 1, true), |_, from, to| {
        if less(to[0][0], from[0][0]) {
            to.clone_from_slice(from);
        }
    });

fn reverse(_: usize, from: &[Vec<Number>], to: &mut [Vec<Number>]) {
    to.clone_from_slice(from);
    to.reverse();
}

/// Associative operators, none of which commutes.
pub const FOLDS: &[Snippet] = &[FIRST, LAST, LAST_NONZERO, AFFINE, PACKED_AFFINE, HEISENBERG];
/// Comparators.
pub const ORDERS: &[Snippet] = &[GREATER, BY_LOW_BITS, BY_FIRST];
/// What may make a run.
pub const SAME: &[Snippet] = &[EQUAL, NOT_FALLING, SAME_FIRST];
/// Predicates.
pub const TESTS: &[Snippet] = &[POSITIVE, SMALL, ODD, RISING];
/// Statements of a for-each.
pub const BODIES: &[Snippet] = &[COPY, SWAP, REVERSE, NUMBER, KEEP_GREATER];

macro_rules! finders {
    ($($name:ident $kind:ident,)*) => {$(
        pub(super) fn $name(source: &Source) -> Result<$kind> {
            let mut known = [FOLDS, ORDERS, SAME, TESTS, BODIES].into_iter().flatten();
            match known.find(|snippet| snippet.source == &**source) {
                Some(&Snippet { twin: Twin::$kind(twin), .. }) => Ok(twin),
                _ => Err(invalid!("the reference has no twin for the C++ {source:?}")),
            }
        }
    )*};
}
finders!(find_operator Operator, find_relation Relation, find_test Test, find_body Body,);
