//! How a thread runs its calls, and the one byte of that which a plain call reads.

use std::cell::Cell;
use std::num::NonZeroU16;

use crate::device::{Device, Home};
use crate::simd::SimdLevel;

/// The target of the events that go to `tracing`.
pub(crate) const LOG_TARGET: &str = "opsmith::placement";

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// The CPU device that the scope sends every call to, unless something watches them.
    pub unobserved: Home,
    /// The device of the op whose kernel is running. The ops that it calls ignore the scope.
    pub within: Option<Device>,
    /// Whether calls are recorded instead of run.
    pub is_tracing: bool,
    pub level: Option<SimdLevel>,
    pub threads: Option<NonZeroU16>,
}

/// A cell for each field, so that a call reads and writes only those that it needs.
struct Cells {
    /// A call whose tensors all live here needs no placer. It follows from the other fields.
    direct: Cell<Home>,
    unobserved: Cell<Home>,
    /// One byte, where an `Option` would be two.
    within: Cell<Home>,
    is_tracing: Cell<bool>,
    level: Cell<Option<SimdLevel>>,
    threads: Cell<Option<NonZeroU16>>,
}

thread_local! {
    static MODE: Cells = const {
        Cells {
            direct: Cell::new(Home::HOST),
            unobserved: Cell::new(Home::HOST),
            within: Cell::new(Home::NOWHERE),
            is_tracing: Cell::new(false),
            level: Cell::new(None),
            threads: Cell::new(None),
        }
    };
}

impl Mode {
    #[inline]
    fn install(self) {
        MODE.with(|cells| {
            cells.unobserved.set(self.unobserved);
            cells.within.set(self.within.map_or(Home::NOWHERE, Device::home));
            cells.is_tracing.set(self.is_tracing);
            cells.level.set(self.level);
            cells.threads.set(self.threads);
            cells.direct.set(self.direct());
        });
    }

    #[inline(always)]
    fn direct(self) -> Home {
        match self.within {
            _ if self.is_tracing || self.level.is_some() => Home::NOWHERE,
            Some(device) => device.direct_home(),
            None => self.unobserved,
        }
    }
}

#[inline(always)]
pub(crate) fn current() -> Mode {
    Mode {
        unobserved: MODE.with(|cells| cells.unobserved.get()),
        within: MODE.with(|cells| cells.within.get()).device(),
        is_tracing: MODE.with(|cells| cells.is_tracing.get()),
        level: MODE.with(|cells| cells.level.get()),
        threads: MODE.with(|cells| cells.threads.get()),
    }
}

/// Whether a call on tensors that all live at `home` can go straight to its CPU kernel.
#[inline(always)]
pub(crate) fn is_direct(home: Home) -> bool {
    MODE.with(|cells| cells.direct.get()) == home && !may_log_every_call()
}

/// The device for which [`is_direct`] holds, if there is one.
#[inline(always)]
pub(crate) fn direct() -> Option<Device> {
    MODE.with(|cells| cells.direct.get()).device().filter(|_| !may_log_every_call())
}

/// Whether some subscriber of the process takes `TRACE` events.
#[inline(always)]
pub(crate) fn may_log_every_call() -> bool {
    tracing::level_enabled!(tracing::Level::TRACE)
}

/// Runs `work` in a changed mode, which ends even if it panics.
#[inline]
pub(crate) fn with<R>(change: impl FnOnce(&mut Mode), work: impl FnOnce() -> R) -> R {
    struct Restore(Mode);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            self.0.install();
        }
    }

    let mut mode = current();
    let _restore = Restore(mode);
    change(&mut mode);
    mode.install();
    work()
}

/// Runs `work` as part of an op on `device`.
#[inline(always)]
pub(crate) fn within<R>(device: Device, work: impl FnOnce() -> R) -> R {
    let _within = Within::new(device);
    work()
}

/// [`within`] for as long as it lives. It holds the three fields that it has replaced.
pub(crate) struct Within(Home, Home, bool);

impl Within {
    #[inline(always)]
    pub fn new(device: Device) -> Self {
        let is_level_forced = MODE.with(|cells| cells.level.get().is_some());
        let direct = if is_level_forced { Home::NOWHERE } else { device.direct_home() };
        // Three small closures, since one that does it all is not inlined.
        Self(
            MODE.with(|cells| cells.direct.replace(direct)),
            MODE.with(|cells| cells.within.replace(device.home())),
            MODE.with(|cells| cells.is_tracing.replace(false)),
        )
    }
}

impl Drop for Within {
    #[inline(always)]
    fn drop(&mut self) {
        MODE.with(|cells| cells.direct.set(self.0));
        MODE.with(|cells| cells.within.set(self.1));
        MODE.with(|cells| cells.is_tracing.set(self.2));
    }
}
