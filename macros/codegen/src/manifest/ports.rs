//! The strings in `inputs`, `attributes` and `outputs`.

use proc_macro2::Span;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Token, Type};

use super::reader::{Reader, Text};
use crate::model::{Attribute, Form, Kind, Parameter, Port, Role, TypeSpec};
use crate::syntax::{
    ATTRIBUTE_TYPES, attribute_type, bare_type, element_type, resource, simple_name, wrapped,
};

/// Reads the parameters and outputs of one entry.
pub(super) struct Ports {
    pub kind: Kind,
    /// `T`.
    pub generic: Ident,
}

impl Ports {
    /// `x`, or `x: type`.
    pub fn input(&self, reader: &mut Reader<'_>, text: &Text<'_>) -> Option<Parameter> {
        let parser = |input: ParseStream<'_>| {
            let name: Ident = input.parse()?;
            let colon = input.parse::<Option<Token![:]>>()?;
            Ok((name, colon.map(|_| input.parse::<Type>()).transpose()?))
        };
        let usage =
            "an input is a name that is not a keyword, and perhaps a type, as in \"x\" or \"mask: bool\"";
        let (name, ty) = reader.parse(text, parser, usage)?;
        let port = match ty {
            Some(ty) => reader.report.ok(self.port(&ty, &[]))?,
            None => self.plain(name.span()),
        };
        Some(Parameter { name, role: Role::Input(port) })
    }

    /// `name: type`, or `name: type = default`.
    pub fn attribute(reader: &mut Reader<'_>, text: &Text<'_>) -> Option<Parameter> {
        let parser = |input: ParseStream<'_>| {
            let (name, _, ty): (Ident, Token![:], Type) = (input.parse()?, input.parse()?, input.parse()?);
            let equals = input.parse::<Option<Token![=]>>()?;
            Ok((name, ty, equals.map(|_| input.parse::<Expr>()).transpose()?))
        };
        let usage = "an attribute is a name, a type and perhaps a default, as in \"eps: f32 = 1e-5\"";
        let (name, written, default) = reader.parse(text, parser, usage)?;
        let Some(ty) = attribute_type(&written) else {
            reader.report.on(written, format!("an attribute is {ATTRIBUTE_TYPES}"));
            return None;
        };
        Some(Parameter {
            name,
            role: Role::Attribute(Box::new(Attribute { ty, span: written.span(), default })),
        })
    }

    /// A type, which may be the name of one of the `parameters`.
    pub fn output(&self, reader: &mut Reader<'_>, text: &Text<'_>, parameters: &[Parameter]) -> Option<Port> {
        let ty =
            reader.parse(text, Type::parse, "an output is a type with no name, as in \"T\" or \"bool\"")?;
        reader.report.ok(self.port(&ty, parameters))
    }

    /// What an input with no type is, and the output when none is listed.
    pub fn plain(&self, span: Span) -> Port {
        Port { dtype: TypeSpec::Generic, form: self.plain_form(), span }
    }

    fn plain_form(&self) -> Form {
        if self.kind == Kind::Rowwise { Form::Row } else { Form::One }
    }

    fn port(&self, ty: &Type, parameters: &[Parameter]) -> syn::Result<Port> {
        if let Some(port) = resource(ty) {
            return Ok(port);
        }
        let wrappers = [("Option", Form::Optional), ("Row", Form::Row), ("PerRow", Form::One)];
        let (form, element) = match bare_type(ty) {
            Type::Reference(reference) if reference.mutability.is_some() => (Form::InPlace, &*reference.elem),
            Type::Slice(slice) => (Form::Variadic, &*slice.elem),
            _ => (wrappers.into_iter().find_map(|(name, form)| Some((form, wrapped(ty, name)?))))
                .unwrap_or((self.plain_form(), ty)),
        };
        if self.kind != Kind::Rowwise && wrapped(ty, "PerRow").is_some() {
            let message = format!("{} has no rows; remove `PerRow`", self.kind.phrase());
            return Err(syn::Error::new_spanned(ty, message));
        }
        let dtype = match simple_name(element) {
            None => {
                let message = "a tensor's type is `T`, a dtype or `Any`, perhaps as `Option<T>`, `[T]`, `&mut T` or `PerRow<T>`";
                return Err(syn::Error::new_spanned(ty, message));
            }
            Some(name) if name == "Any" => TypeSpec::Any,
            Some(name) => element_type(element, Some(&self.generic)).or_else(|error| {
                let is_parameter = parameters.iter().any(|parameter| parameter.name == *name);
                if is_parameter { Ok(TypeSpec::Attribute(name.clone())) } else { Err(error) }
            })?,
        };
        Ok(Port { dtype, form, span: ty.span() })
    }
}
