//! The method for an operand in which the batches are interleaved. Each line of it belongs to many
//! matrices, so the map engine sorts a few lines' worth of batches into plain matrices at a time.

use wootz_core::tensor::{Contraction, MAX_INPUTS, Map, Mode, Origin, Types, coalesce, volume};
use wootz_core::{Arguments, Executable, Expr, Result, Stream};

use super::space::Walk;
use crate::backend::Request;
use crate::hardware::LINE;
use crate::map;
use crate::strip::Program;

/// The index of the output among the operands, after the two factors.
const OUTPUT: usize = 2;

pub(super) struct Choice {
    /// Which operands go through the workspace.
    copied: [bool; 3],
    /// The batch modes that a group takes whole, the one that is cut into groups, and the rest.
    whole: Vec<Mode>,
    cut: Mode,
    rest: Vec<Mode>,
    /// A group's indices of the mode that is cut.
    step: usize,
    /// The elements from one matrix of each operand to the next in the workspace.
    pitches: [usize; 3],
}

fn walks(types: &Types) -> [Walk; 3] {
    [Walk::input(types, 0), Walk::input(types, 1), Walk::output(types)]
}

/// The modes of each operand's matrices, in the order that they have in the workspace.
fn matrices(work: &Contraction) -> [[&[Mode]; 2]; 3] {
    [[&work.m, &work.k], [&work.n, &work.k], [&work.m, &work.n]]
}

impl Choice {
    pub fn new(request: &Request<'_>, work: &Contraction) -> Option<Self> {
        let (types, size) = (request.types, request.types.arithmetic.dtype().size());
        if types.inputs.len() == MAX_INPUTS || work.epilogue.inputs().iter().any(|&input| input < 2)
        {
            return None;
        }
        let (walks, matrices) = (walks(types), matrices(work));
        let interleaved = [0, 1, OUTPUT].map(|operand| {
            let (walk, own) = (walks[operand], matrices[operand].iter().copied().flatten());
            let nearest = own.map(|mode| walk.distance(mode)).min()?;
            let index = work.batch.iter().position(|mode| walk.distance(mode) == walk.size)?;
            (nearest >= 4 * walk.size).then_some(index)
        });
        let mut rest = work.batch.clone();
        let mut cut = rest.remove(interleaved.into_iter().rev().flatten().next()?);

        let copied = interleaved.map(|index| index.is_some());
        // An odd number of lines keeps the matrices of a group in different sets of the cache.
        let pitches = [0, 1, OUTPUT].map(|operand| {
            let count = matrices[operand].map(volume).iter().product::<usize>();
            let padded = count.div_ceil(LINE / size).saturating_mul(LINE / size) | (LINE / size);
            if !copied[operand] {
                0
            } else if count * size >= 16 * LINE {
                padded
            } else {
                count
            }
        });
        let bytes = pitches
            .iter()
            .fold(0_usize, |sum, pitch| sum.saturating_add(pitch.saturating_mul(size)));
        let most = request.workspace_limit.min(1 << 40).saturating_sub(3 * LINE) / bytes;
        let line = LINE / walks.iter().map(|walk| walk.size).min()?;
        if most < line.min(cut.extent) {
            return None;
        }
        let wanted = most.min((2 * request.machine.caches.l2 / bytes).max(line));
        let mut whole = Vec::new();
        while !rest.is_empty() && volume(&whole) * cut.extent * 2 <= wanted {
            whole.push(std::mem::replace(&mut cut, rest.remove(0)));
        }
        let step = if whole.is_empty() && wanted >= line {
            wanted / line * line
        } else {
            wanted / volume(&whole)
        };
        Some(Self { copied, whole, cut, rest, step: step.min(cut.extent), pitches })
    }

    /// Where each operand's matrices start in the workspace, and where they end.
    fn starts(&self, size: usize) -> [usize; 4] {
        let mut starts = [0; 4];
        for (operand, pitch) in self.pitches.iter().enumerate() {
            let bytes = pitch * size * volume(&self.whole) * self.step;
            starts[operand + 1] = starts[operand] + bytes.next_multiple_of(LINE);
        }
        starts
    }
}

/// The plans for one group of batches.
struct Group {
    /// For each operand that is copied.
    copies: [Option<Box<dyn Executable>>; 3],
    product: Box<dyn Executable>,
}

impl Group {
    /// `extent` is the group's along the mode that is cut.
    fn new(request: &Request<'_>, work: &Contraction, choice: &Choice, extent: usize) -> Self {
        let (types, own) = (request.types, request.types.arithmetic.dtype());
        let mut batch = choice.whole.clone();
        batch.extend((extent > 1).then_some(Mode { extent, ..choice.cut }));
        let original = Contraction { batch, ..work.clone() };
        let (mut inner, mut inner_types) = (original.clone(), types.clone());
        let base =
            Request { origin: &Origin::UNSHIFTED, workspace_limit: 0, candidate: 0, ..*request };

        let copies = [0, 1, OUTPUT].map(|operand| {
            choice.copied[operand].then_some(())?;
            // Each mode of the operand, with its stride in the workspace.
            let Contraction { batch, m, n, k, .. } = &mut inner;
            let [first, second] = match operand {
                0 => [m, k],
                1 => [n, k],
                _ => [m, n],
            };
            let [first_before, second_before] = matrices(&original)[operand];
            let matrix =
                first.iter_mut().chain(second).zip(first_before.iter().chain(second_before));
            let mut modes = Vec::new();
            let mut place = |stride: isize, (mode, before): (&mut Mode, &Mode)| {
                *if operand == OUTPUT { &mut mode.output } else { &mut mode.inputs[operand] } =
                    stride;
                modes.push((*before, stride));
                stride * mode.extent as isize
            };
            matrix.fold(1, &mut place);
            batch
                .iter_mut()
                .zip(&original.batch)
                .fold(choice.pitches[operand] as isize, &mut place);

            let mut copy_types = types.clone();
            let (modes, value) = if operand == OUTPUT {
                let sums = types.inputs.len();
                copy_types.inputs.push(own);
                (inner.epilogue, inner_types.output) = (Expr::Accumulator, own);
                let with_sums = |(mut mode, stride): (Mode, isize)| {
                    (mode.inputs[0], mode.inputs[1], mode.inputs[sums]) = (0, 0, stride);
                    mode
                };
                (
                    modes.into_iter().map(with_sums).collect(),
                    work.epilogue.with_accumulator(&Expr::Input(sums)),
                )
            } else {
                (copy_types.output, inner_types.inputs[operand]) = (own, own);
                let alone = |(before, stride): (Mode, isize)| {
                    let mut mode = Mode { extent: before.extent, output: stride, ..Mode::UNIT };
                    mode.inputs[operand] = before.inputs[operand];
                    mode
                };
                (
                    modes.into_iter().map(alone).collect(),
                    std::mem::replace(&mut inner.factors[operand], Expr::Input(operand)),
                )
            };
            Some(map::plan(
                &Request { types: &copy_types, ..base },
                &Map { modes: coalesce(modes), value },
            ))
        });
        for modes in [&mut inner.batch, &mut inner.m, &mut inner.n, &mut inner.k] {
            *modes = coalesce(std::mem::take(modes));
        }
        Self { copies, product: super::plan(&Request { types: &inner_types, ..base }, &inner) }
    }
}

pub(super) struct Regroup {
    origin: Origin,
    types: Types,
    choice: Choice,
    /// For a full group, and for a shorter last one.
    groups: (Group, Option<Group>),
    /// Only to learn whether a run's scalars leave the factors unread.
    epilogue: Program,
    candidates: usize,
}

impl Regroup {
    pub fn new(
        request: &Request<'_>,
        work: &Contraction,
        choice: Choice,
        candidates: usize,
    ) -> Self {
        let (types, left_over) = (request.types, choice.cut.extent % choice.step);
        let group = |extent| Group::new(request, work, &choice, extent);
        Self {
            origin: request.origin.clone(),
            types: types.clone(),
            groups: (group(choice.step), (left_over > 0).then(|| group(left_over))),
            epilogue: Program::new(request.machine.isa, &work.epilogue, types, types.output),
            choice,
            candidates,
        }
    }

    fn starts(&self) -> [usize; 4] {
        self.choice.starts(self.types.arithmetic.dtype().size())
    }
}

impl Executable for Regroup {
    fn workspace_size(&self) -> usize {
        self.starts()[3]
    }

    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        let (Choice { cut, rest, step, copied, .. }, types) = (&self.choice, &self.types);
        let (origins, output) = self.origin.locate(arguments);
        let places = self.starts().map(|start| arguments.workspace.wrapping_add(start));
        let needs_sums = self.epilogue.bind(arguments.scalars).reads_accumulator();
        for index in 0..volume(rest) {
            for first in (0..cut.extent).step_by(*step) {
                let group = match &self.groups {
                    (_, Some(last)) if first + step > cut.extent => last,
                    (full, _) => full,
                };
                let offset =
                    |walk: Walk| walk.offset(rest, index) + first as isize * walk.stride(cut);
                let mut inputs = origins;
                for input in 0..types.inputs.len() {
                    inputs[input] =
                        inputs[input].wrapping_offset(offset(Walk::input(types, input)));
                }
                let output = output.wrapping_offset(offset(Walk::output(types)));
                // SAFETY: each plan was made for this group's part of the operands and for the
                // workspace's layout, and takes no workspace of its own.
                let run = |plan: &dyn Executable, inputs: &[*const u8], output| unsafe {
                    plan.run(stream, &Arguments { inputs, outputs: &[output], ..*arguments })
                };
                for operand in 0..2 {
                    if let (Some(copy), true) = (&group.copies[operand], needs_sums) {
                        run(&**copy, &inputs, places[operand])?;
                        inputs[operand] = places[operand];
                    }
                }
                if !copied[OUTPUT] || needs_sums {
                    run(
                        &*group.product,
                        &inputs,
                        if copied[OUTPUT] { places[OUTPUT] } else { output },
                    )?;
                }
                if let Some(copy) = &group.copies[OUTPUT] {
                    inputs[types.inputs.len()] = places[OUTPUT];
                    run(&**copy, &inputs, output)?;
                }
            }
        }
        Ok(())
    }

    fn explain(&self) -> String {
        let Choice { copied, whole, step, .. } = &self.choice;
        let names = ["x0", "x1", "the output"].into_iter().zip(copied);
        let names: Vec<_> = names.filter_map(|(name, &copied)| copied.then_some(name)).collect();
        format!(
            "{}\nthe batches are interleaved in {}, and pass through the workspace {} at a time",
            self.groups.0.product.explain(),
            names.join(" and "),
            volume(whole) * step
        )
    }

    fn configuration_name(&self) -> String {
        "regrouped batches".into()
    }

    fn candidate_count(&self) -> usize {
        self.candidates
    }
}
