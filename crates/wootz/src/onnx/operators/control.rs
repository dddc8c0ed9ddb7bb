//! Branches and loops. Only the branch that is taken joins the graph, and loops are unrolled.

use wootz_core::invalid;

use crate::onnx::call::{Call, unsupported};
use crate::onnx::symbol::{Symbol, stack};
use crate::onnx::trace::Item;
use crate::{DType, Result};

pub fn branch(c: &Call<'_>) -> Result<Vec<Item>> {
    c.trace.body(
        c.body(if c.input(0)?.integer()? != 0 { "then_branch" } else { "else_branch" })?,
        Vec::new(),
    )
}

/// The state that a body passes on, and each of its other outputs so far.
struct Turns<'a> {
    state: Vec<Option<Item>>,
    gathered: Vec<Vec<Symbol<'a>>>,
}

impl<'a> Turns<'a> {
    fn new(state: Vec<Option<Item>>, outputs: usize) -> Result<Self> {
        let gathered = outputs
            .checked_sub(state.len())
            .ok_or_else(|| invalid!("its body has too few outputs"))?;
        Ok(Self { state, gathered: vec![Vec::new(); gathered] })
    }

    fn record(&mut self, c: &Call<'a>, mut outputs: Vec<Item>) -> Result<()> {
        for (all, item) in self.gathered.iter_mut().zip(outputs.split_off(self.state.len())) {
            all.push(c.tensor(&item)?);
        }
        self.state = outputs.into_iter().map(Some).collect();
        Ok(())
    }

    /// `join` is given the position of a gathered output.
    fn finish(
        self,
        join: impl Fn(usize, Vec<Symbol<'a>>) -> Result<Symbol<'a>>,
    ) -> Result<Vec<Item>> {
        let state =
            self.state.into_iter().map(|item| item.ok_or_else(|| invalid!("its state is missing")));
        let gathered =
            self.gathered.into_iter().enumerate().map(|(at, all)| match all.is_empty() {
                true => Err(unsupported("gathering the outputs of no turns")),
                false => join(at, all).map(Into::into),
            });
        state.chain(gathered).collect()
    }
}

pub fn repeat(c: &Call<'_>) -> Result<Vec<Item>> {
    let (body, most, given) =
        (c.body("body")?, c.optional(0)?.map_or(Ok(i64::MAX), Symbol::integer)?, c.optional(1)?);
    let condition = given.map_or_else(|| c.trace.scalar(1, DType::Bool), Ok)?;
    let state =
        [Some(condition.into())].into_iter().chain(c.inputs.iter().skip(2).cloned()).collect();
    let mut turns = Turns::new(state, body.outputs.len())?;
    for turn in 0..most {
        if let (Some(_), Some(condition)) = (given, &turns.state[0])
            && c.tensor(condition)?.integer()? == 0
        {
            break;
        }
        let inputs =
            [Some(c.trace.scalar(turn, DType::I64)?.into())].into_iter().chain(turns.state.clone());
        turns.record(c, c.trace.body(body, inputs.collect())?)?;
    }
    Ok(turns.finish(|_, all| stack(&all, 0))?.split_off(1))
}

pub fn scan(c: &Call<'_>) -> Result<Vec<Item>> {
    let (body, inputs) = (c.body("body")?, c.all()?);
    let states = inputs
        .len()
        .checked_sub(c.size("num_scan_inputs")?)
        .filter(|&states| states < inputs.len());
    let (state, scanned) =
        inputs.split_at(states.ok_or_else(|| invalid!("it has no inputs to scan"))?);
    let entry = |name: &str, at: usize| {
        Ok::<_, crate::Error>(c.integers(name)?.and_then(|list| list.get(at)).copied().unwrap_or(0))
    };
    let mut sequences = Vec::new();
    for (at, x) in scanned.iter().enumerate() {
        let x = x.moved(x.axis(entry("scan_input_axes", at)?)?, 0)?;
        sequences.push(if entry("scan_input_directions", at)? == 0 { x } else { x.flipped(0)? });
    }
    let mut turns =
        Turns::new(state.iter().map(|&x| Some(x.into())).collect(), body.outputs.len())?;
    for turn in 0..sequences.iter().map(|x| x.shape()[0]).max().unwrap_or(0) {
        let slices: Vec<_> =
            sequences.iter().map(|x| Ok(Some(x.at(0, turn)?.into()))).collect::<Result<_>>()?;
        turns.record(c, c.trace.body(body, [turns.state.clone(), slices].concat())?)?;
    }
    turns.finish(|at, mut all| {
        if entry("scan_output_directions", at)? != 0 {
            all.reverse();
        }
        stack(&all, crate::steps::axis(entry("scan_output_axes", at)? as isize, all[0].rank() + 1)?)
    })
}
