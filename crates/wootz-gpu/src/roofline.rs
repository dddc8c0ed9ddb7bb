//! Measures a GPU's ceilings: its matrix core on registers, and a large copy.

use std::time::Duration;

use wootz_core::{Arithmetic, Backend, DType, Precision, Result, Roofline, Stream, Transfer};

use crate::Gpu;
use crate::kernel::Addresses;
use crate::tensor::matrix::peak;

/// Several times any L2 cache.
const COPY_BYTES: usize = 512 << 20;

pub(crate) fn measure(gpu: &Gpu, dtype: DType, precision: Precision) -> Result<Roofline> {
    let arithmetic = Arithmetic::choose(&[dtype, dtype], dtype, precision)?;
    let (recipe, operations) = peak::recipe(dtype, arithmetic, precision, gpu.target());
    let functions = gpu.functions(recipe.kernels())?;

    let stream = Stream::default();
    let (from, to) = (gpu.allocate(&stream, COPY_BYTES)?, gpu.allocate(&stream, COPY_BYTES)?);
    let copy = best_time(gpu, &stream, &mut || {
        // SAFETY: two separate buffers of this size.
        unsafe { gpu.copy(&stream, Transfer::OnDevice, from.pointer(), to.pointer(), COPY_BYTES) }
    })?;

    let addresses =
        Addresses { inputs: &[], output: to.pointer(), workspace: to.pointer(), scalars: &[] };
    // SAFETY: the kernel reads nothing, and writes one number a thread, far fewer than `to` holds.
    let multiply =
        best_time(gpu, &stream, &mut || unsafe { recipe.run(&functions, &stream, &addresses) })?;
    Ok(Roofline {
        operations_per_second: operations / multiply.as_secs_f64(),
        bytes_per_second: 2.0 * COPY_BYTES as f64 / copy.as_secs_f64(),
    })
}

/// The untimed call before each timed one keeps the device busy while the host queues it.
fn best_time(gpu: &Gpu, stream: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    (0..5).try_fold(Duration::MAX, |best, _| {
        work()?;
        Ok(best.min(gpu.time(stream, work)?))
    })
}
