//! The elements of a model's tensors, from its own bytes or from files beside it.

use std::cell::RefCell;
use std::path::{Component, Path};
use std::sync::Arc;

use prost::bytes::Bytes;
use wootz_core::invalid;

use super::data_file::DataFile;
use super::proto;
use crate::graph::Constant;
use crate::output_file::in_file;
use crate::{DType, Device, Result, Spec, Tensor};

/// Protocol buffers end here. Larger models keep their weights in other files.
const LARGEST_MODEL: u64 = i32::MAX as u64;
/// A tensor this large is left in its file until it is wanted.
const DEFERRED_BYTES: usize = 256 << 10;
/// Some models have a file for each tensor, and a process may open only so many.
const MOST_OPEN_FILES: usize = 64;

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
pub struct Source {
    pub bytes: Bytes,
    file: Option<(Arc<DataFile>, Map)>,
    external: RefCell<Vec<Arc<DataFile>>>,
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

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let file = DataFile::open(path)?;
        check_size(file.len())?;
        // SAFETY: the map lasts only while the model loads, and nobody is to write the file meanwhile.
        let map = Map(unsafe { memmap2::Mmap::map(&file.file) }.map_err(in_file(path))?.into());
        let bytes = Bytes::from_owner(map.clone());
        Ok(Self { bytes, file: Some((file.into(), map)), external: RefCell::default() })
    }

    pub fn in_memory(bytes: &[u8]) -> Result<Self> {
        check_size(bytes.len() as u64)?;
        Ok(Self { bytes: Bytes::copy_from_slice(bytes), file: None, external: RefCell::default() })
    }

    pub fn constant(&self, tensor: &proto::Tensor, dtype: DType) -> Result<Arc<Constant>> {
        let shape: Result<Vec<_>, _> =
            tensor.dims.iter().map(|&extent| usize::try_from(extent)).collect();
        let spec =
            Spec::new(dtype, &shape.map_err(|_| invalid!("its shape is {:?}", tensor.dims))?)?;
        let held = |elements| Ok(Constant::new(&tensor.name, elements, None, true));
        let copied =
            |bytes| held(Tensor::from_bytes(Device::shared_cpu()?.stream(), bytes, &spec)?);
        let (file, offset) = match &self.file {
            _ if tensor.is_external => self.external(&tensor.external, &spec)?,
            _ if tensor.raw.is_empty() => return copied(&typed_bytes(tensor, dtype)),
            // Copying from the map would leave the whole file in memory beside the weights.
            Some((file, map)) if tensor.raw.len() == spec.span_bytes() => {
                map.forget_pages();
                (file.clone(), (tensor.raw.as_ptr().addr() - self.bytes.as_ptr().addr()) as u64)
            }
            _ => return copied(&tensor.raw),
        };
        let may_stay_open = file.is_settled && self.external.borrow().len() < MOST_OPEN_FILES;
        if may_stay_open && spec.span_bytes() >= DEFERRED_BYTES {
            return Ok(Constant::deferred(&tensor.name, spec, move |spec| file.read(offset, spec)));
        }
        held(file.read(offset, &spec)?)
    }

    /// The file, and where the tensor starts in it.
    fn external(&self, entries: &[proto::Entry], spec: &Spec) -> Result<(Arc<DataFile>, u64)> {
        let entry = |key: &str| {
            entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.trim())
        };
        let number = |key: &str| {
            entry(key)
                .map(|text| text.parse::<u64>().map_err(|_| invalid!("its {key} is {text:?}")))
                .transpose()
        };
        let location = Path::new(entry("location").unwrap_or_default());
        let Some((model, _)) = &self.file else {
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
        let model = std::path::absolute(&model.path).map_err(in_file(&model.path))?;
        let (folder, real) = (model.parent().unwrap_or(&model), |path: &Path| {
            path.canonicalize().map_err(in_file(path))
        });
        let path = real(&folder.join(location))?;
        // A model hub's cache links the model and its data into one other folder.
        if !path.starts_with(real(folder)?) && path.parent() != real(&model)?.parent() {
            return Err(outside());
        }
        let (offset, size) = (number("offset")?.unwrap_or(0), spec.span_bytes() as u64);
        let file = self.opened(&path)?;
        if number("length")?.is_some_and(|length| length != size) {
            return Err(invalid!("{spec} has {size} bytes, which is not the length of its data"));
        }
        if offset.saturating_add(size) > file.len() {
            return Err(invalid!("{location:?} has no {size} bytes from {offset} on"));
        }
        Ok((file, offset))
    }

    fn opened(&self, path: &Path) -> Result<Arc<DataFile>> {
        let mut files = self.external.borrow_mut();
        if let Some(file) = files.iter().find(|file| file.path == path) {
            return Ok(file.clone());
        }
        // A file that no constant has kept is closed.
        files.retain(|file| Arc::strong_count(file) > 1);
        let file = Arc::new(DataFile::open(path)?);
        files.push(file.clone());
        Ok(file)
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
