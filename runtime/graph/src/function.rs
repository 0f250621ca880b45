use std::borrow::Borrow;
use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use opsmith_core::placement::Scope;
use opsmith_core::{Context, Device, DeviceSpec, Result, Tensor};
use smallvec::SmallVec;

use crate::exec::{self, Parameters, Plan, Tensors};
use crate::ir::{Module, Type};
use crate::pass::{self, Config, PassReport};
use crate::place::Target;
use crate::{Arg, Values, error, trace};

/// The most plans that a function keeps. There is one for each context, scope and set of argument devices.
const MOST_PLANS: usize = 16;

/// A graph that can be called. A clone is the same function, and any number of threads can call it at once.
///
/// The first call on a set of devices runs the passes. A new shape then costs only its sizes and offsets.
#[derive(Clone)]
pub struct Function(Arc<Shared>);

struct Shared {
    module: Arc<Module>,
    config: Config,
    parameters: Parameters,
    plans: RwLock<VecDeque<(PlanKey, Arc<Plan>)>>,
}

/// All that placement depends on.
struct PlanKey {
    context: Context,
    request: DeviceSpec,
    argument_devices: Vec<Device>,
}

impl Function {
    /// Runs `body` once, on stand-ins for the arguments, and records the ops that it calls.
    ///
    /// Tensors and resources that it captures become part of the function. Its Rust code does not: an
    /// `if` or a loop is decided now, so use [`cond`](crate::cond) and [`while_loop`](crate::while_loop)
    /// for those that depend on values.
    ///
    /// # Errors
    /// If `body` fails, or reads the elements or a symbolic extent of a traced tensor.
    pub fn trace<const N: usize, R: Values>(
        args: [Arg; N],
        body: impl Fn([Tensor; N]) -> Result<R>,
    ) -> Result<Self> {
        Self::trace_all(args, |inputs| body(Values::from_tensors(inputs)))
    }

    /// As [`trace`](Self::trace), for any number of arguments.
    pub fn trace_all<R: Values>(
        args: impl IntoIterator<Item = Arg>,
        body: impl Fn(Vec<Tensor>) -> Result<R>,
    ) -> Result<Self> {
        Self::new(trace::trace(args.into_iter().collect(), |inputs| Ok(body(inputs)?.into_tensors()))?)
    }

    /// A function of a graph that was built or edited by hand.
    ///
    /// # Errors
    /// If it does not [verify](Module::verify), or the program's passes [conflict](pass::all).
    pub fn new(module: Module) -> Result<Self> {
        pass::all()?;
        module.verify().map(|()| Self::assemble(Arc::new(module), Config::default()))
    }

    fn assemble(module: Arc<Module>, config: Config) -> Self {
        Self(Arc::new(Shared {
            parameters: Parameters::of(&module.main),
            module,
            config,
            plans: RwLock::default(),
        }))
    }

    /// The graph as it was traced, before any pass.
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// Which passes it runs.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub(crate) fn parameters(&self) -> &Parameters {
        &self.0.parameters
    }

    /// The same graph under other passes.
    #[must_use]
    pub fn with_config(&self, config: Config) -> Self {
        Self::assemble(self.0.module.clone(), config)
    }

    /// The function with one argument fixed, so that what depends on it alone is folded.
    ///
    /// # Errors
    /// If there is no such argument, or `value` is not of its type.
    pub fn bind(&self, name: &str, value: Tensor) -> Result<Self> {
        let mut module = self.module().clone();
        let graph = &mut module.main;
        let names: Vec<_> =
            graph.arguments().iter().map(|&id| graph[id].name().unwrap_or_default()).collect();
        let Some(position) = names.iter().position(|&own| own == name) else {
            return Err(error!(Argument, "the function has no argument {name:?}; bind one of {names:?}"));
        };
        let (id, given) = (graph.arguments()[position], Type::of(&value));
        let declared = graph.type_of(id.output(0)).clone();
        let fixed = declared.shape().iter().zip(given.shape());
        let is_consistent = fixed
            .clone()
            .all(|(symbol, extent)| fixed.clone().all(|other| other.0 != symbol || other.1 == extent));
        if value.is_traced() || !declared.may_equal(&given) || !is_consistent {
            return Err(error!(
                Argument,
                "the argument {name:?} is declared as {declared}, but it is given {given}; make them agree"
            ));
        }
        // The other arguments must now agree with the extents that this one has settled.
        fixed.for_each(|(symbol, extent)| graph.substitute(symbol, extent));
        graph.bind_argument(id, value)?;
        module.verify().map(|()| Self::assemble(Arc::new(module), self.0.config.clone()))
    }

    /// Runs the function, as in `let [y] = f.call([&x])?`. In a trace, this records a call of it.
    ///
    /// # Errors
    /// If the inputs are not of the declared types, there are not `M` results, or a pass or an op fails.
    pub fn call<'a, const M: usize>(&self, inputs: impl AsRef<[&'a Tensor]>) -> Result<[Tensor; M]> {
        let count = self.module().main.results().len();
        if count != M {
            return Err(error!(
                Argument,
                "the function has {count} results, not {M}; take as many, or use `call_all`"
            ));
        }
        let mut results = self.run(inputs.as_ref())?.into_iter();
        Ok(std::array::from_fn(|_| results.next().expect("the count has been checked")))
    }

    /// As [`call`](Self::call), for any number of results.
    pub fn call_all(&self, inputs: &[impl Borrow<Tensor>]) -> Result<Vec<Tensor>> {
        Ok(self.run(&borrowed(inputs))?.into_vec())
    }

    fn run(&self, inputs: &[&Tensor]) -> Result<Tensors> {
        if let Some(traced) = trace::call(&self.0.module, inputs) {
            return traced.map(Tensors::from_vec);
        }
        if let Some(tolerance) = self.0.config.checks {
            return self.check_passes(inputs, tolerance).map(Tensors::from_vec);
        }
        self.0.parameters.check(inputs)?;
        let scope = Scope::current();
        self.plan(&scope, inputs)?.run(inputs, scope.context().memory_limit(), None)
    }

    fn plan(&self, scope: &Scope, inputs: &[&Tensor]) -> Result<Arc<Plan>> {
        let devices = || inputs.iter().map(|input| input.device());
        let fits = |(key, _): &&(PlanKey, _)| {
            key.context == *scope.context()
                && key.request == *scope.request()
                && key.argument_devices.iter().copied().eq(devices())
        };
        if let Some((_, plan)) = self.0.plans.read().unwrap_or_else(PoisonError::into_inner).iter().find(fits)
        {
            return Ok(plan.clone());
        }
        // No lock is held meanwhile, so two threads may both plan, and neither waits.
        let plan = Arc::new(exec::timed("(planning)", || Plan::new(&self.optimize_for(devices())?.0))?);
        let key = PlanKey {
            context: scope.context().clone(),
            request: scope.request().clone(),
            argument_devices: devices().collect(),
        };
        let mut plans = self.0.plans.write().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, earlier)) = plans.iter().find(fits) {
            return Ok(earlier.clone());
        }
        plans.truncate(MOST_PLANS - 1);
        plans.push_front((key, plan.clone()));
        Ok(plan)
    }

    /// The graph that a call in this thread's scope would run if its arguments were on the host, and
    /// what each pass did.
    pub fn optimize(&self) -> Result<(Module, PassReport)> {
        self.optimize_for(self.module().main.arguments().iter().map(|_| Device::HOST))
    }

    /// As [`optimize`](Self::optimize), for arguments on these devices.
    pub fn optimize_for(
        &self,
        argument_devices: impl IntoIterator<Item = Device>,
    ) -> Result<(Module, PassReport)> {
        let target = Target::new(self.module(), argument_devices.into_iter().collect())?;
        opsmith_core::staging::unrecorded(|| pass::optimize(self.module(), &self.0.config, &target))
    }

    /// Frees the plans and what they hold for each shape. The next call makes them again.
    pub fn trim(&self) {
        self.0.plans.write().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

fn borrowed(inputs: &[impl Borrow<Tensor>]) -> SmallVec<[&Tensor; 8]> {
    inputs.iter().map(Borrow::borrow).collect()
}

/// Prints the graph as it was traced.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module().fmt(f)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("parameters", &self.0.parameters).finish_non_exhaustive()
    }
}
