//! From kernel text to a device's binary, through the cache.

mod cache;
pub(crate) mod hiprtc;
pub(crate) mod nvrtc;
pub(crate) mod rocm;
mod rtc;
mod search;

use std::path::PathBuf;
use std::sync::OnceLock;

use wootz_core::Result;

pub use cache::{CacheUsage, KernelCache, publish};
pub(crate) use rtc::open_library;
pub use search::add_compiler_folder;

use crate::target::{Architecture, Target};
use rtc::Compiler;

/// What a compiler must suit: the vendor's software that runs its binaries.
pub(crate) struct Driver {
    pub major: u32,
    /// Where its library is, if a compiler may lie beside it.
    pub folder: Option<PathBuf>,
}

/// The compiler for one target. It is looked for when the first kernel is wanted, and opened only
/// when one is missing from the cache.
pub(crate) struct Toolchain {
    target: Target,
    driver: Option<Driver>,
    cache: KernelCache,
    compiler: OnceLock<Compiler>,
}

impl Toolchain {
    pub fn new(target: &Target, driver: Option<Driver>, cache: KernelCache) -> Self {
        Self { target: target.clone(), driver, cache, compiler: OnceLock::new() }
    }

    /// A failed search is tried again next time, since the user may have installed one since.
    fn compiler(&self) -> Result<&Compiler> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
        }
        let found = match self.target.architecture {
            Architecture::Sm(_) => nvrtc::find(self.driver.as_ref().map(|driver| driver.major))?,
            Architecture::Gfx(_) => hiprtc::find(self.driver.as_ref())?,
        };
        Ok(self.compiler.get_or_init(|| found))
    }

    /// Fails, saying what is missing, unless there is a compiler that is safe to give this target.
    pub fn check(&self) -> Result<()> {
        let compiler = self.compiler()?;
        match self.target.architecture {
            Architecture::Sm(_) => Ok(()),
            Architecture::Gfx(_) => hiprtc::check_knows(compiler, &self.target),
        }
    }

    pub fn binary(&self, entry: &str, text: &str) -> Result<Vec<u8>> {
        let compiler = self.compiler()?;
        let flags = match self.target.architecture {
            Architecture::Sm(_) => nvrtc::flags(&self.target),
            Architecture::Gfx(_) => hiprtc::flags(&self.target),
        };
        self.cache.get_or_compile(&[compiler.identity(), &flags.join(" "), text], || {
            self.check()?;
            let started = std::time::Instant::now();
            let binary = compiler.compile(entry, text, &flags)?;
            tracing::info!(
                "compiled {entry} for {} in {:.2?}",
                self.target.name(),
                started.elapsed()
            );
            Ok(binary)
        })
    }
}
