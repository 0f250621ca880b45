use std::fmt;

use super::Primitive;
use crate::op::Signature;
use crate::{DType, Scalar};

/// The place of a [`Node`] in its [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(super) usize);

impl Id {
    /// The index into [`Program::nodes`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// How a value is made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// The input at this index.
    Input(usize),
    /// The attribute at this index. It is read at run time, so a new value needs no new code.
    Attribute(usize),
    /// A literal or a constant.
    Constant(Scalar),
    /// A primitive of earlier values.
    Apply(Primitive, Vec<Id>),
    /// In a reduction, the index of the element.
    Index,
    /// In a reduction, the number of elements.
    Count,
    /// In a reduction, a value of the state that `combine` or `finish` is given.
    State(usize),
    /// In a reduction, a value of the second state that `combine` is given.
    Other(usize),
}

/// One value of a [`Program`].
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// How it is made.
    pub step: Step,
    /// The dtype that it is computed in, so never a half type.
    pub dtype: DType,
}

/// The values of a reduction's state at each stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fold {
    /// The state of no elements.
    pub start: Vec<Id>,
    /// The state of one element.
    pub each: Vec<Id>,
    /// The state of two states.
    pub combine: Vec<Id>,
}

/// A body for one dtype, as values that are each made once, from earlier ones.
///
/// In a rowwise body, a value that depends on a row is a row, until a reduction takes it.
#[derive(Clone, Debug)]
pub struct Program {
    /// The op.
    pub signature: Signature,
    /// Its type parameter.
    pub dtype: DType,
    /// The values, in order.
    pub nodes: Vec<Node>,
    /// The value of each output.
    pub outputs: Vec<Id>,
    /// The stages, if the op is a reduction.
    pub fold: Option<Fold>,
}

impl Program {
    /// Whether it has halves or pairs, by which an element depends on one at another position.
    pub fn shifts(&self) -> bool {
        use Primitive as P;
        let moves = [P::FirstHalf, P::SecondHalf, P::Evens, P::Odds, P::FromHalves, P::FromPairs];
        self.nodes
            .iter()
            .any(|node| matches!(&node.step, Step::Apply(primitive, _) if moves.contains(primitive)))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

fn list(ids: &[Id]) -> String {
    ids.iter().map(Id::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signature = &self.signature;
        writeln!(f, "{} {}<{}> {{", signature.kind, signature.name, self.dtype)?;
        for (index, Node { step, dtype }) in self.nodes.iter().enumerate() {
            write!(f, "  {}: {dtype} = ", Id(index))?;
            match step {
                Step::Input(input) => writeln!(f, "input {}", signature.inputs[*input].name),
                Step::Attribute(attribute) => {
                    writeln!(f, "attribute {}", signature.attributes[*attribute].name)
                }
                Step::Constant(Scalar::Float(value)) if *dtype == DType::F32 => {
                    writeln!(f, "{:?}", *value as f32)
                }
                Step::Constant(value) => writeln!(f, "{value}"),
                Step::Apply(primitive, operands) => writeln!(f, "{primitive} {}", list(operands)),
                Step::Index => writeln!(f, "index"),
                Step::Count => writeln!(f, "count"),
                Step::State(part) => writeln!(f, "state.{part}"),
                Step::Other(part) => writeln!(f, "other.{part}"),
            }?;
        }
        if let Some(Fold { start, each, combine }) = &self.fold {
            writeln!(f, "  start {}\n  each {}\n  combine {}", list(start), list(each), list(combine))?;
        }
        write!(f, "  return {}\n}}", list(&self.outputs))
    }
}
