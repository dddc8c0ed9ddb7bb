//! Selection for the map engine (map.cuh).

use std::rc::Rc;

use wootz_core::Expr;
use wootz_core::tensor::{Map, Mode, describe_modes, nearness, volume};

use super::cost::{
    Footprint, ISSUE_RATE, LAUNCH_CYCLES, MEMORY_LATENCY, operand_bytes, overlapped,
};
use super::packs::{PACK_BYTES, Widths, largest_input, nearest};
use super::{Candidate, Scope, Search};
use crate::kernel::{Access, Grid, Operands, Writer};
use crate::plan::Recipe;
use crate::target::Target;

const THREADS: usize = 256;
/// Device memory is as fast over runs this long as over longer ones.
const LONG_RUN_BYTES: usize = 2048;
const X: usize = 0;
const Y: usize = 1;

/// A map with its modes shared between the two axes of a tile.
struct Arrangement {
    value: Expr,
    operands: Operands,
    x: Vec<Mode>,
    y: Vec<Mode>,
    /// The inputs read along X, and those read along Y and turned.
    direct: Vec<(usize, Widths)>,
    turned: Vec<(usize, Widths)>,
    output: Widths,
    width: usize,
    turned_width: usize,
}

#[derive(Clone, Copy)]
struct Tile {
    x: usize,
    y: usize,
}

pub(super) fn candidates(work: Map, operands: Operands, search: Search<'_>) -> Vec<Candidate<'_>> {
    let arrangement = Rc::new(Arrangement::new(work, operands));
    // A tile far from square is never the best of a large turned map, so the quick search skips it.
    let is_large =
        !arrangement.turned.is_empty() && volume(&arrangement.x).min(volume(&arrangement.y)) >= 64;
    let is_likely = |tile: &Tile| {
        search.scope != Scope::Quick || !is_large || tile.x.max(tile.y) <= 4 * tile.x.min(tile.y)
    };
    let priced = arrangement
        .tiles()
        .filter(is_likely)
        .filter_map(|tile| Some((arrangement.cycles(tile, search.target)?, tile)));
    let to_candidate = |(cycles, tile)| {
        let arrangement = arrangement.clone();
        Candidate::new(cycles, move || arrangement.recipe(tile))
    };
    search
        .keep_best(priced.collect(), |&(cycles, _)| cycles)
        .into_iter()
        .map(to_candidate)
        .collect()
}

/// X grows along the output's memory and Y along `lead`'s, the shorter first, until they meet.
fn share_modes(mut free: Vec<Mode>, lead: usize, element_bytes: usize) -> [Vec<Mode>; 2] {
    let stride = |axis: usize, mode: &Mode| {
        nearness(if axis == X { mode.output } else { mode.inputs[lead] })
    };
    let mut axes = [vec![free.remove(0)], Vec::new()];
    // Where both operands start with the same mode, it counts towards both runs.
    let is_common = stride(Y, &axes[X][0]) <= nearest(&free, |mode| mode.inputs[lead]);
    let mut runs = [axes[X][0].extent, if is_common { axes[X][0].extent } else { 1 }];
    let next =
        |free: &[Mode], axis| (0..free.len()).min_by_key(|&index| stride(axis, &free[index]));
    loop {
        let grows = |axis: usize| {
            let candidate = stride(axis, &free[next(&free, axis)?]);
            let skips = |taken: &Mode| stride(axis, taken) < candidate;
            let is_blocked =
                axes[1 - axis].iter().skip(usize::from(axis == Y && is_common)).any(skips);
            (!is_blocked && runs[axis] * element_bytes < LONG_RUN_BYTES).then_some(axis)
        };
        let Some(axis) = [Y, X].into_iter().filter_map(grows).min_by_key(|&axis| runs[axis]) else {
            break;
        };
        let mode = free.remove(next(&free, axis).expect("an axis grows only while a mode is free"));
        runs[axis] *= mode.extent;
        axes[axis].push(mode);
    }
    // The rest lengthen whichever axis is shorter, so that little of either is a ragged edge.
    while !free.is_empty() {
        let is_short = volume(&axes[X]) * element_bytes < LONG_RUN_BYTES
            && !volume(&axes[X]).is_multiple_of(64);
        let axis = if axes[Y].is_empty()
            || (is_short && volume(&axes[Y]) * element_bytes >= LONG_RUN_BYTES)
        {
            X
        } else {
            Y
        };
        axes[axis].push(free.remove(next(&free, axis).expect("a mode is free")));
    }
    axes
}

impl Arrangement {
    fn new(Map { modes, value }: Map, operands: Operands) -> Self {
        let read = value.inputs();
        let is_in_order = |&input: &usize| {
            modes
                .iter()
                .map(|mode| mode.inputs[input].unsigned_abs())
                .filter(|&stride| stride != 0)
                .is_sorted()
        };
        let permuted: Vec<_> = read.iter().copied().filter(|input| !is_in_order(input)).collect();
        let [x, y] = match largest_input(&permuted, &operands, &[&modes]) {
            Some(lead) => share_modes(modes, lead, operands.inputs[lead].dtype.size()),
            None => [modes, Vec::new()],
        };
        let axes = [&x[..], &y];
        let is_turned = |input: usize| {
            let along_x = x.first().map_or(0, |mode| mode.inputs[input]);
            along_x != 0
                && y.first().is_some_and(|mode| nearness(mode.inputs[input]) < nearness(along_x))
        };
        let along = |axis: usize| -> Vec<_> {
            let own = read.iter().filter(|&&input| is_turned(input) == (axis == Y));
            own.map(|&input| (input, Widths::of_input(&operands, input, &axes, axis))).collect()
        };
        let (direct, turned, output) = (along(X), along(Y), Widths::of_output(&operands, &axes, X));
        let width =
            direct.iter().fold(output.natural(), |width, (_, widths)| width.min(widths.widest()));
        let natural = turned.iter().map(|(_, widths)| widths.natural()).max().unwrap_or(1);
        let turned_width =
            turned.iter().fold(natural, |width, (_, widths)| width.min(widths.widest()));
        Self { value, operands, x, y, direct, turned, output, width, turned_width }
    }

    fn tiles(&self) -> impl Iterator<Item = Tile> {
        let most = [&self.x, &self.y].map(|axis| volume(axis).next_power_of_two());
        let (width, turned_width) = (self.width, self.turned_width);
        // More than 64 bytes a thread, or 32 elements of inputs, cost more in resident blocks than they gain.
        let is_narrow = width * self.operands.output.dtype.size() < PACK_BYTES;
        let packs_each: &[usize] = match () {
            () if is_narrow => &[1, 2, 4, 8],
            () if self.turned.is_empty() && width == 8 && self.direct.len() > 1 => &[1, 2],
            () => &[1, 2, 4],
        };
        packs_each.iter().flat_map(move |packs| {
            let area = THREADS
                * packs
                * width.min(if self.turned.is_empty() { width } else { turned_width * 2 });
            let heights = (0..=area.ilog2())
                .map(|bits| 1 << bits)
                .filter(move |&y| y >= turned_width && y <= most[Y].max(turned_width));
            heights.map(move |y| Tile { x: area / y, y }).filter(move |tile| tile.x >= width)
        })
    }

    fn tile_counts(&self, tile: Tile) -> [usize; 2] {
        [volume(&self.x).div_ceil(tile.x), volume(&self.y).div_ceil(tile.y)]
    }

    /// Where each turned input's tile starts in shared memory, and then their end.
    fn shared_starts(&self, tile: Tile) -> impl Iterator<Item = usize> {
        let sizes = self.turned.iter().map(move |&(input, _)| {
            let size = self.operands.inputs[input].dtype.size();
            (tile.x * (tile.y + 4_usize.div_ceil(size)) * size).next_multiple_of(16)
        });
        [0].into_iter().chain(sizes).scan(0, |end, size| {
            *end += size;
            Some(*end)
        })
    }

    fn cycles(&self, tile: Tile, target: &Target) -> Option<f64> {
        let blocks = self
            .tile_counts(tile)
            .into_iter()
            .try_fold(1, usize::checked_mul)
            .filter(|&blocks| blocks <= target.max_blocks(THREADS))?;
        let (axes, sides) =
            ([&self.x[..], &self.y], [(&self.x[..], tile.x), (&self.y[..], tile.y)]);
        let traffic = |stride: &dyn Fn(&Mode) -> isize, size: usize, gap_bytes: f64| {
            operand_bytes(&axes, stride, size)
                * Footprint::new(&sides, stride, size).slowdown(gap_bytes)
        };
        let elements_each = tile.x * tile.y / THREADS;
        let mut bytes = traffic(&|mode| mode.output, self.operands.output.dtype.size(), 12.0);
        let mut held_bytes = 0;
        let mut instructions = 3 * elements_each
            + elements_each / self.width * (8 + self.output.instructions(self.width));
        for (inputs, width, extra) in
            [(&self.direct, self.width, 0), (&self.turned, self.turned_width, 2)]
        {
            for &(input, widths) in inputs {
                let size = self.operands.inputs[input].dtype.size();
                bytes += traffic(&|mode| mode.inputs[input], size, 12.0);
                held_bytes += elements_each * size.max(4 / width);
                instructions += extra * elements_each
                    + elements_each.div_ceil(width) * (4 + widths.instructions(width));
            }
        }
        let walks = 1 + usize::from(!self.turned.is_empty());
        instructions += 40 * walks
            + 3 * walks * (self.x.len() + self.y.len()) * (2 + elements_each / self.width);

        let registers = 24 + held_bytes / 4 + elements_each / self.width * 2;
        let resident = target.resident_blocks(THREADS, registers, self.shared_starts(tile).last()?);
        let each = blocks.div_ceil(target.multiprocessors);
        let issue = (each * THREADS / target.warp_size * instructions) as f64 / ISSUE_RATE;
        let latency = (resident > 0 && registers < 200).then(|| each.div_ceil(resident))? as f64
            * (2.0 * MEMORY_LATENCY + instructions as f64 * 4.0);
        Some(LAUNCH_CYCLES + overlapped([target.memory_cycles(bytes), issue, latency]))
    }

    fn recipe(&self, tile: Tile) -> Recipe {
        let mut starts = vec![0; self.operands.inputs.len().max(1)];
        let mut ends = self.shared_starts(tile);
        self.turned.iter().zip(&mut ends).for_each(|(&(input, _), start)| starts[input] = start);
        let shared_bytes = ends.next().unwrap_or(0);

        let mut writer = Writer::new(&self.operands);
        writer.open(
            "Config",
            &[
                ("THREADS", THREADS),
                ("TILE_X", tile.x),
                ("TILE_Y", tile.y),
                ("TURNS", self.turned.len()),
                ("TURNED_WIDTH", self.turned_width),
                ("SHARED_BYTES", shared_bytes.max(1)),
            ],
        );
        let starts: Vec<_> = starts.iter().map(usize::to_string).collect();
        writer.line(format_args!(
            "    static constexpr int TILE_START[] = {{{}}};",
            starts.join(", ")
        ));
        writer.output_access(self.output.access(self.width));
        writer.close();
        writer.expression("Value", &self.value, self.width, |input| {
            let direct = self.direct.iter().find(|&&(own, _)| own == input);
            direct.map_or(Access::Turned, |(_, widths)| widths.access(self.width))
        });
        writer.line("template <class Turner> WOOTZ_FN void for_each_turned_input(const Params& params, const Turner& turner) {");
        for &(input, widths) in &self.turned {
            let guard = writer.guard(&self.value, input);
            let (dtype, access) = (
                Writer::type_name(self.operands.inputs[input].dtype),
                widths.access(self.turned_width),
            );
            writer.line(format_args!(
                "    if ({guard}) turner.template turn<{input}, {dtype}, Access::{access:?}>();"
            ));
        }
        writer.line("}");

        let [along_x, along_y] = self.tile_counts(tile);
        let grid =
            Grid { blocks: along_x * along_y, axes: &[&self.x, &self.y], settings: &[along_x] };
        let turning = if self.turned.is_empty() {
            String::new()
        } else {
            format!(", turned from packs of {}", self.turned_width)
        };
        Recipe {
            launches: vec![writer.finish(
                "wootz_map",
                vec!["map.cuh"],
                THREADS,
                shared_bytes,
                &grid,
            )],
            workspace: 0,
            name: format!(
                "map in tiles of {}x{} over ({})x({}), packs of {}{turning}",
                tile.y,
                tile.x,
                describe_modes(&self.y),
                describe_modes(&self.x),
                self.width
            ),
        }
    }
}
