//! What opsmith asks of another runtime.

use super::{FallbackTensor, ForeignOp, ValueType};
use crate::error::error;
use crate::op::OpDef;
use crate::staging::OpCall;
use crate::{DType, Result, Tensor};

/// Another library that runs ops on the host. Give yours to
/// [`ContextBuilder::fallback`](crate::placement::ContextBuilder::fallback).
///
/// opsmith caches what it compiles, counts and times the runs, and adds the op's name to errors.
pub trait Runtime: Send + Sync + 'static {
    /// What the names of its ops start with, before a dot, as `tf` in `tf.MatMul`.
    fn prefix(&self) -> &'static str;

    /// Makes sure that it can be used. The error says what to install.
    fn load(&self) -> Result<()> {
        Ok(())
    }

    /// A host tensor as one of its own, with no copy where that is possible.
    fn adopt(&self, tensor: Tensor) -> Result<FallbackTensor>;

    /// Gets ready to run `region`. If it lacks an op or a dtype, the error is of kind `Unsupported`.
    fn compile(&self, region: &Region, inputs: &[Input]) -> Result<Box<dyn Program>>;

    /// What `region` would give. Only a trace asks.
    fn infer(&self, _region: &Region, _inputs: &[Input]) -> Result<Inferred> {
        Err(error!(Unsupported, "its runtime cannot say what it gives; call it outside the trace"))
    }

    /// Ops of one group can share a region. By default each op runs alone.
    fn group(&self, _op: &ForeignOp) -> Option<u64> {
        None
    }

    /// Whether it may stand in for a declared op whose type parameter is `dtype`. This loads nothing.
    fn stands_in_for(&self, _op: &OpDef, _dtype: DType) -> bool {
        false
    }

    /// Its own op for a call that it [stands in for](Self::stands_in_for), on inputs of these ranks.
    fn equivalent(&self, _call: &OpCall, _dtype: DType, _ranks: &[usize]) -> Result<Equivalent> {
        Err(error!(Unsupported, "it has no such op"))
    }
}

/// A compiled [`Region`], which any number of threads may run at once.
pub trait Program: Send + Sync {
    /// The region's outputs. `inputs` are those that are not constants, on the host.
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>>;
}

/// Ops of one runtime. Its values are numbered: the inputs, then each op's results in turn.
#[derive(Clone, Debug)]
pub struct Region {
    /// In an order that can run. There is at least one.
    pub steps: Vec<Step>,
    /// The numbers of the values that it gives, each once.
    pub outputs: Vec<usize>,
}

/// One op of a [`Region`].
#[derive(Clone, Debug)]
pub struct Step {
    /// The op, with its attributes.
    pub op: ForeignOp,
    /// The numbers of its inputs.
    pub inputs: Vec<usize>,
    /// How many results it has.
    pub results: usize,
}

impl Region {
    /// One op, with all its inputs and results.
    pub fn of(op: ForeignOp, inputs: usize, results: usize) -> Self {
        Self {
            steps: vec![Step { op, inputs: (0..inputs).collect(), results }],
            outputs: (inputs..inputs + results).collect(),
        }
    }

    /// The name of each op, once.
    pub fn names(&self) -> Vec<&str> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.steps.iter().map(|step| step.op.name()).filter(|name| seen.insert(*name)).collect()
    }

    /// The runtime of its ops, in this thread's context.
    pub fn runtime(&self) -> Result<std::sync::Arc<dyn Runtime>> {
        let first = self.steps.first().ok_or_else(|| error!(Graph, "a region has no op; give it one"))?;
        crate::Context::current().fallback_runtime(first.op.prefix()?)
    }

    /// `error`, as one of its ops.
    pub fn blame(&self, error: crate::Error) -> crate::Error {
        error.in_op(super::registry::intern(&self.names().join(", ")))
    }
}

/// One input of a [`Region`].
#[derive(Clone, Debug)]
pub enum Input {
    /// Each run is given a value of this type.
    Given(ValueType),
    /// It is always this host tensor.
    Constant(Tensor),
}

/// What [`Runtime::infer`] finds.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// The type of each output. A name among its extents is one that the inputs have.
    pub outputs: Vec<ValueType>,
    /// Whether an op has an effect, so that a function must keep it, and keep it in order.
    pub is_stateful: bool,
}

/// What [`Runtime::equivalent`] gives.
#[derive(Clone, Debug)]
pub struct Equivalent {
    /// It takes the call's tensors in order, and has as many results.
    pub op: ForeignOp,
    /// More inputs, each with its position among all, in rising order.
    pub constants: Vec<(usize, Tensor)>,
}

impl Equivalent {
    /// Puts the constants among the call's own inputs.
    pub fn complete<T>(&self, inputs: &mut Vec<T>, mut constant: impl FnMut(Tensor) -> T) {
        for (position, tensor) in &self.constants {
            inputs.insert(inputs.len().min(*position), constant(tensor.clone()));
        }
    }
}
