//! An op of another runtime, by name.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::error::error;
use crate::{DType, Result, Tensor};

/// The op of this name, which starts with its runtime's prefix: `onnx.Det`, `onnx.com.microsoft::Gelu` or
/// `tf.StringLength`.
pub fn op(name: impl Into<String>) -> ForeignOp {
    ForeignOp {
        name: name.into(),
        attributes: Vec::new(),
        version: None,
        absent_inputs: Vec::new(),
        absent_results: Vec::new(),
        definition: None,
        reason: None,
    }
}

/// An op of another runtime, with its attributes. [`op`] makes one.
#[derive(Clone)]
#[must_use]
pub struct ForeignOp {
    name: String,
    attributes: Vec<(String, Setting)>,
    version: Option<i64>,
    absent_inputs: Vec<usize>,
    absent_results: Vec<usize>,
    definition: Option<Arc<dyn Any + Send + Sync>>,
    reason: Option<String>,
}

/// Building.
impl ForeignOp {
    /// Sets an attribute.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Setting>) -> Self {
        let name = name.into();
        self.attributes.retain(|(earlier, _)| *earlier != name);
        self.attributes.push((name, value.into()));
        self
    }

    /// Asks for the op as ONNX's opset `version` has it. The default is 21, or the first that has a newer op.
    pub fn at_version(self, version: i64) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Leaves out an optional input that has others after it. The tensors of a call fill the other positions.
    pub fn without_input(mut self, position: usize) -> Self {
        self.absent_inputs.push(position);
        self
    }

    /// As [`without_input`](Self::without_input), for a result.
    pub fn without_result(mut self, position: usize) -> Self {
        self.absent_results.push(position);
        self
    }

    /// Adds what only the op's own runtime understands, such as a subgraph.
    pub fn defined_by(self, definition: Arc<dyn Any + Send + Sync>) -> Self {
        Self { definition: Some(definition), ..self }
    }

    /// Says why no native op does its work, for those who read the graph.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }
}

/// Reading, for a runtime.
impl ForeignOp {
    /// Its whole name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its runtime's prefix.
    pub fn prefix(&self) -> Result<&str> {
        self.name.split_once('.').map(|(prefix, _)| prefix).ok_or_else(|| {
            let name = self.name.escape_debug();
            error!(Argument, "the name has no runtime's prefix; write \"onnx.{name}\" or \"tf.{name}\"")
        })
    }

    /// Its name without the prefix.
    pub fn own_name(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(_, own)| own)
    }

    /// What [`with`](Self::with) has set.
    pub fn attributes(&self) -> &[(String, Setting)] {
        &self.attributes
    }

    /// What [`at_version`](Self::at_version) has set.
    pub fn version(&self) -> Option<i64> {
        self.version
    }

    /// The positions of the inputs that are left out.
    pub fn absent_inputs(&self) -> &[usize] {
        &self.absent_inputs
    }

    /// The positions of the results that are left out.
    pub fn absent_results(&self) -> &[usize] {
        &self.absent_results
    }

    /// What [`because`](Self::because) has said.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// What [`defined_by`](Self::defined_by) has added, if it is a `D`.
    pub fn definition<D: Any>(&self) -> Option<&D> {
        self.definition.as_deref()?.downcast_ref()
    }
}

/// Two that feed a hasher the same bytes are the same op.
impl Hash for ForeignOp {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.attributes, self.version, &self.absent_inputs, &self.absent_results).hash(state);
        self.definition.as_ref().map(|definition| Arc::as_ptr(definition).addr()).hash(state);
    }
}

/// Prints the name, and the attributes in braces.
impl fmt::Debug for ForeignOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name.escape_debug())?;
        f.debug_map().entries(self.attributes.iter().map(|(name, value)| (name, value))).finish()
    }
}

/// The value of an attribute of a [`ForeignOp`]. Rust's numbers, text, dtypes and lists of them convert to it.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each is the value of that type")]
pub enum Setting {
    Bool(bool),
    Int(i64),
    Float(f32),
    Text(Vec<u8>),
    DType(DType),
    Tensor(Tensor),
    Bools(Vec<bool>),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<Vec<u8>>),
    DTypes(Vec<DType>),
    /// An extent of -1 is unknown.
    Shapes(Vec<Vec<i64>>),
}

macro_rules! settings {
    ($($type:ty: $one:ident $many:ident |$value:ident| $convert:expr,)*) => {$(
        impl From<$type> for Setting {
            fn from($value: $type) -> Self {
                Self::$one($convert)
            }
        }

        impl From<Vec<$type>> for Setting {
            fn from(list: Vec<$type>) -> Self {
                Self::$many(list.into_iter().map(|$value| $convert).collect())
            }
        }

        impl From<&[$type]> for Setting {
            fn from(list: &[$type]) -> Self {
                list.to_vec().into()
            }
        }

        impl<const N: usize> From<[$type; N]> for Setting {
            fn from(list: [$type; N]) -> Self {
                Vec::from(list).into()
            }
        }
    )*};
}

settings! {
    bool: Bool Bools |value| value,
    i32: Int Ints |value| value.into(),
    i64: Int Ints |value| value,
    f32: Float Floats |value| value,
    f64: Float Floats |value| value as f32,
    &str: Text Texts |value| value.into(),
    String: Text Texts |value| value.into(),
    DType: DType DTypes |value| value,
}

impl From<Tensor> for Setting {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for Setting {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

/// Floats count by their bits, and a tensor by its elements.
impl Hash for Setting {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
            Self::DType(dtype) => dtype.hash(state),
            Self::Tensor(tensor) => {
                (tensor.dtype(), tensor.shape()).hash(state);
                (tensor.strings().ok(), tensor.to_bytes().ok()).hash(state);
            }
            Self::Bools(list) => list.hash(state),
            Self::Ints(list) => list.hash(state),
            Self::Floats(list) => bytemuck::cast_slice::<_, u32>(list).hash(state),
            Self::Texts(list) => list.hash(state),
            Self::DTypes(list) => list.hash(state),
            Self::Shapes(list) => list.hash(state),
        }
    }
}
