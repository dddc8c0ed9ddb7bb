//! The elements of a model's tensors, from its own bytes or from files beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::sync::Arc;

use prost::bytes::Bytes;
use wootz_core::invalid;

use super::proto;
use crate::graph::Constant;
use crate::output_file::in_file;
use crate::{DType, Device, Result, Spec, Tensor};

/// Protocol buffers end here. Larger models keep their weights in other files.
const LARGEST_MODEL: u64 = i32::MAX as u64;

/// The type with this number, or else its name.
pub fn dtype(number: i64) -> Result<DType, String> {
    const OTHERS: [&str; 12] = [
        "FLOAT8E4M3FN",
        "FLOAT8E4M3FNUZ",
        "FLOAT8E5M2",
        "FLOAT8E5M2FNUZ",
        "UINT4",
        "INT4",
        "FLOAT4E2M1",
        "FLOAT8E8M0",
        "UINT2",
        "INT2",
        "FLOAT6E2M3",
        "FLOAT6E3M2",
    ];
    use DType::*;
    match number {
        1..=7 => Ok([F32, U8, I8, U16, I16, I32, I64][number as usize - 1]),
        8 => Err("the type STRING".into()),
        9..=16 => Ok([Bool, F16, F64, U32, U64, C64, C128, Bf16][number as usize - 9]),
        17..=28 => Err(format!("the type {}", OTHERS[number as usize - 17])),
        _ => Err(format!("the type with the number {number}")),
    }
}

/// A model's bytes, and the file that they are mapped from if they are.
pub struct Source<'a> {
    pub bytes: Bytes,
    file: Option<(File, &'a Path, Map)>,
}

#[derive(Clone)]
struct Map(Arc<memmap2::Mmap>);

impl AsRef<[u8]> for Map {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Map {
    /// Reading a tensor's header may map megabytes around it, which then count as the process's.
    fn forget_pages(&self) {
        #[cfg(unix)]
        // SAFETY: the map is of a file, and is only read, so the same bytes come back when needed.
        let _ = unsafe { self.0.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

impl<'a> Source<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = File::open(path).map_err(in_file(path))?;
        let metadata = file.metadata().map_err(in_file(path))?;
        if !metadata.is_file() {
            return Err(invalid!("it is not a regular file"));
        }
        check_size(metadata.len())?;
        // SAFETY: the map lasts only while the model loads, and nobody is to write the file meanwhile.
        let map = Map(unsafe { memmap2::Mmap::map(&file) }.map_err(in_file(path))?.into());
        Ok(Self { bytes: Bytes::from_owner(map.clone()), file: Some((file, path, map)) })
    }

    pub fn in_memory(bytes: &[u8]) -> Result<Self> {
        check_size(bytes.len() as u64)?;
        Ok(Self { bytes: Bytes::copy_from_slice(bytes), file: None })
    }

    pub fn constant(&self, tensor: &proto::Tensor, dtype: DType) -> Result<Arc<Constant>> {
        let shape: Result<Vec<_>, _> =
            tensor.dims.iter().map(|&extent| usize::try_from(extent)).collect();
        let spec =
            Spec::new(dtype, &shape.map_err(|_| invalid!("its shape is {:?}", tensor.dims))?)?;
        let stream = Device::shared_cpu()?.stream();
        let elements = match &self.file {
            _ if tensor.is_external => self.external(&tensor.external, &spec)?,
            _ if tensor.raw.is_empty() => {
                Tensor::from_bytes(stream, &typed_bytes(tensor, dtype), &spec)?
            }
            // Copying from the map would leave the whole file in memory beside the weights.
            Some((file, path, map)) if tensor.raw.len() == spec.span_bytes() => {
                map.forget_pages();
                let offset = tensor.raw.as_ptr().addr() - self.bytes.as_ptr().addr();
                read(file, path, offset as u64, &spec)?
            }
            _ => Tensor::from_bytes(stream, &tensor.raw, &spec)?,
        };
        Ok(Constant::new(&tensor.name, elements, None, true))
    }

    fn external(&self, entries: &[proto::Entry], spec: &Spec) -> Result<Tensor> {
        let entry = |key: &str| {
            entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.trim())
        };
        let number = |key: &str| {
            entry(key)
                .map(|text| text.parse::<u64>().map_err(|_| invalid!("its {key} is {text:?}")))
                .transpose()
        };
        let location = Path::new(entry("location").unwrap_or_default());
        let Some((_, model, _)) = self.file else {
            return Err(invalid!(
                "its data are in the file {location:?}, so the model must be loaded from its path"
            ));
        };
        let outside =
            || invalid!("its data are in {location:?}, which is outside the model's folder");
        if !location
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(outside());
        }
        let model = std::path::absolute(model).map_err(in_file(model))?;
        let (folder, real) = (model.parent().unwrap_or(&model), |path: &Path| {
            path.canonicalize().map_err(in_file(path))
        });
        let path = real(&folder.join(location))?;
        // A model hub's cache links the model and its data into one other folder.
        if !path.starts_with(real(folder)?) && path.parent() != real(&model)?.parent() {
            return Err(outside());
        }
        let (offset, size) = (number("offset")?.unwrap_or(0), spec.span_bytes() as u64);
        let metadata = std::fs::metadata(&path).map_err(in_file(&path))?;
        if number("length")?.is_some_and(|length| length != size) {
            return Err(invalid!("{spec} has {size} bytes, which is not the length of its data"));
        }
        if !metadata.is_file() || offset.saturating_add(size) > metadata.len() {
            return Err(invalid!("{location:?} has no {size} bytes from {offset} on"));
        }
        read(&File::open(&path).map_err(in_file(&path))?, &path, offset, spec)
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > LARGEST_MODEL {
        return Err(invalid!(
            "it has {bytes} bytes, and ONNX allows {LARGEST_MODEL} without external data"
        ));
    }
    Ok(())
}

fn read(mut file: &File, path: &Path, offset: u64, spec: &Spec) -> Result<Tensor> {
    let mut tensor = Tensor::zeros(Device::shared_cpu()?.stream(), spec)?;
    // SAFETY: the tensor is borrowed whole, and is that many initialised bytes on the host.
    let bytes = unsafe {
        std::slice::from_raw_parts_mut(tensor.view_mut().as_mut_ptr(), spec.span_bytes())
    };
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(bytes))
        .map_err(in_file(path))?;
    Ok(tensor)
}

/// Types narrower than their field are in its low bytes.
fn typed_bytes(tensor: &proto::Tensor, dtype: DType) -> Vec<u8> {
    let (field, width): (&[u8], _) = match dtype {
        DType::F32 | DType::C64 => return bytemuck::cast_slice(&tensor.floats).into(),
        DType::F64 | DType::C128 => return bytemuck::cast_slice(&tensor.doubles).into(),
        DType::I64 => return bytemuck::cast_slice(&tensor.integers).into(),
        DType::U32 | DType::U64 => (bytemuck::cast_slice(&tensor.unsigned), 8),
        _ => (bytemuck::cast_slice(&tensor.narrow_integers), 4),
    };
    field.chunks(width).flat_map(|entry| &entry[..dtype.size()]).copied().collect()
}
