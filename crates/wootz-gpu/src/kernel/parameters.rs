//! The bytes of `Params` in nest.cuh.

use std::sync::Arc;

use wootz_core::tensor::{Mode, volume};
use wootz_core::{Arithmetic, Result, Scalar};

use super::{Base, Operands, Slot, TENSOR_MAP_BYTES, TensorMap};

const POINTER_BYTES: usize = 8;
const SCALAR_BYTES: usize = 16;
const LEAST_SETTINGS: usize = 8;
const AXES: usize = 6;
/// Tiles overhang an axis by less than this.
const OVERHANG: usize = 1 << 20;

/// A launch's loops.
pub(crate) struct Grid<'a> {
    pub blocks: usize,
    /// Each is walked as one index, fastest mode first.
    pub axes: &'a [&'a [Mode]],
    /// Numbers whose meaning the engine gives.
    pub settings: &'a [usize],
}

impl Grid<'_> {
    /// Whether 32-bit indices would overflow.
    pub fn is_wide(&self, operands: &Operands) -> bool {
        let modes = || self.axes.iter().copied().flatten();
        let reach = |stride: &dyn Fn(&Mode) -> isize| -> usize {
            modes().map(|mode| stride(mode).unsigned_abs() * (mode.extent - 1)).sum()
        };
        let reaches = (0..operands.inputs.len())
            .map(|input| reach(&|mode| mode.inputs[input]))
            .chain([reach(&|mode| mode.output)]);
        let sizes = self.axes.iter().map(|axis| volume(axis));
        let signs = operands.bounds.iter().flatten().map(|bounds| bounds.signs as usize);
        reaches.chain(sizes).chain(signs).any(|size| size > i32::MAX as usize - OVERHANG)
            || self.settings.iter().any(|&setting| i32::try_from(setting as isize).is_err())
    }

    pub(super) fn setting_capacity(&self) -> usize {
        self.settings.len().max(LEAST_SETTINGS)
    }

    /// The room for modes, in a few sizes so that ranks share kernels.
    pub(super) fn digit_capacity(&self) -> usize {
        let digits: usize = self.axes.iter().map(|axis| axis.len().max(1)).sum();
        if digits <= 12 { 12 } else { digits.next_multiple_of(8) }
    }
}

/// Where a run's operands are.
pub(crate) struct Addresses<'a> {
    pub inputs: &'a [*const u8],
    pub output: *mut u8,
    pub workspace: *mut u8,
    pub scalars: &'a [Scalar],
}

impl Addresses<'_> {
    pub fn of(&self, slot: &Slot) -> u64 {
        let base = match slot.base {
            Base::Input(index) => self.inputs[index],
            Base::Output => self.output,
            Base::Workspace => self.workspace,
        };
        base.wrapping_offset(slot.offset).expose_provenance() as u64
    }
}

/// What a kernel's scalar is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ScalarSource {
    /// The run's, with this index.
    Argument(usize),
    /// The bits of an `f64`.
    Constant(u64),
}

/// A parameter with gaps for a run's pointers and scalars.
#[derive(Clone)]
pub(crate) struct Parameters {
    /// Shared among the slabs of a problem.
    template: Arc<[u8]>,
    /// What comes before `Params`, for a kernel that takes `MappedParams`.
    maps: Vec<Option<TensorMap>>,
    /// The inputs, then the output.
    pointers: Vec<Slot>,
    scalars: Vec<ScalarSource>,
    arithmetic: Arithmetic,
}

impl Parameters {
    /// C++ has no empty arrays, so the caller gives at least one input and one scalar.
    pub(super) fn new(
        operands: &Operands,
        inputs: usize,
        scalars: Vec<ScalarSource>,
        grid: &Grid<'_>,
    ) -> Self {
        let mut pointers = Vec::with_capacity(inputs + 1);
        pointers.extend(&operands.inputs);
        pointers.resize(inputs + 1, operands.output);
        let bits = if grid.is_wide(operands) { 64 } else { 32 };

        let settings = grid.setting_capacity();
        let count = settings + 3 * AXES + grid.digit_capacity() * (inputs + 4);
        let mut indices = Vec::with_capacity(count + 6);
        indices.extend(grid.settings.iter().map(|&setting| setting as i64));
        indices.resize(settings, 0);
        let axes =
            || grid.axes.iter().map(|&axis| if axis.is_empty() { &[Mode::UNIT] } else { axis });
        let mut first = 0;
        for axis in axes() {
            indices
                .extend([first, first + axis.len() - 1, volume(axis)].map(|number| number as i64));
            first += axis.len();
        }
        indices.resize(settings + 3 * AXES, 0);
        for mode in axes().flatten() {
            let (multiplier, shift) = reciprocal(mode.extent, bits);
            indices.extend([mode.extent as i64, multiplier as i64, shift.into()]);
            indices.extend(
                mode.inputs[..inputs].iter().chain([&mode.output]).map(|&stride| stride as i64),
            );
        }
        indices.resize(count, 0);
        for bounds in &operands.bounds {
            let words =
                bounds.as_ref().map_or([0; 3], |bounds| [bounds.origin, bounds.last, bounds.signs]);
            indices.extend(words.map(|word| word as i64));
        }

        let gaps = POINTER_BYTES * pointers.len() + SCALAR_BYTES * scalars.len();
        let length = (gaps + indices.len() * bits as usize / 8).next_multiple_of(POINTER_BYTES);
        let mut template = Vec::with_capacity(length);
        template.resize(gaps, 0);
        if bits == 64 {
            template.extend(indices.into_iter().flat_map(i64::to_le_bytes));
        } else {
            template.extend(indices.into_iter().flat_map(|index| (index as i32).to_le_bytes()));
        }
        template.resize(length, 0);
        Self {
            template: template.into(),
            maps: Vec::new(),
            pointers,
            scalars,
            arithmetic: operands.arithmetic,
        }
    }

    /// Makes this the `MappedParams` of hopper/pipeline.cuh.
    pub fn put_behind(&mut self, maps: [Option<TensorMap>; 2]) {
        self.maps = maps.into();
        let params = 2 * TENSOR_MAP_BYTES..2 * TENSOR_MAP_BYTES + self.template.len();
        let mut template = vec![0; params.end.next_multiple_of(64)];
        template[params].copy_from_slice(&self.template);
        self.template = template.into();
    }

    /// Every operand that a run gives the address of.
    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        self.pointers.iter_mut().chain(self.maps.iter_mut().flatten().map(|map| &mut map.slot))
    }

    pub fn template(&self) -> &[u8] {
        &self.template
    }

    /// Fills the gaps in a copy of the template.
    pub fn complete(
        &self,
        bytes: &mut [u8],
        addresses: &Addresses<'_>,
        encode: impl Fn(&TensorMap, u64) -> Result<[u8; TENSOR_MAP_BYTES]>,
    ) -> Result<()> {
        let (maps, bytes) = bytes.split_at_mut(TENSOR_MAP_BYTES * self.maps.len());
        for (gap, map) in maps.as_chunks_mut().0.iter_mut().zip(&self.maps) {
            if let Some(map) = map {
                *gap = encode(map, addresses.of(&map.slot))?;
            }
        }
        let (pointers, scalars) = bytes.split_at_mut(POINTER_BYTES * self.pointers.len());
        for (gap, slot) in
            pointers.as_chunks_mut::<POINTER_BYTES>().0.iter_mut().zip(&self.pointers)
        {
            *gap = addresses.of(slot).to_le_bytes();
        }
        for (gap, source) in scalars.as_chunks_mut::<SCALAR_BYTES>().0.iter_mut().zip(&self.scalars)
        {
            let scalar = match *source {
                ScalarSource::Argument(index) => addresses.scalars[index],
                ScalarSource::Constant(bits) => f64::from_bits(bits).into(),
            };
            *gap = scalar.to_bits(self.arithmetic.dtype()).to_le_bytes();
        }
        Ok(())
    }
}

/// The multiplier and shift with which `Digit::quotient` divides numbers of this many bits.
pub(crate) fn reciprocal(divisor: usize, bits: u32) -> (u64, u32) {
    let (shift, divisor) = (divisor.next_power_of_two().ilog2(), divisor as u128);
    (((((1 << shift) - divisor) << bits) / divisor + 1) as u64, shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_and_shifting_divides_exactly() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in [32, 64] {
            let largest = (1_u128 << (bits - 1)) - 1;
            for _ in 0..20_000 {
                let divisor = (rng.u128(..=largest) >> rng.u32(..bits)).max(1);
                let (multiplier, shift) = reciprocal(divisor as usize, bits);
                let multiple = largest / divisor * divisor;
                for n in
                    [0, divisor - 1, divisor, multiple - 1, multiple, largest, rng.u128(..=largest)]
                {
                    assert_eq!(
                        (((n * u128::from(multiplier)) >> bits) + n) >> shift,
                        n / divisor,
                        "{n} / {divisor}"
                    );
                }
            }
        }
    }
}
