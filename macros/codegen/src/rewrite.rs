//! The model of a `[rewrite.NAME]` table.

use opsmith_types::DType;
use syn::{Expr, Ident, Path};

pub(crate) struct Rewrite {
    pub name: Ident,
    /// The `file:line` of the table.
    pub source: String,
    pub doc: String,
    /// Its own feature, and those of the ops that it names in its manifest.
    pub features: Vec<String>,
    pub pattern: Written<Term>,
    pub replacement: Written<Term>,
    pub guard: Option<Written<Expr>>,
    /// What the pattern binds, in order.
    pub names: Vec<Ident>,
}

/// Something, and the text that it was read from.
pub(crate) struct Written<T> {
    pub text: String,
    pub value: T,
}

/// Which of these a position takes is known only from the op's signature, so the runtime's constant
/// `check_rewrite` sees to that.
#[derive(PartialEq)]
pub(crate) enum Term {
    Call(Call),
    Name(usize),
    Any,
    Bool(bool),
    Integer(i128),
    Float(f64),
    DType(DType),
    Text(String),
    List(Vec<Term>),
    All,
    Keep(Box<Term>),
    Present(Box<Term>),
    Absent,
}

pub(crate) struct Call {
    pub path: Path,
    /// Whether the op is of the same manifest.
    pub is_own: bool,
    /// The `file:line` of the path.
    pub source: String,
    pub arguments: Vec<Term>,
}

impl Call {
    /// The path as it was written.
    pub fn text(&self) -> String {
        let segments: Vec<_> = self.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        format!("{}{}", if self.path.leading_colon.is_some() { "::" } else { "" }, segments.join("::"))
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() && self.arguments == other.arguments
    }
}
