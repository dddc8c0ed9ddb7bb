//! A saved graph's constants, as safetensors.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use wootz_core::invalid;

use super::attributes::Attributes;
use crate::graph::{Constant, Graph};
use crate::output_file::in_file;
use crate::{DType, Result, Spec};

/// A complex number is stored as one more axis, of its two parts.
fn stored_form(spec: &Spec) -> (Dtype, Vec<usize>) {
    let dtype = match spec.dtype() {
        DType::Bool => Dtype::BOOL,
        DType::U8 => Dtype::U8,
        DType::I8 => Dtype::I8,
        DType::U16 => Dtype::U16,
        DType::I16 => Dtype::I16,
        DType::U32 => Dtype::U32,
        DType::I32 => Dtype::I32,
        DType::U64 => Dtype::U64,
        DType::I64 => Dtype::I64,
        DType::F16 => Dtype::F16,
        DType::Bf16 => Dtype::BF16,
        DType::F32 | DType::C64 => Dtype::F32,
        _ => Dtype::F64,
    };
    (dtype, spec.shape().iter().copied().chain(spec.dtype().is_complex().then_some(2)).collect())
}

/// The entries of the graph's constants, and their file; none if there are none.
pub(super) fn store(graph: &Graph) -> Result<(Vec<Attributes>, Vec<u8>)> {
    // The format keeps this name for itself.
    let (mut names, mut entries, mut tensors) =
        (FxHashSet::from_iter(["__metadata__".to_owned()]), Vec::new(), Vec::new());
    for (value, constant) in graph.constants() {
        let mut name = constant.name.clone();
        while !names.insert(name.clone()) {
            name = format!("{name}#{}", value.index);
        }
        entries.push(super::described(&name, value, Some(&constant.spec)));
        tensors.push((name, constant.original()?));
    }
    if entries.is_empty() {
        return Ok(Default::default());
    }
    let views = tensors.iter().map(|(name, tensor)| {
        let (dtype, shape) = stored_form(tensor.spec());
        Ok((name, TensorView::new(dtype, shape, tensor.host_bytes())?))
    });
    let bytes =
        views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
    Ok((entries, bytes.map_err(|error| invalid!("the constants cannot be saved: {error}"))?))
}

pub(super) fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

pub(super) fn read(path: &Path, expected_hash: Option<String>) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).map_err(in_file(path))?;
    if expected_hash.is_some_and(|expected| !expected.eq_ignore_ascii_case(&hash(&bytes))) {
        let path = path.display();
        return Err(invalid!(
            "{path} is not the file that was saved with it; to use other weights, remove the key \"weights_hash\""
        ));
    }
    Ok(bytes)
}

pub(super) fn parse(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    SafeTensors::deserialize(bytes)
        .map_err(|error| invalid!("its weights are not readable safetensors: {error}"))
}

pub(super) fn constant(
    tensors: &SafeTensors<'_>,
    name: &str,
    spec: &Spec,
) -> Result<Arc<Constant>> {
    let tensor = tensors.tensor(name).map_err(|_| invalid!("the weights have no such tensor"))?;
    if (tensor.dtype(), tensor.shape().to_vec()) != stored_form(spec) {
        return Err(invalid!(
            "the weights have it as {} {:?}, not {} {:?}",
            tensor.dtype(),
            tensor.shape(),
            spec.dtype(),
            spec.shape()
        ));
    }
    Constant::from_bytes(name, tensor.data(), spec)
}
