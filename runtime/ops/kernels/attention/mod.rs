//! Scaled dot-product attention.
//!
//! The queries of the heads that share a key head are one list of rows. [`blocks`] takes them past
//! the keys a block at a time, and rescales its sums whenever a greater score turns up, so no whole
//! row of scores exists. Only [`loops`] is compiled for each SIMD level.

mod blocks;
pub(crate) mod gpu;
mod loops;
pub(crate) mod rotary;
mod sight;

use self::blocks::Group;
use self::loops::Loops;
use self::sight::{Mask, Reach, Sight};
use super::matmul::matrix::Matrix;
use super::matmul::routines::Term;
use super::real::{Prepared, Real, write_as};
use crate::prelude::*;
use crate::shape::broadcast_shapes;
use crate::{Error, ErrorKind};

#[expect(clippy::too_many_arguments, reason = "they are the op's")]
pub(crate) fn shape(
    q: &[usize],
    k: &[usize],
    v: &[usize],
    mask: Option<&[usize]>,
    offset: Option<&[usize]>,
    key_counts: Option<&[usize]>,
    scale: f64,
    softcap: f64,
    _is_causal: bool,
    left_window_size: i64,
    right_window_size: i64,
    _nan_if_masked: bool,
) -> Result<[usize; 4]> {
    let unfit = |fix: &str| Error::shape(format!("`q` is {q:?}, `k` is {k:?} and `v` is {v:?}; {fix}"));
    let (&[batch, heads, queries, width], &[k_batch, k_heads, keys, k_width], &[_, _, _, v_width]) =
        (q, k, v)
    else {
        return Err(unfit("each must be [batch, heads, tokens, width]"));
    };
    if width != k_width {
        return Err(unfit("`q` and `k` must have one width"));
    }
    if k[..3] != v[..3] {
        return Err(unfit("`k` and `v` may differ only in width"));
    }
    if k_batch != batch && k_batch != 1 {
        return Err(unfit("`k` and `v` must have the batch of `q`, or one of 1"));
    }
    if !heads.is_multiple_of(k_heads) {
        return Err(unfit("the heads of `q` must be a multiple of those of `k`"));
    }
    let scores = [batch, heads, queries, keys];
    if let Some(mask) = mask
        && !broadcast_shapes([mask, &scores]).is_ok_and(|shape| *shape == scores)
    {
        return Err(Error::shape(format!(
            "`mask` is {mask:?}, but it must broadcast to [batch, heads, queries, keys], which is {scores:?}"
        )));
    }
    for (name, shape) in [("offset", offset), ("key_counts", key_counts)] {
        if let Some(shape) = shape.filter(|shape| !matches!(shape, [] | [1]) && *shape != [batch]) {
            return Err(Error::shape(format!(
                "`{name}` is {shape:?}; pass one number, or one for each of the batch's {batch} items"
            )));
        }
    }
    let problem = if !scale.is_finite() {
        format!("`scale` is {scale}; pass a finite number, or 0 for the default")
    } else if !(0.0..f64::INFINITY).contains(&softcap) {
        format!("`softcap` is {softcap}; pass a finite number above 0, or 0 for none")
    } else if left_window_size.min(right_window_size) < -1 {
        format!(
            "the window sizes are {left_window_size} and {right_window_size}; pass 0 or more, or -1 for none"
        )
    } else {
        return Ok([batch, heads, queries, v_width]);
    };
    Err(Error::new(ErrorKind::Argument, problem))
}

#[expect(clippy::too_many_arguments, reason = "they are the op's")]
pub(crate) fn cpu<T: Float, L: Isa>(
    cpu: &Simd<L>,
    q: View<'_, T>,
    k: View<'_, T>,
    v: View<'_, T>,
    mask: Option<AnyView<'_>>,
    offset: Option<View<'_, i64>>,
    key_counts: Option<View<'_, i64>>,
    scale: f64,
    softcap: f64,
    is_causal: bool,
    left_window_size: i64,
    right_window_size: i64,
    nan_if_masked: bool,
    mut output: Output<'_, T>,
) -> Result<()> {
    let window = [left_window_size, if is_causal { 0 } else { right_window_size }];
    let call = Call { inputs: [*q, *k, *v], mask, offset, key_counts, scale, softcap, window, nan_if_masked };
    match T::DTYPE {
        DType::F64 => call.run::<f64>(cpu, &const { Loops::new::<L, L::X1>() }, output.as_any()),
        _ => call.run::<f32>(cpu, &const { Loops::new::<L, L::X2>() }, output.as_any()),
    }
}

/// Arguments whose shapes have been checked.
struct Call<'a> {
    inputs: [AnyView<'a>; 3],
    mask: Option<AnyView<'a>>,
    offset: Option<View<'a, i64>>,
    key_counts: Option<View<'a, i64>>,
    scale: f64,
    softcap: f64,
    window: [i64; 2],
    nan_if_masked: bool,
}

/// The number for one item of the batch.
fn of_item(numbers: Option<View<'_, i64>>, item: usize) -> Option<i64> {
    let (elements, start) = numbers?.span();
    Some(elements[start.wrapping_add_signed(item as isize * numbers?.broadcast_stride(0, 1))])
}

/// `[tokens, width]`, neither of which is 0.
fn head_of<E: Element>(view: View<'_, E>, item: usize, head: usize) -> Matrix<'_, E> {
    let ((elements, start), shape, strides) = (view.span(), view.shape(), view.strides());
    let offset = item as isize * view.broadcast_stride(0, 4) + head as isize * strides[1];
    Matrix::new(elements, start.wrapping_add_signed(offset), [shape[2], shape[3]], [strides[2], strides[3]])
}

fn check_values(
    dtype: DType,
    mask: Option<DType>,
    key_counts: Option<View<'_, i64>>,
    batch: usize,
    keys: usize,
) -> Result<()> {
    if let Some(mask) = mask.filter(|mask| ![DType::Bool, dtype].contains(mask)) {
        let message = format!("`mask` is {mask}, but it must be bool or {dtype}; use `cast`");
        return Err(Error::new(ErrorKind::DType, message));
    }
    let mut counts = (0..batch).map_while(|item| of_item(key_counts, item));
    match counts.find(|count| !(0..=keys as i64).contains(count)) {
        Some(count) => Err(Error::new(
            ErrorKind::Index,
            format!("`key_counts` holds {count}, but each must be from 0 to the number of keys, {keys}"),
        )),
        None => Ok(()),
    }
}

fn scale_for(scale: f64, width: usize) -> f64 {
    if scale == 0.0 { (width as f64).sqrt().recip() } else { scale }
}

impl Call<'_> {
    fn run<E: Real + Term>(&self, cpu: &Cpu, loops: &Loops<E>, mut output: AnyOutput<'_>) -> Result<()> {
        let ([batch, heads, queries, width], [_, k_heads, keys, v_width]) =
            (self.inputs[0].dims()?, self.inputs[2].dims()?);
        if output.shape().contains(&0) {
            return Ok(());
        }
        check_values(
            self.inputs[0].dtype(),
            self.mask.map(|mask| mask.dtype()),
            self.key_counts,
            batch,
            keys,
        )?;
        if keys == 0 {
            output.zero();
            return Ok(());
        }
        let [q, k, v] = self.inputs;
        if width == 0 {
            // Each score is then 0, as it is for zeros of any width.
            let [q, k] = [q, k].map(|view| Tensor::zeros(view.dtype(), [&view.shape()[..3], &[1]].concat()));
            return Call { inputs: [q?.view()?, k?.view()?, v], ..*self }.run(cpu, loops, output);
        }
        // A head's rows or its columns must be slices.
        let prepare =
            |view: AnyView<'_>| (2..4).any(|axis| view.shape()[axis] == 1 || view.strides()[axis] == 1);
        let q = Prepared::new(cpu, q, E::DTYPE, true)?;
        let (k, v) =
            (Prepared::new(cpu, k, E::DTYPE, prepare(k))?, Prepared::new(cpu, v, E::DTYPE, prepare(v))?);
        let (q, k, v) = (q.view::<E>()?, k.view::<E>()?, v.view::<E>()?);
        let mask =
            self.mask.map(|mask| Prepared::new(cpu, mask, mask.dtype().compute(), true)).transpose()?;
        let mask = mask.as_ref().map(Mask::new).transpose()?;

        let sharing = heads / k_heads;
        let scale = scale_for(self.scale, width);
        let group = |index: usize| {
            let (item, k_head) = (index / k_heads, index % k_heads);
            let reach =
                Reach::new(of_item(self.offset, item), self.window, of_item(self.key_counts, item), keys);
            Group {
                loops,
                q,
                k: head_of(k, item, k_head),
                v: head_of(v, item, k_head),
                sight: Sight { mask, reach, item, first_head: k_head * sharing, queries },
                scale: scale.cast(),
                softcap: self.softcap.cast(),
                if_masked: if self.nan_if_masked { E::NAN } else { E::ZERO },
            }
        };
        let (rows, row_cost) = (sharing * queries, keys.saturating_mul((width + v_width) / 4 + 4));
        write_as(cpu, output, |output| {
            if batch * k_heads >= 2 * cpu.threads() {
                cpu.for_each_chunk(output, rows * v_width, rows.saturating_mul(row_cost), |index, output| {
                    group(index).run(&cpu.serial(), row_cost, output)
                })
            } else {
                let mut groups = output.chunks_exact_mut(rows * v_width).enumerate();
                groups.try_for_each(|(index, output)| group(index).run(cpu, row_cost, output))
            }
        })
    }
}
