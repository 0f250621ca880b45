//! `sort`, `argsort` and `top_k`.
//!
//! Each element becomes one integer: a key in its order, above its index. No two are equal, so an
//! unstable sort of them is stable, and one copy of it serves every dtype.

use std::ops::{BitOr, Shl};

use super::movement::Movement;
use crate::prelude::*;
use crate::shape::{Dims, resolve_axis};
use crate::{Error, ErrorKind, Scalar};

/// How many keys are made at a time, and the fewest candidates that `top_k` collects before it prunes.
const BATCH: usize = 256;

/// About how many elements one thread takes at a time.
const CHUNK: usize = 2048;

/// Sorting an element costs about this many additions.
const COST: usize = 16;

/// The bits that one pass of a radix sort orders, and the length from which such passes beat comparisons.
const DIGIT_BITS: usize = u8::BITS as usize;
const FEWEST_FOR_RADIX: usize = 256;

pub(crate) fn shape(x: &[usize], axis: isize, _descending: bool) -> Result<Dims> {
    resolve_axis(axis, x.len()).map(|_| Dims::from_slice(x))
}

pub(crate) fn top_k_shape(x: &[usize], k: usize, axis: isize, _largest: bool) -> Result<(Dims, Dims)> {
    let (axis, mut shape) = (resolve_axis(axis, x.len())?, Dims::from_slice(x));
    if k > x[axis] {
        let message = format!("`k` is {k}, but axis {axis} of {x:?} is shorter; use at most {}", x[axis]);
        return Err(Error::new(ErrorKind::Argument, message));
    }
    shape[axis] = k;
    Ok((shape.clone(), shape))
}

#[inline(never)]
pub(crate) fn sort_cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    axis: isize,
    descending: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    let mut indices = cpu.scratch::<i64>(output.len())?;
    order(cpu, x, axis, descending, output.shape(), Some(&mut output), &mut indices)
}

pub(crate) fn argsort_cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    axis: isize,
    descending: bool,
    mut output: Output<'_, i64>,
) -> Result<()> {
    order(cpu, x, axis, descending, output.shape(), None, &mut output)
}

pub(crate) fn top_k_cpu<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    _k: usize,
    axis: isize,
    largest: bool,
    mut values: Output<'_, T>,
    mut indices: Output<'_, i64>,
) -> Result<()> {
    order(cpu, x, axis, largest, values.shape(), Some(&mut values), &mut indices)
}

/// Gives as many of the first elements in order as the outputs, which have `shape`, can hold.
#[inline(never)]
fn order<T: Number>(
    cpu: &Cpu,
    x: View<'_, T>,
    axis: isize,
    descending: bool,
    shape: &[usize],
    values: Option<&mut [T]>,
    indices: &mut [i64],
) -> Result<()> {
    if indices.is_empty() {
        return Ok(());
    }
    let axis = resolve_axis(axis, shape.len())?;
    let (len, kept, stride) = (x.shape()[axis], shape[axis], shape[axis + 1..].iter().product());
    let lines = Lines { cpu, len, kept, stride };
    let own = x.contiguous(cpu)?;
    if const { size_of::<T>() == size_of::<T::Compute>() } {
        lines.sort_elements(&own, descending, indices)?;
    } else {
        lines.sort_elements(&x.contiguous_as::<f32>(cpu)?, descending, indices)?;
    }
    values.map_or(Ok(()), |values| Picks { lines, indices }.apply([&own], values))
}

/// An integer in the order of the elements. It has 32 bits unless they have 64.
#[inline]
fn key<T: Number>(element: T) -> u64 {
    let sign = if size_of::<T>() == 8 { 1 << 63 } else { 1 << 31 };
    let all = sign | (sign - 1);
    match element.to_scalar() {
        Scalar::Float(value) if value.is_nan() => all,
        Scalar::Float(value) => {
            // Adding 0 turns -0 into 0.
            let value = value + 0.0;
            let bits = if size_of::<T>() == 8 { value.to_bits() } else { (value as f32).to_bits().into() };
            bits ^ if bits & sign == 0 { sign } else { all }
        }
        Scalar::Int(value) => (value as u64).wrapping_add(sign),
        _ => element.cast(),
    }
}

/// Makes the keys of part of a line, given where that starts in the input.
type Keys<'a> = &'a (dyn Fn(usize, &mut [u64]) + Sync);

/// The lines along the sorted axis, which have `len` elements in the input and `kept` in the outputs.
#[derive(Clone, Copy)]
struct Lines<'a> {
    cpu: &'a Cpu,
    len: usize,
    kept: usize,
    stride: usize,
}

impl Lines<'_> {
    fn sort_elements<E: Number>(self, x: &[E], descending: bool, indices: &mut [i64]) -> Result<()> {
        let (is_wide, stride) = (size_of::<E>() == 8, self.stride);
        let flip = if descending { u64::MAX >> if is_wide { 0 } else { 32 } } else { 0 };
        self.sort(is_wide, indices, &|start, keys| {
            if stride == 1 {
                keys.iter_mut().zip(&x[start..]).for_each(|(slot, &element)| *slot = key(element) ^ flip);
            } else {
                keys.iter_mut()
                    .enumerate()
                    .for_each(|(step, slot)| *slot = key(x[start + step * stride]) ^ flip);
            }
        })
    }

    fn sort(self, is_wide: bool, indices: &mut [i64], keys: Keys<'_>) -> Result<()> {
        let Self { cpu, len, kept, stride } = self;
        let sort_lines =
            if is_wide || len as u64 > 1 << 32 { Self::sort_as::<u128> } else { Self::sort_as::<u64> };
        if stride == 1 {
            return sort_lines(self, indices, keys);
        }
        // Threads need each line's indices side by side, so they are transposed afterwards.
        let blocks = indices.len() / (kept * stride);
        let mut by_line = Tensor::zeros(DType::I64, [blocks, stride, kept])?;
        sort_lines(self, by_line.as_mut_slice()?, keys)?;
        AnyOutput::new(indices, &[blocks, kept, stride])?.copy_from(cpu, by_line.transpose(1, 2)?.view()?)
    }

    fn sort_as<P: Packed>(self, indices: &mut [i64], keys: Keys<'_>) -> Result<()> {
        let Self { cpu, len, kept, stride } = self;
        let (lines, room) = (CHUNK.div_ceil(len), len.min(2 * kept + 2 * BATCH));
        cpu.for_each_chunk(indices, lines * kept, lines * len * COST, |chunk, indices| {
            let (mut best, mut spare, mut batch) = (Vec::<P>::new(), Vec::new(), [0; BATCH]);
            best.try_reserve_exact(room).map_err(|_| {
                Error::new(ErrorKind::Memory, format!("cannot allocate room to sort {len} elements"))
            })?;
            for (line, indices) in (chunk * lines..).zip(indices.chunks_exact_mut(kept)) {
                let (start, mut worst) = (line / stride * len * stride + line % stride, None);
                best.clear();
                for first in (0..len).step_by(BATCH) {
                    let batch = &mut batch[..BATCH.min(len - first)];
                    keys(start + first * stride, batch);
                    if best.len() + batch.len() > room {
                        worst = Some(prune(&mut best, kept));
                    }
                    let packed = batch.iter().zip(first..).map(|(&key, index)| P::pack(key, index));
                    match worst {
                        None => best.extend(packed),
                        Some(worst) => best.extend(packed.filter(|&candidate| candidate < worst)),
                    }
                }
                if best.len() > kept {
                    prune(&mut best, kept);
                }
                if !sort_by_digits(&mut best, &mut spare) {
                    best.sort_unstable();
                }
                indices.iter_mut().zip(&best).for_each(|(slot, packed)| *slot = packed.index());
            }
            Ok(())
        })
    }
}

/// Keeps the least `kept` candidates, and gives the greatest of those.
fn prune<P: Packed>(candidates: &mut Vec<P>, kept: usize) -> P {
    let worst = *candidates.select_nth_unstable(kept - 1).1;
    candidates.truncate(kept);
    worst
}

/// A radix sort of candidates whose keys span few digits for their number. Gives whether it was used.
fn sort_by_digits<P: Packed>(candidates: &mut Vec<P>, spare: &mut Vec<P>) -> bool {
    let len = candidates.len();
    if len < FEWEST_FOR_RADIX || !candidates.is_sorted_by_key(|packed| packed.index()) {
        return false;
    }
    let keys = candidates.iter().map(|packed| packed.key());
    let (least, greatest) =
        keys.clone().fold((u64::MAX, 0), |(low, high), key| (low.min(key), high.max(key)));
    // The low bits are all alike in a float that was widened, or is whole.
    let skipped = keys.fold(0, |varying, key| varying | (key - least)).trailing_zeros();
    let shifts = (skipped..u64::BITS - (greatest - least).leading_zeros()).step_by(DIGIT_BITS);
    spare.clear();
    if 2 * shifts.len() > len.ilog2() as usize || spare.try_reserve_exact(len).is_err() {
        return false;
    }
    spare.extend_from_slice(candidates);
    for shift in shifts {
        let digit = |packed: P| usize::from(((packed.key() - least) >> shift) as u8);
        let (mut starts, mut total) = ([0; 1 << DIGIT_BITS], 0);
        candidates.iter().for_each(|&packed| starts[digit(packed)] += 1);
        starts.iter_mut().for_each(|start| (*start, total) = (total, total + *start));
        for &packed in &*candidates {
            spare[starts[digit(packed)]] = packed;
            starts[digit(packed)] += 1;
        }
        std::mem::swap(candidates, spare);
    }
    true
}

/// A key in the upper half, and an index in the lower.
trait Packed: Copy + Ord + From<u64> + Shl<usize, Output = Self> + BitOr<Output = Self> {
    fn key(self) -> u64;
    fn index(self) -> i64;

    #[inline]
    fn pack(key: u64, index: usize) -> Self {
        Self::from(key) << (4 * size_of::<Self>()) | Self::from(index as u64)
    }
}

impl Packed for u64 {
    fn key(self) -> u64 {
        self >> 32
    }

    fn index(self) -> i64 {
        (self as u32).into()
    }
}

impl Packed for u128 {
    fn key(self) -> u64 {
        (self >> 64) as u64
    }

    fn index(self) -> i64 {
        self as i64
    }
}

/// Copies the elements that the sorted indices name.
struct Picks<'a> {
    lines: Lines<'a>,
    indices: &'a [i64],
}

impl Movement<1> for Picks<'_> {
    #[inline(never)]
    fn run<B: Copy + Send + Sync>(&self, [x]: [&[B]; 1], values: &mut [B]) -> Result<()> {
        let Lines { cpu, len, kept, stride } = self.lines;
        cpu.for_each_chunk(values, CHUNK, CHUNK, |chunk, values| {
            let first = chunk * CHUNK;
            let (mut block, mut row, mut column) =
                (first / stride / kept, first / stride % kept, first % stride);
            for (slot, &index) in values.iter_mut().zip(&self.indices[first..]) {
                *slot = x[(block * len + index as usize) * stride + column];
                (row, column) = if column + 1 < stride { (row, column + 1) } else { (row + 1, 0) };
                (block, row) = if row < kept { (block, row) } else { (block + 1, 0) };
            }
            Ok(())
        })
    }
}
