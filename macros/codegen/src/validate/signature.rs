//! The rules for names, inputs, attributes and outputs.

use opsmith_types::limits::{MAX_GENERAL_INPUTS, MAX_INPUTS, MAX_OUTPUTS};
use syn::ext::IdentExt;

use super::default;
use crate::model::{AttributeType, Flag, Form, Kind, Port, Role, Signature, TypeSpec};
use crate::report::Report;
use crate::syntax::is_primitive;

/// Returns whether the signature is sound enough to check a body against.
pub(super) fn check(signature: &Signature, report: &mut Report) -> bool {
    names(signature, report);
    for (_, attribute) in signature.attributes() {
        match &attribute.default {
            Some(value) if signature.kind == Kind::Helper => {
                report.on(value, "a helper's parameter cannot have a default; remove it");
            }
            Some(value) => default::check(attribute.ty, value, report),
            None => {}
        }
    }
    let before = report.count();
    parameters(signature, report);
    outputs(signature, report);
    if report.count() == before {
        counts(signature, report);
    }
    report.count() == before
}

fn names(signature: &Signature, report: &mut Report) {
    // The op is also a type of this name, which would hide the primitive in its whole module.
    if is_primitive(&signature.name) {
        let name = signature.name.unraw();
        report.at(signature.name.span(), format!("`{name}` is the name of a type; choose another"));
    }
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let name = parameter.name.unraw();
        if signature.parameters[..index].iter().any(|earlier| earlier.name.unraw() == name) {
            report.at(name.span(), format!("there are two parameters named `{name}`; rename one"));
        } else if signature.kind == Kind::Reduce && name == "axes" {
            report
                .at(name.span(), "a reduce op gets an `axes` parameter by itself; remove or rename this one");
        }
    }
}

fn parameters(signature: &Signature, report: &mut Report) {
    let kind = signature.kind;
    let mut first_attribute = None;
    for parameter in &signature.parameters {
        match &parameter.role {
            Role::Attribute(attribute) => {
                first_attribute.get_or_insert(&parameter.name);
                if kind != Kind::General && attribute.ty.held_as().is_none() {
                    let message = format!(
                        "only a general op can take a `{}`; {} takes `bool`, integers, `f32` and `f64`",
                        attribute.ty.name(),
                        kind.phrase(),
                    );
                    report.at(attribute.span, message);
                }
            }
            Role::Input(port) => {
                if let Some(attribute) = first_attribute.filter(|_| kind != Kind::Helper) {
                    let name = &parameter.name;
                    let message =
                        format!("inputs come before attributes; move `{name}` before `{attribute}`");
                    report.at(name.span(), message);
                }
                if fits_kind(port, kind, report) && port.form == Form::InPlace && port.dtype == TypeSpec::Any
                {
                    report
                        .at(port.span, "an in-place input needs a dtype; give it `T`, or one such as `f32`");
                }
            }
        }
    }
}

fn fits_kind(port: &Port, kind: Kind, report: &mut Report) -> bool {
    let (needed, what) = match (port.form, &port.dtype) {
        (_, TypeSpec::Resource(_)) => (Kind::General, "resources"),
        (Form::Row, _) => (Kind::Rowwise, "rows"),
        (Form::Optional, _) => (Kind::General, "optional tensors"),
        (Form::Variadic, _) => (Kind::General, "lists of tensors"),
        (Form::InPlace, TypeSpec::Generic | TypeSpec::Fixed(_)) if kind == Kind::Elementwise => return true,
        (Form::InPlace, _) => (Kind::General, "in-place tensors"),
        (_, TypeSpec::Any | TypeSpec::Attribute(_)) => (Kind::General, "dtypes chosen at run time"),
        _ => return true,
    };
    if kind != needed {
        let message =
            format!("{} has no {what}; use a plain value, or make this {}", kind.phrase(), needed.phrase());
        report.at(port.span, message);
    }
    kind == needed
}

fn outputs(signature: &Signature, report: &mut Report) {
    for port in &signature.outputs {
        if !matches!(port.form, Form::One | Form::Row) {
            report.at(port.span, "an output cannot be optional, a list or in place; make it one tensor");
        } else if port.dtype == TypeSpec::Any {
            report.at(
                port.span,
                "an output needs a dtype: `T`, one such as `i64`, or the name of a `DType` attribute",
            );
        } else if fits_kind(port, signature.kind, report)
            && let TypeSpec::Attribute(name) = &port.dtype
            && !signature.attributes().any(|(other, a)| other == name && a.ty == AttributeType::DType)
        {
            report.at(
                name.span(),
                format!("`{name}` cannot be an output's dtype; declare it as `{name}: DType`"),
            );
        }
    }
}

fn counts(signature: &Signature, report: &mut Report) {
    let kind = signature.kind;
    let (subject, span) = (kind.phrase(), signature.name.span());
    let inputs: Vec<_> = signature.inputs().map(|(_, port)| port).collect();
    let has = |form| inputs.iter().any(|port| port.form == form);

    if let Some(output) =
        signature.outputs.first().filter(|_| kind == Kind::Elementwise && has(Form::InPlace))
    {
        report.at(
            output.span,
            "an elementwise op that updates its inputs has no output; remove it, or make it a `&mut` input",
        );
    } else if signature.outputs.is_empty() && kind != Kind::General && !has(Form::InPlace) {
        let fix = signature.origin.pick("add a return type, such as `-> T`", "list one in `outputs`");
        report.at(span, format!("{subject} needs an output; {fix}"));
    } else if signature.outputs.is_empty()
        && !has(Form::InPlace)
        && !inputs.iter().any(|port| port.is_resource())
        && ![Flag::Forwards, Flag::Stateful].into_iter().any(|flag| signature.traits.has(flag))
    {
        report.at(span, "this op has no effect; give it an output, a `&mut` input or a resource");
    }
    if kind == Kind::Helper {
        return;
    }

    let (most_inputs, most_outputs) = match kind {
        Kind::Reduce => (1, 1),
        Kind::General => (MAX_GENERAL_INPUTS, MAX_OUTPUTS),
        _ => (MAX_INPUTS, MAX_OUTPUTS),
    };
    for (extra, most, noun) in [
        (inputs.get(most_inputs).copied(), most_inputs, "input"),
        (signature.outputs.get(most_outputs), most_outputs, "output"),
    ] {
        if let Some(extra) = extra {
            let most = crate::report::counted(most, noun);
            report.at(extra.span, format!("{subject} has at most {most}; split it into several ops"));
        }
    }

    if let Some(extra) = inputs
        .iter()
        .filter(|port| port.form == Form::InPlace)
        .nth(MAX_OUTPUTS)
        .filter(|_| kind != Kind::General)
    {
        report.at(
            extra.span,
            format!("{subject} updates at most {MAX_OUTPUTS} inputs; split it into several ops"),
        );
    }

    let keyed = inputs.iter().any(|port| port.dtype == TypeSpec::Generic && port.form != Form::Optional);
    if inputs.is_empty() && kind != Kind::General {
        let fix = signature.origin.pick(
            match kind {
                Kind::Rowwise => {
                    "a parameter of a plain type is an attribute, so write `Row<T>` or `Row<f32>`"
                }
                _ => "a parameter of a plain type is an attribute, so write `T` or `Elem<f32>`",
            },
            "list one in `inputs`",
        );
        report.at(span, format!("{subject} needs a tensor input; {fix}"));
    } else if kind == Kind::Rowwise && !has(Form::Row) {
        let fix = signature.origin.pick("declare an input as `Row<T>`", "remove `PerRow` from an input");
        report.at(span, format!("a rowwise op needs a row; {fix}"));
    } else if let Some(generic) = signature.generic.as_ref().filter(|_| !keyed) {
        let name = &generic.name;
        let fix = signature.origin.pick("the type parameter", "`dtypes`");
        report.at(name.span(), format!("no required input has dtype `{name}`, so a call could not choose it; use it for one, or remove {fix}"));
    }
}
