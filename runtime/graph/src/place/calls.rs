//! Places the functions of the library, once for each situation that they are run in.

use opsmith_core::{Context, Device, DeviceSpec, Result};
use rustc_hash::FxHashMap;

use super::handles::Returned;
use super::placer::place_graph;
use crate::error;
use crate::ir::{FunctionId, Graph, Library};

/// All that a function's placement depends on, within one context.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// The caller's request.
    pub default: DeviceSpec,
    pub argument_devices: Vec<Device>,
}

pub(super) struct Functions<'a> {
    pub context: &'a Context,
    pub returned: Returned,
    library: &'a mut Library,
    /// Each function as it was before its first site had it placed.
    unplaced: FxHashMap<FunctionId, Graph>,
    placed: FxHashMap<(FunctionId, Site), FunctionId>,
}

impl<'a> Functions<'a> {
    /// Each of `callees` comes after those that it runs.
    pub fn new(context: &'a Context, library: &'a mut Library, callees: &[FunctionId]) -> Result<Self> {
        let returned = Returned::of(library, callees)?;
        Ok(Self { context, returned, library, unplaced: FxHashMap::default(), placed: FxHashMap::default() })
    }

    /// The function as it is placed for `site`. This recurses only as deep as calls may nest.
    pub fn instance(&mut self, function: FunctionId, site: &Site) -> Result<FunctionId> {
        let key = (function, site.clone());
        if let Some(&instance) = self.placed.get(&key) {
            return Ok(instance);
        }
        let is_first = !self.unplaced.contains_key(&function);
        let mut graph =
            self.unplaced.entry(function).or_insert_with(|| self.library[function].clone()).clone();
        place_graph(&mut graph, site, self).map_err(|cause| {
            opsmith_core::Error::new(cause.kind(), format!("in the function {function}: {cause}"))
        })?;
        let instance = if is_first { function } else { self.library.add(Graph::default()) };
        self.library[instance] = graph;
        self.placed.insert(key, instance);
        Ok(instance)
    }

    /// Where a placed function leaves its results.
    pub fn result_devices(&self, instance: FunctionId) -> Result<Vec<Device>> {
        let graph = &self.library[instance];
        let devices: Option<_> = graph.results().iter().map(|&result| graph.device_of(result)).collect();
        devices.ok_or_else(|| {
            error!(Graph, "the function {instance} has a result with no device; place it first")
        })
    }
}
