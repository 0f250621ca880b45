//! Hand-written kernels: what an op expects of one, and the shims that call one.
//!
//! A macro cannot see the other item, so rustc compares the two, through a trait of the op's own
//! whose diagnostic spells out the signature.

use opsmith_types::DType;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, WherePredicate};

use super::code::within_macro;
use super::types::{self, beside, index};
use super::{Parts, private, table};
use crate::model::{AttributeType, Form, General, Kernel, Kind, Op, Signature, TypeSpec};
use crate::syntax::simple_name;

/// One parameter of a kernel or a shape function.
pub(super) struct Expected {
    /// `name: type`, as the user would write it.
    pub shown: String,
    /// Its type, which borrows for `'a`.
    pub ty: TokenStream,
    /// Its value, from `call`.
    pub value: TokenStream,
}

pub(super) fn expected_attributes(signature: &Signature) -> impl Iterator<Item = Expected> {
    signature.attributes().zip(signature.attributes_of_call()).map(|((name, attribute), value)| {
        let ty = match attribute.ty {
            AttributeType::Integers => quote!(&'a [i64]),
            AttributeType::Floats => quote!(&'a [f64]),
            AttributeType::Text => quote!(&'a str),
            other => types::attribute(other),
        };
        Expected { shown: format!("{name}: {}", attribute.ty.name()), ty, value }
    })
}

/// A tensor as a kernel sees it.
fn expected_tensor(
    signature: &Signature,
    name: &Ident,
    dtype: &TypeSpec,
    form: Option<Form>,
    position: usize,
) -> Expected {
    let shown = match dtype {
        TypeSpec::Generic => Some(signature.key().to_string()),
        TypeSpec::Fixed(dtype) => Some(dtype.to_string()),
        TypeSpec::Any | TypeSpec::Attribute(_) => None,
        TypeSpec::Resource(state) => {
            let (shown, position) = (format!("{name}: &mut {}", state.text()), index(position));
            return Expected {
                shown,
                ty: quote!(&'a mut #state),
                value: quote!(call.resource::<#state>(#position)?),
            };
        }
    };
    let (view, typed, untyped) = match form {
        None => ("Output", "output", "any_output"),
        // Validation gives each of these a dtype.
        // A body's updated input is also among its outputs.
        Some(Form::InPlace) if signature.kind != Kind::General => ("View", "input", "any_input"),
        Some(Form::InPlace) => ("Output", "in_place", "in_place"),
        Some(Form::Optional) => ("View", "optional", "optional_any"),
        Some(Form::Variadic) => ("View", "variadic", "variadic_any"),
        Some(Form::One | Form::Row) => ("View", "input", "any_input"),
    };
    let (position, element) = (index(position), signature.element(dtype));
    let (shown, ty, value) = if let Some(shown) = shown {
        let (view, method) = (format_ident!("{view}"), format_ident!("{typed}"));
        (
            format!("{view}<{shown}>"),
            quote!(__rt::#view<'a, #element>),
            quote!(call.#method::<#element>(#position)),
        )
    } else {
        let (view, method) = (format_ident!("Any{view}"), format_ident!("{untyped}"));
        (view.to_string(), quote!(__rt::#view<'a>), quote!(call.#method(#position)))
    };
    let (shown, ty, value) = match form {
        Some(Form::Optional) => (format!("Option<{shown}>"), quote!(::core::option::Option<#ty>), value),
        Some(Form::Variadic) => (format!("&[{shown}]"), quote!(&'a [#ty]), quote!(&#value)),
        _ => (shown, ty, value),
    };
    Expected { shown: format!("{name}: {shown}"), ty, value }
}

fn expected(signature: &Signature) -> Vec<Expected> {
    let inputs = signature.inputs().enumerate();
    let mut expected: Vec<_> = inputs
        .map(|(i, (name, port))| expected_tensor(signature, name, &port.dtype, Some(port.form), i))
        .collect();
    if signature.kind == Kind::Reduce {
        expected.push(Expected {
            shown: "axes: &[usize]".to_owned(),
            ty: quote!(&'a [usize]),
            value: quote!(call.axes()),
        });
    }
    expected.extend(expected_attributes(signature));
    let names = signature.output_names();
    let outputs = names.iter().zip(&signature.outputs).enumerate();
    expected.extend(outputs.map(|(i, (name, port))| expected_tensor(signature, name, &port.dtype, None, i)));
    expected
}

/// The op's `run_kernel`, which takes any function with the op's parameters.
///
/// It takes the function twice: to check its type, and as a pointer to call. A call through `FnOnce`
/// has a shim that may not be inlined, and then a SIMD kernel loses its instruction set. A constant
/// pointer becomes a direct call.
pub(super) fn matcher(signature: &Signature) -> Parts {
    let (key, expected) = (signature.key(), expected(signature));
    let [isa, function, first] = ["L", "F", "C"].map(|name| signature.type_parameter(name));
    let shown: String = expected.iter().map(|parameter| format!(", {}", parameter.shown)).collect();
    // Were all of one name, rustc would suggest another op's.
    let matches = format_ident!("Matches_{}", signature.name, span = Span::call_site());
    let message = format!("this kernel does not match the op `{}`", signature.name);
    let note = format!("write it as `fn(cpu: &Cpu{shown}) -> Result<()>`");
    let dtype_note = signature.generic.as_ref().map(|_| {
        let note = format!(
            "`{key}` is each dtype that it serves; for SIMD lanes, take `cpu: &Simd<L>`, with `L: Isa`"
        );
        quote!(note = #note)
    });
    let impls =
        [(quote!(__rt::Cpu), quote!(cpu.cpu())), (quote!(__rt::Simd<#isa>), quote!(cpu))].map(|(ty, cpu)| {
            let (types, values): (Vec<_>, Vec<_>) = expected.iter().map(|e| (&e.ty, &e.value)).unzip();
            quote! {
                #[diagnostic::do_not_recommend]
                impl<#key: __rt::Element, #isa: __rt::Isa, #function> #matches<#key, #isa, #ty> for #function
                where
                    #function: for<'a> ::core::ops::FnOnce(&'a #ty, #(#types),*) -> __rt::Result<()>,
                {
                    type Pointer = for<'a> fn(&'a #ty, #(#types),*) -> __rt::Result<()>;

                    #[inline(always)]
                    fn run(kernel: Self::Pointer, cpu: &__rt::Simd<#isa>, call: &mut __rt::Call<'_>) -> __rt::Result<()> {
                        kernel(#cpu, #(#values),*)
                    }
                }
            }
        });
    let methods = quote! {
        /// Calls a hand-written kernel with the operands of `call`.
        #[inline(always)]
        pub fn run_kernel<#key: __rt::Element, #isa: __rt::Isa, #first, #function: #matches<#key, #isa, #first>>(
            _: #function,
            kernel: #function::Pointer,
            cpu: &__rt::Simd<#isa>,
            call: &mut __rt::Call<'_>,
        ) -> __rt::Result<()> {
            #function::run(kernel, cpu, call)
        }
    };
    let items = quote! {
        /// A function that can be this op's kernel.
        #[diagnostic::on_unimplemented(message = #message, label = "its signature differs", note = #note, #dtype_note)]
        pub trait #matches<#key, #isa: __rt::Isa, #first> {
            /// A pointer to it.
            type Pointer;

            /// Calls it.
            fn run(kernel: Self::Pointer, cpu: &__rt::Simd<#isa>, call: &mut __rt::Call<'_>) -> __rt::Result<()>;
        }

        #(#impls)*
    };
    Parts { methods, items }
}

/// Implements `CpuKernel` for `__Cpu` by calling `function` as a kernel of `op`.
struct Shim<'a> {
    op: TokenStream,
    function: TokenStream,
    isa: &'a Ident,
    /// Where a mismatch is reported.
    span: Span,
}

impl Shim<'_> {
    fn implement(
        &self,
        generics: impl ToTokens,
        element: impl ToTokens,
        clause: impl ToTokens,
    ) -> TokenStream {
        let Self { op, function, isa, span } = self;
        let call = quote_spanned!(within_macro(*span)=> #op::run_kernel::<#element, #isa, _, _>(#function, #function, cpu, call));
        quote! {
            impl #generics __rt::CpuKernel<#element> for __Cpu #clause {
                #[inline(always)]
                fn run<#isa: __rt::Isa>(cpu: &__rt::Simd<#isa>, call: &mut __rt::Call<'_>) -> __rt::Result<()> {
                    #call
                }
            }
        }
    }

    fn concrete(&self, dtype: DType) -> TokenStream {
        self.implement(quote!(), types::element(dtype), quote!())
    }
}

/// A function may well be called `cpu` or `call`, as the parameters of a shim are.
pub(super) fn unshadowed(path: &syn::Path) -> TokenStream {
    if path.is_ident("cpu") || path.is_ident("call") { quote!(self::#path) } else { quote!(#path) }
}

/// The kernel that a general op names with `cpu = path`.
pub(super) fn own(op: &Op, general: &General) -> Option<TokenStream> {
    let (signature, path) = (&op.signature, general.cpu.as_ref()?);
    let (isa, key) = (signature.type_parameter("L"), signature.key());
    let shim = Shim { op: signature.owner(), function: unshadowed(path), isa: &isa, span: path.span() };
    let implementation = match (&op.dtypes[..], signature.generics()) {
        (&[dtype], _) => shim.concrete(dtype),
        (_, Some(generics)) => shim.implement(generics, &key, quote!()),
        (_, None) => shim.implement(quote!(<#key: __rt::Element>), &key, quote!()),
    };
    Some(quote!(enum __Cpu {} #implementation))
}

/// What `#[kernel]` adds beside the function.
pub(crate) fn registration(kernel: &Kernel) -> TokenStream {
    let Kernel { function, generic, op, priority, .. } = kernel;
    let (name, isa) = (&function.ident, kernel.isa.clone().unwrap_or_else(|| beside("L", generic.as_ref())));
    let (path, types) =
        (unshadowed(&name.clone().into()), function.generics.type_params().map(|ty| &ty.ident));
    let turbofish =
        (generic.is_some() || kernel.isa.is_some()).then(|| quote_spanned!(name.span()=> ::<#(#types),*>));
    let shim = Shim { op: quote!(#op), function: quote!(#path #turbofish), isa: &isa, span: name.span() };
    let implementations: TokenStream = match generic {
        None => kernel.dtypes.iter().map(|&dtype| shim.concrete(dtype)).collect(),
        Some(generic) => {
            let is_generic = |parameter: &&GenericParam| matches!(parameter, GenericParam::Type(ty) if ty.ident == *generic);
            let parameter = function.generics.params.iter().find(is_generic);
            let predicates = function.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let predicates = predicates.filter(|predicate| {
                matches!(predicate, WherePredicate::Type(ty) if simple_name(&ty.bounded_ty) != Some(&isa))
            });
            shim.implement(
                quote!(<#parameter>),
                generic,
                quote!(where #generic: __rt::Element, #(#predicates),*),
            )
        }
    };
    let source = table::source(name);
    let entries = kernel.dtypes.iter().map(|&dtype| {
        let entry = format_ident!("__{}", dtype.name().to_uppercase());
        let (element, dtype) = (types::element(dtype), types::dtype(dtype));
        quote! {
            #[::opsmith::__private::linkme::distributed_slice(::opsmith::__private::KERNELS)]
            #[linkme(crate = ::opsmith::__private::linkme)]
            static #entry: __rt::Registration = __rt::Registration {
                op: #op::def,
                dtype: #dtype,
                priority: #priority,
                source: #source,
                kernels: &__rt::Kernels::general::<__Cpu, #element>(),
            };
        }
    });
    private(quote!(enum __Cpu {} #implementations #(#entries)*))
}
