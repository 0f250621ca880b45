//! The types of an op's results, from a graph that holds only that op.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString};

use opsmith_core::Result;
use opsmith_core::fallback::{Input, Size, ValueType};
use prost::Message;

use super::api::{Output, Owned, Raw, Status};
use super::described::{Described, c_text, tensor_value};
use super::dtypes::{code_of, code_of_type, dtype_of};
use super::engine::Engine;
use super::proto::{AttrValue, Shape};

struct Graph<'a> {
    engine: &'a Engine,
    graph: Owned,
    nodes: usize,
}

pub(super) fn result_types(engine: &Engine, op: &Described, inputs: &[Input]) -> Result<Vec<ValueType>> {
    let mut graph = Graph { engine, graph: engine.graph(), nodes: 0 };
    let sources = inputs.iter().map(|input| graph.source(input)).collect::<Result<Vec<_>>>()?;
    let node = graph.add(&op.name, &op.attributes, &op.lists, &sources)?;
    // SAFETY: it is a node of the graph.
    let count = unsafe { (engine.api.TF_OperationNumOutputs)(node) };
    op.check_results(count as usize)?;
    (0..count).map(|index| graph.type_of(Output(node, index))).collect()
}

impl Graph<'_> {
    /// `inputs` are of this graph, and as many as `lists` says the op takes.
    fn add(
        &mut self,
        op: &CStr,
        attributes: &[(CString, Vec<u8>)],
        lists: &[Option<usize>],
        mut inputs: &[Output],
    ) -> Result<Raw> {
        let (api, name) = (&self.engine.api, c_text(&format!("node{}", self.nodes))?);
        let status = Status::new(api);
        self.nodes += 1;
        // SAFETY: each call has the arguments that the header asks for. Finishing frees the description, even if it fails.
        unsafe {
            let description = (api.TF_NewOperation)(self.graph.raw, op.as_ptr(), name.as_ptr());
            for len in lists {
                let taken = inputs.split_off(..len.unwrap_or(1)).unwrap_or_default();
                match (len, taken) {
                    (None, &[input]) => (api.TF_AddInput)(description, input),
                    _ => (api.TF_AddInputList)(description, taken.as_ptr(), taken.len() as i32),
                }
            }
            let set = attributes.iter().try_for_each(|(name, value)| {
                status.check(|status| {
                    (api.TF_SetAttrValueProto)(
                        description,
                        name.as_ptr(),
                        value.as_ptr(),
                        value.len(),
                        status,
                    )
                })
            });
            set.and(status.check(|status| (api.TF_FinishOperation)(description, status)))
        }
    }

    fn source(&mut self, input: &Input) -> Result<Output> {
        let extent = |size: &Size| if let Size::Fixed(extent) = *size { extent as i64 } else { -1 };
        let (op, dtype, name, value) = match input {
            Input::Constant(tensor) => (c"Const", code_of(tensor.dtype()), c"value", tensor_value(tensor)?),
            Input::Given(ty) => {
                let shape = match ty {
                    ValueType::Tensor { shape: Some(shape), .. } => {
                        Shape::of(&shape.iter().map(extent).collect::<Vec<_>>())
                    }
                    _ => Shape { has_unknown_rank: true, ..Shape::default() },
                };
                (
                    c"Placeholder",
                    code_of_type(ty)?,
                    c"shape",
                    AttrValue { shape: Some(shape), ..Default::default() },
                )
            }
        };
        let attributes = [(c"dtype", AttrValue { dtype: Some(dtype), ..Default::default() }), (name, value)];
        Ok(Output(
            self.add(
                op,
                &attributes.map(|(name, value)| (name.to_owned(), value.encode_to_vec())),
                &[],
                &[],
            )?,
            0,
        ))
    }

    fn type_of(&self, output: Output) -> Result<ValueType> {
        let (api, graph) = (&self.engine.api, self.graph.raw);
        let status = Status::new(api);
        // SAFETY: the output is of this graph, and there is room for its rank.
        unsafe {
            let dtype = match dtype_of((api.TF_OperationOutputType)(output)) {
                Ok(dtype) => dtype,
                Err(opaque) => return Ok(ValueType::Opaque(opaque)),
            };
            let rank = status.check(|status| (api.TF_GraphGetTensorNumDims)(graph, output, status))?;
            let Ok(len) = usize::try_from(rank) else { return Ok(ValueType::Tensor { dtype, shape: None }) };
            let mut extents = vec![0; len];
            status.check(|status| {
                (api.TF_GraphGetTensorShape)(graph, output, extents.as_mut_ptr(), rank, status)
            })?;
            let size = |extent: i64| extent.try_into().map_or(Size::Unknown, Size::Fixed);
            Ok(ValueType::Tensor { dtype, shape: Some(extents.into_iter().map(size).collect()) })
        }
    }
}
