//! The attribute front end: reads `#[op]`, `#[helper]`, `#[kernel]` and `#[pass]` into the model.

mod arguments;
mod function;
mod kernel;
mod pass;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::spanned::Spanned;

use self::arguments::Arguments;
use self::function::Function;
pub use self::kernel::kernel;
pub use self::pass::pass;
use crate::model::{Cuda, Declaration, Definition, Flag, General, Kind, Signature, Traits};
use crate::report::{Report, closest, list};
use crate::{emit, nesting, validate};

/// Expands `#[op(arguments)] item`.
pub fn op(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, false, |arguments, function, report| {
        let keys = ["dtypes", "shape", "cpu", "unsafe_cuda", "launch", "overwrites", "run", "forwards"];
        let keys =
            [&Kind::OPS.map(Kind::name)[..], &keys, &Traits::KEYS, &Flag::OF_ANY_OP.map(Flag::name)].concat();
        declare_op(Arguments::parse(arguments, &keys, report)?, function, report)
    })
}

/// Expands `#[helper] item`.
pub fn helper(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, true, |arguments, function, report| {
        if !arguments.is_empty() {
            report.on(arguments, "`#[helper]` takes no arguments; remove them");
        }
        let signature = function.signature(Kind::Helper, report);
        let definition = Definition::Body(function.into_body(Kind::Helper, report)?);
        Some(Declaration { signature: signature?, dtypes: None, definition })
    })
}

/// Expands `device!("gpu:1")`.
pub fn device(input: TokenStream) -> TokenStream {
    let mut report = Report::default();
    let Ok(text) = syn::parse2::<syn::LitStr>(input) else {
        return quote!(::core::compile_error!(
            "expected a device name in quotes, as in `device!(\"gpu:1\")`"
        ));
    };
    if validate::device(&text.value(), text.span(), &mut report).is_none() {
        let errors = beside_errors(quote!(::opsmith::DeviceSpec::default()), report);
        return quote!({ #errors });
    }
    quote!(#text.parse::<::opsmith::DeviceSpec>().expect("the name was checked when it was compiled"))
}

fn expand(
    arguments: TokenStream,
    item: TokenStream,
    is_helper: bool,
    declare: impl FnOnce(TokenStream, Function, &mut Report) -> Option<Declaration>,
) -> TokenStream {
    let mut report = Report::default();
    // rustc has parsed the item, so if it is too deep only its body need be left out.
    let is_shallow = report.ok(nesting::check(&arguments).and_then(|()| nesting::check(&item))).is_some();
    let item = if is_shallow { item } else { without_body(item) };
    let Some(function) = nesting::check(&item).and_then(|()| syn::parse2::<Function>(item.clone())).ok()
    else {
        let attribute = if is_helper { "helper" } else { "op" };
        if is_shallow {
            report.at(Span::call_site(), format!("`#[{attribute}]` goes on a function"));
        }
        return beside_errors(item, report);
    };
    let mut stub = function.guess(if is_helper { Kind::Helper } else { likely_kind(&arguments) });
    let forwards = arguments.clone().into_iter().find(|word| word.to_string() == Flag::Forwards.name());
    stub.traits.flags.extend(forwards.map(|word| (Flag::Forwards, word.span())));
    let declaration = if is_shallow { declare(arguments, function, &mut report) } else { None };
    let op = declaration.and_then(|declaration| validate::op(declaration, &mut report));
    match op {
        Some(op) if report.count() == 0 => emit::op(&op),
        _ => beside_errors(emit::stub(&stub), report),
    }
}

/// The kind that arguments with mistakes in them most likely mean.
fn likely_kind(arguments: &TokenStream) -> Kind {
    let names = Kind::OPS.map(Kind::name);
    let name = arguments.clone().into_iter().find_map(|token| match token {
        TokenTree::Ident(word) => closest(&word.to_string(), &names),
        _ => None,
    });
    Kind::OPS.into_iter().find(|kind| Some(kind.name()) == name).unwrap_or(Kind::Elementwise)
}

fn without_body(item: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = item.into_iter().collect();
    tokens.pop();
    quote!(#(#tokens)* {})
}

fn beside_errors(item: TokenStream, report: Report) -> TokenStream {
    let errors = report.into_errors().into_iter().map(syn::Error::into_compile_error);
    quote!(#(#errors)* #item)
}

fn declare_op(mut arguments: Arguments, function: Function, report: &mut Report) -> Option<Declaration> {
    let given = |kind: Kind| Some((kind, arguments.flag(kind.name(), report)?));
    let kind = match Kind::OPS.into_iter().filter_map(given).collect::<Vec<_>>()[..] {
        [(kind, _)] => kind,
        [] => {
            let kinds = list(&Kind::OPS.map(Kind::name), "or");
            report.at(Span::call_site(), format!("say which kind of op this is: {kinds}"));
            return None;
        }
        [(first, _), (second, span), ..] => {
            let kinds = list(&[first.name(), second.name()], "or");
            report.at(span, format!("an op has one kind; keep either {kinds}"));
            return None;
        }
    };
    let before = report.count();
    let dtypes = arguments.dtypes(report);
    let (signature, mut traits) = (function.signature(kind, report), arguments.traits(report));
    let definition = if kind == Kind::General {
        if let Some(body) = &function.body {
            let message = "a general op has no body; end it with `;` and name a kernel with `cpu = path`";
            report.at(body.brace_token.span.open(), message);
        }
        let [shape, cpu, run, launch] =
            ["shape", "cpu", "run", "launch"].map(|key| arguments.path(key, report));
        if let Some(launch) = launch.as_ref().filter(|_| !arguments.has("unsafe_cuda")) {
            validate::lone_launch(launch, "\"\"", report);
        }
        let cuda = arguments
            .value("unsafe_cuda", report)
            .map(|source| Box::new(Cuda { span: source.span(), source, launch }));
        let overwrites = arguments.flag("overwrites", report).is_some();
        traits.flags.extend(arguments.flag("forwards", report).map(|span| (Flag::Forwards, span)));
        Definition::General(General { span: Span::call_site(), shape, cpu, run, cuda, overwrites })
    } else {
        for key in arguments.remaining() {
            let message = format!("`{key}` is for general ops; remove it from {}", kind.phrase());
            report.at(key.span(), message);
        }
        Definition::Body(function.into_body(kind, report)?)
    };
    let signature = signature.filter(|_| report.count() == before)?;
    Some(Declaration { signature: Signature { traits, ..signature }, dtypes, definition })
}
