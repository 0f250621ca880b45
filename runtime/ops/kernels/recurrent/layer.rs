//! A layer's attributes and the shapes of its tensors.

use super::activation::Activation::{self, Sigmoid, Tanh};
use super::cell::Cell;
use crate::{Error, ErrorKind, Result};

/// The inputs of any of the ops, as shapes or as views.
pub(super) struct Inputs<T> {
    pub x: T,
    pub w: T,
    pub r: T,
    pub bias: Option<T>,
    pub lengths: Option<T>,
    pub initial_h: Option<T>,
    pub initial_c: Option<T>,
    pub peepholes: Option<T>,
}

impl<T> Inputs<T> {
    /// Those that every op has.
    pub fn new([x, w, r]: [T; 3], bias: Option<T>, lengths: Option<T>, initial_h: Option<T>) -> Self {
        Self { x, w, r, bias, lengths, initial_h, initial_c: None, peepholes: None }
    }
}

pub(super) struct Layer {
    pub cell: Cell,
    /// Whether each direction runs backwards.
    pub reverses: &'static [bool],
    pub batch_first: bool,
    /// For each direction, of which a cell may use fewer.
    pub activations: [[Activation; 3]; 2],
    pub clip: f64,
}

impl Layer {
    pub fn new(
        cell: Cell,
        direction: &str,
        batch_first: bool,
        names: &str,
        mut alphas: &[f64],
        mut betas: &[f64],
        clip: f64,
    ) -> Result<Self> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Argument, message));
        let reverses: &[bool] = match direction {
            "forward" => &[false],
            "reverse" => &[true],
            "bidirectional" => &[false, true],
            _ => {
                return refuse(format!(
                    "`direction` is `{direction}`; use forward, reverse or bidirectional"
                ));
            }
        };
        if clip.is_nan() || clip < 0.0 {
            return refuse(format!("`clip` is {clip}; pass a number above 0, or 0 for none"));
        }
        let (mut activations, count) = match cell {
            Cell::Simple => ([[Tanh; 3]; 2], 1),
            Cell::Gru { .. } => ([[Sigmoid, Tanh, Tanh]; 2], 2),
            Cell::Lstm { .. } => ([[Sigmoid, Tanh, Tanh]; 2], 3),
        };
        if !names.is_empty() {
            if names.split(',').count() != count * reverses.len() {
                return refuse(format!(
                    "`activations` is `{names}`; name {count} for each of the {} direction(s), or none",
                    reverses.len()
                ));
            }
            for (index, name) in names.split(',').enumerate() {
                activations[index / count][index % count] = Activation::parse(name, &mut alphas, &mut betas)?;
            }
        }
        Ok(Self { cell, reverses, batch_first, activations, clip })
    }

    /// Puts the two axes in the layer's order, or takes them out of it.
    pub fn ordered<T>(&self, other: T, batch: T) -> [T; 2] {
        if self.batch_first { [batch, other] } else { [other, batch] }
    }

    /// The shape of every step's output, and that of a state.
    pub fn shapes(&self, inputs: &Inputs<&[usize]>) -> Result<([usize; 4], [usize; 3])> {
        let (&[first, second, features], &[_, _, hidden]) = (inputs.x, inputs.r) else {
            return Err(Error::shape(format!(
                "`x` is {:?} and `r` is {:?}, but each needs three axes; `unsqueeze` adds a batch or a direction",
                inputs.x, inputs.r
            )));
        };
        let ([steps, batch], directions) = (self.ordered(first, second), self.reverses.len());
        let [outer, inner] = self.ordered(directions, batch);
        // No tensor has a saturated extent, so that fails below.
        let (state, units) = ([outer, inner, hidden], hidden.saturating_mul(self.cell.gates()));
        let wanted: [(_, _, &[usize]); _] = [
            ("r", Some(inputs.r), &[directions, units, hidden]),
            ("w", Some(inputs.w), &[directions, units, features]),
            ("bias", inputs.bias, &[directions, units.saturating_mul(2)]),
            ("sequence_lens", inputs.lengths, &[batch]),
            ("initial_h", inputs.initial_h, &state),
            ("initial_c", inputs.initial_c, &state),
            ("peepholes", inputs.peepholes, &[directions, hidden.saturating_mul(3)]),
        ];
        for (name, found, wanted) in wanted {
            if let Some(found) = found.filter(|found| *found != wanted) {
                return Err(Error::shape(format!(
                    "`{name}` is {found:?}, but it must be {wanted:?} for {directions} direction(s), a batch of \
                     {batch}, {features} inputs and {} gate(s) of {hidden} units",
                    self.cell.gates()
                )));
            }
        }
        let every = if self.batch_first {
            [batch, steps, directions, hidden]
        } else {
            [steps, directions, batch, hidden]
        };
        Ok((every, state))
    }
}

pub(super) fn check_lengths(mut lengths: impl Iterator<Item = i32>, steps: usize) -> Result<()> {
    let Some(length) = lengths.find(|&length| usize::try_from(length).map_or(true, |length| length > steps))
    else {
        return Ok(());
    };
    let message = format!("`sequence_lens` holds {length}, but each must be from 0 to the {steps} steps");
    Err(Error::new(ErrorKind::Index, message))
}
