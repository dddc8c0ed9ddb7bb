//! An array problem that has passed every check, with its rows in their simplest form.

use std::cmp::Reverse;
use std::fmt;

use smallvec::SmallVec;

use super::{Algorithm, Bins, Operand, Role, Sequences, rules};
use crate::overlap::overlaps_itself;
use crate::{Arguments, DType, Error, Result, invalid};

/// Bookkeeping that does not shrink with the data.
const FIXED_WORKSPACE_BYTES: usize = 64 << 10;

/// A scan, sort or other [`Algorithm`] over given operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayProblem {
    algorithm: Algorithm,
    stated_inputs: Vec<Operand>,
    stated_outputs: Vec<Operand>,
    rows: SmallVec<[usize; 4]>,
    inputs: Vec<Sequences>,
    outputs: Vec<Sequences>,
}

impl ArrayProblem {
    /// Fails, naming the offending values, unless the problem has one well-defined result.
    /// A run's pointers come in the order of the operands.
    pub fn new(algorithm: Algorithm, inputs: Vec<Operand>, outputs: Vec<Operand>) -> Result<Self> {
        let operands = || inputs.iter().chain(&outputs);
        let shape = row_shape(operands())?;
        for operand in operands() {
            operand.element_layout()?;
        }
        rules::check(&algorithm, &inputs, &outputs)?;
        for output in &outputs {
            if overlaps_itself(&output.element_layout()?) {
                let Operand { role, layout, .. } = output;
                return Err(invalid!(
                    "the output's {role}, laid out as {layout}, overlap themselves"
                ));
            }
        }
        let sees_row_numbers =
            matches!(algorithm, Algorithm::ForEach { .. } | Algorithm::Histogram { .. });
        let modes = merge_rows(shape, &operands().collect::<Vec<_>>(), !sees_row_numbers);
        let walk = |operands: &[Operand]| {
            operands.iter().enumerate().map(|(index, one)| sequences(index, one, &modes)).collect()
        };
        Ok(Self {
            algorithm,
            rows: modes.iter().map(|&(_, extent)| extent).collect(),
            inputs: walk(&inputs),
            outputs: walk(&outputs),
            stated_inputs: inputs,
            stated_outputs: outputs,
        })
    }

    /// What is computed.
    pub fn algorithm(&self) -> &Algorithm {
        &self.algorithm
    }

    /// The inputs and the outputs, as they were stated.
    pub fn stated(&self) -> (&[Operand], &[Operand]) {
        (&self.stated_inputs, &self.stated_outputs)
    }

    /// The extents of the rows' modes, with none of 1 and neighbours merged; empty for one row.
    /// The first input's smallest step is last, unless the algorithm can tell rows by their number.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// How many rows there are. With none, a run does nothing.
    pub fn row_count(&self) -> usize {
        self.rows.iter().product()
    }

    /// The inputs, in the order of a run's pointers.
    pub fn inputs(&self) -> &[Sequences] {
        &self.inputs
    }

    /// The outputs, in the order of a run's pointers.
    pub fn outputs(&self) -> &[Sequences] {
        &self.outputs
    }

    /// The input with this role, if there is one.
    pub fn find_input(&self, role: Role) -> Option<&Sequences> {
        self.inputs.iter().find(|input| input.role == role)
    }

    /// The output with this role, if there is one.
    pub fn find_output(&self, role: Role) -> Option<&Sequences> {
        self.outputs.iter().find(|output| output.role == role)
    }

    /// An input that the algorithm requires.
    pub fn input(&self, role: Role) -> &Sequences {
        self.find_input(role).expect("required inputs were checked for")
    }

    /// An output that the algorithm requires.
    pub fn output(&self, role: Role) -> &Sequences {
        self.find_output(role).expect("required outputs were checked for")
    }

    /// The begins and the ends of the segments, if there are any.
    pub fn segments(&self) -> Option<[&Sequences; 2]> {
        Some([self.find_input(Role::Begins)?, self.find_input(Role::Ends)?])
    }

    /// The element type that an algorithm with a fold computes in: its output's, or `f32` for less.
    pub fn accumulator(&self) -> DType {
        match self.output(Role::Values).dtype {
            DType::F16 | DType::Bf16 => DType::F32,
            dtype => dtype,
        }
    }

    /// The bytes moved if each operand moves once.
    pub fn bytes(&self) -> usize {
        let operands = self.inputs.iter().chain(&self.outputs);
        operands.map(|operand| self.bytes_of(operand)).fold(0, usize::saturating_add)
    }

    fn bytes_of(&self, operand: &Sequences) -> usize {
        self.row_count() * operand.len * operand.item_bytes()
    }

    /// The most scratch that a plan takes: one copy of the data, which is every array that the
    /// algorithm reads or fills in counted once, plus 5% and a little.
    pub fn workspace_limit(&self) -> usize {
        let growth = |output: &Sequences| {
            let input = self.find_input(output.role).map_or(0, |input| self.bytes_of(input));
            self.bytes_of(output).saturating_sub(input)
        };
        let inputs = self.inputs.iter().map(|input| self.bytes_of(input));
        let data = inputs.chain(self.outputs.iter().map(growth)).fold(0, usize::saturating_add);
        data.saturating_add(data / 20 + FIXED_WORKSPACE_BYTES)
    }

    /// Whether an output may be the very same items as an input.
    pub fn allows_in_place(&self, input: usize, output: usize) -> bool {
        match self.algorithm {
            Algorithm::Scan { .. } | Algorithm::Sort { .. } => {
                self.inputs[input].role == self.outputs[output].role
            }
            Algorithm::ForEach { .. } => true,
            _ => false,
        }
    }

    /// Fails, saying what to use instead, if the algorithm holds C++.
    pub fn check_for_host(&self) -> Result<()> {
        self.algorithm.source().map_or(Ok(()), |source| {
            Err(invalid!("the C++ in {source:?} needs a GPU; on the CPU, pass a Rust closure"))
        })
    }

    /// The checks on a run that are cheap enough to make every time: counts, scalars, alignment.
    pub fn check_arguments(&self, arguments: &Arguments<'_>) -> Result<()> {
        let wanted = [self.inputs.len(), self.outputs.len()];
        let given = [arguments.inputs.len(), arguments.outputs.len()];
        if given != wanted {
            return Err(invalid!(
                "the plan takes {wanted:?} inputs and outputs, but got {given:?}"
            ));
        }
        self.check_scalars(arguments)?;
        let outputs = arguments.outputs.iter().map(|pointer| pointer.cast_const());
        let pointers = arguments.inputs.iter().copied().chain(outputs);
        for (operand, pointer) in
            self.stated_inputs.iter().chain(&self.stated_outputs).zip(pointers)
        {
            let Operand { role, alignment, layout, .. } = operand;
            if pointer.addr() & (alignment - 1) != 0 && !layout.is_empty() {
                return Err(invalid!(
                    "the {role} are at {pointer:p}, but the plan needs them aligned to {alignment} bytes"
                ));
            }
        }
        Ok(())
    }

    fn check_scalars(&self, &Arguments { scalars, .. }: &Arguments<'_>) -> Result<()> {
        match self.algorithm {
            Algorithm::Reduce { initial: true, .. } | Algorithm::Scan { initial: true, .. } => {
                let &Sequences { width, dtype, .. } = self.output(Role::Values);
                if scalars.len() != width {
                    let given = scalars.len();
                    return Err(invalid!(
                        "the initial value has {given} elements, and an item {width}"
                    ));
                }
                match scalars.iter().find(|scalar| !scalar.fits(dtype)) {
                    Some(scalar) => {
                        Err(Error::Type(format!("the initial value {scalar} is no {dtype}")))
                    }
                    None => Ok(()),
                }
            }
            Algorithm::Histogram { bins: Bins::Even(_), .. } => {
                if scalars.len() != 2 && scalars.len() != 2 * self.row_count() {
                    let (given, rows) = (scalars.len(), self.row_count());
                    return Err(invalid!(
                        "{given} bounds are not one pair, nor a pair for each of {rows} channels"
                    ));
                }
                scalars.as_chunks().0.iter().try_for_each(|[low, high]| {
                    let width = high.to_complex() - low.to_complex();
                    let is_range = low.fits(DType::F64) && width.im == 0.0 && width.re > 0.0;
                    (is_range && width.is_finite()).then_some(()).ok_or_else(|| {
                        invalid!("bins need a finite range that rises, not {low} to {high}")
                    })
                })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for ArrayProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.algorithm.name())?;
        let data = self.find_input(Role::Keys).or(self.find_input(Role::Values));
        if let Some(Sequences { len, dtype, .. }) = data.or(self.inputs.first()) {
            write!(f, " of {len} {dtype}")?;
        }
        match self.segments() {
            Some([begins, _]) => write!(f, " in {} segments", begins.len),
            None if self.rows.is_empty() => Ok(()),
            None => write!(f, " in each of {} rows", self.row_count()),
        }
    }
}

/// Fails unless a segment starts at or after `previous_end`, which is 0 for the first, and lies
/// inside a sequence of `len` items.
#[inline]
pub fn check_segment(
    index: usize,
    [previous_end, begin, end]: [i128; 3],
    len: usize,
) -> Result<()> {
    let fault = if begin < 0 {
        "starts below 0".into()
    } else if begin < previous_end {
        format!("starts before the previous one's end, {previous_end}")
    } else if end < begin {
        "ends before it starts".into()
    } else if end > len as i128 {
        format!("reaches past the {len} items")
    } else {
        return Ok(());
    };
    Err(invalid!("segment {index}, from {begin} to {end}, {fault}"))
}

/// The extents before the sequence's, which all operands must agree on.
fn row_shape<'a>(operands: impl Iterator<Item = &'a Operand>) -> Result<&'a [usize]> {
    let mut first = None;
    for Operand { role, layout, .. } in operands {
        let Some((_, rows)) = layout.shape().split_last() else {
            return Err(invalid!("the {role} are a scalar, which has no axis to work along"));
        };
        let &mut (first_role, first_rows) = first.get_or_insert((role, rows));
        if rows != first_rows {
            return Err(invalid!(
                "the {first_role} have rows of shape {first_rows:?}, but the {role} {rows:?}"
            ));
        }
    }
    Ok(first.map_or(&[], |(_, rows)| rows))
}

/// Each mode that is left, slowest first: the stated mode whose strides it has, and its extent.
fn merge_rows(shape: &[usize], operands: &[&Operand], reorder: bool) -> Vec<(usize, usize)> {
    let mut axes: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] != 1).collect();
    if reorder {
        axes.sort_by_key(|&axis| Reverse(operands[0].layout.strides()[axis].unsigned_abs()));
    }
    let mut modes: Vec<(usize, usize)> = Vec::new();
    for axis in axes {
        let continues = |slower: usize| {
            operands.iter().map(|operand| operand.layout.strides()).all(|strides| {
                strides[axis].checked_mul(shape[axis] as isize) == Some(strides[slower])
            })
        };
        let slower = modes.pop_if(|&mut (slower, _)| continues(slower));
        modes.push((axis, shape[axis] * slower.map_or(1, |(_, extent)| extent)));
    }
    modes
}

fn sequences(index: usize, operand: &Operand, modes: &[(usize, usize)]) -> Sequences {
    let &Operand { role, dtype, width, ref layout, alignment } = operand;
    let last = layout.rank() - 1;
    let len = layout.shape()[last];
    // An empty operand's strides were not checked, and are never used.
    let bytes = |axis: usize| layout.strides()[axis].wrapping_mul(dtype.size() as isize);
    let step = if len > 1 { bytes(last) } else { (dtype.size() * width) as isize };
    let row_steps: SmallVec<_> = modes.iter().map(|&(axis, _)| bytes(axis)).collect();
    let bits = row_steps.iter().fold(alignment, |bits, step: &isize| bits | step.unsigned_abs());
    let alignment = 1 << bits.trailing_zeros();
    Sequences { role, index, dtype, width, len, step, row_steps, alignment }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;
    use crate::array::Order;

    fn sort(input: Layout, output: Layout) -> Result<ArrayProblem> {
        let keys = |layout| vec![Operand::new(Role::Keys, DType::F32, layout).aligned_to(64)];
        ArrayProblem::new(Algorithm::Sort { order: Order::ASCENDING }, keys(input), keys(output))
    }

    #[test]
    fn rows_merge_where_every_operand_allows() {
        let shape = [2, 1, 3, 5];
        let (c, fortran) =
            (Layout::row_major(&shape).unwrap(), Layout::column_major(&shape).unwrap());
        assert_eq!(sort(c.clone(), c.clone()).unwrap().rows(), [6]);
        assert_eq!(sort(fortran.clone(), fortran.clone()).unwrap().rows(), [6]);
        let mixed = sort(fortran, c).unwrap();
        assert_eq!(mixed.rows(), [3, 2]);
        let output = mixed.output(Role::Keys);
        assert_eq!((output.row_offset(mixed.rows(), 5), output.alignment), (100, 4));
    }

    #[test]
    fn mismatched_operands_are_named() {
        let packed = |shape: &[usize]| Layout::row_major(shape).unwrap();
        for (output, cause) in [
            (packed(&[2, 4]), "have 4 items, not 3"),
            (packed(&[3, 3]), "rows of shape [2]"),
            (Layout::new(&[2, 3], &[0, 1]).unwrap(), "overlap"),
        ] {
            let error = sort(packed(&[2, 3]), output).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
