//! A node that a fallback runtime runs.

use std::collections::{BTreeMap, BTreeSet};

use opsmith_core::fallback::{Input, Prepared, Region, forbidden};
use opsmith_core::placement::Rule;
use opsmith_core::{Context, DType, Device, Result, Tensor};
use smallvec::SmallVec;

use super::routine::Values;
use crate::error;
use crate::ir::{Graph, Module, NodeId, NodeKind};
use crate::place::key_of;

/// The most bytes of constants that a region is compiled with. Its runtime keeps a copy, which it can pack.
const MOST_CONSTANT_BYTES: usize = 1 << 30;

#[derive(Debug)]
pub(super) struct Foreign {
    prepared: Prepared,
    /// By input: whether the runtime lacks it.
    is_given: Vec<bool>,
    /// What the graph takes each result to be.
    dtypes: Vec<DType>,
    pub is_stateful: bool,
}

impl Foreign {
    pub fn new(graph: &Graph, id: NodeId, region: &Region) -> Result<Self> {
        let inputs = graph.foreign_inputs(graph[id].inputs(), MOST_CONSTANT_BYTES);
        Ok(Self {
            prepared: Prepared::new(region, &inputs)?,
            is_given: inputs.iter().map(|input| matches!(input, Input::Given(_))).collect(),
            dtypes: graph[id].output_types().map(|ty| ty.dtype()).collect(),
            is_stateful: graph[id].is_stateful(),
        })
    }

    pub fn run(&self, inputs: &[Tensor]) -> Result<Values> {
        // Only a graph that has not been placed lacks its copies.
        let given = inputs.iter().zip(&self.is_given).filter(|(_, is_given)| **is_given);
        let given =
            given.map(|(input, _)| super::single::bring(input, Device::HOST)).collect::<Result<Values>>()?;
        let results = self.prepared.run(&given.iter().collect::<SmallVec<[_; 8]>>())?;
        let is_other =
            |&(result, &dtype): &(&Tensor, &DType)| dtype != DType::Opaque && result.dtype() != dtype;
        match results.iter().zip(&self.dtypes).find(is_other) {
            Some((result, dtype)) => Err(error!(
                Fallback,
                "{:?} gives {}, where the function has {dtype}; cast that value",
                self.prepared,
                result.dtype()
            )),
            None => Ok(results.into_iter().collect()),
        }
    }
}

/// Fails, with the names of all the ops, if the module needs a fallback that is forbidden or not installed.
pub(super) fn check_available(module: &Module) -> Result<()> {
    let context = Context::current();
    // By prefix. A declared op that nothing stands in for any longer fails when it runs.
    let mut needs = BTreeMap::<&str, BTreeSet<String>>::new();
    for (_, graph) in module.graphs()? {
        for (id, node) in graph.nodes() {
            match node.kind() {
                NodeKind::Foreign(region) => {
                    let names = region.names().into_iter().map(|name| name.escape_debug().to_string());
                    needs.entry(region.runtime()?.prefix()).or_default().extend(names);
                }
                NodeKind::Op(call)
                    if node.placement().is_some_and(|placement| placement.rule == Rule::Fallback) =>
                {
                    let key = key_of(graph, id, call);
                    if let Some(runtime) = context.stand_in_for(call.op(), key) {
                        needs
                            .entry(runtime.prefix())
                            .or_default()
                            .insert(format!("{} for {key}", call.op().name()));
                    }
                }
                _ => {}
            }
        }
    }
    if !needs.is_empty() && !context.allows_fallback() {
        return Err(forbidden(&needs.values().flatten().collect::<Vec<_>>()));
    }
    needs.into_iter().try_for_each(|(prefix, names)| {
        context.fallback_runtime(prefix)?.load().map_err(|cause| {
            let names: Vec<_> = names.into_iter().collect();
            opsmith_core::Error::new(
                cause.kind(),
                format!("the fallback is needed for {}, but {cause}", names.join(", ")),
            )
        })
    })
}
