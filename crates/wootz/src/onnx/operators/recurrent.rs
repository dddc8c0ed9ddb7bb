//! RNN, GRU and LSTM, unrolled, so that the compiler packs their weights and fuses their gates.

use wootz_core::invalid;

use super::elementwise::activated;
use crate::nn::{Activation, Operation};
use crate::onnx::call::Call;
use crate::onnx::symbol::{Operand, Symbol, stack};
use crate::{DType, Result};

/// One direction.
struct Cell<'a, 'c> {
    c: &'c Call<'a>,
    width: usize,
    /// `[gates * width, width]`, and its bias.
    recurrence: Symbol<'a>,
    bias: Option<Symbol<'a>>,
    peepholes: Option<Symbol<'a>>,
    /// Each with its parameters.
    activations: Vec<(&'a str, Vec<f64>)>,
}

pub fn recurrent<'a>(c: &Call<'a>) -> Result<Vec<Symbol<'a>>> {
    let is_batch_first = c.flag("layout", false)?;
    let swapped = |x: Symbol<'a>| x.permute(&if is_batch_first { [1, 0, 2] } else { [0, 1, 2] });
    let (x, kind) = (swapped(c.input(0)?)?, &*c.node.operator_name);
    let ([steps, batch, _], [_, rows, width]) = (x.extents()?, c.input(2)?.extents()?);
    let reverses: &[bool] = match c.choice("direction", &["forward", "reverse", "bidirectional"])? {
        "forward" => &[false],
        "reverse" => &[true],
        _ => &[false, true],
    };
    let (usual, gates, states): (&[_], _, _) = match kind {
        "LSTM" => (&["Sigmoid", "Tanh", "Tanh"], 4, 2),
        "GRU" => (&["Sigmoid", "Tanh"], 3, 1),
        _ => (&["Tanh"], 1, 1),
    };
    if rows != gates * width {
        return Err(invalid!("its recurrent weights have shape {:?}", c.input(2)?.shape()));
    }
    let (names, lengths) = (c.texts("activations")?.unwrap_or_default(), c.optional(4)?);
    let mut parameters = [c.reals("activation_alpha")?, c.reals("activation_beta")?]
        .map(|list| list.unwrap_or_default().iter());
    let mut results = vec![Vec::new(); 1 + states];
    for (direction, &is_reversed) in reverses.iter().enumerate() {
        let own = |position| c.optional(position)?.map(|all| all.at(0, direction)).transpose();
        let half = |at: usize| {
            own(3)?.map(|both: Symbol<'a>| both.slice(0, at * rows..(at + 1) * rows)).transpose()
        };
        let mut activations = Vec::new();
        for (at, usual) in
            usual.iter().enumerate().map(|(at, &name)| (direction * usual.len() + at, name))
        {
            let (name, mut taken) = (names.get(at).map_or(usual, String::as_str), Vec::new());
            // Applying it once tells which parameters it takes.
            activated(x, name, |key, usual| {
                taken.push(parameters[usize::from(key == "beta")].next().copied().unwrap_or(usual));
                Ok(usual)
            })?;
            activations.push((name, taken));
        }
        let cell = Cell {
            c,
            width,
            recurrence: c.input(2)?.at(0, direction)?,
            bias: half(1)?,
            peepholes: own(7)?,
            activations,
        };
        let inputs =
            x.with(Operation::linear(), &[c.input(1)?.at(0, direction)?])?.plus_any(half(0)?)?;
        let initial = |at: usize| match c.optional(5 + at)? {
            Some(all) => swapped(all)?.at(0, direction),
            None => 0.0.beside(x)?.broadcast(&[batch, width]),
        };
        let (mut state, mut outputs) =
            ((0..states).map(initial).collect::<Result<Vec<_>>>()?, Vec::new());
        for step in (0..steps).map(|step| if is_reversed { steps - 1 - step } else { step }) {
            let mut next = cell.step(inputs.at(0, step)?, &state)?;
            outputs.push(next[0]);
            if let Some(lengths) = lengths {
                let is_live = c
                    .trace
                    .scalar(step as u64, DType::I64)?
                    .less(lengths.cast(DType::I64)?.trailing(1)?)?;
                outputs.splice(outputs.len() - 1.., [next[0].only_where(is_live, 0.0)?]);
                next = next
                    .iter()
                    .zip(&state)
                    .map(|(new, &old)| new.only_where(is_live, old))
                    .collect::<Result<_>>()?;
            }
            state = next;
        }
        if is_reversed {
            outputs.reverse();
        }
        results[0].push(if steps == 0 {
            state[0].unit(0)?.slice(0, 0..0)
        } else {
            stack(&outputs, 0)
        }?);
        results[1..].iter_mut().zip(state).for_each(|(all, last)| all.push(last));
    }
    let y = stack(&results[0], 1)?;
    let finals = results[1..].iter().map(|all| swapped(stack(all, 0)?));
    [if is_batch_first { y.moved(2, 0) } else { Ok(y) }].into_iter().chain(finals).collect()
}

impl<'a> Cell<'a, '_> {
    fn activate(&self, which: usize, x: Symbol<'a>) -> Result<Symbol<'a>> {
        let (name, parameters) = &self.activations[which];
        let mut parameters = parameters.iter();
        activated(x, name, |_, usual| Ok(parameters.next().copied().unwrap_or(usual)))
    }

    fn gate(&self, which: usize, x: Symbol<'a>) -> Result<Symbol<'a>> {
        match self.c.reals("clip")? {
            Some(&[bound]) => {
                self.activate(which, x.apply(Activation::Clip { low: -bound, high: bound })?)
            }
            _ => self.activate(which, x),
        }
    }

    /// Some gates' part of the last axis.
    fn part(&self, x: Symbol<'a>, gates: std::ops::Range<usize>) -> Result<Symbol<'a>> {
        x.slice(x.axis(-1)?, gates.start * self.width..gates.end * self.width)
    }

    /// What the state adds to some gates.
    fn recur(&self, state: Symbol<'a>, gates: std::ops::Range<usize>) -> Result<Symbol<'a>> {
        let weights = self.recurrence.slice(0, gates.start * self.width..gates.end * self.width)?;
        state
            .with(Operation::linear(), &[weights])?
            .plus_any(self.bias.map(|bias| self.part(bias, gates)).transpose()?)
    }

    fn step(&self, input: Symbol<'a>, state: &[Symbol<'a>]) -> Result<Vec<Symbol<'a>>> {
        let hidden = state[0];
        match &*self.c.node.operator_name {
            "LSTM" => {
                let sums = self.recur(hidden, 0..4)?.plus(input)?;
                let gate = |at: usize, cell: Symbol<'a>| {
                    let peeped = self
                        .peepholes
                        .map(|all| self.part(all, at..at + 1)?.times(cell))
                        .transpose()?;
                    self.gate(0, self.part(sums, at..at + 1)?.plus_any(peeped)?)
                };
                let admit = gate(0, state[1])?;
                let keep = if self.c.flag("input_forget", false)? {
                    1.0.beside(admit)?.minus(admit)
                } else {
                    gate(2, state[1])
                }?;
                let cell = keep
                    .times(state[1])?
                    .plus(admit.times(self.gate(1, self.part(sums, 3..4)?)?)?)?;
                Ok(vec![gate(1, cell)?.times(self.activate(2, cell)?)?, cell])
            }
            "GRU" => {
                let gates =
                    self.gate(0, self.recur(hidden, 0..2)?.plus(self.part(input, 0..2)?)?)?;
                let (keep, reset) = (self.part(gates, 0..1)?, self.part(gates, 1..2)?);
                let recalled = match self.c.flag("linear_before_reset", false)? {
                    true => self.recur(hidden, 2..3)?.times(reset)?,
                    false => self.recur(hidden.times(reset)?, 2..3)?,
                };
                let new = self.gate(1, recalled.plus(self.part(input, 2..3)?)?)?;
                Ok(vec![1.0.beside(keep)?.minus(keep)?.times(new)?.plus(keep.times(hidden)?)?])
            }
            _ => Ok(vec![self.gate(0, self.recur(hidden, 0..1)?.plus(input)?)?]),
        }
    }
}
