//! Selection for top-k: the best keys are found in the order of their positions, and then sorted.

use wootz_core::Result;
use wootz_core::array::Role;

use super::call::Call;
use super::place::Array;
use super::recipe::Recipe;
use super::sort::{self, Job, Payload, counter_for, unsigned};

/// Up to this length, sorting a whole row costs less than giving it a block.
const LONGEST_SORTED_ROW: usize = 1024;
/// Taking a short row's keys out one at a time beats sorting it for up to this many, if they are at
/// most one in so many.
const MOST_PICKED: usize = 32;
const MOST_PICKED_SHARE: usize = 8;
const PICK_THREADS: usize = 256;
const GROUP: usize = 32;
/// The most groups of one level that a block keeps in shared memory.
const MOST_GROUPS: usize = 2048;
/// Enough for 2^40 keys.
const MOST_LEVELS: usize = 7;
const BESTS_THREADS: usize = 256;
const BESTS_PACKS: usize = 4;
const SPREAD_THREADS: usize = 512;
/// The fewest keys that are worth a block of their own.
const LEAST_SHARE: usize = 16 << 10;

pub(super) fn plan(recipe: &mut Recipe<'_>, k: usize, largest: bool) -> Result<()> {
    let job = Job::new(recipe.input(Role::Keys), Some(recipe.output(Role::Keys)), largest);
    let indices = recipe.output(Role::Indices);
    let job =
        Job { segments: recipe.segments(), payload: Payload::Indices(indices.clone()), ..job };
    let (len, spans) = (job.keys.len, job.span_count());
    if k == 0 || spans == 0 {
        return Ok(());
    }
    let is_short = job.segments.is_none() && len <= LONGEST_SORTED_ROW;
    let picks = is_short && k <= MOST_PICKED && k * MOST_PICKED_SHARE <= len;
    if (is_short && !picks) || (job.segments.is_none() && k == len) {
        return sort::sort(recipe, &job);
    }
    let best_keys = job.sorted_keys.clone().expect("the job was given an output");
    let found = job
        .segments
        .as_ref()
        .map(|_| [(); 2].map(|()| recipe.scratch(counter_for(indices.len), 1, spans)));
    let as_rows = |array: &Array| match found {
        Some(_) => {
            Array { len: k, rows: [(spans, k as isize * array.step)][..].into(), ..array.clone() }
        }
        None => array.clone(),
    };
    let finder =
        Finder { job: &job, k, best_keys: as_rows(&best_keys), indices: as_rows(&indices) };
    if picks {
        finder.pick(recipe);
        return Ok(());
    }
    let start = recipe.workspace;
    let shares = (4 * recipe.target.multiprocessors / spans).min(len / LEAST_SHARE);
    if k > MOST_GROUPS && job.segments.is_none() && shares > 1 {
        finder.spread(recipe, shares);
    } else {
        finder.descend(recipe, found.as_ref());
    }
    // The sort has the room that finding took.
    let taken = std::mem::replace(&mut recipe.workspace, start);
    let payload = Payload::Values(Array::opaque([indices.clone(), indices]));
    if k > 1 {
        sort::sort(recipe, &Job { keys: best_keys, payload, segments: found, ..job })?;
    }
    recipe.workspace = recipe.workspace.max(taken);
    Ok(())
}

/// The outputs have a row for each span.
struct Finder<'a> {
    job: &'a Job,
    k: usize,
    best_keys: Array,
    indices: Array,
}

impl Finder<'_> {
    fn call(&self, entry: &'static str, file: &'static str, threads: usize) -> Call {
        (self.job.spans(Call::new(entry, file, threads)))
            .alias("Count", counter_for(self.job.keys.len))
            .number("k", self.k)
            .items("keys", &self.job.keys)
            .items("best_keys", &self.best_keys)
            .items("indices", &self.indices)
    }

    fn pick(&self, recipe: &mut Recipe<'_>) {
        recipe.note("a warp picks from each row");
        let target = recipe.target;
        let call = self.call("wootz_top_k_short_rows", "top_k/short_rows.cuh", PICK_THREADS);
        let items = self.job.keys.len.div_ceil(target.warp_size).next_power_of_two();
        let blocks = self.job.span_count().div_ceil(PICK_THREADS / target.warp_size);
        recipe.launch(call.constant("ITEMS", items), blocks.min(target.max_blocks(PICK_THREADS)));
    }

    /// Queues the levels of the pyramid, and returns them from the bottom up.
    fn build_pyramid(&self, recipe: &mut Recipe<'_>) -> Vec<Array> {
        let mut below = Job { segments: None, ..self.job.clone() };
        let (rows, mut levels) = (below.keys.row_count(), Vec::new());
        while self.k <= MOST_GROUPS
            && below.keys.len > (2 * GROUP * self.k).max(LONGEST_SORTED_ROW)
            && levels.len() < MOST_LEVELS
        {
            let Array { len, dtype, alignment, .. } = below.keys;
            let groups = len.div_ceil(GROUP);
            // Rows start at whole packs, for the level above.
            let room =
                recipe.scratch(unsigned(dtype.size()), 1, rows * groups.next_multiple_of(16));
            let bests = room.cut_into(&[rows], groups.next_multiple_of(16)).slice(0, groups);
            let width = if below.keys.is_packed() && alignment >= 16 {
                (16 / dtype.size()).min(8)
            } else {
                1
            };
            let row_blocks = len.div_ceil(BESTS_THREADS * BESTS_PACKS * width);
            let call =
                below.spans(Call::new("wootz_top_k_bests", "top_k/bests.cuh", BESTS_THREADS));
            let call = (call.constant("WIDTH", width).number("row_blocks", row_blocks))
                .items("keys", &below.keys)
                .items("bests", &bests);
            recipe.launch(call, rows * row_blocks);
            below = Job::new(bests.clone(), None, false);
            levels.push(bests);
        }
        levels
    }

    fn descend(&self, recipe: &mut Recipe<'_>, found: Option<&[Array; 2]>) {
        let base = recipe.scratch(unsigned(self.job.key_bytes()), 1, 0);
        let levels = self.build_pyramid(recipe);
        let (mut starts, mut lens) = ([0; MOST_LEVELS + 1], [0; MOST_LEVELS + 1]);
        for (level, bests) in levels.iter().enumerate() {
            starts[level + 1] =
                ((bests.address.offset - base.address.offset) / bests.step) as usize;
            lens[level + 1] = (bests.rows[0].1 / bests.step) as usize;
        }
        let spans = self.job.span_count();
        let is_sparse = spans <= recipe.target.multiprocessors;
        let threads = recipe.choose(if is_sparse { &[512, 256] } else { &[256, 512] });
        recipe.note(format!("{threads} threads select down {} levels of groups", levels.len()));
        let mut call = (self.call("wootz_top_k_descend", "top_k/descend.cuh", threads))
            .constant("MOST_GROUPS", MOST_GROUPS)
            .number("levels", levels.len())
            .numbers("level_starts", &starts)
            .numbers("level_lens", &lens)
            .pointer("bests", &base);
        if let Some([begins, ends]) = found {
            call = call.pointer("found_begins", begins).pointer("found_ends", ends);
        }
        recipe.launch(call, spans.min(64 * recipe.target.multiprocessors));
    }

    fn spread(&self, recipe: &mut Recipe<'_>, shares: usize) {
        recipe.note(format!("{shares} blocks select from each row"));
        let (len, rows, digits) = (self.job.keys.len, self.job.span_count(), self.job.key_bytes());
        let count = counter_for(len);
        let histograms = recipe.scratch(count, 1, rows * digits * 256);
        let tallies = recipe.scratch(count, 1, 2 * rows * shares);
        recipe.clear(&histograms, &histograms);
        let call = (self.call("wootz_top_k_spread", "top_k/spread.cuh", SPREAD_THREADS))
            .number("row_blocks", shares)
            .number("share_len", len.div_ceil(shares).next_multiple_of(GROUP))
            .pointer("histograms", &histograms)
            .pointer("tallies", &tallies);
        for step in 0..digits + 2 {
            recipe.launch(call.clone().number("step", step), rows * shares);
        }
    }
}
