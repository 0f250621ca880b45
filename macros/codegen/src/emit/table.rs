//! An op's signature, its static dispatch table, and its entry in the registry.

use opsmith_types::DType;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Ident, Lit};

use super::Parts;
use super::code::{callee, within_macro};
use super::types::{self, index};
use crate::body::Operation;
use crate::model::{Attribute, Definition, Form, Kind, Op, Origin, Port, Signature, TypeSpec};
use crate::syntax::{bare, source_text};

pub(super) fn parts(op: &Op) -> Parts {
    let (owner, signature) = (op.signature.owner(), signature(op));
    let (kernels, rows) = kernels(op);
    let options = match &op.definition {
        Definition::General(general) => {
            let shape = general.shape.as_ref().map(|_| quote!(.shaped_by(__shape)));
            let (overwrites, run) = (
                general.overwrites.then(|| quote!(.overwriting())),
                general.run.as_ref().map(|_| quote!(.run_by(__run))),
            );
            quote!(#shape #overwrites #run)
        }
        Definition::Body(_) => quote!(),
    };
    let trace = (op.signature.kind != Kind::General).then(|| trace(&op.signature));
    let methods = quote! {
        #trace

        /// The op's signature and dispatch table.
        #[inline(always)]
        pub fn def() -> &'static __rt::OpDef {
            &__DEF
        }
    };
    let takes_cuda =
        matches!(&op.definition, Definition::General(general) if general.takes_cuda(&op.signature));
    let takes_cuda = takes_cuda.then(|| {
        quote!(
            const TAKES_CUDA: bool = true;
        )
    });
    let items = quote! {
        impl __rt::Op for #owner {
            const SIGNATURE: __rt::Signature = #signature;
            #takes_cuda

            #[inline(always)]
            fn def() -> &'static __rt::OpDef {
                &__DEF
            }
        }

        #(#kernels)*
        static __DEF: __rt::OpDef = __rt::OpDef::new(&<#owner as __rt::Op>::SIGNATURE, &[#(#rows),*]) #options;

        #[::opsmith::__private::linkme::distributed_slice(::opsmith::__private::OPS)]
        #[linkme(crate = ::opsmith::__private::linkme)]
        static __ENTRY: &__rt::OpDef = &__DEF;
    };
    Parts { methods, items }
}

fn trace(signature: &Signature) -> TokenStream {
    let (generics, key) = (signature.generics(), signature.key_type());
    let function = format_ident!("trace_{}", signature.kind.name());
    quote! {
        /// The body in SSA form.
        pub fn trace #generics() -> __rt::Program {
            __rt::#function::<Self, #key>()
        }
    }
}

/// The statics that hold the op's own kernels, and the table's row for each dtype.
fn kernels(op: &Op) -> (Vec<TokenStream>, Vec<TokenStream>) {
    let (owner, may_share) = match &op.definition {
        Definition::General(general) if general.cpu.is_none() => return Default::default(),
        Definition::General(_) => (quote!(__Cpu), false),
        Definition::Body(_) => (op.signature.owner(), op.signature.generic.is_some()),
    };
    let constructor = format_ident!("{}", op.signature.kind.name());
    let kernels_of = |dtype: DType| {
        let element = types::element(dtype);
        quote!(__rt::Kernels::#constructor::<#owner, #element>())
    };
    let entry = |&dtype: &DType| {
        let (name, mut kernels) = (format_ident!("__{}", dtype.name().to_uppercase()), kernels_of(dtype));
        if may_share && dtype != dtype.compute() {
            let shared = kernels_of(dtype.compute());
            kernels = quote!(if #owner::NAMES_LIMITS { #kernels } else { #shared });
        }
        let dtype = types::dtype(dtype);
        (quote!(static #name: __rt::Kernels = #kernels;), quote!((#dtype, &#name)))
    };
    op.dtypes.iter().map(entry).unzip()
}

/// The constant that says whether the half types need kernels of their own.
pub(super) fn names_limits(op: &Op) -> Parts {
    let nodes = if let Definition::Body(graph) = &op.definition { &graph.nodes[..] } else { &[] };
    let is_own = nodes.iter().any(|node| match &node.operation {
        Operation::Constant(path) => is_finite_limit(&path.path, &op.signature.key()),
        _ => false,
    });
    let callees = nodes.iter().filter_map(|node| match &node.operation {
        Operation::Call(path, _) => {
            let (path, _) = callee(path);
            Some(quote_spanned!(within_macro(node.span)=> #path::NAMES_LIMITS))
        }
        _ => None,
    });
    let methods = quote! {
        /// Whether the body, or one that it calls, names `T::MIN` or `T::MAX`. If not, the half types
        /// run the `f32` code.
        pub const NAMES_LIMITS: bool = #is_own #(|| #callees)*;
    };
    Parts { methods, ..Parts::default() }
}

fn is_finite_limit(path: &syn::Path, generic: &Ident) -> bool {
    let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
    matches!(names[..], [owner, limit] if owner == generic && (limit == "MIN" || limit == "MAX"))
}

fn signature(op: &Op) -> TokenStream {
    let (signature, traits) = (&op.signature, super::traits::traits(op));
    let name = signature.name.unraw().to_string();
    let source = match &signature.origin {
        Origin::Attribute => source(&signature.name),
        Origin::Manifest(source) => quote!(#source),
    };
    let kind = match signature.kind {
        Kind::Elementwise | Kind::Helper => quote!(Elementwise),
        Kind::Rowwise => quote!(Rowwise),
        Kind::Reduce => quote!(Reduce),
        Kind::General => quote!(General),
    };
    let inputs = signature.inputs().map(|(name, port)| param(signature, name, port));
    let names = signature.output_names();
    let outputs = names.iter().zip(&signature.outputs).map(|(name, port)| param(signature, name, port));
    let attributes = signature.attributes().map(|(name, attribute)| {
        let (name, type_name) = (name.unraw().to_string(), attribute.ty.name());
        let default = match attribute.default.as_ref().map(source_text) {
            Some(text) => quote!(::core::option::Option::Some(#text)),
            None => quote!(::core::option::Option::None),
        };
        let value = default_value(attribute);
        quote!(__rt::AttributeSpec { name: #name, type_name: #type_name, default: #default, default_value: #value })
    });
    let (doc, onnx) = (doc(&signature.docs), signature.traits.onnx.iter().map(|(text, _)| text));
    quote! {
        __rt::Signature {
            name: #name,
            module: ::core::module_path!(),
            doc: #doc,
            source: #source,
            kind: __rt::Kind::#kind,
            inputs: &[#(#inputs),*],
            outputs: &[#(#outputs),*],
            attributes: &[#(#attributes),*],
            traits: #traits,
            onnx: &[#(#onnx),*],
        }
    }
}

/// The `file:line` of `name`.
pub(super) fn source(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=> ::core::concat!(::core::file!(), ":", ::core::line!()))
}

/// The documentation as one string. A piece can be a macro, such as `include_str!`.
fn doc(docs: &[Expr]) -> TokenStream {
    let line = |doc: &Expr| match bare(doc) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            let text = text.value();
            Some(text.strip_prefix(' ').unwrap_or(&text).to_owned())
        }
        _ => None,
    };
    if let Some(lines) = docs.iter().map(line).collect::<Option<Vec<_>>>() {
        let text = lines.join("\n");
        return quote!(#text);
    }
    let pieces = docs.iter().map(|doc| line(doc).map_or_else(|| quote!(#doc), |line| quote!(#line)));
    quote!(::core::concat!(#(#pieces, "\n"),*).trim_ascii_end())
}

fn param(signature: &Signature, name: &Ident, port: &Port) -> TokenStream {
    let name = name.unraw().to_string();
    let dtype = match &port.dtype {
        TypeSpec::Generic => quote!(Generic),
        TypeSpec::Any => quote!(Any),
        TypeSpec::Resource(state) => {
            let state = state.text();
            quote!(Resource(&#state))
        }
        TypeSpec::Fixed(dtype) => {
            let dtype = types::dtype(*dtype);
            quote!(Fixed(#dtype))
        }
        TypeSpec::Attribute(name) => {
            let position = signature.attribute_index(name).map(index);
            quote!(Attribute(#position))
        }
    };
    let form = match port.form {
        Form::One => quote!(One),
        Form::Row => quote!(Row),
        Form::Optional => quote!(Optional),
        Form::Variadic => quote!(Variadic),
        Form::InPlace => quote!(InPlace),
    };
    quote!(__rt::Param { name: #name, dtype: __rt::TypeSpec::#dtype, form: __rt::Form::#form })
}

/// A function that gives an attribute's default. It also has rustc check one that is not a literal.
fn default_value(attribute: &Attribute) -> TokenStream {
    let Some(default) = &attribute.default else { return quote!(::core::option::Option::None) };
    let ty = types::attribute(attribute.ty);
    let value =
        quote_spanned!(within_macro(attribute.span)=> const __DEFAULT: #ty = { use __rt::DType; #default };);
    quote!(::core::option::Option::Some(|| { #value __rt::Attribute::from(__DEFAULT) }))
}
