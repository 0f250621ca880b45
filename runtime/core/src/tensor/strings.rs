//! Tensors of byte strings.
//!
//! Such a tensor has no elements in memory. Its addresses count the strings of its root from 0, so
//! every view works on it as on numbers.

use super::Tensor;
use super::attachment::Attachment;
use super::layout::{Dims, element_count};
use crate::device::Home;
use crate::error::error;
use crate::{DType, Result};

/// Strings, end to end.
#[derive(Default)]
pub(crate) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
    }

    pub fn check_count(&self, shape: &[usize]) -> Result<()> {
        match (element_count(shape)?, self.ends.len()) {
            (len, given) if len == given => Ok(()),
            (len, given) => Err(error!(Shape, "shape {shape:?} needs {len} strings, but {given} were given")),
        }
    }

    fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

impl Tensor {
    /// A host tensor with a copy of `strings`, which are in row-major order and may hold any bytes.
    ///
    /// ```
    /// # use opsmith_core::Tensor;
    /// let words = Tensor::from_strings(["a", "bc", "", "d"], [2, 2])?;
    /// assert_eq!(words.transpose(0, 1)?.to_strings()?, ["a", "", "bc", "d"]);
    /// # opsmith_core::Result::<()>::Ok(())
    /// ```
    pub fn from_strings(
        strings: impl IntoIterator<Item: AsRef<[u8]>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let mut all = Strings::default();
        strings.into_iter().for_each(|string| all.push(string.as_ref()));
        all.check_count(shape.as_ref())?;
        Ok(Self::bodiless(Home::HOSTBOUND, DType::String, shape.as_ref(), None)?
            .with(Attachment::Strings(all)))
    }

    /// The bytes of each string, in row-major order.
    pub fn strings(&self) -> Result<Vec<&[u8]>> {
        let (table, shape) = (self.string_table()?, self.shape());
        let (mut strings, mut index) = (Vec::new(), Dims::from_elem(0, shape.len()));
        strings.try_reserve_exact(self.len()).map_err(|_| {
            error!(Memory, "cannot allocate a list of {} strings; read a slice of the tensor", self.len())
        })?;
        for _ in 0..self.len() {
            strings.push(table.get(self.position_of(&index)));
            if let Some(axis) = (0..shape.len()).rfind(|&axis| index[axis] + 1 < shape[axis]) {
                index[axis] += 1;
                index[axis + 1..].fill(0);
            }
        }
        Ok(strings)
    }

    /// A copy of each string, in row-major order.
    ///
    /// # Errors
    /// If one is not UTF-8.
    pub fn to_strings(&self) -> Result<Vec<String>> {
        let text = |(position, bytes): (usize, &[u8])| {
            String::from_utf8(bytes.to_vec())
                .map_err(|_| error!(DType, "string {position} is not UTF-8; read its bytes with `strings`"))
        };
        self.strings()?.into_iter().enumerate().map(text).collect()
    }

    /// The string at an index that is in range.
    pub(super) fn string_at(&self, index: &[usize]) -> Result<&[u8]> {
        Ok(self.string_table()?.get(self.position_of(index)))
    }

    fn position_of(&self, index: &[usize]) -> usize {
        let offset = index.iter().zip(self.strides()).map(|(&index, stride)| index as isize * stride).sum();
        self.data().addr().wrapping_add_signed(offset)
    }

    fn string_table(&self) -> Result<&Strings> {
        match (self.dtype(), self.root().attachment().get().map(Box::as_ref)) {
            (DType::String, Some(Attachment::Strings(table))) => Ok(table),
            (DType::String, Some(Attachment::Foreign(foreign))) => foreign.strings(self.root().shape()),
            (DType::String, _) => Err(crate::staging::recorder::out_of_trace()),
            (dtype, _) => Err(error!(DType, "the elements are {dtype}, not strings; use `to_vec`")),
        }
    }
}

/// In quotes, with escapes for what is not printable or not UTF-8.
pub(super) fn quoted(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks().map(|chunk| {
        let valid = format!("{:?}", chunk.valid());
        format!("{}{}", &valid[1..valid.len() - 1], chunk.invalid().escape_ascii())
    });
    format!("\"{}\"", chunks.collect::<String>())
}
