//! Rowwise bodies. A row has from 1 to 512 threads, so that a block takes several short ones.

use opsmith_core::gpu::{GpuView, Grid};
use opsmith_core::op::Attribute;
use opsmith_core::shape::{Dims, broadcast_shapes};
use opsmith_core::{Error, Result};
use smallvec::SmallVec;

use super::Queue;
use super::arguments::{Arguments, MAX_RANK, check_dtypes};
use super::walk::{Axis, Walk};
use crate::source::{Body, Module, ROW_ELEMENTS, ROW_THREADS, THREADS};

const STREAMED: usize = 0;
const CACHED: usize = 1;

pub(super) fn run(
    queue: &mut dyn Queue,
    (body, module): (&Body, &Module),
    operands: &[(GpuView, usize)],
    attributes: &[Attribute<'_>],
) -> Result<()> {
    check_dtypes(body, operands.iter().map(|(view, _)| view))?;
    let leading =
        broadcast_shapes(operands.iter().map(|(view, _)| &view.shape()[..view.rank().saturating_sub(1)]))?;
    let expand =
        |(view, len): &(GpuView, usize)| view.expand(&leading.iter().chain([len]).copied().collect::<Dims>());
    let views = operands.iter().map(expand).collect::<Result<SmallVec<[_; 4]>, Error>>()?;
    let axis = |axis| Axis {
        extent: leading[axis],
        strides: views.iter().map(|view| view.strides()[axis]).collect(),
    };
    let walk = Walk::new(views.len(), (0..leading.len()).map(axis), None);

    let longest = operands.iter().map(|&(_, len)| len).max().unwrap_or(0);
    let is_cached = module.entries().len() > CACHED && longest <= ROW_THREADS * ROW_ELEMENTS;
    let (least, most) = (longest.div_ceil(ROW_ELEMENTS), longest.div_ceil(body.row_width()));
    // Few rows fill the GPU only if each thread takes less. And 8 threads read whole lines of the cache.
    let filling = (queue.multiprocessors() * 2 * THREADS).div_ceil(walk.packs(1).max(1)).max(8);
    let threads = least.max(filling.min(most)).next_power_of_two().min(ROW_THREADS);
    let rows_per_block = (THREADS / threads).max(1);

    walk.for_each_part(MAX_RANK, |part, offsets| {
        let mut arguments = Arguments::default();
        part.write(arguments.start(8), 1);
        views.iter().for_each(|view| _ = arguments.word(view.strides()[leading.len()] as u64));
        operands.iter().for_each(|&(_, len)| _ = arguments.word(len as u64));
        views.iter().zip(offsets).for_each(|(view, &offset)| _ = arguments.operand(view, offset));
        let grid = Grid {
            threads: [threads as u32, rows_per_block as u32, 1],
            ..Grid::blocks(part.packs(1).div_ceil(rows_per_block), 1)
        };
        arguments.uniforms(body, attributes)?.launch(
            queue,
            module,
            if is_cached { CACHED } else { STREAMED },
            grid,
        )
    })
}
