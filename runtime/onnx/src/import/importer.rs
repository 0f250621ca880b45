//! Walks a model's graphs, and has each node filled.

use std::cell::{Cell, RefCell};

use opsmith::graph::{self, Function};
use opsmith::{Context, DType, Error, ErrorKind, Result, Tensor, staging};
use rustc_hash::FxHashMap;

use super::foreign::{self, Fallback, Forced};
use super::inputs::{self, InputSet, Use};
use super::refusals::{Refusals, lacks_filler};
use super::registry::{Filler, fillers, is_built_in};
use super::value::{Content, Value};
use super::{Node, control, extents, precision};
use crate::file::{self, Attribute, File, Graph, Opsets};
use crate::{MAX_NESTING, error};

/// The most nodes that one import may visit. Functions and loops can multiply a small file without end.
const MOST_VISITS: usize = 1_000_000;

pub(crate) enum Outcome {
    Function(Function),
    /// It must know the shapes of the inputs, or even the values of these.
    Needs {
        inputs: InputSet,
        reason: String,
        /// The addresses of the nodes that need it.
        nodes: Vec<usize>,
    },
}

pub(super) struct Importer<'a> {
    file: &'a File,
    forced: &'a Forced,
    fallback: Fallback,
    refusals: RefCell<Refusals>,
    need: RefCell<Option<(InputSet, String)>>,
    needy: RefCell<Vec<usize>>,
    visits: Cell<usize>,
    /// How often a node has been refused, or has needed to know more.
    troubles: Cell<usize>,
}

/// The names that a node can see.
pub(super) struct Scope<'s, 'a> {
    values: FxHashMap<&'a str, Value>,
    outer: Option<&'s Scope<'s, 'a>>,
    pub opsets: &'a Opsets,
    /// In a function: the attributes of the node that calls it.
    pub attributes: &'s [(&'a str, &'a Attribute)],
    depth: usize,
}

/// `bound` and `uses` are by input of the file.
pub(crate) fn import(
    file: &File,
    bound: &[Option<Tensor>],
    uses: &[Use],
    forced: &Forced,
) -> Result<Outcome> {
    let importer = Importer {
        file,
        forced,
        fallback: Fallback::default(),
        needy: RefCell::default(),
        refusals: RefCell::default(),
        need: RefCell::default(),
        visits: Cell::new(0),
        troubles: Cell::new(0),
    };
    let trace = |arguments| {
        // A node with no kernel goes to the fallback whole, not as the ops that it would have become.
        let main = |arguments| staging::native_only(|| importer.main(bound, uses, arguments));
        Function::trace_all(arguments, |arguments| graph::folding(|| main(arguments)))
    };
    let traced = inputs::arguments(&file.graph.inputs, uses).and_then(|arguments| match arguments {
        Ok(arguments) => trace(arguments),
        Err(name) => {
            importer.need.replace(Some((
                InputSet::default(),
                format!("the rank of its input {name:?} is not declared"),
            )));
            Err(error!(Unsupported, "a rank is not known"))
        }
    });
    let (mut refusals, need) = (importer.refusals.take(), importer.need.take());
    let has_failed = !refusals.is_empty();
    // Once it knows more, the import may meet any node. Those without a filler are refused now if nothing could run them.
    if has_failed || need.is_some() {
        refusals.survey(file)?;
    }
    if has_failed || !refusals.is_empty() && importer.fallback.obstacle().is_some() {
        refusals.into_result(importer.fallback.obstacle())?;
    }
    match need {
        Some((inputs, reason)) => Ok(Outcome::Needs { inputs, reason, nodes: importer.needy.take() }),
        None => traced.map(Outcome::Function),
    }
}

fn is_missing(value: &Value) -> bool {
    matches!(value.content, Content::Missing)
}

impl<'a> Scope<'_, 'a> {
    pub fn get(&self, name: &str) -> Option<&Value> {
        std::iter::successors(Some(self), |scope| scope.outer).find_map(|scope| scope.values.get(name))
    }
}

impl<'a> Importer<'a> {
    fn main(&self, bound: &[Option<Tensor>], uses: &[Use], arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut arguments = arguments.into_iter();
        let inputs = uses.iter().zip(bound).enumerate().map(|(position, (how, bound))| match how {
            Use::Absent => bound.clone().map(Value::from),
            Use::Known(tensor) => Some(tensor.clone().into()),
            _ => Some(Value { content: Content::Tensor(arguments.next()?), sources: InputSet::of(position) }),
        });
        let root = Scope {
            values: FxHashMap::default(),
            outer: None,
            opsets: &self.file.opsets,
            attributes: &[],
            depth: 0,
        };
        let outputs = self.run(&self.file.graph, inputs.collect(), root)?;
        let output = |(value, port): (&Value, &file::Port)| match (value.to_tensor()?, port.dtype) {
            (tensor, Some(declared))
                if ![tensor.dtype(), DType::Opaque].contains(&declared)
                    && tensor.dtype() != DType::Opaque =>
            {
                Err(error!(
                    File,
                    "the output {:?} is declared as {declared}, but it is {}; export the model again",
                    port.name,
                    tensor.dtype()
                ))
            }
            (tensor, _) => Ok(tensor),
        };
        outputs.iter().zip(&self.file.graph.outputs).map(output).collect()
    }

    /// Imports a branch or a loop's body, which sees the names in `outer`.
    pub fn subgraph(
        &self,
        graph: &'a Graph,
        inputs: Vec<Value>,
        outer: &Scope<'_, 'a>,
    ) -> Result<Vec<Value>> {
        if inputs.len() != graph.inputs.len() {
            return Err(error!(
                File,
                "its subgraph takes {} inputs, but it is given {}",
                graph.inputs.len(),
                inputs.len()
            ));
        }
        let scope =
            Scope { values: FxHashMap::default(), outer: Some(outer), depth: outer.depth + 1, ..*outer };
        self.run(graph, inputs.into_iter().map(Some).collect(), scope)
    }

    fn run(
        &self,
        graph: &'a Graph,
        inputs: Vec<Option<Value>>,
        mut scope: Scope<'_, 'a>,
    ) -> Result<Vec<Value>> {
        if scope.depth > MAX_NESTING {
            return Err(error!(
                File,
                "functions and subgraphs nest more than {MAX_NESTING} deep, or a function calls itself"
            ));
        }
        for (name, tensor) in &graph.initializers {
            let content = tensor.clone().map_or_else(Content::Unusable, Content::Tensor);
            scope.values.insert(name, Value { content, sources: InputSet::default() });
        }
        scope.values.extend(
            graph.inputs.iter().zip(inputs).filter_map(|(port, input)| Some((port.name.as_str(), input?))),
        );
        for node in &graph.nodes {
            let outputs = self.node(node, &scope)?;
            scope.values.extend(
                node.outputs.iter().map(String::as_str).zip(outputs).filter(|(name, _)| !name.is_empty()),
            );
        }
        let lost = |name: &str| error!(File, "nothing gives the output {name:?}");
        graph
            .outputs
            .iter()
            .map(|output| scope.get(&output.name).cloned().ok_or_else(|| lost(&output.name)))
            .collect()
    }

    /// A node that is not supported, or that needs to know more, gives missing values, and the walk goes on.
    fn node(&self, source: &'a file::Node, scope: &Scope<'_, 'a>) -> Result<Vec<Value>> {
        if self.visits.replace(self.visits.get() + 1) >= MOST_VISITS {
            return Err(error!(
                File,
                "the model unfolds to more than {MOST_VISITS} nodes; flatten its loops and functions"
            ));
        }
        let read = || source.reads().filter_map(|name| scope.get(name));
        let sources = read().fold(InputSet::default(), |all, value| all.union(value.sources));
        let missing = || Ok(vec![Value { content: Content::Missing, sources }; source.outputs.len()]);
        if read().any(is_missing) {
            self.troubles.update(|count| count + 1);
            return missing();
        }
        let resolve = |(name, value): &'a (String, Attribute)| match value {
            Attribute::Reference(outer) => {
                Some((name.as_str(), scope.attributes.iter().find(|given| given.0 == outer)?.1))
            }
            value => Some((name.as_str(), value)),
        };
        let inputs = source.inputs.iter().map(|name| scope.get(name).cloned()).collect();
        let opset = scope.opsets.get(&source.kind[0]).copied().unwrap_or_default();
        let node = Node::new(source, opset, inputs, source.attributes.iter().filter_map(resolve).collect());
        let troubles = self.troubles.get();
        let outcome = match self.fill_natively(&node, scope) {
            Err(cause) if node.need.borrow().is_none() && self.troubles.get() == troubles => {
                self.fall_back(&node, scope, cause)
            }
            outcome => outcome,
        };
        match outcome {
            Ok(outputs) => {
                // A shape that is known depends on no input, even if it is that of one.
                let value = |content| {
                    let is_constant = matches!(&content, Content::Tensor(tensor) if !tensor.is_traced());
                    let is_known_shape = is_constant && matches!(node.op_type(), "Shape" | "Size");
                    Value { content, sources: if is_known_shape { InputSet::default() } else { sources } }
                };
                Ok(outputs.into_iter().map(value).collect())
            }
            Err(_) if let Some((inputs, reason)) = node.need.take() => {
                let mut need = self.need.borrow_mut();
                let (all, _) = need.get_or_insert((inputs, reason));
                *all = all.union(inputs);
                self.needy.borrow_mut().push(source.address());
                self.troubles.update(|count| count + 1);
                missing()
            }
            // It has only passed on the trouble of a node inside it.
            Err(cause) if cause.kind() == ErrorKind::Unsupported && self.troubles.get() > troubles => {
                missing()
            }
            Err(cause) if cause.kind() == ErrorKind::Unsupported => {
                self.refusals.borrow_mut().add(source, cause.to_string());
                self.troubles.update(|count| count + 1);
                missing()
            }
            // One name is enough: that of the innermost node.
            Err(cause) if cause.to_string().starts_with("the node ") => Err(cause),
            Err(cause) => Err(Error::new(cause.kind(), format!("the node {node:?}: {cause}"))),
        }
    }

    fn fill_natively(&self, node: &Node<'a>, scope: &Scope<'_, 'a>) -> Result<Vec<Content>> {
        let is_call = self.file.functions.contains_key(&node.source.kind);
        match lacks_filler(self.file, node.source, scope.opsets)? {
            Some(reason) => Err(node.unsupported(reason)),
            None if let Some(reason) = self.forced.reason(node.source) => Err(node.unsupported(reason)),
            None if !is_call && node.values().iter().flatten().any(Value::is_opaque) => {
                Err(node.unsupported("an input has no known rank, or none of opsmith's dtypes"))
            }
            None => self.fill(node, scope),
        }
    }

    /// `native` is why no op fills the node. A mix of dtypes that the ops refuse may still be one that ONNX allows.
    fn fall_back(&self, node: &Node<'a>, scope: &Scope<'_, 'a>, native: Error) -> Result<Vec<Content>> {
        let (is_allowed, is_unsupported) =
            (Context::current().allows_fallback(), native.kind() == ErrorKind::Unsupported);
        if !(is_unsupported || is_allowed && native.kind() == ErrorKind::DType)
            || self.fallback.fault().is_some()
        {
            return Err(native);
        }
        let reason = native.to_string().lines().next().unwrap_or_default().to_owned();
        match foreign::import(self.file, node, scope, &reason) {
            // Where it is forbidden, its types still let the walk go on, and find every node that needs it.
            Ok(outputs) if !is_allowed => {
                self.refusals.borrow_mut().add(node.source, reason);
                Ok(outputs)
            }
            Ok(outputs) => {
                self.refusals.borrow_mut().excuse(node.source);
                Ok(outputs)
            }
            // It may be in a branch that these shapes never take.
            Err(cause) if is_allowed && cause.kind() == ErrorKind::Shape && scope.depth > 0 => Err(cause),
            Err(cause) if is_allowed && is_unsupported => {
                Err(node.unsupported(format_args!("{reason}; {cause}")))
            }
            Err(_) => Err(native),
        }
    }

    /// A user's op comes before a function of the model, and that before the standard ops.
    fn fill(&self, node: &Node<'a>, scope: &Scope<'_, 'a>) -> Result<Vec<Content>> {
        let [domain, op_type, _] = &node.source.kind;
        let usable =
            fillers(domain, op_type)?.iter().filter(|filler| filler.binding.opsets.contains(&node.opset()));
        let (standard, users): (Vec<_>, Vec<_>) = usable.partition(|filler| filler.is_standard);
        let refusal = match by_users(node, &users) {
            Err(cause) if cause.kind() == ErrorKind::Unsupported && node.need.borrow().is_none() => cause,
            decided => return decided,
        };
        node.forget_reads();
        let is_built_in = is_built_in(domain, op_type, node.opset());
        let outputs = match self.file.functions.get(&node.source.kind) {
            Some(function) => self.call(function, node, scope.depth)?,
            None if standard.is_empty() && !is_built_in => return Err(refusal),
            None if let Some(outputs) = extents::follow(node, |node| first_that_fits(node, &standard))? => {
                outputs
            }
            None if let Some(outputs) = precision::follow(node, |node| first_that_fits(node, &standard))? => {
                outputs
            }
            None if is_built_in => control::import(self, node, scope)?,
            None => tensors(first_that_fits(node, &standard)?),
        };
        node.check_understood(&outputs).map(|()| outputs)
    }

    fn call(&self, function: &'a file::Function, node: &Node<'a>, depth: usize) -> Result<Vec<Content>> {
        let given = |(name, default): &'a (String, Option<Attribute>)| {
            Some((name.as_str(), node.attribute(name).or(default.as_ref())?))
        };
        let attributes: Vec<_> = function.attributes.iter().filter_map(given).collect();
        let inputs =
            (0..function.body.inputs.len()).map(|position| node.optional_value(position).cloned()).collect();
        let scope = Scope {
            values: FxHashMap::default(),
            outer: None,
            opsets: &function.opsets,
            attributes: &attributes,
            depth: depth + 1,
        };
        Ok(self.run(&function.body, inputs, scope)?.into_iter().map(|value| value.content).collect())
    }
}

fn tensors(outputs: Vec<Tensor>) -> Vec<Content> {
    outputs.into_iter().map(Content::Tensor).collect()
}

fn attempt(node: &Node<'_>, filler: &Filler) -> Result<Vec<Tensor>> {
    node.forget_reads();
    let outputs = filler.run(node)?;
    node.check_understood(&tensors(outputs.clone())).map(|()| outputs)
}

/// If none fits, the error is that of the last, which is the most general.
fn first_that_fits(node: &Node<'_>, fillers: &[&Filler]) -> Result<Vec<Tensor>> {
    let mut refusal = node.unsupported("no op is bound to it");
    for filler in fillers {
        match attempt(node, filler) {
            Err(cause) if cause.kind() == ErrorKind::Unsupported && node.need.borrow().is_none() => {
                refusal = cause
            }
            decided => return decided,
        }
    }
    Err(refusal)
}

/// Nothing ranks two users' ops, so only one may fit.
fn by_users(node: &Node<'_>, fillers: &[&Filler]) -> Result<Vec<Content>> {
    let outputs = first_that_fits(node, fillers)?;
    let fitting = fillers.iter().filter(|filler| fillers.len() > 1 && attempt(node, filler).is_ok());
    match fitting.map(|filler| filler.source).collect::<Vec<_>>()[..] {
        [first, second, ..] => Err(error!(
            Registry,
            "both {first} and {second} are bound to it; remove one, or give them different opsets"
        )),
        _ => Ok(tensors(outputs)),
    }
}
