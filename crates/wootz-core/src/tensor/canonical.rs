//! From a labelled problem to the smallest loop nest that does the same work.
//!
//! In a canonical problem every loop has at least two trips, each group of loops is sorted
//! fastest first with neighbours fused, the output's strides are positive, and a degenerate
//! problem has become the simpler kind hiding in it: a matrix-vector product is a reduction, an
//! outer product is a map.

use std::fmt;

use super::mode::coalesce;
use super::{Formula, Label, MAX_INPUTS, Mode, Operand, TensorProblem, describe_modes};
use crate::{Arguments, Arithmetic, BinaryOp, DType, Expr, Precision, ReduceOp};

/// A problem as kernels see it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Canonical {
    /// The loops and expressions.
    pub work: Work,
    /// The element types.
    pub types: Types,
    /// Where the loops start.
    pub origin: Origin,
}

/// Which engine's job a problem is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// The output has no elements.
    Nothing,
    /// For the map engine.
    Map(Map),
    /// For the reduce engine.
    Reduction(Reduction),
    /// For the matrix engine.
    Contraction(Contraction),
}

/// `output = value` at every index of `modes`, which are empty for a scalar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    /// Sorted by the output's stride.
    pub modes: Vec<Mode>,
    /// Reads any number of inputs, perhaps none. The others must not be touched.
    pub value: Expr,
}

/// `output = epilogue(fold of term over folded)` at every index of `kept`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// Sorted by the output's stride; empty for a scalar.
    pub kept: Vec<Mode>,
    /// Sorted by the first input's stride, which is not negative; never empty.
    pub folded: Vec<Mode>,
    /// `Add`, `Mul`, `Min` or `Max`.
    pub fold: BinaryOp,
    /// `x0 * x1` for dot products and matrix-vector products.
    pub term: Expr,
    /// From the fold to the output element. A mean's division is in here.
    pub epilogue: Expr,
}

/// `output = epilogue(sum over k of factors[0] * factors[1])`. Only `batch` can be empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    /// Loops that move the output and both factors, sorted by the output's stride.
    pub batch: Vec<Mode>,
    /// Loops that move the output and not input 1, sorted likewise.
    pub m: Vec<Mode>,
    /// Loops that move the output and input 1 but not input 0, sorted likewise.
    pub n: Vec<Mode>,
    /// Summed loops, sorted by input 0's stride, which is not negative.
    pub k: Vec<Mode>,
    /// Operators on input 0 and on input 1. They need not map 0 to 0: pad after applying them.
    pub factors: [Expr; 2],
    /// From the sum to the output element.
    pub epilogue: Expr,
}

/// The types of a canonical problem.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Types {
    /// Each input's element type.
    pub inputs: Vec<DType>,
    /// The output's element type.
    pub output: DType,
    /// The type of every value in between.
    pub arithmetic: Arithmetic,
    /// What the factors of a contraction may be rounded to.
    pub precision: Precision,
}

/// Where each operand's loops start. Reversing a loop moves that away from index zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    input_shifts: [isize; MAX_INPUTS],
    output_shift: isize,
    /// Bytes that each input's start is aligned to.
    pub input_alignments: [usize; MAX_INPUTS],
    /// Bytes that the output's start is aligned to.
    pub output_alignment: usize,
}

impl Origin {
    /// For loops that start at the pointers given, whatever their alignment.
    pub const UNSHIFTED: Self = Self {
        input_shifts: [0; MAX_INPUTS],
        output_shift: 0,
        input_alignments: [1; MAX_INPUTS],
        output_alignment: 1,
    };

    /// The inputs' and the output's pointers at the start of the canonical loops.
    pub fn locate(&self, arguments: &Arguments<'_>) -> ([*const u8; MAX_INPUTS], *mut u8) {
        let mut inputs = [std::ptr::null(); MAX_INPUTS];
        for ((start, pointer), &shift) in
            inputs.iter_mut().zip(arguments.inputs).zip(&self.input_shifts)
        {
            *start = pointer.wrapping_offset(shift);
        }
        (inputs, arguments.outputs[0].wrapping_offset(self.output_shift))
    }

    /// `start` holds each operand's offset in elements.
    fn new(problem: &TensorProblem, start: &Mode) -> Self {
        let place = |operand: &Operand, offset: isize| {
            let shift = offset * operand.dtype.size() as isize;
            (shift, 1 << (shift as usize | operand.alignment).trailing_zeros())
        };
        let (output_shift, output_alignment) = place(problem.output(), start.output);
        let mut origin = Self {
            input_shifts: [0; MAX_INPUTS],
            output_shift,
            input_alignments: [1; MAX_INPUTS],
            output_alignment,
        };
        for (index, input) in problem.inputs().iter().enumerate() {
            (origin.input_shifts[index], origin.input_alignments[index]) =
                place(input, start.inputs[index]);
        }
        origin
    }
}

impl TensorProblem {
    /// The smallest loop nest that does this problem's work.
    pub fn canonical(&self) -> Canonical {
        let mut start = Mode::UNIT;
        let work = if self.output().layout.is_empty() {
            Work::Nothing
        } else {
            self.canonical_work(&mut start)
        };
        let types = Types {
            inputs: self.inputs().iter().map(|input| input.dtype).collect(),
            output: self.output().dtype,
            arithmetic: self.arithmetic(),
            precision: self.precision(),
        };
        Canonical { work, types, origin: Origin::new(self, &start) }
    }

    fn canonical_work(&self, start: &mut Mode) -> Work {
        let (terms, last) = self.formula().parts();
        let mut terms: Vec<_> =
            terms.iter().map(|term| term.simplified(self.arithmetic())).collect();
        let mut epilogue = last.simplified(self.arithmetic());
        let op = match self.formula() {
            Formula::Reduce { op, .. } => *op,
            Formula::Map { .. } | Formula::Contract { .. } => ReduceOp::Sum,
        };
        let term_count = self.term_count();
        if op == ReduceOp::Mean && term_count != 1 {
            epilogue = epilogue.with_accumulator(
                &Expr::Accumulator.binary(BinaryOp::Div, Expr::constant(term_count as f64)),
            );
        }
        if term_count == 0 {
            terms = vec![Expr::constant(if op == ReduceOp::Prod { 1.0 } else { 0.0 })];
        }

        let read: Vec<_> = terms.iter().chain([&epilogue]).flat_map(Expr::inputs).collect();
        let kept = self.loops(self.kept(), &read, start);
        let folded = if term_count == 0 {
            Vec::new()
        } else {
            coalesce(self.loops(self.folded(), &read, start))
        };

        if let ([a, b], false) = (&terms[..], folded.is_empty()) {
            let group = |belongs: fn(bool, bool) -> bool| {
                coalesce(
                    kept.iter()
                        .copied()
                        .filter(|mode| belongs(mode.inputs[0] != 0, mode.inputs[1] != 0))
                        .collect(),
                )
            };
            let (m, n) = (group(|_, in_b| !in_b), group(|in_a, in_b| in_b && !in_a));
            if !m.is_empty() && !n.is_empty() {
                let batch = group(|in_a, in_b| in_a && in_b);
                return Work::Contraction(Contraction {
                    batch,
                    m,
                    n,
                    k: folded,
                    factors: [a.clone(), b.clone()],
                    epilogue,
                });
            }
        }
        let kept = coalesce(kept);
        match terms.into_iter().reduce(|a, b| a.binary(BinaryOp::Mul, b)) {
            None => Work::Map(Map { modes: kept, value: epilogue }),
            Some(term) if folded.is_empty() => {
                Work::Map(Map { modes: kept, value: epilogue.with_accumulator(&term) })
            }
            Some(term) => {
                Work::Reduction(Reduction { kept, folded, fold: op.fold(), term, epilogue })
            }
        }
    }

    /// One forward loop per label longer than one. Reversing a loop moves `start` to its end.
    fn loops(&self, labels: &[(Label, usize)], read: &[usize], start: &mut Mode) -> Vec<Mode> {
        let to_loop = |&(label, extent): &(Label, usize)| {
            let mut mode =
                Mode { extent, output: stride_along(self.output(), label), ..Mode::UNIT };
            for &index in read {
                mode.inputs[index] = stride_along(&self.inputs()[index], label);
            }
            let leading = [mode.output].into_iter().chain(mode.inputs).find(|&stride| stride != 0);
            if leading.is_none_or(|stride| stride > 0) {
                return mode;
            }
            let end = mode.stepped(extent as isize - 1, 1);
            start.output += end.output;
            start.inputs.iter_mut().zip(end.inputs).for_each(|(offset, reach)| *offset += reach);
            mode.stepped(-1, extent)
        };
        labels.iter().filter(|&&(_, extent)| extent > 1).map(to_loop).collect()
    }
}

/// A diagonal's stride is the sum of its modes'; a mode of extent 1 is broadcast.
fn stride_along(operand: &Operand, label: Label) -> isize {
    let modes = operand.labels.iter().zip(operand.layout.shape()).zip(operand.layout.strides());
    modes.filter(|&((&own, &extent), _)| own == label && extent > 1).map(|(_, stride)| stride).sum()
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => write!(f, "an empty output"),
            Self::Map(map) => write!(f, "map over {}", describe_modes(&map.modes)),
            Self::Reduction(Reduction { kept, folded, fold, .. }) => {
                write!(
                    f,
                    "reduction ({fold}) of {} into each of {}",
                    describe_modes(folded),
                    describe_modes(kept)
                )
            }
            Self::Contraction(Contraction { batch, m, n, k, .. }) => {
                let [batch, m, n, k] = [batch, m, n, k].map(|modes| describe_modes(modes));
                write!(f, "contraction with batch {batch}, M {m}, N {n}, K {k}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;

    /// A packed contraction in which letter `a` has extent 2, `b` 3 and so on; `u` has 1, `z` 0.
    fn contraction(a: &str, b: &str, output: &str) -> Canonical {
        let operand = |labels: &str| {
            let extent = |letter| match letter {
                b'u' => 1,
                b'z' => 0,
                _ => usize::from(letter - b'a') + 2,
            };
            let shape: Vec<_> = labels.bytes().map(extent).collect();
            Operand::new(DType::F32, Layout::row_major(&shape).unwrap(), labels.chars())
        };
        let formula = Formula::Contract {
            factors: [Expr::Input(0), Expr::Input(1)],
            epilogue: Expr::Accumulator,
        };
        TensorProblem::new(vec![operand(a), operand(b)], operand(output), formula, Precision::Full)
            .unwrap()
            .canonical()
    }

    #[test]
    fn the_simple_case_inside_a_general_one_is_exposed() {
        for (a, b, output, expected) in [
            ("abcd", "cdue", "aube", "contraction with batch 1, M 6, N 6, K 20"),
            ("fabcd", "fdce", "fbae", "contraction with batch 7, M 3x2, N 6, K 4x5"),
            ("ab", "b", "a", "reduction (add) of 3 into each of 2"),
            ("aab", "ab", "", "reduction (add) of 2x3 into each of 1"),
            ("au", "ub", "ab", "map over 2x3"),
            ("az", "zb", "ab", "map over 6"),
            ("za", "ab", "zb", "an empty output"),
        ] {
            assert_eq!(contraction(a, b, output).work.to_string(), expected, "{a},{b}->{output}");
        }
    }

    #[test]
    fn a_reversed_output_starts_at_its_lowest_address() {
        let operand = |stride| {
            Operand::new(DType::F32, Layout::new(&[4], &[stride]).unwrap(), ['i']).aligned_to(16)
        };
        let formula = Formula::Map { value: Expr::Input(0) };
        let canonical = TensorProblem::new(vec![operand(2)], operand(-1), formula, Precision::Full)
            .unwrap()
            .canonical();
        let Work::Map(map) = canonical.work else { panic!("not a map") };
        assert_eq!((map.modes[0].output, map.modes[0].inputs[0]), (1, -2));
        let origin = canonical.origin;
        assert_eq!((origin.output_shift, origin.output_alignment), (-12, 4));
        assert_eq!((origin.input_shifts[0], origin.input_alignments[0]), (24, 8));
    }
}
