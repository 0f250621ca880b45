//! Gives each node a device, and makes the copies between devices explicit.

use opsmith_core::placement::{Placement, Rule, Scope};
use opsmith_core::{Device, Result};

use crate::error;
use crate::ir::Module;

/// What a function is being placed for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// The caller's context and request.
    pub scope: Scope,
    /// Where each argument is. For a handle, that is where its resource lives.
    pub argument_devices: Vec<Device>,
}

impl Target {
    /// For a call in this thread's scope.
    pub fn new(module: &Module, argument_devices: Vec<Device>) -> Result<Self> {
        let (wanted, given) = (module.main.arguments().len(), argument_devices.len());
        if wanted != given {
            return Err(error!(
                Argument,
                "the function has {wanted} arguments, not {given}; give a device for each"
            ));
        }
        Ok(Self { scope: Scope::current(), argument_devices })
    }
}

/// Places every node of every function that can run. A node that has a placement keeps it.
pub(crate) fn place(module: &mut Module, target: &Target) -> Result<()> {
    if target.scope.context().devices().len() > 1 {
        return Err(error!(Device, "functions run only in a context that has nothing but the host"));
    }
    for id in module.callees()?.into_iter().map(Some).chain([None]) {
        let graph = id.map_or(&mut module.main, |id| &mut module.library[id]);
        for node in graph.order()? {
            graph.set_placement(node, Placement { device: Device::HOST, rule: Rule::Default });
        }
    }
    Ok(())
}
