//! What a runtime is told of a value, and tells of one, before it exists.

use std::fmt;
use std::sync::Arc;

use crate::DType;

/// The type of a value of another runtime.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// Numbers or strings.
    Tensor {
        /// The type of the elements.
        dtype: DType,
        /// `None` if not even the rank is known.
        shape: Option<Vec<Size>>,
    },
    /// Anything else.
    Opaque(OpaqueType),
}

/// What is known of one extent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// It is always this.
    Fixed(usize),
    /// It equals the others of this name.
    Named(Arc<str>),
    /// Nothing.
    Unknown,
}

/// A type that opsmith lacks, such as a sequence, a map or a tensor of 4-bit numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpaqueType {
    /// The [prefix](super::Runtime::prefix) of the runtime that knows it.
    pub runtime: &'static str,
    /// Its name for people.
    pub name: Arc<str>,
    /// That runtime's own description.
    pub encoded: Arc<[u8]>,
}

/// Prints `f32[batch, 3, ?]`, `f32[..]` for an unknown rank, or the name of an opaque type.
impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |size: &Size| match size {
            Size::Fixed(extent) => extent.to_string(),
            Size::Named(name) => name.escape_debug().to_string(),
            Size::Unknown => "?".to_owned(),
        };
        match self {
            Self::Tensor { dtype, shape: None } => write!(f, "{dtype}[..]"),
            Self::Tensor { dtype, shape: Some(shape) } => {
                write!(f, "{dtype}[{}]", shape.iter().map(size).collect::<Vec<_>>().join(", "))
            }
            Self::Opaque(ty) => f.write_str(&ty.name),
        }
    }
}
