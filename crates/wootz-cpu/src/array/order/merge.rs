//! Merges two sorted sequences, in tiles of the output that each fill one sorting network.

use std::marker::PhantomData;
use std::ops::Range;

use wootz_core::Result;
use wootz_core::array::{ArrayProblem, Role};

use super::desk::{Desk, Room, Source, Target};
use super::lanes::Word;
use super::rank::Coding;
use super::{desk_len, merge_path, network};
use crate::array::Method;
use crate::array::items::{Items, Run};
use crate::backend::Machine;
use crate::hardware::LINE;

use crate::threads::Job;

pub(super) struct Merge<W> {
    room: Room,
    job: Job,
    tile: usize,
    word: PhantomData<W>,
}

impl<W: Word> Merge<W> {
    pub fn new(machine: &Machine, problem: &ArrayProblem, coding: Coding) -> Self {
        let value_size = problem.find_input(Role::Values).map_or(0, |values| values.item_bytes());
        let cached = desk_len::<W>(machine, value_size);
        let tile = network::capacity_of(machine.isa).min(cached);
        let capacity = (cached / 32).max(1).next_multiple_of(tile);
        let extra = capacity * (coding.size + value_size) + LINE;
        let room = Room { coding, capacity, extra };
        let len = problem.output(Role::Keys).len;
        let job = machine.team.job(len, 1.5 * len as f64, 0);
        Self { room, job, tile, word: PhantomData }
    }

    /// Writes this range of the output.
    ///
    /// # Safety
    /// The items are valid, the target is as long as both sources, and the desk is of the room.
    unsafe fn fill(
        &self,
        desk: &Desk<W>,
        mut sources: [Source; 2],
        target: Target,
        range: Range<usize>,
    ) {
        let Source { keys, values, .. } = sources[0];
        let value_room =
            desk.extra.wrapping_add((self.room.capacity * keys.size).next_multiple_of(LINE));
        let values = values.map(|values| values.packed_at(value_room));
        let staged = Source { keys: keys.packed_at(desk.extra), values, first: 0 };
        // SAFETY: the caller's promise is passed on. Whatever the keys are, a merge path takes no
        // more from a source than it has.
        unsafe {
            let mut take = |count: usize| {
                let [first, second] = sources.map(|source| source.keys);
                let rank = |keys: Items, at: usize| desk.coding.rank(keys.at(at));
                let overtakes = |one, other| rank(second, other) < rank(first, one);
                let counts = merge_path([first.len, second.len], count, overtakes);
                [0, 1].map(|side| {
                    let source = sources[side];
                    sources[side] = source.slice(counts[side]..source.keys.len);
                    source.slice(0..counts[side])
                })
            };
            take(range.start);
            for start in range.clone().step_by(self.room.capacity) {
                let len = self.room.capacity.min(range.end - start);
                let tiles = (0..len).step_by(self.tile).map(|at| self.tile.min(len - at));
                let mut filled = 0;
                for from in tiles.clone().flat_map(&mut take) {
                    let to = staged.slice(filled..filled + from.keys.len);
                    from.keys.copy_to(to.keys);
                    from.values.zip(to.values).into_iter().for_each(|(from, to)| from.copy_to(to));
                    filled += from.keys.len;
                }
                desk.sort(staged.slice(0..len), target.slice(start..start + len), tiles);
            }
        }
    }
}

impl<W: Word> Method for Merge<W> {
    unsafe fn run(&self, machine: &Machine, run: Run<'_>) -> Result<()> {
        let sources = [[Role::Keys, Role::Values], [Role::OtherKeys, Role::OtherValues]].map(
            |[keys, values]| {
                let values = run.find_input(values).map(|values| values.first);
                Source { keys: run.input(keys).first, values, first: 0 }
            },
        );
        let keys = run.output(Role::Keys).first;
        let target = Target {
            keys: Some(keys),
            values: run.find_output(Role::Values).map(|rows| rows.first),
        };
        // SAFETY: the caller vouches for the operands, and each task has its own range.
        self.room.each_range(machine, self.job, keys.len, &|desk, _, range| unsafe {
            self.fill(desk, sources, target, range);
        })
    }

    fn explain(&self) -> String {
        format!("merge paths cut tiles of {} items for a sorting network, {}", self.tile, self.job)
    }
}
