//! Runs CUDA C on the host, for tests: g++ compiles it, and each thread of a block is a fiber.
//!
//! This is no GPU. It shows that the source, the grid and the arguments agree, and that barriers and shuffles
//! are where they must be. It says nothing of speed, and its maths library is the host's.
#![expect(unsafe_code)]

mod cache;
mod text;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex, PoisonError};

pub use cache::precompile;
pub use text::{batches, concatenate};

/// One compiled source.
#[derive(Debug)]
pub struct Library {
    /// Each kernel's launcher, and the most threads that its blocks may have.
    entries: BTreeMap<String, (Launcher, u32)>,
    _loaded: libloading::Library,
}

/// `shim::Launch`.
#[repr(C)]
struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: *const u8,
    size: usize,
}

type Launcher = unsafe extern "C" fn(&Launch) -> *const c_char;

impl Library {
    /// Compiles `source`, unless this process or an earlier one has. The error is the compiler's message.
    ///
    /// What is compiled is kept in the folder `OPSMITH_SHIM_CACHE`, or else beside the test's executable.
    pub fn compile(source: &str) -> Result<Arc<Self>, String> {
        static LOADED: Mutex<BTreeMap<u64, Arc<Library>>> = Mutex::new(BTreeMap::new());
        let (key, loaded) = (cache::key(source), || LOADED.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(library) = loaded().get(&key) {
            return Ok(Arc::clone(library));
        }
        let path = cache::library(source)?;
        // SAFETY: g++ has made the file from the source, with a launcher of this type for each kernel.
        let library = unsafe {
            let file = libloading::Library::new(path).map_err(|error| format!("{error:?}"))?;
            let entries = text::entries(source).map(|(name, bound)| {
                let launcher =
                    file.get::<Launcher>(text::launcher(key, name)).map_err(|error| format!("{error:?}"))?;
                Ok((name.to_owned(), (*launcher, bound)))
            });
            Self { entries: entries.collect::<Result<_, String>>()?, _loaded: file }
        };
        Ok(Arc::clone(loaded().entry(key).or_insert(Arc::new(library))))
    }

    /// Whether the source has a `__global__` function of this name.
    pub fn has_entry(&self, entry: &str) -> bool {
        self.entries.contains_key(entry)
    }

    /// Runs a kernel to its end. Launches from several threads take turns.
    ///
    /// It fails where a GPU would refuse the launch, hang at a shuffle, or trap on a misaligned access.
    ///
    /// # Safety
    /// The addresses among `arguments` are of host memory that the kernel may use as it does.
    pub unsafe fn launch(
        &self,
        entry: &str,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        arguments: &[u8],
    ) -> Result<(), String> {
        let &(launcher, bound) =
            self.entries.get(entry).ok_or_else(|| format!("there is no kernel `{entry}`"))?;
        if grid.contains(&0) || block.iter().map(|&along| u64::from(along)).product::<u64>() > bound.into() {
            return Err(format!(
                "`{entry}` cannot run as {grid:?} blocks of {block:?}; its bound is {bound}"
            ));
        }
        let launch =
            Launch { grid, block, shared_bytes, arguments: arguments.as_ptr(), size: arguments.len() };
        // SAFETY: the caller's promise, and a failure is a static text.
        unsafe {
            let failure = launcher(&launch);
            if failure.is_null() {
                Ok(())
            } else {
                Err(format!("in `{entry}`, {}", CStr::from_ptr(failure).to_string_lossy()))
            }
        }
    }
}
