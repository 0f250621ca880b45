//! One `[rewrite.NAME]` table.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Expr;
use syn::parse::Parse;

use super::pattern::{Side, Terms};
use super::reader::{Key, Reader, Text, Value};
use crate::model::Op;
use crate::report::unknown;
use crate::rewrite::{Rewrite, Term, Written};

const KEYS: [&str; 5] = ["doc", "match", "replace", "guard", "feature"];

pub(super) fn read(reader: &mut Reader<'_>, key: &Key<'_>, value: &Value<'_>, ops: &[Op]) -> Option<Rewrite> {
    let (before, name) = (reader.report.count(), reader.name(key));
    let table = reader.table(value, "`[rewrite.NAME]`")?;
    // An unknown key may be a misspelling of one that would then be reported missing.
    if reader.keys(table.keys(), &KEYS) {
        for (required, example) in [("match", "neg(neg(x))"), ("replace", "x")] {
            if table.get(required).is_none() {
                reader.fail(
                    key.span(),
                    format!("a rewrite needs `{required}`, as in `{required} = {example:?}`"),
                );
            }
        }
    }
    let [doc, pattern, replacement, guard, feature] = KEYS.map(|key| reader.text(table.get(key)?));
    let is_feature =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-+.".contains(c));
    if let Some(text) = feature.as_ref().filter(|text| !is_feature(text.get_ref())) {
        reader.fail(text.span(), "expected the name of one Cargo feature, as in \"linalg\"");
    }

    let features = feature.iter().map(|text| (*text.get_ref()).to_owned()).collect();
    let mut terms = Terms { reader, ops, names: Vec::new(), features, side: Side::Pattern, calls: 0 };
    let pattern = terms.read(&pattern?, Side::Pattern)?;
    let replacement = replacement.and_then(|text| {
        let replacement = terms.read(&text, Side::Replacement)?;
        if replacement.value == pattern.value {
            terms.reader.fail(text.span(), "this is the pattern itself, so it would never stop; change it");
        }
        Some(replacement)
    });
    let Terms { names, mut features, .. } = terms;
    let guard = guard.and_then(|text| read_guard(reader, &text, &names));
    features.sort();
    features.dedup();
    let rewrite = Rewrite {
        name: name?,
        source: format!("{}:{}", reader.source.name, reader.source.line(key.span().start)),
        doc: doc.map_or("", |text| text.into_inner().trim()).replace("\r\n", "\n"),
        features,
        pattern,
        replacement: replacement?,
        guard,
        names,
    };
    (reader.report.count() == before && matches!(rewrite.pattern.value, Term::Call(_))).then_some(rewrite)
}

/// The text on one line, for listing.
pub(super) fn written<T>(text: &Text<'_>, value: T) -> Written<T> {
    Written {
        text: text.get_ref().lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned(),
        value,
    }
}

/// What a guard can call on a name. rustc would find a mistake too, but in the generated file.
const METHODS: [&str; 11] = [
    "attribute",
    "axes",
    "dtype",
    "extent",
    "is_constant",
    "is_number",
    "is_some",
    "keeps",
    "number",
    "rank",
    "shape",
];

fn read_guard(reader: &mut Reader<'_>, text: &Text<'_>, names: &[syn::Ident]) -> Option<Written<Expr>> {
    let guard = reader.parse(text, Expr::parse, "expected a Rust expression, as in `x.rank() == 2`")?;
    // A closure or a `let` may give a name another meaning.
    let mut tokens = Vec::new();
    flatten(guard.to_token_stream(), &mut tokens);
    let is_bar = |token: &TokenTree| matches!(token, TokenTree::Punct(bar) if bar.as_char() == '|');
    let bars = tokens.chunk_by(|a, b| is_bar(a) && is_bar(b)).any(|run| matches!(run, [one] if is_bar(one)));
    let may_bind =
        bars || tokens.iter().any(|token| ["let", "match", "matches", "for"].contains(&&*token.to_string()));
    for (index, window) in tokens.windows(3).enumerate().filter(|_| !may_bind) {
        let [TokenTree::Ident(name), TokenTree::Punct(dot), TokenTree::Ident(method)] = window else {
            continue;
        };
        let is_member =
            index > 0 && matches!(&tokens[index - 1], TokenTree::Punct(p) if ".:".contains(p.as_char()));
        if dot.as_char() != '.' || dot.spacing() == Spacing::Joint || is_member {
            continue;
        }
        if names.contains(name) {
            if !METHODS.iter().any(|known| method == known) {
                reader.report.at(method.span(), unknown("method", &method.to_string(), &METHODS));
            }
        } else if name.to_string().starts_with(char::is_lowercase) {
            reader.report.at(name.span(), format!("`match` binds no `{name}`; use one of its names"));
        }
    }
    Some(written(text, guard))
}

fn flatten(tokens: TokenStream, all: &mut Vec<TokenTree>) {
    for token in tokens {
        all.push(token.clone());
        if let TokenTree::Group(group) = token {
            flatten(group.stream(), all);
        }
    }
}
