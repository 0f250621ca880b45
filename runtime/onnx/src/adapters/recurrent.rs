//! `RNN`, `GRU` and `LSTM`.

use opsmith::{Result, Tensor, ops};

use crate::{Node, adapter, error};

adapter! {
    "RNN" => layer,
    "GRU" => layer,
    "LSTM" => layer,
}

fn layer(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let (x, w, r) = (node.input(0)?, node.input(1)?, node.input(2)?);
    let (bias, lengths, h) = (node.optional(3)?, node.optional(4)?, node.optional(5)?);
    let (bias, lengths, h) = (bias.as_ref(), lengths.as_ref(), h.as_ref());
    if let (Some(size), Some(own)) = (node.int("hidden_size")?, r.dim(-1)?.known())
        && size != own as i64
    {
        return Err(error!(Shape, "its `hidden_size` is {size}, but its weights have {own} units"));
    }
    let direction = node.text("direction")?.unwrap_or("forward");
    let batch_first = node.opset() >= 14 && node.flag("layout")?.unwrap_or(false);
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
            let (c, peepholes) = (node.optional(6)?, node.optional(7)?);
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
    outputs.map_err(|cause| super::refusing_arguments(node, cause))
}
