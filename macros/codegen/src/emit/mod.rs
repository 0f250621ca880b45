//! Writes the Rust code of a valid op, helper, kernel, pass or rewrite.
//!
//! An op becomes a typed function, a hidden type of the same name, and an anonymous constant that
//! holds everything else, so that no other name reaches the user's module.

mod code;
mod cuda;
mod elementwise;
mod function;
mod kernel;
mod pass;
mod reduce;
mod rewrite;
mod rowwise;
mod run;
mod shape;
mod stub;
mod table;
mod traits;
mod types;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub(crate) use self::cuda::registration as cuda_kernel;
pub(crate) use self::kernel::registration as kernel;
pub(crate) use self::pass::pass;
pub(crate) use self::rewrite::rewrite;
pub(crate) use self::stub::stub;
use crate::model::{Definition, Flag, General, Kind, Op, Origin, Port, Signature};

/// What one kind of op adds to the common items.
#[derive(Default)]
struct Parts {
    /// Functions of the hidden type.
    methods: TokenStream,
    items: TokenStream,
}

/// A function in two parts, since a stub needs only the first.
struct Function {
    header: TokenStream,
    block: TokenStream,
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { header, block } = self;
        tokens.extend(quote!(#header { #block }));
    }
}

pub(crate) fn op(op: &Op) -> TokenStream {
    let signature = &op.signature;
    let mut parts = vec![match (&op.definition, signature.kind) {
        (Definition::General(general), _) => {
            let shape = general.shape.as_ref().map(|path| shape::shim(signature, path));
            let (cpu, run) =
                (kernel::own(op, general), general.run.as_ref().map(|path| run::shim(signature, path)));
            let cuda = general.cuda.as_ref().map(|cuda| cuda::own(op, cuda));
            let matcher = general.takes_cuda(signature).then(|| cuda::matcher(signature));
            Parts { items: quote!(#shape #cpu #run #cuda), ..matcher.unwrap_or_default() }
        }
        (Definition::Body(graph), Kind::Rowwise) => rowwise::parts(signature, graph),
        (Definition::Body(graph), Kind::Reduce) => reduce::parts(signature, graph),
        (Definition::Body(graph), _) => elementwise::parts(signature, graph),
    }];
    if !matches!(signature.kind, Kind::Elementwise | Kind::Helper) {
        parts.push(uncallable(signature));
    }
    parts.push(table::names_limits(op));
    let function = if signature.kind == Kind::Helper {
        function::helper(signature)
    } else {
        let gives_elements =
            !signature.traits.has(Flag::Forwards) && !signature.outputs.iter().any(Port::is_resource);
        if gives_elements {
            parts.push(Parts {
                methods: function::run_into(signature).into_token_stream(),
                ..Parts::default()
            });
        }
        parts.push(table::parts(op));
        if gives_elements && !matches!(&op.definition, Definition::General(General { run: Some(_), .. })) {
            parts.push(kernel::matcher(signature));
        }
        function::typed(signature)
    };
    let (methods, items) = (parts.iter().map(|part| &part.methods), parts.iter().map(|part| &part.items));
    let gate = signature.feature.as_ref().map(|feature| quote!(#[cfg(feature = #feature)]));
    let (hidden, owner) = (hidden_type(signature), signature.owner());
    let private = private(quote!(impl #owner { #(#methods)* } #(#items)*));
    quote! {
        #gate #function
        #gate #hidden
        #gate #private
    }
}

/// A `body` that no call fits, so that calling the op from another body gets a message of ours.
fn uncallable(signature: &Signature) -> Parts {
    let count = signature.parameters.len() + usize::from(signature.kind == Kind::Reduce);
    let others = (1..count).map(|_| quote!(_: impl Sized));
    let methods = quote! {
        /// Only an elementwise op has a formula that other bodies can call.
        pub fn body<V: __rt::CallsElementwise>(value: V, #(#others),*) -> V {
            value
        }
    };
    Parts { methods, ..Parts::default() }
}

fn hidden_type(signature: &Signature) -> TokenStream {
    let Signature { name, visibility, .. } = signature;
    let line = signature.line().map(|line| quote!(<const LINE: usize = #line>));
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code, unreachable_pub, missing_debug_implementations, clippy::all, clippy::pedantic)]
        #visibility enum #name #line {}
    }
}

impl Signature {
    /// No attribute can see another. If two declare one name, this parameter of the hidden type keeps
    /// their impls apart, so that rustc reports the name once and not each method.
    fn line(&self) -> Option<proc_macro2::Literal> {
        matches!(self.origin, Origin::Attribute).then(|| types::index(self.name.span().start().line))
    }

    /// The hidden type.
    fn owner(&self) -> TokenStream {
        let (name, line) = (&self.name, self.line().map(|line| quote!(::<#line>)));
        quote!(#name #line)
    }
}

/// Puts `items` in a scope of their own, where `__rt` is the runtime.
fn private(items: TokenStream) -> TokenStream {
    quote! {
        #[allow(unused, unreachable_pub, unnameable_types, nonstandard_style, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use ::opsmith::__private as __rt;
            #items
        };
    }
}
