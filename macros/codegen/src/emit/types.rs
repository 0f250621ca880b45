//! The model's types and names, as tokens.

use opsmith_types::DType;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Ident;

use crate::body::Ty;
use crate::model::{AttributeType, Form, Parameter, Role, Signature, TypeSpec};

/// The Rust type of a dtype's elements.
pub(super) fn element(dtype: DType) -> TokenStream {
    let name = format_ident!("{}", dtype.name());
    if dtype.compute() == dtype { quote!(#name) } else { quote!(::opsmith::#name) }
}

/// The dtype as a value.
pub(super) fn dtype(dtype: DType) -> TokenStream {
    let variant = format_ident!("{}", format!("{dtype:?}"));
    quote!(__rt::DType::#variant)
}

pub(super) fn attribute(ty: AttributeType) -> TokenStream {
    match ty {
        AttributeType::Scalar(dtype) => element(dtype),
        AttributeType::Usize => quote!(usize),
        AttributeType::Isize => quote!(isize),
        AttributeType::DType => quote!(::opsmith::DType),
        AttributeType::Integers => quote!(&[i64]),
        AttributeType::Floats => quote!(&[f64]),
        AttributeType::Text => quote!(&str),
    }
}

/// The type of a parameter as a plain number.
pub(super) fn plain(signature: &Signature, parameter: &Parameter) -> TokenStream {
    match &parameter.role {
        Role::Input(port) => signature.element(&port.dtype),
        Role::Attribute(declared) => attribute(declared.ty),
    }
}

pub(super) fn index(index: usize) -> Literal {
    Literal::usize_unsuffixed(index)
}

/// One item as itself, and any other number as a tuple.
pub(super) fn tuple(items: impl IntoIterator<Item = impl ToTokens>) -> TokenStream {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [item] => quote!(#item),
        items => quote!((#(#items),*)),
    }
}

/// A name for a type parameter of our own, beside the user's.
pub(super) fn beside(name: &str, taken: Option<&Ident>) -> Ident {
    let suffix = if taken.is_some_and(|taken| taken == name) { "0" } else { "" };
    Ident::new(&format!("{name}{suffix}"), Span::call_site())
}

impl Signature {
    /// The type parameter's name, which generated code uses even if the op has none.
    pub(super) fn key(&self) -> Ident {
        self.generic.as_ref().map_or_else(|| format_ident!("T"), |generic| generic.name.clone())
    }

    pub(super) fn type_parameter(&self, name: &str) -> Ident {
        beside(name, Some(&self.key()))
    }

    /// `T: Float`, if the op is generic.
    pub(super) fn bounded(&self) -> Option<TokenStream> {
        let generic = self.generic.as_ref()?;
        let (name, bound) = (&generic.name, format_ident!("{}", generic.bound.name()));
        Some(quote!(#name: ::opsmith::#bound))
    }

    /// `<T: Float>`, if the op is generic.
    pub(super) fn generics(&self) -> Option<TokenStream> {
        self.bounded().map(|bounded| quote!(<#bounded>))
    }

    /// The type that the op's body is implemented for: `T`, or the dtype of its first input.
    pub(super) fn key_type(&self) -> TokenStream {
        match (&self.generic, self.inputs().next()) {
            (None, Some((_, port))) => self.element(&port.dtype),
            _ => self.key().into_token_stream(),
        }
    }

    pub(super) fn element(&self, spec: &TypeSpec) -> TokenStream {
        match spec {
            TypeSpec::Fixed(dtype) => element(*dtype),
            _ => self.key().into_token_stream(),
        }
    }

    pub(super) fn ty(&self, ty: Ty) -> TokenStream {
        match ty {
            Ty::Generic => self.key().into_token_stream(),
            Ty::Fixed(dtype) => element(dtype),
            Ty::Inferred => quote!(_),
        }
    }

    /// A name for each output.
    pub(crate) fn output_names(&self) -> Vec<Ident> {
        match self.outputs.len() {
            1 => vec![format_ident!("output")],
            count => (0..count).map(|index| format_ident!("output{index}")).collect(),
        }
    }

    /// A name, unlike any parameter's, for each output that a call gives.
    pub(super) fn result_names(&self) -> Vec<Ident> {
        let results =
            self.output_names().into_iter().zip(&self.outputs).filter(|(_, port)| port.form != Form::InPlace);
        let unused = |(mut name, _)| {
            while self.parameters.iter().any(|parameter| parameter.name == name) {
                name = format_ident!("{name}_");
            }
            name
        };
        results.map(unused).collect()
    }

    /// The attributes of a call, from the variables of their names.
    pub(super) fn attribute_values(&self) -> TokenStream {
        let names = self.attributes().map(|(name, _)| name);
        quote!(&[#(__rt::Attribute::from(#names)),*])
    }

    /// `name: type` for each attribute.
    pub(super) fn attribute_parameters(&self) -> impl Iterator<Item = TokenStream> {
        self.attributes().map(|(name, declared)| {
            let ty = attribute(declared.ty);
            quote!(#name: #ty)
        })
    }

    /// An expression for each attribute, read from `call`.
    pub(super) fn attributes_of_call(&self) -> impl Iterator<Item = TokenStream> {
        self.attributes().enumerate().map(|(position, (_, declared))| {
            let (position, ty) = (index(position), attribute(declared.ty));
            quote!(call.attribute::<#ty>(#position))
        })
    }
}
