//! The pass that gives every op a request.

use opsmith_core::{DeviceSpec, Result};
use opsmith_macros::pass;

use crate::pass::{Changed, PassContext};

/// Makes every op that asks for no device ask for the default one.
#[pass(name = "simple-device-assignment", stage = manual, alias = "tf-simple-device-assignment")]
fn assign_devices(
    cx: &mut PassContext,
    /// What they ask for. Whether it exists, and has their kernels, is left to the placer.
    #[option(default = "cpu")]
    default_device: DeviceSpec,
) -> Result<Changed> {
    let open = cx.graph.nodes().filter(|(_, node)| node.kind().op().is_some() && node.request().is_empty());
    let open: Vec<_> = open.map(|(id, _)| id).filter(|_| !default_device.is_empty()).collect();
    open.iter().for_each(|&id| cx.graph.set_request(id, default_device.clone()));
    Ok((!open.is_empty()).into())
}
