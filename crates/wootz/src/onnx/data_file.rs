//! A file that holds a model's weights, kept open so that each is read only when it is packed.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use positioned_io::ReadAt;
use wootz_core::invalid;

use crate::output_file::in_file;
use crate::{Device, Result, Spec, Tensor};

/// The coarsest step of a file system's clock.
const TICK: Duration = Duration::from_secs(2);

pub struct DataFile {
    pub file: File,
    pub path: PathBuf,
    opened: Metadata,
    /// Whether a later write is sure to show in its time of change.
    pub is_settled: bool,
}

impl DataFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for its writer.
        if !std::fs::metadata(path).map_err(in_file(path))?.is_file() {
            return Err(invalid!("{path:?} is not a regular file"));
        }
        let file = File::open(path).map_err(in_file(path))?;
        let opened = file.metadata().map_err(in_file(path))?;
        let age = opened.modified().ok().and_then(|time| time.elapsed().ok());
        Ok(Self { file, path: path.into(), opened, is_settled: age.is_some_and(|age| age > TICK) })
    }

    pub fn len(&self) -> u64 {
        self.opened.len()
    }

    /// Leaves the file's position alone, which a forked process would share.
    pub fn read(&self, offset: u64, spec: &Spec) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(Device::shared_cpu()?.stream(), spec)?;
        // SAFETY: the tensor is borrowed whole, and is that many initialised bytes on the host.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(tensor.view_mut().as_mut_ptr(), spec.span_bytes())
        };
        let outcome = self.file.read_exact_at(offset, bytes);
        let now = self.file.metadata().map_err(in_file(&self.path))?;
        if (now.len(), now.modified().ok()) != (self.len(), self.opened.modified().ok()) {
            return Err(invalid!(
                "{:?} was written to after the model was loaded from it; load the model again",
                self.path
            ));
        }
        outcome.map_err(in_file(&self.path))?;
        Ok(tensor)
    }
}
