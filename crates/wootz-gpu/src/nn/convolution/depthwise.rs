//! Depthwise convolutions with few taps over one or two axes (nn/convolution/depthwise.cuh).

use wootz_core::nn::{Direction, Operand, Window};
use wootz_core::tensor::{Mode, nearness, volume};
use wootz_core::{BinaryOp, Expr, Layout};

use super::tensors::{LEADING_AXES, Located, Loop, Tensors};
use super::{CANDIDATES, Queued, Recipe};
use crate::kernel::{Grid, Operands, Writer};
use crate::plan;
use crate::target::Target;
use crate::tensor::packs::Widths;
use crate::tensor::partials::{self, Partials};

const THREADS: usize = 128;
/// Blocks on a multiprocessor, which leaves each thread 128 registers.
const BLOCKS: usize = 4;
/// Of a thread's registers, for the taps of its channels.
const TAP_BYTES: usize = 200;
/// Neighbouring threads take up to this many packs of channels.
const MOST_LANES: usize = 16;
const LONGEST_STRIDE: usize = 2;
const MOST_PADDING: usize = 1 << 10;
const CHANNELS: usize = 0;
const TAPS: usize = 4;

struct Depthwise<'a> {
    tensors: &'a Tensors<'a>,
    /// The channels, the tiles, a step down, a step across, and the taps.
    axes: [Vec<Mode>; 5],
    /// For each axis: where the first patch and the first tile start, and their tensors' extents.
    spans: [[isize; 4]; 2],
    taps: [usize; 2],
    tile: [usize; 2],
    width: usize,
    lanes: usize,
}

/// `None` if the problem is not of this kind, or the last candidate is wanted: the engines'.
pub(super) fn launches(recipe: &mut Recipe<'_>, tensors: &Tensors<'_>) -> Option<Vec<Queued>> {
    if let &[window] = tensors.windows {
        let windows = [Window { stride: 1, dilation: 1, before: 0 }, window];
        let inputs = tensors.inputs.iter().map(as_one_row).collect();
        let output = as_one_row(&tensors.output);
        return launches(recipe, &Tensors { windows: &windows, inputs, output, ..tensors.clone() });
    }
    let operands = tensors.operands(recipe.room());
    let work = Depthwise::new(tensors, &operands, || recipe.choose(&CANDIDATES))?;
    let tiles = volume(&work.axes[1]).div_ceil(THREADS / work.lanes);
    let wanted = (BLOCKS * recipe.target.multiprocessors / work.channel_blocks()).max(1);
    let mut splits = tiles.div_ceil(tiles.div_ceil(wanted));
    let epilogue = &tensors.epilogue;
    let weights = [&work.axes[CHANNELS][..], &work.axes[TAPS]].concat();
    if work.sums_taps() {
        splits = splits.min(partials::most_splits(&operands, volume(&weights)));
    }
    if !work.sums_taps() || splits == 1 {
        let launch = work.launch(&operands, epilogue, [splits, 0], recipe.target)?;
        return Some(vec![tensors.queued(launch)]);
    }
    let kept = weights.into_iter().filter(|mode| mode.extent > 1).collect();
    let partials = Partials::new(&operands, kept, splits);
    let work = Depthwise { axes: work.axes.each_ref().map(|axis| partials.redirect(axis)), ..work };
    let sums = work.launch(
        &partials.operands,
        &Expr::Accumulator,
        [splits, partials.stride],
        recipe.target,
    )?;
    let join = partials.join(&operands, BinaryOp::Add, epilogue, recipe.target);
    Some(vec![tensors.queued(sums.then(join))])
}

fn as_one_row(Located { operand, address }: &Located) -> Located {
    let (mut shape, mut strides) = (operand.shape().to_vec(), operand.layout.strides().to_vec());
    shape.insert(LEADING_AXES, 1);
    strides.insert(LEADING_AXES, 0);
    let layout = Layout::new(&shape, &strides).expect("it has the same elements");
    Located { operand: Operand { layout, ..operand.clone() }, address: *address }
}

impl<'a> Depthwise<'a> {
    fn new(
        tensors: &'a Tensors<'a>,
        operands: &Operands,
        rank: impl FnOnce() -> usize,
    ) -> Option<Self> {
        let direction = tensors.direction;
        let windows: [Window; 2] = tensors.windows.try_into().ok()?;
        let [channels, lines, own, summed] =
            tensors.leading().map(|(one, axes)| tensors.mode(one, axes));
        // Where the tiles' tensor and the weights are, among the factors and the output.
        let (batch, other, tiled, weights) = match direction {
            Direction::Weights => (summed, lines, 1, 2),
            Direction::Forward | Direction::Data => (lines, summed, 2, 1),
        };
        let (sizes, number_bytes) =
            ([0, 1].map(|axis| tensors.sizes(axis)), tensors.arithmetic.dtype().size());
        let taps = sizes.map(|sizes| sizes[weights]);
        let most_width = TAP_BYTES / number_bytes / taps[0] / taps[1];
        let is_plain = |window: &Window| {
            window.dilation == 1
                && window.stride <= LONGEST_STRIDE
                && window.before.unsigned_abs() <= MOST_PADDING
        };
        if [own.extent, other.extent] != [1, 1]
            || most_width == 0
            || !windows.iter().all(is_plain)
            || tensors.each().iter().any(|one| one.layout.is_empty())
        {
            return None;
        }

        let along = |axis: usize, extent: usize, moved: &[usize]| {
            let steps = std::array::from_fn(|place| moved.contains(&place).into());
            tensors.mode(Loop { extent, steps }, [LEADING_AXES + axis; 3])
        };
        let [down, across] =
            [0, 1].map(|axis| along(axis, sizes[axis][0].max(sizes[axis][tiled]), &[0, tiled]));
        let tap_modes = [1, 0].map(|axis| along(axis, taps[axis], &[weights]));
        // The join of the splits goes up the output.
        if direction == Direction::Weights
            && tap_modes.iter().chain([&channels]).any(|mode| mode.output < 0)
        {
            return None;
        }
        let loops = [&[channels][..], &[batch, down, across]];
        let second = if tiled == 1 {
            Widths::of_input(operands, 1, &loops, CHANNELS)
        } else {
            Widths::of_output(operands, &loops, CHANNELS)
        };
        let width = (1 << most_width.ilog2())
            .min(16 / number_bytes)
            .min(Widths::of_input(operands, 0, &loops, CHANNELS).natural())
            .min(second.natural());
        let is_channels_last = nearness(channels.inputs[0]) < nearness(across.inputs[0]);
        let lanes = if is_channels_last {
            (channels.extent / width).next_power_of_two().min(MOST_LANES)
        } else {
            1
        };

        let gathers_strided =
            direction != Direction::Data && windows.iter().any(|window| window.stride > 1);
        let tiles: &[[usize; 2]] = match (is_channels_last, gathers_strided) {
            (true, false) => &[[4, 2], [2, 2], [2, 4], [4, 1], [7, 1]],
            (true, true) => &[[4, 1], [2, 2], [2, 1], [1, 2], [1, 1]],
            (false, false) => &[[8, 1], [4, 1], [4, 2], [7, 1], [2, 2]],
            (false, true) => &[[4, 1], [2, 1], [7, 1], [2, 2], [1, 1]],
        };
        let mut tile = *tiles.get(rank())?;
        if sizes[0][tiled] == 1 {
            tile = [1, tile[0] * tile[1]];
        }
        let spans = [0, 1].map(|axis| {
            let (Window { stride, before, .. }, sizes) =
                (windows[axis], sizes[axis].map(|size| size as isize));
            if direction != Direction::Data {
                return [-before, 0, sizes[0], sizes[tiled]];
            }
            tile[axis] = tile[axis].next_multiple_of(stride);
            [
                before.div_euclid(stride as isize),
                -before.rem_euclid(stride as isize),
                sizes[0],
                sizes[tiled],
            ]
        });
        let count = |axis: usize| {
            let [_, start, _, size] = spans[axis];
            Mode { extent: ((size - start) as usize).div_ceil(tile[axis]), ..Mode::UNIT }
        };
        let axes = [
            vec![channels],
            vec![count(1), count(0), batch],
            vec![down],
            vec![across],
            tap_modes.into(),
        ];
        Some(Self { tensors, axes, spans, taps, tile, width, lanes })
    }

    fn sums_taps(&self) -> bool {
        self.tensors.direction == Direction::Weights
    }

    fn channel_blocks(&self) -> usize {
        volume(&self.axes[CHANNELS]).div_ceil(self.lanes * self.width)
    }

    fn launch(
        &self,
        operands: &Operands,
        epilogue: &Expr,
        [splits, split_stride]: [usize; 2],
        target: &Target,
    ) -> Option<plan::Recipe> {
        let (tensors, axes) = (self.tensors, self.axes.each_ref().map(Vec::as_slice));
        let (pitch, stored) =
            if self.sums_taps() { (THREADS + 1, 1) } else { (MOST_LANES, self.width) };
        let mut writer = Writer::new(operands);
        writer.line(format_args!("#define WOOTZ_SUMS_TAPS {}", u8::from(self.sums_taps())));
        writer
            .line(format_args!("using Factor = {};", Writer::type_name(operands.inputs[0].dtype)));
        let scatters = tensors.direction == Direction::Data;
        writer.open(
            "Config",
            &[
                ("THREADS", THREADS),
                ("BLOCKS", BLOCKS),
                ("WIDTH", self.width),
                ("SCATTERS", scatters.into()),
                ("BOARD_PITCH", pitch),
            ],
        );
        writer.output_access(Widths::of_output(operands, &axes, CHANNELS).access(stored));
        writer.close();
        for (axis, name) in ["Down", "Across"].into_iter().enumerate() {
            writer.open(
                name,
                &[
                    ("TAPS", self.taps[axis]),
                    ("STRIDE", tensors.windows[axis].stride),
                    ("TILE", self.tile[axis]),
                ],
            );
            writer.close();
        }
        writer.expression("Epilogue", epilogue, stored, |input| {
            Widths::of_input(operands, input, &axes, CHANNELS).access(stored)
        });

        let mut settings =
            vec![self.lanes.ilog2() as usize, self.channel_blocks(), splits, split_stride];
        settings.extend(self.spans.as_flattened().iter().map(|setting| setting.cast_unsigned()));
        let blocks = Some(self.channel_blocks() * splits)
            .filter(|&blocks| blocks <= target.max_blocks(THREADS))?;
        let shared_bytes =
            volume(axes[TAPS]) * pitch * self.width * operands.arithmetic.dtype().size();
        let grid = Grid { blocks, axes: &axes, settings: &settings };
        let launch = writer.finish(
            "wootz_depthwise",
            vec!["nn/convolution/depthwise.cuh"],
            THREADS,
            shared_bytes,
            &grid,
        );
        let ([rows, columns], width) = (self.tile, self.width);
        let name = format!("depthwise in tiles of {rows}x{columns}, packs of {width}");
        Some(plan::Recipe { launches: vec![launch], workspace: 0, name })
    }
}
