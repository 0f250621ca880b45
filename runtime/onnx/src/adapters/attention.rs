//! Attention and rotary embeddings.

use opsmith::{DType, Dim, Result, Tensor, ops, shape};

use super::views::spread;
use super::{common_float, positions};
use crate::{Node, adapter, error};

adapter! {
    "Attention(opsets 23..)" => attention,
    "RotaryEmbedding(opsets 23..)" => rotary_embedding,
}

/// An input as `[batch, heads, tokens, width]`. One of three axes has the heads in its last, and `count` says how many.
fn with_heads(node: &Node<'_>, position: usize, count: &str) -> Result<Tensor> {
    let (x, heads) = (node.input(position)?, node.int(count)?);
    match (&x.all_extents()?[..], heads) {
        (&[batch, tokens, all], Some(heads @ 1..)) => {
            x.reshape(shape![batch, tokens, heads as usize, all / heads as usize])?.transpose(1, 2)
        }
        ([_, _, _], _) => {
            Err(error!(File, "its input {position} has three axes, so `{count}` must be 1 or more"))
        }
        ([_, own, _, _], Some(heads @ 1..)) if own.known().is_some_and(|own| own as i64 != heads) => {
            Err(error!(Shape, "`{count}` is {heads}, but its input {position} has {own:?} heads"))
        }
        ([_, _, _, _], _) => Ok(x),
        (extents, _) => {
            Err(error!(Shape, "its input {position} is {extents:?}, but must have three or four axes"))
        }
    }
}

/// The reverse of [`with_heads`] for the first input.
fn like_first_input(node: &Node<'_>, y: Tensor) -> Result<Tensor> {
    let (x, [batch, heads, tokens, width]) = (node.input(0)?, y.extents()?);
    let y = y.cast(x.dtype())?;
    if x.rank() == 4 { Ok(y) } else { y.transpose(1, 2)?.reshape(shape![batch, tokens, heads * width]) }
}

/// The arguments of [`ops::attention`].
struct Attention {
    q: Tensor,
    k: Tensor,
    mask: Option<Tensor>,
    offset: Option<Tensor>,
    key_counts: Option<Tensor>,
    scale: f64,
    softcap: f64,
    window: [i64; 2],
}

fn attention(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let q = with_heads(node, 0, "q_num_heads")?;
    let (k, v) = (with_heads(node, 1, "kv_num_heads")?, with_heads(node, 2, "kv_num_heads")?);
    let ([batch, heads, queries, width], k_heads, v_width) = (q.extents()?, k.dim(1)?, v.dim(3)?);
    let tie = |x: &Tensor, tokens: Dim, width: Dim| ops::tie_extents(x, &[batch, k_heads, tokens, width]);
    let (mut k, mut v) = (tie(&k, k.dim(2)?, width)?, tie(&v, k.dim(2)?, v_width)?);
    let key_counts = if node.opset() >= 24 { node.optional(6)? } else { None };
    let key_counts = key_counts.map(|counts| ops::tie_extents(&counts, &[batch])).transpose()?;
    let offset = match (node.optional(4)?, node.optional(5)?, &key_counts) {
        (Some(past_k), Some(past_v), None) => {
            let past = past_k.dim(2)?;
            k = ops::concat(&[tie(&past_k, past, width)?, k], 2)?;
            v = tie(&ops::concat(&[tie(&past_v, past, v_width)?, v], 2)?, k.dim(2)?, v_width)?;
            Some(past.to_tensor()?)
        }
        (None, None, Some(counts)) => Some(ops::sub(counts, queries.to_tensor()?)?),
        (None, None, None) => None,
        _ => {
            return Err(error!(File, "it needs both past inputs or neither, and then no `nonpad_kv_seqlen`"));
        }
    };
    let dtype = common_float(node.dtype("softmax_precision")?, [&q, &v]);
    let size = |name: &str| {
        Ok::<_, opsmith::Error>(if node.opset() >= 25 { node.int(name)? } else { None }.unwrap_or(-1))
    };
    let (left, right) = (size("left_window_size")?, size("right_window_size")?);
    let (scale, is_causal) = (node.float("scale")?, node.flag("is_causal")?.unwrap_or(false));
    let keys = k.dim(2)?;
    let mask = |mask| ops::tie_extents(&whole_mask(node, mask, keys, dtype)?, &[batch, heads, queries, keys]);
    let call = Attention {
        // To the op, a scale of 0 stands for the default.
        q: if scale == Some(0.0) { ops::mul(&q, 0.0)? } else { q.clone() }.cast(dtype)?,
        k: k.cast(dtype)?,
        mask: node.optional(3)?.map(mask).transpose()?,
        offset,
        key_counts,
        scale: scale.unwrap_or(0.0),
        softcap: node.float("softcap")?.unwrap_or(0.0).max(0.0),
        window: [left, if is_causal && right >= -1 { 0 } else { right }],
    };
    let y = like_first_input(node, call.run(&v.cast(dtype)?)?)?;
    let stage = node.int("qk_matmul_output_mode")?.unwrap_or(0);
    if !(0..=3).contains(&stage) {
        return Err(node.unsupported(format_args!("its `qk_matmul_output_mode` {stage} is not known")));
    }
    let scores = node.has_output(3).then(|| call.scores(stage)?.cast(q.dtype())).transpose()?;
    Ok([y, k, v].into_iter().chain(scores).collect())
}

/// A mask may stop short of the last keys, and then hides them. In opset 23, an extent of 1 broadcasts instead.
fn whole_mask(node: &Node<'_>, mask: Tensor, keys: Dim, dtype: DType) -> Result<Tensor> {
    let (mask, hidden) = match mask.dtype() {
        DType::Bool => (mask, Tensor::scalar(false)),
        _ => (mask.cast(dtype)?, Tensor::scalar(f32::NEG_INFINITY).cast(dtype)?),
    };
    let mut extents = mask.all_extents()?;
    let Some(own) = extents.last_mut() else { return Ok(mask) };
    let may_be_short = own.known().zip(keys.known()).is_none_or(|(own, keys)| own < keys);
    if !may_be_short || node.opset() < 24 && own.known().is_none_or(|own| own == 1) {
        return Ok(mask);
    }
    *own = keys - *own;
    ops::concat(&[mask, spread(&hidden, extents)?], -1)
}

impl Attention {
    fn run(&self, v: &Tensor) -> Result<Tensor> {
        let [mask, offset, counts] = [&self.mask, &self.offset, &self.key_counts].map(Option::as_ref);
        let [left, right] = self.window;
        ops::attention(
            &self.q,
            &self.k,
            v,
            mask,
            offset,
            counts,
            self.scale,
            self.softcap,
            false,
            left,
            right,
            false,
        )
    }

    /// The scores, which the op never holds whole: 0 is scaled, 1 capped, 2 masked and 3 the softmax.
    fn scores(&self, stage: i64) -> Result<Tensor> {
        let ([batch, heads, queries, width], [_, k_heads, keys, _]) = (self.q.extents()?, self.k.extents()?);
        let dtype = self.q.dtype().compute();
        let q = self.q.cast(dtype)?.reshape(shape![batch, k_heads, heads / k_heads * queries, width])?;
        let scores = ops::matmul(q, self.k.cast(dtype)?.transpose(2, 3)?)?
            .reshape(shape![batch, heads, queries, keys])?;
        let mut scores = match self.scale {
            0.0 => ops::div(scores, ops::sqrt(width.to_tensor()?.cast(dtype)?)?)?,
            scale => ops::mul(scores, scale)?,
        };
        if stage >= 1 && self.softcap > 0.0 {
            scores = ops::mul(ops::tanh(ops::div(scores, self.softcap)?)?, self.softcap)?;
        }
        if stage >= 2 {
            scores = self.masked(scores, queries, keys)?;
        }
        if stage < 3 {
            return Ok(scores);
        }
        let sees_none = ops::equal(ops::max(&scores, opsmith::Keep(-1))?, f64::NEG_INFINITY)?;
        ops::select(sees_none, 0.0, ops::softmax(scores)?)
    }

    fn masked(&self, mut scores: Tensor, queries: Dim, keys: Dim) -> Result<Tensor> {
        let per_item = |numbers: &Tensor| numbers.unsqueeze(-1)?.unsqueeze(-1)?.unsqueeze(-1);
        let (keys, mut limits) = (positions(keys)?, Vec::new());
        let mut ahead = ops::sub(&keys, positions(queries)?.unsqueeze(1)?)?;
        if let Some(offset) = &self.offset {
            ahead = ops::sub(ahead, per_item(offset)?)?;
        }
        let [left, right] = self.window;
        limits.extend((left >= 0).then(|| ops::greater_equal(&ahead, -left)));
        limits.extend((right >= 0).then(|| ops::less_equal(&ahead, right)));
        limits.extend(self.key_counts.as_ref().map(|counts| ops::less(&keys, per_item(counts)?)));
        match &self.mask {
            Some(mask) if mask.dtype() == DType::Bool => limits.push(Ok(mask.clone())),
            Some(mask) => scores = ops::add(&scores, mask.cast(scores.dtype())?)?,
            None => {}
        }
        limits
            .into_iter()
            .try_fold(scores, |scores, is_seen| ops::select(is_seen?, scores, f64::NEG_INFINITY))
    }
}

fn rotary_embedding(node: &Node<'_>) -> Result<Tensor> {
    let x = with_heads(node, 0, "num_heads")?;
    let rotated = match node.int("rotary_embedding_dim")?.unwrap_or(0) {
        0 => x.dim(3)?,
        count @ 1.. => Dim::from(count as usize),
        count => return Err(error!(File, "its `rotary_embedding_dim` is {count}, which is negative")),
    };
    let table = |position: usize| {
        let table = match node.optional(3)? {
            Some(ids) => ops::gather(node.input(position)?, ids, 0)?,
            None => node.input(position)?,
        };
        // This checks that there is one angle for each pair.
        let [batch, tokens, _] = table.extents()?;
        table.reshape(shape![batch, 1, tokens, rotated / 2])
    };
    let interleaved = node.flag("interleaved")?.unwrap_or(false);
    like_first_input(node, ops::rotary_embedding(&x, &table(1)?, &table(2)?, interleaved)?)
}
