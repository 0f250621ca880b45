//! The one error type.

use std::fmt;

/// The result of anything in opsmith that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or axes do not fit the operation.
    Shape,
    /// A dtype is not allowed, or two dtypes differ.
    DType,
    /// An index is out of range.
    Index,
    /// An attribute or a setting has a value that cannot be used.
    Argument,
    /// A tensor is too large to describe or to allocate.
    Memory,
    /// Two kernels tie, or an op has none.
    Registry,
    /// A file cannot be read or written.
    File,
    /// A device name is malformed, or a call cannot be placed, or a copy is forbidden.
    Device,
    /// A closure cannot be traced, or a traced tensor was asked for what only a run has.
    Trace,
    /// A graph is malformed, or a pipeline or a pass is.
    Graph,
    /// A run was stopped by its cancel flag.
    Cancelled,
    /// A trace or a model needs an op, a dtype or an attribute that nothing implements.
    Unsupported,
    /// A fallback runtime has failed, or has refused its arguments.
    Fallback,
}

/// A failure, with its cause and the op in which it happened.
// Boxed, so that `Result<Tensor>` is returned in registers.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    op: Option<&'static str>,
    message: String,
}

impl Error {
    /// An error whose message names the cause and the fix. The runtime adds the op's name.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, op: None, message: message.into() }))
    }

    /// An error of kind [`ErrorKind::Shape`].
    #[cold]
    pub fn shape(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Shape, message)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the op that failed, if one did.
    pub fn op(&self) -> Option<&'static str> {
        self.0.op
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// The error, as one of the op with this name.
    #[cold]
    #[must_use]
    pub fn in_op(mut self, op: &'static str) -> Self {
        self.0.op = Some(op);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(op) = self.0.op {
            write!(f, "{op}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

// `main` prints a returned error with `Debug`, so that form is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<crate::DeviceSpecError> for Error {
    fn from(error: crate::DeviceSpecError) -> Self {
        Self::new(ErrorKind::Device, error.to_string())
    }
}

/// Builds an [`Error`] out of line, so that formatting stays off the hot path.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        $crate::error::formatted($crate::ErrorKind::$kind, format_args!($($format)*))
    };
}
pub(crate) use error;

#[cold]
#[inline(never)]
pub(crate) fn formatted(kind: ErrorKind, message: fmt::Arguments<'_>) -> Error {
    Error::new(kind, message.to_string())
}
