//! Takes a layer through time.

use super::cell::{Direction, State};
use super::layer::{Inputs, Layer, check_lengths};
use crate::kernels::real::{Prepared, Real, write_as};
use crate::prelude::*;

type Linear<'a, E> = dyn Fn(View<'_, E>, View<'_, E>, Output<'_, E>) -> Result<()> + 'a;

/// What is compiled for each SIMD level.
pub(super) struct Routines<'a, E> {
    pub linear: &'a Linear<'a, E>,
    pub sigmoid: fn(&mut [E]),
    pub tanh: fn(&mut [E]),
}

impl<E: Real> Routines<'_, E> {
    /// Writes `x weightᵀ` to the start of `output`.
    pub fn multiply(&self, x: &[E], weight: &[E], sizes: [usize; 3], output: &mut [E]) -> Result<()> {
        let [rows, depth, columns] = sizes;
        let (x, weight) = (TensorRef::new(x, [rows, depth])?, TensorRef::new(weight, [columns, depth])?);
        let shape = [rows, columns];
        let output = Output::new(&mut output[..rows * columns], &shape)?;
        (self.linear)(x.view()?.typed()?, weight.view()?.typed()?, output)
    }
}

/// Writes `every`, which starts as zeros, and the last `states`.
pub(super) fn run<E: Real>(
    cpu: &Cpu,
    routines: &Routines<'_, E>,
    layer: &Layer,
    inputs: &Inputs<AnyView<'_>>,
    every: AnyOutput<'_>,
    states: &mut [AnyOutput<'_>],
) -> Result<()> {
    let ([first, second, features], [directions, units, hidden]) = (inputs.x.dims()?, inputs.r.dims()?);
    let [steps, batch] = layer.ordered(first, second);
    if batch == 0 || hidden == 0 {
        return Ok(());
    }
    let lengths = inputs.lengths.map(|lengths| lengths.typed::<i32>()?.contiguous(cpu)).transpose()?;
    check_lengths(lengths.as_deref().into_iter().flatten().copied(), steps)?;
    let length = |item: usize| lengths.as_ref().map_or(steps, |lengths| lengths[item] as usize);

    let Inputs { x, w, r, bias, initial_h, initial_c, peepholes, .. } = *inputs;
    let views = [Some(x), Some(w), Some(r), bias, peepholes, initial_h, initial_c];
    let mut prepared = [const { None }; 7];
    for (slot, view) in prepared.iter_mut().zip(views) {
        *slot = view.map(|view| Prepared::new(cpu, view, E::DTYPE, view.is_contiguous())).transpose()?;
    }
    let mut slices = [None; 7];
    for (slot, prepared) in slices.iter_mut().zip(&prepared) {
        *slot = prepared.as_ref().map(Prepared::view::<E>).transpose()?.and_then(|view| view.as_slice());
    }
    let [x, w, r, bias, peepholes, initial @ ..] = slices;
    let [x, w, r] = [x, w, r].map(Option::unwrap_or_default);

    // The row of an item in a tensor that also has an axis of `extent`.
    let row = |index: usize, extent: usize, item: usize| match layer.batch_first {
        true => item * extent + index,
        false => index * batch + item,
    };
    let state_len = batch * hidden;
    let mut gates = cpu.scratch::<E>((steps * batch).saturating_mul(units))?;
    let mut memory = cpu.scratch::<E>(state_len.saturating_mul(2 + layer.cell.gates() + 2 * directions))?;
    let (current, rest) = memory.split_at_mut(2 * state_len);
    let (products, last) = rest.split_at_mut(batch * units);
    write_as(cpu, every, |every| {
        for (index, &is_reversed) in layer.reverses.iter().enumerate() {
            let share = |all| share_of(all, index, directions);
            let direction = Direction {
                routines,
                cell: layer.cell,
                hidden,
                r: share(r),
                bias: bias.map(share),
                peepholes: peepholes.map(share),
                activations: layer.activations[index],
                clip: layer.clip.cast(),
            };
            let place = |item: usize| row(index, directions, item) * hidden;
            for (state, initial) in current.chunks_exact_mut(state_len).zip(initial) {
                for (item, state) in state.chunks_exact_mut(hidden).enumerate() {
                    match initial {
                        Some(initial) => state.copy_from_slice(&initial[place(item)..][..hidden]),
                        None => state.fill(E::ZERO),
                    }
                }
            }
            routines.multiply(x, share(w), [steps * batch, features, units], &mut gates)?;

            let (h, c) = current.split_at_mut(state_len);
            let mut state = State { h, c, products: &mut *products };
            for count in 0..steps {
                let step = if is_reversed { steps - 1 - count } else { count };
                let items = (0..batch).filter(|&item| step < length(item));
                let places = items.clone().map(|item| (item, row(step, steps, item) * units));
                direction.step(&mut state, &mut gates, places)?;
                for item in items {
                    let target = row(step * directions + index, steps * directions, item) * hidden;
                    every[target..][..hidden].copy_from_slice(&state.h[item * hidden..][..hidden]);
                }
            }
            for (state, last) in
                current.chunks_exact(state_len).zip(last.chunks_exact_mut(directions * state_len))
            {
                for (item, state) in state.chunks_exact(hidden).enumerate() {
                    last[place(item)..][..hidden].copy_from_slice(state);
                }
            }
        }
        Ok(())
    })?;
    for (state, last) in states.iter_mut().zip(last.chunks_exact(directions * state_len)) {
        state.copy_from(cpu, TensorRef::new(last, state.shape())?.view()?)?;
    }
    Ok(())
}

/// One direction's part of a tensor whose first axis is theirs.
fn share_of<E>(all: &[E], index: usize, directions: usize) -> &[E] {
    let len = all.len() / directions;
    &all[index * len..][..len]
}
