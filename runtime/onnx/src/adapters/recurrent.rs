//! `RNN`, `GRU` and `LSTM`.

use opsmith::{Dim, Result, Tensor, ops};

use super::refusing_arguments;
use crate::{Node, adapter, error};

adapter! {
    "RNN" => layer,
    "GRU" => layer,
    "LSTM" => layer,
}

fn layer(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let (x, r) = (node.input(0)?, node.input(2)?);
    let hidden = match (node.int("hidden_size")?, r.dim(-1)?) {
        (Some(size), own) if size < 0 || own.known().is_some_and(|own| own as i64 != size) => {
            return Err(error!(Shape, "its `hidden_size` is {size}, but its weights have {own:?} units"));
        }
        (size, own) => size.map_or(own, |size| Dim::from(size as usize)),
    };
    let direction = node.text("direction")?.unwrap_or("forward");
    let batch_first = node.opset() >= 14 && node.flag("layout")?.unwrap_or(false);
    let (sides, batch) =
        (Dim::from(1 + usize::from(direction == "bidirectional")), x.dim(isize::from(!batch_first))?);
    let gates = match node.op_type() {
        "RNN" => 1,
        "GRU" => 3,
        _ => 4,
    };
    let (units, state) =
        (hidden * gates, if batch_first { [batch, sides, hidden] } else { [sides, batch, hidden] });
    let optional = |position, wanted: &[Dim]| {
        node.optional(position)?.map(|own| ops::tie_extents(&own, wanted)).transpose()
    };
    let (w, r) = (
        ops::tie_extents(&node.input(1)?, &[sides, units, x.dim(-1)?])?,
        ops::tie_extents(&r, &[sides, units, hidden])?,
    );
    let (bias, lengths, h) =
        (optional(3, &[sides, units * 2])?, optional(4, &[batch])?, optional(5, &state)?);
    let (bias, lengths, h) = (bias.as_ref(), lengths.as_ref(), h.as_ref());
    let clip = match node.float("clip")? {
        Some(clip) if clip <= 0.0 => return Err(node.unsupported("its `clip` is not above 0")),
        clip => clip.unwrap_or(0.0),
    };
    let names = match node.texts("activations")?.unwrap_or_default() {
        // The schema's own default names two, whatever the direction.
        [first, _] if node.op_type() == "RNN" && direction != "bidirectional" => first.clone(),
        names => names.join(","),
    };
    let alphas = node.floats("activation_alpha")?.unwrap_or_default();
    let betas = node.floats("activation_beta")?.unwrap_or_default();
    let outputs = match node.op_type() {
        "RNN" => ops::rnn(x, w, r, bias, lengths, h, direction, batch_first, &names, &alphas, &betas, clip)
            .map(|(every, h)| vec![every, h]),
        "GRU" => {
            let resets_late = node.int("linear_before_reset")?.is_some_and(|flag| flag != 0);
            ops::gru(
                x,
                w,
                r,
                bias,
                lengths,
                h,
                direction,
                batch_first,
                &names,
                &alphas,
                &betas,
                clip,
                resets_late,
            )
            .map(|(every, h)| vec![every, h])
        }
        _ => {
            let (c, peepholes) = (optional(6, &state)?, optional(7, &[sides, hidden * 3])?);
            let (c, peepholes, couples) =
                (c.as_ref(), peepholes.as_ref(), node.flag("input_forget")?.unwrap_or(false));
            ops::lstm(
                x,
                w,
                r,
                bias,
                lengths,
                h,
                c,
                peepholes,
                direction,
                batch_first,
                &names,
                &alphas,
                &betas,
                clip,
                couples,
            )
            .map(|(every, h, c)| vec![every, h, c])
        }
    };
    outputs.map_err(|cause| refusing_arguments(node, cause))
}
