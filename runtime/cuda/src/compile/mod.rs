//! From CUDA C to an image that a GPU loads, through a cache on disk.

mod cache;
mod nvrtc;

use std::sync::{LazyLock, OnceLock};

use opsmith_core::Result;

use self::cache::{Cache, Key};
pub use self::nvrtc::Nvrtc;
use crate::libraries::Paths;
use crate::source::{Module, OPTIONS};

/// The compiler and the cache of the process.
#[derive(Debug)]
pub(crate) struct Compiler {
    nvrtc: Nvrtc,
}

static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| Cache::at(Paths::get().cache.clone()));

/// Where an image came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Cache,
    Compiler,
}

impl Compiler {
    /// `major` is the newest CUDA that the driver runs.
    pub fn get(major: u32) -> Result<&'static Self> {
        static COMPILER: OnceLock<Result<Compiler>> = OnceLock::new();
        COMPILER.get_or_init(|| Ok(Self { nvrtc: Nvrtc::find(major)? })).as_ref().map_err(Clone::clone)
    }

    /// The module's image. With `Origin::Compiler`, what the cache has is replaced.
    pub fn image(&self, module: &Module, architecture: u32, from: Origin) -> Result<(Vec<u8>, Origin)> {
        let (target, version) = (self.nvrtc.target(architecture)?, self.nvrtc.to_string());
        let key = Key::of([module.text(), &target, &version].into_iter().chain(OPTIONS.iter().copied()));
        if let Some(image) =
            CACHE.as_ref().filter(|_| from == Origin::Cache).and_then(|cache| cache.read(&key))
        {
            return Ok((image, Origin::Cache));
        }
        let image = self.nvrtc.compile(module.name(), module.text(), architecture)?;
        if let Some(Err(cause)) = CACHE.as_ref().map(|cache| cache.write(&key, &image)) {
            tracing::debug!(target: crate::LOG_TARGET, "`{}` is not cached: {cause}", module.name());
        }
        Ok((image, Origin::Compiler))
    }
}
