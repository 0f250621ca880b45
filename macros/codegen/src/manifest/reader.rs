//! Reads TOML values as the types that a key expects, and strings as Rust syntax.

use std::fmt::Display;
use std::ops::Range;

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, Parser};
use syn::{Block, Ident};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::source::Source;
use crate::report::{Report, unknown};

pub(super) type Key<'i> = Spanned<DeString<'i>>;
pub(super) type Value<'i> = Spanned<DeValue<'i>>;

/// A TOML string, and where it is.
pub(super) type Text<'v> = Spanned<&'v str>;

pub(super) struct Reader<'a> {
    pub source: Source<'a>,
    pub report: Report,
}

impl Reader<'_> {
    pub fn fail(&mut self, range: Range<usize>, message: impl Display) {
        let span = self.source.span(range);
        self.report.at(span, message);
    }

    fn expect<T>(&mut self, found: Option<T>, value: &Value<'_>, expected: &str) -> Option<T> {
        if found.is_none() {
            let kind = value.get_ref().type_str();
            let article = if kind.starts_with(['a', 'i']) { "an" } else { "a" };
            self.fail(value.span(), format!("expected {expected}, found {article} {kind}"));
        }
        found
    }

    pub fn table<'v, 'i>(&mut self, value: &'v Value<'i>, example: &str) -> Option<&'v DeTable<'i>> {
        self.expect(value.get_ref().as_table(), value, &format!("a table, as in {example}"))
    }

    pub fn flag(&mut self, value: &Value<'_>) -> Option<bool> {
        self.expect(value.get_ref().as_bool(), value, "`true` or `false`")
    }

    pub fn text<'v>(&mut self, value: &'v Value<'_>) -> Option<Text<'v>> {
        let text = self.expect(value.get_ref().as_str(), value, "a string in quotes")?;
        Some(Spanned::new(value.span(), text))
    }

    pub fn texts<'v>(&mut self, value: &'v Value<'_>, example: &str) -> Vec<Text<'v>> {
        let array = self.expect(
            value.get_ref().as_array(),
            value,
            &format!("a list of strings, as in `[\"{example}\"]`"),
        );
        array.iter().flat_map(|array| array.iter()).filter_map(|item| self.text(item)).collect()
    }

    /// A list of strings, or one string alone.
    pub fn text_or_texts<'v>(&mut self, value: &'v Value<'_>, example: &str) -> Vec<Text<'v>> {
        if value.get_ref().is_array() { self.texts(value, example) } else { Vec::from_iter(self.text(value)) }
    }

    /// Reports the keys of `table` that are not among `known`, and says whether there was none.
    pub fn keys<'k, 'i: 'k>(&mut self, keys: impl IntoIterator<Item = &'k Key<'i>>, known: &[&str]) -> bool {
        let before = self.report.count();
        for key in keys.into_iter().filter(|key| !known.contains(&key.get_ref().as_ref())) {
            self.fail(key.span(), unknown("key", key.get_ref(), known));
        }
        self.report.count() == before
    }

    /// The key as the name of a function. A keyword, such as `where`, becomes a raw identifier.
    pub fn name(&mut self, key: &Key<'_>) -> Option<Ident> {
        let text = key.get_ref().as_ref();
        let plain = syn::parse_str::<Ident>(text).ok().filter(|_| text != "gen");
        let name = plain.or_else(|| syn::parse_str(&format!("r#{text}")).ok());
        let Some(mut name) = name.filter(|name| name.unraw() == text) else {
            let fix = "use letters, digits and `_`, and start with a letter";
            self.fail(
                key.span(),
                format!("`{}` cannot be the name of a Rust function; {fix}", text.escape_debug()),
            );
            return None;
        };
        name.set_span(self.source.span(key.span()));
        Some(name)
    }

    /// The tokens of `text`, in brackets that point at its end.
    pub fn group(&mut self, text: &Text<'_>, delimiter: Delimiter) -> Option<Group> {
        let (tokens, end) = self.report.ok(self.source.lex(text.get_ref(), text.span()))?;
        let mut group = Group::new(delimiter, tokens);
        group.set_span(end);
        Some(group)
    }

    /// Parses all of `text`. `usage` replaces the parser's own message.
    pub fn parse<P: Parser>(&mut self, text: &Text<'_>, parser: P, usage: &str) -> Option<P::Output> {
        let (tokens, end) = self.report.ok(self.source.lex(text.get_ref(), text.span()))?;
        parser.parse2(tokens).map_err(|error| self.report.at(self.span_or(&error, end), usage)).ok()
    }

    /// Parses a body, which is in braces.
    pub fn block(&mut self, braces: Group) -> Option<Block> {
        let end = braces.span();
        let block = Block::parse.parse2(TokenStream::from_iter([proc_macro2::TokenTree::Group(braces)]));
        block
            .map_err(|error| self.report.at(self.span_or(&error, end), format!("this is not Rust: {error}")))
            .ok()
    }

    /// An error at the end of the input has no span of its own.
    fn span_or(&self, error: &syn::Error, end: Span) -> Span {
        if self.source.range(error.span()).is_some() { error.span() } else { end }
    }
}
