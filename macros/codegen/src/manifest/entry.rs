//! One `[op.NAME]` or `[helper.NAME]` table.

use proc_macro2::{Delimiter, Group, Span};
use quote::{quote, quote_spanned};
use syn::parse::Parse;
use syn::{Block, Expr, Ident, Path, parse_quote};
use toml::de::DeTable;

use super::ports::Ports;
use super::reader::{Key, Reader, Text, Value};
use crate::model::{
    Bound, Cuda, DTypeList, Declaration, Definition, Flag, Form, General, Generic, Kind, Origin, Parameter,
    Port, Role, Signature, Traits, TypeSpec,
};
use crate::report::list;
use crate::{syntax, validate};

const OP_KEYS: [&str; 6] = ["doc", "inputs", "attributes", "outputs", "dtypes", "feature"];
const HELPER_KEYS: [&str; 7] = ["doc", "inputs", "attributes", "outputs", "bound", "feature", "body"];
const GENERAL_KEYS: [&str; 7] = ["shape", "cpu", "unsafe_cuda", "launch", "overwrites", "run", "forwards"];
const REDUCE_KEYS: [&str; 4] = ["start", "each", "combine", "finish"];

pub(super) fn read(
    reader: &mut Reader<'_>,
    key: &Key<'_>,
    value: &Value<'_>,
    is_helper: bool,
) -> Option<Declaration> {
    let name = reader.name(key);
    let table = reader.table(value, if is_helper { "`[helper.NAME]`" } else { "`[op.NAME]`" })?;
    let known = if is_helper {
        HELPER_KEYS.to_vec()
    } else {
        [&OP_KEYS[..], &Kind::OPS.map(Kind::name), &Traits::KEYS, &Flag::OF_ANY_OP.map(Flag::name)].concat()
    };
    // An unknown key may be a misspelling of one that would then be reported missing.
    let is_complete = reader.keys(table.keys(), &known);
    let mut entry = Entry { span: reader.source.span(key.span()), reader, table, is_complete };
    let (kind, definition) = entry.kind(is_helper)?;
    let mut traits = entry.traits();
    let written = definition;
    let definition = match kind {
        Kind::General => entry.general(definition, &mut traits).map(Definition::General),
        Kind::Reduce if definition.get_ref().is_table() => entry.reduction(definition).map(Definition::Body),
        _ => entry.body(definition).map(Definition::Body),
    };
    let (docs, feature) = (entry.docs(), entry.feature());

    let before = entry.reader.report.count();
    let dtypes = if is_helper { None } else { entry.dtypes() };
    let (parameters, outputs) = entry.ports(kind, traits.has(Flag::Forwards));
    let generic = entry.generic(kind, dtypes.as_ref(), &parameters, &outputs);
    let is_sound = entry.reader.report.count() == before && !entry.may_be_misspelt(&known);
    let line = reader.source.line(key.span().start);
    let (Some(name), Some(definition), true) = (name, definition, is_sound) else {
        // These errors do not depend on what failed, so they need not wait for the next build.
        if kind == Kind::General && is_complete && lacks_shape(written) {
            let span = reader.source.span(written.span());
            validate::missing_shape(&outputs, "shape = \"path\"", span, &mut reader.report);
        }
        dtypes
            .filter(|list| !list.names.is_empty())
            .map(|list| validate::dtypes(&list, None, &mut reader.report));
        return None;
    };
    let signature = Signature {
        name,
        kind,
        origin: Origin::Manifest(format!("{}:{line}", reader.source.name)),
        visibility: if is_helper { parse_quote!(pub(crate)) } else { parse_quote!(pub) },
        docs,
        forwarded: Vec::new(),
        feature,
        generic,
        parameters,
        outputs,
        traits,
    };
    Some(Declaration { signature, dtypes, definition })
}

struct Entry<'r, 'a, 'v, 'i> {
    reader: &'r mut Reader<'a>,
    table: &'v DeTable<'i>,
    /// The entry's name.
    span: Span,
    /// Whether all of its keys are known.
    is_complete: bool,
}

impl<'v, 'i> Entry<'_, '_, 'v, 'i> {
    /// Whether an unknown key looks like one that shapes the signature.
    fn may_be_misspelt(&self, known: &[&str]) -> bool {
        let unknown = self.table.keys().map(|key| key.get_ref().as_ref()).filter(|key| !known.contains(key));
        unknown.into_iter().any(|key| !matches!(crate::report::closest(key, known), Some("doc" | "feature")))
    }

    fn kind(&mut self, is_helper: bool) -> Option<(Kind, &'v Value<'i>)> {
        let kinds = if is_helper {
            vec![(Kind::Helper, "body")]
        } else {
            Kind::OPS.map(|kind| (kind, kind.name())).to_vec()
        };
        let table = self.table;
        let mut given: Vec<_> =
            kinds.iter().filter_map(|&(kind, key)| Some((kind, table.get_key_value(key)?))).collect();
        given.sort_by_key(|(_, (key, _))| key.span().start);
        match given[..] {
            [(kind, (_, value))] => return Some((kind, value)),
            [] if !self.is_complete => {}
            [] if is_helper => self.reader.report.at(self.span, "a helper needs a body; add `body = \"..\"`"),
            [] => {
                let kinds = list(&Kind::OPS.map(Kind::name), "or");
                self.reader
                    .report
                    .at(self.span, format!("say what this op computes, with one of the keys {kinds}"));
            }
            [(first, _), (second, (key, _)), ..] => {
                let kinds = list(&[first.name(), second.name()], "or");
                self.reader.fail(key.span(), format!("an op has one kind; keep either {kinds}"));
            }
        }
        None
    }

    fn body(&mut self, value: &Value<'_>) -> Option<Block> {
        let text = self.reader.text(value)?;
        let braces = self.reader.group(&text, Delimiter::Brace)?;
        self.reader.block(braces)
    }

    /// `reduce = { start = "..", .. }`, as the `Reduce { start: .., .. }` that it stands for.
    fn reduction(&mut self, value: &Value<'_>) -> Option<Block> {
        let table = value.get_ref().as_table()?;
        let before = self.reader.report.count();
        self.reader.keys(table.keys(), &REDUCE_KEYS);
        let mut fields = Vec::new();
        for (key, value) in REDUCE_KEYS.into_iter().filter_map(|key| Some((key, table.get(key)?))) {
            let usage = format!("`{key}` is one Rust expression; put statements in `{{ .. }}`");
            let expr = self.reader.text(value).and_then(|text| self.reader.parse(&text, Expr::parse, &usage));
            let key = Ident::new(key, self.span);
            fields.push(quote!(#key: #expr));
        }
        if self.reader.report.count() > before {
            return None;
        }
        let mut braces = Group::new(Delimiter::Brace, quote_spanned!(self.span=> Reduce { #(#fields),* }));
        braces.set_span(self.span);
        self.reader.block(braces)
    }

    fn general(&mut self, value: &Value<'_>, traits: &mut Traits) -> Option<General> {
        let table = self.reader.table(value, "`general = { shape = \"path\", cpu = \"path\" }`")?;
        let before = self.reader.report.count();
        self.reader.keys(table.keys(), &GENERAL_KEYS);
        traits.flags.extend(self.flag(table, Flag::Forwards));
        let [shape, cpu, run, launch] = ["shape", "cpu", "run", "launch"].map(|key| {
            let text = self.reader.text(table.get(key)?)?;
            self.reader.parse(
                &text,
                Path::parse_mod_style,
                "expected the path of a function, as in \"crate::kernels::gather\"",
            )
        });
        let cuda = self.cuda(table, launch).map(Box::new);
        let overwrites = table.get("overwrites").and_then(|value| self.reader.flag(value));
        let (span, overwrites) = (self.reader.source.span(value.span()), overwrites.unwrap_or(false));
        (self.reader.report.count() == before).then_some(General { span, shape, cpu, run, cuda, overwrites })
    }

    /// `unsafe_cuda`, which names one file or several, from the package's root.
    fn cuda(&mut self, table: &DeTable<'_>, launch: Option<Path>) -> Option<Cuda> {
        let Some((key, value)) = table.get_key_value("unsafe_cuda") else {
            validate::lone_launch(&launch?, "[]", &mut self.reader.report);
            return None;
        };
        let files = self
            .reader
            .text_or_texts(value, "kernel.cu")
            .into_iter()
            .map(|file| format!("/{}", file.get_ref()));
        let source = parse_quote! {
            ::core::concat!(#(::core::include_str!(::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), #files)), "\n"),*)
        };
        Some(Cuda { span: self.reader.source.span(key.span()), source, launch })
    }

    /// `name = true`.
    fn flag(&mut self, table: &DeTable<'_>, flag: Flag) -> Option<(Flag, Span)> {
        let (key, value) = table.get_key_value(flag.name())?;
        self.reader.flag(value)?.then(|| (flag, self.reader.source.span(key.span())))
    }

    fn traits(&mut self) -> Traits {
        let table = self.table;
        let flags = Flag::OF_ANY_OP.into_iter().filter_map(|flag| self.flag(table, flag)).collect();
        let reader = &mut *self.reader;
        let device_type = |reader: &mut Reader<'_>, text: Text<'_>| {
            let span = reader.source.span(text.span());
            validate::device_type(text.get_ref(), span, &mut reader.report)
        };
        let devices = table.get_key_value("devices").and_then(|(key, value)| {
            let listed: Vec<_> =
                reader.texts(value, "cpu").into_iter().map(|text| device_type(reader, text)).collect();
            let listed = listed.into_iter().map(|found| Some(found?.0)).collect::<Option<_>>()?;
            Some((reader.source.span(key.span()), listed))
        });
        let prefers = table
            .get("prefer")
            .and_then(|value| reader.text(value))
            .and_then(|text| device_type(reader, text));
        let names = table.get("host_memory").map(|value| reader.texts(value, "indices")).unwrap_or_default();
        let host_memory = names
            .iter()
            .map(|name| ((*name.get_ref()).to_owned(), reader.source.span(name.span())))
            .collect();
        let bindings = table
            .get("onnx")
            .map(|value| reader.text_or_texts(value, "com.example::Name"))
            .unwrap_or_default();
        let onnx = bindings
            .iter()
            .map(|text| ((*text.get_ref()).to_owned(), reader.source.span(text.span())))
            .collect();
        Traits { flags, devices, prefers, host_memory, onnx }
    }

    fn docs(&mut self) -> Vec<Expr> {
        let text = self.table.get("doc").and_then(|value| self.reader.text(value));
        let text = text.map_or("", |text| text.into_inner().trim());
        // A line apiece, so that no character of it can end the comment that it is printed as.
        let lines = text
            .lines()
            .flat_map(|line| line.split('\r'))
            .map(|line| format!(" {line}").trim_end().to_owned());
        lines.map(|line| parse_quote!(#line)).collect()
    }

    fn feature(&mut self) -> Option<String> {
        let text = self.reader.text(self.table.get("feature")?)?;
        let name = text.get_ref();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-+.".contains(c)) {
            self.reader.fail(text.span(), "expected the name of one Cargo feature, as in \"linalg\"");
        }
        Some((*name).to_owned())
    }

    fn dtypes(&mut self) -> Option<DTypeList> {
        let (key, value) = self.table.get_key_value("dtypes")?;
        let texts = self.reader.texts(value, "f32");
        let names = texts
            .iter()
            .map(|text| ((*text.get_ref()).to_owned(), self.reader.source.span(text.span())))
            .collect();
        Some(DTypeList { span: self.reader.source.span(key.span()), names })
    }

    fn ports(&mut self, kind: Kind, forwards: bool) -> (Vec<Parameter>, Vec<Port>) {
        let Self { reader, table, span, .. } = self;
        let ports = Ports { kind, generic: Ident::new("T", *span) };
        let [inputs, attributes, outputs] = [("inputs", "x"), ("attributes", "eps: f32"), ("outputs", "T")]
            .map(|(key, example)| table.get(key).map(|value| reader.texts(value, example)));
        let mut parameters: Vec<_> =
            inputs.iter().flatten().filter_map(|text| ports.input(reader, text)).collect();
        parameters.extend(attributes.iter().flatten().filter_map(|text| Ports::attribute(reader, text)));
        let outputs = match outputs {
            Some(texts) => texts.iter().filter_map(|text| ports.output(reader, text, &parameters)).collect(),
            None if forwards || inputs_of(&parameters).any(|port| port.form == Form::InPlace) => Vec::new(),
            None => vec![ports.plain(*span)],
        };
        (parameters, outputs)
    }

    /// `T`, if the entry lists dtypes or a bound, or has a tensor of that type.
    fn generic(
        &mut self,
        kind: Kind,
        dtypes: Option<&DTypeList>,
        parameters: &[Parameter],
        outputs: &[Port],
    ) -> Option<Generic> {
        let is_generic = |port: &Port| port.dtype == TypeSpec::Generic;
        let has_input = inputs_of(parameters).any(is_generic);
        let bound = if let Some(list) = dtypes {
            let all: Vec<_> = list.names.iter().flat_map(|(name, _)| validate::dtypes_named(name)).collect();
            Bound::tightest(&all)
        } else if let Some(value) = self.table.get("bound").filter(|_| kind == Kind::Helper) {
            let text = self.reader.text(value)?;
            let name = self.reader.parse(
                &text,
                Ident::parse,
                "expected `Float`, `Integer`, `Number` or `Element`",
            )?;
            self.reader.report.ok(syntax::bound(&name))?
        } else if !has_input && !outputs.iter().any(is_generic) {
            return None;
        } else if !has_input
            && kind != Kind::Helper
            && !self.table.contains_key("outputs")
            && !parameters.is_empty()
        {
            if self.is_complete {
                self.reader.report.at(
                    self.span,
                    "no input has dtype `T`, so the output needs one; add `outputs = [\"f32\"]`",
                );
            }
            return None;
        } else {
            Bound::Float
        };
        Some(Generic { name: Ident::new("T", dtypes.map_or(self.span, |list| list.span)), bound })
    }
}

/// Whether a `general` table has no `shape`, and no key that could stand for one.
fn lacks_shape(general: &Value<'_>) -> bool {
    let is_another = |key: &str| GENERAL_KEYS.contains(&key) && !["shape", "forwards"].contains(&key);
    general.get_ref().as_table().is_some_and(|table| table.keys().all(|key| is_another(key.get_ref())))
}

fn inputs_of(parameters: &[Parameter]) -> impl Iterator<Item = &Port> {
    parameters.iter().filter_map(|parameter| match &parameter.role {
        Role::Input(port) => Some(port),
        Role::Attribute(_) => None,
    })
}
