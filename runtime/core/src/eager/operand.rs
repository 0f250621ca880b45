//! Tensor arguments, and the dtype that they give a call.

use crate::error::error;
use crate::op::{OpDef, Param, TypeSpec};
use crate::{DType, Element, Result, Scalar, Tensor, with_element};

/// What an op takes where it wants a tensor: `&Tensor`, `Tensor`, or a Rust scalar.
///
/// The buffer of a tensor passed by value may become the output. A scalar takes the dtype of the
/// tensors beside it; it is an error if an integer dtype cannot hold it exactly.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the input of an op",
    note = "pass a `Tensor`, a `&Tensor` or a number; put `?` after a `Result`"
)]
pub trait Operand {
    #[doc(hidden)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a;
}

/// An [`Operand`] without its type.
#[derive(Debug)]
pub enum Arg<'a> {
    /// A tensor that the caller keeps.
    Borrowed(&'a Tensor),
    /// A tensor that the call may overwrite, if no clone shares it.
    Owned(Tensor),
    /// A number, and the dtype that it has if no tensor gives it one.
    Scalar(Scalar, DType),
}

impl Operand for Tensor {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a> {
        Arg::Owned(self)
    }
}

impl Operand for &Tensor {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        Arg::Borrowed(self)
    }
}

impl<E: Element> Operand for E {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a> {
        Arg::Scalar(self.to_scalar(), E::DTYPE)
    }
}

impl Arg<'_> {
    #[inline(always)]
    pub(super) fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Borrowed(tensor) => Some(tensor),
            Self::Owned(tensor) => Some(tensor),
            Self::Scalar(..) => None,
        }
    }

    /// The tensor, once [`settle`](Self::settle) has been called.
    #[inline(always)]
    pub(super) fn tensor(&self) -> &Tensor {
        self.as_tensor().expect("a settled argument is a tensor")
    }

    /// The dtype, and whether it is a tensor's, which no other argument can change.
    #[inline]
    pub(super) fn dtype(&self) -> (DType, bool) {
        match self {
            Self::Scalar(_, dtype) => (*dtype, false),
            _ => (self.tensor().dtype(), true),
        }
    }

    /// Checks the dtype, and turns a scalar into a tensor of `shape`.
    #[inline]
    pub(super) fn settle(&mut self, op: &OpDef, param: &Param, key: DType, shape: &[usize]) -> Result<()> {
        let &mut Self::Scalar(scalar, own) = self else { return check_dtype(op, param, key, self.tensor()) };
        let dtype = param.dtype.given(key).unwrap_or(own);
        let is_exact = || {
            scalar.exact_integer()
                == with_element!(dtype, E => E::from_scalar(scalar).to_scalar()).exact_integer()
        };
        if !dtype.is_float() && !is_exact() {
            let name = param.name;
            return Err(error!(
                DType,
                "`{name}` is {scalar}, which {dtype} cannot hold; cast the tensor first"
            ));
        }
        *self = Self::Owned(Tensor::filled(scalar, dtype, shape)?);
        Ok(())
    }

    /// Whether the call may write a result of this dtype and shape over the tensor.
    #[inline(always)]
    pub(super) fn is_reusable(&self, dtype: DType, shape: &[usize]) -> bool {
        matches!(self, Self::Owned(tensor)
            if tensor.dtype() == dtype && crate::tensor::layout::same(tensor.shape(), shape) && tensor.is_writable())
    }

    /// Takes a tensor that was passed by value.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<Tensor> {
        match std::mem::replace(self, Self::Scalar(Scalar::Bool(false), DType::Bool)) {
            Self::Owned(tensor) => Some(tensor),
            _ => None,
        }
    }
}

/// The key into an op's table, from the parameter, the dtype and the firmness of each argument.
#[inline]
pub(super) fn key<'a>(
    op: &OpDef,
    arguments: impl Iterator<Item = (&'a Param, (DType, bool))>,
) -> Result<DType> {
    let keyed = op.signature().inputs.get(op.key_input).map(|param| (param.name, param.dtype));
    let spec = match keyed {
        Some((_, TypeSpec::Fixed(dtype))) => return Ok(dtype),
        Some((_, spec)) => spec,
        None => {
            return op
                .first_dtype()
                .ok_or_else(|| error!(Registry, "the op has no kernel; name one with `cpu`"));
        }
    };
    let mut fallback = None;
    for (param, (dtype, is_firm)) in arguments {
        if param.dtype == spec && is_firm {
            return Ok(dtype);
        } else if param.dtype == spec {
            fallback = fallback.or(Some(dtype));
        }
    }
    fallback
        .ok_or_else(|| error!(Argument, "`{}` needs at least one tensor", keyed.map_or("", |keyed| keyed.0)))
}

/// Settles each argument of an op that has a body, and gives the key.
pub(super) fn settle_all(op: &OpDef, args: &mut [Arg<'_>], scalar_shape: &[usize]) -> Result<DType> {
    let params = op.signature().inputs;
    assert!(params.len() == args.len());
    let key = key(op, params.iter().zip(args.iter().map(Arg::dtype)))?;
    params.iter().zip(args).try_for_each(|(param, arg)| arg.settle(op, param, key, scalar_shape))?;
    Ok(key)
}

#[inline]
pub(super) fn check_dtype(op: &OpDef, param: &Param, key: DType, tensor: &Tensor) -> Result<()> {
    match param.dtype.given(key) {
        Some(wanted) if wanted != tensor.dtype() => Err(mismatch(op, param, wanted, tensor.dtype())),
        _ => Ok(()),
    }
}

#[cold]
fn mismatch(op: &OpDef, param: &Param, wanted: DType, found: DType) -> crate::Error {
    let name = param.name;
    if param.dtype != TypeSpec::Generic {
        return error!(DType, "`{name}` must be {wanted}, but it is {found}; convert it with `cast`");
    }
    let signature = op.signature();
    error!(
        DType,
        "`{name}` is {found}, but an earlier input made `T` {wanted} in `{signature}`; convert one with `cast`"
    )
}

/// The dtype of an output of an op that has a body.
#[inline(always)]
pub(super) fn output_dtype(param: &Param, key: DType) -> DType {
    param.dtype.given(key).expect("the outputs of a body have known dtypes")
}
