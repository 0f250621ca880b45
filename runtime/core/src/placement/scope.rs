//! What a thread has asked for, for as long as a closure runs.

use std::cell::RefCell;
use std::future::poll_fn;
use std::num::NonZeroU16;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use super::report::Sink;
use super::request::Request;
use super::{Context, CopyPolicy};
use crate::device::{Home, IntoDeviceSpec};
use crate::{Device, DeviceSpec, Result, mode};

/// A context, a device request, a copy policy and the open reports: all that places a thread's ops.
///
/// A new thread starts with none of its parent's. To carry them over, take [`Scope::current`] and
/// [`enter`](Self::enter) it there.
#[derive(Clone, Debug)]
pub struct Scope {
    context: Context,
    pub(super) request: Request,
    copy_policy: Option<CopyPolicy>,
    threads: Option<NonZeroU16>,
    pub(super) sink: Option<Arc<Sink>>,
}

thread_local! {
    /// `None` stands for [`DEFAULT`].
    static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) };
}

static DEFAULT: LazyLock<Scope> = LazyLock::new(|| {
    let context = Context::default();
    let request = Request::new(DeviceSpec::default(), &context);
    Scope { context, request, copy_policy: None, threads: None, sink: None }
});

/// Any type but a future, whose ops would run after its scope has ended.
///
/// If rustc cannot choose an impl of this trait, a closure returns an `async` block: use
/// [`with_device_async`] or [`Scope::enter_async`].
pub trait NotAFuture<Marker> {}

impl<T> NotAFuture<()> for T {}

#[doc(hidden)]
#[derive(Debug)]
pub enum AFutureWouldMissTheScopeSoUseWithDeviceAsync {}

impl<T: Future> NotAFuture<AFutureWouldMissTheScopeSoUseWithDeviceAsync> for T {}

impl Scope {
    /// The scope that this thread is in.
    pub fn current() -> Self {
        Self { threads: mode::current().threads, ..Self::with_current(Self::clone) }
    }

    /// Looks at the scope without cloning it. `look` must not enter one, so it runs none of the user's code.
    #[inline]
    pub(crate) fn with_current<R>(look: impl Fn(&Self) -> R) -> R {
        let entered = SCOPE.try_with(|scope| scope.borrow().as_ref().map(&look));
        entered.ok().flatten().unwrap_or_else(|| look(&DEFAULT))
    }

    /// Whether a [`report`](super::report) is open.
    pub(crate) fn is_reported(&self) -> bool {
        self.sink.is_some()
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The device that its ops ask for. It is empty outside [`with_device`].
    pub fn request(&self) -> &DeviceSpec {
        &self.request.spec
    }

    /// The thread's copy policy, or else the context's.
    pub fn copy_policy(&self) -> CopyPolicy {
        self.copy_policy.unwrap_or(self.context.copy_policy())
    }

    /// This scope in another context.
    #[must_use]
    pub fn in_context(self, context: &Context) -> Self {
        let (request, threads) =
            (Request::new(self.request.spec, context), context.threads().or(self.threads));
        Self { context: context.clone(), request, threads, ..self }
    }

    /// This scope with the fields that `device` sets [laid over](DeviceSpec::overlaid) its request.
    ///
    /// # Errors
    /// If `device` is text that is not a device name.
    pub fn on_device(self, device: impl IntoDeviceSpec) -> Result<Self> {
        let spec = self.request.spec.overlaid(&device.into_device_spec()?);
        Ok(Self { request: Request::new(spec, &self.context), ..self })
    }

    /// This scope with no request.
    #[must_use]
    pub fn on_any_device(self) -> Self {
        Self { request: Request::new(DeviceSpec::default(), &self.context), ..self }
    }

    /// Runs `work` with this thread in the scope. The one before comes back even if `work` panics.
    pub fn enter<R: NotAFuture<M>, M>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.clone().around(work)
    }

    /// Runs `future` in the scope, on whichever threads poll it. Other tasks are not affected.
    pub async fn enter_async<F: Future>(self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|task| self.clone().around(|| future.as_mut().poll(task))).await
    }

    fn around<R>(self, work: impl FnOnce() -> R) -> R {
        self.install(None, work)
    }

    /// Enters a scope that asks for no other device, so the ops of a `run` function stay beside their op.
    pub(super) fn amend<R>(self, work: impl FnOnce() -> R) -> R {
        self.install(mode::current().within, work)
    }

    fn install<R>(self, within: Option<Device>, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Scope>);

        impl Drop for Restore {
            fn drop(&mut self) {
                _ = SCOPE.try_with(|scope| scope.replace(self.0.take()));
            }
        }

        let unobserved = match self.request.matching {
            [Some(cpu), None] if self.sink.is_none() => cpu.direct_home(),
            _ => Home::NOWHERE,
        };
        let threads = self.threads;
        let _restore = Restore(SCOPE.try_with(|scope| scope.replace(Some(self))).ok().flatten());
        mode::with(|mode| (mode.unobserved, mode.within, mode.threads) = (unobserved, within, threads), work)
    }
}

/// The scope of a thread that has entered none: the default context, no request and no report.
impl Default for Scope {
    fn default() -> Self {
        DEFAULT.clone()
    }
}

/// Asks for `device` for the ops that `work` calls on this thread. Scopes nest, and the inner one wins.
///
/// # Errors
/// If `device` is not a device name, or `work` fails. A device that does not exist fails the first
/// op that needs it.
pub fn with_device<R: NotAFuture<M>, M>(
    device: impl IntoDeviceSpec,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    Scope::current().on_device(device)?.around(work)
}

/// [`with_device`] for a future. It keeps the context that this thread is in now.
pub fn with_device_async<R, D: IntoDeviceSpec, F: Future<Output = Result<R>>>(
    device: D,
    future: F,
) -> impl Future<Output = Result<R>> + use<R, D, F> {
    let scope = Scope::current().on_device(device);
    async { scope?.enter_async(future).await }
}

/// Overrides the context's copy policy for the ops that `work` calls on this thread.
pub fn with_copy_policy<R: NotAFuture<M>, M>(
    policy: CopyPolicy,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    Scope { copy_policy: Some(policy), ..Scope::current() }.amend(work)
}
