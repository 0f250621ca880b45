//! The function under `#[op]` or `#[helper]`.

use quote::format_ident;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Block, FnArg, GenericParam, Ident, Meta, Pat, ReturnType, Token, Type, TypeParamBound};

use crate::model::{
    Attribute, Bound, Form, Generic, Kind, Origin, Parameter, Port, Role, Signature, Traits, TypeSpec,
};
use crate::report::Report;
use crate::syntax::{self, ATTRIBUTE_TYPES, bare_type, element_type, named, simple_name, wrapped};

/// A function that may lack a body.
pub(super) struct Function {
    attributes: Vec<syn::Attribute>,
    visibility: syn::Visibility,
    pub sig: syn::Signature,
    pub body: Option<Block>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self {
            attributes: input.call(syn::Attribute::parse_outer)?,
            visibility: input.parse()?,
            sig: input.parse()?,
            body: match input.parse::<Option<Token![;]>>()? {
                Some(_) => None,
                None => Some(input.parse()?),
            },
        })
    }
}

impl Function {
    pub fn into_body(self, kind: Kind, report: &mut Report) -> Option<Block> {
        if self.body.is_none() {
            let message = format!("{} needs a body; replace `;` with `{{ .. }}`", kind.phrase());
            report.at(self.sig.ident.span(), message);
        }
        self.body
    }

    fn outputs(&self) -> Vec<&Type> {
        match &self.sig.output {
            ReturnType::Default => Vec::new(),
            ReturnType::Type(_, ty) => match bare_type(ty) {
                Type::Tuple(tuple) => tuple.elems.iter().collect(),
                single => vec![single],
            },
        }
    }

    pub fn signature(&self, kind: Kind, report: &mut Report) -> Option<Signature> {
        let before = report.count();
        refuse_qualifiers(&self.sig, kind.phrase(), report);
        let generic = report.ok(generic(&self.sig.generics))?;
        let mut types = Types { kind, generic: generic.as_ref().map(|g| &g.name), names: vec![] };
        let parameters: Vec<_> =
            self.sig.inputs.iter().filter_map(|input| report.ok(types.parameter(input))).collect();
        types.names = parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let outputs = self.outputs().into_iter().filter_map(|ty| report.ok(types.output(ty))).collect();
        (report.count() == before).then(|| self.with(kind, generic, parameters, outputs))
    }

    /// A signature for a stub, whatever is wrong with this one. What cannot be read becomes a `T`.
    pub fn guess(&self, kind: Kind) -> Signature {
        let first = self.sig.generics.type_params().next().map(|ty| ty.ident.clone());
        let name = first.unwrap_or_else(|| format_ident!("T"));
        let types = Types { kind, generic: Some(&name), names: vec![] };
        let unknown = || Port { dtype: TypeSpec::Generic, form: Form::One, span: name.span() };
        let mut parameters: Vec<Parameter> = Vec::new();
        for (index, input) in self.sig.inputs.iter().enumerate() {
            let is_free = |read: &Parameter| {
                read.name != "axes" && parameters.iter().all(|other| other.name != read.name)
            };
            let read = types.parameter(input).ok().filter(is_free);
            parameters.push(read.unwrap_or_else(|| Parameter {
                name: format_ident!("input_{index}"),
                role: Role::Input(unknown()),
            }));
        }
        let outputs =
            self.outputs().into_iter().map(|ty| types.output(ty).unwrap_or_else(|_| unknown())).collect();
        let mut signature = self.with(kind, None, parameters, outputs);
        let is_used = signature
            .inputs()
            .map(|(_, port)| port)
            .chain(&signature.outputs)
            .any(|port| !matches!(port.dtype, TypeSpec::Fixed(_) | TypeSpec::Resource(_)));
        let declared = generic(&self.sig.generics).ok().flatten();
        signature.generic = declared.or_else(|| is_used.then_some(Generic { name, bound: Bound::Element }));
        signature
    }

    fn with(
        &self,
        kind: Kind,
        generic: Option<Generic>,
        parameters: Vec<Parameter>,
        outputs: Vec<Port>,
    ) -> Signature {
        let (mut docs, mut forwarded) = (Vec::new(), Vec::new());
        for attribute in &self.attributes {
            match &attribute.meta {
                Meta::NameValue(pair) if pair.path.is_ident("doc") => docs.push(pair.value.clone()),
                // The typed function is always `#[inline]`.
                meta if meta.path().is_ident("inline") => {}
                _ => forwarded.push(attribute.clone()),
            }
        }
        Signature {
            name: self.sig.ident.clone(),
            kind,
            origin: Origin::Attribute,
            visibility: self.visibility.clone(),
            docs,
            forwarded,
            feature: None,
            generic,
            parameters,
            outputs,
            traits: Traits::default(),
        }
    }
}

pub(super) fn refuse_qualifiers(sig: &syn::Signature, subject: &str, report: &mut Report) {
    let unsafety = match &sig.safety {
        syn::Safety::Unsafe(token) => Some(token.span),
        _ => None,
    };
    let qualifiers = [
        ("const", sig.constness.as_ref().map(|token| token.span)),
        ("async", sig.asyncness.as_ref().map(|token| token.span)),
        ("unsafe", unsafety),
        ("extern", sig.abi.as_ref().map(|abi| abi.extern_token.span)),
    ];
    for (word, span) in qualifiers {
        if let Some(span) = span {
            report.at(span, format!("{subject} cannot be `{word}`; remove it"));
        }
    }
}

fn generic(generics: &syn::Generics) -> syn::Result<Option<Generic>> {
    if let Some(clause) = &generics.where_clause {
        let message = "write the bound beside the type parameter, as in `<T: Float>`";
        return Err(syn::Error::new_spanned(clause, message));
    }
    let mut found = None;
    for parameter in &generics.params {
        let (GenericParam::Type(ty), None) = (parameter, &found) else {
            let message = "only one type parameter is allowed; give other inputs a dtype of their own";
            return Err(syn::Error::new_spanned(parameter, message));
        };
        let name = match ty.bounds.first() {
            Some(TypeParamBound::Trait(bound)) if ty.bounds.len() == 1 => bound.path.segments.last(),
            _ => None,
        };
        let Some(name) = name else {
            let message = "give this exactly one bound: `Float`, `Integer`, `Number` or `Element`";
            return Err(syn::Error::new_spanned(parameter, message));
        };
        found = Some(Generic { name: ty.ident.clone(), bound: syntax::bound(&name.ident)? });
    }
    Ok(found)
}

/// Reads the types of one signature.
struct Types<'a> {
    kind: Kind,
    generic: Option<&'a Ident>,
    /// The parameters, which an output can name as its dtype.
    names: Vec<Ident>,
}

impl Types<'_> {
    fn parameter(&self, argument: &FnArg) -> syn::Result<Parameter> {
        let FnArg::Typed(typed) = argument else {
            let message = format!("{} is a free function; remove `self`", self.kind.phrase());
            return Err(syn::Error::new_spanned(argument, message));
        };
        let name = match &*typed.pat {
            Pat::Ident(pat) if pat.mutability.is_none() && pat.by_ref.is_none() && pat.subpat.is_none() => {
                pat.ident.clone()
            }
            other => return Err(syn::Error::new_spanned(other, "give this parameter a plain name")),
        };
        let mut default = None;
        for attribute in &typed.attrs {
            let value = attribute.parse_args::<syn::Expr>().ok();
            if !attribute.path().is_ident("default") || value.is_none() || default.is_some() {
                let message = "a parameter can only have one `#[default(value)]`";
                return Err(syn::Error::new_spanned(attribute, message));
            }
            default = value;
        }
        let role = if let Some(ty) = syntax::attribute_type(&typed.ty) {
            Role::Attribute(Box::new(Attribute { ty, span: typed.ty.span(), default }))
        } else if let Some(port) = self.port(&typed.ty)? {
            if let Some(default) = default {
                let message = format!("`{name}` is a tensor; only an attribute can have a default");
                return Err(syn::Error::new_spanned(default, message));
            }
            Role::Input(port)
        } else {
            let inputs = match self.kind {
                Kind::General => {
                    "`Tensor<T>`, `Tensor`, `Option<Tensor<T>>`, `&[Tensor<T>]`, `&mut Tensor<T>` or `Resource<R>`"
                }
                Kind::Rowwise => "`Row<T>`, `Row<u8>`, or `T` for one value per row",
                _ => "`T` or `Elem<u8>`",
            };
            let message =
                format!("an input of {} is {inputs}; an attribute is {ATTRIBUTE_TYPES}", self.kind.phrase());
            return Err(syn::Error::new_spanned(&typed.ty, message));
        };
        Ok(Parameter { name, role })
    }

    fn output(&self, ty: &Type) -> syn::Result<Port> {
        let port = |dtype| Port { dtype, form: Form::One, span: ty.span() };
        if self.kind != Kind::General && simple_name(ty).is_some_and(|name| name != "Tensor") {
            return element_type(ty, self.generic).map(port);
        }
        self.port(ty)?.ok_or_else(|| {
            let outputs = match self.kind {
                Kind::General => "`Tensor<T>`, `Tensor<i64>` or `Tensor<name>` for a `DType` attribute",
                Kind::Rowwise => "`Row<T>`, `Row<u8>`, or `T` for one value per row",
                _ => "`T` or a dtype such as `bool`",
            };
            syn::Error::new_spanned(ty, format!("an output of {} is {outputs}", self.kind.phrase()))
        })
    }

    /// `None` if `ty` does not look like a tensor of this kind of op.
    fn port(&self, ty: &Type) -> syn::Result<Option<Port>> {
        if let Some(port) = syntax::resource(ty) {
            return Ok(Some(port));
        }
        let (form, dtype) = if self.kind == Kind::General {
            let (form, tensor) = match bare_type(ty) {
                Type::Reference(reference) => match bare_type(&reference.elem) {
                    tensor if reference.mutability.is_some() => (Form::InPlace, tensor),
                    Type::Slice(slice) => (Form::Variadic, &*slice.elem),
                    _ => return Ok(None),
                },
                _ => wrapped(ty, "Option").map_or((Form::One, ty), |inner| (Form::Optional, inner)),
            };
            match named(tensor) {
                Some((name, None)) if name == "Tensor" => (form, TypeSpec::Any),
                Some((name, Some(dtype))) if name == "Tensor" => (form, self.tensor_dtype(dtype)?),
                _ => return Ok(None),
            }
        } else if let Type::Reference(reference) = bare_type(ty)
            && reference.mutability.is_some()
        {
            let Some(port) = self.port(&reference.elem)?.filter(|port| port.form == Form::One) else {
                return Ok(None);
            };
            (Form::InPlace, port.dtype)
        } else {
            match named(ty) {
                Some((name, None)) if Some(name) == self.generic || name == "T" => {
                    (Form::One, element_type(ty, self.generic)?)
                }
                Some((name, Some(dtype))) if name == "Elem" || name == "Row" => {
                    let form = if name == "Row" { Form::Row } else { Form::One };
                    (form, element_type(dtype, self.generic)?)
                }
                _ => return Ok(None),
            }
        };
        Ok(Some(Port { dtype, form, span: ty.span() }))
    }

    fn tensor_dtype(&self, ty: &Type) -> syn::Result<TypeSpec> {
        element_type(ty, self.generic).or_else(|error| match simple_name(ty) {
            Some(name) if self.names.contains(name) => Ok(TypeSpec::Attribute(name.clone())),
            _ => Err(error),
        })
    }
}
