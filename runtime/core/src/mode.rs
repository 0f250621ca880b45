//! The one word of its thread that a plain call reads.

use std::cell::Cell;
use std::num::NonZeroU16;

use crate::device::{Device, Home};
use crate::simd::SimdLevel;

/// The target of the events that go to `tracing`.
pub(crate) const LOG_TARGET: &str = "opsmith::placement";

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// A call whose tensors all live here needs no placer. It follows from the other fields.
    direct: Home,
    /// The CPU device that the scope sends such calls to, unless something watches them.
    pub unobserved: Home,
    /// The device of the op whose kernel is running. The ops that it calls ignore the scope.
    pub within: Option<Device>,
    /// Whether calls are recorded instead of run.
    pub is_tracing: bool,
    pub level: Option<SimdLevel>,
    pub threads: Option<NonZeroU16>,
}

thread_local! {
    static MODE: Cell<Mode> = const {
        let (direct, unobserved) = (Home::HOST, Home::HOST);
        Cell::new(Mode { direct, unobserved, within: None, is_tracing: false, level: None, threads: None })
    };
}

#[inline(always)]
pub(crate) fn current() -> Mode {
    MODE.get()
}

/// Whether a call on tensors that all live at `home` can go straight to its CPU kernel.
#[inline(always)]
pub(crate) fn is_direct(home: Home) -> bool {
    MODE.get().direct == home && !tracing::level_enabled!(tracing::Level::TRACE)
}

/// Runs `work` in a changed mode, which ends even if it panics.
#[inline]
pub(crate) fn with<R>(change: impl FnOnce(&mut Mode), work: impl FnOnce() -> R) -> R {
    struct Restore(Mode);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            MODE.set(self.0);
        }
    }

    let mut mode = MODE.get();
    change(&mut mode);
    mode.direct = match mode.within {
        _ if mode.is_tracing || mode.level.is_some() => Home::NOWHERE,
        Some(device) => device.direct_home(),
        None => mode.unobserved,
    };
    let _restore = Restore(MODE.replace(mode));
    work()
}

/// Runs `work` as part of an op on `device`.
#[inline]
pub(crate) fn within<R>(device: Device, work: impl FnOnce() -> R) -> R {
    with(|mode| (mode.within, mode.is_tracing) = (Some(device), false), work)
}
