use opsmith_core::{DType, Result, Tensor};

use crate::error;
use crate::ir::{Extent, Type};

/// The type of one argument of a function, and perhaps its name.
#[derive(Clone, Debug)]
pub struct Arg {
    pub(super) ty: Result<Type>,
    pub(super) name: Option<String>,
}

/// An extent of an [`Arg`]: a number, or text. Text is a number, a name that each call gives a
/// value, or `"_"` for an extent that equals no other.
pub trait ExtentSpec {
    #[doc(hidden)]
    fn to_extent(self) -> Result<Extent>;
}

impl ExtentSpec for usize {
    fn to_extent(self) -> Result<Extent> {
        Ok(Extent::Fixed(self))
    }
}

impl ExtentSpec for Extent {
    fn to_extent(self) -> Result<Extent> {
        Ok(self)
    }
}

impl ExtentSpec for &str {
    fn to_extent(self) -> Result<Extent> {
        match self.parse() {
            Ok(extent) => Ok(Extent::Fixed(extent)),
            _ if matches!(self, "_" | "?") => Ok(Extent::unknown()),
            _ if let Some(symbol) = Extent::named(self) => Ok(symbol),
            _ => Err(error!(
                Shape,
                "{self:?} is not an extent; write a number, a name such as \"batch\", or \"_\""
            )),
        }
    }
}

macro_rules! by_dtype {
    ($($name:ident $dtype:ident)*) => {$(
        #[doc = concat!("A tensor of `", stringify!($name), "`.")]
        pub fn $name(shape: impl IntoIterator<Item: ExtentSpec>) -> Self {
            Self::new(DType::$dtype, shape)
        }
    )*};
}

impl Arg {
    /// A tensor, as in `Arg::new(DType::F32, ["batch", "384"])`. A malformed extent fails the trace.
    pub fn new(dtype: DType, shape: impl IntoIterator<Item: ExtentSpec>) -> Self {
        let shape = shape.into_iter().map(ExtentSpec::to_extent).collect::<Result<Vec<_>>>();
        Self { ty: shape.map(|shape| Type::new(dtype, shape)), name: None }
    }

    by_dtype!(bool Bool i8 I8 i16 I16 i32 I32 i64 I64 u8 U8 u16 U16 u32 U32 u64 U64 f16 F16 bf16 BF16 f32 F32 f64 F64);

    /// A tensor of rank 0.
    pub fn scalar(dtype: DType) -> Self {
        Type::new(dtype, []).into()
    }

    /// The dtype and the exact shape of `tensor`.
    pub fn like(tensor: &Tensor) -> Self {
        Type::of(tensor).into()
    }

    /// A [handle](opsmith_core::Resource::handle). In the trace, `Resource::from_handle` gives it a type.
    pub fn resource() -> Self {
        Type::resource().into()
    }

    /// The same argument with a name, for messages and for [`bind`](crate::Function::bind). The default
    /// is `arg0`, `arg1` and so on.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

impl From<Type> for Arg {
    fn from(ty: Type) -> Self {
        Self { ty: Ok(ty), name: None }
    }
}
