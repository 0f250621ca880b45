//! Tensor arguments, and the dtype that they give a call.

use crate::device::Home;
use crate::error::error;
use crate::op::{Backend, OpDef, Param, TypeSpec};
use crate::tensor::layout::same;
use crate::{DType, Element, Result, Scalar, Tensor, TensorRef};

/// What an op takes where it wants a tensor: `&Tensor`, `Tensor`, a [`TensorRef`], or a Rust scalar.
///
/// The buffer of a tensor passed by value may become the output. A scalar takes the dtype of the
/// tensors beside it; it is an error if an integer dtype cannot hold it exactly, or if a float dtype
/// would turn it into 0 or ∞.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the input of an op",
    note = "pass a `Tensor`, a `&Tensor` or a number; put `?` after a `Result`"
)]
pub trait Operand {
    #[doc(hidden)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a;

    /// The operand for an op that has no other tensor to give a number its dtype. A tensor keeps its own.
    fn with_dtype<'a>(self, dtype: DType) -> Arg<'a>
    where
        Self: Sized + 'a,
    {
        match self.into_arg().0 {
            Held::Scalar(scalar, _) => Arg(Held::Scalar(scalar, dtype)),
            tensor => Arg(tensor),
        }
    }
}

impl Operand for Arg<'_> {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        self
    }
}

/// An [`Operand`] without its type.
#[derive(Debug)]
pub struct Arg<'a>(pub(super) Held<'a>);

#[derive(Debug)]
pub(super) enum Held<'a> {
    /// A tensor that the caller keeps.
    Borrowed(&'a Tensor),
    /// A tensor that the call may overwrite, if no clone shares it.
    Owned(Tensor),
    /// Someone else's memory, which is only read.
    Lent(Tensor),
    /// A number, and the dtype that it has if no tensor gives it one.
    Scalar(Scalar, DType),
}

/// An element of the list that a variadic input takes: a `Tensor`, a `TensorRef`, or a reference to one.
pub trait AsOperand {
    #[doc(hidden)]
    fn as_arg(&self) -> Arg<'_>;
}

impl AsOperand for Tensor {
    #[inline(always)]
    fn as_arg(&self) -> Arg<'_> {
        Arg(Held::Borrowed(self))
    }
}

impl AsOperand for TensorRef<'_> {
    #[inline(always)]
    fn as_arg(&self) -> Arg<'_> {
        self.0.as_arg()
    }
}

impl<O: AsOperand> AsOperand for &O {
    #[inline(always)]
    fn as_arg(&self) -> Arg<'_> {
        (**self).as_arg()
    }
}

/// What an optional input takes: an `Option<&Tensor>`, or a `&Tensor` or `&TensorRef` for one that is there.
pub trait OptionalOperand {
    #[doc(hidden)]
    fn into_optional<'a>(self) -> Option<Arg<'a>>
    where
        Self: 'a;
}

impl OptionalOperand for Option<&Tensor> {
    #[inline]
    fn into_optional<'a>(self) -> Option<Arg<'a>>
    where
        Self: 'a,
    {
        self.map(Tensor::as_arg)
    }
}

impl<O: AsOperand> OptionalOperand for &O {
    #[inline]
    fn into_optional<'a>(self) -> Option<Arg<'a>>
    where
        Self: 'a,
    {
        Some(O::as_arg(self))
    }
}

impl Operand for TensorRef<'_> {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        Arg(Held::Lent(self.0))
    }
}

impl Operand for &TensorRef<'_> {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        self.0.as_arg()
    }
}

impl Operand for Tensor {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a> {
        Arg(Held::Owned(self))
    }
}

impl Operand for &Tensor {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        Arg(Held::Borrowed(self))
    }
}

impl<E: Element> Operand for E {
    #[inline(always)]
    fn into_arg<'a>(self) -> Arg<'a> {
        Arg(Held::Scalar(self.to_scalar(), E::DTYPE))
    }
}

impl Arg<'_> {
    /// Whether it is a number, or a tensor at `home`.
    #[inline(always)]
    pub(super) fn is_at(&self, home: Home) -> bool {
        self.as_tensor().is_none_or(|tensor| tensor.home() == home)
    }

    /// Moves the argument out, and leaves nothing of use.
    #[inline(always)]
    pub(super) fn pass_on(&mut self) -> Self {
        Self(std::mem::replace(&mut self.0, Held::Scalar(Scalar::Bool(false), DType::Bool)))
    }

    #[inline(always)]
    pub(super) fn as_tensor(&self) -> Option<&Tensor> {
        match &self.0 {
            Held::Borrowed(tensor) => Some(tensor),
            Held::Owned(tensor) | Held::Lent(tensor) => Some(tensor),
            Held::Scalar(..) => None,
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
        match self.0 {
            Held::Scalar(_, dtype) => (dtype, false),
            _ => (self.tensor().dtype(), true),
        }
    }

    /// Checks the dtype, and turns a scalar into a tensor of `shape`.
    #[inline(always)]
    pub(super) fn settle(&mut self, op: &OpDef, param: &Param, key: DType, shape: &[usize]) -> Result<()> {
        let Held::Scalar(scalar, own) = self.0 else { return check_dtype(op, param, key, self.tensor()) };
        self.become_tensor(param, scalar, param.dtype.given(key).unwrap_or(own), shape)
    }

    fn become_tensor(&mut self, param: &Param, scalar: Scalar, dtype: DType, shape: &[usize]) -> Result<()> {
        if !scalar.fits(dtype) {
            let name = param.name;
            return Err(error!(
                DType,
                "`{name}` is {scalar}, which {dtype} cannot hold; cast the tensor first"
            ));
        }
        self.0 = Held::Owned(Tensor::filled(scalar, dtype, shape)?);
        Ok(())
    }

    /// The tensor, if the call may write over it.
    #[inline(always)]
    pub(super) fn writable(&self) -> Option<&Tensor> {
        if let Held::Owned(tensor) = &self.0 { tensor.is_writable().then_some(tensor) } else { None }
    }

    /// Whether the call may write a result of this dtype and shape over the tensor.
    #[inline(always)]
    pub(super) fn is_reusable(&self, dtype: DType, shape: &[usize]) -> bool {
        self.writable().is_some_and(|tensor| tensor.dtype() == dtype && same(tensor.shape(), shape))
    }

    /// Makes the tensor one that a hand-written kernel can view, if need be as a copy.
    #[inline(always)]
    pub(super) fn expose(&mut self, is_also_an_output: bool) -> Result<()> {
        if is_also_an_output || self.tensor().has_foreign_gaps() { self.become_copy() } else { Ok(()) }
    }

    #[cold]
    fn become_copy(&mut self) -> Result<()> {
        self.0 = Held::Owned(self.tensor().elements().to_tensor()?);
        Ok(())
    }

    /// Takes a tensor that was passed by value.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<Tensor> {
        match self.pass_on().0 {
            Held::Owned(tensor) => Some(tensor),
            _ => None,
        }
    }
}

/// The key, if `arg` is a tensor that settles it. `arg` is what is passed for the op's `key_input`.
#[inline(always)]
pub(super) fn plain_key(op: &OpDef, arg: &Arg<'_>) -> Option<DType> {
    match op.signature().inputs.get(op.key_input)?.dtype {
        TypeSpec::Fixed(dtype) => Some(dtype),
        _ => arg.as_tensor().map(Tensor::dtype),
    }
}

/// The key into an op's table, from the parameter, the dtype and the firmness of each argument.
#[inline(never)]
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
    // A bare literal is an `f64` or an `i32` only because Rust had to choose.
    let nearest = |own: DType| {
        let is_served = |dtype: &DType| Backend::ALL.iter().any(|&backend| op.has_kernel(backend, *dtype));
        let others = DType::ELEMENTS.into_iter().rev().filter(|dtype| dtype.is_float() || !own.is_float());
        [own]
            .into_iter()
            .chain(others.filter(|_| matches!(own, DType::F64 | DType::I32)))
            .find(is_served)
            .unwrap_or(own)
    };
    fallback
        .map(nearest)
        .ok_or_else(|| error!(Argument, "`{}` needs at least one tensor", keyed.map_or("", |keyed| keyed.0)))
}

/// Settles each argument of an op that has a body.
pub(super) fn settle_all(op: &OpDef, key: DType, args: &mut [Arg<'_>], scalar_shape: &[usize]) -> Result<()> {
    let params = op.signature().inputs;
    assert!(params.len() == args.len());
    params.iter().zip(args).try_for_each(|(param, arg)| arg.settle(op, param, key, scalar_shape))
}

/// [`settle_all`], for a caller that has no key yet. It gives the key.
pub(super) fn settle_by_own_key(op: &OpDef, args: &mut [Arg<'_>]) -> Result<DType> {
    let key = key(op, op.signature().inputs.iter().zip(args.iter().map(Arg::dtype)))?;
    settle_all(op, key, args, &[]).map(|()| key)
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
