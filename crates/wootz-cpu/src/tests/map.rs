//! The map engine.

use wootz_core::tensor::{Formula, Operand, TensorProblem};
use wootz_core::{ACTIVATIONS, DType, Expr, Layout, PlanOptions, Precision};
use wootz_reference::problems::{activations, einsum, random_map};
use wootz_reference::{check, check_every_candidate};

use super::{TINY, TYPICAL, check_random, compute, cpu, explain};
use crate::Isa;

#[test]
fn small_random_maps_match_the_reference() {
    check_random(random_map, 900, 2000);
}

#[test]
fn random_maps_of_many_tiles_match_the_reference() {
    check_random(random_map, 120, 80_000);
}

/// A permutation for each way of working, and words of the explanation that show it for `f32`.
const WAYS: &[(&str, &str, &str)] = &[
    ("ba->ab", "a=70,b=192", "transposed 64x"),
    ("ba->ab", "a=150,b=331", "transposed 80x"),
    ("cba->abc", "a=33,b=21,c=14", "transposed"),
    ("ab->ba", "a=3001,b=3", "x3 in registers"),
    ("ab->ba", "a=2,b=4501", "transposed 2x"),
    ("abc->bac", "a=70,b=50,c=3", "runs of 12 bytes"),
    ("abc->bac", "a=70,b=70,c=2", "transposed"),
    ("abc->bac", "a=6,b=7,c=301", "read in place"),
    ("abc->bac", "a=23,b=19,c=32", "runs of 128 bytes"),
    ("a->a", "a=20011", "tiles of 16x"),
];

#[test]
fn each_way_of_working_is_reached_and_right_for_every_element_size() {
    let dtypes = [DType::U8, DType::F16, DType::F32, DType::F64, DType::C128];
    for (turn, isa) in Isa::available().enumerate() {
        let cpu = cpu(isa, 1 + turn, TINY);
        for (index, &(subscripts, extents, words)) in WAYS.iter().enumerate() {
            for dtype in dtypes {
                let problem = einsum(subscripts, extents, dtype).unwrap();
                let explanation = explain(&cpu, &problem);
                let shows = explanation.contains(words) && explanation.contains("past the caches");
                assert!(shows || dtype != DType::F32, "{subscripts} {extents}: {explanation}");
                // Streaming stores take different paths for outputs that start a cache line.
                let alignment = if (turn + index) % 2 == 0 { 64 } else { 1 };
                let output = problem.output().clone().aligned_to(alignment);
                let (inputs, formula) = (problem.inputs().to_vec(), problem.formula().clone());
                let problem = TensorProblem::new(inputs, output, formula, Precision::Full).unwrap();
                check(&cpu, &problem, &PlanOptions::default(), 1).unwrap();
            }
        }
    }
}

#[test]
fn three_differently_permuted_operands_are_right() {
    let operand = |labels: &str| {
        let shape: Vec<_> =
            labels.bytes().map(|label| [45, 38, 41][usize::from(label - b'a')]).collect();
        Operand::new(DType::F32, Layout::row_major(&shape).unwrap(), labels.chars())
    };
    let formula = Formula::Map { value: Expr::Input(0).blend(Some(Expr::Input(1))) };
    let inputs = vec![operand("bca"), operand("cab")];
    let problem = TensorProblem::new(inputs, operand("abc"), formula, Precision::Full).unwrap();
    check_every_candidate(&cpu(Isa::Avx512, 2, TINY), &problem, 1).unwrap();
}

#[test]
fn a_permutation_keeps_every_bit_of_nans_and_zeros() {
    let special = [0x7F80_0001, 0xFFC1_2345, 0x8000_0000, 1].map(f32::from_bits);
    let input: Vec<_> = (0..35 * 47).map(|at| special[at % 4]).collect();
    let problem = einsum("ab->ba", "a=35,b=47", DType::F32).unwrap();
    for isa in Isa::available() {
        let output = compute(&cpu(isa, 1, TYPICAL), &problem, PlanOptions::default(), &input);
        for (at, value) in output.iter().enumerate() {
            assert_eq!(value.to_bits(), input[at % 35 * 47 + at / 35].to_bits(), "{isa} at {at}");
        }
    }
}

#[test]
fn each_activation_and_its_gradient_match_the_reference() {
    for cpu in Isa::available().map(|isa| cpu(isa, 1, TYPICAL)) {
        for &function in ACTIVATIONS {
            for dtype in [DType::F32, DType::F64] {
                let problem = activations(&[function], dtype, 1001).unwrap();
                check(&cpu, &problem, &PlanOptions::default(), 1).unwrap();
            }
        }
    }
}
