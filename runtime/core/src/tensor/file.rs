//! Named tensors in [safetensors](https://github.com/huggingface/safetensors) files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use safetensors::{Dtype, SafeTensors};

use crate::error::error;
use crate::{DType, Result, Tensor};

const _: () = assert!(cfg!(target_endian = "little"), "safetensors files are little-endian");

fn stored(dtype: DType) -> Dtype {
    match dtype {
        DType::String | DType::Opaque => unreachable!("only readable tensors are saved"),
        DType::Bool => Dtype::BOOL,
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 => Dtype::U32,
        DType::U64 => Dtype::U64,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
    }
}

/// Reads every tensor in a file.
pub fn load(path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    let path = path.as_ref();
    let bytes = fs::read(path).map_err(|cause| error!(File, "cannot read {path:?}: {cause}"))?;
    from_bytes(&bytes)
        .map_err(|cause| crate::Error::new(cause.kind(), format!("cannot load {path:?}: {cause}")))
}

/// Reads every tensor in the bytes of a file.
pub fn from_bytes(bytes: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    let file = SafeTensors::deserialize(bytes).map_err(|cause| {
        error!(File, "this is not a whole safetensors file ({cause}); download or save it again")
    })?;
    let tensors = file.iter().map(|(name, entry)| {
        let found = entry.dtype();
        let dtype = DType::ELEMENTS.into_iter().find(|&dtype| stored(dtype) == found).ok_or_else(|| {
            error!(
                DType,
                "the tensor {name:?} is {found}, which opsmith does not have; save it as F16, BF16 or F32"
            )
        })?;
        Ok((name.to_owned(), Tensor::from_bytes(dtype, entry.shape(), entry.data())?))
    });
    tensors.collect()
}

/// Writes tensors to a file. If that fails, a file that was there is unchanged.
pub fn save<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    let (path, mut entries) = (path.as_ref(), BTreeMap::new());
    for (name, tensor) in tensors {
        let name = name.as_ref();
        if name == "__metadata__" {
            return Err(error!(Argument, "the format reserves the name {name:?}; rename that tensor"));
        }
        if entries
            .insert(
                name.to_owned(),
                Entry(tensor.readable("save").map_err(|cause| unsaved(name, cause))?.contiguous()?),
            )
            .is_some()
        {
            return Err(error!(Argument, "two tensors are named {name:?}; rename one"));
        }
    }
    replace(path, entries).map_err(|cause| error!(File, "cannot write {path:?}: {cause}"))
}

fn unsaved(name: &str, cause: crate::Error) -> crate::Error {
    crate::Error::new(cause.kind(), format!("cannot save {name:?}: {cause}"))
}

/// The library renames a private temporary file over the path, which by itself would replace a link
/// and lose the permissions.
fn replace(path: &Path, entries: BTreeMap<String, Entry>) -> Result<(), safetensors::SafeTensorError> {
    let is_new = !path.exists();
    let permissions = fs::File::options().create(true).append(true).open(path)?.metadata()?.permissions();
    let path = fs::canonicalize(path)?;
    safetensors::serialize_to_file(entries, None, &path).inspect_err(|_| {
        if is_new {
            _ = fs::remove_file(&path);
        }
    })?;
    Ok(fs::set_permissions(path, permissions)?)
}

/// A contiguous tensor.
struct Entry(Tensor);

impl safetensors::View for Entry {
    fn dtype(&self) -> Dtype {
        stored(self.0.dtype())
    }

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn data(&self) -> Cow<'_, [u8]> {
        self.0.elements().as_bytes().expect("an entry is contiguous").into()
    }

    fn data_len(&self) -> usize {
        self.0.len() * self.0.dtype().size()
    }
}
