//! The SIMD level and the thread count: defaults from the environment, and overrides for a thread.

use std::num::NonZeroU16;
use std::sync::LazyLock;
use std::{env, thread};

use super::Cpu;
use crate::error::error;
use crate::simd::SimdLevel;
use crate::{Result, mode};

/// The most threads that one call may use.
const MAX_THREADS: u16 = 1024;

static DEFAULT: LazyLock<Result<Cpu>> =
    LazyLock::new(|| Ok(Cpu { level: default_level()?, threads: default_threads()?.get().into() }));

fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

fn level_names() -> String {
    SimdLevel::available().map(SimdLevel::name).collect::<Vec<_>>().join(", ")
}

fn default_level() -> Result<SimdLevel> {
    let wanted = variable("OPSMITH_SIMD");
    let level = SimdLevel::available().rfind(|level| wanted.as_ref().is_none_or(|name| name == level.name()));
    level.ok_or_else(|| {
        let (wanted, names) = (wanted.unwrap_or_default(), level_names());
        error!(Argument, "OPSMITH_SIMD is {wanted:?}; unset it, or use a level of this processor: {names}")
    })
}

fn thread_count(count: usize) -> Option<NonZeroU16> {
    NonZeroU16::new(count.try_into().ok().filter(|&count| count <= MAX_THREADS)?)
}

fn default_threads() -> Result<NonZeroU16> {
    let Some(text) = variable("OPSMITH_THREADS") else {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        return Ok(thread_count(cores.min(MAX_THREADS.into())).unwrap_or(NonZeroU16::MIN));
    };
    text.parse().ok().and_then(thread_count).ok_or_else(|| {
        error!(Argument, "OPSMITH_THREADS is {text:?}; unset it, or use a number from 1 to {MAX_THREADS}")
    })
}

impl Cpu {
    /// The settings that an op called on this thread would get.
    ///
    /// # Errors
    /// If `OPSMITH_SIMD` or `OPSMITH_THREADS` has a value that cannot be used.
    #[inline]
    pub fn current() -> Result<Self> {
        let (default, mode) = (DEFAULT.as_ref().map_err(Clone::clone)?, mode::current());
        Ok(Self {
            level: mode.level.unwrap_or(default.level),
            threads: mode.threads.map_or(default.threads, |threads| threads.get().into()),
        })
    }
}

/// Runs the ops that `work` calls on this thread at a SIMD level. It is for tests, since each call
/// then looks its kernel up. To set the level of a process, use `OPSMITH_SIMD`.
pub fn with_level<R>(level: SimdLevel, work: impl FnOnce() -> Result<R>) -> Result<R> {
    if !level.is_available() {
        return Err(error!(Argument, "this processor lacks {level}; use one of: {}", level_names()));
    }
    mode::with(|mode| mode.level = Some(level), work)
}

/// Runs the ops that `work` calls on this thread with at most `threads` threads. With 1, they stay
/// on the caller's. The default is `OPSMITH_THREADS`, or one for each core.
pub fn with_threads<R>(threads: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let threads = checked_threads(threads)?;
    mode::with(|mode| mode.threads = Some(threads), work)
}

pub(crate) fn checked_threads(threads: usize) -> Result<NonZeroU16> {
    thread_count(threads)
        .ok_or_else(|| error!(Argument, "cannot run on {threads} threads; use 1 to {MAX_THREADS}"))
}
