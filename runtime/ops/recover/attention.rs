//! Turns `softmax(scale q kᵀ + mask) v` into one op. A pattern cannot, since the transpose is a view.

use crate::graph::ir::{Extent, ValueId};
use crate::graph::pass::{Changed, PassContext};
use crate::passes::search::{Search, replace};
use crate::{Result, Tensor, ops, pass};

/// Replaces two products around a softmax, with their scales and their mask, by `attention`.
#[pass(name = "recover-attention", stage = pre_placement, phase = 35)]
fn recover_attention(cx: &mut PassContext) -> Result<Changed> {
    let (graph, mut changed) = (&mut *cx.graph, false);
    for root in graph.order()? {
        let is_free = graph.get(root).is_some_and(|node| node.placement().is_none());
        let Some(found) = is_free.then(|| Search { graph, root }.attention()).flatten() else { continue };
        let inputs = [found.q, found.k_transposed, found.v, found.mask.map_or(found.q, |mask| mask.0)];
        changed |= replace(graph, root, inputs, |inputs| found.call(inputs))?;
    }
    Ok(changed.into())
}

#[derive(Clone, Copy)]
struct Found {
    q: ValueId,
    k_transposed: ValueId,
    v: ValueId,
    /// And whether it is true where a key is hidden.
    mask: Option<(ValueId, bool)>,
    scale: f64,
}

impl Found {
    fn call(&self, [q, k_transposed, v, mask]: [Tensor; 4]) -> Result<Tensor> {
        let missing = 4 - q.rank();
        let whole = |x: Tensor| (0..missing).try_fold(x, |x, _| x.unsqueeze(0));
        let (q, k, v) = (whole(q)?, whole(k_transposed)?.transpose(2, 3)?, whole(v)?);
        let scores = [q.dim(0)?, q.dim(1)?, q.dim(2)?, k.dim(2)?];
        let mask = self
            .mask
            .map(|(_, hides)| ops::tie_extents(&if hides { ops::not(mask)? } else { mask }, &scores));
        let mask = mask.transpose()?;
        let y = ops::attention(q, k, v, mask.as_ref(), None, None, self.scale, 0.0, false, -1, -1, true)?;
        (0..missing).try_fold(y, |y, _| y.squeeze(0))
    }
}

/// The root is the second product.
impl Search<'_> {
    /// `value` without its constant factors, and their product.
    fn unscaled(&self, mut value: ValueId) -> (ValueId, f64) {
        let mut scale = 1.0;
        loop {
            let by = |[x, factor]: [ValueId; 2]| Some((x, self.number(factor)?));
            let product = self.inputs(value, ops::mul::def()).and_then(|[a, b]| by([a, b]).or(by([b, a])));
            let quotient = self.inputs(value, ops::div::def()).and_then(by).map(|(x, by)| (x, by.recip()));
            match product.or(quotient) {
                Some((x, factor)) if self.shape(x) == self.shape(value) => {
                    (value, scale) = (x, scale * factor)
                }
                _ => return (value, scale),
            }
        }
    }

    fn attention(&self) -> Option<Found> {
        self.graph[self.root].kind().op()?;
        let [weights, v] = self.inputs(self.graph.outputs(self.root).next()?, ops::matmul::def())?;
        let [masked] = self.inputs(weights, ops::softmax::def())?;
        let mut ways = vec![(masked, None)];
        if let Some([a, b]) = self.inputs(masked, ops::add::def()) {
            ways.extend([(a, Some((b, false))), (b, Some((a, false)))]);
        }
        if let Some([condition, yes, no]) = self.inputs(masked, ops::select::def()) {
            let is_hidden = |value| self.number(value) == Some(f64::NEG_INFINITY);
            ways.extend(is_hidden(no).then_some((yes, Some((condition, false)))));
            ways.extend(is_hidden(yes).then_some((no, Some((condition, true)))));
        }
        // A mask must not make the scores larger.
        ways.retain(|&(scores, _)| self.shape(scores) == self.shape(masked));
        ways.into_iter().find_map(|(scores, mask)| {
            let (product, scale) = self.unscaled(scores);
            let [(q, q_scale), (k_transposed, k_scale)] =
                self.inputs(product, ops::matmul::def())?.map(|x| self.unscaled(x));
            let found = Found { q, k_transposed, v, mask, scale: scale * q_scale * k_scale };
            ((found.scale as f32).is_normal() && self.fits(&found)).then_some(found)
        })
    }

    /// Whether the products broadcast only as the op does, in every call.
    fn fits(&self, found: &Found) -> bool {
        let [q, k, v] = [found.q, found.k_transposed, found.v].map(|value| self.shape(value));
        let (rank @ 2..=4, true) = (q.len(), k.len() == q.len() && v.len() == q.len()) else { return false };
        (0..rank - 2).all(|axis| k[axis] == v[axis] && (k[axis] == q[axis] || k[axis] == Extent::Fixed(1)))
    }
}
