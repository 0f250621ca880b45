//! Says how two tensors differ.

use opsmith_core::{DType, Element, Result, Scalar, Tensor, staging, with_element};

use crate::ir::Type;

/// How far a float may move. Integers and `bool`s must not, and a NaN equals any NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tolerance {
    /// Both bounds of [`Within`](Self::Within) are 1e-9 for `f64`, 1e-4 for `f32`, 1e-2 for `f16` and 5e-2 for `bf16`.
    #[default]
    ByDType,
    /// Not at all.
    Exact,
    /// By `absolute + relative * |old|`.
    Within {
        /// What any value may move by.
        absolute: f64,
        /// What it may move by beside, as a share of itself.
        relative: f64,
    },
}

impl Tolerance {
    fn allows(self, dtype: DType, old: Scalar, new: Scalar) -> bool {
        let (Scalar::Float(old), Scalar::Float(new)) = (old, new) else { return old == new };
        let bound = match (self, dtype) {
            (Self::Exact, _) => 0.0,
            (Self::Within { absolute, relative }, _) => absolute + relative * old.abs(),
            (Self::ByDType, DType::F64) => 1e-9 * (1.0 + old.abs()),
            (Self::ByDType, DType::F16) => 1e-2 * (1.0 + old.abs()),
            (Self::ByDType, DType::BF16) => 5e-2 * (1.0 + old.abs()),
            (Self::ByDType, _) => 1e-4 * (1.0 + old.abs()),
        };
        old == new || old.is_nan() && new.is_nan() || old.is_finite() && (new - old).abs() <= bound
    }

    /// The first difference that is too large, in words that follow the tensor's name.
    pub(super) fn difference(self, old: &Tensor, new: &Tensor) -> Result<Option<String>> {
        let (was, is, dtype) = (Type::of(old), Type::of(new), old.dtype());
        // Nothing here can look into an opaque value.
        if (dtype, new.dtype()) == (DType::Opaque, DType::Opaque) {
            return Ok(None);
        }
        if was != is {
            return Ok(Some(format!("was {was}, and is now {is}")));
        }
        if old.is_handle() {
            let is_same = staging::address_of(old) == staging::address_of(new);
            return Ok((!is_same).then(|| "is now another resource".to_owned()));
        }
        if dtype == DType::String {
            let first = old.strings()?.into_iter().zip(new.strings()?).position(|(old, new)| old != new);
            return Ok(first.map(|index| format!("now has another string as element {index}")));
        }
        with_element!(dtype, E => {
            let pairs = old.to_vec::<E>()?.into_iter().zip(new.to_vec::<E>()?);
            let mut pairs = pairs.map(|(old, new)| (old.to_scalar(), new.to_scalar())).enumerate();
            let first = pairs.find(|&(_, (old, new))| !self.allows(dtype, old, new));
            Ok(first.map(|(index, (old, new))| format!("had {old} as element {index}, and now has {new}")))
        })
    }
}
