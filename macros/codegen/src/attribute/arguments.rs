//! The list inside `#[op(..)]` or `#[kernel(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, LitInt, Meta, Path, Token};

use crate::model::DTypeList;
use crate::report::{Report, unknown};
use crate::syntax::bare;

/// The arguments that have not been taken yet.
pub(super) struct Arguments(Vec<(Ident, Meta)>);

impl Arguments {
    /// Fails on an unknown key: it may be a misspelling of one that would be reported missing.
    pub fn parse(tokens: TokenStream, keys: &[&str], report: &mut Report) -> Option<Self> {
        let before = report.count();
        let list = report.ok(Punctuated::<Meta, Token![,]>::parse_terminated.parse2(tokens))?;
        let mut arguments = Self(Vec::new());
        for meta in list {
            let Some(key) = meta.path().segments.last().map(|last| last.ident.clone()) else {
                continue;
            };
            let name = key.to_string();
            if !keys.contains(&name.as_str()) {
                report.at(key.span(), unknown("key", &name, keys));
            } else if arguments.has(&name) {
                report.at(key.span(), format!("`{name}` is given twice; remove one"));
            } else {
                arguments.0.push((key, meta));
            }
        }
        (report.count() == before).then_some(arguments)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    pub fn remaining(&self) -> impl Iterator<Item = &Ident> {
        self.0.iter().map(|(key, _)| key)
    }

    fn take(&mut self, key: &str) -> Option<(Ident, Meta)> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index))
    }

    /// Takes `key`, and says where it was.
    pub fn flag(&mut self, key: &str, report: &mut Report) -> Option<Span> {
        let (name, meta) = self.take(key)?;
        if !matches!(meta, Meta::Path(_)) {
            report.on(meta, format!("`{key}` takes no value; write only `{key}`"));
        }
        Some(name.span())
    }

    /// Takes `key = path`.
    pub fn path(&mut self, key: &str, report: &mut Report) -> Option<Path> {
        let (_, meta) = self.take(key)?;
        if let Meta::NameValue(pair) = &meta
            && let Expr::Path(path) = bare(&pair.value)
            && path.qself.is_none()
        {
            return Some(path.path.clone());
        }
        report.on(meta, format!("expected `{key} = path`, with no quotes around the path"));
        None
    }

    /// Takes `key = 1`.
    pub fn integer(&mut self, key: &str, report: &mut Report) -> Option<i32> {
        let (_, meta) = self.take(key)?;
        let value = meta.require_name_value().ok().and_then(|pair| {
            let value = bare(&pair.value);
            syn::parse2::<LitInt>(quote::quote!(#value)).ok()?.base10_parse().ok()
        });
        if value.is_none() {
            report.on(meta, format!("expected an `i32` literal, as in `{key} = 2`"));
        }
        value
    }

    /// Takes `dtypes(..)`.
    pub fn dtypes(&mut self, report: &mut Report) -> Option<DTypeList> {
        let (key, meta) = self.take("dtypes")?;
        let names = |input: ParseStream<'_>| input.parse_terminated(Ident::parse_any, Token![,]);
        let Ok(names) = meta.require_list().and_then(|list| list.parse_args_with(names)) else {
            report.on(meta, "expected a list of names, as in `dtypes(f32, f64)`");
            return None;
        };
        let names = names.iter().map(|name| (name.to_string(), name.span())).collect();
        Some(DTypeList { span: key.span(), names })
    }
}
