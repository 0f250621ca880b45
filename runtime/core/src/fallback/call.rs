//! Eager calls that another runtime runs.

use std::borrow::Borrow;
use std::hash::Hash;

use smallvec::SmallVec;

use super::registry::{Key, intern};
use super::{ForeignOp, Input, Prepared, Region, ValueType};
use crate::device::Home;
use crate::error::error;
use crate::placement::{Mover, Placement, Scope};
use crate::staging::{OpCall, recorder};
use crate::{Context, DType, Device, Error, ErrorKind, Result, Tensor};

/// More results than any op has, and few enough to describe.
const MOST_RESULTS: usize = 1 << 16;

impl ForeignOp {
    /// Runs the op, as in `let [values, indices] = top_k.call([&x, &k])?`. In a trace, this records it.
    ///
    /// # Errors
    /// If its runtime is missing or fails, or the context forbids fallbacks.
    pub fn call<'a, const M: usize>(&self, inputs: impl AsRef<[&'a Tensor]>) -> Result<[Tensor; M]> {
        let mut results = self.run(inputs.as_ref(), M)?.into_iter();
        Ok(std::array::from_fn(|_| results.next().expect("the count has been checked")))
    }

    /// As [`call`](Self::call), for a number of results that is known only at run time.
    pub fn call_all(&self, inputs: &[impl Borrow<Tensor>], results: usize) -> Result<Vec<Tensor>> {
        if results > MOST_RESULTS {
            let error = error!(Argument, "{results} results are asked for; take at most {MOST_RESULTS}");
            return Err(self.blame(error));
        }
        self.run(&inputs.iter().map(Borrow::borrow).collect::<SmallVec<[_; 8]>>(), results)
    }

    fn run(&self, inputs: &[&Tensor], results: usize) -> Result<Vec<Tensor>> {
        if recorder::is_recording() {
            return recorder::foreign(self, inputs, results);
        }
        let mut key = Key::default();
        (false, self, results).hash(&mut key);
        inputs.iter().for_each(|input| (input.dtype(), input.opaque_type()).hash(&mut key));
        let prepared = match Scope::with_current(|scope| scope.context().fallback_state().cached(&key)) {
            Some(prepared) => prepared,
            None => {
                let given: Vec<_> = inputs.iter().map(|input| given(input)).collect();
                let prepared = Prepared::new(&Region::of(self.clone(), inputs.len(), results), &given)?;
                Context::current().fallback_state().keep(&key, prepared)
            }
        };
        let mut mover = Mover::new(prepared.name(), Placement::FALLBACK);
        let results = if inputs.iter().all(|input| matches!(input.home(), Home::HOST | Home::HOSTBOUND)) {
            prepared.run_quietly(inputs)
        } else {
            to_host(prepared.name(), inputs, &mut mover)
                .and_then(|inputs| prepared.run_quietly(&inputs.iter().collect::<Vec<_>>()))
        };
        mover.finish();
        results.map_err(|error| error.in_op(prepared.name()))
    }

    fn blame(&self, error: Error) -> Error {
        error.in_op(intern(self.name()))
    }
}

/// One compiled op serves every shape.
fn given(input: &Tensor) -> Input {
    let tensor = ValueType::Tensor { dtype: input.dtype(), shape: None };
    Input::Given(input.opaque_type().cloned().map_or(tensor, ValueType::Opaque))
}

fn to_host(op: &'static str, inputs: &[&Tensor], mover: &mut Mover) -> Result<Vec<Tensor>> {
    let bring = |(index, &input): (usize, &&Tensor)| match input.home() {
        Home::HOST | Home::HOSTBOUND => Ok(input.clone()),
        _ => {
            Mover::permit_named(op, (index, "input"), input, Device::HOST, false)?;
            mover.copy("input", input, Device::HOST)
        }
    };
    inputs.iter().enumerate().map(bring).collect()
}

/// Runs a declared op that has no kernel for `dtype`. The inputs are on the host.
pub(crate) fn run_declared(call: &OpCall, dtype: DType, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    let (context, mut key) = (Context::current(), Key::default());
    (true, call).hash(&mut key);
    inputs.iter().for_each(|input| (input.dtype(), input.rank()).hash(&mut key));
    let prepare = || {
        let runtime = context.stand_in_for(call.op(), dtype).ok_or_else(|| {
            error!(
                Device,
                "it was placed on the fallback, and this context has none; enter the one that placed it"
            )
        })?;
        let equivalent =
            runtime.equivalent(call, dtype, &inputs.iter().map(|input| input.rank()).collect::<Vec<_>>())?;
        let mut all = inputs.iter().map(|input| given(input)).collect();
        equivalent.complete(&mut all, Input::Constant);
        Prepared::new(&Region::of(equivalent.op, all.len(), call.op().signature().results().len()), &all)
    };
    let prepared = match context.fallback_state().cached(&key) {
        Some(prepared) => prepared,
        None => {
            let prepared = prepare().map_err(|cause| match cause.kind() {
                ErrorKind::Unsupported => {
                    let native = Scope::current().no_kernel(call.op(), dtype);
                    Error::new(
                        native.kind(),
                        format!("{native}\n  the fallback cannot run it either: {cause}"),
                    )
                }
                _ => cause,
            })?;
            context.fallback_state().keep(&key, prepared)
        }
    };
    prepared.run_quietly(inputs)
}
