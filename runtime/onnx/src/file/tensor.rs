use opsmith::shape::element_count;
use opsmith::{DType, Element, Result, Tensor, bf16, f16};

use super::decode::parse;
use super::{Folder, proto};
use crate::error;

/// The dtype that ONNX gives this number.
pub(crate) fn dtype_of(code: i64) -> Result<DType> {
    use DType::*;
    const DTYPES: [(i64, DType); DType::ELEMENTS.len()] = [
        (1, F32),
        (2, U8),
        (3, I8),
        (4, U16),
        (5, I16),
        (6, I32),
        (7, I64),
        (9, Bool),
        (10, F16),
        (11, F64),
        (12, U32),
        (13, U64),
        (16, BF16),
    ];
    DTYPES.into_iter().find(|known| known.0 == code).map(|known| known.1).ok_or_else(|| {
        let what = match code {
            8 => "strings",
            14 | 15 => "complex numbers",
            17..=28 => "numbers of 8 bits or fewer that are not bytes",
            _ => "an unknown dtype",
        };
        error!(Unsupported, "opsmith has no dtype for {what} (ONNX's type {code})")
    })
}

/// Reads a `TensorProto`, as the `.pb` files of ONNX's test data hold. Gives its name, which may be empty, too.
pub fn read_tensor(bytes: &[u8]) -> Result<(String, Tensor)> {
    let mut proto: proto::Tensor = parse(bytes.to_vec().into())?;
    Ok((std::mem::take(&mut proto.name), convert(proto, None)?))
}

pub(super) fn convert(proto: proto::Tensor, folder: Option<&Folder>) -> Result<Tensor> {
    const EXTERNAL: i32 = 1;
    let dtype = dtype_of(proto.data_type.into())?;
    let shape: Vec<usize> = (proto.dims.iter().map(|&extent| extent.try_into()).collect::<Result<_, _>>())
        .map_err(|_| {
            error!(
                File,
                "its shape is {:?}, but no extent can be negative; export the model again", proto.dims
            )
        })?;
    let len = element_count(&shape)?;
    let check = |found: usize, wanted: usize, unit: &str| match found == wanted {
        true => Ok(()),
        false => Err(error!(
            File,
            "it is {dtype}{shape:?}, which takes {wanted} {unit}, but it has {found}; download or export the model again"
        )),
    };
    if proto.location == EXTERNAL {
        let folder = folder
            .ok_or_else(|| error!(File, "its data is in another file; load the model from its path"))?;
        return Tensor::from_bytes(dtype, &shape, &folder.read(&proto.external, len * dtype.size())?);
    }
    if let Some(raw) = &proto.raw {
        return check(raw.len(), len * dtype.size(), "bytes")
            .and_then(|()| Tensor::from_bytes(dtype, &shape, raw));
    }
    fn listed<E: Element>(elements: impl IntoIterator<Item = E>) -> Tensor {
        Tensor::from_slice(&elements.into_iter().collect::<Vec<_>>())
    }
    let bits = proto.int32s.iter().map(|&bits| bits as u16);
    let flat = match dtype {
        DType::F32 => listed(proto.floats),
        DType::F64 => listed(proto.doubles),
        DType::F16 => listed(bits.map(f16::from_bits)),
        DType::BF16 => listed(bits.map(bf16::from_bits)),
        DType::I64 => listed(proto.int64s),
        DType::U32 | DType::U64 => listed(proto.uint64s),
        _ => listed(proto.int32s),
    };
    check(flat.len(), len, "elements")?;
    opsmith::staging::quietly(|| flat.cast(dtype))?.reshape(shape)
}
