//! The shape of a tile (tiles.cuh), and how tiles learn of those before them (look_back.cuh).

use super::{Array, Call, EngineCall, Recipe, published};
use crate::array::place::Base;

/// What a kernel may declare.
const STATIC_SHARED_BYTES: usize = 48 << 10;
/// The most values that a tile folds into what goes before it.
const MAX_PARTS: usize = 16;
/// Of items that are only moved, so that a few huge ones still spread over the device.
const UNSTAGED_TILE_BYTES: usize = 256 << 10;
/// Up to here, a second reading comes from L2.
const CACHED_BYTES: usize = 16 << 20;
/// How far ahead tiles are brought into L2. From 2 to 12 MiB measured alike on an H200.
const PREFETCHED_BYTES: usize = 4 << 20;

/// tiles.cuh has the same list.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Alone,
    LookBack,
    Totals,
    AfterTotals,
}

/// What a kernel keeps for a tile.
#[derive(Default)]
pub(super) struct Footprint {
    /// The size of an item in each array that is in shared memory.
    pub staged: Vec<usize>,
    /// The size of an item that is moved without passing through there.
    pub unstaged: usize,
    /// Whether it lists positions.
    pub has_list: bool,
    /// Whether it keeps two masks for each thread.
    pub has_masks: bool,
    /// The size of what is scanned across threads and tiles.
    pub carry: usize,
}

impl Footprint {
    fn item_bytes(&self) -> usize {
        self.staged.iter().sum::<usize>() + 2 * usize::from(self.has_list)
    }

    fn shared_bytes(&self, Shape { threads, items, .. }: Shape) -> usize {
        let masks = if self.has_masks { 2 * (items / 32 + 1) * 4 } else { 0 };
        // The scan's values, and then a tile's neighbours, padding and such.
        let others = 2 * MAX_PARTS * self.carry + 1024;
        threads * (items * self.item_bytes() + masks) + others
    }

    /// The largest shape within these that fits.
    fn fit(&self, mut threads: usize, most_items: usize) -> Shape {
        let in_pack = |&bytes: &usize| if bytes.is_power_of_two() { 16 / bytes } else { 1 };
        let group = self.staged.iter().map(in_pack).fold(4, usize::min).max(1);
        let fits = |&shape: &Shape| self.shared_bytes(shape) <= STATIC_SHARED_BYTES;
        loop {
            let odd = (1..=most_items / group).rev().filter(|groups| groups % 2 == 1);
            match odd.map(|groups| Shape { threads, items: groups * group, group }).find(fits) {
                Some(shape) => return shape,
                None => threads /= 2,
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub threads: usize,
    /// Of a thread, which reaches `group` at a time.
    pub items: usize,
    group: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tiling {
    pub shape: Shape,
    pub tiles: usize,
    len: usize,
    tile_items: usize,
    resident_blocks: usize,
    carry: usize,
    may_read_twice: bool,
    is_alone: bool,
    /// The items from a tile to the one that it prefetches; 0 for none.
    ahead: usize,
}

impl Tiling {
    /// Offers the shapes that suit `len` items.
    pub fn choose(recipe: &mut Recipe<'_>, len: usize, footprint: &Footprint) -> Self {
        let bytes = footprint.staged.iter().sum::<usize>() + footprint.unstaged;
        let is_cached = len.saturating_mul(bytes) <= CACHED_BYTES;
        // On an H200 the largest tiles won, and fewer threads where each has much to set up.
        let is_involved =
            footprint.has_masks || (footprint.has_list && footprint.fit(256, 60).items < 20);
        // Threads, the most items, and whether the tiles may be read twice.
        let choices: &[_] = match (is_cached, is_involved) {
            (true, _) => &[(256, 20, true), (256, 12, true), (256, 28, false), (128, 4, false)],
            (false, false) => &[(256, 60, false), (256, 28, false), (128, 60, false)],
            (false, true) => &[(128, 60, false), (256, 60, false), (256, 28, false)],
        };
        let mut tilings = Vec::new();
        for &(threads, items, may_read_twice) in choices {
            let tiling = Self::new(recipe, len, footprint, footprint.fit(threads, items));
            let tiles_ahead =
                if is_cached { 0 } else { PREFETCHED_BYTES / bytes / tiling.tile_items };
            let tiling = Self { may_read_twice, ahead: tiles_ahead * tiling.tile_items, ..tiling };
            if !tilings.contains(&tiling) {
                tilings.push(tiling);
            }
        }
        recipe.choose(&tilings)
    }

    /// One shape, for a kernel that is not worth tuning.
    pub fn plain(recipe: &Recipe<'_>, len: usize, footprint: &Footprint) -> Self {
        Self::new(recipe, len, footprint, footprint.fit(256, 16))
    }

    fn new(recipe: &Recipe<'_>, len: usize, footprint: &Footprint, shape: Shape) -> Self {
        let unstaged = (UNSTAGED_TILE_BYTES / footprint.unstaged.max(1)).max(1);
        let tile_items = (shape.threads * shape.items).min(unstaged.next_multiple_of(16));
        let largest = footprint.staged.iter().copied().max().unwrap_or(0);
        let registers = (32 + 2 * footprint.carry + largest / 8 * 4).min(255);
        let shared_bytes = footprint.shared_bytes(shape);
        Self {
            shape,
            tiles: len.div_ceil(tile_items).max(1),
            len,
            tile_items,
            resident_blocks: recipe.target.resident_blocks(shape.threads, registers, shared_bytes),
            carry: footprint.carry,
            may_read_twice: true,
            is_alone: false,
            ahead: 0,
        }
    }

    /// Makes each tile whole rows, so that it needs nothing of the others, unless that wastes much.
    pub fn prefer_whole_rows(&mut self, row_len: usize, footprint: &Footprint) {
        let bits = footprint.staged.iter().fold(16, |bits, bytes| bits | (bytes * row_len));
        let aligned = row_len * (16 >> bits.trailing_zeros());
        let tile_items = self.tile_items / aligned * aligned;
        if tile_items * 4 >= self.tile_items * 3 {
            (self.tile_items, self.is_alone, self.ahead) = (tile_items, true, 0);
            self.tiles = self.len.div_ceil(tile_items);
        }
    }

    /// The start of a call, with what tiles.cuh needs.
    pub fn call(&self, entry: &'static str, file: &'static str) -> Call {
        let Shape { threads, items, group } = self.shape;
        Call::new(entry, file, threads)
            .constant("ITEMS", items)
            .constant("GROUP", group)
            .constant("BLOCKS", self.resident_blocks)
            .constant("MAX_PARTS", MAX_PARTS)
            .alias("Mask", if items < 32 { "u32" } else { "u64" })
            .publishes(self.carry)
            .number("len", self.len)
            .number("tile_items", self.tile_items)
            .number("ahead", self.ahead)
    }

    /// Queues a kernel whose tiles need nothing of one another.
    pub fn launch_alone(self, recipe: &mut Recipe<'_>, call: Call) {
        Self { is_alone: true, ..self }.launch(recipe, call);
    }

    /// Queues a kernel, and whatever must go before it.
    pub fn launch(self, recipe: &mut Recipe<'_>, call: Call) {
        let Self { tiles, shape: Shape { threads, items, .. }, .. } = self;
        let (links, how): (&[_], _) = if self.is_alone || tiles == 1 {
            (&[Link::Alone], "each on its own")
        } else if self.may_read_twice && tiles <= MAX_PARTS * recipe.target.warp_size {
            // It takes as many launches as clearing and looking back, and no block waits.
            (&[Link::Totals, Link::AfterTotals], "totalled first")
        } else {
            (&[Link::LookBack], "looking back")
        };
        recipe.note(format!("tiles of {threads} x {items}, {how}"));
        // Every level of the tree has less than a sixteenth of the nodes of the one below.
        let nodes = if links == [Link::Alone] { 0 } else { tiles + tiles / 16 };
        let [ticket, nodes] = published(recipe, self.carry, nodes);
        if links == [Link::LookBack] {
            recipe.clear(&ticket, &nodes);
        }
        let call = call.pointer("ticket", &ticket).pointer("published", &nodes);
        for &link in links {
            recipe.launch(call.clone().number("link", link as usize), tiles);
        }
    }
}

/// The same items in the same order, in rows that are as long as they can be. It is aligned only if
/// no 16 bytes straddle two rows or, where there are rows, two items.
pub(super) fn flattened(recipe: &Recipe<'_>, mut array: Array) -> Array {
    while let Some(&(extent, step)) = array.rows.last()
        && (array.len == 1 || array.step.checked_mul(array.len as isize) == Some(step))
    {
        array.step = if array.len == 1 { step } else { array.step };
        array.len *= extent;
        array.rows.pop();
    }
    let (inputs, outputs) = recipe.problem.stated();
    let mut bits = match array.address.base {
        Base::Input(index) => inputs[index].alignment | 16,
        Base::Output(index) => outputs[index].alignment | 16,
        Base::Workspace => array.alignment,
    };
    for &(_, step) in &array.rows {
        let is_split = 16 % array.item_bytes() != 0;
        bits |= step.unsigned_abs() | (array.len * array.item_bytes()) | usize::from(is_split);
    }
    Array { alignment: 1 << bits.trailing_zeros(), ..array }
}
