//! Results worked out without the reference, since verification cannot judge its own judge.

use num_complex::Complex32;
use wootz_core::tensor::{Formula, Operand, TensorProblem};
use wootz_core::{
    Arguments, Backend, DType, Element, Expr, Layout, PlanOptions, Precision, Problem, ReduceOp,
    Scalar, Stream, UnaryOp,
};
use wootz_reference::Reference;
use wootz_reference::problems::einsum;

/// Each pointer is to the element at index zero.
fn run<T: Element>(problem: &TensorProblem, inputs: &[*const T], scalars: &[Scalar]) -> Vec<T> {
    let span = problem.output().layout.span();
    let mut output = vec![T::default(); span.len()];
    let arguments = Arguments {
        inputs: &inputs.iter().map(|input| input.cast()).collect::<Vec<_>>(),
        outputs: &[output.as_mut_ptr().wrapping_offset(-span.start).cast()],
        scalars,
        workspace: std::ptr::null_mut(),
    };
    let plan = Reference.plan(&Problem::Tensor(problem.clone()), &PlanOptions::default()).unwrap();
    // SAFETY: each test passes inputs of its problem's layouts; the reference needs no alignment.
    unsafe { plan.run(&Stream::default(), &arguments) }.unwrap();
    output
}

fn operand(dtype: DType, labels: &str, shape: &[usize], strides: &[isize]) -> Operand {
    Operand::new(dtype, Layout::new(shape, strides).unwrap(), labels.chars())
}

#[test]
fn einsums_of_counting_numbers() {
    let counting: Vec<i32> = (0..24).collect();
    for (subscripts, extents, expected) in [
        ("ijk->ki", "i=2,j=3,k=4", &[12, 48, 15, 51, 18, 54, 21, 57][..]),
        ("iij->ij", "i=2,j=4", &[0, 1, 2, 3, 12, 13, 14, 15]),
        ("ki,jk->ji", "i=2,j=4,k=3", &[10, 13, 28, 40, 46, 67, 64, 94]),
        ("ik,kj->ij", "i=1,j=2,k=0", &[0, 0]),
        ("ii->", "i=3", &[12]),
    ] {
        let problem = einsum(subscripts, extents, DType::I32).unwrap();
        let inputs = vec![counting.as_ptr(); problem.inputs().len()];
        assert_eq!(run(&problem, &inputs, &[Scalar::ONE]), expected, "{subscripts}");
    }
}

#[test]
fn negative_strides_and_an_unread_addend() {
    let output = operand(DType::F64, "bc", &[3, 2], &[-1, -3]);
    let inputs = vec![
        operand(DType::F64, "a", &[1], &[-1]),
        operand(DType::F64, "bca", &[3, 2, 1], &[1, 3, 6]),
        output.clone(),
    ];
    let formula = Formula::Contract {
        factors: [Expr::Input(0), Expr::Input(1)],
        epilogue: Expr::Accumulator.blend(Some(Expr::Input(2))),
    };
    let problem = TensorProblem::new(inputs, output, formula, Precision::Full).unwrap();
    let (a, b) = ([2.0], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    let result =
        run(&problem, &[a.as_ptr(), b.as_ptr(), std::ptr::null()], &[0.5.into(), Scalar::ZERO]);
    assert_eq!(result, [5.0, 4.0, 3.0, 2.0, 1.0, 0.0]);
}

#[test]
fn folds_with_nan_signed_zeros_and_no_terms() {
    for (op, terms, expected) in [
        (ReduceOp::Mean, &[1.0, 2.0, 6.0][..], 3.0),
        (ReduceOp::Prod, &[2.0, -3.0, 0.5], -3.0),
        (ReduceOp::Max, &[1.0, f32::NAN, 2.0], f32::NAN),
        (ReduceOp::Min, &[f32::NAN, 1.0], f32::NAN),
        (ReduceOp::Min, &[0.0, -0.0, 0.0], -0.0),
        (ReduceOp::Sum, &[f32::INFINITY, 1.0], f32::INFINITY),
        (ReduceOp::Prod, &[], 1.0),
        (ReduceOp::Mean, &[], f32::NAN),
    ] {
        let inputs = vec![operand(DType::F32, "i", &[terms.len()], &[1])];
        let formula = Formula::Reduce { op, term: Expr::Input(0), epilogue: Expr::Accumulator };
        let output = operand(DType::F32, "", &[], &[]);
        let problem = TensorProblem::new(inputs, output, formula, Precision::Full).unwrap();
        let result = run(&problem, &[terms.as_ptr()], &[]);
        assert_eq!(format!("{result:?}"), format!("{:?}", [expected]), "{op} of {terms:?}");
    }
}

#[test]
fn a_conjugated_dot_product() {
    let dot = einsum("i,i->", "i=2", DType::C64).unwrap();
    let factors = [Expr::Input(0).unary(UnaryOp::Conj), Expr::Input(1)];
    let formula = Formula::Contract { factors, epilogue: Expr::Accumulator };
    let (inputs, output) = (dot.inputs().to_vec(), dot.output().clone());
    let problem = TensorProblem::new(inputs, output, formula, Precision::Full).unwrap();
    let z = [Complex32::new(1.0, 2.0), Complex32::new(0.0, -3.0)];
    assert_eq!(run(&problem, &[z.as_ptr(); 2], &[]), [Complex32::new(14.0, 0.0)]);
}
