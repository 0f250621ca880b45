//! An elementwise op or a helper: one generic `body`, and the ways to run it.

use proc_macro2::TokenStream;
use quote::quote;

use super::code::Code;
use super::types::{self, index, tuple};
use super::{Function, Parts};
use crate::body::Graph;
use crate::model::{AttributeType, Kind, Role, Signature};

pub(super) fn parts(signature: &Signature, graph: &Graph) -> Parts {
    let (body, eval) = (body(signature, graph), eval(signature));
    let items = (signature.kind != Kind::Helper).then(|| run(signature, graph));
    Parts { methods: quote!(#body #eval), items: items.unwrap_or_default() }
}

fn body(signature: &Signature, graph: &Graph) -> TokenStream {
    let (domain, bounded) = (signature.type_parameter("D"), signature.bounded());
    let code = Code::new(signature, graph, quote!(#domain));
    let parameters = (0..signature.parameters.len()).map(|id| {
        let (name, ty) = (&code.names[id], code.value_type(id));
        quote!(#name: #ty)
    });
    let outputs = tuple(signature.outputs.iter().map(|port| {
        let element = signature.element(&port.dtype);
        quote!(__rt::Value<#domain, #element>)
    }));
    let block = code.block(&graph.outputs, |_| false);
    quote! {
        /// The formula, for SIMD lanes, plain numbers and traces alike. Other bodies call this.
        #[inline(always)]
        pub fn body<#domain: __rt::Domain, #bounded>(#(#parameters),*) -> #outputs {
            #block
        }
    }
}

/// `Self::body`, in `domain`.
fn body_path(signature: &Signature, domain: &TokenStream) -> TokenStream {
    let generic = signature.generic.iter().map(|generic| &generic.name);
    quote!(Self::body::<#domain #(, #generic)*>)
}

pub(super) fn eval(signature: &Signature) -> Function {
    let header = super::function::on_numbers(signature);
    let arguments = signature.parameters.iter().map(|parameter| {
        let name = &parameter.name;
        let Role::Attribute(attribute) = &parameter.role else { return quote!(__rt::constant(#name)) };
        match attribute.ty {
            AttributeType::Usize => quote!(__rt::constant(#name as u64)),
            AttributeType::Isize => quote!(__rt::constant(#name as i64)),
            AttributeType::Scalar(dtype) if dtype.is_float() && signature.is_float() => {
                quote!(__rt::constant(#name).cast())
            }
            _ => quote!(__rt::constant(#name)),
        }
    });
    let (body, names) = (body_path(signature, &quote!(__rt::Plain)), signature.output_names());
    let (pattern, results) = (tuple(&names), tuple(names.iter().map(|name| quote!(#name.get()))));
    Function {
        header: quote! {
            /// Runs the formula on plain numbers.
            pub fn eval #header
        },
        block: quote! {
                let #pattern = #body(#(#arguments),*);
                #results
        },
    }
}

fn run(signature: &Signature, graph: &Graph) -> TokenStream {
    let (owner, generics, key) = (signature.owner(), signature.generics(), signature.key_type());
    let context = signature.type_parameter("C");
    let domain = quote!(#context::Domain);
    let code = Code::new(signature, graph, domain.clone());
    let (attributes, body) = (code.attributes(), body_path(signature, &domain));
    let inputs = signature.inputs().count();
    let arguments = (0..signature.parameters.len()).map(|id| {
        let (name, position) = (&code.names[id], types::index(id));
        if id < inputs { quote!(cx.input(#position, at)) } else { quote!(#name) }
    });
    let names = signature.output_names();
    let (pattern, positions) = (tuple(&names), (0..names.len()).map(index));
    quote! {
        impl #generics __rt::Elementwise<#key> for #owner {
            #[inline(always)]
            fn run<#context: __rt::ElementwiseContext>(cx: #context) {
                #attributes
                cx.each(#[inline(always)] |at| {
                    let #pattern = #body(#(#arguments),*);
                    #(cx.output(#positions, at, #names);)*
                });
            }
        }
    }
}
