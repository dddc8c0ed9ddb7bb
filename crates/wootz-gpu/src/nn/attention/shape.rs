//! The tiles of the tensor-core kernels (nn/attention/fragments.cuh).

use std::fmt;

use wootz_core::DType;
use wootz_core::nn::Role;

use super::job::{Job, Pass};
use crate::steps::call::Call;
use crate::target::{Architecture, Target};

/// The lines of a group of warps, and the features of one part of a sheet.
pub(super) const SIDE: usize = 64;
/// For the barriers, and for rounding up to a sheet's alignment.
const SPARE_BYTES: usize = 1024;
/// What comes with each query that passes a tile of keys.
const ORIGINS_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The lines of a tile.
    pub own: usize,
    /// The other side's lines in a stage.
    pub step: usize,
    stages: usize,
    pub shared_bytes: usize,
}

/// What a head lacks of these is filled with zeros.
pub(super) fn padded_widths(job: &Job<'_>) -> [usize; 2] {
    [job.width, job.value_width].map(|width| width.max(1).next_multiple_of(SIDE))
}

impl Shape {
    /// Those of these tiles and steps that have room for two stages; none if tensor cores cannot serve.
    pub fn fitting(
        choices: &[(usize, usize)],
        most_stages: usize,
        job: &Job<'_>,
        pass: Pass,
        target: &Target,
    ) -> Vec<Self> {
        let [width, value_width] = padded_widths(job);
        let own_width = if pass == Pass::Forward { width } else { width + value_width };
        let shape = |&(own, step): &(usize, usize)| {
            let fixed = 2 * own * own_width + SPARE_BYTES;
            let origins = if pass == Pass::Keys { ORIGINS_BYTES } else { 0 };
            let stage = step * (2 * (width + value_width) + origins);
            let stages = (target.shared_per_block.saturating_sub(fixed) / stage).min(most_stages);
            Self { own, step, stages, shared_bytes: fixed + stages * stage }
        };
        let suits = matches!(target.architecture, Architecture::Sm(_))
            && target.half_matrix_rate > 0.0
            && matches!(job.element, DType::F16 | DType::Bf16)
            && job.is_narrow();
        let fits =
            |shape: &Self| suits && shape.stages >= 2 && shape.all_tiles(job, pass) < 1 << 30;
        choices.iter().map(shape).filter(fits).collect()
    }

    /// Those that multiply: a warp for each 16 lines.
    pub fn threads(self) -> usize {
        2 * self.own
    }

    /// In one head.
    fn tiles(self, job: &Job<'_>, pass: Pass) -> usize {
        job.own_side(pass)[1].div_ceil(self.own)
    }

    pub fn all_tiles(self, job: &Job<'_>, pass: Pass) -> usize {
        job.batch * job.own_side(pass)[0] * self.tiles(job, pass)
    }

    /// As [`Job::describe`], with the tiles too.
    pub fn describe(self, job: &Job<'_>, pass: Pass, call: Call, roles: &[Role]) -> Call {
        let [width, value_width] = padded_widths(job);
        job.describe(call, Some(pass), roles)
            .shared_bytes(self.shared_bytes)
            .constant("OWN", self.own)
            .constant("STEP", self.step)
            .constant("STAGES", self.stages)
            .constant("WIDTH", width)
            .constant("VALUE_WIDTH", value_width)
            .number("own_heads", job.own_side(pass)[0])
            .number("tiles", self.tiles(job, pass))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}, {} stages", self.own, self.step, self.stages)
    }
}
