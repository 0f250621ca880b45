//! The typed options of a pass, and how their text is read.

use std::fmt;

use opsmith_core::{DeviceSpec, Result};

use super::text::{split, unwrapped};
use crate::error;

/// An option that a pass declares.
#[derive(Debug)]
pub struct PassOption {
    /// What pipelines call it.
    pub name: &'static str,
    /// Its documentation, which may be empty.
    pub doc: &'static str,
    /// Its Rust type.
    pub type_name: &'static str,
    /// The source text of its default. With none, a pipeline must give a value.
    pub default: Option<&'static str>,
    #[doc(hidden)]
    pub check: fn(&str) -> Result<(), String>,
}

/// Prints `default-device: DeviceSpec = "cpu"`.
impl fmt::Display for PassOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.type_name)?;
        self.default.map_or(Ok(()), |default| write!(f, " = {default}"))
    }
}

/// The text of each option that a pipeline gave one use of a pass, with its quotes.
#[derive(Clone, Debug, Default)]
pub struct Options(pub(super) Vec<(&'static str, String)>);

impl Options {
    /// The value that was given, or else the default.
    pub fn get<T: OptionValue>(&self, name: &str, default: Option<T>) -> Result<T> {
        let given = self.0.iter().find(|(own, _)| *own == name).map(|(_, text)| T::read(text));
        let value = given.or(default.map(Ok)).unwrap_or_else(|| Err("it needs a value".to_owned()));
        value.map_err(|cause| error!(Argument, "the option `{name}`: {cause}"))
    }
}

/// Says what is wrong with `text` as a `T`.
pub fn check<T: OptionValue>(text: &str) -> Result<(), String> {
    T::read(text).map(drop)
}

/// A type that an option can have.
pub trait OptionValue: Sized {
    /// Reads a value that may still be in quotes or braces.
    fn read(text: &str) -> Result<Self, String>;
}

macro_rules! parsed {
    ($($advice:expr => $($type:ty),*;)*) => {$($(
        impl OptionValue for $type {
            fn read(text: &str) -> Result<Self, String> {
                let text = unwrapped(text);
                text.parse().map_err(|_| format!("{text:?} is not of type `{}`; write {}", stringify!($type), $advice))
            }
        }
    )*)*};
}

parsed! {
    "`true` or `false`" => bool;
    format!("a whole number from {} to {}", Self::MIN, Self::MAX) => i8, i16, i32, i64, isize, u8, u16, u32, u64, usize;
    "a number" => f32, f64;
}

impl OptionValue for String {
    fn read(text: &str) -> Result<Self, String> {
        Ok(unwrapped(text).to_owned())
    }
}

impl OptionValue for DeviceSpec {
    fn read(text: &str) -> Result<Self, String> {
        unwrapped(text).parse::<Self>().map_err(|error| error.to_string())
    }
}

impl<T: OptionValue> OptionValue for Vec<T> {
    fn read(text: &str) -> Result<Self, String> {
        // Braces around the whole are the list's own. Quotes protect one item.
        let text = if text.starts_with('{') { unwrapped(text).trim() } else { text };
        if text.is_empty() {
            return Ok(Self::new());
        }
        split(text, |c| c == ',')?.into_iter().map(|item| T::read(item.trim())).collect()
    }
}
