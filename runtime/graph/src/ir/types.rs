//! What is known of a value before the function is called.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use opsmith_core::fallback::ValueType;
use opsmith_core::placement::MAX_PINNED_ELEMENTS;
use opsmith_core::shape::Dims;
use opsmith_core::{DType, Tensor};

/// An extent that each call chooses. Two that are equal have the same value in every call; two that
/// differ may too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(Arc<str>);

/// A formula longer than this says nothing that a reader or a pass can use.
const LONGEST_FORMULA: usize = 80;

impl Symbol {
    fn named(name: &str) -> Self {
        Self(name.into())
    }

    /// One that equals no other.
    fn fresh() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(format!("?{}", COUNT.fetch_add(1, Relaxed)).into())
    }

    /// Its name, or its formula over other symbols. One with neither starts with `?`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The extent of one axis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extent {
    /// The same in every call.
    Fixed(usize),
    /// Chosen by each call.
    Symbolic(Symbol),
}

impl Extent {
    /// One that is known to equal no other.
    pub fn unknown() -> Self {
        Self::Symbolic(Symbol::fresh())
    }

    /// The symbol of this name, if it is one: a letter or `_`, and then letters, digits and `_`.
    pub fn named(name: &str) -> Option<Self> {
        let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|next| next.is_alphanumeric() || next == '_');
        is_name.then(|| Self::Symbolic(Symbol::named(name)))
    }

    /// The symbol that is this formula, so that the same formula gives the same symbol.
    pub(crate) fn formula(text: &str) -> Self {
        if text.len() > LONGEST_FORMULA { Self::unknown() } else { Self::Symbolic(Symbol::named(text)) }
    }

    /// The number, if it is fixed.
    pub fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(extent) = *self { Some(extent) } else { None }
    }

    /// Whether the two could be equal in some call.
    pub fn may_equal(&self, other: &Self) -> bool {
        self.fixed().zip(other.fixed()).is_none_or(|(own, theirs)| own == theirs)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(extent) => extent.fmt(f),
            Self::Symbolic(symbol) => f.pad(symbol.as_str()),
        }
    }
}

/// The type of a value: a dtype and a shape, a handle to a resource, or one that only a fallback runtime knows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    dtype: DType,
    shape: Arc<[Extent]>,
    is_resource: bool,
    foreign: Option<Arc<ValueType>>,
}

impl Type {
    /// A tensor's type.
    pub fn new(dtype: DType, shape: impl IntoIterator<Item = Extent>) -> Self {
        Self { dtype, shape: shape.into_iter().collect(), is_resource: false, foreign: None }
    }

    /// The type of any handle. It counts as a `u64` of rank 0.
    pub fn resource() -> Self {
        Self { is_resource: true, ..Self::new(DType::U64, []) }
    }

    pub(super) fn opaque(foreign: ValueType) -> Self {
        Self { foreign: Some(Arc::new(foreign)), ..Self::new(DType::Opaque, []) }
    }

    /// What a fallback runtime knows of a value whose dtype is [`Opaque`](DType::Opaque).
    pub fn foreign(&self) -> Option<&ValueType> {
        self.foreign.as_deref()
    }

    /// The type of a real tensor or handle.
    pub fn of(tensor: &Tensor) -> Self {
        if let Some(ty) = tensor.opaque_type() {
            return Self::opaque(ValueType::Opaque(ty.clone()));
        }
        Self {
            is_resource: tensor.is_handle(),
            ..Self::new(tensor.dtype(), tensor.shape().iter().copied().map(Extent::Fixed))
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[Extent] {
        &self.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Whether it is a handle.
    pub fn is_resource(&self) -> bool {
        self.is_resource
    }

    /// The shape, if every extent is fixed.
    pub fn fixed_shape(&self) -> Option<Dims> {
        self.shape.iter().map(Extent::fixed).collect()
    }

    /// The number of elements, if every extent is fixed.
    pub fn fixed_len(&self) -> Option<usize> {
        self.shape.iter().try_fold(1usize, |len, extent| Some(len.saturating_mul(extent.fixed()?)))
    }

    /// Whether it may hold extents: arithmetic on those is done while a shape is bound.
    pub(crate) fn is_small_integer(&self) -> bool {
        self.dtype().is_integer()
            && !self.is_resource
            && self.fixed_len().is_some_and(|len| len <= MAX_PINNED_ELEMENTS)
    }

    /// Whether one tensor could have both types.
    pub fn may_equal(&self, other: &Self) -> bool {
        (self.dtype, self.is_resource, self.rank()) == (other.dtype, other.is_resource, other.rank())
            && self.shape.iter().zip(other.shape()).all(|(own, theirs)| own.may_equal(theirs))
    }

    /// The same type with other extents.
    pub(crate) fn with_shape(&self, shape: impl IntoIterator<Item = Extent>) -> Self {
        Self { shape: shape.into_iter().collect(), foreign: self.foreign.clone(), ..*self }
    }

    /// The same shape with another dtype.
    pub(crate) fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, ..self.clone() }
    }
}

/// Prints `f32[batch, 384]`, or `resource`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_resource {
            return f.write_str("resource");
        }
        if let Some(foreign) = &self.foreign {
            return write!(f, "opaque {foreign}");
        }
        write!(
            f,
            "{}[{}]",
            self.dtype,
            self.shape.iter().map(Extent::to_string).collect::<Vec<_>>().join(", ")
        )
    }
}
