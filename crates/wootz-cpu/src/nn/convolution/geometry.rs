//! All three directions in one form: four axes of positions, with channels in the lanes.

use std::array::from_fn;
use std::ops::Range;

use num_integer::Integer;
use wootz_core::DType;
use wootz_core::nn::{Convolution, Direction, NnProblem, Operand, Window};

/// The batch, and three spatial axes of which the first may be dummies.
pub(super) const AXES: usize = 4;

/// Position `p` and tap `t` meet source `(p * stride + t * dilation + shift) / divisor`, if that is
/// a whole number. Only a data gradient has a divisor, and then no stride.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub positions: usize,
    pub sources: usize,
    pub taps: usize,
    pub stride: isize,
    pub dilation: isize,
    pub shift: isize,
    pub divisor: isize,
    /// The distance between taps that one position uses.
    pub tap_step: usize,
}

impl Axis {
    fn new(direction: Direction, window: Window, [inputs, taps, outputs]: [usize; 3]) -> Self {
        let (stride, dilation) = (window.stride as isize, window.dilation as isize);
        let (positions, sources, stride, dilation, shift, divisor) = match direction {
            Direction::Data => (inputs, outputs, 1, -dilation, window.before, stride),
            _ => (outputs, inputs, stride, dilation, -window.before, 1),
        };
        let tap_step = (divisor / dilation.gcd(&divisor)) as usize;
        Self { positions, sources, taps, stride, dilation, shift, divisor, tap_step }
    }

    /// The source before it is divided.
    #[inline]
    pub fn reach(&self, position: usize, tap: usize) -> isize {
        position as isize * self.stride + tap as isize * self.dilation + self.shift
    }

    /// The first source that is not before this reach.
    #[inline]
    pub fn source(&self, reach: isize) -> isize {
        if self.divisor == 1 { reach } else { -(-reach).div_euclid(self.divisor) }
    }

    /// The distance between the sources of those taps.
    pub fn source_step(&self) -> isize {
        self.dilation / (self.divisor / self.tap_step as isize)
    }

    /// The taps that reach least and most far.
    pub fn outermost_taps(&self) -> [usize; 2] {
        if self.dilation < 0 { [self.taps - 1, 0] } else { [0, self.taps - 1] }
    }

    pub fn is_padded(&self) -> bool {
        let [first, last] = self.outermost_taps();
        let furthest = self.reach(self.positions.max(1) - 1, last).div_euclid(self.divisor);
        self.source(self.reach(0, first)) < 0 || furthest >= self.sources as isize
    }
}

/// A tensor's strides, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct View {
    pub dtype: DType,
    pub group: isize,
    pub channel: isize,
    /// For weights, the channels that are not in lanes, and then the taps.
    pub axes: [isize; AXES],
}

impl View {
    #[inline]
    pub fn offset(&self, group: usize, channel: usize, corner: [usize; AXES]) -> isize {
        let along = |axis: usize| corner[axis] as isize * self.axes[axis];
        group as isize * self.group
            + channel as isize * self.channel
            + (0..AXES).map(along).sum::<isize>()
    }

    /// Whether kernels of this type can read or write so many channels where they lie.
    pub fn is_native(&self, dtype: DType, channels: usize) -> bool {
        self.dtype == dtype && (channels == 1 || self.channel == dtype.size() as isize)
    }
}

/// A convolution's extents. If it is `lanewise`, each of its groups has one source channel, and
/// the groups have changed places with the other channels.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub direction: Direction,
    pub lanewise: bool,
    pub groups: usize,
    /// The channels that lie along vectors.
    pub lanes: usize,
    /// The source's channels that meet each lane.
    pub depth: usize,
    pub axes: [Axis; AXES],
}

/// So many products of bytes less their zero points still add up exactly in `f32`.
const EXACT_TAPS: usize = (1 << 24) / (255 * 255);

/// With more taps than this, most classes of a small image would be single positions.
const THIN_TAPS: usize = 5;

impl Geometry {
    pub fn new(problem: &NnProblem, options: &Convolution) -> Self {
        let (direction, dummies) = (options.direction, AXES - options.windows.len());
        let tensors @ [x, w, _] = problem.convolved(direction).map(Operand::shape);
        let axes = from_fn(|axis| match axis.checked_sub(dummies) {
            Some(at) => {
                Axis::new(direction, options.windows[at], tensors.map(|shape| shape[3 + at]))
            }
            None => {
                let extent = if axis == 0 { x[0] } else { 1 };
                Axis::new(
                    direction,
                    Window { stride: 1, dilation: 1, before: 0 },
                    [extent, 1, extent],
                )
            }
        });
        let (lanes, depth) = if direction == Direction::Data { (w[2], w[1]) } else { (w[1], w[2]) };
        let dense = Self { direction, lanewise: false, groups: w[0], lanes, depth, axes };
        let is_exact = problem.inputs()[0].dtype.is_float() || dense.taps() <= EXACT_TAPS;
        if depth == 1 && w[0] > lanes && is_exact {
            return Self { lanewise: true, groups: lanes, lanes: w[0], ..dense };
        }
        dense
    }

    pub fn taps(&self) -> usize {
        volume(self.axes.map(|axis| axis.taps))
    }

    pub fn positions(&self) -> [usize; AXES] {
        self.axes.map(|axis| axis.positions)
    }

    /// The extents of the weights' [`View::axes`], for so many source channels.
    pub fn filter(&self, depth: usize) -> [usize; AXES] {
        from_fn(|axis| if axis == 0 { depth } else { self.axes[axis].taps })
    }

    /// Whether the borders are few enough to leave their taps out, rather than to pad a copy.
    pub fn has_thin_borders(&self) -> bool {
        self.axes
            .iter()
            .all(|axis| axis.taps.div_ceil(axis.tap_step) <= THIN_TAPS || !axis.is_padded())
    }

    pub fn multiply_adds(&self) -> f64 {
        let phases = volume(self.axes.map(|axis| axis.positions.clamp(1, axis.divisor as usize)));
        let counts = [self.groups, self.lanes, self.depth, self.taps(), volume(self.positions())];
        counts.iter().map(|&count| count as f64).product::<f64>() / phases as f64
    }

    /// For an operand shaped like `X` or `Y`.
    pub fn activations(&self, operand: &Operand) -> View {
        self.view(operand, [1, 2, 0])
    }

    pub fn weights(&self, operand: &Operand) -> View {
        self.view(operand, if self.direction == Direction::Data { [0, 2, 1] } else { [0, 1, 2] })
    }

    fn view(&self, operand: &Operand, [group, channel, first]: [usize; 3]) -> View {
        let (dtype, dummies) = (operand.dtype, AXES + 3 - operand.shape().len());
        let size = if operand.layout.is_empty() { 0 } else { dtype.size() as isize };
        let stride = |axis| operand.stride(axis) * size;
        let axes = from_fn(|axis| match axis.checked_sub(dummies) {
            Some(at) => stride(3 + at),
            None if axis == 0 => stride(first),
            None => 0,
        });
        let [group, channel] = if self.lanewise { [channel, group] } else { [group, channel] };
        View { dtype, group: stride(group), channel: stride(channel), axes }
    }
}

pub(super) fn volume(extents: [usize; AXES]) -> usize {
    extents.into_iter().fold(1, usize::saturating_mul)
}

/// The strides of a packed nest whose innermost items are `step` apart.
pub(super) fn packed(extents: [usize; AXES], step: usize) -> [isize; AXES] {
    from_fn(|axis| (extents[axis + 1..].iter().product::<usize>() * step) as isize)
}

/// The piece with this index, when `0..length` is cut into pieces of `size`.
pub(super) fn piece(index: usize, size: usize, length: usize) -> Range<usize> {
    index * size..length.min((index + 1) * size)
}

/// A box of positions.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub corner: [usize; AXES],
    pub extents: [usize; AXES],
}

/// All positions, cut into boxes of one shape.
#[derive(Clone, Copy, Debug)]
pub(super) struct Regions {
    whole: [usize; AXES],
    pub shape: [usize; AXES],
}

impl Regions {
    /// The largest that `fits`, filling the innermost axes first; at least one position.
    pub fn new(whole: [usize; AXES], fits: impl Fn([usize; AXES]) -> bool) -> Self {
        let mut shape = [1; AXES];
        for axis in (0..AXES).rev() {
            let extent = whole[axis].max(1);
            let (mut low, mut high) = (1, extent);
            while low < high {
                shape[axis] = high - (high - low) / 2;
                (low, high) =
                    if fits(shape) { (shape[axis], high) } else { (low, shape[axis] - 1) };
            }
            shape[axis] = extent.div_ceil(extent.div_ceil(low));
            if low < extent {
                break;
            }
        }
        Self { whole, shape }
    }

    pub fn len(&self) -> usize {
        volume(from_fn(|axis| self.whole[axis].div_ceil(self.shape[axis])))
    }

    pub fn get(&self, mut index: usize) -> Region {
        let mut region = Region { corner: [0; AXES], extents: [0; AXES] };
        for axis in (0..AXES).rev() {
            let count = self.whole[axis].div_ceil(self.shape[axis]);
            let range = piece(index % count, self.shape[axis], self.whole[axis]);
            (region.corner[axis], region.extents[axis]) = (range.start, range.len());
            index /= count;
        }
        region
    }
}

/// Writes the offset of each index of a nest that starts at `first`, the last axis fastest.
///
/// # Safety
/// `table` has room for the nest's volume.
pub(super) unsafe fn tabulate(
    table: *mut isize,
    first: isize,
    extents: [usize; AXES],
    strides: [isize; AXES],
) {
    if extents.contains(&0) {
        return;
    }
    // SAFETY: the filled part grows to the nest's volume.
    unsafe {
        table.write(first);
        (0..AXES).rev().fold(1, |filled, axis| repeat(table, filled, extents[axis], strides[axis]));
    }
}

/// Makes a table `count` times as long, each copy `stride` further on. Returns its length.
///
/// # Safety
/// `table` has `filled` entries, and room for the rest.
unsafe fn repeat(table: *mut isize, filled: usize, count: usize, stride: isize) -> usize {
    let (mut done, total) = (filled, filled * count);
    let mut jump = stride;
    while done < total {
        let more = done.min(total - done);
        // SAFETY: the entries that are read are filled, and those written lie after them.
        (0..more).for_each(|at| unsafe {
            table.add(done + at).write((*table.add(at)).wrapping_add(jump))
        });
        (done, jump) = (done + more, jump.wrapping_mul(2));
    }
    total
}
