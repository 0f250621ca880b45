//! The function that users call.

use proc_macro2::TokenStream;
use quote::quote;

use super::Function;
use super::types::{self, tuple};
use crate::model::{Flag, Form, Kind, Origin, Signature, TypeSpec};

/// The parameters before the outputs, and each input as an `Argument`. `updated` is the type of an in-place input.
fn parameters(signature: &Signature, updated: &TokenStream) -> (Vec<TokenStream>, Vec<TokenStream>) {
    let (mut parameters, arguments): (Vec<_>, Vec<_>) = signature
        .inputs()
        .map(|(name, port)| {
            let (ty, constructor) = match port.form {
                _ if let TypeSpec::Resource(state) = &port.dtype => {
                    (quote!(&::opsmith::Resource<#state>), quote!(one))
                }
                Form::Optional => (quote!(impl ::opsmith::OptionalOperand), quote!(optional)),
                Form::Variadic => (quote!(&[impl ::opsmith::AsOperand]), quote!(many)),
                Form::InPlace => (updated.clone(), quote!(in_place)),
                Form::One | Form::Row => (quote!(impl ::opsmith::Operand), quote!(one)),
            };
            (quote!(#name: #ty), quote!(__rt::Argument::#constructor(#name)))
        })
        .unzip();
    if signature.kind == Kind::Reduce {
        parameters.push(quote!(axes: impl ::opsmith::Axes));
    }
    parameters.extend(signature.attribute_parameters());
    (parameters, arguments)
}

pub(super) fn typed(signature: &Signature) -> Function {
    let (owner, kind) = (signature.owner(), signature.kind);
    let (parameters, mut arguments) = parameters(signature, &quote!(&mut ::opsmith::Tensor));
    if kind != Kind::General {
        arguments = signature.inputs().map(|(name, _)| quote!(__rt::Operand::into_arg(#name))).collect();
    }
    let (attributes, names) = (signature.attribute_values(), signature.result_names());
    let (types, results): (Vec<_>, Vec<_>) = (names.iter().zip(&signature.outputs))
        .map(|(name, port)| match &port.dtype {
            TypeSpec::Resource(state) => {
                (quote!(::opsmith::Resource<#state>), quote!(__rt::Resource::unchecked(#name)))
            }
            _ => (quote!(::opsmith::Tensor), quote!(#name)),
        })
        .unzip();
    let mut outputs = tuple(types);
    let call = if signature.traits.has(Flag::Forwards) {
        if signature.inputs().any(|(_, port)| port.form == Form::Variadic) {
            outputs = quote!(::std::vec::Vec<::opsmith::Tensor>);
            quote!(__rt::forward(#owner::def(), #(#arguments),*))
        } else {
            outputs = quote!(::opsmith::Tensor);
            quote!(__rt::forward_one(#owner::def(), #(#arguments),*))
        }
    } else if kind == Kind::Reduce {
        quote!(__rt::reduce(#owner::def(), #(#arguments,)* __rt::Axes::into_axes(axes), #attributes))
    } else if kind != Kind::General && names.is_empty() {
        let names = signature.parameters.iter().map(|parameter| &parameter.name);
        quote!(#owner::run_into(#(#names),*))
    } else {
        let (entry, result) = (quote::format_ident!("{}", kind.name()), tuple(results));
        quote! {
            let [#(#names),*] = __rt::#entry(#owner::def(), [#(#arguments),*], #attributes)?;
            ::core::result::Result::Ok(#result)
        }
    };
    let header = header(signature, &reference(signature));
    Function {
        header: quote!(#header(#(#parameters),*) -> ::opsmith::Result<#outputs>),
        block: quote!(#[allow(unused_imports)] use ::opsmith::__private as __rt; #call),
    }
}

/// The typed function, with the caller's buffers as its outputs.
pub(super) fn run_into(signature: &Signature) -> Function {
    let (parameters, arguments) = parameters(signature, &quote!(impl __rt::Destination));
    let (attributes, names) = (signature.attribute_values(), signature.result_names());
    let axes = if signature.kind == Kind::Reduce { quote!(axes) } else { quote!(..) };
    Function {
        header: quote! {
            /// Calls the op, and writes each output to the caller's buffer.
            pub fn run_into(#(#parameters,)* #(#names: impl __rt::Destination),*) -> __rt::Result<()>
        },
        block: quote! {
            __rt::run_into(
                Self::def(),
                [#(#arguments),*],
                __rt::Axes::into_axes(#axes),
                #attributes,
                [#(__rt::Destination::into_target(#names)),*],
            )
        },
    }
}

/// Outside a body, a helper is a function of plain numbers.
pub(super) fn helper(signature: &Signature) -> Function {
    let (owner, header, rest) = (signature.owner(), header(signature, &[]), on_numbers(signature));
    let generic = signature.generic.iter().map(|generic| &generic.name);
    let arguments = signature.parameters.iter().map(|parameter| &parameter.name);
    Function { header: quote!(#header #rest), block: quote!(#owner::eval #(::<#generic>)* (#(#arguments),*)) }
}

/// `<T: Float>(x: T, slope: f32) -> T`.
pub(super) fn on_numbers(signature: &Signature) -> TokenStream {
    let generics = signature.generics();
    let parameters = signature.parameters.iter().map(|parameter| {
        let (name, ty) = (&parameter.name, types::plain(signature, parameter));
        quote!(#name: #ty)
    });
    let outputs = tuple(signature.outputs.iter().map(|port| signature.element(&port.dtype)));
    quote!(#generics(#(#parameters),*) -> #outputs)
}

/// Everything up to the function's name.
fn header(signature: &Signature, reference: &[String]) -> TokenStream {
    let Signature { name, visibility, docs, forwarded, .. } = signature;
    // With no summary of the user's, the reference is the first paragraph.
    let reference = reference.iter().skip(usize::from(docs.is_empty()));
    quote! {
        #(#[doc = #docs])*
        #(#[doc = #reference])*
        #[inline]
        // An op may be used only by other bodies, or only by name.
        #[allow(dead_code, unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery)]
        #(#forwarded)*
        #visibility fn #name
    }
}

/// The lines of documentation that follow the user's.
fn reference(signature: &Signature) -> Vec<String> {
    let mut lines = vec![""];
    lines.push(match signature.kind {
        Kind::Elementwise if signature.result_names().is_empty() => {
            " An elementwise op: its other inputs broadcast to the shape of those that it updates."
        }
        Kind::Elementwise => {
            " An elementwise op: its inputs broadcast, and one passed by value may become an output."
        }
        Kind::Rowwise => " A rowwise op: it works along the last axis, and the other axes broadcast.",
        Kind::Reduce => " A reduce op: it combines the elements along `axes`.",
        Kind::General | Kind::Helper => " A general op.",
    });
    let mut lines: Vec<_> = lines.into_iter().map(str::to_owned).collect();
    if let Origin::Manifest(source) = &signature.origin {
        lines.push(format!(" Declared at `{source}`."));
    }
    if let Some(feature) = &signature.feature {
        lines.push(format!(" It needs the `{feature}` feature."));
    }
    let errors = " If the shapes or dtypes do not fit the op, or an output cannot be allocated.";
    lines.extend(["", " # Errors", "", errors].map(str::to_owned));
    lines
}
