//! `#[kernel]`: a Rust kernel, a launch function with its CUDA C, or a constant that holds CUDA C.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, Ident, ItemConst, ItemFn, TypeParamBound, WherePredicate, parse_quote};

use super::arguments::Arguments;
use super::{beside_errors, function, without_body};
use crate::model::{Cuda, CudaKernel, Kernel};
use crate::report::Report;
use crate::{emit, nesting, validate};

/// What the attribute is on.
enum Item {
    Function(Box<syn::Signature>),
    Source(Ident),
}

/// Expands `#[kernel(arguments)] item`.
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut report = Report::default();
    // The body is the user's own Rust, of any size, and only the signature is needed.
    let header = without_body(item.clone());
    if report.ok(nesting::check(&arguments).and_then(|()| nesting::check(&header))).is_none() {
        return beside_errors(item, report);
    }
    let parsed = match item.clone().into_iter().last() {
        Some(TokenTree::Group(_)) => {
            syn::parse2::<ItemFn>(header).map(|parsed| Item::Function(parsed.sig.into()))
        }
        _ => syn::parse2::<ItemConst>(item.clone()).map(|constant| Item::Source(constant.ident)),
    };
    let Ok(parsed) = parsed else {
        report.at(
            Span::call_site(),
            "`#[kernel]` goes on a function with a body, or on a constant that holds CUDA C",
        );
        return beside_errors(item, report);
    };
    match registration(arguments, parsed, &mut report) {
        Some(registration) if report.count() == 0 => quote!(#item #registration),
        _ => beside_errors(quote!(#[allow(dead_code)] #item), report),
    }
}

fn registration(arguments: TokenStream, item: Item, report: &mut Report) -> Option<TokenStream> {
    let mut arguments = Arguments::parse(arguments, &["op", "dtypes", "priority", "unsafe_cuda"], report)?;
    if !arguments.has("op") {
        report.at(Span::call_site(), "say which op this kernel is for; add `op = path`");
    }
    if !arguments.has("dtypes") {
        report.at(Span::call_site(), "say which dtypes this kernel is for; add `dtypes(f32)`");
    }
    let op = arguments.path("op", report);
    let dtypes = arguments.dtypes(report).map(|list| validate::dtypes(&list, None, report));
    let priority = arguments.integer("priority", report).unwrap_or(1);
    let (name, cuda) = match item {
        Item::Source(name) => {
            if arguments.flag("unsafe_cuda", report).is_none() {
                report.at(name.span(), "CUDA C is trusted as `unsafe` code is; add `unsafe_cuda` to say so");
            }
            (name.clone(), Cuda { span: name.span(), source: parse_quote!(#name), launch: None })
        }
        Item::Function(function) => {
            function::refuse_qualifiers(&function, "a kernel", report);
            if let Some(receiver @ FnArg::Receiver(_)) = function.inputs.first() {
                report.on(receiver, "a kernel is a free function; remove `self`");
            }
            if !arguments.has("unsafe_cuda") {
                let (generic, isa) = type_parameters(&function, report);
                let kernel = Kernel { function: *function, generic, isa, op: op?, dtypes: dtypes?, priority };
                return Some(emit::kernel(&kernel));
            }
            if let Some(parameter) = function.generics.type_params().next() {
                report.on(
                    parameter,
                    "one launch function serves every dtype, through `GpuView::dtype`; remove this",
                );
            }
            let source = arguments.value("unsafe_cuda", report)?;
            (
                function.ident.clone(),
                Cuda { span: source.span(), source, launch: Some(function.ident.into()) },
            )
        }
    };
    Some(emit::cuda_kernel(&CudaKernel { name, op: op?, dtypes: dtypes?, priority, cuda }))
}

/// The type parameters that stand for the dtype and for the SIMD level.
fn type_parameters(function: &syn::Signature, report: &mut Report) -> (Option<Ident>, Option<Ident>) {
    let (mut generic, mut isa) = (None, None);
    for parameter in &function.generics.params {
        let free = match parameter {
            GenericParam::Lifetime(_) => continue,
            GenericParam::Type(ty) if is_isa(&ty.ident, function) => isa.replace(ty.ident.clone()),
            GenericParam::Type(ty) => generic.replace(ty.ident.clone()),
            GenericParam::Const(constant) => Some(constant.ident.clone()),
        }
        .is_none();
        if !free {
            let message = "a kernel can be generic over its dtype and over `L: Isa`; remove this parameter";
            report.on(parameter, message);
        }
    }
    (generic, isa)
}

/// Whether the type parameter `name` is bound by `Isa`, beside its name or in the `where` clause.
fn is_isa(name: &Ident, function: &syn::Signature) -> bool {
    let generics = &function.generics;
    let inline = generics.type_params().filter(|ty| ty.ident == *name).flat_map(|ty| &ty.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let trailing = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(ty) if crate::syntax::simple_name(&ty.bounded_ty) == Some(name) => {
            Some(&ty.bounds)
        }
        _ => None,
    });
    inline.chain(trailing.flatten()).any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Isa"))
    })
}
