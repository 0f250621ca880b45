//! Builds a replacement in a graph of its own, so that a refusal leaves the real one untouched.

use opsmith_core::op::{Attribute, AttributeSpec, Backend, Form, Kind, TypeSpec};
use opsmith_core::staging::OwnedAttribute;
use opsmith_core::{Axes, DType, Element, Scalar, Tensor, with_element};

use super::binding::{Binding, axes, numbers};
use super::matcher::Match;
use super::number;
use super::pattern::{Call, Term};
use super::refusal::Refusal;
use crate::ir::{Graph, OpCall, ValueId};

/// What would stand for a match.
pub(super) struct Plan {
    pub graph: Graph,
    /// The value of the real graph that each argument is.
    pub inputs: Vec<ValueId>,
    pub result: ValueId,
}

/// An input, or a number whose dtype depends on the other inputs.
#[derive(Clone, Copy)]
enum Operand {
    Value(ValueId),
    Literal(Scalar),
    /// An attribute of the match, which must not be rounded.
    Exact(Scalar),
}

pub(super) fn plan(source: &Graph, found: &Match<'_>, replacement: &Term) -> Result<Plan, Refusal> {
    let dtype = source.type_of(found.nodes[0].output(0)).dtype();
    let mut builder =
        Builder { source, bindings: &found.bindings, dtype, graph: Graph::default(), inputs: Vec::new() };
    let operand = builder.operand(replacement)?;
    let result = builder.settle(operand, dtype)?;
    Ok(Plan { graph: builder.graph, inputs: builder.inputs, result })
}

struct Builder<'a> {
    source: &'a Graph,
    bindings: &'a [Option<Binding<'a>>],
    /// That of the value which is replaced. A number has it if nothing else says.
    dtype: DType,
    graph: Graph,
    inputs: Vec<ValueId>,
}

impl<'a> Builder<'a> {
    fn bound(&self, term: &Term) -> Option<Binding<'a>> {
        if let Term::Name(index) = *term { self.bindings[index] } else { None }
    }

    fn import(&mut self, value: ValueId) -> Operand {
        self.inputs.push(value);
        Operand::Value(self.graph.add_argument("", self.source.type_of(value).clone()))
    }

    fn operand(&mut self, term: &Term) -> Result<Operand, Refusal> {
        match (*term, self.bound(term)) {
            (Term::Call(call), _) => self.call(call).map(Operand::Value),
            (Term::Present(inner), _) => self.operand(inner),
            (Term::Number(number), _) => Ok(Operand::Literal(number)),
            (_, Some(Binding::Value(value))) => Ok(self.import(value)),
            (_, Some(Binding::Attribute(Attribute::Scalar(number)))) => Ok(Operand::Exact(number)),
            _ => Err(Refusal::Absent),
        }
    }

    /// The tensors of one input.
    fn operands(&mut self, term: &Term, form: Form) -> Result<Vec<Operand>, Refusal> {
        match (*term, self.bound(term)) {
            (Term::Absent, _) | (_, Some(Binding::Absent)) if form == Form::Optional => Ok(Vec::new()),
            (Term::List(items), _) => items.iter().map(|item| self.operand(item)).collect(),
            (_, Some(Binding::Values(values))) => {
                Ok(values.iter().map(|&value| self.import(value)).collect())
            }
            _ => Ok(vec![self.operand(term)?]),
        }
    }

    fn settle(&mut self, operand: Operand, dtype: DType) -> Result<ValueId, Refusal> {
        let number = match operand {
            Operand::Value(value) => return Ok(value),
            Operand::Literal(number) => number::literal(number, dtype),
            Operand::Exact(number) => number::exactly(number, dtype),
        };
        let number = number.ok_or(Refusal::Inexact)?;
        Ok(self.graph.add_constant(with_element!(dtype, E => Tensor::scalar(E::from_scalar(number)))))
    }

    fn call(&mut self, call: &Call) -> Result<ValueId, Refusal> {
        let (op, signature) = (call.def(), call.def().signature());
        let (inputs, mut rest) = call.arguments.split_at(signature.inputs.len());
        let (mut arities, mut operands) = (Vec::new(), Vec::new());
        for (term, param) in inputs.iter().zip(signature.inputs) {
            let own = self.operands(term, param.form)?;
            arities.push(own.len());
            operands.extend(own.into_iter().map(|operand| (operand, param.dtype)));
        }
        let generic = operands.iter().find_map(|operand| match *operand {
            (Operand::Value(value), TypeSpec::Generic) => Some(self.graph.type_of(value).dtype()),
            _ => None,
        });
        let key = generic.unwrap_or(self.dtype);
        let values =
            operands.into_iter().map(|(operand, spec)| self.settle(operand, spec.given(key).unwrap_or(key)));
        let values = values.collect::<Result<Vec<_>, _>>()?;

        let reduced = match (signature.kind == Kind::Reduce).then(|| rest.split_off_first()).flatten() {
            Some(term) => axes(term, &|index| self.bindings[index]?.axes()).ok_or(Refusal::Inexact)?,
            None => (..).into_axes(),
        };
        let attributes = rest.iter().zip(signature.attributes).map(|(term, spec)| self.attribute(term, spec));
        let attributes = attributes.collect::<Result<Vec<_>, _>>()?;
        let attributes: Vec<_> = attributes.iter().map(OwnedAttribute::get).collect();
        if generic.is_some() && Backend::ALL.iter().all(|&backend| !op.has_kernel(backend, key)) {
            return Err(Refusal::NoKernel(op.name(), key));
        }
        let id = OpCall::with_arities(op, &arities, &reduced, &attributes)
            .and_then(|call| self.graph.add_op(call, &values))
            .map_err(|_| Refusal::Unfit(op.name()))?;
        if self.graph.outputs(id).len() == 1 { Ok(id.output(0)) } else { Err(Refusal::Unfit(op.name())) }
    }

    fn attribute(&self, term: &Term, spec: &AttributeSpec) -> Result<OwnedAttribute, Refusal> {
        let number = match (*term, self.bound(term), number::dtype_of(spec)) {
            (Term::Number(number), _, Some(dtype)) => number::literal(number, dtype),
            (_, Some(bound), Some(dtype)) => {
                number::exactly(bound.number(self.source).ok_or(Refusal::NotANumber)?, dtype)
            }
            (_, Some(Binding::Attribute(attribute)), _) => return Ok(attribute.into()),
            (Term::DType(dtype), ..) => return Ok(OwnedAttribute::DType(dtype)),
            (Term::Text(text), ..) => return Ok(OwnedAttribute::Text(text.into())),
            (Term::List(items), ..) if spec.admits(&Attribute::Ints(&[])) => {
                return Ok(OwnedAttribute::Ints(numbers(items).into()));
            }
            (Term::List(items), ..) => return Ok(OwnedAttribute::Floats(numbers(items).into())),
            _ => None,
        };
        number.map(OwnedAttribute::Scalar).ok_or(Refusal::Inexact)
    }
}
