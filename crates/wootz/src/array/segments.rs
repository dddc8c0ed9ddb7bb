//! Ragged segments: how they are given, their check, and the items between them.

use wootz_core::array::{Algorithm, Role, check_segment};
use wootz_core::invalid;

use super::lowering::{Bound, Lowering};
use super::recipe::Work;
use super::slot::Walk;
use super::{Operation, Plan};
use crate::steps::Lowered;
use crate::workspace::Scratch;
use crate::{DType, Layout, ReduceOp, Result, Stream, Tensor, View, ViewMut};

/// How segments are given, as 32-bit or 64-bit integers on the device of the data.
///
/// Segments ascend, do not overlap, and lie inside the array. They may be empty, and need not cover
/// it. A scan or a sort leaves the items in no segment as they are in an output that you give, and
/// passes them through to one that wootz allocates. Indices are positions in the whole array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Segments {
    /// One input, with one offset more than there are segments. Each ends where the next begins.
    Offsets,
    /// Two inputs: where each segment begins, and one past its last item.
    BeginsAndEnds,
}

impl Segments {
    pub(super) fn input_names(self) -> &'static [&'static str] {
        match self {
            Self::Offsets => &["offsets"],
            Self::BeginsAndEnds => &["begins", "ends"],
        }
    }
}

impl Lowering<'_> {
    /// The begins and the ends, from the last inputs. Also lowers their check.
    pub fn segment_bounds(&mut self, segments: Segments, len: usize) -> Result<[Bound; 2]> {
        let count = self.inputs.len();
        let (mut begins, mut ends) =
            (self.input(count - segments.input_names().len()), self.input(count - 1));
        if let Some(slot) = [&begins, &ends].iter().find(|slot| slot.layout.rank() != 1) {
            return Err(invalid!("offsets have one axis, not the shape {:?}", slot.shape()));
        }
        if segments == Segments::Offsets {
            let Some(last) = ends.layout.len().checked_sub(1) else {
                return Err(invalid!("there are no offsets; they are one more than the segments"));
            };
            (begins, ends) = (begins.slice(0, 0..last)?, ends.slice(0, 1..last + 1)?);
        }
        let bounds = [
            self.read(&begins, Role::Begins, 1, Walk::Flat)?,
            self.read(&ends, Role::Ends, 1, Walk::Flat)?,
        ];
        let verdict = self.steps.reserve(DType::I64, &[2])?;
        let outputs = vec![self.write(&verdict, Role::Count, 1, Walk::Flat)?];
        self.check =
            Some(Lowered::array(Algorithm::CheckSegments { len }, bounds.to_vec(), outputs)?);
        Ok(bounds)
    }
}

impl Plan {
    /// Refuses bad offsets before anything is written, and on request passes through the items in
    /// no segment.
    ///
    /// # Safety
    /// The operands and the scratch have passed the checks of a run.
    pub(super) unsafe fn prepare_segments(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        outputs: &mut [ViewMut<'_>],
        scratch: &Scratch<'_>,
        fills_gaps: bool,
    ) -> Result<()> {
        let recipe = &self.program.recipe;
        let Some((segments, (check, executable))) =
            recipe.segments.zip(self.program.check.as_ref())
        else {
            return Ok(());
        };
        let fills_gaps = fills_gaps
            && matches!(recipe.algorithm(), Some(Algorithm::Scan { .. } | Algorithm::Sort { .. }));
        // The host's kernels check the offsets themselves.
        let is_needless = if self.device.is_host() { !fills_gaps } else { self.trusts_offsets };
        if is_needless {
            return Ok(());
        }
        let (data, offsets) = inputs.split_at(inputs.len() - segments.input_names().len());
        let len = data.first().map_or_else(|| outputs[0].spec(), View::spec).shape()[0];
        let mut verdict = [0_i64; 2];
        // SAFETY: the check reads the offsets, and writes its verdict to its own room in the scratch.
        self.with_arguments(check, inputs, outputs, scratch, |arguments| unsafe {
            executable.run(&stream.raw, arguments)?;
            stream.download(arguments.outputs[0], bytemuck::bytes_of_mut(&mut verdict))
        })?;
        let [faulty, covered] = verdict;
        if let Ok(faulty) = usize::try_from(faulty) {
            return refuse(stream, segments, offsets, faulty, len);
        }
        if covered as usize == len || !fills_gaps {
            return Ok(());
        }
        for (&role, output) in recipe.outputs.iter().zip(outputs) {
            let source = recipe.given_inputs().zip(data).find(|&(input, _)| input == role);
            let target = std::slice::from_mut(output);
            match source {
                Some((_, source)) if !target[0].overlaps(source) => {
                    let copy = Operation::of(Work::Copy, &[], &[]);
                    copy.run_into(stream, std::slice::from_ref(source), target)?;
                }
                None if role == Role::Indices => {
                    let one = Tensor::from_slice(stream, &[1_i64], &[])?;
                    let ones = one.view_as(0, Layout::new(&[len], &[0])?)?;
                    Operation::scan(ReduceOp::Sum).exclusive().run_into(stream, &[ones], target)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Fails as the host's kernels do on this segment.
fn refuse(
    stream: &Stream,
    segments: Segments,
    offsets: &[View<'_>],
    faulty: usize,
    len: usize,
) -> Result<()> {
    let shift = usize::from(segments == Segments::Offsets);
    let end = |segment: usize| read_integer(stream, &offsets[offsets.len() - 1], segment + shift);
    let previous_end = faulty.checked_sub(1).map_or(Ok(0), end)?;
    check_segment(
        faulty,
        [previous_end, read_integer(stream, &offsets[0], faulty)?, end(faulty)?],
        len,
    )?;
    Err(invalid!("segment {faulty} changed while it was checked"))
}

/// An element of a view with one axis of 32-bit or 64-bit integers. Waits for a GPU.
pub(super) fn read_integer(stream: &Stream, view: &View<'_>, index: usize) -> Result<i128> {
    let (dtype, layout) = (view.spec.dtype(), view.spec.layout());
    assert!(index < layout.len() && dtype.size() <= 8);
    let from =
        view.pointer.wrapping_offset(index as isize * layout.strides()[0] * dtype.size() as isize);
    let mut bytes = [0; 8];
    // SAFETY: the element is in the view, which is on this stream's device, and fits in `bytes`.
    unsafe { stream.download(from, &mut bytes[..dtype.size()]) }?;
    let [narrow, _]: [u32; 2] = bytemuck::cast(bytes);
    Ok(match dtype {
        DType::U32 => narrow.into(),
        DType::I32 => narrow.cast_signed().into(),
        DType::U64 => u64::from_ne_bytes(bytes).into(),
        _ => i64::from_ne_bytes(bytes).into(),
    })
}
