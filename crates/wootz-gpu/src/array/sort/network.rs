//! Selection for sort/network.cuh.

use wootz_core::DType;

use super::lists::Lists;
use super::{Job, Payload};
use crate::array::call::Call;
use crate::array::recipe::Recipe;

/// With fewer spans side by side than this, strided items do not fill a sector.
const LEAST_ACROSS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Network {
    threads: usize,
    /// The slots of a thread.
    items: usize,
    /// Whether neighbouring threads move neighbouring rows' items.
    pub runs_across: bool,
}

impl Network {
    pub fn choose(recipe: &mut Recipe<'_>, job: &Job) -> Self {
        let size = job.keys.len.next_power_of_two().max(2);
        // A thread's steps come one after another, which shows when the GPU is far from full.
        let is_small = job.item_count() <= 1024 * recipe.target.multiprocessors && size <= 1024;
        let holds_many = Self::entry_bytes(job) == 4 && job.item_count() >= 64 * job.span_count();
        let is_whole = job.segments.is_none();
        // Best first. Segments may be of any length, and so want a large block.
        let shapes = [
            (is_small, 256, 4),
            (holds_many && is_whole, 128, 32),
            (holds_many, 256, 32),
            (is_whole && !job.keys.runs_across_rows(), 128, 16),
            (true, 256, 16),
            (is_whole && job.is_bare(), 512, 16),
        ];
        let network = |(suits, threads, items): (bool, usize, usize)| {
            let items = size.min(items);
            let runs_across = job.keys.runs_across_rows() && size * LEAST_ACROSS <= threads * items;
            let network = Self { threads, items, runs_across };
            (suits && network.shared_bytes(job) <= recipe.target.shared_per_block)
                .then_some(network)
        };
        let mut choices: Vec<_> = shapes.into_iter().filter_map(network).collect();
        let first = choices[0];
        choices.retain(|network| !is_whole || size <= network.longest());
        choices.dedup();
        if choices.is_empty() { first } else { recipe.choose(&choices) }
    }

    pub fn longest(&self) -> usize {
        self.threads * self.items
    }

    pub fn log_smallest(&self) -> usize {
        self.items.ilog2() as usize
    }

    /// How many sizes of network there are for segments.
    pub fn sizes(&self) -> usize {
        self.threads.ilog2() as usize + 1
    }

    /// Of a rank, with its position if that is needed.
    fn entry_bytes(job: &Job) -> usize {
        let is_placed = !job.is_bare() || job.keys.dtype.is_float();
        (job.key_bytes() + if is_placed { 2 } else { 0 }).next_multiple_of(4)
    }

    fn slot_bytes(job: &Job) -> usize {
        Self::entry_bytes(job).max(job.sorted_payload().map_or(0, |payload| payload.dtype.size()))
    }

    fn shared_bytes(&self, job: &Job) -> usize {
        let slots = self.longest() + self.longest() / 32 + self.longest() / 1024;
        16 * (self.threads + 2) + slots * Self::slot_bytes(job)
    }

    pub fn launch(&self, recipe: &mut Recipe<'_>, job: &Job, lists: &Lists) {
        let Self { threads, items, runs_across } = *self;
        recipe.note(format!("networks of {threads} threads with {items} keys each"));
        let registers = (items * Self::slot_bytes(job) / 4 + 48).next_multiple_of(16).max(64);
        let resident =
            recipe.target.resident_blocks(threads, registers, self.shared_bytes(job)).max(1);
        let size = job.keys.len.next_power_of_two().max(items);
        let (log_smallest, blocks) = match job.segments {
            // Padding at most doubles a segment, or fills the smallest network.
            Some(_) => {
                let slots = 2 * job.keys.len + items * job.span_count();
                let most = 4 * resident * recipe.target.multiprocessors;
                (self.log_smallest(), (slots / self.longest() + self.sizes()).min(most))
            }
            None => (size.ilog2() as usize, (job.span_count() * size).div_ceil(self.longest())),
        };
        let call = Call::new("wootz_sort_network", "sort/network.cuh", threads);
        let mut call = (lists.add(job.spans(call)).shared_bytes(self.shared_bytes(job)))
            .constant("BLOCKS", resident)
            .constant("ITEMS", items)
            .constant("LOG_SLOTS", self.longest().ilog2() as usize)
            .constant("SLOT_BYTES", Self::slot_bytes(job))
            .flag("ACROSS", runs_across)
            .flag("BARE", job.is_bare())
            .flag("WRITES_KEYS", job.sorted_keys.is_some())
            .flag("CARRIES_VALUES", matches!(job.payload, Payload::Values(_)))
            .flag("WRITES_INDICES", matches!(job.payload, Payload::Indices(_)))
            .alias("ValueWord", job.sorted_payload().map_or(DType::U8, |payload| payload.dtype))
            .number("log_smallest", log_smallest)
            .items("keys", &job.keys);
        if let Payload::Values([values, _]) = &job.payload {
            call = call.items("values", values);
        }
        for (name, array) in
            [("sorted_keys", job.sorted_keys.as_ref()), ("sorted_values", job.sorted_payload())]
        {
            call = array.into_iter().fold(call, |call, array| call.items(name, array));
        }
        recipe.launch(call, blocks.min(recipe.target.max_blocks(threads)));
    }
}
