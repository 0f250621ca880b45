use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use opsmith::{DType, Error, Result, Tensor};

use super::inputs::InputSet;
use super::value::{Content, Int, Value, fixed_shape};
use crate::error;
use crate::file::{self, Attribute, Graph, dtype_of};

/// A node of a model, as an [`adapter!`](crate::adapter) sees it.
///
/// An input is a traced tensor, or a real one if it is a constant. An attribute or an input that the
/// adapter never asks for makes the node unsupported, so none is ignored by mistake.
pub struct Node<'a> {
    pub(super) source: &'a file::Node,
    opset: i64,
    inputs: Vec<Option<Value>>,
    pub(super) attributes: Vec<(&'a str, &'a Attribute)>,
    /// Whether each input, and then each attribute, has been asked for.
    is_read: Vec<Cell<bool>>,
    /// What the import must know before this node can be imported, and why.
    pub(super) need: RefCell<Option<(InputSet, String)>>,
}

macro_rules! attribute_getters {
    ($($(#[$doc:meta])* $name:ident -> $type:ty, $what:literal, $pattern:pat => $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, name: &str) -> Result<Option<$type>> {
            match self.attribute(name) {
                None => Ok(None),
                Some($pattern) => Ok(Some($value)),
                Some(_) => Err(self.unsupported(format_args!("its attribute `{name}` is not {}", $what))),
            }
        }
    )*};
}

impl<'a> Node<'a> {
    pub(super) fn new(
        source: &'a file::Node,
        opset: i64,
        inputs: Vec<Option<Value>>,
        attributes: Vec<(&'a str, &'a Attribute)>,
    ) -> Self {
        Self {
            source,
            opset,
            is_read: vec![Cell::new(false); inputs.len() + attributes.len()],
            inputs,
            attributes,
            need: RefCell::default(),
        }
    }

    /// Its type, without the domain.
    pub fn op_type(&self) -> &'a str {
        &self.source.kind[1]
    }

    /// The model's version of the node's domain.
    pub fn opset(&self) -> i64 {
        self.opset
    }

    /// How many inputs it lists, counting absent ones.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// How many outputs it lists, counting absent ones.
    pub fn output_count(&self) -> usize {
        self.source.outputs.len()
    }

    /// Whether it has this output. An adapter can leave out those after the last that it has.
    pub fn has_output(&self, position: usize) -> bool {
        self.source.outputs.get(position).is_some_and(|name| !name.is_empty())
    }

    /// The error for a form of the node that the adapter does not cover.
    pub fn unsupported(&self, reason: impl Display) -> Error {
        error!(Unsupported, "{reason}")
    }

    /// An input that the node must have.
    pub fn input(&self, position: usize) -> Result<Tensor> {
        self.value(position)?.to_tensor()
    }

    /// An input that it may lack.
    pub fn optional(&self, position: usize) -> Result<Option<Tensor>> {
        self.optional_value(position).map(Value::to_tensor).transpose()
    }

    /// All its inputs.
    pub fn inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.input_count()).map(|position| self.input(position)).collect()
    }

    /// An input as a real tensor, for one that decides an attribute or a rank.
    ///
    /// # Errors
    /// If it is not a constant. Pass that error on: the model is then imported again for each shape of
    /// its inputs, and for each value of the small ones that this depends on.
    pub fn constant(&self, position: usize) -> Result<Option<Tensor>> {
        match self.optional(position)? {
            Some(tensor) if tensor.is_traced() => Err(self.needs(position, "the value")),
            constant => Ok(constant),
        }
    }

    /// The elements of a [`constant`](Self::constant) input, as integers.
    pub fn constant_ints(&self, position: usize) -> Result<Option<Vec<i64>>> {
        self.constant(position)?
            .map(|tensor| opsmith::staging::quietly(|| tensor.cast(DType::I64)?.to_vec()))
            .transpose()
    }

    /// The elements of a [`constant`](Self::constant) input, as floats.
    pub fn constant_floats(&self, position: usize) -> Result<Option<Vec<f64>>> {
        self.constant(position)?
            .map(|tensor| opsmith::staging::quietly(|| tensor.cast(DType::F64)?.to_vec()))
            .transpose()
    }

    /// The shape of an input, if the node cannot do without it. It fails as [`constant`](Self::constant) does.
    pub fn fixed_shape(&self, position: usize) -> Result<Vec<usize>> {
        fixed_shape(&self.input(position)?)?.ok_or_else(|| self.needs(position, "the shape"))
    }

    /// The elements of a short integer input, such as a shape, which need not be constant.
    pub fn integers(&self, position: usize) -> Result<Option<Vec<Int>>> {
        let Some(value) = self.optional_value(position) else { return Ok(None) };
        Ok(Some(value.to_ints()?.ok_or_else(|| self.needs(position, "the length"))?.items.clone()))
    }

    /// Says that an input has no effect on the outputs.
    pub fn ignore_input(&self, position: usize) {
        self.optional_value(position);
    }

    /// Says that an attribute has no effect on the outputs.
    pub fn ignore(&self, name: &str) {
        self.attribute(name);
    }

    attribute_getters! {
        /// An integer attribute.
        int -> i64, "an integer", &Attribute::Int(value) => value;
        /// An integer attribute that stands for `true` or `false`.
        flag -> bool, "0 or 1", &Attribute::Int(value @ (0 | 1)) => value == 1;
        /// A float attribute.
        float -> f64, "a float", &Attribute::Float(value) => value.into();
        /// A string attribute.
        text -> &'a str, "a string", Attribute::Text(text) => text;
        /// An attribute that lists integers.
        ints -> &'a [i64], "a list of integers", Attribute::Ints(list) => list;
        /// An attribute that lists floats.
        floats -> Vec<f64>, "a list of floats", Attribute::Floats(list) => list.iter().map(|&value| value.into()).collect();
        /// An attribute that lists strings.
        texts -> &'a [String], "a list of strings", Attribute::Texts(list) => list;
        /// A tensor attribute.
        tensor -> Tensor, "a tensor", Attribute::Tensor(tensor) => tensor.clone().map_err(|unheld| unheld.cause.clone())?;
        /// An attribute that names a dtype by ONNX's number.
        dtype -> DType, "a dtype", &Attribute::Int(code) => dtype_of(code)?;
    }

    /// The value of an attribute that the node must have: `node.required("axis", Node::int)`.
    pub fn required<T>(&self, name: &str, get: impl FnOnce(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        get(self, name)?.ok_or_else(|| error!(File, "it lacks the attribute `{name}`"))
    }

    pub(super) fn graph(&self, name: &str) -> Result<&'a Graph> {
        self.required(name, |node, name| {
            Ok(if let Some(Attribute::Graph(graph, _)) = node.attribute(name) { Some(graph) } else { None })
        })
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        let index = self.attributes.iter().position(|attribute| attribute.0 == name)?;
        self.is_read[self.inputs.len() + index].set(true);
        Some(self.attributes[index].1)
    }

    pub(super) fn optional_value(&self, position: usize) -> Option<&Value> {
        self.inputs.get(position)?.as_ref().inspect(|_| self.is_read[position].set(true))
    }

    pub(super) fn value(&self, position: usize) -> Result<&Value> {
        self.optional_value(position).ok_or_else(|| error!(File, "it lacks input {position}"))
    }

    /// The inputs, without counting as read.
    pub(super) fn values(&self) -> &[Option<Value>] {
        &self.inputs
    }

    pub(super) fn needs(&self, position: usize, what: &str) -> Error {
        let sources = self.inputs[position].as_ref().map(|value| value.sources).unwrap_or_default();
        let (source, name) = (self.source, &self.source.inputs[position]);
        let reason = format!(
            "the node {:?} ({}) needs to know {what} of {name:?}",
            source.label(),
            source.full_type()
        );
        self.unsupported(&self.need.borrow_mut().insert((sources, reason)).1)
    }

    /// Runs an adapter on this node with other inputs. What it reads counts as read here.
    pub(super) fn on_other_inputs<T>(
        &self,
        inputs: Vec<Option<Value>>,
        run: impl FnOnce(&Node<'_>) -> Result<T>,
    ) -> Result<T> {
        let other = Node::new(self.source, self.opset, inputs, self.attributes.clone());
        let result = run(&other);
        self.need.swap(&other.need);
        result.inspect(|_| {
            self.is_read
                .iter()
                .zip(&other.is_read)
                .for_each(|(own, theirs)| own.set(own.get() || theirs.get()))
        })
    }

    pub(super) fn forget_reads(&self) {
        self.is_read.iter().for_each(|is_read| is_read.set(false));
    }

    /// Fails if the adapter has overlooked something, or has not given every output.
    pub(super) fn check_understood(&self, outputs: &[Content]) -> Result<()> {
        let (inputs, attributes) = self.is_read.split_at(self.inputs.len());
        if let Some(index) = attributes.iter().position(|is_read| !is_read.get()) {
            return Err(self.unsupported(format_args!(
                "its attribute {:?} is not understood",
                self.attributes[index].0
            )));
        }
        if let Some(position) =
            (0..inputs.len()).find(|&position| self.inputs[position].is_some() && !inputs[position].get())
        {
            return Err(self.unsupported(format_args!("its input {position} is not understood")));
        }
        match (outputs.len()..self.output_count()).find(|&position| self.has_output(position)) {
            Some(position) => Err(self.unsupported(format_args!("its output {position} is not computed"))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({})", self.source.label(), self.source.full_type())
    }
}
