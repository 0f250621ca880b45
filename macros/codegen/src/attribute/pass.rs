//! Reads `#[pass(..)]` and the function under it.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, FnArg, GenericParam, ItemFn, Meta, Pat, PatType, ReturnType, Type};

use super::arguments::Arguments;
use super::{beside_errors, function, without_body};
use crate::pass::{Pass, PassOption, Stage};
use crate::report::{Report, list, unknown};
use crate::syntax::bare_type;
use crate::{emit, nesting, validate};

/// Expands `#[pass(arguments)] item`.
pub fn pass(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut report = Report::default();
    // The body is the user's own Rust, of any size, and only the signature is needed.
    let (header, body) = (without_body(item.clone()), item.clone().into_iter().last());
    if report.ok(nesting::check(&arguments).and_then(|()| nesting::check(&header))).is_none() {
        return beside_errors(item, report);
    }
    let (Ok(mut function), Some(TokenTree::Group(body))) = (syn::parse2::<ItemFn>(header), body) else {
        report.at(Span::call_site(), "`#[pass]` goes on a function with a body");
        return beside_errors(item, report);
    };
    let pass = declare(arguments, &mut function, &mut report);
    let ItemFn { attrs, vis, sig, .. } = function;
    let item = quote!(#(#attrs)* #vis #sig #body);
    match pass {
        Some(pass) if report.count() == 0 => {
            let registration = emit::pass(&pass);
            quote!(#item #registration)
        }
        _ => beside_errors(quote!(#[allow(dead_code)] #item), report),
    }
}

/// Takes from the function's parameters the attributes that rustc does not know.
fn declare(arguments: TokenStream, item: &mut ItemFn, report: &mut Report) -> Option<Pass> {
    let sig = &mut item.sig;
    let mut options = Vec::new();
    for (index, parameter) in sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(parameter) = parameter else { continue };
        let is_ours =
            |attribute: &mut Attribute| ["option", "doc"].iter().any(|own| attribute.path().is_ident(own));
        let attributes: Vec<_> = parameter.attrs.extract_if(.., is_ours).collect();
        if index > 0 {
            options.extend(option(parameter, &attributes, report));
        } else if let Some(attribute) =
            attributes.iter().find(|attribute| attribute.path().is_ident("option"))
        {
            report.on(attribute, "the first parameter is the context; put options after it");
        }
    }
    function::refuse_qualifiers(sig, "a pass", report);
    for parameter in sig.generics.params.iter().filter(|own| !matches!(own, GenericParam::Lifetime(_))) {
        report.on(parameter, "a pass cannot be generic; remove this parameter");
    }
    if matches!(sig.output, ReturnType::Default) {
        report.at(sig.ident.span(), "a pass says whether it changed anything; add `-> Result<Changed>`");
    }
    let docs = docs(&item.attrs);
    if docs.is_empty() {
        report.at(sig.ident.span(), "a pass needs a description; add a doc comment");
    }

    let mut arguments = Arguments::parse(arguments, &["name", "stage", "phase", "alias"], report)?;
    if !arguments.has("name") {
        let example = sig.ident.unraw().to_string().replace('_', "-");
        report.at(Span::call_site(), format!("say what pipelines call this pass; add `name = {example:?}`"));
    }
    let [name, alias] = ["name", "alias"].map(|key| arguments.text(key, "my-pass", report));
    let phase_span = arguments.remaining().find(|key| *key == "phase").map(|key| key.span());
    let (phase, stage) = (arguments.integer("phase", report), stage(&mut arguments, report)?);
    check_context(sig, stage, report);
    if let (Some(span), Stage::Function | Stage::Manual) = (phase_span, stage) {
        report.at(span, format!("the stage `{}` has no phases; remove `phase`", stage.name()));
    }
    let pass = Pass {
        function: sig.ident.clone(),
        output: sig.output.clone(),
        name: name?,
        alias,
        docs,
        stage,
        phase: phase.unwrap_or(0),
        options,
    };
    validate::pass(&pass, report);
    Some(pass)
}

fn docs(attributes: &[Attribute]) -> Vec<Expr> {
    let text = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(pair.value.clone()),
        _ => None,
    };
    attributes.iter().filter_map(text).collect()
}

fn stage(arguments: &mut Arguments, report: &mut Report) -> Option<Stage> {
    let names = Stage::ALL.map(Stage::name);
    if !arguments.has("stage") {
        report.at(
            Span::call_site(),
            format!("say when this pass runs; add `stage = ..` with {}", list(&names, "or")),
        );
    }
    let path = arguments.path("stage", report)?;
    let name = quote!(#path).to_string();
    let stage = Stage::ALL.into_iter().find(|stage| stage.name() == name);
    if stage.is_none() {
        report.on(path, unknown("stage", &name, &names));
    }
    stage
}

/// A type that is neither context may be an alias, so that is left to rustc.
fn check_context(sig: &syn::Signature, stage: Stage, report: &mut Report) {
    let message =
        format!("a pass of the stage `{}` takes `cx: &mut {}` first", stage.name(), stage.context());
    let Some(first) = sig.inputs.first() else { return report.at(sig.ident.span(), message) };
    let FnArg::Typed(parameter) = first else { return report.on(first, message) };
    let is_other = |ty: &Type| {
        let Type::Path(path) = bare_type(ty) else { return true };
        let name = path.path.segments.last().map(|last| &last.ident);
        name.is_none_or(|name| {
            name != stage.context() && Stage::ALL.iter().any(|other| name == other.context())
        })
    };
    if !matches!(bare_type(&parameter.ty), Type::Reference(to) if to.mutability.is_some() && !is_other(&to.elem))
    {
        report.on(&parameter.ty, message);
    }
}

fn option(parameter: &PatType, attributes: &[Attribute], report: &mut Report) -> Option<PassOption> {
    let Pat::Ident(pattern) = &*parameter.pat else {
        report.on(&parameter.pat, "an option needs a name; write one here");
        return None;
    };
    let mut marks = attributes.iter().filter(|attribute| attribute.path().is_ident("option"));
    let Some(mark) = marks.next() else {
        report
            .on(&pattern.ident, "a parameter after the context is an option; add `#[option(default = ..)]`");
        return None;
    };
    marks.for_each(|again| report.on(again, "`#[option]` is given twice; remove one"));
    let default = match &mark.meta {
        Meta::Path(_) => None,
        Meta::List(list) => {
            Arguments::parse(list.tokens.clone(), &["default"], report)?.value("default", report)
        }
        Meta::NameValue(_) => {
            report.on(mark, "expected `#[option(default = ..)]`");
            return None;
        }
    };
    let ty = validate::option_type(&parameter.ty, report)?;
    Some(PassOption { parameter: pattern.ident.clone(), docs: docs(attributes), ty, default })
}
