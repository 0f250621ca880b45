//! Turns a declaration into an op, or says everything that is wrong with it.

mod default;
mod onnx;
mod pass;
mod signature;
mod traits;

use opsmith_types::DType;

pub(crate) use self::pass::{option_type, pass};
pub(crate) use self::traits::{device, device_type, lone_launch, missing_shape};
use crate::body;
use crate::model::{Bound, DTypeList, Declaration, Definition, Form, Generic, Kind, Op, Signature, TypeSpec};
use crate::report::Report;
use crate::syntax::{is_signed, unknown_dtype};

const GROUPS: [&str; 5] = ["floats", "integers", "signed", "numbers", "all"];

pub(crate) fn op(declaration: Declaration, report: &mut Report) -> Option<Op> {
    let Declaration { mut signature, dtypes, definition } = declaration;
    let before = report.count();
    let readable = signature::check(&signature, report);
    if signature.kind == Kind::Elementwise && signature.outputs.is_empty() {
        // The new value of each updated input is an output of the body.
        let updated = signature.inputs().filter(|(_, port)| port.form == Form::InPlace);
        signature.outputs = updated.map(|(_, port)| port.clone()).collect();
    }
    let general = if let Definition::General(general) = &definition { Some(general) } else { None };
    onnx::check(&signature, report);
    traits::check(&signature, general, report);
    let dtypes = table_keys(&signature, dtypes.as_ref(), report);
    let definition = match definition {
        Definition::General(general) => Definition::General(general),
        Definition::Body(block) if readable => {
            Definition::Body(body::lower(&signature, &dtypes, &block, report))
        }
        Definition::Body(_) => return None,
    };
    (report.count() == before).then_some(Op { signature, dtypes, definition })
}

/// The dtypes that a name or a group stands for.
pub(crate) fn dtypes_named(name: &str) -> Vec<DType> {
    let is_member = |dtype: &DType| match name {
        "floats" => dtype.is_float(),
        "integers" => dtype.is_integer(),
        "signed" => is_signed(*dtype),
        "numbers" => *dtype != DType::Bool,
        "all" => true,
        _ => dtype.name() == name,
    };
    DType::ELEMENTS.into_iter().filter(is_member).collect()
}

/// Resolves a list of dtypes, in table order.
pub(crate) fn dtypes(given: &DTypeList, generic: Option<&Generic>, report: &mut Report) -> Vec<DType> {
    if given.names.is_empty() {
        report.at(given.span, "`dtypes` is empty; list at least one, such as `f32`");
    }
    let mut all = Vec::new();
    for (index, (name, span)) in given.names.iter().enumerate() {
        let named = dtypes_named(name);
        if named.is_empty() {
            let names = [&DType::ELEMENTS.map(DType::name)[..], &GROUPS].concat();
            report.at(*span, unknown_dtype(name, &names));
        } else if given.names[..index].iter().any(|(earlier, _)| earlier == name) {
            report.at(*span, format!("`{name}` is listed twice; remove one"));
        } else if let Some(Generic { name: parameter, bound }) = generic
            && !named.iter().all(|&dtype| bound.admits(dtype))
        {
            let every: Vec<_> = given.names.iter().flat_map(|(name, _)| dtypes_named(name)).collect();
            let (bound, wider) = (bound.name(), Bound::tightest(&every).name());
            let message = format!(
                "`{name}` does not fit `{parameter}: {bound}`; remove it, or write `{parameter}: {wider}`"
            );
            report.at(*span, message);
        }
        all.extend(named);
    }
    all.sort();
    all.dedup();
    all
}

fn table_keys(signature: &Signature, given: Option<&DTypeList>, report: &mut Report) -> Vec<DType> {
    match (&signature.generic, given) {
        _ if signature.kind == Kind::Helper => Vec::new(),
        (Some(generic), Some(given)) => dtypes(given, Some(generic), report),
        (Some(generic), None) => {
            let group = match generic.bound {
                Bound::Float => "floats",
                Bound::Integer => "integers",
                Bound::Number => "numbers",
                Bound::Element => "all",
            };
            let example =
                signature.origin.pick(format!("dtypes({group})"), format!("dtypes = [\"{group}\"]"));
            let message = format!("say which dtypes `{}` stands for, as in `{example}`", generic.name);
            report.at(signature.name.span(), message);
            Vec::new()
        }
        (None, given) => {
            if let Some(given) = given {
                report.at(given.span, "an op with no type parameter has no `dtypes`; remove them");
            }
            match signature.inputs().find(|(_, port)| !port.is_resource()).map(|(_, port)| &port.dtype) {
                Some(TypeSpec::Fixed(dtype)) => vec![*dtype],
                _ => DType::ELEMENTS.to_vec(),
            }
        }
    }
}
