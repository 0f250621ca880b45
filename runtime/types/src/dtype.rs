use std::fmt;

macro_rules! dtypes {
    ($($(#[$doc:meta])* $variant:ident $name:literal $size:literal,)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// How many dtypes there are.
            pub const COUNT: usize = [$($name),*].len();

            /// The name of the Rust type, such as `"bf16"`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Bytes per element. A string or an opaque value counts as 1.
            #[inline]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => $size,)*
                }
            }
        }
    };
}

dtypes! {
    /// `false` or `true`, one byte each.
    Bool "bool" 1,
    /// 8-bit signed integer.
    I8 "i8" 1,
    /// 16-bit signed integer.
    I16 "i16" 2,
    /// 32-bit signed integer.
    I32 "i32" 4,
    /// 64-bit signed integer.
    I64 "i64" 8,
    /// 8-bit unsigned integer.
    U8 "u8" 1,
    /// 16-bit unsigned integer.
    U16 "u16" 2,
    /// 32-bit unsigned integer.
    U32 "u32" 4,
    /// 64-bit unsigned integer.
    U64 "u64" 8,
    /// IEEE 754 half precision.
    F16 "f16" 2,
    /// Brain float: the upper half of an `f32`.
    BF16 "bf16" 2,
    /// IEEE 754 single precision.
    F32 "f32" 4,
    /// IEEE 754 double precision.
    F64 "f64" 8,
    /// Any bytes, on the host. No kernel takes them: they are for views and fallback runtimes.
    String "string" 1,
    /// A value that only its fallback runtime can read, such as a sequence or a map. Its shape is `[]`.
    Opaque "opaque" 1,
}

impl DType {
    /// The dtypes that a kernel can take, in table order: `bool` and the numbers.
    pub const ELEMENTS: [Self; 13] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64]
    };

    /// Whether it is one of [`ELEMENTS`](Self::ELEMENTS).
    #[inline]
    pub const fn is_element(self) -> bool {
        !matches!(self, Self::String | Self::Opaque)
    }

    /// The one of [`ELEMENTS`](Self::ELEMENTS) with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ELEMENTS.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Whether this is `f16`, `bf16`, `f32` or `f64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        self.is_element() && !self.is_float() && !matches!(self, Self::Bool)
    }

    /// The dtype that arithmetic runs in: `f32` for the half types, otherwise this one.
    #[inline]
    pub const fn compute(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            other => other,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
