//! Several elementwise and rowwise ops as one body, whose intermediate values stay in registers.

use opsmith_core::op::{Form, Kind, OpDef};
use opsmith_core::{DType, Error, ErrorKind, Result};

use super::body::{Body, Id, Step, stored_dtype};
use super::code::identifier;

/// One call in a chain. Values are numbered: the chain's inputs first, then the outputs of each member in turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// An elementwise or a rowwise op.
    pub op: &'static OpDef,
    /// Its type parameter.
    pub dtype: DType,
    /// The value of each of its inputs.
    pub inputs: Vec<usize>,
}

/// A value of the chain.
#[derive(Clone, Copy)]
struct Value {
    dtype: DType,
    /// None for an input of the chain, which each member reads in its own way.
    node: Option<Id>,
}

fn refuse(reason: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the ops cannot be fused: {reason}; run them apart"))
}

impl Body {
    /// The body of a chain, and whether it is rowwise.
    pub fn chain(inputs: &[DType], members: &[Member], outputs: &[usize]) -> Result<(Self, bool)> {
        let names: Vec<_> = members.iter().map(|member| member.op.name()).collect();
        let name = identifier(&format!("fused_{}", names[..names.len().min(4)].join("_")));
        let mut body =
            Self { name, title: format!("A fused chain: {}", names.join(", ")), ..Self::default() };
        inputs.iter().for_each(|&dtype| body.add_operand("input", dtype));
        let mut values: Vec<_> = inputs.iter().map(|&dtype| Value { dtype, node: None }).collect();
        let mut first_attribute = 0;
        for member in members {
            body.add_member(member, first_attribute, &mut values)?;
            first_attribute += member.op.signature().attributes.len();
        }
        for &output in outputs {
            let Some(&Value { dtype, node: Some(node) }) = values.get(output) else {
                return Err(refuse("an output is not that of a member"));
            };
            body.add_operand("output", dtype);
            body.results.push(node);
        }
        if outputs.is_empty() {
            return Err(refuse("the chain has no output"));
        }
        Ok((body, members.iter().any(|member| member.op.signature().kind == Kind::Rowwise)))
    }

    fn add_member(&mut self, member: &Member, first_attribute: usize, values: &mut Vec<Value>) -> Result<()> {
        let (signature, key) = (member.op.signature(), member.dtype);
        let program = member.op.trace(key).filter(|program| program.fold.is_none());
        let program = program.ok_or_else(|| refuse("a member is neither elementwise nor rowwise"))?;
        let is_row = |form: Form| form == Form::Row || signature.kind == Kind::Elementwise;
        if member.inputs.len() != signature.inputs.len() || signature.inputs.is_empty() {
            return Err(refuse("a member has the wrong number of inputs"));
        } else if program.shifts() {
            return Err(refuse("a member has halves or pairs"));
        } else if !signature.outputs.iter().all(|param| is_row(param.form)) {
            return Err(refuse("a member gives one value for each row"));
        }
        let mut inputs = Vec::new();
        for (&operand, param) in member.inputs.iter().zip(signature.inputs) {
            let value = values.get(operand).filter(|value| value.dtype == stored_dtype(param, key));
            let value =
                value.ok_or_else(|| refuse("a member reads a later value, or one of another dtype"))?;
            inputs.push(match (value.node, is_row(param.form)) {
                (None, is_row) => self.input(operand, is_row, value.dtype),
                (Some(node), true) => node,
                (Some(_), false) => return Err(refuse("a member reads a row as one value")),
            });
        }
        let results = self.append(&program, first_attribute, |_, index, _| inputs[index]);
        for (value, param) in results.into_iter().zip(signature.outputs) {
            let dtype = stored_dtype(param, key);
            let like = if signature.kind == Kind::Elementwise { inputs[0] } else { value };
            values.push(Value {
                dtype,
                node: Some(self.push(Step::Stored { value, dtype, like }, dtype.compute())),
            });
        }
        Ok(())
    }

    /// The node that reads an operand, which the members share.
    fn input(&mut self, index: usize, as_row: bool, dtype: DType) -> Id {
        let is_same = |step: &Step| matches!(*step, Step::Input { operand, is_row } if (operand, is_row) == (index, as_row));
        let known = self.nodes.iter().position(|node| is_same(&node.step));
        known.unwrap_or_else(|| self.push(Step::Input { operand: index, is_row: as_row }, dtype.compute()))
    }
}
