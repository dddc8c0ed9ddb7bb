//! Selection for sort/count.cuh and sort/pass.cuh.

use wootz_core::{DType, Result};

use super::lists::{Lists, TILE_BYTES};
use super::{Job, Payload, counter_for};
use crate::array::call::Call;
use crate::array::place::Array;
use crate::array::recipe::Recipe;
use crate::target::Target;

const DIGIT_BITS: usize = 8;
const RADIX: usize = 1 << DIGIT_BITS;
const COUNT_THREADS: usize = 512;
/// Wider values are read from where they were, once their keys are sorted.
const WIDEST_CARRIED_BYTES: usize = 8;
/// A span of more tiles than this is never left to one block.
const MOST_WHOLE_TILES: usize = 64;
/// The part of the workspace limit that does not depend on the data, less the arrays' padding.
const FREE_BYTES: usize = 24 << 10;

/// Threads, the registers of each that hold items, resident blocks, and the look-back's window.
type Shape = (usize, usize, usize, usize);

/// The larger a tile, the longer each digit's run in it, and the fewer the states. These are best
/// first on Hopper, for items of one register and for wider ones; the last fit every GPU.
const FULL_SHAPES: [&[Shape]; 2] = [
    &[(384, 40, 2, 8), (512, 32, 2, 4), (512, 24, 2, 8), (256, 32, 4, 8)],
    &[(384, 96, 1, 8), (512, 64, 1, 8), (384, 48, 2, 8), (256, 48, 2, 8)],
];
/// For work that would leave multiprocessors without a tile, largest first.
const SPARSE_SHAPES: [&[Shape]; 2] = [&[(1024, 8, 1, 16), (512, 8, 2, 16)], &[(512, 16, 2, 8)]];
/// For keys so narrow that smaller tiles' states would pass the workspace limit.
const NARROW_SHAPES: &[Shape] = &[(1024, 32, 1, 8), (512, 84, 1, 8)];

#[derive(Clone, Copy)]
pub(super) struct Radix {
    threads: usize,
    items: usize,
    blocks: usize,
    window: usize,
    passes: usize,
    /// Holds a span's length under two bits of status.
    count: DType,
    /// Longer spans look back.
    longest_whole: usize,
}

/// Where the items are between passes: after the last but one, and after the one before that.
pub(super) struct Copies {
    keys: [Array; 2],
    payloads: Option<[Array; 2]>,
}

/// The passes' workspace. What needs clearing runs from `tickets` to `states`.
pub(super) struct Room {
    copies: Copies,
    pub tickets: Array,
    histograms: Array,
    pub states: Array,
    /// The most spans that look back, and their tiles.
    pub long_spans: usize,
    pub tiles: usize,
    pub tile_size: usize,
}

/// The bytes of an item's payload in a tile.
fn payload_bytes(job: &Job) -> usize {
    match &job.payload {
        Payload::None => 0,
        Payload::Indices(_) => counter_for(job.keys.len).size(),
        Payload::Values([values, _]) if values.item_bytes() > WIDEST_CARRIED_BYTES => 2,
        Payload::Values([values, _]) => values.item_bytes(),
    }
}

fn item_registers(job: &Job) -> usize {
    job.key_bytes().div_ceil(4) + payload_bytes(job).div_ceil(4)
}

impl Radix {
    pub fn choose(recipe: &mut Recipe<'_>, job: &Job) -> Self {
        let target = recipe.target;
        let possible = |shapes: &[Shape]| -> Vec<_> {
            let fits = |radix: &Self| radix.shared_bytes(job, target) <= target.shared_per_block;
            shapes.iter().map(|&shape| Self::new(job, shape)).filter(fits).collect()
        };
        let width = usize::from(item_registers(job) > 1);
        let (full, mut sparse) = (possible(FULL_SHAPES[width]), possible(SPARSE_SHAPES[width]));
        let fills =
            |radix: &Self| 4 * job.item_count() >= 3 * radix.tile() * target.multiprocessors;
        // A row that fits one small tile has no use for a large one.
        let is_short = job.keys.len <= sparse[0].tile();
        let mut choices = if fills(&full[0]) && !is_short {
            [full, sparse].concat()
        } else {
            if !fills(&sparse[0]) {
                sparse.reverse();
            }
            // A span should not be left to one block if a larger tile lets it be shared.
            let mut choices = [sparse, full].concat();
            let is_left =
                |radix: &Self| (radix.tile() + 1..=radix.longest_whole).contains(&job.keys.len);
            choices.sort_by_key(is_left);
            choices
        };
        if !choices.iter().any(|radix| radix.is_within_budget(job)) {
            choices.extend(possible(NARROW_SHAPES));
        }
        let last_resort =
            *choices.iter().max_by_key(|radix| radix.tile()).expect("small tiles fit");
        choices.retain(|radix| radix.is_within_budget(job));
        choices.extend(choices.is_empty().then_some(last_resort));
        recipe.choose(&choices)
    }

    fn new(job: &Job, (threads, registers, blocks, window): Shape) -> Self {
        let mut passes = job.bits.len().div_ceil(DIGIT_BITS).max(1);
        // The first pass must not write the output, which may be the input. Rows of keys and values
        // can end with a plain copy instead.
        let can_copy = job.segments.is_none() && !matches!(job.payload, Payload::Indices(_));
        if job.sorted_keys.is_some() && !can_copy {
            passes = passes.next_multiple_of(2);
        }
        let (items, count) = (
            (registers / item_registers(job) / 2 * 2).max(2),
            counter_for(job.keys.len.saturating_mul(4)),
        );
        let mut radix =
            Self { threads, items, blocks, window, passes, count, longest_whole: threads * items };
        while !radix.is_within_budget(job) && radix.longest_whole < MOST_WHOLE_TILES * radix.tile()
        {
            radix.longest_whole += radix.tile();
        }
        radix
    }

    fn tile(&self) -> usize {
        self.threads * self.items
    }

    pub fn longest_whole(&self) -> usize {
        self.longest_whole
    }

    /// The most spans that look back, and their tiles.
    fn long_work(&self, job: &Job) -> (usize, usize) {
        let len = job.keys.len;
        if len <= self.longest_whole {
            (0, 0)
        } else if job.segments.is_some() {
            let spans = job.span_count().min(len / (self.longest_whole + 1));
            (spans, len / self.tile() + spans)
        } else {
            (job.span_count(), job.span_count() * len.div_ceil(self.tile()))
        }
    }

    fn is_within_budget(&self, job: &Job) -> bool {
        let (spans, tiles) = self.long_work(job);
        let bytes = (spans * self.passes + tiles) * RADIX * self.count.size() + tiles * TILE_BYTES;
        let item_bytes = job.key_bytes() + job.sorted_payload().map_or(0, Array::item_bytes);
        // The list of whole segments takes the rest of the 5%.
        bytes <= job.item_count() * item_bytes / 21 + FREE_BYTES
    }

    fn shared_bytes(&self, job: &Job, target: &Target) -> usize {
        let counters = 4 * self.threads / target.warp_size + 2 * self.count.size();
        RADIX * counters + self.tile() * (job.key_bytes() + payload_bytes(job)) + 640
    }

    pub fn take_copies(recipe: &mut Recipe<'_>, job: &Job) -> Copies {
        let keys = recipe.scratch_like(&job.keys);
        let other_keys = job.sorted_keys.clone().unwrap_or_else(|| {
            let indices = job.sorted_payload().expect("a sort has some output");
            let step = if indices.is_packed() { job.key_bytes() as isize } else { indices.step };
            Array { dtype: job.keys.dtype, step, ..indices.clone() }
        });
        let payloads = match &job.payload {
            Payload::None => None,
            Payload::Values([_, sorted]) => Some([recipe.scratch_like(sorted), sorted.clone()]),
            Payload::Indices(indices) => {
                let narrow = Array { dtype: counter_for(indices.len), ..indices.clone() };
                Some([recipe.scratch_like(&narrow), recipe.scratch_like(&narrow)])
            }
        };
        Copies { keys: [keys, other_keys], payloads }
    }

    pub fn take_room(&self, recipe: &mut Recipe<'_>, job: &Job, copies: Copies) -> Room {
        let (long_spans, tiles) = self.long_work(job);
        let tickets = recipe.scratch(DType::U32, 1, self.passes);
        let histograms = recipe.scratch(self.count, 1, long_spans * self.passes * RADIX);
        let states = recipe.scratch(self.count, 1, tiles * RADIX);
        Room { copies, tickets, histograms, states, long_spans, tiles, tile_size: self.tile() }
    }

    pub fn launch(&self, recipe: &mut Recipe<'_>, job: &Job, lists: &Lists) -> Result<()> {
        let Self { threads, items, blocks, window, passes, .. } = *self;
        recipe.note(format!(
            "{passes} radix passes in {blocks} tiles of {threads}x{items}, looking back {window} at a time"
        ));
        let room = lists.room.as_ref().expect("the lists were made for these passes");
        let Copies { keys, payloads } = &room.copies;
        self.launch_count(recipe, job, lists, room);
        let ends_in_copy = job.sorted_keys.is_some() && passes % 2 == 1;
        let mut from = match &job.payload {
            Payload::Values([values, _]) => (&job.keys, Some(values)),
            _ => (&job.keys, None),
        };
        for pass in 0..passes {
            let side = (passes - pass + usize::from(ends_in_copy)) % 2;
            let mut to = (Some(&keys[side]), payloads.as_ref().map(|payloads| &payloads[side]));
            if pass + 1 == passes && !ends_in_copy {
                to = (job.sorted_keys.as_ref(), job.sorted_payload());
            }
            let call =
                self.pass(lists.add(job.spans(self.call(job, recipe.target))), job, room, pass);
            let whole_spans =
                job.span_count() - if job.segments.is_none() { room.long_spans } else { 0 };
            let resident =
                recipe.target.resident_blocks(threads, 32, self.shared_bytes(job, recipe.target));
            let grid = blocks.min(resident) * recipe.target.multiprocessors;
            recipe.launch(with_arrays(call, job, from, to), grid.min(room.tiles + whole_spans));
            from = (&keys[side], to.1);
        }
        if ends_in_copy {
            recipe.copy(&keys[0], &keys[1])?;
            payloads.iter().try_for_each(|[from, to]| recipe.copy(from, to))?;
        }
        Ok(())
    }

    fn launch_count(&self, recipe: &mut Recipe<'_>, job: &Job, lists: &Lists, room: &Room) {
        let counters = job.key_bytes().max(2) * RADIX * 4;
        let most_blocks = 3 * recipe.target.multiprocessors;
        // Clearing and adding up the copies pays only over many keys.
        let is_long = room.tiles >= 4 * most_blocks;
        let copies = if is_long { (64 << 10) / counters } else { 4 };
        let call = Call::new("wootz_sort_count", "sort/count.cuh", COUNT_THREADS);
        let call = (lists.add(job.spans(call)).shared_bytes(copies * counters))
            .constant("COPIES", copies)
            .items("keys", &job.keys)
            .pointer("histograms", &room.histograms)
            .number("first_bit", job.bits.start as usize)
            .number("passes", self.passes);
        recipe.launch(call, room.tiles.min(most_blocks));
    }

    fn call(&self, job: &Job, target: &Target) -> Call {
        (Call::new("wootz_sort_pass", "sort/pass.cuh", self.threads))
            .shared_bytes(self.shared_bytes(job, target))
            .constant("ITEMS", self.items)
            .constant("BLOCKS", self.blocks)
            .constant("WINDOW", self.window)
            .alias("Count", self.count)
    }

    fn pass(&self, call: Call, job: &Job, room: &Room, pass: usize) -> Call {
        let first_bit = job.bits.start as usize + DIGIT_BITS * pass;
        let bits = (job.bits.end as usize).saturating_sub(first_bit).min(DIGIT_BITS);
        let shift = if bits == 0 { 0 } else { first_bit };
        (call.number("pass", pass).number("shift", shift))
            .number("digit_flip", (job.flip >> shift) as usize)
            .number("digit_mask", (1 << bits) - 1)
            .pointer("ticket", &room.tickets.slice(pass, 1))
            .pointer("histograms", &room.histograms.slice(pass * RADIX, RADIX))
            .number("histogram_step", self.passes * RADIX)
            .pointer("states", &room.states)
    }
}

/// Adds one pass's keys and payloads. Positions have no source in the first pass.
fn with_arrays(
    call: Call,
    job: &Job,
    (keys, values): (&Array, Option<&Array>),
    (sorted_keys, sorted_values): (Option<&Array>, Option<&Array>),
) -> Call {
    let spread = |keys: &Array| match &job.payload {
        Payload::Indices(indices) if indices.address == keys.address => indices.step / keys.step,
        _ => 1,
    };
    let carried = values.filter(|values| values.item_bytes() <= WIDEST_CARRIED_BYTES);
    let mut call = (call.items("keys", keys).number("spread", spread(keys) as usize))
        .alias("Payload", carried.map_or("u16".into(), Array::item_type))
        .flag("WRITES_KEYS", sorted_keys.is_some())
        .flag("HAS_PAYLOAD", sorted_values.is_some())
        .flag("CARRIES_VALUES", carried.is_some())
        .flag("GATHERS_VALUES", values.is_some() && carried.is_none())
        .number("sorted_spread", sorted_keys.map_or(1, spread) as usize);
    for (name, array) in
        [("sorted_keys", sorted_keys), ("values", values), ("sorted_values", sorted_values)]
    {
        call = array.into_iter().fold(call, |call, array| call.items(name, array));
    }
    call
}
