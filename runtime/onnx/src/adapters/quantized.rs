//! Linear quantisation.

use opsmith::{DType, Result, Tensor, ops};

use crate::{Node, adapter, error};

adapter! {
    "QuantizeLinear(opsets 10..)" => quantize,
    "DequantizeLinear(opsets 10..)" => dequantize,
    "DynamicQuantizeLinear(opsets 11..)" => |node| ops::dynamic_quantize_linear(&node.input(0)?),
    "QLinearMatMul(opsets 10..)" => product,
}

/// The axis and the block size, from the opsets that have them.
fn granularity(node: &Node<'_>) -> Result<(isize, usize)> {
    let axis = if node.opset() >= 13 { node.int("axis")? } else { None }.unwrap_or(1);
    let block_size = if node.opset() >= 21 { node.int("block_size")? } else { None }.unwrap_or(0);
    let negative = |_| error!(File, "its `block_size` is {block_size}, which is negative");
    Ok((axis.try_into().unwrap_or(isize::MAX), block_size.try_into().map_err(negative)?))
}

/// A dtype attribute that came with opset `since`. 0 stands for none.
fn chosen_dtype(node: &Node<'_>, name: &str, since: i64) -> Result<Option<DType>> {
    if node.opset() < since || node.int(name)? == Some(0) { Ok(None) } else { node.dtype(name) }
}

fn quantize(node: &Node<'_>) -> Result<Tensor> {
    // This concerns only 8-bit floats.
    node.ignore("saturate");
    if let Some(precision) = chosen_dtype(node, "precision", 23)?.filter(|&dtype| dtype != DType::F32) {
        return Err(node.unsupported(format_args!("its `precision` is {precision}, not f32")));
    }
    let zero_point = match (node.optional(2)?, chosen_dtype(node, "output_dtype", 21)?) {
        (Some(own), Some(dtype)) if own.dtype() != dtype => {
            return Err(error!(
                DType,
                "its `output_dtype` is {dtype}, but its zero point is {}",
                own.dtype()
            ));
        }
        (None, Some(dtype)) => Some(Tensor::zeros(dtype, [])?),
        (own, _) => own,
    };
    let real = |x: Tensor| if x.dtype() == DType::I32 { x.cast(DType::F32) } else { Ok(x) };
    let (axis, block_size) = granularity(node)?;
    ops::quantize_linear(
        &real(node.input(0)?)?,
        &real(node.input(1)?)?,
        zero_point.as_ref(),
        axis,
        block_size,
    )
}

fn dequantize(node: &Node<'_>) -> Result<Tensor> {
    let (scale, (axis, block_size)) = (node.input(1)?, granularity(node)?);
    let dtype = chosen_dtype(node, "output_dtype", 23)?.unwrap_or(scale.dtype());
    let scale = scale.cast(scale.dtype().compute())?;
    ops::dequantize_linear(&node.input(0)?, &scale, node.optional(2)?.as_ref(), axis, block_size)?.cast(dtype)
}

fn product(node: &Node<'_>) -> Result<Tensor> {
    let all = (0..8).map(|position| node.input(position)).collect::<Result<Vec<_>>>()?;
    ops::qlinear_matmul([&all[0], &all[1], &all[2]], [&all[3], &all[4], &all[5]], [&all[6], &all[7]])
}
