//! The list inside an attribute, such as `#[op(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, LitInt, LitStr, Meta, Path, Token};

use crate::model::{DTypeList, Flag, Traits};
use crate::report::{Report, unknown};
use crate::syntax::bare;
use crate::validate::device_type;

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

    /// Takes `key = expression`.
    pub fn value(&mut self, key: &str, report: &mut Report) -> Option<Expr> {
        match self.take(key)?.1 {
            Meta::NameValue(pair) => Some(pair.value),
            meta => {
                report.on(meta, format!("expected `{key} = value`"));
                None
            }
        }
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

    /// Takes `key = "text"`.
    pub fn text(&mut self, key: &str, example: &str, report: &mut Report) -> Option<LitStr> {
        let (_, meta) = self.take(key)?;
        let value = meta.require_name_value().ok().map(|pair| bare(&pair.value));
        let text = value.and_then(|value| syn::parse2(quote::quote!(#value)).ok());
        if text.is_none() {
            report.on(meta, format!("expected text in quotes, as in `{key} = {example:?}`"));
        }
        text
    }

    /// Takes `key(a, b)`, and says where the key was.
    fn list<T>(
        &mut self,
        key: &str,
        item: fn(ParseStream<'_>) -> syn::Result<T>,
        usage: &str,
        report: &mut Report,
    ) -> Option<(Span, Punctuated<T, Token![,]>)> {
        let (key, meta) = self.take(key)?;
        let items = |input: ParseStream<'_>| input.parse_terminated(item, Token![,]);
        let items = meta.require_list().and_then(|list| list.parse_args_with(items));
        Some((key.span(), items.map_err(|_| report.on(&meta, format!("expected a list of {usage}"))).ok()?))
    }

    fn names(
        &mut self,
        key: &str,
        example: &str,
        report: &mut Report,
    ) -> Option<(Span, Vec<(String, Span)>)> {
        let (span, names) =
            self.list(key, Ident::parse_any, &format!("names, as in `{key}({example})`"), report)?;
        Some((span, names.iter().map(|name| (name.unraw().to_string(), name.span())).collect()))
    }

    /// Takes `dtypes(..)`.
    pub fn dtypes(&mut self, report: &mut Report) -> Option<DTypeList> {
        self.names("dtypes", "f32, f64", report).map(|(span, names)| DTypeList { span, names })
    }

    /// Takes what any op can tell the placer.
    pub fn traits(&mut self, report: &mut Report) -> Traits {
        let flags = Flag::OF_ANY_OP
            .into_iter()
            .filter_map(|flag| Some((flag, self.flag(flag.name(), report)?)))
            .collect();
        let usage = "device types in quotes, as in `devices(\"cpu\", \"gpu\")`";
        let devices = self.list("devices", |input| input.parse::<LitStr>(), usage, report);
        let prefers = self.text("prefer", "cpu", report);
        let host_memory =
            self.names("host_memory", "indices", report).map(|(_, names)| names).unwrap_or_default();
        let bindings = if self.0.iter().any(|(key, meta)| key == "onnx" && matches!(meta, Meta::List(_))) {
            let listed = self.list("onnx", |input| input.parse::<LitStr>(), "bindings in quotes", report);
            listed.into_iter().flat_map(|(_, texts)| texts).collect()
        } else {
            Vec::from_iter(self.text("onnx", "com.example::Name", report))
        };
        let onnx = bindings.iter().map(|text| (text.value(), text.span())).collect();
        let mut read = |text: &LitStr| device_type(&text.value(), text.span(), report);
        let devices = devices
            .map(|(span, texts)| (span, texts.iter().filter_map(|text| Some(read(text)?.0)).collect()));
        Traits { flags, devices, prefers: prefers.as_ref().and_then(read), host_memory, onnx }
    }
}
