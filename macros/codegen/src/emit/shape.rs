//! The shim that calls a general op's shape function.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::code::within_macro;
use super::kernel::{Expected, expected_attributes, unshadowed};
use super::types::index;
use crate::model::{Form, Signature};

/// Defines `__shape`.
pub(super) fn shim(signature: &Signature, path: &syn::Path) -> TokenStream {
    let inputs = signature.inputs().enumerate().filter(|(_, (_, port))| !port.is_resource()).map(
        |(position, (name, port))| {
            let position = index(position);
            let (shown, ty, value) = match port.form {
                Form::Optional => (
                    "Option<&[usize]>",
                    quote!(::core::option::Option<&'a [usize]>),
                    quote!(call.optional(#position)),
                ),
                Form::Variadic => {
                    ("&[&[usize]]", quote!(&'a [&'a [usize]]), quote!(&call.variadic(#position)))
                }
                _ => ("&[usize]", quote!(&'a [usize]), quote!(call.input(#position))),
            };
            Expected { shown: format!("{name}: {shown}"), ty, value }
        },
    );
    let expected: Vec<_> = inputs.chain(expected_attributes(signature)).collect();
    let shown: Vec<_> = expected.iter().map(|parameter| parameter.shown.as_str()).collect();
    let result = match signature.outputs.iter().filter(|port| !port.is_resource()).count() {
        0 => "()".to_owned(),
        1 => "Vec<usize>".to_owned(),
        count => format!("({})", vec!["Vec<usize>"; count].join(", ")),
    };
    let message = format!("this shape function does not match the op `{}`", signature.name);
    let note = format!("write it as `fn({}) -> Result<{result}>`", shown.join(", "));

    let names: Vec<_> = (0..expected.len()).map(|position| format_ident!("p{position}")).collect();
    let types: Vec<_> = expected.iter().map(|parameter| &parameter.ty).collect();
    let (function, values) = (unshadowed(path), expected.iter().map(|parameter| &parameter.value));
    let call = quote_spanned!(within_macro(path.span())=> GivesShapes::shapes(#function, #(#values),*));
    // With one impl, rustc would explain a mismatch in its own words, and drop the note.
    let forms = [(true, quote!(__rt::Result<S>), quote!(?)), (false, quote!(S), quote!())];
    let impls = forms.map(|(can_fail, result, unwrap)| {
        quote! {
            #[diagnostic::do_not_recommend]
            impl<'a, F, S> GivesShapes<'a, #can_fail> for F
            where
                F: ::core::ops::FnOnce(#(#types),*) -> #result,
                S: __rt::IntoShapes,
            {
                #[inline]
                fn shapes(self, #(#names: #types),*) -> __rt::Result<__rt::Shapes> {
                    ::core::result::Result::Ok(self(#(#names),*) #unwrap.into_shapes())
                }
            }
        }
    });
    quote! {
        #[diagnostic::on_unimplemented(message = #message, label = "its signature differs", note = #note)]
        trait GivesShapes<'a, const CAN_FAIL: bool> {
            fn shapes(self, #(#names: #types),*) -> __rt::Result<__rt::Shapes>;
        }

        #(#impls)*

        fn __shape(call: &__rt::ShapeCall<'_>) -> __rt::Result<__rt::Shapes> {
            #call
        }
    }
}
