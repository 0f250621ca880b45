//! Tensor data that is not in the model's message: left in its file, or in files beside it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use opsmith::Result;

use super::decode::refuse_lfs_pointer;
use super::outline;
use super::proto::Entry;
use crate::error;

/// Where a model may have its data.
#[derive(Debug)]
pub(crate) struct Folder {
    model: File,
    /// The folder that the model was opened in, with links resolved.
    pub(super) opened: PathBuf,
    /// The folder of the file itself. A Hugging Face cache links both model and data into one.
    real: PathBuf,
}

impl Folder {
    /// Opens a model, and gives its message too.
    pub fn of(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        let mut model = File::open(path)?;
        let mut message = outline::read(&model)?.unwrap_or_default();
        if message.is_empty() {
            model.read_to_end(&mut message)?;
        }
        let opened = fs::canonicalize(std::path::absolute(path)?.parent().unwrap_or(path))?;
        // A pipe is in no folder.
        let real = fs::canonicalize(path).ok().and_then(|path| Some(path.parent()?.to_owned()));
        Ok((Self { model, real: real.unwrap_or_else(|| opened.clone()), opened }, message))
    }

    /// The model's own file, at the `len` bytes from `offset`.
    pub(super) fn model_from(&self, offset: u64, len: u64) -> Result<&File> {
        if !self.model.metadata().is_ok_and(|file| offset.saturating_add(len) <= file.len()) {
            return Err(error!(
                File,
                "its data is past the end of the file; download or export the model again"
            ));
        }
        let sought = (&self.model).seek(SeekFrom::Start(offset));
        sought.map(|_| &self.model).map_err(|cause| error!(File, "cannot read its data: {cause}"))
    }

    /// The file that a tensor's entries point to, at the start of its `len` bytes.
    pub(super) fn find(&self, entries: &[Entry], len: usize) -> Result<File> {
        let entry =
            |key: &str| entries.iter().rfind(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let number = |key: &str| {
            let malformed = |text| {
                error!(
                    File,
                    "the {key} of its data is {text:?}, not a number of bytes; export the model again"
                )
            };
            entry(key).map(|text| text.parse::<u64>().map_err(|_| malformed(text))).transpose()
        };
        let (location, offset, wanted) =
            (entry("location").unwrap_or_default(), number("offset")?.unwrap_or(0), len as u64);
        if let Some(given) = number("length")?.filter(|&given| given != wanted) {
            return Err(error!(
                File,
                "it takes {wanted} bytes, but its data has {given}; export the model again"
            ));
        }
        let unreadable = |cause: io::Error| {
            error!(File, "cannot read its data in {location:?}: {cause}; keep that file beside the model")
        };
        let mut file = self.open(location, unreadable)?;
        let mut start = Vec::new();
        (&mut file).take(64).read_to_end(&mut start).map_err(unreadable)?;
        refuse_lfs_pointer(&start).map_err(|cause| error!(File, "{location:?}: {cause}"))?;
        let size = file.metadata().map_err(unreadable)?.len();
        if offset.saturating_add(wanted) > size {
            return Err(error!(
                File,
                "its data is {wanted} bytes from {offset} in {location:?}, which has only {size}; download that file again"
            ));
        }
        file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
        Ok(file)
    }

    fn open(&self, location: &str, unreadable: impl Fn(io::Error) -> opsmith::Error) -> Result<File> {
        let outside = || {
            error!(
                File,
                "its data is said to be in {location:?}, which is not a file in the model's folder; put it there"
            )
        };
        // Decided before the file system is asked, so that the error tells nothing of what is outside.
        if !Path::new(location)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(outside());
        }
        let path = fs::canonicalize(self.opened.join(location)).map_err(&unreadable)?;
        if !(path.starts_with(&self.opened) || path.parent() == Some(&self.real)) || !path.is_file() {
            return Err(outside());
        }
        File::open(path).map_err(unreadable)
    }
}
