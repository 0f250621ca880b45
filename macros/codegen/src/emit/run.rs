//! The shim that calls a general op's `run` function, which works on whole tensors.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::code::within_macro;
use super::kernel::{expected_attributes, unshadowed};
use super::types::{index, tuple};
use crate::model::{Form, Signature, TypeSpec};

/// Defines `__run`. The function becomes a pointer, so that a mismatch shows both signatures.
pub(super) fn shim(signature: &Signature, path: &syn::Path) -> TokenStream {
    let inputs = signature.inputs().enumerate().map(|(position, (_, port))| {
        let position = index(position);
        match (&port.dtype, port.form) {
            (TypeSpec::Resource(state), _) => (quote!(&'a mut #state), quote!(__states.take(#position)?)),
            (_, Form::Optional) => {
                (quote!(::core::option::Option<&'a __rt::Tensor>), quote!(call.input(#position).first()))
            }
            (_, Form::Variadic) => (quote!(&'a [__rt::Tensor]), quote!(call.input(#position))),
            _ => (quote!(&'a __rt::Tensor), quote!(&call.input(#position)[0])),
        }
    });
    let attributes = expected_attributes(signature).map(|attribute| (attribute.ty, attribute.value));
    let (types, values): (Vec<_>, Vec<_>) = inputs.chain(attributes).unzip();
    let names = signature.output_names();
    let (outputs, results): (Vec<_>, Vec<_>) = (signature.outputs.iter().zip(&names))
        .map(|(port, name)| match &port.dtype {
            TypeSpec::Resource(state) => (quote!(#state), quote!(call.hold(#name))),
            _ => (quote!(__rt::Tensor), quote!(#name)),
        })
        .unzip();
    let (function, outputs, names) = (unshadowed(path), tuple(outputs), tuple(names));
    let pointer = quote_spanned! {within_macro(path.span())=>
        const __RUN: for<'a> fn(#(#types),*) -> __rt::Result<#outputs> = #function;
    };
    quote! {
        #pointer

        fn __run(call: &__rt::TensorCall<'_>, __states: &mut __rt::States<'_>) -> __rt::Result<__rt::Results> {
            let #names = __RUN(#(#values),*)?;
            ::core::result::Result::Ok(::core::iter::FromIterator::<__rt::Tensor>::from_iter([#(#results),*]))
        }
    }
}
