//! A call held against the op's definition: which tensors are which input, and each attribute in its own type.

use std::ffi::CString;

use opsmith_core::fallback::{ForeignOp, Input, Region, Setting};
use opsmith_core::{DType, Result, Tensor};
use prost::Message;

use super::dtypes::{code_named, code_of, code_of_type};
use super::engine::Engine;
use super::proto::{self, ArgDef, AttrValue, List, OpDef, Shape};
use crate::{error, signed};

pub(super) struct Described {
    pub name: CString,
    /// Each with its `AttrValue`. Those that the inputs imply come last.
    pub attributes: Vec<(CString, Vec<u8>)>,
    pub stated_attributes: usize,
    /// By input of the op: the length of the list, if it is one.
    pub lists: Vec<Option<usize>>,
    pub results: usize,
    pub is_stateful: bool,
}

pub(super) fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Argument, "the name {text:?} has a NUL; remove it"))
}

impl Described {
    pub fn new(engine: &Engine, region: &Region, inputs: &[Input]) -> Result<Self> {
        let step = match &region.steps[..] {
            [step]
                if step.inputs.iter().copied().eq(0..inputs.len())
                    && step.results == region.outputs.len() =>
            {
                step
            }
            _ => {
                return Err(error!(
                    Unsupported,
                    "TensorFlow runs one op at a time; give each its own region"
                ));
            }
        };
        let (op, name) = (&step.op, c_text(step.op.own_name())?);
        if op.version().is_some() || !op.absent_inputs().is_empty() || !op.absent_results().is_empty() {
            return Err(error!(
                Argument,
                "TensorFlow's ops have no versions, and nothing optional; give every input"
            ));
        }
        // Otherwise it gives memory that was never written, as some of the internal ops do.
        let zeroed = (step.op.own_name() == "Empty").then(|| op.clone().with("init", true));
        let op = zeroed.as_ref().unwrap_or(op);
        if op.own_name().starts_with('_') {
            return Err(error!(Unsupported, "it is internal to TensorFlow; use a name from `tf.raw_ops`"));
        }
        let definition = engine.op_def(&name)?;
        let stated =
            op.attributes().iter().map(|(name, value)| Ok((name, stated(&definition, name, value)?)));
        let mut attributes = stated.collect::<Result<Vec<_>>>()?;
        let (stated_attributes, lists) = (attributes.len(), lists(&definition, op, inputs.len())?);
        let code = |input: &Input| match input {
            Input::Given(ty) => code_of_type(ty),
            Input::Constant(tensor) => Ok(code_of(tensor.dtype())),
        };
        let mut codes = inputs.iter().map(code).collect::<Result<Vec<_>>>()?.into_iter();
        for (arg, len) in definition.inputs.iter().zip(&lists) {
            let dtypes: Vec<_> = codes.by_ref().take(len.unwrap_or(1)).collect();
            let implied = [
                (
                    &arg.type_attribute,
                    dtypes.first().map(|&dtype| AttrValue { dtype: Some(dtype), ..Default::default() }),
                ),
                (
                    &arg.count_attribute,
                    Some(AttrValue { int: Some(dtypes.len() as i64), ..Default::default() }),
                ),
                (&arg.types_attribute, Some(list(List { dtypes, ..Default::default() }))),
            ];
            for (name, value) in implied {
                let is_new = !name.is_empty() && attributes.iter().all(|(known, _)| *known != name);
                attributes.extend(value.filter(|_| is_new).map(|value| (name, value)));
            }
        }
        let attributes =
            attributes.into_iter().map(|(name, value)| Ok((c_text(name)?, value.encode_to_vec())));
        Ok(Self {
            name,
            attributes: attributes.collect::<Result<_>>()?,
            stated_attributes,
            lists,
            results: step.results,
            is_stateful: definition.is_stateful,
        })
    }

    pub fn check_results(&self, found: usize) -> Result<()> {
        match self.results {
            wanted if wanted == found => Ok(()),
            wanted => Err(error!(Argument, "it has {found} results, not {wanted}; take as many")),
        }
    }
}

/// Lists whose length no attribute states share the tensors that are left, which is clear if one attribute counts them all.
fn lists(definition: &OpDef, op: &ForeignOp, tensors: usize) -> Result<Vec<Option<usize>>> {
    fn counter(arg: &ArgDef) -> Option<&String> {
        [&arg.count_attribute, &arg.types_attribute].into_iter().find(|name| !name.is_empty())
    }

    let stated = |counter: &String| match &op.attributes().iter().find(|(name, _)| name == counter)?.1 {
        &Setting::Int(len) => usize::try_from(len).ok(),
        Setting::DTypes(list) => Some(list.len()),
        Setting::Ints(list) => Some(list.len()),
        Setting::Texts(list) => Some(list.len()),
        _ => None,
    };
    let open: Vec<_> =
        definition.inputs.iter().filter_map(counter).filter(|name| stated(name).is_none()).collect();
    if let Some(other) = open.iter().find(|name| **name != open[0]) {
        return Err(error!(
            Argument,
            "it takes several lists; say how long they are, with `{}` and `{other}`", open[0]
        ));
    }
    let lengths = |share: usize| {
        definition.inputs.iter().map(move |arg| counter(arg).map(|name| stated(name).unwrap_or(share)))
    };
    let total = |share| lengths(share).fold(0usize, |total, len| total.saturating_add(len.unwrap_or(1)));
    let share = tensors.saturating_sub(total(0)).checked_div(open.len()).unwrap_or(0);
    if total(share) != tensors {
        let name =
            |arg: &ArgDef| if counter(arg).is_some() { format!("{}..", arg.name) } else { arg.name.clone() };
        let names: Vec<_> = definition.inputs.iter().map(name).collect();
        return Err(error!(
            Argument,
            "it takes ({}), but is given {tensors} tensors; give one for each",
            names.join(", ")
        ));
    }
    Ok(lengths(share).collect())
}

fn list(list: List) -> AttrValue {
    AttrValue { list: Some(list), ..Default::default() }
}

pub(super) fn tensor_value(tensor: &Tensor) -> Result<AttrValue> {
    let mut proto = proto::Tensor {
        dtype: code_of(tensor.dtype()),
        shape: Some(Shape::of(&signed(tensor.shape()))),
        ..Default::default()
    };
    match tensor.dtype() {
        DType::String => proto.strings = tensor.strings()?.into_iter().map(<[u8]>::to_vec).collect(),
        _ => proto.content = tensor.to_bytes()?,
    }
    Ok(AttrValue { tensor: Some(proto), ..Default::default() })
}

fn stated(definition: &OpDef, name: &str, value: &Setting) -> Result<AttrValue> {
    let Some(attribute) = definition.attributes.iter().find(|attribute| attribute.name == name) else {
        let names: Vec<_> = definition.attributes.iter().map(|attribute| &attribute.name).collect();
        return Err(error!(Argument, "it has no attribute {name:?}; use one of {names:?}"));
    };
    let unfit = || {
        error!(
            Argument,
            "its attribute {name:?} is a {}, but is given {value:?}; make them agree", attribute.ty
        )
    };
    let code = |code: &i64| i32::try_from(*code).ok().filter(|code| (1..64).contains(code)).ok_or_else(unfit);
    let named = |name: &Vec<u8>| code_named(name).ok_or_else(unfit);
    let (mut one, mut many) = (AttrValue::default(), List::default());
    match (attribute.ty.as_str(), value) {
        ("bool", &Setting::Bool(value)) => one.flag = Some(value),
        ("int", &Setting::Int(value)) => one.int = Some(value),
        ("float", &Setting::Float(value)) => one.float = Some(value),
        ("float", &Setting::Int(value)) => one.float = Some(value as f32),
        ("string", Setting::Text(text)) => one.text = Some(text.clone()),
        ("type", &Setting::DType(dtype)) => one.dtype = Some(code_of(dtype)),
        ("type", Setting::Text(name)) => one.dtype = Some(named(name)?),
        ("type", Setting::Int(number)) => one.dtype = Some(code(number)?),
        ("shape", Setting::Ints(extents)) => one.shape = Some(Shape::of(extents)),
        ("tensor", Setting::Tensor(tensor)) => return tensor_value(tensor),
        ("list(bool)", Setting::Bools(list)) => many.flags.clone_from(list),
        ("list(int)", Setting::Ints(list)) => many.ints.clone_from(list),
        ("list(float)", Setting::Floats(list)) => many.floats.clone_from(list),
        ("list(float)", Setting::Ints(list)) => {
            many.floats = list.iter().map(|&value| value as f32).collect()
        }
        ("list(string)", Setting::Texts(list)) => many.texts.clone_from(list),
        ("list(type)", Setting::DTypes(list)) => many.dtypes = list.iter().copied().map(code_of).collect(),
        ("list(type)", Setting::Texts(list)) => {
            many.dtypes = list.iter().map(named).collect::<Result<_>>()?
        }
        ("list(type)", Setting::Ints(list)) => many.dtypes = list.iter().map(code).collect::<Result<_>>()?,
        ("list(shape)", Setting::Shapes(list)) => {
            many.shapes = list.iter().map(|extents| Shape::of(extents)).collect()
        }
        ("func" | "list(func)", _) => {
            return Err(error!(
                Unsupported,
                "its attribute {name:?} is a function; use `cond` or `while_loop`"
            ));
        }
        _ => return Err(unfit()),
    }
    Ok(if attribute.ty.starts_with("list") { list(many) } else { one })
}
