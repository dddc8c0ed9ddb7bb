//! The kernels for Hopper's tensor cores (nn/attention/hopper.cuh).

use wootz_core::DType;
use wootz_core::nn::Role;

use super::job::{Job, Pass, field, has_aligned_lines};
use super::shape::{SIDE, Shape, padded_widths};
use crate::kernel::{Base, Slot, TensorMap};
use crate::nn::Recipe;
use crate::steps::call::Call;
use crate::steps::place::Address;
use crate::target::{Architecture, Target};

const LOADER_THREADS: usize = 128;
const MOST_STAGES: usize = 4;
/// What a step costs beyond its lines, in lines.
const STEP_OVERHEAD: usize = 24;

/// The best first, and none if TMA cannot read the operands.
pub(super) fn shapes(job: &Job<'_>, pass: Pass, target: &Target) -> Vec<Shape> {
    let suits = target.architecture == Architecture::Sm(90)
        && pass.inputs().iter().all(|&role| Mapped::new(job, role, SIDE).is_some());
    let [width, value_width] = padded_widths(job);
    // Registers decide: a thread has half a row of the results and of a step's scores.
    let shapes: &[_] = match (pass, width.max(value_width), job.is_plain()) {
        _ if !suits => &[],
        (Pass::Forward, ..=64, true) => &[(192, 128), (128, 128)],
        (Pass::Forward, ..=128, true) if job.options.causal.is_none() => &[(128, 128), (128, 176)],
        (Pass::Forward, ..=128, _) => &[(128, 128), (128, 64)],
        (Pass::Forward, ..=256, _) => &[(128, 64)],
        (Pass::Queries, ..=128, true) => &[(128, 128), (128, 64)],
        (Pass::Keys, ..=64, true) => &[(128, 96), (128, 64)],
        (Pass::Queries | Pass::Keys, ..=128, _) => &[(128, 64)],
        _ => &[],
    };
    let mut shapes = Shape::fitting(shapes, MOST_STAGES, job, pass, target);
    let others = if pass == Pass::Keys { job.queries } else { job.keys };
    shapes.sort_by_key(|shape| {
        let waves = shape.all_tiles(job, pass).div_ceil(target.multiprocessors);
        let steps = others.div_ceil(shape.step) * (shape.step + STEP_OVERHEAD);
        // A third warpgroup hides more of the exponentials, so it costs less than the first two.
        waves * steps * (shape.own + 16)
    });
    shapes
}

/// An operand as TMA reads it. Batches and heads share the map's third mode.
struct Mapped {
    map: TensorMap,
    address: Address,
    /// How far a batch and a head move along that mode.
    layers: [usize; 2],
}

impl Mapped {
    fn new(job: &Job<'_>, role: Role, box_lines: usize) -> Option<Self> {
        let (address, operand) = job.find(role)?;
        let (shape, dtype) = (operand.shape(), operand.dtype);
        let bytes =
            |axis| usize::try_from(operand.stride(axis)).ok().map(|stride| stride * dtype.size());
        let (batch, head, line) =
            (bytes(0)?, bytes(1)?, if shape[2] == 1 { 16 } else { bytes(2)? });
        let layer = num_integer::gcd(batch, head).max(16);
        let layers = [batch / layer, head / layer];
        if operand.layout.is_empty() || !has_aligned_lines(operand, 16) || line == 0 {
            return None;
        }
        let last_layer = (shape[0] - 1) * layers[0] + (shape[1] - 1) * layers[1];
        let map = TensorMap {
            traversal: None,
            // Only its type is read.
            slot: Slot { dtype, alignment: 16, base: Base::Workspace, offset: 0 },
            extents: [shape[3], shape[2], last_layer + 1].map(|extent| extent as u64),
            strides: [line as u64, layer as u64],
            sides: [SIDE as u32, box_lines as u32],
        };
        (last_layer < 1 << 31 && line.max(layer) < 1 << 40).then_some(Self { map, address, layers })
    }
}

pub(super) fn add_steps(recipe: &mut Recipe<'_>, job: &Job<'_>, pass: Pass, shape: Shape) {
    let (own, step, threads) = (shape.own, shape.step, shape.threads() + LOADER_THREADS);
    recipe.note(format!("{}wgmma {shape}", pass.prefix()));

    let mut call = match pass {
        Pass::Forward => {
            Call::new("wootz_attention_hopper", "nn/attention/hopper_forward.cuh", threads)
        }
        _ => Call::new(
            "wootz_attention_gradient_hopper",
            "nn/attention/hopper_gradient.cuh",
            threads,
        ),
    };
    let mut layers = Vec::new();
    for &role in pass.inputs() {
        let is_own = matches!(role, Role::K | Role::V) == (pass == Pass::Keys);
        let mapped =
            Mapped::new(job, role, if is_own { own } else { step }).expect("it has a shape");
        call = call.tensor_map(&format!("{}_map", field(role)), mapped.map, mapped.address);
        layers.push((format!("{}_layers", field(role)), mapped.layers));
    }
    let call = layers.iter().fold(call, |call, (name, steps)| call.numbers(name, steps));

    let (all_tiles, blocks) = (shape.all_tiles(job, pass), recipe.target.multiprocessors);
    let run = if job.options.causal.is_some() && all_tiles > blocks { 2 } else { 1 };
    let [width, value_width] = padded_widths(job);
    let call = shape
        .describe(job, pass, call, pass.outputs())
        .code("#include \"hopper/tensor_copy.cuh\"\n#if !defined(WOOTZ_EMULATOR)")
        .code(instruction(job.element, step, false))
        .code(instruction(job.element, value_width, true))
        .code(if width == value_width {
            String::new()
        } else {
            instruction(job.element, width, true)
        })
        .code("#endif")
        .flag("SUMS_FACTORS", true)
        .flag("SUMS_VALUES", pass == Pass::Keys)
        .number("all_tiles", all_tiles)
        .number("run", run);
    recipe.launch(call, all_tiles.div_ceil(run).min(blocks));
}

/// An overload of `wgmma`. Its rows are in shared memory, or else are `weights` in registers, and
/// it then reads its columns across.
fn instruction(element: DType, columns: usize, weights: bool) -> String {
    let count = columns / 2;
    let list = |item: fn(usize) -> String| Vec::from_iter((0..count).map(item)).join(",");
    let (sums, bound) =
        (list(|index| format!("%{index}")), list(|index| format!("\"+f\"(sums[{index}])")));
    let [a, b, c, d, e, f] = std::array::from_fn(|index| count + index);
    let (parameters, more, operands, inputs) = if weights {
        (
            "const u32* rows, u64 columns",
            f,
            format!("{{%{a}, %{b}, %{c}, %{d}}}, %{e}, more, 1, 1, 1"),
            r#""r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "l"(columns), "r"(1)"#,
        )
    } else {
        (
            "u64 rows, u64 columns, int more",
            c,
            format!("%{a}, %{b}, more, 1, 1, 0, 0"),
            r#""l"(rows), "l"(columns), "r"(more)"#,
        )
    };
    format!(
        "WOOTZ_FN void wgmma(f32 (&sums)[{count}], {parameters}) {{ asm volatile(\"{{.reg .pred more; setp.ne.b32 more, %{more}, 0; \
         wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.{element}.{element} {{{sums}}}, {operands};}}\" : {bound} : {inputs}); }}"
    )
}
