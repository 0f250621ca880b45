//! A manifest's errors, printed as rustc prints its own.

use std::fmt;

/// The most characters of a line that a message quotes.
const MAX_QUOTED: usize = 120;

/// One mistake in a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The manifest's name.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// What is wrong, and the fix.
    pub message: String,
    pub(super) width: usize,
    pub(super) quoted: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, .. } = self;
        let length = self.quoted.chars().count();
        let skipped = (column - 1).saturating_sub(MAX_QUOTED / 2).min(length.saturating_sub(MAX_QUOTED));
        let shown = self.quoted.chars().skip(skipped).take(MAX_QUOTED);
        let shown: String =
            shown.map(|character| if character.is_control() { ' ' } else { character }).collect();
        let before = if skipped > 0 { "..." } else { "" };
        let after = if skipped + MAX_QUOTED < length { "..." } else { "" };
        let indent = column - 1 - skipped;
        let carets = "^".repeat(self.width.min(MAX_QUOTED.saturating_sub(indent)).max(1));
        let (gutter, indent) = (" ".repeat(line.to_string().len()), " ".repeat(before.len() + indent));
        writeln!(f, "error: {message}")?;
        writeln!(f, "{gutter}--> {file}:{line}:{column}")?;
        writeln!(f, "{gutter} |")?;
        writeln!(f, "{}", format!("{line} | {before}{shown}{after}").trim_end())?;
        write!(f, "{gutter} | {indent}{carets}")
    }
}

/// Every mistake in a manifest, in the order of its lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors(pub(super) Vec<Diagnostic>);

impl Errors {
    /// The mistakes. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&messages.join("\n\n"))
    }
}

impl std::error::Error for Errors {}
