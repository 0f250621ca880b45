//! Ties the spans of Rust tokens to places in the manifest.
//!
//! Outside a macro, each string that `proc_macro2` lexes is a file of its own. Remembering where each
//! came from lets the validator work with spans alone, as it does for attributes.

use std::collections::HashMap;
use std::ops::Range;

use proc_macro2::{Span, TokenStream};

use super::Diagnostic;
use crate::nesting;

/// Where a lexed string came from.
enum Piece {
    /// Any span in it stands for this whole range.
    Whole(Range<usize>),
    /// The offset in the manifest of each of its bytes, and of its end.
    Bytes(Vec<usize>),
}

pub(super) struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    line_starts: Vec<usize>,
    pieces: HashMap<String, Piece>,
}

impl<'a> Source<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { name, text, line_starts, pieces: HashMap::new() }
    }

    /// A span that stands for `range`.
    pub fn span(&mut self, range: Range<usize>) -> Span {
        let token = "_".parse::<TokenStream>().ok().and_then(|tokens| tokens.into_iter().next());
        let span = token.map_or_else(Span::call_site, |token| token.span());
        self.pieces.insert(span.file(), Piece::Whole(range));
        span
    }

    /// Lexes `value`, the contents of the TOML string at `range`. Also gives a span for its end.
    pub fn lex(&mut self, value: &str, range: Range<usize>) -> syn::Result<(TokenStream, Span)> {
        let offsets = offsets(self.text.get(range.clone()).unwrap_or_default(), range.start, value);
        let tokens = value.parse::<TokenStream>().map_err(|error| {
            let start = offsets.get(error.span().byte_range().start).copied().unwrap_or(range.start);
            syn::Error::new(
                self.span(start..start),
                "this is not Rust; look for an unmatched bracket or quote, or a stray character",
            )
        })?;
        let end = offsets.last().copied().unwrap_or(range.end);
        if let Some(first) = tokens.clone().into_iter().next() {
            self.pieces.insert(first.span().file(), Piece::Bytes(offsets));
        }
        nesting::check(&tokens)?;
        Ok((tokens, self.span(end..end)))
    }

    /// The place of a span, if it came from the manifest.
    pub fn range(&self, span: Span) -> Option<Range<usize>> {
        match self.pieces.get(&span.file())? {
            Piece::Whole(range) => Some(range.clone()),
            Piece::Bytes(offsets) => {
                let bytes = span.byte_range();
                Some(*offsets.get(bytes.start)?..*offsets.get(bytes.end)?)
            }
        }
    }

    /// The line that holds `offset`, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    pub fn diagnostic(&self, range: Range<usize>, message: String) -> Diagnostic {
        let start = self.text.floor_char_boundary(range.start);
        let line = self.line(start);
        let line_start = self.line_starts[line - 1];
        let quoted = self.text[line_start..].lines().next().unwrap_or_default();
        let characters =
            |end: usize| quoted[..quoted.floor_char_boundary(end.saturating_sub(line_start))].chars().count();
        let column = characters(start) + 1;
        let width = (characters(range.end) + 1).saturating_sub(column).max(1);
        Diagnostic { file: self.name.to_owned(), line, column, width, quoted: quoted.to_owned(), message }
    }
}

/// Where each byte of `value` is in the manifest, given the TOML string `raw` that starts at `start`.
fn offsets(raw: &str, start: usize, value: &str) -> Vec<usize> {
    let quotes = match raw.as_bytes() {
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => 3,
        [b'"' | b'\'', ..] => 1,
        _ => 0,
    };
    let has_escapes = raw.starts_with('"');
    let mut rest = &raw[quotes..];
    if quotes == 3 {
        rest = rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix('\n')).unwrap_or(rest);
    }
    let mut offsets = Vec::with_capacity(value.len() + 1);
    for character in value.chars() {
        // A backslash at the end of a line drops the white space that follows.
        while let Some(after) =
            rest.strip_prefix('\\').filter(|after| has_escapes && after.starts_with(char::is_whitespace))
        {
            rest = after.trim_ascii_start();
        }
        offsets.extend(std::iter::repeat_n(start + raw.len() - rest.len(), character.len_utf8()));
        let length = match rest.as_bytes() {
            [b'\\', b'x', ..] if has_escapes => 4,
            [b'\\', b'u', ..] if has_escapes => 6,
            [b'\\', b'U', ..] if has_escapes => 10,
            [b'\\', ..] if has_escapes => 2,
            [b'\r', b'\n', ..] if character == '\n' => 2,
            _ => character.len_utf8(),
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    offsets.push(start + raw.len() - rest.len());
    offsets
}
