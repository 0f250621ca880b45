//! A rewrite's static patterns, the constant that checks them, and its entry in the registry.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::pass::{optional, private};
use super::types;
use crate::rewrite::{Call, Rewrite, Term};

pub(crate) fn rewrite(rewrite: &Rewrite) -> TokenStream {
    let Rewrite { source, doc, features, pattern, replacement, guard, names, .. } = rewrite;
    let mut ops = Vec::new();
    let terms = [&pattern.value, &replacement.value].map(|own| term(own, &mut ops));
    let ([pattern_term, replacement_term], ops) = (terms, ops.iter().enumerate().map(op));
    let (name, texts) = (rewrite.name.unraw().to_string(), names.iter().map(|name| name.unraw().to_string()));
    let function = optional(guard.as_ref().map(|guard| {
        let (expr, indices) = (&guard.value, (0..names.len()).map(types::index));
        quote!(|__names| {
            use __rt::{Attribute, DType};
            #(let #names = __names.get(#indices);)*
            #expr
        })
    }));
    let (matches, replace) = (&pattern.text, &replacement.text);
    let guard = optional(guard.as_ref().map(|guard| &guard.text));
    let items = private(quote! {
        #(#ops)*
        const __CODE: __rt::Code = __rt::Code {
            pattern: #pattern_term,
            replacement: #replacement_term,
            names: &[#(#texts),*],
            guard: #function,
        };
        const __CHECKED: &__rt::Mistakes = &__rt::check_rewrite(&__CODE);
        const __MISTAKES: &str = __CHECKED.text();
        const _: () = ::core::assert!(__MISTAKES.is_empty(), "{}", __MISTAKES);

        #[::opsmith::graph::__private::linkme::distributed_slice(::opsmith::graph::__private::REWRITES)]
        #[linkme(crate = ::opsmith::graph::__private::linkme)]
        static __REWRITE: __rt::Rewrite = __rt::Rewrite {
            name: #name,
            module: ::core::module_path!(),
            doc: #doc,
            source: #source,
            matches: #matches,
            replace: #replace,
            guard: #guard,
            code: __CODE,
        };
    });
    quote!(#(#[cfg(feature = #features)])* #items)
}

/// The constant for one op. A glob in an inner block shadows the stand-in only if it has that name.
fn op((index, call): (usize, &&Call)) -> TokenStream {
    let (constant, path) = (format_ident!("__OP{index}"), &call.path);
    let segments: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
    let colons = &path.leading_colon;
    let (name, module) = match segments.split_last() {
        Some((name, [])) if !call.is_own && colons.is_none() => (name, quote!(::opsmith::ops)),
        // The stand-in would hide a module of its own name.
        Some((name, module @ [first, ..])) if first != name => (name, quote!(#colons #(#module)::*)),
        _ => return quote!(const #constant: __rt::OpRef = <#path as __rt::Named>::OP;),
    };
    quote! {
        const #constant: __rt::OpRef = {
            type #name = __rt::Missing;
            {
                use #module::*;
                <#name as __rt::Named>::OP
            }
        };
    }
}

/// Adds to `ops` each op that it has not seen.
fn term<'a>(own: &'a Term, ops: &mut Vec<&'a Call>) -> TokenStream {
    let variant = match own {
        Term::Call(call) => {
            let (path, source) = (call.text(), &call.source);
            let index = ops.iter().position(|known| known.text() == path).unwrap_or(ops.len());
            ops.extend((index == ops.len()).then_some(call));
            let (op, arguments) =
                (format_ident!("__OP{index}"), call.arguments.iter().map(|own| term(own, ops)));
            quote!(Call(&__rt::Call { op: #op, path: #path, source: #source, arguments: &[#(#arguments),*] }))
        }
        Term::Name(index) => {
            let index = types::index(*index);
            quote!(Name(#index))
        }
        Term::Any => quote!(Any),
        Term::Bool(value) => quote!(Number(__rt::Scalar::Bool(#value))),
        Term::Integer(value) => {
            let literal = Literal::i128_unsuffixed(*value);
            let kind = if i64::try_from(*value).is_ok() { quote!(Int) } else { quote!(Uint) };
            quote!(Number(__rt::Scalar::#kind(#literal)))
        }
        Term::Float(value) => {
            let literal = Literal::f64_unsuffixed(*value);
            quote!(Number(__rt::Scalar::Float(#literal)))
        }
        Term::DType(dtype) => {
            let dtype = types::dtype(*dtype);
            quote!(DType(#dtype))
        }
        Term::Text(text) => quote!(Text(#text)),
        Term::List(items) => {
            let items = items.iter().map(|item| term(item, ops));
            quote!(List(&[#(#items),*]))
        }
        Term::All => quote!(All),
        Term::Keep(inner) => {
            let inner = term(inner, ops);
            quote!(Keep(&#inner))
        }
        Term::Present(inner) => {
            let inner = term(inner, ops);
            quote!(Present(&#inner))
        }
        Term::Absent => quote!(Absent),
    };
    quote!(__rt::Term::#variant)
}
