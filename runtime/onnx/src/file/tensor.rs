use std::io::Read;
use std::sync::Arc;

use opsmith::shape::element_count;
use opsmith::staging::quietly;
use opsmith::{DType, Element, Error, Result, Tensor, bf16, f16, ops};
use opsmith_onnx_format::ElementType;
use opsmith_onnx_format::proto::kind;
use prost::Message;
use prost::bytes::Bytes;

use super::decode::parse;
use super::{Folder, Held, Unheld, proto};
use crate::error;

/// The dtype that ONNX gives this number, if an op can be asked for it.
pub(crate) fn dtype_of(code: i64) -> Result<DType> {
    match opsmith_onnx_format::dtype_of(code)? {
        DType::String => Err(error!(Unsupported, "no op makes strings")),
        dtype => Ok(dtype),
    }
}

/// Reads a `TensorProto`, as the `.pb` files of ONNX's test data hold. Gives its name, which may be empty, too.
pub fn read_tensor(bytes: &[u8]) -> Result<(String, Tensor)> {
    let (name, held) = read_held(bytes.to_vec().into(), None)?;
    Ok((name, held.map_err(|unheld| unheld.cause.clone())?))
}

/// An error is the file's fault.
pub(crate) fn read_held(bytes: Bytes, folder: Option<&Folder>) -> Result<(String, Held)> {
    read_weight(bytes, folder, |_| false)
}

/// The same, but a large matrix in a file gets adjacent columns if its name `is_factor`.
pub(super) fn read_weight(
    bytes: Bytes,
    folder: Option<&Folder>,
    is_factor: impl Fn(&String) -> bool,
) -> Result<(String, Held)> {
    let mut proto: proto::Tensor = parse(bytes)?;
    let name = std::mem::take(&mut proto.name);
    match convert(proto, folder, is_factor(&name)) {
        Ok(held) => Ok((name, held)),
        Err(cause) => Err(Error::new(cause.kind(), format!("the tensor {name:?}: {cause}"))),
    }
}

fn convert(mut proto: proto::Tensor, folder: Option<&Folder>, is_factor: bool) -> Result<Held> {
    const EXTERNAL: i32 = 1;
    let shape: Vec<usize> = (proto.dims.iter().map(|&extent| extent.try_into()).collect::<Result<_, _>>())
        .map_err(|_| {
            error!(
                File,
                "its shape is {:?}, but no extent can be negative; export the model again", proto.dims
            )
        })?;
    let len = element_count(&shape)?;
    let bits = ElementType::of(proto.data_type.into()).map_or(0, |known| known.bits);
    let wanted = len.saturating_mul(bits).div_ceil(8);
    let folder =
        || folder.ok_or_else(|| error!(File, "its data is in another file; load the model from its path"));
    let stored: Option<(Box<dyn Read>, u64)> = match std::mem::take(&mut proto.left_in_file)[..] {
        _ if proto.location == EXTERNAL => {
            let file = folder()?.find(&proto.external, wanted)?;
            (proto.location, proto.external) = Default::default();
            Some((Box::new(file), wanted as u64))
        }
        [.., offset, found] if proto.raw.as_ref().is_some_and(Bytes::is_empty) => {
            Some((Box::new(folder()?.model_from(offset, found)?), found))
        }
        _ => None,
    };
    let dtype = opsmith_onnx_format::dtype_of(proto.data_type.into());
    match (stored, &dtype) {
        (Some((file, found)), &Ok(dtype)) if dtype != DType::String && found == wanted as u64 => {
            return match shape[..] {
                [rows, columns] if is_factor && dtype.is_float() && wanted > 4 * BAND_BYTES => {
                    quietly(|| by_columns(dtype, [rows, columns], file))
                }
                _ => Tensor::from_reader(dtype, shape, file),
            }
            .map(Ok);
        }
        (Some((file, found)), _) => {
            let mut raw = Vec::new();
            let outcome = file.take(found).read_to_end(&mut raw);
            outcome.map_err(|cause| error!(File, "cannot read its data: {cause}"))?;
            proto.raw = Some(raw.into());
        }
        (None, _) => {}
    }
    match dtype {
        Ok(dtype) => elements(proto, dtype, &shape).map(Ok),
        Err(cause) => {
            let tensor = proto.encode_to_vec().into();
            let attribute = proto::Attribute {
                name: "value".to_owned(),
                kind: kind::TENSOR,
                tensor,
                ..Default::default()
            };
            Ok(Err(Arc::new(Unheld { cause, attribute: attribute.encode_to_vec().into() })))
        }
    }
}

/// About how much of a matrix is transposed at a time.
const BAND_BYTES: usize = 1 << 20;

/// Reads a row-major matrix into one with adjacent columns, and never holds it twice.
fn by_columns(dtype: DType, [rows, columns]: [usize; 2], mut file: impl Read) -> Result<Tensor> {
    let step = (BAND_BYTES / (columns * dtype.size())).max(1).next_multiple_of(16);
    let mut turned = Tensor::zeros(dtype, [columns, rows])?;
    for first in (0..rows).step_by(step) {
        let end = rows.min(first + step);
        let band = Tensor::from_reader(dtype, [end - first, columns], &mut file)?;
        ops::assign_slice(&mut turned, band.transpose(0, 1)?, &[first as i64], &[end as i64], &[1], &[])?;
    }
    turned.transpose(0, 1)
}

/// Reads a `SparseTensorProto` just far enough to hand it on.
pub(super) fn read_sparse(sparse_tensor: Bytes) -> Result<(String, Held)> {
    let name = parse::<proto::SparseTensor>(sparse_tensor.clone())?.values.unwrap_or_default().name;
    let attribute = proto::Attribute {
        name: "sparse_value".to_owned(),
        kind: kind::SPARSE_TENSOR,
        sparse_tensor,
        ..Default::default()
    };
    let cause = error!(Unsupported, "it reads a sparse tensor; export that as a dense one");
    Ok((name, Err(Arc::new(Unheld { cause, attribute: attribute.encode_to_vec().into() }))))
}

fn elements(proto: proto::Tensor, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let len = element_count(shape)?;
    let check = |found: usize, wanted: usize, unit: &str| match found == wanted {
        true => Ok(()),
        false => Err(error!(
            File,
            "it is {dtype}{shape:?}, which takes {wanted} {unit}, but it has {found}; download or export the model again"
        )),
    };
    if dtype == DType::String {
        return check(proto.strings.len(), len, "strings")
            .and_then(|()| Tensor::from_strings(proto.strings, shape));
    }
    if let Some(raw) = &proto.raw {
        return check(raw.len(), len * dtype.size(), "bytes")
            .and_then(|()| Tensor::from_bytes(dtype, shape, raw));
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
    quietly(|| flat.cast(dtype))?.reshape(shape)
}
