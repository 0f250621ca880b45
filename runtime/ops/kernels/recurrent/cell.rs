//! One step of each kind of layer.

use super::activation::Activation;
use super::sequence::Routines;
use crate::kernels::real::Real;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Simple,
    Gru { resets_late: bool },
    Lstm { input_forget: bool },
}

impl Cell {
    pub fn gates(self) -> usize {
        match self {
            Self::Simple => 1,
            Self::Gru { .. } => 3,
            Self::Lstm { .. } => 4,
        }
    }
}

/// What one direction of a layer keeps from step to step.
pub(super) struct Direction<'a, E> {
    pub routines: &'a Routines<'a, E>,
    pub cell: Cell,
    pub hidden: usize,
    pub r: &'a [E],
    /// That of `w`, then that of `r`.
    pub bias: Option<&'a [E]>,
    pub peepholes: Option<&'a [E]>,
    pub activations: [Activation; 3],
    pub clip: E,
}

/// The memory of a step, with a row for each item of the batch.
pub(super) struct State<'a, E> {
    pub h: &'a mut [E],
    /// The cell of an LSTM. A GRU keeps `h` times its reset gate here.
    pub c: &'a mut [E],
    /// Room for `h rᵀ`.
    pub products: &'a mut [E],
}

/// `target[i] = formula(target[i], a[i], b[i])`.
#[inline(always)]
fn update<E: Real>(target: &mut [E], a: &[E], b: &[E], formula: impl Fn(E, E, E) -> E) {
    for ((slot, &a), &b) in target.iter_mut().zip(a).zip(b) {
        *slot = formula(*slot, a, b);
    }
}

fn add<E: Real>(target: &mut [E], source: &[E]) {
    target.iter_mut().zip(source).for_each(|(slot, &value)| *slot += value);
}

impl<E: Real> Direction<'_, E> {
    /// Advances the `items`. Each comes with the place in `gates` where its `x wᵀ` starts.
    pub fn step(
        &self,
        state: &mut State<'_, E>,
        gates: &mut [E],
        items: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<()> {
        let (hidden, units) = (self.hidden, self.hidden * self.cell.gates());
        let resets_early = matches!(self.cell, Cell::Gru { resets_late: false });
        // The last gate then has to wait for the reset gate.
        let ready = if resets_early { 2 * hidden } else { units };
        let (r, r_last) = self.r.split_at(ready * hidden);
        self.routines.multiply(state.h, r, [state.h.len() / hidden, hidden, ready], state.products)?;
        for (item, place) in items.clone() {
            let (gates, products) =
                (&mut gates[place..][..units], &mut state.products[item * ready..][..ready]);
            let (h, c) = (&mut state.h[item * hidden..][..hidden], &mut state.c[item * hidden..][..hidden]);
            if let Some(bias) = self.bias {
                add(gates, bias);
                add(products, &bias[units..]);
                add(&mut gates[ready..], &bias[units + ready..]);
            }
            match self.cell {
                Cell::Simple => {
                    update(h, gates, products, |_, gate, product| gate + product);
                    self.activate(0, h);
                }
                Cell::Gru { resets_late } => {
                    let (first, candidate) = gates.split_at_mut(2 * hidden);
                    add(first, products);
                    self.activate(0, first);
                    let reset = &first[hidden..];
                    if resets_late {
                        update(candidate, reset, &products[2 * hidden..], |sum, reset, more| {
                            sum + reset * more
                        });
                        self.blend(gates, h);
                    } else {
                        update(c, reset, h, |_, reset, h| reset * h);
                    }
                }
                Cell::Lstm { input_forget } => {
                    add(gates, products);
                    self.lstm(gates, h, c, input_forget);
                }
            }
        }
        if resets_early {
            self.routines.multiply(
                state.c,
                r_last,
                [state.h.len() / hidden, hidden, hidden],
                state.products,
            )?;
            for (item, place) in items {
                let gates = &mut gates[place..][..units];
                add(&mut gates[ready..], &state.products[item * hidden..]);
                self.blend(gates, &mut state.h[item * hidden..][..hidden]);
            }
        }
        Ok(())
    }

    /// The end of a GRU's step.
    fn blend(&self, gates: &mut [E], h: &mut [E]) {
        let (keep, candidate) = gates.split_at_mut(2 * self.hidden);
        self.activate(1, candidate);
        update(h, keep, candidate, |h, keep, candidate| (E::ONE - keep) * candidate + keep * h);
    }

    fn lstm(&self, gates: &mut [E], h: &mut [E], c: &mut [E], input_forget: bool) {
        let hidden = self.hidden;
        let (input, rest) = gates.split_at_mut(hidden);
        let (output, rest) = rest.split_at_mut(hidden);
        let (forget, candidate) = rest.split_at_mut(hidden);
        let open = |gate: &mut [E], index: usize, c: &[E]| {
            if let Some(peepholes) = self.peepholes {
                update(gate, &peepholes[index * hidden..], c, |sum, weight, c| sum + weight * c);
            }
            self.activate(0, gate);
        };
        open(input, 0, c);
        if input_forget {
            forget.iter_mut().zip(&*input).for_each(|(forget, &input)| *forget = E::ONE - input);
        } else {
            open(forget, 2, c);
        }
        self.activate(1, candidate);
        candidate.iter_mut().zip(&*input).for_each(|(candidate, &input)| *candidate *= input);
        update(c, forget, candidate, |c, forget, more| c * forget + more);
        open(output, 1, c);
        // The cell is not a gate, so it is not clipped.
        h.copy_from_slice(c);
        self.activations[2].apply(self.routines, h);
        h.iter_mut().zip(&*output).for_each(|(h, &output)| *h *= output);
    }

    fn activate(&self, index: usize, gate: &mut [E]) {
        if self.clip > E::ZERO {
            let (low, high) = (E::ZERO - self.clip, self.clip);
            for value in &mut *gate {
                *value = if *value < low {
                    low
                } else if *value > high {
                    high
                } else {
                    *value
                };
            }
        }
        self.activations[index].apply(self.routines, gate);
    }
}
