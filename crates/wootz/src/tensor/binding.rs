//! Subscripts bound to their operands' shapes: every mode gets an index, and every index an extent.

use std::fmt;

use wootz_core::invalid;

use super::subscripts::check_operand_count;
use super::{Label, Subscripts};
use crate::{Result, Spec};

/// An index, by its position in [`Binding::names`].
pub(super) type Index = usize;

/// What the caller calls an index. The order is that of an implicit output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    /// A mode under the ellipsis, counted from the end: the last is -1.
    Unlabelled(isize),
    Letter(char),
    Number(u32),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlabelled(position) => write!(f, "[...{position}]"),
            Self::Letter(letter) => write!(f, "{letter}"),
            Self::Number(number) => write!(f, "[{number}]"),
        }
    }
}

/// The ways in which operations differ from `numpy.einsum`.
#[derive(Clone, Copy)]
pub(super) struct Leeway {
    /// The output may leave out the modes of the ellipsis.
    pub folds_ellipsis: bool,
    /// A given output may have modes that every input lacks, or has with extent 1.
    pub broadcasts_to_output: bool,
}

pub(super) struct Binding {
    pub names: Vec<Name>,
    pub extents: Vec<usize>,
    /// The index of each mode of each input.
    pub inputs: Vec<Vec<Index>>,
    pub output: Vec<Index>,
}

impl Binding {
    pub fn new(
        subscripts: &Subscripts,
        inputs: &[&Spec],
        output: Option<&Spec>,
        leeway: Leeway,
    ) -> Result<Self> {
        let terms = subscripts.terms()?;
        check_count(terms.inputs.len(), inputs.len())?;
        let speller = Speller { text: subscripts.is_text() };
        let mut named = Vec::with_capacity(inputs.len());
        for (position, (labels, input)) in terms.inputs.iter().zip(inputs).enumerate() {
            named.push(speller.name_input(position, labels, input.shape())?);
        }
        let mut occurrences = named.concat();
        occurrences.sort_unstable();
        let named_output = match &terms.output {
            Some(labels) => speller.name_output(labels, &occurrences, leeway)?,
            None => implicit_output(&occurrences),
        };

        let broadcast_to = output.filter(|_| leeway.broadcasts_to_output);
        let mut names = occurrences;
        if broadcast_to.is_some() {
            names.extend(&named_output);
            names.sort_unstable();
        }
        names.dedup();
        let indices = |modes: &Vec<Name>| -> Result<Vec<Index>> {
            let missing = |name| invalid!("the output's mode {name} is in no input");
            modes.iter().map(|name| names.binary_search(name).map_err(|_| missing(*name))).collect()
        };
        let mut binding = Self {
            inputs: named.iter().map(indices).collect::<Result<_>>()?,
            output: indices(&named_output)?,
            extents: vec![1; names.len()],
            names,
        };
        binding.resolve_extents(inputs)?;
        if let Some(output) = output {
            binding.match_output(output.shape(), leeway)?;
        }
        Ok(binding)
    }

    pub fn shape_of(&self, indices: &[Index]) -> Vec<usize> {
        indices.iter().map(|&index| self.extents[index]).collect()
    }

    pub fn spell(&self, indices: &[Index]) -> String {
        indices.iter().map(|&index| self.names[index].to_string()).collect()
    }

    fn resolve_extents(&mut self, inputs: &[&Spec]) -> Result<()> {
        let mut set_by = vec![0; self.names.len()];
        for (position, (indices, input)) in self.inputs.iter().zip(inputs).enumerate() {
            for (axis, (&index, &extent)) in indices.iter().zip(input.shape()).enumerate() {
                let (name, known) = (self.names[index], self.extents[index]);
                let first = indices[..axis].iter().position(|&earlier| earlier == index);
                if let Some(earlier) = first.map(|at| input.shape()[at]).filter(|&e| e != extent) {
                    return Err(invalid!(
                        "input {position} repeats mode {name} with extents {earlier} and {extent}"
                    ));
                } else if known == 1 {
                    (self.extents[index], set_by[index]) = (extent, position);
                } else if extent != 1 && extent != known {
                    return Err(invalid!(
                        "mode {name} has extent {known} in input {}, but {extent} in input {position}",
                        set_by[index]
                    ));
                }
            }
        }
        Ok(())
    }

    fn match_output(&mut self, shape: &[usize], leeway: Leeway) -> Result<()> {
        if leeway.broadcasts_to_output && shape.len() == self.output.len() {
            for (&index, &extent) in self.output.iter().zip(shape) {
                if self.extents[index] == 1 {
                    self.extents[index] = extent;
                }
            }
        }
        let expected = self.shape_of(&self.output);
        if shape != expected {
            return Err(invalid!(
                "the output has shape {shape:?}, but the result has {expected:?}"
            ));
        }
        Ok(())
    }
}

fn check_count(named: usize, given: usize) -> Result<()> {
    check_operand_count(given)?;
    if named != given {
        Err(invalid!("the subscripts name {named} inputs, but there are {given}"))
    } else if given == 0 {
        Err(invalid!("an operation needs at least one input"))
    } else {
        Ok(())
    }
}

/// The modes of the ellipsis, then the labels that occur once among the sorted `occurrences`.
fn implicit_output(occurrences: &[Name]) -> Vec<Name> {
    let kept = |run: &&[Name]| matches!(run, [_] | [Name::Unlabelled(_), ..]);
    occurrences.chunk_by(Name::eq).filter(kept).map(|run| run[0]).collect()
}

/// Turns labels into names.
#[derive(Clone, Copy)]
struct Speller {
    text: bool,
}

impl Speller {
    fn expand(self, labels: &[Label], unlabelled: usize) -> Vec<Name> {
        let mut names = Vec::with_capacity(labels.len() + unlabelled);
        for &label in labels {
            match label {
                Label::Ellipsis => names.extend((-(unlabelled as isize)..0).map(Name::Unlabelled)),
                Label::Number(number) => {
                    let letter = char::from_u32(number).filter(|_| self.text);
                    names.push(letter.map_or(Name::Number(number), Name::Letter));
                }
            }
        }
        names
    }

    fn name_input(self, position: usize, labels: &[Label], shape: &[usize]) -> Result<Vec<Name>> {
        let ellipses = count_ellipses(format_args!("input {position}"), labels)?;
        let labelled = labels.len() - ellipses;
        if labelled > shape.len() || labelled < shape.len() && ellipses == 0 {
            return Err(invalid!(
                "input {position} has shape {shape:?}, but its subscripts name {labelled} modes"
            ));
        }
        Ok(self.expand(labels, shape.len() - labelled))
    }

    fn name_output(self, labels: &[Label], sorted: &[Name], leeway: Leeway) -> Result<Vec<Name>> {
        let unlabelled = match sorted.first() {
            Some(Name::Unlabelled(position)) => position.unsigned_abs(),
            _ => 0,
        };
        if count_ellipses("the output", labels)? == 0 && unlabelled > 0 && !leeway.folds_ellipsis {
            return Err(invalid!(
                "\"...\" stands for {unlabelled} modes of the inputs, but the output has no \"...\""
            ));
        }
        let names = self.expand(labels, unlabelled);
        let mut ordered = names.clone();
        ordered.sort_unstable();
        match ordered.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(invalid!("the output names mode {} twice", pair[0])),
            None => Ok(names),
        }
    }
}

fn count_ellipses(whose: impl fmt::Display, labels: &[Label]) -> Result<usize> {
    match labels.iter().filter(|&&label| label == Label::Ellipsis).count() {
        count @ 0..=1 => Ok(count),
        count => Err(invalid!("{whose} has \"...\" {count} times, and may have it once")),
    }
}
