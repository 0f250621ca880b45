//! What a failed attribute leaves, so that its errors are the only ones and editors keep working.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Ident, Visibility};

use super::types::tuple;

/// As much of an op or a helper as can be read from any function.
pub(crate) struct Stub {
    pub name: Ident,
    pub visibility: Visibility,
    pub parameters: usize,
    /// Whether the typed function also takes axes.
    pub is_reduce: bool,
    pub outputs: usize,
    pub is_helper: bool,
}

impl Stub {
    pub fn emit(&self, errors: &[syn::Error]) -> TokenStream {
        let Self { name, visibility, .. } = self;
        let mut errors = errors.iter().map(syn::Error::to_compile_error);
        // An error in the place of a type is a type that fits everything, and silences what follows from it.
        let first =
            errors.next().unwrap_or_else(|| quote!(::core::compile_error!("this declaration is not valid")));
        let any = |count: usize| (0..count).map(|_| quote!(_: impl ::core::marker::Sized));
        let failed: Vec<_> = (0..self.parameters).map(|_| quote!(_: Failed)).collect();
        let typed = any(self.parameters + usize::from(self.is_reduce));
        let result = if self.is_helper {
            quote!(<#name as ::core::ops::Deref>::Target)
        } else {
            let outputs = tuple((0..self.outputs).map(|_| quote!(::opsmith::Tensor)));
            quote!(::opsmith::Result<#outputs>)
        };
        let hidden = super::hidden_type(visibility, name);
        let rest = super::private(quote! {
            type Failed = #first;
            #(#errors)*

            impl ::core::ops::Deref for #name {
                type Target = Failed;
                fn deref(&self) -> &Failed { loop {} }
            }

            impl #name {
                pub fn body(#(#failed),*) -> Failed { loop {} }
                pub fn eval<T>(#(#failed),*) -> Failed { loop {} }
                pub fn trace<T>() -> Failed { loop {} }
                pub fn def() -> &'static __rt::OpDef { loop {} }
                pub fn run_kernel<T, L, C, F>(_: F, _: Failed, _: Failed) -> Failed { loop {} }
            }
        });
        quote! {
            #[allow(dead_code, missing_docs)]
            #visibility fn #name(#(#typed),*) -> #result { loop {} }
            #hidden
            #rest
        }
    }
}
