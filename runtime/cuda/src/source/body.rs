//! The form that the generators read: the SSA form of one op, of a chain of ops, or of a copy.

use opsmith_core::op::{Form, Param};
use opsmith_core::ssa::{self, Primitive, Program};
use opsmith_core::{DType, Scalar};

use super::PACK_BYTES;
use super::code::identifier;

/// The index of a node.
pub(super) type Id = usize;

#[derive(Debug, Default)]
pub(crate) struct Body {
    /// The start of each entry's name.
    pub(super) name: String,
    pub(super) title: String,
    pub(super) nodes: Vec<Node>,
    /// The inputs, then the outputs.
    pub operands: Vec<Operand>,
    /// The value of each output.
    pub(super) results: Vec<Id>,
    pub uniforms: Vec<Uniform>,
    /// See [`Program::shifts`].
    pub(super) shifts: bool,
}

/// A tensor that the kernel takes.
#[derive(Debug)]
pub(crate) struct Operand {
    pub(super) name: String,
    /// As it is in memory.
    pub dtype: DType,
}

/// An attribute that the kernel takes, in a dtype that the body uses it in.
#[derive(Debug)]
pub(crate) struct Uniform {
    pub(super) name: String,
    pub attribute: usize,
    pub dtype: DType,
}

#[derive(Debug)]
pub(super) struct Node {
    pub step: Step,
    pub dtype: DType,
}

#[derive(Debug)]
pub(super) enum Step {
    Input {
        operand: usize,
        is_row: bool,
    },
    /// An expression that is in scope: a uniform, or a parameter of a stage of a reduction.
    Named(String),
    Constant(Scalar),
    Apply(Primitive, Vec<Id>),
    /// A value as the next op of a chain would read it from memory: rounded to `dtype`, and as long as `like`.
    Stored {
        value: Id,
        dtype: DType,
        like: Id,
    },
}

impl Step {
    /// The values that it is computed from.
    pub fn operands(&self) -> &[Id] {
        match self {
            // These need only the length of their row.
            Self::Apply(Primitive::Len | Primitive::Position, _) => &[],
            Self::Apply(_, operands) => operands,
            Self::Stored { value, .. } => std::slice::from_ref(value),
            Self::Input { .. } | Self::Named(_) | Self::Constant(_) => &[],
        }
    }
}

/// The dtype in memory of a parameter of a body.
pub(super) fn stored_dtype(param: &Param, key: DType) -> DType {
    param.dtype.given(key).expect("the parameters of a body have known dtypes")
}

impl Body {
    /// The body of one op. Its nodes have the indices that they have in `program`.
    pub fn of(program: &Program) -> Self {
        let (signature, key) = (&program.signature, program.dtype);
        let mut body = Self {
            name: identifier(&format!("{}_{}_{key}", signature.crate_name(), signature.name)),
            title: format!("{signature}, for {key}"),
            shifts: program.shifts(),
            ..Self::default()
        };
        for param in signature.inputs.iter().chain(signature.outputs) {
            body.add_operand(param.name, stored_dtype(param, key));
        }
        body.results = body.append(program, 0, |body, operand, dtype| {
            body.push(Step::Input { operand, is_row: signature.inputs[operand].form == Form::Row }, dtype)
        });
        body
    }

    /// A conversion. It happens as the value is stored, so that it rounds once.
    pub fn copy(from: DType, to: DType) -> Self {
        let (name, title) = (format!("copy_{from}_to_{to}"), format!("A copy from {from} to {to}"));
        let mut body = Self { name, title, ..Self::default() };
        body.add_operand("from", from);
        body.add_operand("to", to);
        body.results = vec![body.push(Step::Input { operand: 0, is_row: false }, from.compute())];
        body
    }

    pub(super) fn add_operand(&mut self, name: &str, dtype: DType) {
        // The number keeps it apart from C's keywords and from every other name.
        self.operands.push(Operand { name: format!("{}_{}", identifier(name), self.operands.len()), dtype });
    }

    pub(super) fn push(&mut self, step: Step, dtype: DType) -> Id {
        self.nodes.push(Node { step, dtype });
        self.nodes.len() - 1
    }

    /// Adds the nodes of `program`, whose attributes start at `first_attribute` of a call's, and gives its results.
    pub(super) fn append(
        &mut self,
        program: &Program,
        first_attribute: usize,
        mut input: impl FnMut(&mut Self, usize, DType) -> Id,
    ) -> Vec<Id> {
        let mut ids: Vec<Id> = Vec::new();
        for &ssa::Node { ref step, dtype } in &program.nodes {
            let step = match step {
                ssa::Step::Input(index) => {
                    ids.push(input(self, *index, dtype));
                    continue;
                }
                ssa::Step::Attribute(index) => {
                    let own = identifier(program.signature.attributes[*index].name);
                    let name = format!("{own}_a{}", self.uniforms.len());
                    self.uniforms.push(Uniform {
                        name: name.clone(),
                        attribute: first_attribute + index,
                        dtype,
                    });
                    Step::Named(name)
                }
                ssa::Step::Constant(value) => Step::Constant(*value),
                ssa::Step::Apply(primitive, operands) => {
                    Step::Apply(*primitive, operands.iter().map(|id| ids[id.index()]).collect())
                }
                ssa::Step::Index => Step::Named("index".to_owned()),
                ssa::Step::Count => Step::Named("count".to_owned()),
                ssa::Step::State(part) => Step::Named(format!("state.part{part}")),
                ssa::Step::Other(part) => Step::Named(format!("other.part{part}")),
                other => unreachable!("the generator is of the runtime's version, but met {other:?}"),
            };
            ids.push(self.push(step, dtype));
        }
        program.outputs.iter().map(|id| ids[id.index()]).collect()
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.operands.len() - self.results.len()
    }

    /// The elements of a pack: as many as the widest operand has in 16 bytes.
    pub fn width(&self) -> usize {
        PACK_BYTES / self.operands.iter().map(|operand| operand.dtype.size()).max().unwrap_or(1)
    }

    /// The nodes that `roots` need, in order, without looking behind those that are `known`.
    pub(super) fn needed(&self, roots: &[Id], known: impl Fn(Id) -> bool) -> Vec<Id> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for id in (0..self.nodes.len()).rev() {
            if is_needed[id] && !known(id) {
                self.nodes[id].step.operands().iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        (0..self.nodes.len()).filter(|&id| is_needed[id]).collect()
    }

    /// The declarations of the operands and the uniforms.
    pub(super) fn parameters(&self) -> Vec<String> {
        let operands = self.operands.iter().map(|Operand { name, dtype }| format!("Operand<{dtype}> {name}"));
        operands.chain(self.uniform_parameters()).collect()
    }

    pub(super) fn uniform_parameters(&self) -> impl Iterator<Item = String> {
        self.uniforms.iter().map(|Uniform { name, dtype, .. }| format!("{dtype} {name}"))
    }
}
