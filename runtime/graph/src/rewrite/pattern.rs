//! The static data that the generator makes of a rewrite.

use opsmith_core::op::{Op, OpDef, Signature};
use opsmith_core::{DType, Scalar};

use super::Names;

#[derive(Clone, Copy, Debug)]
pub struct Code {
    pub pattern: Term,
    pub replacement: Term,
    /// What each [`Term::Name`] is called.
    pub names: &'static [&'static str],
    pub guard: Option<fn(&Names<'_>) -> bool>,
}

/// A piece of a pattern or of a replacement. Its position says whether it stands for a tensor, for
/// axes or for an attribute.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Call(&'static Call),
    Name(usize),
    /// `_`.
    Any,
    Number(Scalar),
    DType(DType),
    Text(&'static str),
    List(&'static [Term]),
    /// `..`, for all axes.
    All,
    Keep(&'static Term),
    /// `Some(..)`, for an optional input.
    Present(&'static Term),
    /// `None`.
    Absent,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub op: OpRef,
    /// The op's path as it was written.
    pub path: &'static str,
    /// The file and line of that.
    pub source: &'static str,
    /// The inputs, then the axes of a reduction, then the attributes.
    pub arguments: &'static [Term],
}

impl Call {
    pub(super) fn def(&self) -> &'static OpDef {
        (self.op.def)()
    }
}

impl Term {
    fn children(&self) -> &[Self] {
        match *self {
            Self::Call(call) => call.arguments,
            Self::List(items) => items,
            Self::Keep(inner) | Self::Present(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// How much it demands: its calls, and then its literals.
    pub(super) fn size(&self) -> (usize, usize) {
        let own = match self {
            Self::Call(_) => (1, 0),
            Self::Name(_) | Self::Any | Self::List(_) => (0, 0),
            _ => (0, 1),
        };
        self.children().iter().map(Self::size).fold(own, |sum, size| (sum.0 + size.0, sum.1 + size.1))
    }

    /// Visits each call, with how many calls are around it.
    pub(super) fn visit_calls(&self, depth: usize, visit: &mut impl FnMut(&Call, usize)) {
        let mut inner = depth;
        if let Self::Call(call) = self {
            visit(call, depth);
            inner += 1;
        }
        self.children().iter().for_each(|child| child.visit_calls(inner, visit));
    }
}

/// An op, in a form that a constant can look into.
#[derive(Clone, Copy, Debug)]
pub struct OpRef {
    /// `None` if the name is no op's.
    pub signature: Option<&'static Signature>,
    pub def: fn() -> &'static OpDef,
}

/// What the name of an op resolves to when no op has it, so that the error is ours and cites the manifest.
#[derive(Debug)]
pub enum Missing {}

#[diagnostic::on_unimplemented(message = "a rewrite names `{Self}`, which is not an op")]
pub trait Named {
    const OP: OpRef;
}

impl<T: Op> Named for T {
    const OP: OpRef = OpRef { signature: Some(&T::SIGNATURE), def: T::def };
}

impl Named for Missing {
    const OP: OpRef = OpRef { signature: None, def: || unreachable!("such a rewrite does not compile") };
}
