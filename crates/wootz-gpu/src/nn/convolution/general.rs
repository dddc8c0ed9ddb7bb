//! The kernel that takes every convolution (nn/convolution/general.cuh).

use wootz_core::Result;
use wootz_core::nn::{Direction, Role, Window};
use wootz_core::tensor::{Mode, nearness};

use super::tensors::{LEADING_AXES, Loop, Tensors};
use super::{Queued, Recipe, too_large};
use crate::kernel::{Access, Grid, Writer};
use crate::plan;

const THREADS: usize = 256;
const SPATIAL_AXES: usize = 3;

pub(super) fn launch(recipe: &Recipe<'_>, tensors: &Tensors<'_>) -> Result<Vec<Queued>> {
    let [first, second, output] = tensors.each();
    let [groups, rows, columns, (summed, summed_axes)] = tensors.leading();
    let zeros = [Role::XZero, Role::WZero].map(|role| recipe.problem.find_input(role));

    let leading = [groups, rows, columns].map(|(one, axes)| {
        let mut mode = tensors.mode(one, axes);
        for (factor, zero) in zeros.iter().enumerate().filter(|&(factor, _)| one.steps[factor] != 0)
        {
            zero.inspect(|&(index, zero)| mode.inputs[index] = zero.stride(axes[factor]));
        }
        (None, mode)
    });
    let spatial = (0..tensors.windows.len()).map(|axis| {
        let outputs = Loop { extent: tensors.sizes(axis)[2], steps: [0, 0, 1] };
        (Some(axis), tensors.mode(outputs, [LEADING_AXES + axis; 3]))
    });
    let mut kept = Vec::from_iter(leading.into_iter().chain(spatial));
    kept.sort_by_key(|(_, mode)| nearness(mode.output));

    let channels = tensors.mode(summed, summed_axes);
    let mut settings = vec![channels.extent as isize, channels.inputs[0], channels.inputs[1]];
    for (axis, &Window { stride, dilation, before }) in tensors.windows.iter().enumerate() {
        let (stride, dilation) = (stride as isize, dilation as isize);
        let faster = kept.iter().take_while(|(other, _)| *other != Some(axis));
        settings.push(faster.map(|(_, mode)| mode.extent as isize).product());
        settings.extend(tensors.sizes(axis).map(|size| size as isize));
        settings.extend([first, second].map(|factor| factor.stride(LEADING_AXES + axis)));
        settings.extend(match tensors.direction {
            Direction::Forward => [stride, dilation, -before, 1],
            Direction::Data => [1, -dilation, before, stride],
            Direction::Weights => [dilation, stride, -before, 1],
        });
    }
    for _ in tensors.windows.len()..SPATIAL_AXES {
        settings.extend([1, 1, 1, 1, 0, 0, 0, 0, 0, 1]);
    }

    let operands = tensors.operands(0);
    let mut writer = Writer::new(&operands);
    let zero = |factor: usize| zeros[factor].map_or(0, |(index, _)| index);
    writer
        .open("Config", &[("THREADS", THREADS), ("FIRST_ZERO", zero(0)), ("SECOND_ZERO", zero(1))]);
    writer.close();
    let sum = if first.dtype.is_integral() { "i32" } else { "f64" };
    let [first, second] = [first, second].map(|factor| Writer::type_name(factor.dtype));
    writer
        .line(format_args!("using First = {first};\nusing Second = {second};\nusing Sum = {sum};"));
    writer.expression("Epilogue", &tensors.epilogue, 1, |_| Access::Strided);

    let blocks = output.layout.len().div_ceil(THREADS);
    if blocks > recipe.target.max_blocks(THREADS) {
        return Err(too_large(recipe));
    }
    let kept: Vec<Mode> = kept.into_iter().map(|(_, mode)| mode).collect();
    let settings = Vec::from_iter(settings.into_iter().map(isize::cast_unsigned));
    let grid = Grid { blocks, axes: &[&kept], settings: &settings };
    let launch =
        writer.finish("wootz_convolve", vec!["nn/convolution/general.cuh"], THREADS, 0, &grid);
    Ok(vec![tensors.queued(plan::Recipe {
        launches: vec![launch],
        workspace: 0,
        name: "a thread for each sum".into(),
    })])
}
