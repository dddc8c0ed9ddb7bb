//! Hopper's warpgroup-wide tensor cores (hopper/wgmma.cuh).

use std::sync::OnceLock;

use wootz_core::DType;

use super::{Core, Effort, Family, GROUP_THREADS, Pipeline, Shape, odd_multiple, shape};
use crate::kernel::Writer;
use crate::target::{Architecture, Target};

/// The longest run of a swizzled panel.
const SPAN_BYTES: usize = 128;

const SHAPES: &[Shape] = &[
    shape(128, 64, 2, 1),
    shape(128, 128, 2, 1),
    shape(128, 256, 2, 1),
    shape(128, 192, 2, 1),
    shape(128, 96, 2, 1),
    shape(256, 128, 2, 1),
    shape(256, 96, 2, 1),
    shape(256, 64, 2, 1),
    shape(192, 192, 3, 1),
    shape(192, 128, 3, 1),
    shape(64, 64, 1, 2),
    shape(64, 128, 1, 2),
    shape(64, 256, 1, 2),
    shape(64, 384, 1, 2),
    shape(64, 512, 1, 2),
];

/// For factors that are stored as this type: f16, bf16, f32 to be cut to tf32, i8 or u8.
pub(super) fn core(stored: DType, target: &Target) -> Option<Core> {
    let sum = if stored.is_float() { DType::F32 } else { DType::I32 };
    let core = Core { family: &Wgmma, stored, sum, rate: 4096.0 / stored.size() as f64 };
    (target.architecture == Architecture::Sm(90) && target.half_matrix_rate > 0.0).then_some(core)
}

#[derive(Debug)]
struct Wgmma;

/// PTX's name for the factors' type.
fn multiplied(core: Core) -> &'static str {
    match core.stored {
        DType::F32 => "tf32",
        DType::I8 => "s8",
        other => other.name(),
    }
}

impl Family for Wgmma {
    fn name(&self, core: Core) -> String {
        format!("wgmma {}", multiplied(core))
    }

    fn shapes(&self, _: Core) -> &'static [Shape] {
        SHAPES
    }

    fn pipeline(&self) -> Pipeline {
        Pipeline::Ring
    }

    fn loader_threads(&self, _multipliers: usize) -> usize {
        GROUP_THREADS
    }

    fn product_weight(&self) -> f64 {
        0.92
    }

    fn port_contention(&self) -> f64 {
        0.0
    }

    fn span(&self, run_bytes: usize) -> usize {
        num_integer::gcd(run_bytes, SPAN_BYTES)
    }

    fn share_threads(&self, _warp_size: usize) -> usize {
        GROUP_THREADS
    }

    /// A depth-major panel's lines are one span long.
    fn step_depths(&self, core: Core) -> &'static [usize] {
        match core.stored.size() {
            1 => &[128, 64],
            2 => &[64, 32],
            _ => &[32, 16],
        }
    }

    fn slice_depth(&self, core: Core) -> usize {
        32 / core.stored.size()
    }

    fn reads_along_lines(&self, core: Core) -> bool {
        core.stored.size() == 2
    }

    fn pitch(&self, _: Core, length: usize, _depth_major: bool) -> usize {
        length
    }

    fn share_band_rows(&self, _: Core) -> usize {
        32
    }

    fn band_shares(&self, _: Shape) -> usize {
        1
    }

    fn board_pitch(&self, _: Core, length: usize) -> usize {
        odd_multiple(length, 8)
    }

    fn fragment_registers(&self, _: Core, _: [usize; 2]) -> usize {
        0
    }

    /// Each instruction reads its 64 rows and all its columns, and four warps share that.
    fn effort(&self, core: Core, [rows, columns]: [usize; 2]) -> Effort {
        let bytes = rows / 64 * (64 + columns) * core.stored.size();
        Effort {
            instructions: 4.0 / self.slice_depth(core) as f64,
            shared_cycles: bytes as f64 / 128.0 / 4.0,
        }
    }

    fn declare(&self, core: Core, writer: &mut Writer<'_>) -> &'static [&'static str] {
        writer.line(format_args!("using Sum = {};", core.sum));
        &["hopper/barriers.cuh", "hopper/wgmma.cuh"]
    }

    fn write_instruction(
        &self,
        core: Core,
        shape: Shape,
        depth_major: [bool; 2],
        writer: &mut Writer<'_>,
    ) {
        write_instruction(core, shape.share()[1], depth_major, writer)
    }
}

/// The instruction's lists of sums, by their count over 8. Writing them is a tenth of a plan's time.
static SUM_LISTS: [OnceLock<(String, String)>; 17] = [const { OnceLock::new() }; 17];

/// Defines `WOOTZ_WGMMA` for a share of this many columns.
fn write_instruction(core: Core, columns: usize, depth_major: [bool; 2], writer: &mut Writer<'_>) {
    let (count, factor, depth) = (columns / 2, multiplied(core), core.slice_depth());
    let (sum, constraint) = if core.sum == DType::F32 { ("f32", 'f') } else { ("s32", 'r') };
    let (registers, operands) = SUM_LISTS[count / 8].get_or_init(|| {
        let list =
            |item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(",");
        (list(&|index| format!("%{index}")), list(&|index| format!("WOOTZ_SUM(sums[{index}])")))
    });
    writer.line(format_args!("#define WOOTZ_SUM \"+{constraint}\""));
    // Floats take a sign for each factor, and 16-bit ones a flag for each that lies across.
    let [rows_across, columns_across] = depth_major.map(|depth_major| u8::from(!depth_major));
    let modifiers = match core.stored.size() {
        1 => String::new(),
        2 => format!(", 1, 1, {rows_across}, {columns_across}"),
        _ => ", 1, 1".into(),
    };
    let [rows, columns_descriptor, accumulate] = [count, count + 1, count + 2];
    writer.line(format_args!(
        "#define WOOTZ_WGMMA(sums, rows, columns, accumulate) asm volatile(\"{{.reg .pred more; setp.ne.b32 more, %{accumulate}, 0; \
         wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{sum}.{factor}.{factor} {{{registers}}}, %{rows}, %{columns_descriptor}, more{modifiers};}}\" \
         : {operands} : \"l\"(rows), \"l\"(columns), \"r\"(accumulate))"
    ));
}
