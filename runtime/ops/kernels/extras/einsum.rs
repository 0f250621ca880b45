//! `einsum`, as views, sums and matrix products.

use std::borrow::Borrow;

use super::equation::{Equation, Label};
use crate::{DType, Dim, Error, ErrorKind, Result, Shape, Tensor, ops, shape};

/// Sums of products in Einstein's notation, as in NumPy: `einsum("bij,bjk->bik", &[&a, &b])`.
///
/// A letter that is not in the result is summed over, and one that an operand repeats takes its
/// diagonal. `...` stands for the remaining axes. An extent of 1 broadcasts. Without `->`, the result
/// has those axes and then the letters that appear once, in ASCII order.
///
/// The operands are multiplied from left to right. Half types are computed in `f32`, and integers wrap.
pub fn einsum(equation: &str, operands: &[impl Borrow<Tensor>]) -> Result<Tensor> {
    run(equation, &operands.iter().map(Borrow::borrow).collect::<Vec<_>>())
        .map_err(|error| error.in_op("einsum"))
}

fn run(equation: &str, operands: &[&Tensor]) -> Result<Tensor> {
    let ranks: Vec<_> = operands.iter().map(|operand| operand.rank()).collect();
    let Equation { inputs, output } = Equation::parse(equation, &ranks)?;
    let dtype = operands[0].dtype();
    if let Some(odd) = operands.iter().find(|operand| operand.dtype() != dtype || dtype == DType::Bool) {
        let message =
            format!("the operands must be numbers of one dtype, but one is {}; use `cast`", odd.dtype());
        return Err(Error::new(ErrorKind::DType, message));
    }
    let wide = if dtype.is_float() || dtype == DType::I32 { dtype.compute() } else { DType::I64 };
    let mut terms = Vec::new();
    for (operand, labels) in operands.iter().zip(inputs) {
        terms.push(Term { tensor: operand.cast(wide)?, labels }.without_repeats()?);
    }
    drop_broadcast_axes(&mut terms)?;

    let mut result = terms.remove(0);
    while !terms.is_empty() {
        let next = terms.remove(0);
        let later: Vec<_> = terms.iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
        result = result.times(next, &later)?;
    }
    result.keeping(|label| output.contains(label))?.ordered(&output)?.cast(dtype)
}

/// Removes each axis of extent 1 whose label has another extent elsewhere, and checks that the rest agree.
fn drop_broadcast_axes(terms: &mut [Term]) -> Result<()> {
    let mut extents = Vec::new();
    for term in &*terms {
        extents
            .extend(term.labels.iter().copied().zip(term.extents(&term.labels)?.into_iter().map(Dim::known)));
    }
    for term in terms {
        for axis in (0..term.labels.len()).rev() {
            let (label, Some(own)) = (term.labels[axis], term.tensor.dim(axis as isize)?.known()) else {
                continue;
            };
            let mut others =
                extents.iter().filter(|other| other.0 == label && ![Some(own), Some(1)].contains(&other.1));
            if own == 1 && others.next().is_some() {
                term.tensor = term.tensor.squeeze(axis as isize)?;
                term.labels.remove(axis);
            } else if let Some(other) = others.find_map(|other| other.1) {
                return Err(mismatch(label, own, other));
            }
        }
    }
    Ok(())
}

fn mismatch(label: Label, first: usize, second: usize) -> Error {
    let name = if let Label::Letter(letter) = label { letter.to_string() } else { "...".to_owned() };
    Error::shape(format!("`{name}` stands for extents of {first} and {second}; make them equal"))
}

/// A tensor, with a label for each axis.
struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

impl Term {
    fn axes(&self, labels: &[Label]) -> Vec<isize> {
        let axis = |label: &Label| self.labels.iter().position(|own| own == label);
        labels.iter().filter_map(axis).map(|axis| axis as isize).collect()
    }

    fn extents(&self, labels: &[Label]) -> Result<Vec<Dim>> {
        self.axes(labels).into_iter().map(|axis| self.tensor.dim(axis)).collect()
    }

    fn ordered(&self, labels: &[Label]) -> Result<Tensor> {
        self.tensor.permute(self.axes(labels))
    }

    fn labels_where(&self, test: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(test).collect()
    }

    /// Takes the diagonal of each two axes that have one label.
    fn without_repeats(mut self) -> Result<Self> {
        let repeat = |labels: &[Label]| {
            (0..labels.len())
                .find_map(|at| Some([labels[..at].iter().position(|own| *own == labels[at])?, at]))
        };
        while let Some(pair) = repeat(&self.labels) {
            let (label, sides) = (self.labels[pair[0]], pair.map(|axis| self.tensor.dim(axis as isize)));
            let [side, other] = sides;
            let side = side?;
            if let Some((side, other)) =
                side.known().zip(other?.known()).filter(|(side, other)| side != other)
            {
                return Err(mismatch(label, side, other));
            }
            let rest: Vec<_> = (0..self.labels.len()).filter(|axis| !pair.contains(axis)).collect();
            let mut flat =
                rest.iter().map(|&axis| self.tensor.dim(axis as isize)).collect::<Result<Vec<_>>>()?;
            flat.push(side * side);
            let order: Vec<_> = rest.iter().chain(&pair).map(|&axis| axis as isize).collect();
            let flat = self.tensor.permute(order)?.reshape(flat.into_iter().collect::<Shape>())?;
            // A slice's step cannot be symbolic, so the places are computed.
            let step = (side + 1).to_tensor()?;
            let places = ops::sub(ops::cumsum(step.expand(shape![side])?, 0)?, step)?;
            self.tensor = ops::gather(flat, places, -1)?;
            self.labels = rest.iter().map(|&axis| self.labels[axis]).chain([label]).collect();
        }
        Ok(self)
    }

    /// Sums over the other axes.
    fn keeping(self, is_kept: impl Fn(&Label) -> bool) -> Result<Self> {
        let summed = self.axes(&self.labels_where(|label| !is_kept(label)));
        if summed.is_empty() {
            return Ok(self);
        }
        Ok(Self { tensor: ops::sum(&self.tensor, &summed[..])?, labels: self.labels_where(is_kept) })
    }

    /// The product, summed over all that is not needed `later`.
    fn times(self, other: Self, later: &[Label]) -> Result<Self> {
        let a = self.keeping(|label| later.contains(label) || other.labels.contains(label))?;
        let b = other.keeping(|label| later.contains(label) || a.labels.contains(label))?;
        let batch = a.labels_where(|label| later.contains(label) && b.labels.contains(label));
        let depth = a.labels_where(|label| !later.contains(label));
        let rows = a.labels_where(|label| !b.labels.contains(label));
        let columns = b.labels_where(|label| !a.labels.contains(label));
        let product = ops::matmul(a.matrices(&batch, &rows, &depth)?, b.matrices(&batch, &depth, &columns)?)?;
        let mut shape =
            (0..batch.len()).map(|axis| product.dim(axis as isize)).collect::<Result<Vec<_>>>()?;
        shape.extend(a.extents(&rows)?.into_iter().chain(b.extents(&columns)?));
        Ok(Self {
            tensor: product.reshape(shape.into_iter().collect::<Shape>())?,
            labels: [batch, rows, columns].concat(),
        })
    }

    fn matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Result<Tensor> {
        let mut shape = self.extents(batch)?;
        for side in [rows, columns] {
            shape.push(self.extents(side)?.into_iter().reduce(|a, b| a * b).unwrap_or(1.into()));
        }
        self.ordered(&[batch, rows, columns].concat())?.reshape(shape.into_iter().collect::<Shape>())
    }
}
