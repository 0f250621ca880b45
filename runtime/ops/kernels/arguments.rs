//! Checks of arguments that several ops share.

use crate::shape::Dims;
use crate::{Error, ErrorKind, Result};

/// An attribute that lists extents or counts.
pub(crate) fn counts(name: &str, list: &[i64]) -> Result<Dims> {
    list.iter().map(|&count| usize::try_from(count)).collect::<Result<_, _>>().map_err(|_| {
        Error::new(ErrorKind::Argument, format!("`{name}` is {list:?}, but each must be 0 or more"))
    })
}

/// Checks that the input `value` is a single element.
pub(super) fn check_single(value: &[usize]) -> Result<()> {
    if value.iter().all(|&extent| extent == 1) {
        return Ok(());
    }
    Err(Error::shape(format!("`value` is {value:?}; pass a number, or a tensor of one element")))
}
