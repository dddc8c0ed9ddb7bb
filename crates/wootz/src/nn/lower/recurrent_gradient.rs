//! Back-propagation through the steps of a recurrent layer.

use super::Lowering;
use super::recurrent::{Moment, Network, Sweep, Trace, activation, masked};
use super::term::{Term, term, total};
use crate::Result;
use crate::nn::Activation::{Sigmoid, Tanh};
use crate::nn::Cell;
use crate::steps::Slot;

/// The room that every sweep uses in turn. Each is the gradient of what it is named for.
struct Gradients {
    /// `[n, h]`: `h` and an LSTM's `c`, between two steps.
    states: Vec<Slot>,
    /// `[n, h]`: one step's new `h`.
    output: Slot,
    gates: Slot,
    /// The same as the gates', but for a GRU.
    feedback: Slot,
}

impl Lowering<'_> {
    pub(super) fn recurrent_gradient(
        &mut self,
        network: &Network,
        traces: &[Trace],
        between: &Slot,
    ) -> Result<()> {
        let (x, wide, shape) = (&network.x, network.x.wide(), network.output_shape());
        let mut dy = self.take_dy(&shape)?;
        let (mut dfinals, mut dinitials, mut states) = (Vec::new(), Vec::new(), Vec::new());
        for initial in &network.initial {
            dfinals.push(self.take_shaped("final state's gradient", initial.shape())?);
            dinitials.push(self.gradient_of(initial)?);
            states.push(self.temporary(wide, &initial.shape()[1..], None)?);
        }
        let mut room = |shape: &[usize]| self.temporary(wide, shape, None);
        let (output, gates) = (room(states[0].shape())?, room(traces[0].gates.shape())?);
        let feedback = if network.cell == Cell::Gru { room(gates.shape())? } else { gates.clone() };
        let gradients = Gradients { states, output, gates, feedback };
        let dx = self.gradient_of(x)?;

        for layer in (0..network.sweeps.len() / network.directions).rev() {
            let input = self.layer_input(network, traces, layer, between)?;
            let dinput = match layer {
                0 => dx.clone(),
                _ => Some(self.temporary(wide, &shape, None)?),
            };
            for direction in 0..network.directions {
                let at = layer * network.directions + direction;
                let (sweep, trace) = (&network.sweeps[at], &traces[at]);
                for (state, dfinal) in gradients.states.iter().zip(&dfinals) {
                    self.set(state, &dfinal.at(at)?)?;
                }
                self.sweep_back(network, sweep, trace, &gradients, &network.part(&dy, direction)?)?;
                for (state, dinitial) in gradients.states.iter().zip(&dinitials) {
                    dinitial.iter().try_for_each(|all| self.set(&all.at(at)?, state))?;
                }
                let [before, _] = network.around(sweep, &trace.states[0])?;
                for (side, (read, dgates)) in
                    [(&input, &gradients.gates), (&before, &gradients.feedback)]
                        .into_iter()
                        .enumerate()
                {
                    if let Some(dw) = self.gradient_of(&sweep.weights[side])? {
                        self.contract(&dw, [&dgates.trailing(1)?, &read.unit(2)?], total())?;
                    }
                    self.sum_gradient(sweep.biases[side].as_ref(), 0, dgates)?;
                }
                if let Some(dinput) = &dinput {
                    let sum = total().plus(Some(dinput).filter(|_| direction > 0));
                    self.affine(dinput, &gradients.gates, &sweep.weights[0].swapped(0, 1)?, sum)?;
                }
            }
            if let Some(dinput) = dinput.filter(|_| layer > 0) {
                self.drop_between(&dinput, layer)?;
                dy = dinput;
            }
        }
        Ok(())
    }

    /// Takes the gradients of the states from the sweep's end to its start, and fills the gates'.
    fn sweep_back(
        &mut self,
        network: &Network,
        sweep: &Sweep,
        trace: &Trace,
        gradients: &Gradients,
        dy: &Slot,
    ) -> Result<()> {
        let Gradients { states, output, .. } = gradients;
        for time in network.times(sweep).into_iter().rev() {
            let (moment, dfeedback) =
                (network.moment(sweep, trace, time)?, gradients.feedback.at(time)?);
            self.set(output, masked(term(&states[0]) + &dy.at(time)?, &moment.live))?;
            let dgates = network.parts(&gradients.gates.at(time)?)?;
            let mut dstate = total();
            match network.cell {
                Cell::Tanh | Cell::Relu => self.set(
                    &dgates[0],
                    term(&moment.gates[0]).back(activation(network.cell), output),
                )?,
                Cell::Lstm => self.lstm_back(&moment, output, &states[1], &dgates)?,
                Cell::Gru => {
                    dstate = dstate
                        + self.gru_back(&moment, output, &dgates, &network.parts(&dfeedback)?)?
                }
            }
            let dstate = moment.choose(dstate, &states[0]);
            self.affine(&states[0], &dfeedback, &sweep.weights[1].swapped(0, 1)?, dstate)?;
        }
        Ok(())
    }

    fn lstm_back(&mut self, moment: &Moment, dh: &Slot, dc: &Slot, dgates: &[Slot]) -> Result<()> {
        let [input, forget, new, output] = [0, 1, 2, 3].map(|gate| term(&moment.gates[gate]));
        let cell = term(&moment.after[1]);
        self.set(&dgates[3], output.clone().back(Sigmoid, cell.clone().apply(Tanh) * dh))?;
        self.set(dc, cell.back(Tanh, output.apply(Sigmoid) * dh) + dc)?;
        let live = || masked(term(dc), &moment.live);
        self.set(&dgates[0], input.clone().back(Sigmoid, live() * new.clone().apply(Tanh)))?;
        self.set(&dgates[1], forget.clone().back(Sigmoid, live() * &moment.before[1]))?;
        self.set(&dgates[2], new.back(Tanh, live() * input.apply(Sigmoid)))?;
        self.set(dc, moment.choose(forget.apply(Sigmoid) * dc, dc))
    }

    /// Gives the part of the state's gradient that passes by the gates.
    fn gru_back(
        &mut self,
        moment: &Moment,
        dh: &Slot,
        dgates: &[Slot],
        dfeedback: &[Slot],
    ) -> Result<Term> {
        let [reset, update, new] = moment.gru();
        self.set(&dgates[2], new.clone().back(Tanh, update.clone().negated().apply(Sigmoid) * dh))?;
        self.set(
            &dgates[1],
            update.clone().back(Sigmoid, (term(&moment.before[0]) - new.apply(Tanh)) * dh),
        )?;
        self.set(&dgates[0], reset.clone().back(Sigmoid, term(&dgates[2]) * &moment.feedback[2]))?;
        self.set(&dfeedback[0], &dgates[0])?;
        self.set(&dfeedback[1], &dgates[1])?;
        self.set(&dfeedback[2], reset.apply(Sigmoid) * &dgates[2])?;
        Ok(update.apply(Sigmoid) * dh)
    }
}
