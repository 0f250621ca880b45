//! A pass's entry in the registry.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit};

use super::table::source;
use super::types;
use crate::pass::{Item, Pass, PassOption, Stage};
use crate::syntax::{bare, source_text};

pub(crate) fn pass(pass: &Pass) -> TokenStream {
    let Pass { function, name, phase, .. } = pass;
    let (doc, source, alias) = (doc(&pass.docs), source(function), optional(pass.alias.as_ref()));
    let stage = match pass.stage {
        Stage::Function => quote!(Function),
        Stage::PrePlacement => quote!(PrePlacement),
        Stage::PostPlacement => quote!(PostPlacement),
        Stage::PostRewrite => quote!(PostRewrite),
        Stage::PostPartition => quote!(PostPartition),
        Stage::Manual => quote!(Manual),
    };
    let run = if pass.stage == Stage::PostPartition { quote!(Pieces) } else { quote!(Graph) };
    let (options, values) = (pass.options.iter().map(option), pass.options.iter().map(value));
    // A wrong result type is then reported where it is written.
    let mut callee = function.clone();
    if let syn::ReturnType::Type(_, ty) = &pass.output {
        callee.set_span(function.span().located_at(ty.span()));
    }
    let arguments = quote!(__cx, #(#values),*);
    let call = quote_spanned!(callee.span()=> #callee(#arguments));
    private(quote! {
        #[::opsmith::graph::__private::linkme::distributed_slice(::opsmith::graph::__private::PASSES)]
        #[linkme(crate = ::opsmith::graph::__private::linkme)]
        static __PASS: __rt::Pass = __rt::Pass {
            name: #name,
            alias: #alias,
            doc: #doc,
            source: #source,
            stage: __rt::Stage::#stage,
            phase: #phase,
            options: &[#(#options),*],
            run: __rt::Run::#run(|__cx, __options| #call),
        };
    })
}

/// Puts `items` in a scope of their own, where `__rt` is the graph crate.
pub(super) fn private(items: TokenStream) -> TokenStream {
    quote! {
        #[allow(unused, unreachable_pub, nonstandard_style, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use ::opsmith::graph::__private as __rt;
            #items
        };
    }
}

pub(super) fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}

/// A piece of the documentation can be a macro, such as `include_str!`.
fn doc(docs: &[Expr]) -> TokenStream {
    let lines = docs.iter().map(|doc| match bare(doc) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            let text = text.value();
            let line = text.strip_prefix(' ').unwrap_or(&text);
            quote!(#line)
        }
        other => quote!(#other),
    });
    quote!(::core::concat!(#(#lines, "\n"),*).trim_ascii_end())
}

fn rust_type(option: &PassOption) -> TokenStream {
    let item = match option.ty.item {
        Item::Plain(plain) => types::attribute(plain),
        Item::Text => quote!(::std::string::String),
        Item::Device => quote!(__rt::DeviceSpec),
    };
    if option.ty.is_list { quote!(::std::vec::Vec<#item>) } else { item }
}

fn option(option: &PassOption) -> TokenStream {
    let (name, doc, type_name, ty) = (option.name(), doc(&option.docs), option.ty.name(), rust_type(option));
    let default = optional(option.default.as_ref().map(source_text));
    quote! {
        __rt::PassOption { name: #name, doc: #doc, type_name: #type_name, default: #default, check: __rt::check::<#ty> }
    }
}

/// What the pass is given for an option.
fn value(option: &PassOption) -> TokenStream {
    let item = |value: &Expr| match option.ty.item {
        Item::Plain(_) => quote!(#value),
        Item::Text => quote!(<::std::string::String as ::core::convert::From<&str>>::from(#value)),
        Item::Device => quote!(#value.parse::<__rt::DeviceSpec>()?),
    };
    let (name, ty) = (option.name(), rust_type(option));
    let default = option.default.as_ref().map(|default| match bare(default) {
        Expr::Array(list) => {
            let items = list.elems.iter().map(item);
            quote!(::std::vec![#(#items),*])
        }
        _ => item(default),
    });
    let default = optional(default);
    quote!(__options.get::<#ty>(#name, #default)?)
}
