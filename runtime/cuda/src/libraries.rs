//! Finding and loading NVIDIA's libraries.
#![expect(unsafe_code)]

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fmt};

use opsmith_core::Result;

use crate::error;

/// Where the backend's files are. Each field that is `None` comes from its variable, or is searched for.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The driver, or `OPSMITH_CUDA_LIB`. Only the forwarders read it.
    pub driver: Option<PathBuf>,
    /// NVRTC, or `OPSMITH_NVRTC_LIB`.
    pub nvrtc: Option<PathBuf>,
    /// cuBLAS, or `OPSMITH_CUBLAS_LIB`.
    pub cublas: Option<PathBuf>,
    /// The folder of compiled kernels, or `OPSMITH_CUDA_CACHE`. An empty path turns the cache off.
    pub cache: Option<PathBuf>,
}

static PATHS: OnceLock<Paths> = OnceLock::new();

impl Paths {
    /// Makes these the paths of the process.
    ///
    /// # Errors
    /// If paths have been installed, or a GPU has been looked for.
    ///
    /// # Safety
    /// Each file is the library that its field names. It is loaded, and its functions are called.
    pub unsafe fn install(self) -> Result<()> {
        PATHS.set(self.or_variables()).map_err(|_| {
            error!(
                Argument,
                "the CUDA paths are in use already; install them once, before anything asks for a GPU"
            )
        })
    }

    pub(crate) fn get() -> &'static Self {
        PATHS.get_or_init(|| Self::default().or_variables())
    }

    fn or_variables(self) -> Self {
        let file = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self {
            driver: self.driver.or_else(|| file("OPSMITH_CUDA_LIB")),
            nvrtc: self.nvrtc.or_else(|| file("OPSMITH_NVRTC_LIB")),
            cublas: self.cublas.or_else(|| file("OPSMITH_CUBLAS_LIB")),
            cache: self.cache.or_else(|| env::var_os("OPSMITH_CUDA_CACHE").map(PathBuf::from)),
        }
    }
}

/// The files that a toolkit library may be, best first. `major` is the newest CUDA that the driver runs.
pub(crate) fn toolkit_files(given: Option<&PathBuf>, stem: &str, major: u32) -> Vec<PathBuf> {
    /// No older toolkit has every function in use.
    const OLDEST: u32 = 12;

    if let Some(given) = given {
        return vec![given.clone()];
    }
    let homes =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).filter(|home| !home.is_empty());
    let homes =
        homes.chain([OsString::from("/usr/local/cuda")]).map(|home| PathBuf::from(home).join("lib64"));
    // With no folder, the system's loader searches.
    let folders: Vec<_> = [PathBuf::new()].into_iter().chain(homes).collect();
    let names = (OLDEST..=major.max(OLDEST)).rev().map(|major| format!("lib{stem}.so.{major}"));
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name))).collect()
}

/// A library that stays loaded for as long as the process lives.
#[derive(Debug)]
pub(crate) struct Library {
    inner: &'static libloading::Library,
    pub path: PathBuf,
}

impl Library {
    /// The first of `files` that loads, or why the best of them did not.
    pub fn open(files: Vec<PathBuf>) -> Result<Self, String> {
        let mut first_cause = None;
        for path in files {
            // SAFETY: the file is one of NVIDIA's by its name, or by the word of whoever set its path.
            match unsafe { libloading::Library::new(&path) } {
                Ok(library) => return Ok(Self { inner: Box::leak(Box::new(library)), path }),
                Err(cause) => _ = first_cause.get_or_insert_with(|| Cause(cause).to_string()),
            }
        }
        Err(first_cause.unwrap_or_default())
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of that name.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        let symbol = unsafe { self.inner.get::<F>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| format!("{} has no `{name}`", self.path.display()))
    }
}

/// Prints the loader's own words.
struct Cause(libloading::Error);

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", std::error::Error::source(&self.0).unwrap_or(&self.0))
    }
}

/// Declares a struct of C functions, and its `load`.
macro_rules! functions {
    (struct $table:ident { $($name:ident($($parameter:ty),*) -> $result:ty;)* }) => {
        #[derive(Debug)]
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $table {
            fn load(library: &$crate::libraries::Library) -> Result<Self, String> {
                // SAFETY: each declaration follows the library's header.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}
pub(crate) use functions;
