use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use opsmith::graph::Function;
use opsmith::graph::pass::Config;
use opsmith::{Error, Result, Tensor};
use opsmith_onnx_format::code_of;
use opsmith_onnx_format::proto::Type;

use crate::file::{self, File, Folder};
use crate::import::{self, Forced, Given, Outcome, Use};
use crate::{Outputs, Port, Size, error};

/// The most functions that a model keeps, if it needs one for each shape or value of its inputs.
const MOST_VARIANTS: usize = 16;

/// Reads and imports a model, with any external data in its folder.
///
/// # Errors
/// If the file is not a sound model, or has nodes that no op fills: those are listed all at once.
pub fn load(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    let (folder, bytes) = Folder::of(path).map_err(|cause| error!(File, "cannot read {path:?}: {cause}"))?;
    let model = file::decode(bytes, Some(&folder)).and_then(Model::new);
    model.map_err(|cause| Error::new(cause.kind(), format!("cannot load {path:?}: {cause}")))
}

/// As [`load`], for a model that has all its data in itself.
pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Model> {
    Model::new(file::decode(bytes.into(), None)?)
}

/// An imported model. A clone is the same model, and any number of threads can run it at once.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    file: Arc<File>,
    /// By input of the file.
    bound: Vec<Option<Tensor>>,
    /// The inputs that are not bound, and their positions in the file.
    inputs: Vec<Port>,
    positions: Vec<usize>,
    output_names: Arc<[String]>,
    config: Config,
    forced: Forced,
    /// The newest first.
    variants: RwLock<VecDeque<Arc<Variant>>>,
}

/// The model as a function, for some of the ways in which it can be called.
struct Variant {
    /// By input of the file.
    uses: Vec<Use>,
    function: Function,
}

impl Model {
    fn new(file: File) -> Result<Self> {
        Self::assemble(
            vec![None; file.graph.inputs.len()],
            Arc::new(file),
            Config::default(),
            Forced::default(),
        )
    }

    fn assemble(bound: Vec<Option<Tensor>>, file: Arc<File>, config: Config, forced: Forced) -> Result<Self> {
        let free =
            file.graph.inputs.iter().cloned().enumerate().filter(|(position, _)| bound[*position].is_none());
        let ((positions, inputs), output_names) =
            (free.unzip(), file.graph.outputs.iter().map(|output| output.name.clone()).collect());
        let model = Self(Arc::new(Shared {
            file,
            bound,
            inputs,
            positions,
            output_names,
            config,
            forced,
            variants: RwLock::default(),
        }));
        model.declared_variant().map(|_| model)
    }

    /// The inputs that a run takes.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What a run gives.
    pub fn outputs(&self) -> &[Port] {
        &self.0.file.graph.outputs
    }

    /// The model with one input fixed, so that what depends on it alone is folded. The weights are shared.
    ///
    /// # Errors
    /// If there is no such input, or `value` is not of its type.
    pub fn bind(&self, name: &str, value: Tensor) -> Result<Self> {
        let (position, mut bound) = (self.position(name, &value)?, self.0.bound.clone());
        bound[position] = Some(value);
        Self::assemble(bound, self.0.file.clone(), self.0.config.clone(), self.0.forced.clone())
    }

    /// The model with every node of one type on the fallback runtime, as in `"Softmax"` or `"com.example::Name"`.
    /// That shows whether a native op is at fault for a result, and what it gains.
    ///
    /// # Errors
    /// If the model has no such node, or the fallback cannot run it.
    pub fn with_fallback_for(&self, op_type: &str) -> Result<Self> {
        let Shared { file, bound, config, forced, .. } = &*self.0;
        if !file.has_node_of(op_type) {
            return Err(error!(
                Argument,
                "the model has no node of type {op_type:?}; name one as its file does"
            ));
        }
        let forced =
            Forced { types: [&forced.types[..], &[op_type.to_owned()]].concat(), ..Forced::default() };
        Self::assemble(bound.clone(), file.clone(), config.clone(), forced)
    }

    /// The same model under other passes.
    #[must_use]
    pub fn with_config(&self, config: Config) -> Self {
        let Shared { file, bound, inputs, positions, output_names, .. } = &*self.0;
        let again = |old: &Arc<Variant>| {
            Arc::new(Variant { uses: old.uses.clone(), function: old.function.with_config(config.clone()) })
        };
        let variants = RwLock::new(
            self.0.variants.read().unwrap_or_else(PoisonError::into_inner).iter().map(again).collect(),
        );
        let (file, bound, inputs, positions) =
            (file.clone(), bound.clone(), inputs.clone(), positions.clone());
        Self(Arc::new(Shared {
            file,
            bound,
            inputs,
            positions,
            output_names: output_names.clone(),
            config,
            forced: self.0.forced.clone(),
            variants,
        }))
    }

    /// Runs the model. Inputs that have a default can be left out.
    ///
    /// # Errors
    /// If an input is missing, unknown or not of its declared type, or a node fails.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
    ) -> Result<Outputs> {
        let given = self.arrange(inputs)?;
        let variant = self.variant_for(&given)?;
        let arguments =
            given.iter().zip(&variant.uses).filter_map(|(input, how)| input.filter(|_| how.is_argument()));
        Ok(Outputs {
            names: self.0.output_names.clone(),
            tensors: variant.function.call_all(&arguments.collect::<Vec<_>>())?,
        })
    }

    /// The model as one function for all shapes. Its arguments are the inputs that have no default, in order.
    ///
    /// # Errors
    /// If its graph depends on the shapes or the values of its inputs: use [`function_for`](Self::function_for).
    pub fn function(&self) -> Result<Function> {
        self.declared_variant()?.map(|variant| variant.function.clone()).map_err(|reason| {
            error!(Argument, "the model is not one function for all inputs, since {reason}; give it example inputs, with `function_for` or the program's `--inputs`")
        })
    }

    /// The function that [`run`](Self::run) would call for these inputs. Its arguments have their names. An
    /// input whose value shapes the graph is not among them.
    pub fn function_for<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
    ) -> Result<Function> {
        Ok(self.variant_for(&self.arrange(inputs)?)?.function.clone())
    }

    /// Where the input is in the file, if `value` suits it.
    fn position(&self, name: &str, value: &Tensor) -> Result<usize> {
        let Some(index) = self.inputs().iter().position(|input| input.name == name) else {
            return Err(error!(Argument, "the model has no input {name:?}; it takes {}", self.usage()));
        };
        let port = &self.inputs()[index];
        let fits = |(size, &extent): (&Size, &usize)| !matches!(*size, Size::Fixed(fixed) if fixed != extent);
        let has_shape = port
            .shape
            .as_ref()
            .is_none_or(|shape| shape.len() == value.rank() && shape.iter().zip(value.shape()).all(fits));
        let message = || {
            format!(
                "the input {name:?} is declared as {port}, but it is given {}{:?}; make them agree",
                value.dtype(),
                value.shape()
            )
        };
        match has_shape {
            _ if let Some(declared) = &port.opaque => {
                let is_optional = |name: &str| name.starts_with("optional");
                let given = match value.opaque_type() {
                    Some(ty) => ty.name.clone(),
                    None => Type::tensor(code_of(value.dtype()), None).to_opaque().name,
                };
                // The empty value has no type of its own, so the runtime is left to judge an optional one.
                let fits = given == declared.name
                    || *declared.name == format!("optional({given})")
                    || is_optional(&given) && is_optional(&declared.name);
                fits.then_some(self.0.positions[index]).ok_or_else(|| {
                    error!(
                        DType,
                        "the input {name:?} is declared as {port}, but it is given {given}; make them agree"
                    )
                })
            }
            _ if port.dtype != Some(value.dtype()) => Err(error!(DType, "{}", message())),
            false => Err(error!(Shape, "{}", message())),
            true => Ok(self.0.positions[index]),
        }
    }

    fn usage(&self) -> String {
        let required: Vec<_> = self
            .inputs()
            .iter()
            .filter(|input| !input.has_default)
            .map(|input| format!("{:?} ({input})", input.name))
            .collect();
        if required.is_empty() { "none".to_owned() } else { required.join(", ") }
    }

    /// The inputs by their positions in the file.
    fn arrange<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
    ) -> Result<Vec<Option<&'a Tensor>>> {
        let mut given = vec![None; self.0.bound.len()];
        for (name, value) in inputs {
            if given[self.position(name.as_ref(), value)?].replace(value).is_some() {
                return Err(error!(Argument, "the input {:?} is given twice; give it once", name.as_ref()));
            }
        }
        match self
            .inputs()
            .iter()
            .zip(&self.0.positions)
            .find(|(input, position)| !input.has_default && given[**position].is_none())
        {
            Some((input, _)) => Err(error!(
                Argument,
                "the input {:?} is missing; the model takes {}",
                input.name,
                self.usage()
            )),
            None => Ok(given),
        }
    }

    /// The variant that knows only what the file declares, or why there is none.
    fn declared_variant(&self) -> Result<Result<Arc<Variant>, String>> {
        let ports = self.0.file.graph.inputs.iter().zip(&self.0.bound);
        let uses: Vec<_> = ports
            .map(
                |(port, bound)| if port.has_default || bound.is_some() { Use::Absent } else { Use::Declared },
            )
            .collect();
        if let Some(known) = self.find(|variant| variant.uses == uses) {
            return Ok(Ok(known));
        }
        Ok(match import::import(&self.0.file, &self.0.bound, &uses, &self.0.forced)? {
            Outcome::Function(function) => Ok(self.keep(uses, &function)),
            Outcome::Needs { reason, .. } => Err(reason),
        })
    }

    fn variant_for(&self, given: &Given<'_>) -> Result<Arc<Variant>> {
        let ports = &self.0.file.graph.inputs;
        let keeps_names = import::keeps_names(ports, given);
        let suits = |(how, input): (&Use, &Option<&Tensor>)| how.suits(*input, keeps_names);
        if let Some(known) = self.find(|variant| variant.uses.iter().zip(given).all(suits)) {
            return Ok(known);
        }
        let first = |input: &Option<_>| {
            input.map_or(Use::Absent, |_| if keeps_names { Use::Declared } else { Use::Unnamed })
        };
        let start: Vec<_> = given.iter().map(first).collect();
        let (mut uses, mut forced) = (start.clone(), self.0.forced.clone());
        loop {
            let (inputs, reason, nodes) = match import::import(&self.0.file, &self.0.bound, &uses, &forced)? {
                Outcome::Function(function) => return Ok(self.keep(uses, &function)),
                Outcome::Needs { inputs, reason, nodes } => (inputs, reason, nodes),
            };
            if import::learn(&mut uses, given, inputs)? {
                continue;
            }
            // With those nodes on the fallback, one function may serve all shapes.
            let (fallback, before) = (import::Fallback::default(), forced.nodes.len());
            let obstacle = fallback.obstacle();
            forced.nodes.extend(nodes);
            if obstacle.is_some() || forced.nodes.len() == before {
                let obstacle = obstacle.map(|cause| format!("\nThe fallback cannot run it, since {cause}"));
                return Err(error!(
                    Unsupported,
                    "{reason}, and that is computed from data; export the model with a constant there{}",
                    obstacle.unwrap_or_default()
                ));
            }
            uses.clone_from(&start);
        }
    }

    fn find(&self, is_wanted: impl Fn(&Variant) -> bool) -> Option<Arc<Variant>> {
        self.0
            .variants
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .find(|variant| is_wanted(variant))
            .cloned()
    }

    fn keep(&self, uses: Vec<Use>, function: &Function) -> Arc<Variant> {
        let variant = Arc::new(Variant { uses, function: function.with_config(self.0.config.clone()) });
        let mut variants = self.0.variants.write().unwrap_or_else(PoisonError::into_inner);
        variants.truncate(MOST_VARIANTS - 1);
        variants.push_front(variant.clone());
        variant
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish()
    }
}
