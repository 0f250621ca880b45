//! A tensor that belongs to another runtime.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::OpaqueType;
use crate::eager::{Arg, AsOperand};
use crate::error::error;
use crate::shape::Dims;
use crate::tensor::Shown;
use crate::{Context, DType, Device, Operand, Result, Scalar, Tensor};

/// One counted reference to a value of another runtime. Dropping it gives the reference back.
pub trait Handle: Any + Send + Sync {
    /// What the value is. This is asked once.
    fn contents(&self) -> Result<Contents<'_>>;

    /// Shows `each` the strings in row-major order, if that is what the value holds.
    fn strings(&self, _each: &mut dyn FnMut(&[u8])) -> Result<()> {
        Err(error!(Fallback, "the handle does not give its strings; implement `Handle::strings`"))
    }
}

/// What a [`Handle`] refers to.
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are those of a tensor")]
pub enum Contents<'a> {
    /// Numbers in host memory, aligned and in row-major order.
    Dense { dtype: DType, shape: Dims, bytes: &'a [u8] },
    /// Strings, which are read only when they are needed.
    Strings { shape: Dims },
    /// Anything else.
    Opaque(OpaqueType),
}

/// A [`Tensor`] that owns a handle of another runtime.
///
/// That runtime's ops are given the handle itself, and native ops read its memory where it is. Nothing
/// writes over that memory.
#[derive(Clone)]
pub struct FallbackTensor(Tensor);

impl FallbackTensor {
    /// Takes over a handle.
    ///
    /// # Errors
    /// If its dtype and shape cannot be read, or its bytes do not fit them.
    pub fn from_handle(handle: impl Handle) -> Result<Self> {
        Tensor::over_handle(Arc::new(handle)).map(Self)
    }

    /// Hands a tensor over to the runtime with this prefix.
    ///
    /// Contiguous numbers on the host are not copied, unless that runtime needs them aligned otherwise.
    /// Strings always are.
    pub fn adopt(runtime: &str, tensor: Tensor) -> Result<Self> {
        Context::current().fallback_runtime(runtime)?.adopt(tensor.to_device(Device::HOST)?)
    }

    /// As [`adopt`](Self::adopt), but `tensor` stays usable. No op reuses its buffer while the other runtime holds it.
    pub fn share(runtime: &str, tensor: &Tensor) -> Result<Self> {
        Self::adopt(runtime, tensor.clone())
    }

    /// Borrows the handle, if it is of type `H`.
    pub fn handle<H: Handle>(&self) -> Option<&H> {
        self.0.foreign_handle()
    }

    /// An ordinary host tensor. Numbers are shared and keep the handle alive, and strings are copied.
    ///
    /// # Errors
    /// If the value is opaque.
    pub fn to_native(&self) -> Result<Tensor> {
        match self.dtype() {
            DType::String | DType::Opaque => self.duplicate(),
            _ => self.reshape(self.shape()),
        }
    }
}

impl Tensor {
    /// This tensor, if it is a fallback tensor, as the result of another runtime's op is. A view of one is not.
    pub fn as_fallback(&self) -> Option<FallbackTensor> {
        self.any_foreign_handle().map(|_| FallbackTensor(self.clone()))
    }
}

impl Deref for FallbackTensor {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl From<FallbackTensor> for Tensor {
    fn from(tensor: FallbackTensor) -> Self {
        tensor.0
    }
}

impl Operand for FallbackTensor {
    fn into_arg<'a>(self) -> Arg<'a> {
        self.0.into_arg()
    }
}

impl Operand for &FallbackTensor {
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        self.0.as_arg()
    }
}

impl AsOperand for FallbackTensor {
    fn as_arg(&self) -> Arg<'_> {
        self.0.as_arg()
    }
}

/// A tensor with more elements than this prints only half as many from each end.
const MOST_PRINTED: usize = 32;

/// The name that ONNX and TensorFlow share, or else ONNX's.
fn foreign_name(dtype: DType) -> String {
    match dtype {
        DType::F16 => "float16".to_owned(),
        DType::BF16 => "bfloat16".to_owned(),
        DType::F32 => "float".to_owned(),
        DType::F64 => "double".to_owned(),
        _ if dtype.is_integer() => dtype.name().replace('i', "int").replace('u', "uint"),
        _ => dtype.name().to_owned(),
    }
}

/// As C's `%e`.
fn with_exponent(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text.to_lowercase(),
    }
}

impl FallbackTensor {
    fn values(&self) -> Result<String> {
        let (flat, len) = (self.reshape([self.len()])?, self.len());
        let value = |position: usize| {
            Ok(match flat.shown_at(&[position])? {
                Shown::Number(Scalar::Float(value)) => with_exponent(value),
                Shown::Number(value) => value.to_string(),
                Shown::Text(text) => text,
            })
        };
        let run = |positions: std::ops::Range<usize>| {
            positions.map(value).collect::<Result<Vec<_>>>().map(|values| values.join(", "))
        };
        if len <= MOST_PRINTED {
            return run(0..len);
        }
        Ok(format!("{}, ..., {}", run(0..MOST_PRINTED / 2)?, run(len - MOST_PRINTED / 2..len)?))
    }
}

/// Prints one line, with its newline: `FallbackTensor dtype = float, shape = [2], values = [1.000000e+00, ..]`.
impl fmt::Display for FallbackTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ty) = self.opaque_type() {
            return writeln!(f, "FallbackTensor dtype = {}, shape = [], values = [<opaque>]", ty.name);
        }
        let (dtype, values) =
            (foreign_name(self.dtype()), self.values().unwrap_or_else(|error| format!("<{error}>")));
        writeln!(f, "FallbackTensor dtype = {dtype}, shape = {:?}, values = [{values}]", self.shape())
    }
}

impl fmt::Debug for FallbackTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_string().trim_end())
    }
}
