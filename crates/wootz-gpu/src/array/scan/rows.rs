//! Selection for reduce.cuh, which folds contiguous rows with an operator that commutes.

use wootz_core::DType;
use wootz_core::array::Role;

use super::folding::Folding;
use super::{Array, Call, EngineCall, Recipe};

const THREADS: usize = 256;
/// That a thread adds one after another, which bounds a sum's error.
const MAX_BATCHES: usize = 256;
/// A row of no more is done sooner than a second launch could start.
const FEW_BATCHES: usize = 4;
const SHORT_ROW_BYTES: usize = 256;

/// How threads share a row.
struct Team {
    lanes: usize,
    unroll: usize,
    pack: usize,
}

impl Team {
    fn new(recipe: &Recipe<'_>, len: usize, pack: usize, unroll: usize) -> Self {
        let (target, rows) = (recipe.target, recipe.problem.row_count());
        let lanes = len.div_ceil(pack * unroll).next_power_of_two();
        let takes_blocks = lanes >= THREADS || rows <= target.multiprocessors;
        let lanes = if takes_blocks { THREADS } else { lanes.min(target.warp_size) };
        Self { lanes, unroll, pack }
    }

    fn batch(&self) -> usize {
        self.lanes * self.unroll * self.pack
    }

    /// Queues a launch over pieces of each row. If there are several, it leaves their `states`.
    fn launch(
        &self,
        recipe: &mut Recipe<'_>,
        folding: &Folding,
        (values, joins): (&Array, bool),
        piece_items: usize,
        states: Option<&Array>,
    ) {
        let (rows, pieces) = (recipe.problem.row_count(), values.len.div_ceil(piece_items).max(1));
        let call = Call::new("wootz_reduce_rows", "scan/reduce.cuh", THREADS)
            .constant("LANES", self.lanes)
            .constant("UNROLL", self.unroll)
            .constant("PACK", self.pack)
            .switch("WOOTZ_JOINS_PIECES", joins)
            .array("values", values)
            .optional("states", states)
            .number("rows", rows)
            .number("row_len", recipe.input(Role::Values).len)
            .number("pieces", pieces)
            .number("piece_items", piece_items);
        let call = folding.describe(call, recipe, |output| output);
        recipe.launch(call, (rows * pieces).div_ceil(THREADS / self.lanes));
    }
}

pub(super) fn plan(recipe: &mut Recipe<'_>, folding: &Folding) {
    let (values, rows) = (recipe.input(Role::Values), recipe.problem.row_count());
    let is_wide = values.is_packed() && values.alignment >= 16 && values.width == 1;
    let pack = if is_wide { 16 / values.item_bytes() } else { 1 };
    // Fewer packs each put more threads side by side on a short row.
    let is_short = values.len * values.item_bytes() <= SHORT_ROW_BYTES;
    let (unroll, blocks_each) =
        recipe.choose(if is_short { &[(2, 1), (4, 1)][..] } else { &[(4, 16), (4, 8), (2, 32)] });
    let unroll = if pack * values.item_bytes() < 16 { 2 * unroll } else { unroll };
    let team = Team::new(recipe, values.len, pack, unroll);

    let batches = values.len.div_ceil(team.batch()).max(1);
    let multiprocessors = recipe.target.multiprocessors;
    let is_enough = team.lanes < THREADS || batches <= FEW_BATCHES || rows >= 8 * multiprocessors;
    let wanted = if is_enough { 1 } else { (blocks_each * multiprocessors).div_ceil(rows) };
    let piece_items = batches.div_ceil(wanted).min(MAX_BATCHES) * team.batch();
    let pieces = values.len.div_ceil(piece_items).max(1);
    recipe.note(format!("{} threads x {unroll} x {pack} on each of {pieces} pieces", team.lanes));
    if pieces == 1 {
        return team.launch(recipe, folding, (&values, false), piece_items, None);
    }
    let states = recipe.scratch(DType::U8, 1, rows * pieces * folding.state_bytes);
    team.launch(recipe, folding, (&values, false), piece_items, Some(&states));
    let joiners = Team::new(recipe, pieces, 1, 16);
    joiners.launch(recipe, folding, (&states.slice(0, pieces), true), pieces, None);
}
