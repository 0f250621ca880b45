//! Printing, in the manner of NumPy.

use std::fmt::{self, Write};

use super::Tensor;
use super::layout::Dims;
use super::strings::quoted;
use crate::{DType, Device, Element, Result, Scalar, with_element};

/// A tensor with more elements than this prints only `EDGE` at each end of each axis.
const WHOLE: usize = 1000;
const EDGE: usize = 3;
/// Many short axes have no middle to leave out, so printing stops after this many elements.
const MOST: usize = 10_000;
const LINE: usize = 100;

/// One element.
pub(crate) enum Shown {
    Number(Scalar),
    /// A string, in quotes.
    Text(String),
}

/// What stands between two elements.
enum Piece {
    Element(Shown),
    /// Moves on along `axis`, past left-out indices if `skips`.
    Next {
        axis: usize,
        skips: bool,
    },
}

fn pieces(tensor: &Tensor, edge: Option<usize>) -> (Vec<Piece>, bool) {
    let shape = tensor.shape();
    let (mut index, mut pieces) = (Dims::from_elem(0, shape.len()), Vec::new());
    while pieces.len() < 2 * MOST {
        let element = tensor.shown_at(&index).unwrap_or_else(|error| Shown::Text(format!("<{error}>")));
        pieces.push(Piece::Element(element));
        let Some(axis) = (0..shape.len()).rfind(|&axis| index[axis] + 1 < shape[axis]) else {
            return (pieces, true);
        };
        index[axis + 1..].fill(0);
        index[axis] += 1;
        let skips = edge == Some(index[axis]) && shape[axis] > 2 * index[axis];
        if skips {
            index[axis] = shape[axis] - index[axis];
        }
        pieces.push(Piece::Next { axis, skips });
    }
    (pieces, false)
}

/// One format for all the floats of a tensor, so that their points line up.
fn float_format(values: &[f64], precision: Option<usize>) -> impl Fn(f64) -> String {
    let sizes = || values.iter().map(|value| value.abs()).filter(|size| size.is_finite() && *size > 0.0);
    let scientific = sizes().any(|size| size >= 1e8) || sizes().any(|size| size < 1e-4);
    let whole = !scientific && sizes().all(|size| size.fract() == 0.0);
    let digits = precision.unwrap_or(if whole { 1 } else { 4 });
    move |value| if scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") }
}

/// Prints the elements, then the dtype and shape, and the device if it is not the host. `{:.2}` sets the decimals, and `{:#}` prints up
/// to 10,000 elements without leaving out the middle.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(held) = self.resource() {
            return write!(f, "handle to a `{}` on {:#}", held.type_name, held.device);
        }
        if let Some(traced) = self.as_traced() {
            let extents =
                traced.shape.iter().map(|extent| extent.map_or("?".to_owned(), |extent| extent.to_string()));
            return write!(f, "traced {}[{}]", self.dtype(), extents.collect::<Vec<_>>().join(", "));
        }
        if let Some(ty) = self.opaque_type() {
            return write!(f, "opaque {}.{}", ty.runtime, ty.name);
        }
        let is_text = self.dtype() == DType::String;
        match if is_text { Ok(self.clone()) } else { self.readable("Display") } {
            Ok(readable) => readable.print(f)?,
            Err(error) => write!(f, "<{error}> {}{:?}", self.dtype(), self.shape())?,
        }
        if self.device() == Device::HOST { Ok(()) } else { write!(f, " on {:#}", self.device()) }
    }
}

impl Tensor {
    /// An element of a tensor of strings or on a CPU device. The index is in range.
    pub(crate) fn shown_at(&self, index: &[usize]) -> Result<Shown> {
        if self.dtype() == DType::String {
            return self.string_at(index).map(|bytes| Shown::Text(quoted(bytes)));
        }
        with_element!(self.dtype(), E => {
            Ok(Shown::Number(self.view()?.typed::<E>()?.get(index).expect("the index is in range").to_scalar()))
        })
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rank = self.rank();
        if self.is_empty() {
            return write!(f, "[] {}{:?}", self.dtype(), self.shape());
        }
        let (pieces, complete) = pieces(self, (self.len() > WHOLE && !f.alternate()).then_some(EDGE));
        let elements = pieces
            .iter()
            .filter_map(|piece| if let Piece::Element(value) = piece { Some(value) } else { None });
        let floats: Vec<f64> = elements
            .clone()
            .filter_map(|value| {
                if let Shown::Number(number) = *value { Some(f64::from_scalar(number)) } else { None }
            })
            .collect();
        let float = float_format(&floats, f.precision());
        let text = |value: &Shown| match *value {
            Shown::Number(Scalar::Float(value)) => float(value),
            Shown::Number(value) => value.to_string(),
            Shown::Text(ref text) => text.clone(),
        };
        // Strings differ too much in length to line up.
        let width = elements.filter(|_| !floats.is_empty()).map(|value| text(value).len()).max().unwrap_or(0);

        let mut out = "[".repeat(rank);
        for piece in &pieces {
            match *piece {
                Piece::Element(ref value) => write!(out, "{:>width$}", text(value))?,
                Piece::Next { axis, skips } => {
                    let depth = rank - 1 - axis;
                    let column = out.len() - out.rfind('\n').map_or(0, |end| end + 1);
                    let gap = if depth == 0 && column + width + 3 <= LINE {
                        ", ".to_owned()
                    } else {
                        format!(",{}{}", "\n".repeat(depth.clamp(1, 2)), " ".repeat(axis + 1))
                    };
                    let skipped = if skips { format!("...{gap}") } else { String::new() };
                    write!(out, "{}{gap}{skipped}{}", "]".repeat(depth), "[".repeat(depth))?;
                }
            }
        }
        let rest = if complete { "" } else { "..." };
        write!(f, "{out}{rest}{} {}{:?}", "]".repeat(rank), self.dtype(), self.shape())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `{:#?}` of a struct should not turn on the long form.
        write!(f, "{self}")
    }
}
