//! Contraction, permutation, element-wise operations and reduction, with their types and operators.

use fastrand::Rng;
use wootz::DType::{self, *};
use wootz::{BinaryOp, Operation, Precision, ReduceOp, RunOptions, UnaryOp};

use crate::support::{self, Array, Number, Rig};

on_every_device!(
    contraction_in_every_pair_of_data_and_compute_type,
    contraction_with_operators_on_every_operand,
    every_unary_operator,
    permutation_scales_and_converts,
    permutation_keeps_every_bit,
    binary_and_ternary_with_permuted_and_broadcast_operands,
    every_fold_to_any_order_of_modes,
    integers_wrap_in_einsum_and_widen_in_reductions,
    nan_propagates_through_min_and_max,
);

const CONTRACTION: &str = "bamkl,blnk->nbma";

/// The two factors of [`CONTRACTION`], then an addend in a layout of its own.
fn contraction_operands(dtype: DType) -> [Array; 3] {
    let rng = &mut Rng::with_seed(1);
    let [a, b, c] = [&[2, 3, 16, 5, 8][..], &[2, 8, 24, 5], &[24, 2, 16, 3]]
        .map(|shape| Array::small_integers(rng, dtype, shape));
    [a, b, c.scattered(rng)]
}

fn blend(alpha: Number, new: &[Number], beta: Number, old: &Array) -> Vec<Number> {
    new.iter().zip(&old.values).map(|(new, old)| alpha * new + beta * old).collect()
}

/// What `operation` with an addend gives on `operands`, in an output that held NaN.
fn blended(
    rig: &Rig,
    operation: Operation,
    operands: &[Array],
    [alpha, beta]: [Number; 2],
) -> Array {
    let addend = operands.last().unwrap();
    let output = Array::filled(addend.dtype, addend.shape(), f64::NAN);
    let scales = RunOptions::new().alpha(alpha).beta(beta);
    rig.run_with(&operation.with_addend(), operands, &output, scales)
}

fn contraction_in_every_pair_of_data_and_compute_type(rig: &Rig) {
    for (dtype, computes) in [
        (F16, &["f16", "f32"][..]),
        (Bf16, &["bf16", "f32"]),
        (F32, &["f32", "tf32", "tf32x3", "f16", "bf16"]),
        (F64, &["f64", "f32"]),
        (C64, &["f32"]),
        (C128, &["f64"]),
    ] {
        let operands = contraction_operands(dtype);
        let scales = [2.0, -3.0].map(|re| Number::new(re, f64::from(dtype.is_complex())));
        let product = support::einsum(CONTRACTION, &operands[..2]);
        let exact = blend(scales[0], &product, scales[1], &operands[2]);
        for precision in computes.iter().map(|name| name.parse::<Precision>().unwrap()) {
            let operation = Operation::einsum(CONTRACTION).precision(precision);
            blended(rig, operation, &operands, scales).assert_is(&exact, precision);
        }
    }
}

fn contraction_with_operators_on_every_operand(rig: &Rig) {
    use UnaryOp::{Abs, Conj, Neg, Relu};
    for (dtype, ops) in [(F32, [Relu, Abs, Neg]), (C64, [Conj, Neg, Conj])] {
        let operands = contraction_operands(dtype);
        let [a, b, c] = [0, 1, 2].map(|at| operands[at].map(|value| apply(ops[at], value)));
        let scales = [2.0, 3.0].map(Number::from);
        let exact = blend(scales[0], &support::einsum(CONTRACTION, &[a, b]), scales[1], &c);
        let operation =
            (0..3).fold(Operation::einsum(CONTRACTION), |op, at| op.map_input(at, ops[at]));
        blended(rig, operation, &operands, scales).assert_is(&exact, ops);
    }
}

fn apply(op: UnaryOp, value: Number) -> Number {
    let x = value.re;
    Number::from(match op {
        UnaryOp::Identity => return value,
        UnaryOp::Conj => return value.conj(),
        UnaryOp::Neg => return -value,
        UnaryOp::Abs => x.abs(),
        UnaryOp::Relu => x.max(0.0),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Rcp => x.recip(),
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
        _ => panic!("{op} needs a definition here"),
    })
}

/// Inside and outside each operator's domain, within the 8 roundings that docs/numerics.md allows.
fn every_unary_operator(rig: &Rig) {
    let points = [-2.5, -0.75, -0.0625, 0.25, 0.5, 1.25, 3.0, f64::NAN];
    let types = [(F32, f64::from(f32::EPSILON)), (F64, f64::EPSILON)];
    for &(dtype, epsilon) in &types[..if rig.is_emulated() { 1 } else { 2 }] {
        for &op in UnaryOp::ALL {
            let operation = Operation::einsum("i->i").map_input(0, op);
            let result = rig.run(&operation, &[Array::new(dtype, &[points.len()], points)]);
            for (x, got) in points.into_iter().zip(result.reals()) {
                let exact = if x.is_nan() { x } else { apply(op, x.into()).re };
                let is_close = (got - exact).abs() <= 4.0 * epsilon * exact.abs();
                assert!(is_close || got.is_nan() && exact.is_nan(), "{op}({x}) = {got} in {dtype}");
            }
        }
    }
}

fn permutation_scales_and_converts(rig: &Rig) {
    for (from, to) in [(F32, F16), (F16, F32), (F64, Bf16), (F32, C128), (I16, F64)] {
        let input = [Array::counting(from, &[9, 4, 70])];
        let output = Array::filled(to, &[70, 9, 4], f64::NAN);
        let scale = RunOptions::new().alpha(-1.5);
        let exact = support::einsum("abc->cab", &[input[0].map(|value| -1.5 * value)]);
        rig.run_with(&Operation::einsum("abc->cab"), &input, &output, scale)
            .assert_is(&exact, from);
    }
}

fn permutation_keeps_every_bit(rig: &Rig) {
    let floats = [-0.0, f64::INFINITY, f64::MIN_POSITIVE / 4.0, f64::NAN].map(f64::to_bits);
    for (dtype, bits) in [(F64, floats), (U64, [u64::MAX, (1 << 53) + 1, 1 << 63, 0])] {
        let spec = wootz::Spec::new(dtype, &[2, 2]).unwrap();
        let input =
            wootz::Tensor::from_bytes(rig.stream(), bytemuck::bytes_of(&bits), &spec).unwrap();
        let output = wootz::einsum("ij->ji", &[input.view()]).unwrap().to_bytes().unwrap();
        assert_eq!(output, bytemuck::bytes_of(&[0, 2, 1, 3].map(|at| bits[at])), "{dtype}");
    }
}

fn join(op: BinaryOp, x: Number, y: Number) -> Number {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Mul => x * y,
        BinaryOp::Min => x.re.min(y.re).into(),
        BinaryOp::Max => x.re.max(y.re).into(),
        _ => panic!("{op} needs a definition here"),
    }
}

fn binary_and_ternary_with_permuted_and_broadcast_operands(rig: &Rig) {
    use BinaryOp::{Add, Max, Min, Mul};
    for (case, mut rng) in rig.cases(6).enumerate() {
        let rng = &mut rng;
        let (count, dtype) = (2 + case % 2, [F16, F32, F64][case % 3]);
        let ops: Vec<_> = (1..count).map(|_| *rng.choice(&[Add, Mul, Min, Max]).unwrap()).collect();
        let extents =
            support::Extents("abc".chars().map(|name| (name, rng.usize(1..12))).collect());
        let in_place = rng.bool();
        let last = if in_place { "bca" } else { *rng.choice(&["acb", "ba", "c", ""]).unwrap() };
        let terms = [&["abc", "ca"][..count - 1], &[last]].concat();
        let mut draw =
            |term| Array::small_integers(rng, dtype, &extents.shape(term)).scattered(rng);
        let inputs: Vec<_> = terms.iter().map(|term| draw(term)).collect();
        let output = if in_place { inputs[count - 1].clone() } else { draw("bca") };

        let subscripts = terms.join(",") + "->bca";
        let exact = support::fold(&subscripts, &inputs, Number::ZERO, |_, x| {
            let pair = join(ops[0], 2.0 * apply(UnaryOp::Abs, x[0]), -3.0 * x[1]);
            x.get(2).map_or(pair, |third| join(ops[1], pair, 0.5 * third))
        });
        let operation = Operation::elementwise(&ops, &subscripts).map_input(0, UnaryOp::Abs);
        let operation = if in_place { operation.in_place() } else { operation };
        let scales = RunOptions::new().alpha(2).beta(-3);
        let scales = if count == 3 { scales.gamma(0.5) } else { scales };
        let given = &inputs[..count - usize::from(in_place)];
        rig.run_with(&operation, given, &output, scales).assert_is(&exact, (operation, &inputs));
    }
}

fn every_fold_to_any_order_of_modes(rig: &Rig) {
    let folds = [
        (ReduceOp::Sum, BinaryOp::Add, 0.0, 1.0),
        (ReduceOp::Mean, BinaryOp::Add, 0.0, 8.0),
        (ReduceOp::Prod, BinaryOp::Mul, 1.0, 1.0),
        (ReduceOp::Min, BinaryOp::Min, f64::INFINITY, 1.0),
        (ReduceOp::Max, BinaryOp::Max, f64::NEG_INFINITY, 1.0),
    ];
    for (case, mut rng) in rig.cases(5).enumerate() {
        let (op, joiner, start, divisor) = folds[case % folds.len()];
        let dtype = *rng.choice(&[F16, Bf16, F32, F64]).unwrap();
        let [a, c] = [rng.usize(1..40), rng.usize(1..6)];
        let operands = [&[a, 2, c, 4][..], &[c, a]]
            .map(|shape| Array::small_integers(&mut rng, dtype, shape).scattered(&mut rng));
        let step = |fold, x: &[Number]| join(joiner, fold, -x[0]);
        let folded = support::fold("abcd->ca", &operands[..1], start.into(), step);
        let exact = blend((2.0 / divisor).into(), &folded, 3.0.into(), &operands[1]);
        let operation = Operation::reduce(op, "abcd->ca").map_input(0, UnaryOp::Neg);
        blended(rig, operation, &operands, [2.0, 3.0].map(Number::from))
            .assert_is(&exact, (op, &operands));
    }
}

fn integers_wrap_in_einsum_and_widen_in_reductions(rig: &Rig) {
    let input = [Array::new(I8, &[2, 2], [100.0, 101.0, 102.0, 103.0])];
    for (operation, dtype, expected) in [
        (Operation::einsum("ij->"), I8, -106.0),
        (Operation::reduce(ReduceOp::Sum, "...->"), I64, 406.0),
        (Operation::reduce(ReduceOp::Mean, "...->"), F64, 101.5),
        (Operation::reduce(ReduceOp::Max, "...->"), I8, 103.0),
    ] {
        let result = rig.run(&operation, &input);
        assert_eq!((result.dtype, result.reals()), (dtype, vec![expected]), "{operation}");
    }
}

fn nan_propagates_through_min_and_max(rig: &Rig) {
    // Row i has its NaN in column i, so every lane and both ends are met.
    let value = |at: u32| if at.is_multiple_of(71) { f64::NAN } else { at.into() };
    let input = [Array::new(F32, &[70, 70], (0..).map(value))];
    for op in [ReduceOp::Min, ReduceOp::Max] {
        for subscripts in ["ij->i", "ij->j"] {
            let result = rig.run(&Operation::reduce(op, subscripts), &input);
            assert!(result.reals().into_iter().all(f64::is_nan), "{op} {subscripts}");
        }
    }
}
