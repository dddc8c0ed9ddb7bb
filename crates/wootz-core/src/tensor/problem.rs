//! A tensor problem as its caller states it.

use std::fmt;

use crate::expr::undefined_operator;
use crate::layout::checked_count;
use crate::overlap::overlaps_itself;
use crate::{
    Arguments, Arithmetic, DType, Error, Expr, Layout, Precision, ReduceOp, Result, invalid,
};

/// The most inputs that one kernel takes.
pub const MAX_INPUTS: usize = 8;
/// The most scale factors that one kernel takes.
pub const MAX_SCALARS: usize = 4;

/// The name of a mode. Modes with the same label share an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub u32);

impl From<char> for Label {
    fn from(letter: char) -> Self {
        Self(letter.into())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match char::from_u32(self.0).filter(|letter| letter.is_alphabetic()) {
            Some(letter) => write!(f, "{letter}"),
            None => write!(f, "[{}]", self.0),
        }
    }
}

/// One tensor of a problem.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The element type.
    pub dtype: DType,
    /// Extents and strides. An input's mode of extent 1 is broadcast to its label's extent.
    pub layout: Layout,
    /// One label per mode. A label that an input repeats selects a diagonal.
    pub labels: Vec<Label>,
    /// A power of two that every run's pointer will be a multiple of, in bytes.
    pub alignment: usize,
}

impl Operand {
    /// An operand that promises only its element's alignment.
    pub fn new(
        dtype: DType,
        layout: Layout,
        labels: impl IntoIterator<Item = impl Into<Label>>,
    ) -> Self {
        let labels = labels.into_iter().map(Into::into).collect();
        Self { dtype, layout, labels, alignment: dtype.alignment() }
    }

    /// The same operand, promising more alignment.
    pub fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment: alignment.max(self.dtype.alignment()), ..self }
    }

    /// The bytes of its distinct elements, counting a broadcast mode once.
    fn bytes(&self) -> usize {
        let moving = self.layout.moving_modes().filter(|&(_, stride)| stride != 0);
        let count =
            if self.layout.is_empty() { 0 } else { moving.map(|(extent, _)| extent).product() };
        // Windows that slide over one array have fewer distinct elements than indices.
        self.layout.span().len().min(count) * self.dtype.size()
    }

    fn modes(&self) -> impl Iterator<Item = (Label, usize)> + '_ {
        self.labels.iter().copied().zip(self.layout.shape().iter().copied())
    }
}

/// What each output element is. Labels that the output lacks are folded over; an epilogue reads
/// the accumulator, and only inputs whose labels are all in the output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// `value`, with nothing to fold over.
    Map {
        /// The output element.
        value: Expr,
    },
    /// `epilogue(op of term)`.
    Reduce {
        /// The fold.
        op: ReduceOp,
        /// What is folded.
        term: Expr,
        /// From the fold to the output element.
        epilogue: Expr,
    },
    /// `epilogue(sum of factors[0] * factors[1])`.
    Contract {
        /// Operators on input 0 and on input 1: each reads its own input and no scalar.
        factors: [Expr; 2],
        /// From the sum to the output element.
        epilogue: Expr,
    },
}

impl Formula {
    /// The expressions evaluated once per term, and the one evaluated once per output element.
    pub fn parts(&self) -> (&[Expr], &Expr) {
        match self {
            Self::Map { value } => (&[], value),
            Self::Reduce { term, epilogue, .. } => (std::slice::from_ref(term), epilogue),
            Self::Contract { factors, epilogue } => (factors, epilogue),
        }
    }

    /// The expression that is evaluated once per output element.
    pub fn last_mut(&mut self) -> &mut Expr {
        let (Self::Map { value: last }
        | Self::Reduce { epilogue: last, .. }
        | Self::Contract { epilogue: last, .. }) = self;
        last
    }

    /// The same formula with each expression changed.
    pub fn map(&self, change: impl Fn(&Expr) -> Expr) -> Self {
        match self {
            Self::Map { value } => Self::Map { value: change(value) },
            Self::Reduce { op, term, epilogue } => {
                Self::Reduce { op: *op, term: change(term), epilogue: change(epilogue) }
            }
            Self::Contract { factors, epilogue } => Self::Contract {
                factors: factors.each_ref().map(&change),
                epilogue: change(epilogue),
            },
        }
    }
}

/// A contraction, reduction or map that has passed every check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorProblem {
    inputs: Vec<Operand>,
    output: Operand,
    formula: Formula,
    precision: Precision,
    arithmetic: Arithmetic,
    scalar_count: usize,
    /// The output's labels in its order, then the folded ones, each with its extent.
    extents: Vec<(Label, usize)>,
}

impl TensorProblem {
    /// Fails, naming the offending values, unless the problem has one well-defined result.
    pub fn new(
        inputs: Vec<Operand>,
        output: Operand,
        formula: Formula,
        precision: Precision,
    ) -> Result<Self> {
        if inputs.len() > MAX_INPUTS {
            return Err(invalid!(
                "an operation has {} inputs, and the limit is {MAX_INPUTS}",
                inputs.len()
            ));
        }
        let dtypes: Vec<_> = inputs.iter().map(|input| input.dtype).collect();
        let arithmetic = Arithmetic::choose(&dtypes, output.dtype, precision)?;
        let extents = resolve_extents(&inputs, &output)?;
        let (terms, last) = formula.parts();
        let scalar_count = terms.iter().chain([last]).map(Expr::scalar_count).max().unwrap_or(0);
        let problem =
            Self { inputs, output, formula, precision, arithmetic, scalar_count, extents };
        problem.check_formula()?;
        Ok(problem)
    }

    /// The inputs, in the order of a run's pointers.
    pub fn inputs(&self) -> &[Operand] {
        &self.inputs
    }

    /// The output.
    pub fn output(&self) -> &Operand {
        &self.output
    }

    /// What is computed.
    pub fn formula(&self) -> &Formula {
        &self.formula
    }

    /// The precision that was asked for.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The type that is computed in.
    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// How many scalars a run must supply, at least.
    pub fn scalar_count(&self) -> usize {
        self.scalar_count
    }

    /// The output's labels and extents, in its order.
    pub fn kept(&self) -> &[(Label, usize)] {
        &self.extents[..self.output.labels.len()]
    }

    /// The labels that are folded over, with their extents.
    pub fn folded(&self) -> &[(Label, usize)] {
        &self.extents[self.output.labels.len()..]
    }

    /// How many terms make one output element.
    pub fn term_count(&self) -> usize {
        self.folded().iter().map(|&(_, extent)| extent).product()
    }

    /// Real operations in the textbook algorithm: 2 per multiply-add (8 if complex), else 1 per term.
    pub fn operations(&self) -> f64 {
        let complex = self.arithmetic.dtype().is_complex();
        let per_term = match self.formula {
            Formula::Contract { .. } if complex => 8.0,
            Formula::Contract { .. } => 2.0,
            _ => 1.0,
        };
        per_term * self.output.layout.len() as f64 * self.term_count() as f64
    }

    /// The bytes moved if each operand moves once.
    pub fn bytes(&self) -> usize {
        self.inputs.iter().chain([&self.output]).map(Operand::bytes).fold(0, usize::saturating_add)
    }

    /// The scratch that a plan may take unasked.
    pub fn default_workspace_limit(&self) -> usize {
        default_workspace_limit(self.bytes())
    }

    /// Whether the output may be the very same elements as this input: it is read only for the
    /// output element of the same index.
    pub fn allows_in_place(&self, input: usize) -> bool {
        let in_terms = self.formula.parts().0.iter().any(|term| term.contains(&Expr::Input(input)));
        !in_terms && self.inputs[input].labels == self.output.labels
    }

    /// The checks on a run that are cheap enough to make every time: counts, scalars, alignment.
    pub fn check_arguments(&self, arguments: &Arguments<'_>) -> Result<()> {
        if arguments.inputs.len() != self.inputs.len()
            || arguments.scalars.len() < self.scalar_count
        {
            return Err(invalid!(
                "the plan takes {} inputs and {} scalars, but got {} and {}",
                self.inputs.len(),
                self.scalar_count,
                arguments.inputs.len(),
                arguments.scalars.len()
            ));
        }
        arguments.scalars.iter().try_for_each(|scalar| scalar.check(self.arithmetic))?;
        let pointers = arguments.inputs.iter().copied().chain([arguments.outputs[0].cast_const()]);
        for (index, (operand, pointer)) in
            self.inputs.iter().chain([&self.output]).zip(pointers).enumerate()
        {
            if pointer.addr() & (operand.alignment - 1) != 0 && !operand.layout.is_empty() {
                let name = operand_name(index, self.inputs.len());
                return Err(invalid!(
                    "{name} is at {pointer:p}, but the plan needs it aligned to {} bytes",
                    operand.alignment
                ));
            }
        }
        Ok(())
    }

    fn check_formula(&self) -> Result<()> {
        let (terms, last) = self.formula.parts();
        for expr in terms.iter().chain([last]) {
            expr.check(self.arithmetic)?;
            if let Some(index) = expr.inputs().into_iter().find(|&index| index >= self.inputs.len())
            {
                return Err(invalid!(
                    "{expr} reads input {index}, but there are {}",
                    self.inputs.len()
                ));
            }
        }
        if self.scalar_count > MAX_SCALARS {
            return Err(invalid!(
                "an operation has {} scale factors, and the limit is {MAX_SCALARS}",
                self.scalar_count
            ));
        }
        let before_the_fold = if terms.is_empty() { std::slice::from_ref(last) } else { terms };
        if let Some(expr) = before_the_fold.iter().find(|expr| expr.contains(&Expr::Accumulator)) {
            return Err(invalid!("{expr} reads the accumulator, which only an epilogue may"));
        }
        let read_last = last.inputs();
        for (index, input) in self.inputs.iter().enumerate() {
            let folded = input.labels.iter().find(|label| !self.output.labels.contains(label));
            if let Some(label) = folded.filter(|_| terms.is_empty() || read_last.contains(&index)) {
                return Err(invalid!(
                    "mode {label} of input {index} is not in the output, and that input is not summed over"
                ));
            }
        }
        match &self.formula {
            Formula::Map { .. } => Ok(()),
            Formula::Reduce { op, .. } => self.check_fold(*op),
            Formula::Contract { factors, .. } => {
                match (0..2).find(|&side| {
                    factors[side].inputs() != [side] || factors[side].scalar_count() > 0
                }) {
                    Some(side) => Err(invalid!(
                        "factor {side} is {}, but may read only input {side}",
                        factors[side]
                    )),
                    None => Ok(()),
                }
            }
        }
    }

    fn check_fold(&self, op: ReduceOp) -> Result<()> {
        if !op.fold().is_defined_for(self.arithmetic) {
            return Err(undefined_operator(op.name(), self.arithmetic));
        }
        match (op, self.folded().iter().find(|&&(_, extent)| extent == 0)) {
            (ReduceOp::Mean, _) if self.arithmetic.dtype().is_integral() => Err(Error::Type(
                format!("a mean needs a floating-point output, not {}", self.output.dtype),
            )),
            (ReduceOp::Min | ReduceOp::Max, Some((label, _))) => {
                Err(invalid!("the {op} over mode {label} has no value, because its extent is 0"))
            }
            _ => Ok(()),
        }
    }
}

/// The scratch that a plan may take unasked: 5% of the operands, or 32 MB if that is more.
pub fn default_workspace_limit(operand_bytes: usize) -> usize {
    (operand_bytes / 20).max(32_000_000)
}

fn operand_name(index: usize, input_count: usize) -> String {
    if index == input_count { "the output".into() } else { format!("input {index}") }
}

/// Gives every label one extent, the output's labels first.
fn resolve_extents(inputs: &[Operand], output: &Operand) -> Result<Vec<(Label, usize)>> {
    for (index, operand) in inputs.iter().chain([output]).enumerate() {
        let name = || operand_name(index, inputs.len());
        if operand.labels.len() != operand.layout.rank() {
            return Err(invalid!(
                "{} has shape {:?} but {} labels",
                name(),
                operand.layout.shape(),
                operand.labels.len()
            ));
        }
        if !operand.alignment.is_power_of_two() || operand.alignment < operand.dtype.alignment() {
            return Err(invalid!(
                "{} of type {} cannot have an alignment of {} bytes",
                name(),
                operand.dtype,
                operand.alignment
            ));
        }
        for (axis, (label, extent)) in operand.modes().enumerate() {
            match operand.modes().take(axis).find(|&(earlier, _)| earlier == label) {
                Some(_) if index == inputs.len() => {
                    return Err(invalid!("the output names mode {label} twice"));
                }
                Some((_, earlier)) if earlier != extent => {
                    return Err(invalid!(
                        "{} repeats mode {label} with extents {earlier} and {extent}",
                        name()
                    ));
                }
                _ => {}
            }
        }
    }
    if overlaps_itself(&output.layout) {
        return Err(invalid!(
            "elements of the output overlap one another: its shape and strides are {}",
            output.layout
        ));
    }

    let mut extents: Vec<_> = output.modes().collect();
    let kept = extents.len();
    for (index, input) in inputs.iter().enumerate() {
        for (label, extent) in input.modes() {
            match extents.iter().position(|&(known, _)| known == label) {
                None => extents.push((label, extent)),
                Some(at) if extent == 1 || extent == extents[at].1 => {}
                Some(at) if at >= kept && extents[at].1 == 1 => extents[at].1 = extent,
                Some(at) => {
                    let place = if at < kept { "the output" } else { "an earlier input" };
                    return Err(invalid!(
                        "mode {label} has extent {extent} in input {index}, but {} in {place}",
                        extents[at].1
                    ));
                }
            }
        }
    }
    let folded = extents[kept..].iter().map(|&(_, extent)| extent);
    match checked_count(folded.clone()) {
        Some(_) => Ok(extents),
        None => Err(invalid!(
            "the summed extents {:?} give too many terms to count",
            folded.collect::<Vec<_>>()
        )),
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.dtype)?;
        self.labels.iter().try_for_each(|label| label.fmt(f))?;
        write!(f, " {} aligned {}", self.layout, self.alignment)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().1.fmt(f)?;
        match self {
            Self::Map { .. } => Ok(()),
            Self::Reduce { op, term, .. } => write!(f, ", acc = {op} of {term}"),
            Self::Contract { factors: [a, b], .. } => write!(f, ", acc = sum of {a} * {b}"),
        }
    }
}

impl fmt::Display for TensorProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, input) in self.inputs.iter().enumerate() {
            writeln!(f, "x{index}: {input}")?;
        }
        let Self { output, formula, arithmetic, precision, .. } = self;
        write!(f, "out: {output} = {formula}, in {arithmetic} at precision {precision}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(labels: &str, shape: &[usize]) -> Operand {
        Operand::new(DType::F32, Layout::row_major(shape).unwrap(), labels.chars())
    }

    fn refusal(op: ReduceOp, inputs: Vec<Operand>, output: Operand) -> String {
        let addend = (inputs.len() > 1).then_some(Expr::Input(1));
        let formula =
            Formula::Reduce { op, term: Expr::Input(0), epilogue: Expr::Accumulator.blend(addend) };
        TensorProblem::new(inputs, output, formula, Precision::Full).unwrap_err().to_string()
    }

    #[test]
    fn errors_name_the_offending_values() {
        let broadcast = Operand { layout: Layout::new(&[2], &[0]).unwrap(), ..packed("i", &[2]) };
        for (inputs, output, expected) in [
            (
                vec![packed("ij", &[2, 3])],
                packed("j", &[4]),
                "mode j has extent 3 in input 0, but 4 in the output",
            ),
            (
                vec![packed("ii", &[2, 1])],
                packed("", &[]),
                "input 0 repeats mode i with extents 2 and 1",
            ),
            (vec![packed("i", &[2])], packed("ii", &[2, 2]), "the output names mode i twice"),
            (vec![packed("i", &[2, 2])], packed("", &[]), "input 0 has shape [2, 2] but 1 labels"),
            (vec![packed("i", &[2])], broadcast, "elements of the output overlap"),
            (
                vec![packed("ij", &[2, 3]), packed("j", &[3])],
                packed("i", &[2]),
                "mode j of input 1 is not in the output",
            ),
            (vec![packed("ij", &[2, 0])], packed("i", &[2]), "the max over mode j has no value"),
        ] {
            let message = refusal(ReduceOp::Max, inputs, output);
            assert!(message.contains(expected), "{message}");
        }
    }
}
