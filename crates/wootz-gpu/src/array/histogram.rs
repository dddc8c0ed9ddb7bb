//! Histograms: blocks count in shared memory, and then add to the output.

use wootz_core::array::{Bins, Role};
use wootz_core::{DType, Result};

use super::Recipe;
use super::call::Call;
use super::place::Array;
use crate::kernel::Writer;

/// A launch's parameter holds the bounds of this many rows.
const MAX_BOUNDS: usize = 128;
/// Each window reads every sample again.
const MAX_WINDOWS: usize = 4;
const BANKS: usize = 32;
/// Leaves room for the first-level cache, and every GPU has it.
const USUAL_SHARED_BYTES: usize = 48 << 10;
const ZERO_THREADS: usize = 256;

/// How a sample finds its counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    /// Each value of a narrow type has one, in windows if need be, and is put in its bin at the end.
    Values,
    /// By a table of the edges in shared memory.
    Table,
    /// From the edges themselves. A block counts only one window of the bins.
    Windows,
    /// Likewise, but bins compete for counters, and the losers count in the output.
    Cache,
}

#[derive(Clone, Copy)]
struct Shape {
    threads: usize,
    /// On a multiprocessor.
    blocks: usize,
    /// Loads that a thread has in flight.
    unroll: usize,
}

const SHAPES: [Shape; 2] =
    [Shape { threads: 512, blocks: 2, unroll: 4 }, Shape { threads: 1024, blocks: 1, unroll: 4 }];

/// What a row needs in shared memory.
#[derive(Clone, Copy)]
struct Footprint {
    method: Method,
    slots: usize,
    windows: usize,
    key_bytes: usize,
}

impl Footprint {
    /// The first method that fits in `room` bytes.
    fn within(room: usize, values: &Array, key: DType, bins: usize) -> Self {
        let of = |method, slots, windows| Self { method, slots, windows, key_bytes: key.size() };
        let (table, windows) = (of(Method::Table, bins + 2, 1), (bins + 2).div_ceil(room / 4));
        let most_values = 1 << (room / 4).ilog2();
        if values.item_bytes() == 1 && values.len >= 2048 {
            of(Method::Values, 256, 1)
        } else if table.offsets(1, 1)[3] <= room {
            table
        } else if values.item_bytes() == 2 && values.len >= 1 << 17 {
            of(Method::Values, most_values, (1 << 16) / most_values)
        } else if windows <= MAX_WINDOWS && values.len >= bins {
            of(Method::Windows, (bins + 2).div_ceil(windows), windows)
        } else {
            of(Method::Cache, 1 << (room / 8).min(values.len.max(4)).ilog2(), 1)
        }
    }

    /// The counters come first. These are where the flags, keys and directory start, and the end.
    fn offsets(self, rows: usize, copies: usize) -> [usize; 4] {
        let slots = rows * self.slots;
        let (flags, entries) = match self.method {
            Method::Table => (1 + rows, slots),
            Method::Cache => (slots, 0),
            Method::Values | Method::Windows => (0, 0),
        };
        let keys = (4 * (slots * copies + flags)).next_multiple_of(16);
        let directory = keys + entries * self.key_bytes;
        [4 * slots * copies, keys, directory, directory + 2 * entries]
    }
}

/// The cheapest type in which samples compare with edges exactly as the contract says.
fn key_type(sample: DType, edge: DType) -> DType {
    match sample.size() {
        ..4 => DType::F32,
        8 if !edge.is_integral() || edge == DType::Bool => DType::F64,
        _ => sample,
    }
}

pub(super) fn plan(recipe: &mut Recipe<'_>, bins: Bins, closed: bool) -> Result<()> {
    let (values, counts) = (recipe.input(Role::Values), recipe.output(Role::Count));
    let (target, rows, len) = (recipe.target, values.row_count(), values.len);
    let edge = match bins {
        Bins::Even(dtype) => dtype,
        Bins::Edges => recipe.input(Role::Edges).dtype,
    };
    let key = key_type(values.dtype, edge);
    let footprint = Footprint::within(target.shared_per_block, &values, key, counts.len);
    let Footprint { method, slots, windows, .. } = footprint;
    let (shape, room) = if footprint.offsets(1, 1)[3] <= USUAL_SHARED_BYTES {
        (recipe.choose(&SHAPES), USUAL_SHARED_BYTES)
    } else {
        (SHAPES[1], target.shared_per_block)
    };
    let Shape { threads, blocks, unroll } = shape;
    recipe.note(format!("{method:?}, {blocks} blocks of {threads} threads, {unroll} loads"));
    let pack = if values.is_packed() { 16 / values.item_bytes() } else { 1 };
    // A search is too long to repeat very often in the text.
    let unroll = match method {
        Method::Windows | Method::Cache => 8_usize.div_ceil(pack),
        Method::Table if pack > 1 => unroll.min(32 / pack),
        _ => unroll * if pack > 1 { 1 } else { (16 / values.item_bytes()).min(4) },
    };

    // A block takes several rows if they are short, or if their samples alternate in memory.
    let row_step = values.rows.last().map_or(usize::MAX, |&(_, step)| step.unsigned_abs());
    let interleaved = row_step < values.step.unsigned_abs();
    let for_short_rows = threads / len.div_ceil(pack * unroll).next_power_of_two();
    let wanted = if interleaved { for_short_rows.max(BANKS) } else { for_short_rows };
    let fits = |group, copies| footprint.offsets(group, copies)[3] <= room;
    let most = if method == Method::Cache { 1 } else { wanted };
    let group = halvings(most.next_power_of_two()).find(|&group| fits(group.min(rows), 1));
    let group = group.unwrap_or(1).min(rows);

    let (groups, resident) = (rows.div_ceil(group), blocks * target.multiprocessors);
    // A share is worth a block if it is longer than the counters, and may not overflow one.
    let worthwhile = len / (threads / group * pack * 2).max(slots);
    let shares = (resident / (groups * windows)).min(worthwhile).max(len.div_ceil(1 << 30)).max(1);
    let most = if method == Method::Cache { 1 } else { BANKS };
    let most = if interleaved { most.div_ceil(group).next_power_of_two() } else { most };
    let copies = halvings(most)
        .find(|&copies| fits(group, copies) && 4 * slots * copies <= len / shares)
        .unwrap_or(1);
    let alone = shares == 1 && matches!(method, Method::Table | Method::Windows);
    if !alone {
        zero(recipe, &counts);
    }

    let [flags_at, keys_at, directory_at, _] = footprint.offsets(group, copies);
    let strides = if interleaved { [group * copies, copies] } else { [copies, slots * copies] };
    let call = Call::new("wootz_histogram", "histogram.cuh", threads)
        .shared_bytes(room)
        .code("enum class Method { Values, Table, Windows, Cache };")
        .code(format_args!("constexpr Method METHOD = Method::{method:?};"))
        .constant("BLOCKS", blocks)
        .constant("UNROLL", unroll)
        .alias("Sample", values.item_type())
        .alias("Edge", Writer::type_name(edge))
        .alias("Key", key)
        .alias("Position", if counts.len < 1 << 31 { "u32" } else { "u64" })
        .array("values", &values)
        .array("counts", &counts);
    let numbers = [
        ("rows", rows),
        ("closed", closed.into()),
        ("interleaved", interleaved.into()),
        ("alone", alone.into()),
        ("group", group),
        ("windows", windows),
        ("shares", shares),
        ("slots", slots),
        ("copies", copies),
        ("slot_stride", strides[0]),
        ("row_stride", strides[1]),
        ("flags_at", flags_at),
        ("keys_at", keys_at),
        ("directory_at", directory_at),
    ];
    let call = numbers.into_iter().fold(call, |call, (name, value)| call.number(name, value));
    let call = match bins {
        Bins::Even(_) => {
            let scalars = 2 * if rows <= 4 { 4 } else { MAX_BOUNDS };
            call.code("#define EVEN_BINS")
                .scalars("bounds", DType::F64, 0..scalars)
                .scalar_count("scalar_count")
                .repeat_for_scalars("first_scalar", scalars)
        }
        Bins::Edges => call.array("edges", &recipe.input(Role::Edges)),
    };
    recipe.launch(call, groups.min(16 * resident) * shares * windows);
    Ok(())
}

fn halvings(from: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(from), |&number| (number > 1).then_some(number / 2))
}

fn zero(recipe: &mut Recipe<'_>, items: &Array) {
    let count = items.row_count() * items.len;
    let call = Call::new("wootz_zero", "zero.cuh", ZERO_THREADS);
    let blocks = count.div_ceil(ZERO_THREADS).min(8 * recipe.target.multiprocessors);
    recipe.launch(call.array("items", items).number("count", count), blocks);
}
