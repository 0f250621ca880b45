//! Convolution, global pooling, batch norm, resizing and `Gemm`. The other poolings are bound in their declarations.

use opsmith::{DType, Keep, Result, Tensor, ops};

use crate::{Node, adapter, error};

adapter! {
    "Conv" => conv,
    "ConvTranspose" => conv_transpose,
    "AveragePool(ceil_mode == 1, count_include_pad == 1, opsets 10..)" => overhanging_average_pool,
    "GlobalAveragePool" => |node| node.input(0).and_then(|x| ops::mean(&x, Keep(spatial_axes(&x)))),
    "GlobalMaxPool" => |node| node.input(0).and_then(|x| ops::max(&x, Keep(spatial_axes(&x)))),
    "BatchNormalization" => batch_norm,
    "Upsample(opsets 7..=9)" => upsample,
    "Resize(opsets 10..=10)" => upsample,
    "Resize(opsets 11..)" => resize,
    "Gemm" => gemm,
}

fn spatial_axes(x: &Tensor) -> Vec<i64> {
    (2..x.rank() as i64).collect()
}

/// What `Conv` and `ConvTranspose` share.
struct Convolution<'a> {
    x: Tensor,
    weight: Tensor,
    bias: Option<Tensor>,
    strides: &'a [i64],
    pads: &'a [i64],
    dilations: &'a [i64],
    group: usize,
    auto_pad: &'a str,
}

impl<'a> Convolution<'a> {
    fn of(node: &Node<'a>) -> Result<Self> {
        let (x, weight, group) = (node.input(0)?, node.input(1)?, node.int("group")?.unwrap_or(1));
        if x.rank() > 5 {
            return Err(node.unsupported("it has more than 3 spatial axes"));
        }
        if let Some(listed) = node.ints("kernel_shape")? {
            let extents = weight.all_extents()?;
            let kernel = extents.iter().skip(2).map(|extent| extent.known());
            let agrees = |(own, &listed): (Option<usize>, &i64)| own.is_none_or(|own| own as i64 == listed);
            if kernel.len() != listed.len() || !kernel.zip(listed).all(agrees) {
                return Err(error!(Shape, "its kernel_shape is {listed:?}, but its weight is {extents:?}"));
            }
        }
        Ok(Self {
            x,
            weight,
            bias: node.optional(2)?,
            strides: list(node, "strides")?,
            pads: list(node, "pads")?,
            dilations: list(node, "dilations")?,
            group: group.try_into().map_err(|_| error!(Argument, "its group is {group}, not 1 or more"))?,
            auto_pad: node.text("auto_pad")?.unwrap_or("NOTSET"),
        })
    }
}

fn list<'a>(node: &Node<'a>, name: &str) -> Result<&'a [i64]> {
    Ok(node.ints(name)?.unwrap_or_default())
}

fn conv(node: &Node<'_>) -> Result<Tensor> {
    let Convolution { x, weight, bias, strides, pads, dilations, group, auto_pad } = Convolution::of(node)?;
    ops::conv(x, weight, bias.as_ref(), strides, pads, dilations, group, auto_pad)
}

fn conv_transpose(node: &Node<'_>) -> Result<Tensor> {
    let Convolution { x, weight, bias, strides, pads, dilations, group, auto_pad } = Convolution::of(node)?;
    let (padding, shape) = (list(node, "output_padding")?, list(node, "output_shape")?);
    // Some exporters list the batch and the channels too.
    let shape = if shape.len() == x.rank() { shape.get(2..).unwrap_or(shape) } else { shape };
    ops::conv_transpose(x, weight, bias.as_ref(), strides, pads, dilations, group, auto_pad, padding, shape)
}

/// Whether the part of a last window that overhangs the padding counts is disputed. PyTorch, whose exports
/// always have `pads`, and ONNX Runtime leave it out. ONNX's test data, for a node without `pads`, counts it.
fn overhanging_average_pool(node: &Node<'_>) -> Result<Tensor> {
    let (x, kernel) = (node.input(0)?, node.required("kernel_shape", Node::ints)?);
    let (strides, dilations) = (list(node, "strides")?, list(node, "dilations")?);
    let (pads, auto_pad) = (list(node, "pads")?, node.text("auto_pad")?.unwrap_or("NOTSET"));
    if !pads.is_empty() || auto_pad != "NOTSET" {
        return ops::average_pool(x, kernel, strides, pads, dilations, auto_pad, true, true);
    }
    // This much padding holds the windows that start in the input and that `ceil_mode` adds, and no more.
    let overhang = |(axis, &taps): (usize, &i64)| {
        let reach = taps.saturating_sub(1).saturating_mul(*dilations.get(axis).unwrap_or(&1));
        reach.min(strides.get(axis).map_or(0, |stride| stride.saturating_sub(1)))
    };
    let pads: Vec<_> = kernel.iter().map(|_| 0).chain(kernel.iter().enumerate().map(overhang)).collect();
    ops::average_pool(x, kernel, strides, &pads, dilations, auto_pad, false, true)
}

fn batch_norm(node: &Node<'_>) -> Result<Vec<Tensor>> {
    let (x, epsilon) = (node.input(0)?, node.float("epsilon")?.unwrap_or(1e-5f32.into()));
    let momentum = node.float("momentum")?.unwrap_or(0.9f32.into());
    let [scale, bias, mean, variance] = [node.input(1)?, node.input(2)?, node.input(3)?, node.input(4)?];
    let is_training = node.opset() >= 14 && node.flag("training_mode")? == Some(true);
    if node.opset() < 9 && node.flag("spatial")? == Some(false) {
        let factor = (scale / ops::sqrt((variance + epsilon)?)?)?;
        return Ok(vec![(((x - mean)? * factor)? + bias)?]);
    }

    // Since opset 15 the inputs can have three dtypes. This one holds them all.
    let dtypes = [&x, &scale, &bias, &mean, &variance].map(Tensor::dtype);
    let dtype = match dtypes {
        _ if dtypes.contains(&DType::F64) => DType::F64,
        _ if is_training || dtypes.iter().any(|&dtype| dtype != x.dtype()) => DType::F32,
        _ => x.dtype(),
    };
    let cast =
        |tensor: &Tensor, to: DType| if tensor.dtype() == to { Ok(tensor.clone()) } else { tensor.cast(to) };
    let (wide, scale, bias) = (cast(&x, dtype)?, cast(&scale, dtype)?, cast(&bias, dtype)?);
    let normalized = |mean: &Tensor, variance: &Tensor| {
        cast(
            &ops::batch_norm(&wide, &scale, &bias, cast(mean, dtype)?, cast(variance, dtype)?, epsilon)?,
            x.dtype(),
        )
    };
    if !is_training {
        return Ok(vec![normalized(&mean, &variance)?]);
    }
    let axes = [vec![0], spatial_axes(&x)].concat();
    let own_mean = ops::mean(&wide, axes.clone())?.reshape(opsmith::shape![mean.dim(0)?])?;
    let own_variance = ops::variance(&wide, &axes, 0.0, false)?.reshape(opsmith::shape![mean.dim(0)?])?;
    let running = |old: &Tensor, own: &Tensor| {
        cast(&((cast(old, dtype)? * momentum)? + (own * (1.0 - momentum))?)?, old.dtype())
    };
    Ok(vec![
        normalized(&own_mean, &own_variance)?,
        running(&mean, &own_mean)?,
        running(&variance, &own_variance)?,
    ])
}

/// Resizes `x`, which ONNX lets be of any dtype. One that is no float can only be copied, so it takes `nearest`.
fn in_floats(node: &Node<'_>, mode: &str, resize: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = node.input(0)?;
    match x.dtype() {
        dtype if dtype.is_float() => resize(x),
        dtype if mode == "nearest" && dtype.size() < 8 => {
            resize(x.cast(if dtype.size() < 4 { DType::F32 } else { DType::F64 })?)?.cast(dtype)
        }
        dtype => Err(node.unsupported(format_args!("it resizes {dtype} in the mode {mode:?}"))),
    }
}

/// The forms that name no transformation. Their nearest element is the earlier one along an axis that
/// grows, and the later one along an axis that shrinks.
fn upsample(node: &Node<'_>) -> Result<Tensor> {
    let scales = if node.opset() < 9 { node.floats("scales")? } else { node.constant_floats(1)? };
    let scales = scales.ok_or_else(|| error!(File, "it lacks its scales"))?;
    let mode = match node.text("mode")?.unwrap_or("nearest") {
        "nearest" => "nearest",
        "linear" | "bilinear" => "linear",
        other => return Err(node.unsupported(format_args!("its mode {other:?} is not known"))),
    };
    let step = |x: Tensor, shrinks: bool, rounding: &str| {
        let own: Vec<_> =
            scales.iter().map(|&scale| if (scale < 1.0) == shrinks { scale } else { 1.0 }).collect();
        if own.len() == x.rank() && own.iter().all(|&scale| scale == 1.0) {
            return Ok(x);
        }
        ops::resize(x, &own, &[], &[], mode, "asymmetric", rounding, "stretch", false, false, 0.0, &[], 0.0)
    };
    in_floats(node, mode, |x| step(step(x, true, "ceil")?, false, "floor"))
}

fn resize(node: &Node<'_>) -> Result<Tensor> {
    let text = |name: &str, default| node.text(name).map(|text| text.unwrap_or(default));
    let (mode, transformation) =
        (text("mode", "nearest")?, text("coordinate_transformation_mode", "half_pixel")?);
    node.ignore_input(1);
    let roi = if transformation == "tf_crop_and_resize" { node.constant_floats(1)? } else { None };
    in_floats(node, mode, |x| {
        ops::resize(
            x,
            &node.constant_floats(2)?.unwrap_or_default(),
            &node.constant_ints(3)?.unwrap_or_default(),
            list(node, "axes")?,
            mode,
            transformation,
            text("nearest_mode", "round_prefer_floor")?,
            text("keep_aspect_ratio_policy", "stretch")?,
            node.flag("antialias")?.unwrap_or(false),
            node.flag("exclude_outside")?.unwrap_or(false),
            node.float("cubic_coeff_a")?.unwrap_or(-0.75),
            &roi.unwrap_or_default(),
            node.float("extrapolation_value")?.unwrap_or(0.0),
        )
    })
}

fn gemm(node: &Node<'_>) -> Result<Tensor> {
    let (alpha, beta) = (node.float("alpha")?.unwrap_or(1.0), node.float("beta")?.unwrap_or(1.0));
    let (trans_a, trans_b) = (node.flag("transA")?.unwrap_or(false), node.flag("transB")?.unwrap_or(false));
    let a = node.input(0)?;
    if !a.dtype().is_float() && (alpha.fract() != 0.0 || beta.fract() != 0.0) {
        return Err(node.unsupported("it scales integers by a fraction"));
    }
    ops::gemm(&a, &node.input(1)?, node.optional(2)?.as_ref(), alpha, beta, trans_a, trans_b)
}
