//! Products with a short side, such as attention heads: the columns of `b` lie across the lanes.
//!
//! `a` is never copied. `b` is read in place where its rows are slices, and otherwise one panel of
//! it at a time is packed.

use super::matrix::{Base, Matrix, MatrixMut, runs};
use super::product::{DEPTH_BLOCK, Product};
use super::routines::Term;
use super::tile::Ahead;
use crate::prelude::*;

/// How many rows pass over each panel. Their part of `a` stays in the second-level cache.
const ROWS: usize = 144;

/// How many rows of a large `b` are read side by side. More would evict each other from the cache
/// when they are a power of two apart.
const STREAMS: usize = 12;

/// From this many rows on, a panel whose rows are far apart is packed, for the same reason.
const PACKING_ROWS: usize = 48;
const FAR_BYTES: usize = 256;

pub(super) fn run<E: Term>(product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
    let ([rows, depth], columns, routines) = (product.a.shape(), product.b.shape()[1], product.routines);
    let (cost, is_streamed) = (routines.cost(depth), product.streams_rows());
    if rows >= columns {
        output.split(cpu, 0, 24, cost, |rows, output| serial(product.rows(rows), is_streamed, cpu, output))
    } else {
        // One share for each thread, since narrower ones would break up the rows of `b`.
        let step = columns.div_ceil(cpu.threads()).next_multiple_of(routines.flat.width);
        output.split(cpu, 1, step, cost, |columns, output| {
            serial(product.columns(columns), is_streamed, cpu, output)
        })
    }
}

fn serial<E: Term>(
    product: Product<'_, E>,
    is_streamed: bool,
    cpu: &Cpu,
    mut output: MatrixMut<'_, E>,
) -> Result<()> {
    let Product { routines, a, b, base, finish } = product;
    let ([rows, depth], columns) = (a.shape(), b.shape()[1]);
    let whole = columns - columns % routines.wide.width;
    if is_streamed && whole < columns {
        // The last columns are packed, which would cost too much a few rows at a time.
        if whole > 0 {
            serial(product.columns(0..whole), true, cpu, output.columns(0..whole))?;
        }
        return serial(product.columns(whole..columns), false, cpu, output.columns(whole..columns));
    }
    let row_bytes = b.strides()[0].wrapping_mul(size_of::<E>() as isize);
    let is_scattered =
        !b.has_adjacent_rows() || (rows >= PACKING_ROWS && row_bytes.unsigned_abs() > FAR_BYTES);
    let depth_block = if is_streamed { STREAMS } else { DEPTH_BLOCK };
    let mut packed = cpu.scratch::<E>(0)?;
    for block in runs(rows, ROWS) {
        let (a, mut output) = (a.rows(block.clone()), output.rows(block));
        for span in runs(depth, depth_block) {
            let (a, b) = (a.columns(span.clone()), b.rows(span.clone()));
            let base = if span.start == 0 { base } else { Base::Output };
            let mut first = 0;
            while first < columns {
                let is_flat = rows <= 2 && b.has_adjacent_rows() && columns - first >= routines.flat.width;
                let tile = if is_flat { routines.flat } else { routines.tile_for(columns - first) };
                let lanes = first..columns.min(first + tile.width);
                let mut panel = b.columns(lanes.clone());
                if is_scattered || lanes.len() < tile.width {
                    if packed.is_empty() {
                        packed = cpu.scratch(depth.min(depth_block) * routines.wide.width)?;
                    }
                    MatrixMut::pack(cpu, panel, &mut packed, tile.width)?;
                    panel = Matrix::dense(&packed, [span.len(), tile.width]);
                }
                let ahead = match is_streamed {
                    true => Ahead::new(b.address(span.len(), first), row_bytes),
                    false => Ahead::nothing(&panel),
                };
                first = lanes.end;
                (tile.run)(&a, &panel, base.columns(lanes.clone()), &mut output.columns(lanes), ahead);
            }
        }
        finish.apply_to_rows(&mut output);
    }
    Ok(())
}
