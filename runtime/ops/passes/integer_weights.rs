//! Packs the constant factor of each integer product once, and scales its sums while they are in a cache.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::search::{Search, replace};
use crate::graph::ir::{NodeKind, ValueId};
use crate::graph::pass::{Changed, PassContext};
use crate::memory::Slab;
use crate::staging::quietly;
use crate::{Device, Result, Tensor, ops, pass};

/// Replaces a `matmul_integer` with a constant matrix, its scale and its bias by `linear_integer`.
///
/// That op has only a CPU kernel, so this runs after the placer.
#[pass(name = "pack-integer-weights", stage = post_placement, phase = 10)]
fn pack_integer_weights(cx: &mut PassContext) -> Result<Changed> {
    let (graph, mut packed, mut changed) = (&mut *cx.graph, HashMap::new(), false);
    let mut slab = Slab::default();
    // From the results upwards, so that a bias is found before the product alone is.
    for root in graph.order()?.into_iter().rev() {
        let is_on_host =
            graph.get(root).and_then(|node| node.placement()).is_some_and(|own| own.device == Device::HOST);
        let Some(found) = is_on_host.then(|| Layer::with_bias(&Search { graph, root })).flatten() else {
            continue;
        };
        let constant = |value| graph.constant(value).expect("the search has checked it");
        let (weight, zero_points) = &*match packed.entry((found.b, found.b_zero)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let (b, b_zero) = (constant(found.b), found.b_zero.map(constant));
                let (weight, zero_points) = quietly(|| ops::pack_integer_weight(b, b_zero))?;
                new.insert((slab.keep(&weight)?, zero_points))
            }
        };
        let inputs =
            [Some(found.x), found.x_zero, Some(found.scale), found.bias].map(|own| own.unwrap_or(found.x));
        changed |= replace(graph, root, inputs, |[x, x_zero, scale, bias]| {
            let flat = |values: Tensor| (1..values.rank()).try_fold(values, |values, _| values.squeeze(0));
            let x_zero = if found.x_zero.is_some() { flat(x_zero)? } else { Tensor::zeros(x.dtype(), [])? };
            let bias = found.bias.map(|_| flat(bias)).transpose()?;
            ops::linear_integer(x, x_zero, weight, zero_points, flat(scale)?, bias.as_ref())
        })?;
    }
    Ok(changed.into())
}

#[derive(Clone, Copy)]
struct Layer {
    x: ValueId,
    x_zero: Option<ValueId>,
    b: ValueId,
    b_zero: Option<ValueId>,
    scale: ValueId,
    bias: Option<ValueId>,
}

impl Layer {
    fn with_bias(search: &Search<'_>) -> Option<Self> {
        let result = search.graph.outputs(search.root).next()?;
        let Some([a, b]) = search.inputs(result, ops::add::def()) else {
            return Self::scaled(search, result);
        };
        let of = |product, bias| {
            Self::scaled(search, product)
                .filter(|layer| layer.spans(search, bias))
                .map(|layer| Self { bias: Some(bias), ..layer })
        };
        of(a, b).or_else(|| of(b, a))
    }

    fn scaled(search: &Search<'_>, value: ValueId) -> Option<Self> {
        if let Some([sums, scale, zero]) = search.inputs(value, ops::dequantize::def()) {
            return Self::of(search, sums, scale).filter(|_| search.number(zero) == Some(0.0));
        }
        let [a, b] = search.inputs(value, ops::mul::def())?;
        let of = |real, scale| Self::of(search, search.inputs::<1>(real, ops::cast::def())?[0], scale);
        of(a, b).or_else(|| of(b, a))
    }

    fn of(search: &Search<'_>, sums: ValueId, scale: ValueId) -> Option<Self> {
        let (inputs, graph) = (search.all_inputs(sums, ops::matmul_integer::def())?, search.graph);
        let NodeKind::Op(call) = graph[sums.node].kind() else { return None };
        let at = |wanted| call.positions().zip(inputs).find(|input| input.0 == wanted).map(|input| *input.1);
        let layer = Self { x: inputs[0], b: inputs[1], x_zero: at(2), b_zero: at(3), scale, bias: None };
        // A broadcast constant can be far larger than its memory.
        let is_matrix = graph.constant(layer.b).is_some_and(|b| {
            b.rank() == 2 && b.device() == Device::HOST && (b.is_contiguous() || !b.strides().contains(&0))
        });
        let fits = is_matrix
            && layer
                .b_zero
                .is_none_or(|zero| graph.constant(zero).is_some_and(|zero| zero.device() == Device::HOST))
            && layer.x_zero.is_none_or(|zero| graph.type_of(zero).fixed_len() == Some(1))
            && layer.spans(search, scale);
        fits.then_some(layer)
    }

    /// Whether `values` is one number, or one for each output.
    fn spans(&self, search: &Search<'_>, values: ValueId) -> bool {
        let Some((last, leading)) = search.shape(values).split_last() else { return true };
        leading.iter().all(|extent| extent.fixed() == Some(1))
            && (last.fixed() == Some(1) || *last == search.shape(self.b)[1])
    }
}
