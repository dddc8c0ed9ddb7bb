//! Recurrent layers: one product for all steps' inputs, and then a product and fused maps for each
//! step. States and gates are kept in the arithmetic's type.

use wootz_core::invalid;

use super::Lowering;
use super::indices::Exception;
use super::term::{Term, term, total};
use crate::nn::Activation::{Relu, Sigmoid, Tanh};
use crate::nn::{Activation, Cell, Direction};
use crate::steps::Slot;
use crate::{DType, Layout, Result};

/// A plan lists every step of every layer.
const MOST_STEPS: usize = 1 << 18;

/// The inputs of a recurrent layer.
pub(super) struct Network {
    pub cell: Cell,
    /// `[t, n, i]`
    pub x: Slot,
    /// `h0`, and an LSTM's `c0`.
    pub initial: Vec<Slot>,
    /// `[t, n, 1]`, positive within each sequence's length.
    pub live: Option<Slot>,
    /// Layer by layer.
    pub sweeps: Vec<Sweep>,
    pub directions: usize,
    pub hidden: usize,
}

/// One direction of one layer.
pub(super) struct Sweep {
    pub is_reversed: bool,
    /// For the input, and for the state.
    pub weights: [Slot; 2],
    pub biases: [Option<Slot>; 2],
}

/// What a sweep leaves for its gradient.
#[derive(Clone)]
pub(super) struct Trace {
    /// `[t + 1, n, h]` in the order of time, for `h` and an LSTM's `c`.
    pub states: Vec<Slot>,
    /// `[t, n, gates * h]`, before their activations.
    pub gates: Slot,
    /// A GRU keeps the state's part of its gates apart.
    pub feedback: Option<Slot>,
}

/// One step of a sweep.
pub(super) struct Moment {
    pub before: Vec<Slot>,
    pub after: Vec<Slot>,
    pub gates: Vec<Slot>,
    pub feedback: Vec<Slot>,
    pub live: Option<Slot>,
}

impl Network {
    pub fn steps(&self) -> usize {
        self.x.shape()[0]
    }

    /// The shape of each layer's output.
    pub fn output_shape(&self) -> [usize; 3] {
        [self.steps(), self.x.shape()[1], self.directions * self.hidden]
    }

    /// The gates or the directions that lie side by side along the last axis.
    pub fn part(&self, slot: &Slot, index: usize) -> Result<Slot> {
        slot.slice(slot.rank() - 1, index * self.hidden..(index + 1) * self.hidden)
    }

    pub fn parts(&self, slot: &Slot) -> Result<Vec<Slot>> {
        (0..gate_count(self.cell)).map(|gate| self.part(slot, gate)).collect()
    }

    /// The states before each step, and after it.
    pub fn around(&self, sweep: &Sweep, states: &Slot) -> Result<[Slot; 2]> {
        let (early, late) =
            (states.slice(0, 0..self.steps())?, states.slice(0, 1..self.steps() + 1)?);
        Ok(if sweep.is_reversed { [late, early] } else { [early, late] })
    }

    /// In the order of the sweep.
    pub fn times(&self, sweep: &Sweep) -> Vec<usize> {
        let last = self.steps().saturating_sub(1);
        (0..self.steps()).map(|step| if sweep.is_reversed { last - step } else { step }).collect()
    }

    pub fn moment(&self, sweep: &Sweep, trace: &Trace, time: usize) -> Result<Moment> {
        let side = |side: usize| {
            trace
                .states
                .iter()
                .map(|all| self.around(sweep, all)?[side].at(time))
                .collect::<Result<_>>()
        };
        Ok(Moment {
            before: side(0)?,
            after: side(1)?,
            gates: self.parts(&trace.gates.at(time)?)?,
            feedback: trace
                .feedback
                .as_ref()
                .map_or(Ok(Vec::new()), |all| self.parts(&all.at(time)?))?,
            live: self.live.as_ref().map(|live| live.at(time)).transpose()?,
        })
    }

    /// The shapes of a trace's tensors: the gates, any feedback, and the states.
    fn trace_shapes(&self) -> Vec<[usize; 3]> {
        let [t, n, _] = self.output_shape();
        let (gates, states) =
            ([t, n, gate_count(self.cell) * self.hidden], [t + 1, n, self.hidden]);
        [vec![gates; 1 + usize::from(self.cell == Cell::Gru)], vec![states; self.initial.len()]]
            .concat()
    }

    fn trace(&self, room: impl FnMut(&[usize; 3]) -> Result<Slot>) -> Result<Trace> {
        let mut states = self.trace_shapes().iter().map(room).collect::<Result<Vec<_>>>()?;
        let gates = states.remove(0);
        Ok(Trace { gates, feedback: (self.cell == Cell::Gru).then(|| states.remove(0)), states })
    }

    /// The elements of every sweep's trace.
    fn reserve_len(&self) -> Result<usize> {
        let lens =
            self.trace_shapes().into_iter().map(|shape| Ok(Layout::row_major(&shape)?.len()));
        Ok(lens.sum::<Result<usize>>()?.saturating_mul(self.sweeps.len()))
    }

    fn traces_in(&self, reserve: &Slot) -> Result<Vec<Trace>> {
        let mut end = 0;
        let mut next = |shape: &[usize; 3]| {
            let start = end;
            end += shape.iter().product::<usize>();
            reserve.slice(0, start..end)?.viewed(shape)
        };
        self.sweeps.iter().map(|_| self.trace(&mut next)).collect()
    }
}

impl Moment {
    /// A GRU's reset, update and new gates, before their activations.
    pub fn gru(&self) -> [Term; 3] {
        let [reset, update] = [0, 1].map(|gate| term(&self.gates[gate]) + &self.feedback[gate]);
        [reset.clone(), update, reset.apply(Sigmoid) * &self.feedback[2] + &self.gates[2]]
    }

    /// `value` in the sequences that have this step, and `otherwise` in the rest.
    pub fn choose(&self, value: Term, otherwise: &Slot) -> Term {
        match &self.live {
            Some(live) => value.only_where(live) + term(otherwise).only_where(term(1.0) - live),
            None => value,
        }
    }
}

pub(super) fn masked(value: Term, live: &Option<Slot>) -> Term {
    live.iter().fold(value, Term::only_where)
}

/// That of a cell with one gate.
pub(super) fn activation(cell: Cell) -> Activation {
    if cell == Cell::Relu { Relu } else { Tanh }
}

fn gate_count(cell: Cell) -> usize {
    match cell {
        Cell::Tanh | Cell::Relu => 1,
        Cell::Gru => 3,
        Cell::Lstm => 4,
    }
}

impl Lowering<'_> {
    pub(super) fn recurrent(&mut self, cell: Cell) -> Result<()> {
        let network = self.network(cell)?;
        let (x, shape) = (&network.x, network.output_shape());
        let mut outputs = Vec::new();
        if !self.is_gradient() {
            outputs.push(self.output(x.dtype, &shape, Some(x))?);
            for state in &network.initial {
                outputs.push(self.output(x.dtype, state.shape(), None)?);
            }
        }
        let traces = match self.saved("reserve", x.wide(), &[network.reserve_len()?], None)? {
            Some(reserve) => network.traces_in(&reserve)?,
            None => {
                let mut room = || network.trace(|shape| self.temporary(x.wide(), shape, None));
                let layer = (0..network.directions).map(|_| room()).collect::<Result<Vec<_>>>()?;
                layer.into_iter().cycle().take(network.sweeps.len()).collect()
            }
        };
        let layers = network.sweeps.len() / network.directions;
        let between = self.temporary(x.wide(), if layers > 1 { &shape } else { &[0] }, None)?;
        let Some((y, finals)) = outputs.split_first() else {
            return self.recurrent_gradient(&network, &traces, &between);
        };
        for layer in 0..layers {
            let input = self.layer_input(&network, &traces, layer, &between)?;
            let sweeps = network.sweeps.iter().zip(&traces).enumerate();
            for (at, (sweep, trace)) in
                sweeps.skip(layer * network.directions).take(network.directions)
            {
                let [first, last] = if sweep.is_reversed { [shape[0], 0] } else { [0, shape[0]] };
                for (states, initial) in trace.states.iter().zip(&network.initial) {
                    self.set(&states.at(first)?, &initial.at(at)?)?;
                }
                self.sweep(&network, sweep, trace, &input)?;
                for (states, finals) in trace.states.iter().zip(finals) {
                    self.set(&finals.at(at)?, &states.at(last)?)?;
                }
            }
        }
        self.layer_output(&network, &traces, layers - 1, y)
    }

    fn network(&mut self, cell: Cell) -> Result<Network> {
        let (options, x) = (self.options, self.take_float("input")?);
        let [t, n, mut width] = x.extents("input")?;
        let (layers, directions) =
            (options.layers.unwrap_or(1), 1 + usize::from(options.direction == Direction::Both));
        if layers == 0 || layers.saturating_mul(t.max(1)) > MOST_STEPS {
            return Err(invalid!(
                "{layers} layers of {t} steps are not from 1 to {MOST_STEPS} steps in all"
            ));
        }
        let h0 = self.take_float("initial state")?;
        let [_, _, hidden] = h0.extents("initial state")?;
        let shape = [layers * directions, n, hidden];
        let mut initial = vec![h0.shaped("initial state", &shape)?];
        initial.extend(self.take_shaped_if(cell == Cell::Lstm, "initial cell", &shape)?);
        let live = options.lengths.then(|| self.live_steps(t, n, x.wide())).transpose()?;
        let (rows, mut sweeps) = (gate_count(cell) * hidden, Vec::new());
        for _ in 0..layers {
            for direction in 0..directions {
                let weights = [
                    self.take_shaped("input's weight", &[rows, width])?,
                    self.take_shaped("state's weight", &[rows, hidden])?,
                ];
                let mut bias = || self.take_shaped_if(options.bias, "bias", &[rows]);
                let is_reversed = direction == 1 || options.direction == Direction::Reverse;
                sweeps.push(Sweep { is_reversed, weights, biases: [bias()?, bias()?] });
            }
            width = directions * hidden;
        }
        Ok(Network { cell, x, initial, live, sweeps, directions, hidden })
    }

    /// Takes the lengths, and gives each less each step's number. Each copy doubles the steps done.
    fn live_steps(&mut self, t: usize, n: usize, dtype: DType) -> Result<Slot> {
        let lengths = self.take("tensor of lengths")?.shaped("tensor of lengths", &[n])?;
        self.check_range("length", &lengths, t + 1, Exception::None)?;
        let live = self.temporary(dtype, &[t, n], None)?;
        let mut done = t.min(1);
        self.set(&live.slice(0, 0..done)?, &lengths)?;
        while done < t {
            let more = done.min(t - done);
            self.set(
                &live.slice(0, done..done + more)?,
                term(&live.slice(0, 0..more)?) - done as f64,
            )?;
            done += more;
        }
        live.trailing(1)
    }

    /// What a layer reads, with zeros past the lengths. A later layer's is put in `between`.
    pub(super) fn layer_input(
        &mut self,
        network: &Network,
        traces: &[Trace],
        layer: usize,
        between: &Slot,
    ) -> Result<Slot> {
        match layer.checked_sub(1) {
            None if network.live.is_none() => Ok(network.x.clone()),
            None => self.computed(&network.x, masked(term(&network.x), &network.live)),
            Some(below) => {
                self.layer_output(network, traces, below, between)?;
                self.drop_between(between, layer)?;
                Ok(between.clone())
            }
        }
    }

    /// Drops in place from what `layer` reads, or from its gradient.
    pub(super) fn drop_between(&mut self, values: &Slot, layer: usize) -> Result<()> {
        match self.options.dropout {
            Some(p) if p.get() != 0.0 => self.drop_into(values, values, layer as u64),
            _ => Ok(()),
        }
    }

    fn layer_output(
        &mut self,
        network: &Network,
        traces: &[Trace],
        layer: usize,
        to: &Slot,
    ) -> Result<()> {
        (0..network.directions).try_for_each(|direction| {
            let at = layer * network.directions + direction;
            let [_, after] = network.around(&network.sweeps[at], &traces[at].states[0])?;
            self.set(&network.part(to, direction)?, masked(term(&after), &network.live))
        })
    }

    fn sweep(
        &mut self,
        network: &Network,
        sweep: &Sweep,
        trace: &Trace,
        input: &Slot,
    ) -> Result<()> {
        let [on_input, on_state] = &sweep.weights;
        let [input_bias, state_bias] = sweep.biases.each_ref().map(Option::as_ref);
        let biased = total().plus(input_bias).plus(state_bias.filter(|_| trace.feedback.is_none()));
        self.affine(&trace.gates, input, on_input, biased)?;
        for time in network.times(sweep) {
            let (moment, gates) = (network.moment(sweep, trace, time)?, trace.gates.at(time)?);
            let Moment { before, after, .. } = &moment;
            match &trace.feedback {
                Some(all) => {
                    self.affine(&all.at(time)?, &before[0], on_state, total().plus(state_bias))?
                }
                None => self.affine(&gates, &before[0], on_state, total() + &gates)?,
            }
            let gate = |index: usize, function| term(&moment.gates[index]).apply(function);
            let state = match network.cell {
                Cell::Tanh | Cell::Relu => gate(0, activation(network.cell)),
                Cell::Lstm => {
                    let cell = gate(1, Sigmoid) * &before[1] + gate(0, Sigmoid) * gate(2, Tanh);
                    self.set(&after[1], moment.choose(cell, &before[1]))?;
                    gate(3, Sigmoid) * term(&after[1]).apply(Tanh)
                }
                Cell::Gru => {
                    let [_, update, new] = moment.gru();
                    update.clone().negated().apply(Sigmoid) * new.apply(Tanh)
                        + update.apply(Sigmoid) * &before[0]
                }
            };
            self.set(&after[0], moment.choose(state, &before[0]))?;
        }
        Ok(())
    }
}
