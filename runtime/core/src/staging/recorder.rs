//! Tracing: a mode in which a thread's calls are handed over instead of run.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use super::{OpCall, ViewOp};
use crate::device::Home;
use crate::eager::{Invocation, Passed, Slots};
use crate::error::error;
use crate::fallback::ForeignOp;
use crate::op::Backend;
use crate::placement::Scope;
use crate::tensor::{Target, check_fit};
use crate::{Context, DType, Device, DeviceSpec, Error, ErrorKind, Result, Tensor, mode};

/// Takes the calls of a thread that is tracing. An input is a tensor that it gave earlier, or a real
/// one, which it may keep. Ops that it calls itself run as usual.
pub trait Recorder {
    /// Gives the new value of each input that the op updates, and then its results.
    fn op(&self, call: OpCall, inputs: &[Tensor]) -> Result<Vec<Tensor>>;

    /// The inputs are the tensor, and an `i64` of rank 0 for each extent that the view lacks.
    fn view(&self, view: ViewOp, inputs: &[Tensor]) -> Result<Tensor>;

    /// Gives the `results` results of another runtime's op.
    fn foreign(&self, op: &ForeignOp, inputs: &[&Tensor], results: usize) -> Result<Vec<Tensor>>;

    /// [`Tensor::to_device`].
    fn transfer(&self, x: &Tensor, to: &DeviceSpec) -> Result<Tensor>;
}

/// What the stand-in tensors of one trace share.
#[derive(Debug, Default)]
pub struct Trace {
    misuse: OnceLock<Error>,
}

impl Trace {
    /// A tensor that stands for `value`. An extent of `None` is symbolic.
    pub fn tensor(self: &Arc<Self>, value: u64, dtype: DType, shape: &[Option<usize>]) -> Result<Tensor> {
        Tensor::traced(Traced { trace: self.clone(), value, shape: shape.to_vec() }, dtype)
    }

    /// What `tensor` stands for, if it is of this trace.
    pub fn value_of(self: &Arc<Self>, tensor: &Tensor) -> Option<u64> {
        tensor.as_traced().filter(|traced| Arc::ptr_eq(&traced.trace, self)).map(|traced| traced.value)
    }

    /// The first question, such as for a symbolic extent, that got an answer which is not true of every call.
    pub fn misuse(&self) -> Option<&Error> {
        self.misuse.get()
    }
}

/// What a traced tensor has in place of elements.
pub(crate) struct Traced {
    trace: Arc<Trace>,
    value: u64,
    pub shape: Vec<Option<usize>>,
}

impl Traced {
    pub fn is_symbolic(&self) -> bool {
        self.shape.contains(&None)
    }

    /// Makes the trace fail, for a method that has no way to.
    pub fn spoil(&self, error: Error) {
        _ = self.trace.misuse.set(error);
    }
}

thread_local! {
    static RECORDER: RefCell<Option<Rc<dyn Recorder>>> = const { RefCell::new(None) };
    static IS_NATIVE_ONLY: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and gives the ops that it calls on this thread to `recorder`.
pub fn record<R>(recorder: Rc<dyn Recorder>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Rc<dyn Recorder>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            if RECORDER.replace(self.0.take()).is_some() && RECORDER.with_borrow(Option::is_none) {
                crate::tensor::forget_symbolic_dims();
            }
        }
    }

    let _restore = Restore(RECORDER.replace(Some(recorder)));
    mode::with(|mode| (mode.is_tracing, mode.within) = (true, None), work)
}

/// Runs `work` for real, even if this thread is tracing.
pub fn unrecorded<R>(work: impl FnOnce() -> R) -> R {
    mode::with(|mode| mode.is_tracing = false, work)
}

/// In a trace, refuses the declared ops in `work` that have no kernel, though a fallback runtime might run them.
pub fn native_only<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_NATIVE_ONLY.set(self.0);
        }
    }

    let _restore = Restore(IS_NATIVE_ONLY.replace(true));
    work()
}

/// Whether this thread's ops are being recorded.
#[inline]
pub fn is_recording() -> bool {
    mode::current().is_tracing
}

fn with_recorder<T>(ask: impl FnOnce(&dyn Recorder) -> Result<T>) -> Result<T> {
    let recorder =
        is_recording().then(|| RECORDER.with_borrow(Clone::clone)).flatten().ok_or_else(out_of_trace)?;
    unrecorded(|| ask(&*recorder))
}

pub(crate) fn out_of_trace() -> Error {
    error!(
        Trace,
        "a traced tensor has no elements, and is of use only to ops in its own trace, on the thread that traces; \
         make it a result of the function"
    )
}

pub(crate) fn view(view: ViewOp, inputs: &[Tensor]) -> Result<Tensor> {
    with_recorder(|recorder| recorder.view(view, inputs))
}

pub(crate) fn foreign(op: &ForeignOp, inputs: &[&Tensor], results: usize) -> Result<Vec<Tensor>> {
    with_recorder(|recorder| recorder.foreign(op, inputs, results))
}

pub(crate) fn transfer(x: &Tensor, to: &DeviceSpec) -> Result<Tensor> {
    with_recorder(|recorder| recorder.transfer(x, to))
}

pub(crate) fn op(
    call: &mut Invocation<'_, '_>,
    key: DType,
    targets: &mut [Target<'_>],
    slots: &mut Slots,
) -> Result<()> {
    // Where it runs is decided later, but an op that can run nowhere is best refused at its own line.
    let has_kernel = Backend::ALL.iter().any(|&backend| call.op.has_kernel(backend, key));
    if !has_kernel && (IS_NATIVE_ONLY.get() || Context::current().stand_in_for(call.op, key).is_none()) {
        return Err(Scope::current().on_any_device().no_kernel(call.op, key).of_kind(ErrorKind::Unsupported));
    }
    call.settle(key)?;
    let described = OpCall::of(call)?;
    let keep =
        |tensor: &Tensor| if tensor.home() == Home::TRACED { Ok(tensor.clone()) } else { tensor.owned() };
    let inputs = call
        .arguments
        .iter()
        .flat_map(|argument| argument.tensors())
        .map(keep)
        .collect::<Result<Vec<_>>>()?;
    let mut results = with_recorder(|recorder| recorder.op(described, &inputs))?.into_iter();
    let mut next = || results.next().ok_or_else(|| error!(Trace, "the recorder gave too few results"));
    for argument in &mut *call.arguments {
        if let Passed::InPlace(target) = &mut argument.0 {
            target.rebind(next()?)?;
        }
    }
    for (index, slot) in slots.iter_mut().enumerate() {
        let result = next()?;
        match targets.get_mut(index) {
            Some(target) => {
                check_fit(target.tensor(), result.dtype(), result.shape())?;
                target.rebind(result.reshape(target.tensor().shape())?)?;
            }
            None => *slot = Some(result),
        }
    }
    Ok(())
}

/// Records an op on extents, which always runs on the host.
pub(crate) fn on_host<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    crate::with_device(Device::HOST, work)
}
