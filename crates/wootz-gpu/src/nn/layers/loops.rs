//! Writes the `Loops` and `Operand` fields of loops.cuh.

use wootz_core::DType;
use wootz_core::tensor::{Mode, fuse, volume};

use super::tensor::{Axes, Tensor, has};
use super::{Recipe, THREADS};
use crate::kernel::{Access, Writer, reciprocal};
use crate::steps::call::Call;

/// The most that one instruction moves.
pub(super) const PACK_BYTES: usize = 16;
/// Below this, sums of a few offsets and overhanging indices fit in 32 bits.
const NARROW_REACH: usize = 1 << 30;

/// A kernel's operands by name. The first is present, and its strides order the loops.
pub(super) type Named<'a> = [(&'static str, Option<&'a Tensor>)];

/// One launch's operands and loops. A mode's `output` is the first operand's stride, and its
/// `inputs` are those of the others that are present.
pub(super) struct Nest {
    operands: Vec<(&'static str, Option<Tensor>)>,
    pub loops: Vec<(&'static str, Vec<Mode>)>,
    /// The elements in a pack, and the mode that they lie along.
    pub width: usize,
    along: Mode,
    pub ragged: bool,
    /// The greatest number that the kernel works out, other than offsets and indices.
    pub reach: usize,
}

fn stride(mode: &Mode, slot: usize) -> isize {
    if slot == 0 { mode.output } else { mode.inputs[slot - 1] }
}

impl Nest {
    pub fn new(operands: &Named<'_>) -> Self {
        let operands = operands.iter().map(|&(name, tensor)| (name, tensor.cloned())).collect();
        Self { operands, loops: Vec::new(), width: 1, along: Mode::UNIT, ragged: false, reach: 0 }
    }

    fn present(&self) -> impl Iterator<Item = &Tensor> {
        self.operands.iter().filter_map(|(_, tensor)| tensor.as_ref())
    }

    pub fn reaches(&self) -> impl Iterator<Item = usize> {
        self.present().map(Tensor::reach)
    }

    pub fn lead(&self) -> &Tensor {
        self.present().next().expect("the first operand is present")
    }

    pub fn mode(&self, axis: usize, extent: usize) -> Mode {
        let mut strides = self.present().map(|tensor| tensor.stride(axis));
        let mut next = || strides.next().unwrap_or(0);
        Mode { extent, output: next(), inputs: std::array::from_fn(|_| next()) }
    }

    /// Adds a field of the fewest loops over these axes. It has at least one.
    pub fn add(&mut self, name: &'static str, shape: &[usize], axes: Axes) {
        let axes = self.lead().order(shape).into_iter().filter(|&axis| has(axes, axis));
        let mut modes = Vec::from_iter(axes.map(|axis| self.mode(axis, shape[axis])));
        fuse(&mut modes);
        self.loops.push((name, if modes.is_empty() { vec![Mode::UNIT] } else { modes }));
    }

    /// Adds a field of one loop.
    pub fn add_axis(&mut self, name: &'static str, axis: usize, extent: usize) {
        self.loops.push((name, vec![self.mode(axis, extent)]));
    }

    pub fn size(&self, field: usize) -> usize {
        volume(&self.loops[field].1)
    }

    /// The widest pack along a mode, up to `most`. If the first operand is contiguous along it, that
    /// one's packs are aligned.
    pub fn widest(&self, field: usize, position: usize, most: usize) -> usize {
        let (along, lead) = (self.loops[field].1[position], self.lead());
        let mut bits = along.extent | most;
        if along.output == 1 {
            let others =
                self.loops.iter().flat_map(|(_, modes)| modes).filter(|&&one| one != along);
            bits = others.fold(bits, |bits, mode| bits | mode.output.unsigned_abs());
            bits |= (lead.alignment / lead.dtype.size()).max(1);
        }
        1 << bits.trailing_zeros()
    }

    /// Makes a mode count packs. Ragged ones start where the first operand is aligned, and so may be one more.
    pub fn pack(&mut self, field: usize, position: usize, width: usize) {
        let mode = &mut self.loops[field].1[position];
        (self.along, self.width) = (*mode, width);
        let overhang = if self.ragged { width - 1 } else { 0 };
        *mode = mode.stepped(width as isize, (mode.extent + overhang).div_ceil(width));
    }

    fn access(&self, slot: usize, tensor: &Tensor) -> Access {
        let size = tensor.dtype.size();
        let bytes = (size * self.width).min(PACK_BYTES);
        let keeps_alignment = |mode: &Mode| match self.ragged {
            true => stride(mode, slot) == mode.output,
            false => (stride(mode, slot).unsigned_abs() * size).is_multiple_of(bytes),
        };
        let mut modes = self.loops.iter().flat_map(|(_, modes)| modes);
        let is_aligned = tensor.alignment >= bytes && modes.all(keeps_alignment);
        match stride(&self.along, slot) {
            _ if self.width == 1 && is_aligned => Access::Packed,
            1 if is_aligned => Access::Packed,
            0 => Access::Broadcast,
            _ => Access::Strided,
        }
    }

    pub fn describe(&self, call: Call, number: DType) -> Call {
        let sizes = (0..self.loops.len()).map(|field| self.size(field).saturating_mul(self.width));
        let mut reaches = self.reaches().chain(sizes).chain([self.reach]);
        let bits = if reaches.any(|reach| reach >= NARROW_REACH) { 64 } else { 32 };
        let slots = self.present().count();
        let mut call = (call.alias("Index", format_args!("i{bits}")).alias("Number", number))
            .constant("INPUTS", slots - 1)
            .constant("WIDTH", self.width)
            .flag("RAGGED", self.ragged)
            .code("#include \"nn/layers/loops.cuh\"");
        for (name, modes) in &self.loops {
            let mut numbers = vec![volume(modes) as u64];
            for mode in modes {
                let (multiplier, shift) = reciprocal(mode.extent.max(1), bits);
                numbers.extend([mode.extent as u64, multiplier, shift.into()]);
                numbers.extend((0..slots).map(|slot| stride(mode, slot) as u64));
            }
            let word = |numbers: &[u64]| match *numbers {
                [low, high] => low & u64::from(u32::MAX) | high << 32,
                _ => numbers[0],
            };
            let words = numbers.chunks(64 / bits as usize).map(word);
            call = call.record(format_args!("Loops<{}>", modes.len()), name, None, words);
        }
        let mut slot = 0;
        for (name, tensor) in &self.operands {
            let Some(tensor) = tensor else {
                call = call.record("Operand<Number, -1, Access::Broadcast>", name, None, [0; 2]);
                continue;
            };
            let (element, access) = (Writer::type_name(tensor.dtype), self.access(slot, tensor));
            let of = format!("Operand<{element}, {slot}, Access::{access:?}>");
            call = call.record(of, name, Some(tensor.address), [stride(&self.along, slot) as u64]);
            slot += 1;
        }
        call
    }

    /// Packs along the first field's fastest mode, as widely as the first operand's type suits.
    pub fn pack_fastest(&mut self) {
        let most = (PACK_BYTES / self.lead().dtype.size()).min(8);
        let is_contiguous = self.loops[0].1[0].output == 1;
        self.pack(0, 0, if is_contiguous { self.widest(0, 0, most) } else { 1 });
    }

    /// Queues a thread for each trip of the first field's loops.
    pub fn launch(&self, recipe: &mut Recipe<'_>, call: Call) {
        let call = self.describe(call, recipe.problem.arithmetic().dtype());
        recipe.launch(call, self.size(0).div_ceil(THREADS));
    }
}
