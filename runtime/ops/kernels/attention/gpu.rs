//! Attention on a GPU: two products on cuBLAS with one kernel between them, for a block of queries at a time.
//!
//! A block has only the keys that its queries can reach, so a causal mask saves work, and padding is never read.

use super::sight::Reach;
use super::{check_values, of_item, scale_for};
use crate::prelude::*;

/// The scores of one block, unless one query of each head has more.
const BLOCK: usize = 32 << 20;

/// Under a window, a block has at most so many queries, since it computes what they cannot all see.
const WINDOWED_QUERIES: usize = 256;

/// The keys that one thread weighs.
const KEYS_PER_THREAD: usize = 4;

#[expect(clippy::too_many_arguments, reason = "they are the op's")]
pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    q: &GpuView,
    k: &GpuView,
    v: &GpuView,
    mask: Option<&GpuView>,
    offset: Option<AnyView<'_>>,
    key_counts: Option<AnyView<'_>>,
    scale: f64,
    softcap: f64,
    is_causal: bool,
    left_window_size: i64,
    right_window_size: i64,
    nan_if_masked: bool,
    output: &GpuView,
) -> Result<()> {
    let ([batch, heads, queries, width], [_, k_heads, keys, _]) = (q.dims()?, v.dims()?);
    if output.is_empty() {
        return Ok(());
    }
    let (offset, key_counts) =
        (offset.map(AnyView::typed).transpose()?, key_counts.map(AnyView::typed).transpose()?);
    check_values(q.dtype(), mask.map(GpuView::dtype), key_counts, batch, keys)?;
    if keys == 0 {
        return gpu.fill(output, 0.0);
    }
    let window = [left_window_size, if is_causal { 0 } else { right_window_size }];
    let reach = |item| Reach::new(of_item(offset, item), window, of_item(key_counts, item), keys);
    let reaches: Vec<_> = (0..batch).map(reach).collect();

    let real = q.dtype().compute();
    let sums = if real == output.dtype() { output.clone() } else { gpu.scratch(real, output.shape())? };
    let most = if window == [-1; 2] { queries } else { queries.min(WINDOWED_QUERIES) };
    let rows = (BLOCK / (batch * heads).saturating_mul(keys)).clamp(1, most);
    let mut spread = |view: &GpuView| {
        let view = gpu.converted(view, real)?;
        // Otherwise each block might copy it.
        let view = if rows < queries { gpu.contiguous(&view)? } else { view };
        view.expand(&[batch, k_heads, keys, view.shape()[3]]).map(|view| view.unsqueeze(2))
    };
    let call = Call {
        k: spread(k)?,
        v: spread(v)?,
        q: gpu.converted(q, real)?.split_axis(1, k_heads),
        mask: mask.map(|mask| mask.expand(&[batch, heads, queries, keys])).transpose()?,
        sums: sums.split_axis(1, k_heads),
        memory: gpu.scratch(real, &[batch, heads, rows, keys])?,
        numbers: [scale_for(scale, width), softcap, if nan_if_masked { f64::NAN } else { 0.0 }],
    };
    let mut item = 0;
    for alike in reaches.chunk_by(PartialEq::eq) {
        for first in (0..queries).step_by(rows) {
            call.block(gpu, &alike[0], [item, alike.len()], [first, rows.min(queries - first)])?;
        }
        item += alike.len();
    }
    if real == output.dtype() { Ok(()) } else { gpu.copy(&sums, output) }
}

/// All but the mask are `[batch, key heads, heads for each, tokens, width]`, in the compute dtype.
struct Call {
    q: GpuView,
    k: GpuView,
    v: GpuView,
    mask: Option<GpuView>,
    sums: GpuView,
    memory: GpuView,
    /// The scale, the soft cap, and what a query that sees no key gives.
    numbers: [f64; 3],
}

impl Call {
    /// The items and the queries are each a start and a count.
    fn block(
        &self,
        gpu: &mut dyn Gpu,
        reach: &Reach,
        [item, items]: [usize; 2],
        [first, rows]: [usize; 2],
    ) -> Result<()> {
        let [scale, softcap, if_masked] = self.numbers;
        let part =
            |view: &GpuView, start, len| view.narrow(0, item, items).narrow(view.rank() - 2, start, len);
        let (keys, sums) =
            (reach.of(first).start..reach.of(first + rows - 1).end, part(&self.sums, first, rows));
        if keys.is_empty() {
            return gpu.fill(&sums, if_masked);
        }
        let shape = [items, self.memory.shape()[1], rows, keys.len()];
        let scores = GpuView::contiguous(self.memory.address(), self.memory.dtype(), &shape);
        let grouped = scores.split_axis(1, self.k.shape()[1]);
        let [k, v] = [&self.k, &self.v].map(|view| part(view, keys.start, keys.len()));
        gpu.matmul(&part(&self.q, first, rows), &k.transpose(3, 4), &grouped, false)?;

        let mask = self.mask.as_ref().map(|mask| part(mask, first, rows).narrow(3, keys.start, keys.len()));
        let [start, end] = reach.bounds(first).map(|bound| bound - keys.start as i64);
        let grid = Grid::rows(scores.len() / keys.len(), keys.len().div_ceil(KEYS_PER_THREAD));
        let arguments = [
            (&scores).into(),
            mask.as_ref().into(),
            scale.into(),
            softcap.into(),
            start.into(),
            end.into(),
            if_masked.into(),
        ];
        gpu.launch("weigh", grid, &arguments)?;
        gpu.matmul(&grouped, &v, &sums, false)
    }
}
