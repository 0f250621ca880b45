//! A region as the bytes of a model.

use std::collections::BTreeMap;
use std::ffi::CString;

use opsmith_core::Result;
use opsmith_core::fallback::{ForeignOp, Input, Region, Step};
use opsmith_onnx_format::proto::{self, Opset, Type, ValueInfo};
use opsmith_onnx_format::{Verbatim, attribute};
use prost::Message;
use prost::bytes::Bytes;

use super::session::Purpose;
use crate::error;

/// The opset of an op that names none. From the next one on, the library lacks kernels for many old ops.
pub(super) const DEFAULT_OPSET: i64 = 21;

/// The first that has all that is written here.
const IR_VERSION: i64 = 10;

/// That of the functions which are made here.
const OWN_DOMAIN: &str = "opsmith";

pub(super) struct Model {
    pub bytes: Vec<u8>,
    /// The names of the inputs that a run is given.
    pub inputs: Vec<CString>,
    pub outputs: Vec<CString>,
    /// Where external data may be read. Without a file it is no folder, or the working one would serve.
    pub folder: CString,
}

/// No subgraph of a file has such a name, so none is shadowed.
fn value_name(number: usize) -> String {
    format!("{OWN_DOMAIN}/{number}")
}

/// The domain and the type of an op.
pub(super) fn split(op: &ForeignOp) -> (&str, &str) {
    let name = op.own_name();
    match name.rsplit_once("::").or_else(|| name.rsplit_once('.')) {
        Some(("ai.onnx", op_type)) => ("", op_type),
        parts => parts.unwrap_or(("", name)),
    }
}

/// The versions that an op insists on.
pub(super) fn opsets(op: &ForeignOp) -> Vec<(&str, i64)> {
    match op.definition::<Verbatim>() {
        Some(verbatim) => {
            verbatim.opsets.iter().map(|(domain, version)| (domain.as_str(), *version)).collect()
        }
        None => Vec::from_iter(op.version().map(|version| (split(op).0, version))),
    }
}

fn encoded(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}

/// `names` with an empty one at each absent position.
fn with_gaps(names: impl IntoIterator<Item = String>, absent: &[usize]) -> Vec<String> {
    let mut names = names.into_iter();
    (0..)
        .map_while(|position| if absent.contains(&position) { Some(String::new()) } else { names.next() })
        .collect()
}

impl Model {
    /// Only for types, the library is told which extents are equal, so that it can say so of the outputs.
    pub fn new(region: &Region, inputs: &[Input], opset: i64, purpose: Purpose) -> Result<Self> {
        let mut graph = proto::Graph { name: OWN_DOMAIN.to_owned(), ..Default::default() };
        let mut given = Vec::new();
        for (number, input) in inputs.iter().enumerate() {
            match input {
                Input::Constant(tensor) => {
                    graph.initializers.push(encoded(&proto::Tensor::of(value_name(number), tensor)?))
                }
                Input::Given(ty) => {
                    let mut ty = Type::of(ty)?;
                    if purpose.runs() {
                        ty.edit_extents(&|extent| extent.name = None);
                    }
                    graph.inputs.push(encoded(&ValueInfo { name: value_name(number), ty: Some(ty) }));
                    given.push(number);
                }
            }
        }
        let declared = |&number: &usize| encoded(&ValueInfo { name: value_name(number), ty: None });
        graph.outputs = region.outputs.iter().map(declared).collect();

        // A domain that is not listed has its newest version.
        let asked = region.steps.iter().flat_map(|step| opsets(&step.op));
        let versions: BTreeMap<_, _> = [("", opset), (OWN_DOMAIN, 1)].into_iter().chain(asked).collect();
        let opsets: Vec<_> = versions
            .into_iter()
            .map(|(domain, version)| Opset { domain: domain.to_owned(), version })
            .collect();
        let (mut functions, mut first_result) = (Vec::new(), inputs.len());
        for step in &region.steps {
            graph.nodes.push(encoded(&node(step, first_result, &opsets, &mut functions)?));
            first_result += step.results;
        }
        if purpose == Purpose::TypesInFunction {
            let outputs: Vec<_> = region.outputs.iter().copied().map(value_name).collect();
            let (inputs, nodes) =
                ((0..inputs.len()).map(value_name).collect::<Vec<_>>(), std::mem::take(&mut graph.nodes));
            let function =
                proto::Function { inputs: inputs.clone(), outputs, nodes, ..own_function("Region", &opsets) };
            graph.nodes.push(encoded(&call_of(&function, inputs, Vec::new())));
            functions.push(encoded(&function));
        }
        let mut definitions = region.steps.iter().filter_map(|step| step.op.definition::<Verbatim>());
        let shared = definitions.find(|verbatim| verbatim.is_nested).map(|verbatim| &verbatim.shared);
        functions.extend(shared.iter().flat_map(|shared| &shared.functions).cloned());
        let folder = shared.and_then(|shared| CString::new(shared.folder.as_ref()?.to_str()?).ok());

        let model = proto::Model { ir_version: IR_VERSION, graph: Some(encoded(&graph)), opsets, functions };
        if i32::try_from(model.encoded_len()).is_err() {
            return Err(error!(
                Memory,
                "its attributes and constants take more than 2 GiB; pass them as inputs"
            ));
        }
        let names = |numbers: &[usize]| {
            numbers.iter().filter_map(|&number| CString::new(value_name(number)).ok()).collect()
        };
        Ok(Self {
            bytes: model.encode_to_vec(),
            inputs: names(&given),
            outputs: names(&region.outputs),
            folder: folder.unwrap_or_else(|| c"/dev/null".to_owned()),
        })
    }
}

fn node(
    step: &Step,
    first_result: usize,
    opsets: &[Opset],
    functions: &mut Vec<Bytes>,
) -> Result<proto::Node> {
    let (op, verbatim, (domain, op_type)) = (&step.op, step.op.definition::<Verbatim>(), split(&step.op));
    let own = op.attributes().iter().map(|(name, value)| attribute(name, value));
    let attributes = own.chain(verbatim.iter().flat_map(|verbatim| &verbatim.attributes).cloned().map(Ok));
    let inputs: Vec<_> = step.inputs.iter().copied().map(value_name).collect();
    let outputs: Vec<_> = (first_result..first_result + step.results).map(value_name).collect();
    let captures = verbatim.map_or(&[][..], |verbatim| &verbatim.captures);
    // An input can come twice, but a function's parameter cannot.
    let listed = inputs.len().saturating_sub(captures.len());
    let parameters: Vec<_> = (0..listed).map(|position| format!("{OWN_DOMAIN}/input{position}")).collect();
    let mut all_outputs = with_gaps(outputs.clone(), op.absent_results());
    // Some kernels crash on a missing output that is not optional, and a caller cannot be expected to know which.
    for (position, name) in
        all_outputs.iter_mut().enumerate().filter(|(_, name)| verbatim.is_none() && name.is_empty())
    {
        *name = format!("{}.unused{position}", value_name(first_result));
    }
    let wrapped = verbatim.filter(|verbatim| verbatim.is_nested);
    let node = proto::Node {
        inputs: with_gaps(
            if wrapped.is_some() { parameters.clone() } else { inputs.clone() },
            op.absent_inputs(),
        ),
        outputs: all_outputs,
        overload: verbatim.map(|verbatim| verbatim.overload.clone()).unwrap_or_default(),
        op_type: op_type.to_owned(),
        domain: domain.to_owned(),
        attributes: attributes.collect::<Result<_>>()?,
        name: String::new(),
    };
    let Some(verbatim) = wrapped else { return Ok(node) };

    // A function gives the subgraphs the names that they had in their file, whatever else is in the region.
    let (attribute_names, attributes) = verbatim.outer_attributes.iter().cloned().unzip();
    let function = proto::Function {
        inputs: [&parameters, captures].concat(),
        outputs,
        attribute_names,
        nodes: vec![encoded(&node)],
        ..own_function(&format!("{op_type}{first_result}"), opsets)
    };
    functions.push(encoded(&function));
    Ok(call_of(&function, inputs, attributes))
}

fn own_function(name: &str, opsets: &[Opset]) -> proto::Function {
    proto::Function {
        name: name.to_owned(),
        domain: OWN_DOMAIN.to_owned(),
        opsets: opsets.to_vec(),
        ..Default::default()
    }
}

/// Its outputs have the names that they have in the function.
fn call_of(function: &proto::Function, inputs: Vec<String>, attributes: Vec<Bytes>) -> proto::Node {
    let proto::Function { outputs, name, domain, .. } = function;
    proto::Node {
        inputs,
        outputs: outputs.clone(),
        op_type: name.clone(),
        domain: domain.clone(),
        attributes,
        ..Default::default()
    }
}
