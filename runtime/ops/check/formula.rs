//! Evaluates the SSA form of a body, one number at a time.

use super::Call;
use super::number::{Number, Rounding};
use crate::op::{Attribute, Form, Kind};
use crate::shape::broadcast_shapes;
use crate::ssa::{Fold, Id, Primitive, Program, Step};
use crate::{DType, Result, Tensor};

/// The value of a node: one number, or one for each element.
#[derive(Clone, Default)]
struct Values {
    numbers: Vec<Number>,
    is_row: bool,
}

impl Values {
    fn one(number: Number) -> Self {
        Self { numbers: vec![number], is_row: false }
    }

    fn row(numbers: impl IntoIterator<Item = Number>) -> Self {
        Self { numbers: numbers.into_iter().collect(), is_row: true }
    }

    fn at(&self, index: usize) -> Number {
        self.numbers[index.min(self.numbers.len() - 1)]
    }
}

/// A call that the op has accepted, laid out for evaluation.
pub(super) struct Evaluation<'a> {
    program: &'a Program,
    attributes: &'a [Attribute<'a>],
    /// The elements of each input: for each of `groups`, a run of one length.
    inputs: Vec<Vec<Number>>,
    /// The rows of a rowwise op, the outputs of a reduction, or 1.
    groups: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(program: &'a Program, call: &Call<'a>) -> Result<Self> {
        let all = |view: &dyn Fn(&Tensor) -> Result<Tensor>| -> Result<Vec<_>> {
            call.inputs.iter().map(|input| Number::all_of(&view(input)?)).collect()
        };
        let (inputs, groups) = match program.signature.kind {
            Kind::Reduce => {
                let shape = call.inputs[0].shape();
                let kept = (0..shape.len()).filter(|axis| !call.axes.contains(axis));
                let order: Vec<_> =
                    kept.clone().chain(call.axes.iter().copied()).map(|axis| axis as isize).collect();
                (all(&|input| input.permute(&order))?, kept.map(|axis| shape[axis]).product())
            }
            Kind::Rowwise => {
                let leading = broadcast_shapes(
                    call.inputs.iter().map(|input| &input.shape()[..input.rank().max(1) - 1]),
                )?;
                let len = |input: &Tensor| input.shape().last().copied().unwrap_or(1);
                (
                    all(&|input| input.expand([&leading[..], &[len(input)]].concat()))?,
                    leading.iter().product(),
                )
            }
            _ => {
                let shape = broadcast_shapes(call.inputs.iter().map(Tensor::shape))?;
                (all(&|input| input.expand(&shape))?, 1)
            }
        };
        Ok(Self { program, attributes: call.attributes, inputs, groups })
    }

    /// The elements of each output.
    pub fn run(&self, rounding: &mut Rounding) -> Vec<Vec<Number>> {
        let (program, mut outputs) = (self.program, vec![Vec::new(); self.program.outputs.len()]);
        for group in 0..self.groups {
            let input = |index: usize| {
                let len = self.inputs[index].len() / self.groups;
                let is_row = program.signature.kind != Kind::Rowwise
                    || program.signature.inputs[index].form == Form::Row;
                Values { numbers: self.inputs[index][group * len..][..len].to_vec(), is_row }
            };
            let results = match &program.fold {
                Some(fold) => self.reduce(fold, &input(0), rounding),
                None => self.nodes(&program.outputs, rounding, &|step| match step {
                    Step::Input(index) => input(*index),
                    _ => unreachable!("only a reduction has a state"),
                }),
            };
            outputs.iter_mut().zip(results).for_each(|(output, values)| output.extend(values.numbers));
        }
        outputs
    }

    /// Combines neighbours, round by round.
    fn reduce(&self, fold: &Fold, input: &Values, rounding: &mut Rounding) -> Vec<Values> {
        let count = input.numbers.len();
        let mut states =
            self.nodes(if count == 0 { &fold.start } else { &fold.each }, rounding, &|step| match step {
                Step::Index => Values::row((0..count as i128).map(Number::Int)),
                _ => input.clone(),
            });
        let mut len = count.max(1);
        while len > 1 {
            let every_other =
                |part: usize, first| Values::row((0..len / 2).map(|pair| states[part].at(2 * pair + first)));
            let combined = self.nodes(&fold.combine, rounding, &|step| match *step {
                Step::State(part) => every_other(part, 0),
                Step::Other(part) => every_other(part, 1),
                _ => unreachable!("`combine` reads only states"),
            });
            for (state, combined) in states.iter_mut().zip(combined) {
                let odd_one = (len % 2 == 1).then(|| state.at(len - 1));
                *state = Values::row((0..len / 2).map(|pair| combined.at(pair)).chain(odd_one));
            }
            len = len.div_ceil(2);
        }
        self.nodes(&self.program.outputs, rounding, &|step| match *step {
            Step::State(part) => Values::one(states[part].at(0)),
            _ => Values::one(Number::Int(count as i128)),
        })
    }

    /// The values of `roots`. `leaf` gives the inputs, and the parameters of a reduction.
    fn nodes(&self, roots: &[Id], rounding: &mut Rounding, leaf: &dyn Fn(&Step) -> Values) -> Vec<Values> {
        let nodes = &self.program.nodes;
        let mut is_needed = vec![false; nodes.len()];
        roots.iter().for_each(|root| is_needed[root.index()] = true);
        for (index, node) in nodes.iter().enumerate().rev() {
            if let (true, Step::Apply(_, operands)) = (is_needed[index], &node.step) {
                operands.iter().for_each(|operand| is_needed[operand.index()] = true);
            }
        }
        let mut values: Vec<Values> = Vec::with_capacity(nodes.len());
        for (node, is_needed) in nodes.iter().zip(is_needed) {
            values.push(match &node.step {
                _ if !is_needed => Values::default(),
                Step::Constant(scalar) => Values::one(Number::new(*scalar)),
                Step::Attribute(index) => match self.attributes[*index] {
                    Attribute::Scalar(scalar) => Values::one(Number::new(scalar).cast(node.dtype)),
                    _ => unreachable!("a body's attributes are numbers"),
                },
                Step::Apply(primitive, operands) => {
                    let operands: Vec<_> = operands.iter().map(|operand| &values[operand.index()]).collect();
                    apply(*primitive, node.dtype, &operands, rounding)
                }
                other => leaf(other),
            });
        }
        roots.iter().map(|root| values[root.index()].clone()).collect()
    }
}

fn apply(primitive: Primitive, dtype: DType, operands: &[&Values], rounding: &mut Rounding) -> Values {
    let first = &operands[0].numbers[..];
    // A row of one element broadcasts.
    let lengths = operands.iter().filter(|operand| operand.is_row).map(|operand| operand.numbers.len());
    let len = lengths.clone().find(|&len| len != 1).unwrap_or(1);
    let mut fold = |combine, empty: f64| {
        Values::one(pairwise(combine, dtype, first, rounding).unwrap_or(Number::Float(empty).cast(dtype)))
    };
    match primitive {
        Primitive::Sum => fold(Primitive::Add, 0.0),
        Primitive::Max => fold(Primitive::Maximum, f64::NEG_INFINITY),
        Primitive::Min => fold(Primitive::Minimum, f64::INFINITY),
        Primitive::Len => Values::one(Number::Int(len as i128)),
        Primitive::Position => Values::row((0..len as i128).map(Number::Int)),
        Primitive::FirstHalf => Values::row(first[..len / 2].iter().copied()),
        Primitive::SecondHalf => Values::row(first[len / 2..].iter().copied()),
        Primitive::Evens => Values::row(first.iter().copied().step_by(2)),
        Primitive::Odds => Values::row(first.iter().copied().skip(1).step_by(2)),
        Primitive::FromHalves => {
            Values::row(operands.iter().flat_map(|half| (0..len).map(|index| half.at(index))))
        }
        Primitive::FromPairs => Values::row((0..2 * len).map(|index| operands[index % 2].at(index / 2))),
        _ => {
            let element = |index| {
                let numbers = [0, 1, 2].map(|operand| operands[operand % operands.len()].at(index));
                rounding.apply(primitive, dtype, &numbers[..operands.len()])
            };
            Values { numbers: (0..len).map(element).collect(), is_row: lengths.count() > 0 }
        }
    }
}

fn pairwise(combine: Primitive, dtype: DType, numbers: &[Number], rounding: &mut Rounding) -> Option<Number> {
    if numbers.len() <= 1 {
        return numbers.first().copied();
    }
    let (left, right) = numbers.split_at(numbers.len() / 2);
    let halves = [pairwise(combine, dtype, left, rounding)?, pairwise(combine, dtype, right, rounding)?];
    Some(rounding.apply(combine, dtype, &halves))
}
