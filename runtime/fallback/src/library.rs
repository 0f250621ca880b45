//! Finds and loads a runtime's shared library, once for each process.
#![expect(unsafe_code)]

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use libloading::Library;
use opsmith_core::{Error, Result};

use crate::error;

/// A runtime that is ready for use. It is never unloaded, since its threads and its values may outlive any owner.
pub(crate) trait Engine: Sized + Sync + 'static {
    const NAME: &str;
    /// The environment variable that names the library.
    const VARIABLE: &str;
    /// What the system's loader is asked for.
    const FILES: &[&str];
    /// The commands that install it.
    const INSTALL: &str;

    /// Those that have been started, by file.
    fn started() -> &'static Mutex<Vec<(OsString, &'static Self)>>;

    /// Why the library must not be loaded yet, if there is a reason.
    fn permit() -> Result<()> {
        Ok(())
    }

    /// The error says what is wrong with the library.
    fn start(library: &Library) -> Result<Self, String>;
}

/// Where an engine comes from.
pub(crate) struct Source<E: 'static> {
    path: Option<PathBuf>,
    engine: OnceLock<&'static E>,
}

impl<E: Engine> Source<E> {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, engine: OnceLock::new() }
    }

    /// A failure is not remembered, so the library can still be installed.
    pub fn engine(&self) -> Result<&'static E> {
        match self.engine.get() {
            Some(engine) => Ok(engine),
            None => self.find().map(|engine| *self.engine.get_or_init(|| engine)),
        }
    }

    fn find(&self) -> Result<&'static E> {
        let variable = std::env::var_os(E::VARIABLE).filter(|value| !value.is_empty());
        let (files, origin) = match (&self.path, variable) {
            (Some(path), _) => (vec![path.into()], "the context names".to_owned()),
            (None, Some(path)) => (vec![path], format!("{} names", E::VARIABLE)),
            (None, None) => {
                (E::FILES.iter().map(OsString::from).collect(), "the system was asked for".to_owned())
            }
        };
        let mut started = E::started().lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, engine)) = started.iter().find(|(file, _)| files.contains(file)) {
            return Ok(engine);
        }
        let unusable = |file: &OsString, cause: &str| {
            let (name, install) = (E::NAME, E::INSTALL);
            error!(
                Unsupported,
                "{name} cannot be used: {origin} {file:?}, and {cause}. To install it:\n    {install}"
            )
        };
        let mut failure = None::<Error>;
        for file in &files {
            match E::permit().map(|()| open(file))? {
                Ok(library) => {
                    // Even one that is refused stays loaded: unloading C++ libraries is seldom safe.
                    let engine =
                        E::start(Box::leak(Box::new(library))).map_err(|cause| unusable(file, &cause))?;
                    let engine = &*Box::leak(Box::new(engine));
                    started.push((file.clone(), engine));
                    return Ok(engine);
                }
                Err(cause) => _ = failure.get_or_insert_with(|| unusable(file, &cause)),
            }
        }
        Err(failure.expect("there is a file to try"))
    }
}

fn open(file: &OsString) -> Result<Library, String> {
    // SAFETY: whoever names or installs the library vouches for it, as for any that a program links.
    unsafe { Library::new(file) }.map_err(|cause| {
        format!("it does not load ({})", std::error::Error::source(&cause).unwrap_or(&cause))
    })
}

/// One function of a library.
///
/// # Safety
/// `F` is its type, and the library is never unloaded.
pub(crate) unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<F>(name) };
    found.map(|symbol| *symbol).map_err(|_| format!("it lacks `{name}`, so it is too old or another library"))
}

impl<E> std::fmt::Debug for Source<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}
