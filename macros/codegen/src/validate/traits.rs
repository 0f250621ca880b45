//! The rules for what an op tells the placer and the passes, and for the ways a general op can be defined.

use opsmith_types::{DeviceSpec, DeviceType};
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::model::{Flag, Form, General, Kind, Port, Signature, Traits, TypeSpec};
use crate::report::{Report, unknown};

/// Reads a device name, with the parser that the runtime uses.
pub(crate) fn device(text: &str, span: Span, report: &mut Report) -> Option<DeviceSpec> {
    text.parse().map_err(|error| report.at(span, error)).ok()
}

/// Reads a device name that stands for all devices of one type.
pub(crate) fn device_type(text: &str, span: Span, report: &mut Report) -> Option<(DeviceType, Span)> {
    let spec = device(text, span, report)?;
    let whole_type = |device_type: &DeviceType| spec == DeviceSpec::new(device_type.clone(), None);
    let found = [DeviceType::Cpu, DeviceType::Gpu].into_iter().find(whole_type);
    if found.is_none() {
        report
            .at(span, format!("{text:?} is not a type of device that has kernels; write \"cpu\" or \"gpu\""));
    }
    Some((found?, span))
}

pub(super) fn check(signature: &Signature, general: Option<&General>, report: &mut Report) {
    let traits = &signature.traits;
    if let Some((span, devices)) = &traits.devices {
        if devices.is_empty() {
            report.at(*span, "`devices` is empty; list \"cpu\", \"gpu\" or both");
        } else if let Some((prefers, span)) =
            traits.prefers.as_ref().filter(|(prefers, _)| !devices.contains(prefers))
        {
            report.at(
                *span,
                format!("the op prefers a {prefers}, which is not among its `devices`; add it there"),
            );
        }
    } else if let Some((DeviceType::Gpu, span)) = traits.prefers
        && general.is_some_and(|general| general.cpu.is_some() && general.cuda.is_none())
    {
        report.at(
            span,
            "the op prefers a GPU, but has no kernel for one; list \"cpu\" and \"gpu\" in `devices`",
        );
    }
    host_memory(signature, report);
    if let Some(span) = traits.span_of(Flag::Commutative) {
        let ports: Vec<_> = signature.inputs().map(|(_, port)| (&port.dtype, port.form)).collect();
        if !matches!(ports[..], [a @ (_, Form::One | Form::Row), b, ..] if a == b) {
            report.at(span, "a `commutative` op starts with two inputs of one type; add one, or remove this");
        }
    }
    if let Some(span) =
        traits.span_of(Flag::MetadataOnly).filter(|_| general.is_none_or(|general| general.run.is_none()))
    {
        report.at(
            span,
            "a kernel gets the elements of its inputs; a `metadata_only` op is a general one with `run`",
        );
    }
    if let Some(general) = general {
        cuda(signature, general, report);
    }
    match general {
        Some(general) if traits.has(Flag::Forwards) => forwarding(signature, general, report),
        Some(general) => definition(signature, general, report),
        None => {}
    }
}

fn cuda(signature: &Signature, general: &General, report: &mut Report) {
    let Some(cuda) = &general.cuda else { return };
    if !general.takes_cuda(signature) {
        let message = "CUDA C is for an op that has no `run` or `forwards`, no resource, and only plain inputs in \
                       `host_memory`; remove `unsafe_cuda`";
        report.at(cuda.span, message);
    } else if let Some((span, devices)) = &signature.traits.devices
        && !devices.contains(&DeviceType::Gpu)
    {
        report.at(*span, "the op has CUDA C, but \"gpu\" is not among its `devices`; remove `devices`");
    }
}

/// Reports a `launch` that has no `unsafe_cuda` beside it. `empty` is how to say that it needs no source.
pub(crate) fn lone_launch(launch: &syn::Path, empty: &str, report: &mut Report) {
    let message = format!(
        "a launch function is trusted as `unsafe` code is; add `unsafe_cuda` with its source, or `unsafe_cuda = {empty}`"
    );
    report.on(launch, message);
}

fn host_memory(signature: &Signature, report: &mut Report) {
    let Traits { host_memory, .. } = &signature.traits;
    let inputs = signature.inputs().map(|(name, _)| name.unraw());
    let names: Vec<_> = inputs.chain(signature.output_names()).map(|name| name.to_string()).collect();
    for (name, span) in host_memory {
        if signature.kind != Kind::General {
            let subject = signature.kind.phrase();
            return report.at(
                *span,
                format!("{subject} reads and writes on its own device; `host_memory` is for general ops"),
            );
        } else if !names.contains(name) {
            report.at(
                *span,
                unknown("input or output", name, &names.iter().map(String::as_str).collect::<Vec<_>>()),
            );
        }
    }
}

fn forwarding(signature: &Signature, general: &General, report: &mut Report) {
    let inputs: Vec<_> = signature.inputs().map(|(_, port)| port).collect();
    let has_one_input = matches!(inputs[..], [port] if matches!(port.form, Form::One | Form::Variadic) && !port.is_resource());
    if !has_one_input || signature.parameters.len() > 1 || !signature.outputs.is_empty() {
        let message = "an op that `forwards` declares one tensor or one list, and no attribute or output; its result is the same";
        report.at(signature.name.span(), message);
    }
    for path in [&general.shape, &general.cpu, &general.run].into_iter().flatten() {
        report.on(path, "an op that `forwards` needs no function; remove this one");
    }
    if general.overwrites {
        report.at(general.span, "an op that `forwards` writes no output; remove `overwrites`");
    }
}

/// Reports a general op that names no shape function, if one of its outputs has a shape.
pub(crate) fn missing_shape(outputs: &[Port], fix: &str, span: Span, report: &mut Report) {
    if outputs.iter().any(|port| !port.is_resource()) {
        report.at(span, format!("a general op needs a shape function; add `{fix}`"));
    }
}

fn definition(signature: &Signature, general: &General, report: &mut Report) {
    if general.shape.is_none() {
        let fix = signature.origin.pick("shape = path", "shape = \"path\"");
        missing_shape(&signature.outputs, fix, general.span, report);
    }
    let Some(run) = &general.run else {
        for port in signature.outputs.iter().filter(|port| matches!(port.dtype, TypeSpec::Resource(_))) {
            report.at(
                port.span,
                "a kernel cannot make a resource; name a function that returns its value with `run`",
            );
        }
        return;
    };
    if general.cpu.is_some() || general.overwrites {
        report.at(run.span(), "`run` makes the outputs itself; remove it, or remove `cpu` and `overwrites`");
    }
    for (_, port) in signature.inputs().filter(|(_, port)| port.form == Form::InPlace) {
        report.at(
            port.span,
            "a `run` function cannot update an input; return the new tensor, or use a `cpu` kernel",
        );
    }
}
