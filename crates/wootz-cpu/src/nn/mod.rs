//! Neural-network primitives on the host.

mod attention;
mod convolution;
mod ctc;
mod dropout;
mod layer;
mod lookup;
mod nest;
mod normalize;
mod softmax;
mod spatial;
#[cfg(test)]
mod tests;
mod view;
mod wide;

use wootz_core::nn::{NnProblem, PoolKind, Primitive, Sampling};
use wootz_core::{Arithmetic, DType, Executable, PlanOptions, Result};

use self::layer::Layer;
use self::spatial::{Blend, Maximum, MaximumGradient, Nearest, PixelMaximum, Sweep};
use self::wide::Float;
use crate::backend::Machine;

pub(crate) fn plan(
    machine: &Machine,
    problem: &NnProblem,
    _options: &PlanOptions,
) -> Result<Box<dyn Executable>> {
    match problem.primitive() {
        Primitive::Convolution(options) => Ok(convolution::plan(machine, problem, options)),
        _ => layer::plan(machine, problem, &|| match problem.arithmetic() {
            Arithmetic::F64 => choose::<f64>(machine, problem),
            _ => choose::<f32>(machine, problem),
        }),
    }
}

fn choose<T: Float>(machine: &Machine, problem: &NnProblem) -> Result<Box<dyn Layer>> {
    Ok(match *problem.primitive() {
        Primitive::Convolution(_) => unreachable!("a convolution has a plan of its own"),
        Primitive::Attention(options) => {
            match attention::FewQueries::<T>::new(machine, problem, options) {
                Some(few) => Box::new(few),
                None => Box::new(attention::Forward::<T>::new(machine, problem, options)),
            }
        }
        Primitive::AttentionGradient(options) => {
            Box::new(attention::Backward::<T>::new(machine, problem, options))
        }
        Primitive::Normalize(options) | Primitive::NormalizeGradient(options) => {
            normalize::plan::<T>(machine, problem, options)
        }
        Primitive::Softmax { axis, log } | Primitive::SoftmaxGradient { axis, log } => {
            Box::new(softmax::Softmax::<T>::new(machine, problem, axis, log))
        }
        Primitive::CrossEntropy | Primitive::CrossEntropyGradient => {
            Box::new(softmax::CrossEntropy::<T>::new(machine, problem))
        }
        Primitive::Pool(ref pool) | Primitive::PoolGradient(ref pool)
            if pool.kind == PoolKind::Max && PixelMaximum::<T>::suits(problem) =>
        {
            Box::new(PixelMaximum::<T>::new(Sweep::pool(machine, problem, pool)?, problem))
        }
        Primitive::Pool(ref pool) if pool.kind == PoolKind::Max => {
            match problem.inputs()[0].dtype {
                dtype if dtype.is_float() => Box::new(Maximum::<T>::new(machine, problem, pool)?),
                DType::I8 | DType::I16 | DType::I32 | DType::I64 => {
                    Box::new(Maximum::<i64>::new(machine, problem, pool)?)
                }
                _ => Box::new(Maximum::<u64>::new(machine, problem, pool)?),
            }
        }
        Primitive::PoolGradient(ref pool) if pool.kind == PoolKind::Max => {
            Box::new(MaximumGradient::<T>::new(machine, problem))
        }
        Primitive::Pool(ref pool) | Primitive::PoolGradient(ref pool) => {
            Box::new(Blend(Sweep::<T>::pool(machine, problem, pool)?))
        }
        Primitive::Resample(ref options)
            if matches!(options.sampling, Sampling::Floor | Sampling::Nearest) =>
        {
            Box::new(Nearest::<T>::new(problem, options)?)
        }
        Primitive::Resample(ref options) | Primitive::ResampleGradient(ref options) => {
            Box::new(Blend(Sweep::<T>::resample(machine, problem, options)?))
        }
        Primitive::Dropout => Box::new(dropout::Dropout::<T>::new(machine, problem)),
        Primitive::Embedding => Box::new(lookup::Embedding),
        Primitive::EmbeddingGradient { padding } => {
            Box::new(lookup::EmbeddingGradient::<T>::new(problem, padding))
        }
        Primitive::Pick | Primitive::PickGradient => Box::new(lookup::Pick),
        Primitive::Ctc { blank } => Box::new(ctc::Ctc { blank }),
    })
}
