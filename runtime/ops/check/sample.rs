//! Inputs for a check.

use crate::op::{Form, Kind, Signature};
use crate::{DType, Element, Result, Scalar, Tensor, with_element};

/// Seeded random numbers, by SplitMix64.
#[derive(Debug)]
pub(super) struct Random(pub u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound.max(1) as u64) as usize
    }

    /// In [-1, 1).
    pub fn signed(&mut self) -> f64 {
        (self.bits() as i64 >> 11) as f64 / (1u64 << 52) as f64
    }
}

/// Makes the inputs of one call, for [`Check::inputs`](super::Check::inputs).
#[derive(Debug)]
pub struct Sample {
    dtype: DType,
    size: usize,
    has_specials: bool,
    random: Random,
}

impl Sample {
    pub(super) fn new(dtype: DType, size: usize, has_specials: bool) -> Self {
        Self { dtype, size, has_specials, random: Random(size as u64) }
    }

    /// An extent to use for one axis. It runs from 0 past every vector length, and is once large
    /// enough for threads.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The dtype under test.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Random elements of the dtype under test.
    pub fn tensor(&mut self, shape: impl AsRef<[usize]>) -> Result<Tensor> {
        self.tensor_of(self.dtype, shape)
    }

    /// Random elements. In every other call some are NaN, infinite, zero or the dtype's extremes.
    pub fn tensor_of(&mut self, dtype: DType, shape: impl AsRef<[usize]>) -> Result<Tensor> {
        // Few enough that some rows have none.
        let odds = shape.as_ref().last().map_or(1, |&len| len.clamp(2, 24));
        with_element!(dtype, E => {
            Tensor::from_fn(shape, |_| {
                let is_special = self.has_specials && self.random.below(odds) == 0;
                E::from_scalar(self.element(dtype, is_special))
            })
        })
    }

    /// Random `i64` indices into an axis of `extent`.
    pub fn indices(&mut self, shape: impl AsRef<[usize]>, extent: usize) -> Result<Tensor> {
        Tensor::from_fn(shape, |_| self.random.below(extent) as i64)
    }

    fn element(&mut self, dtype: DType, is_special: bool) -> Scalar {
        const FLOATS: [f64; 9] =
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, 100.0, -100.0, 1e-6];
        let top = 1u64 << (8 * dtype.size() - 1);
        match (dtype, is_special) {
            (DType::Bool, _) => Scalar::Bool(self.random.below(2) == 0),
            (_, true) if dtype.is_float() => Scalar::Float(FLOATS[self.random.below(FLOATS.len())]),
            (_, false) if dtype.is_float() => Scalar::Float(4.0 * self.random.signed()),
            (_, true) => Scalar::Uint([0, top, top - 1, u64::MAX, self.random.bits()][self.random.below(5)]),
            (DType::U8 | DType::U16 | DType::U32 | DType::U64, _) => Scalar::Uint(self.random.bits() % 19),
            _ => Scalar::Int(self.random.below(19) as i64 - 9),
        }
    }

    /// Inputs in `shape`, of which all but the first are `others`. A value per row has a last extent of 1.
    pub(super) fn for_signature(
        &mut self,
        signature: &Signature,
        shape: &[usize],
        others: &[usize],
    ) -> Result<Vec<Tensor>> {
        let mut inputs = Vec::new();
        for param in signature.inputs {
            let mut shape =
                if inputs.is_empty() || param.form == Form::InPlace { shape } else { others }.to_vec();
            if let (Kind::Rowwise, Form::One, Some(last)) = (signature.kind, param.form, shape.last_mut()) {
                *last = 1;
            }
            let count = match param.form {
                Form::Variadic => 2,
                Form::Optional => self.size % 2,
                _ => 1,
            };
            for _ in 0..count {
                inputs.push(self.tensor_of(param.dtype.given(self.dtype).unwrap_or(self.dtype), &shape)?);
            }
        }
        Ok(inputs)
    }
}

/// A way to store the same elements.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// With the axes in reverse order.
    Transposed,
    /// As every other element, and with the first axis backwards.
    Stepped,
    /// With adjacent elements, but a gap between rows.
    Cropped,
    /// Contiguous, but one element past an aligned address.
    Shifted,
}

impl Layout {
    pub fn of(self, tensor: &Tensor) -> Result<Tensor> {
        let Some((&len, leading)) = tensor.shape().split_last() else { return Ok(tensor.clone()) };
        match self {
            Self::Transposed => {
                let reversed: Vec<isize> = (0..tensor.rank() as isize).rev().collect();
                tensor.permute(&reversed)?.contiguous()?.permute(&reversed)
            }
            Self::Stepped => {
                let doubled = tensor.flip(0)?.unsqueeze(-1)?.expand([leading, &[len, 2]].concat())?;
                doubled.contiguous()?.index(-1, 1)?.flip(0)
            }
            Self::Cropped => {
                tensor.unsqueeze(-2)?.expand([leading, &[2, len]].concat())?.contiguous()?.index(-2, 1)
            }
            Self::Shifted if tensor.is_empty() => Ok(tensor.clone()),
            Self::Shifted => {
                let on_host = tensor.to_bytes()?;
                let longer = [&on_host[..tensor.dtype().size()], &on_host].concat();
                let longer = Tensor::from_bytes(tensor.dtype(), [tensor.len() + 1], &longer)?;
                longer.to_device(tensor.device())?.slice(0, 1..)?.reshape(tensor.shape())
            }
        }
    }
}
