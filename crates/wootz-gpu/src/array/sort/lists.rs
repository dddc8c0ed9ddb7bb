//! A sort's workspace, and the lists of work in it that sort/tiles.cuh reads.

use wootz_core::DType;

use super::network::Network;
use super::radix::{Radix, Room};
use super::{Job, counter_for};
use crate::array::call::Call;
use crate::array::place::Array;
use crate::array::recipe::{Recipe, SCRATCH_ALIGNMENT};

const CLASSIFY_THREADS: usize = 256;
const CLASSIFY_ITEMS: usize = 4;
/// Of `Tile` in tiles.cuh.
pub(super) const TILE_BYTES: usize = 32;

/// What classify.cuh fills in.
struct Classes {
    /// Where each list starts in `lists`, and where the last one ends.
    starts: Vec<usize>,
    lists: Array,
    counts: Array,
    tiles: Array,
}

pub(super) struct Lists {
    /// For the radix passes, if there are any.
    pub room: Option<Room>,
    classes: Option<Classes>,
}

impl Lists {
    pub fn of_rows(recipe: &mut Recipe<'_>, job: &Job, radix: Option<&Radix>) -> Self {
        let room = radix.map(|radix| {
            let copies = Radix::take_copies(recipe, job);
            let room = radix.take_room(recipe, job, copies);
            recipe.clear(&room.tickets, &room.states);
            room
        });
        Self { room, classes: None }
    }

    /// Also queues the kernel that fills the lists.
    pub fn of_segments(
        recipe: &mut Recipe<'_>,
        job: &Job,
        network: &Network,
        radix: Option<&Radix>,
    ) -> Self {
        let (len, segments, sizes) = (job.keys.len, job.span_count(), network.sizes());
        let mut starts = vec![0];
        for list in 0..=sizes {
            let shortest =
                if list == 0 { 1 } else { (1 << (network.log_smallest() + list - 1)) + 1 };
            starts.push(starts[list] + segments.min(len / shortest));
        }
        // The networks are done with their lists before the radix passes want the room.
        let (number, start) = (counter_for(segments), recipe.workspace);
        let copies = radix.map(|_| Radix::take_copies(recipe, job));
        let network_bytes = starts[sizes] * number.size();
        recipe.workspace =
            recipe.workspace.max(start + network_bytes.next_multiple_of(SCRATCH_ALIGNMENT));
        let whole = recipe.scratch(number, 1, starts[sizes + 1] - starts[sizes]);
        let lists = whole.shifted(-(network_bytes as isize));
        let counts = recipe.scratch(DType::U64, 1, sizes + 3);
        let room = radix.zip(copies).map(|(radix, copies)| radix.take_room(recipe, job, copies));
        let tiles = recipe.scratch(
            DType::U64,
            1,
            room.as_ref().map_or(0, |room| room.tiles) * TILE_BYTES / 8,
        );
        recipe.clear(&counts, &tiles);

        let longest_whole = radix.map_or(len, Radix::longest_whole);
        let this = Self { room, classes: Some(Classes { starts, lists, counts, tiles }) };
        let call = Call::new("wootz_sort_classify", "sort/classify.cuh", CLASSIFY_THREADS);
        // Any key type would do, and one shares the kernel.
        let keyless = Job { keys: Array { dtype: DType::U8, ..job.keys.clone() }, ..job.clone() };
        let call = (this.add(keyless.spans(call)).constant("ITEMS", CLASSIFY_ITEMS))
            .constant("LOG_SMALLEST", network.log_smallest())
            .number("longest_whole", longest_whole)
            .number("histogram_capacity", this.room.as_ref().map_or(0, |room| room.long_spans));
        recipe.launch(call, segments.div_ceil(CLASSIFY_THREADS * CLASSIFY_ITEMS));
        this
    }

    /// Adds what tiles.cuh needs.
    pub fn add(&self, call: Call) -> Call {
        let of_room = |number: fn(&Room) -> usize| self.room.as_ref().map_or(0, number);
        let call = (call.number("tile_capacity", of_room(|room| room.tiles)))
            .number("tile_size", of_room(|room| room.tile_size));
        match &self.classes {
            None => {
                let row_tiles = of_room(|room| room.tiles / room.long_spans.max(1));
                call.constant("LISTS", 1).number("row_tiles", row_tiles)
            }
            Some(Classes { starts, lists, counts, tiles }) => (call
                .constant("LISTS", starts.len() - 1))
            .numbers("list_starts", starts)
            .pointer("lists", lists)
            .pointer("counts", counts)
            .pointer("tiles", tiles),
        }
    }
}
