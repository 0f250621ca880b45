//! Pieces of Rust syntax that both front ends and the bodies read the same way.

use opsmith_types::DType;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, GenericArgument, Ident, PathArguments, Type};

use crate::model::{AttributeType, Bound, Form, Port, StateType, TypeSpec};
use crate::report::unknown;

/// Looks through parentheses, and the invisible groups that `macro_rules!` leaves.
pub(crate) fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare_type(&group.elem),
        Type::Paren(paren) => bare_type(&paren.elem),
        other => other,
    }
}

/// Like [`bare_type`], for an expression.
pub(crate) fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(paren) => bare(&paren.expr),
        other => other,
    }
}

/// Splits `path::Name` or `path::Name<Argument>`.
pub(crate) fn named(ty: &Type) -> Option<(&Ident, Option<&Type>)> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last = path.path.segments.last().filter(|_| path.qself.is_none())?;
    match &last.arguments {
        PathArguments::None => Some((&last.ident, None)),
        PathArguments::AngleBracketed(list) if list.args.len() == 1 => match &list.args[0] {
            GenericArgument::Type(argument) => Some((&last.ident, Some(argument))),
            _ => None,
        },
        _ => None,
    }
}

/// The name of a type without arguments.
pub(crate) fn simple_name(ty: &Type) -> Option<&Ident> {
    named(ty).and_then(|(name, argument)| argument.is_none().then_some(name))
}

/// The argument of `wrapper<Argument>`.
pub(crate) fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    named(ty).and_then(|(name, argument)| argument.filter(|_| name == wrapper))
}

/// Reads `Resource<State>`.
pub(crate) fn resource(ty: &Type) -> Option<Port> {
    let state = StateType(Box::new(wrapped(ty, "Resource")?.clone()));
    Some(Port { dtype: TypeSpec::Resource(state), form: Form::One, span: ty.span() })
}

/// Reads the type parameter or a dtype.
pub(crate) fn element_type(ty: &Type, generic: Option<&Ident>) -> syn::Result<TypeSpec> {
    let Some(name) = simple_name(ty) else {
        return Err(syn::Error::new_spanned(ty, "expected a dtype such as `f32`, or `T`"));
    };
    if Some(name) == generic {
        return Ok(TypeSpec::Generic);
    }
    if let Some(dtype) = DType::from_name(&name.to_string()) {
        return Ok(TypeSpec::Fixed(dtype));
    }
    if generic.is_none() && name == "T" {
        let message = "there is no type parameter `T` here; declare one, or name a dtype";
        return Err(syn::Error::new(name.span(), message));
    }
    let generic = generic.map(Ident::to_string);
    let names: Vec<_> = generic.as_deref().into_iter().chain(DType::ELEMENTS.map(DType::name)).collect();
    Err(syn::Error::new(name.span(), unknown_dtype(&name.to_string(), &names)))
}

/// Like [`unknown`], but it also knows the names that other frameworks use.
pub(crate) fn unknown_dtype(name: &str, candidates: &[&str]) -> String {
    let short = match name {
        "half" => "f16".to_owned(),
        "double" => "f64".to_owned(),
        "usize" => "u64".to_owned(),
        "isize" | "long" => "i64".to_owned(),
        _ => name.replace("float", "f").replace("uint", "u").replace("int", "i"),
    };
    match DType::from_name(&short) {
        Some(dtype) => format!("unknown dtype `{name}`; did you mean `{dtype}`?"),
        None => unknown("dtype", name, candidates),
    }
}

pub(crate) fn bound(name: &Ident) -> syn::Result<Bound> {
    let text = name.to_string();
    let message = || unknown("bound", &text, &Bound::ALL.map(Bound::name));
    Bound::from_name(&text).ok_or_else(|| syn::Error::new(name.span(), message()))
}

/// The types that [`attribute_type`] accepts, for messages.
pub(crate) const ATTRIBUTE_TYPES: &str =
    "`bool`, an integer, `f32` or `f64` (in a general op also `DType`, `&[i64]`, `&[f64]` or `&str`)";

pub(crate) fn attribute_type(ty: &Type) -> Option<AttributeType> {
    if let Type::Reference(reference) = bare_type(ty) {
        let is = |ty: &Type, name: &str| simple_name(ty).is_some_and(|ident| ident == name);
        return match bare_type(&reference.elem) {
            _ if reference.mutability.is_some() => None,
            Type::Slice(slice) if is(&slice.elem, "i64") => Some(AttributeType::Integers),
            Type::Slice(slice) if is(&slice.elem, "f64") => Some(AttributeType::Floats),
            other => is(other, "str").then_some(AttributeType::Text),
        };
    }
    match simple_name(ty)?.to_string().as_str() {
        "usize" => Some(AttributeType::Usize),
        "isize" => Some(AttributeType::Isize),
        "DType" => Some(AttributeType::DType),
        name => DType::from_name(name).filter(|dtype| dtype.compute() == *dtype).map(AttributeType::Scalar),
    }
}

/// Whether `name` is a dtype or the type of an attribute.
pub(crate) fn is_primitive(name: &Ident) -> bool {
    let name = name.unraw().to_string();
    DType::from_name(&name).is_some() || ["usize", "isize", "str"].contains(&name.as_str())
}

/// Whether the integer dtype can hold `value`. Any other dtype can.
pub(crate) fn holds(dtype: DType, value: i128) -> bool {
    let bits = 8 * dtype.size();
    if !dtype.is_integer() {
        true
    } else if is_signed(dtype) {
        (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
    } else {
        (0..1 << bits).contains(&value)
    }
}

/// Whether the dtype has negative values.
pub(crate) fn is_signed(dtype: DType) -> bool {
    dtype.is_float() || matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64)
}

/// An expression as `rustfmt` would write it.
pub(crate) fn source_text(expr: &Expr) -> String {
    let file = syn::parse2(quote::quote!(const _: () = #expr;)).map(|file| prettyplease::unparse(&file));
    let text = file.as_ref().ok().and_then(|file| file.strip_prefix("const _: () = ")?.strip_suffix(";\n"));
    text.map_or_else(|| quote::quote!(#expr).to_string(), str::to_owned)
}
