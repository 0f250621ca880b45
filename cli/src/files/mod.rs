//! Files of tensors: safetensors, and NumPy's `.npy` and `.npz`.

mod numpy;

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use opsmith::fallback::onnx;
use opsmith::{DType, Error, Result, Tensor};
use opsmith_onnx::{Model, Outputs};

use crate::error;

pub type Named = Vec<(String, Tensor)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Safetensors,
    Npz,
    Npy,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("safetensors") => Ok(Self::Safetensors),
            Some("npz") => Ok(Self::Npz),
            Some("npy") => Ok(Self::Npy),
            _ => Err(error!(
                Argument,
                "cannot tell the format of {path:?}; end its name with .safetensors, .npz or .npy"
            )),
        }
    }
}

/// The tensors in the files of `--inputs`.
pub fn read_inputs(arguments: &[PathBuf], model: &Model) -> Result<Named> {
    let mut inputs = Named::new();
    for argument in arguments {
        // A name can hold `=` and so can a path, so the model's own names decide.
        let named = model.inputs().iter().find_map(|input| {
            Some((&input.name, argument.to_str()?.strip_prefix(&input.name)?.strip_prefix('=')?))
        });
        let (name, path) =
            named.map_or((None, argument.as_path()), |(name, path)| (Some(name), Path::new(path)));
        if let (None, false, Some((typed, _))) = (name, path.exists(), path.to_string_lossy().split_once('='))
        {
            let names: Vec<_> = model.inputs().iter().map(|input| &input.name).collect();
            return Err(error!(
                Argument,
                "{path:?} is no file, and the model has no input {typed:?}; use one of {names:?}"
            ));
        }
        let unreadable = |cause: io::Error| error!(File, "cannot read {path:?}: {cause}");
        let open = || File::open(path).map(BufReader::new);
        match (Format::of(path)?, name) {
            (Format::Npy, name) => {
                let name = name.map_or_else(|| only_input(model, path), |name| Ok(name.clone()))?;
                inputs.push((name, open().and_then(numpy::read_array).map_err(unreadable)?));
            }
            (_, Some(_)) => {
                return Err(error!(Argument, "{path:?} names its own tensors; give it without `NAME=`"));
            }
            (Format::Npz, None) => inputs.extend(open().and_then(numpy::read_archive).map_err(unreadable)?),
            (Format::Safetensors, None) => inputs.extend(opsmith::file::load(path)?),
        }
    }
    Ok(inputs)
}

fn only_input(model: &Model, path: &Path) -> Result<String> {
    match &model
        .inputs()
        .iter()
        .filter(|input| !input.has_default)
        .map(|input| &input.name)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok((*only).clone()),
        names => Err(error!(
            Argument,
            "{path:?} does not say which of {names:?} it is; write `--inputs NAME=FILE.npy`"
        )),
    }
}

/// Refuses, before the model runs, a file that could not take its outputs.
pub fn check_destination(path: &Path, model: &Model) -> Result<()> {
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        return Err(error!(File, "cannot write {path:?}: there is no folder {folder:?}; create it"));
    }
    let strings = model.outputs().iter().find(|output| output.dtype == Some(DType::String));
    if let (Some(output), Format::Safetensors) = (strings, Format::of(path)?) {
        return Err(error!(
            Argument,
            "{:?} is strings, which {path:?} cannot hold; write to .npz", output.name
        ));
    }
    match model.outputs().len() {
        count @ (0 | 2..) if Format::of(path)? == Format::Npy => Err(error!(
            Argument,
            "{path:?} holds one tensor, but the model has {count} outputs; write to .npz or .safetensors"
        )),
        _ => Format::of(path).map(drop),
    }
}

/// The outputs, with the items of a sequence or a map in its place, as `name.0`, `name.1` and so on.
pub fn flatten(outputs: &Outputs) -> Result<Named> {
    fn add(name: String, value: &Tensor, all: &mut Named) -> Result<()> {
        if value.opaque_type().is_none_or(|ty| ty.name.starts_with("tensor")) {
            all.push((name, value.clone()));
            return Ok(());
        }
        onnx::items(value)?
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| add(format!("{name}.{index}"), item, all))
    }

    let mut all = Named::new();
    outputs.iter().try_for_each(|(name, value)| add(name.to_owned(), value, &mut all)).map(|()| all)
}

/// Writes the file whole, or leaves what was there.
pub fn write_outputs(path: &Path, outputs: &Named) -> Result<()> {
    // A model may list one output twice.
    let mut named: Vec<_> = outputs.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    named.sort_by_key(|output| output.0);
    let is_same = |a: &Tensor, b: &Tensor| {
        (a.to_bytes().ok(), a.strings().ok()) == (b.to_bytes().ok(), b.strings().ok())
    };
    named.dedup_by(|a, b| a.0 == b.0 && is_same(a.1, b.1));
    if let Some([(name, _), _]) = named.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(error!(
            Argument,
            "both an output and an item of another are named {name:?}; rename the output"
        ));
    }
    let write = |format| -> io::Result<()> {
        // Through a link, and not over it.
        let mut file = AtomicWriteFile::open(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))?;
        if format == Format::Npy {
            numpy::write_array(&mut file, named[0].1)
        } else {
            numpy::write_archive(&mut file, &named)
        }?;
        file.commit()
    };
    match Format::of(path)? {
        Format::Safetensors => opsmith::file::save(path, named),
        Format::Npy if named.len() != 1 => Err(error!(
            Argument,
            "{path:?} holds one tensor, but the output has {}; write to .npz",
            named.len()
        )),
        format => write(format)
            .map_err(|cause| Error::new(opsmith::ErrorKind::File, format!("cannot write {path:?}: {cause}"))),
    }
}
