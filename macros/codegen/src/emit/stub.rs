//! What a failed attribute leaves, so that its errors are the only ones and editors keep working.

use proc_macro2::TokenStream;
use quote::quote;

use super::types::tuple;
use super::{elementwise, function, hidden_type, private, reduce, rowwise};
use crate::model::{Kind, Role, Signature};
use crate::syntax::is_primitive;

/// The functions of an op, with no code. The signature need not be valid.
pub(crate) fn stub(signature: &Signature) -> TokenStream {
    let function = match signature.kind {
        Kind::Helper => function::helper(signature).header,
        _ => function::typed(signature).header,
    };
    if is_primitive(&signature.name) {
        return quote!(#[allow(unused_variables)] #function { loop {} });
    }
    let mut methods = match signature.kind {
        Kind::Elementwise | Kind::Helper => vec![body(signature), elementwise::eval(signature).header],
        Kind::Rowwise => vec![rowwise::eval(signature).header],
        Kind::Reduce => reduce::eval(signature).map(|eval| eval.header).into_iter().collect(),
        Kind::General => Vec::new(),
    };
    let generics = signature.generics();
    methods.extend([
        function::run_into(signature).header,
        quote!(pub fn trace #generics() -> __rt::Program),
        quote!(pub fn def() -> &'static __rt::OpDef),
        quote!(pub fn run_kernel<T, L, C, F>(_: F, _: F, _: C, _: &mut __rt::Call<'_>) -> __rt::Result<()>),
    ]);
    let (owner, hidden) = (signature.owner(), hidden_type(signature));
    let rest =
        private(quote!(impl #owner { pub const NAMES_LIMITS: bool = false; #(#methods { loop {} })* }));
    quote! {
        #[allow(unused_variables)]
        #function { loop {} }
        #hidden
        #rest
    }
}

fn body(signature: &Signature) -> TokenStream {
    let (domain, bounded) = (signature.type_parameter("D"), signature.bounded());
    let parameters = signature.parameters.iter().map(|parameter| match &parameter.role {
        Role::Input(port) => signature.element(&port.dtype),
        Role::Attribute(attribute) => signature.element(&signature.held_as(attribute)),
    });
    let outputs = signature.outputs.iter().map(|port| signature.element(&port.dtype));
    let outputs = tuple(outputs.map(|element| quote!(__rt::Value<#domain, #element>)));
    quote!(pub fn body<#domain: __rt::Domain, #bounded>(#(_: __rt::Value<#domain, #parameters>),*) -> #outputs)
}
