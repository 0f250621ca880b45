//! Why a node cannot be placed. Each message has the node, the request, what exists, and the way out.

use std::fmt::Write;

use opsmith_core::op::Backend;
use opsmith_core::{Context, DType, Device, DeviceSpec, Error};

use super::candidates::{Candidates, Unmet};
use super::groups::Member;
use super::kernels::{Kernels, key_of};
use crate::error;
use crate::ir::{Graph, NodeId, NodeKind};

/// The most members of a group that a message lists.
const LISTED_MEMBERS: usize = 8;

/// Why two groups cannot be one.
#[derive(Clone, Debug)]
pub(super) enum Clash {
    Assigned(Device, Device),
    Resources(Box<(DeviceSpec, DeviceSpec)>),
    Requests(Box<(DeviceSpec, DeviceSpec)>),
    /// No type of device runs them all, or else the one that they are fixed to does not.
    Kernels(Option<Device>),
}

impl Clash {
    fn cause(&self) -> String {
        match self {
            Self::Assigned(a, b) => format!("the group is fixed to both {a:#} and {b:#}"),
            Self::Resources(both) => format!("the group's resources ask for both {} and {}", both.0, both.1),
            Self::Requests(both) => format!("the group asks for both {} and {}", both.0, both.1),
            Self::Kernels(Some(device)) => {
                format!("the group is fixed to {device:#}, where one of its ops has no kernel")
            }
            Self::Kernels(None) => "no type of device has a kernel for every op of the group".to_owned(),
        }
    }
}

#[cold]
pub(super) fn apart_from_resource(
    graph: &Graph,
    id: NodeId,
    clash: &Clash,
    members: &[Member],
    context: &Context,
) -> Error {
    let fix = match clash {
        Clash::Kernels(_) => "create the resource on a device that has the kernels, or add the missing one",
        _ => {
            "create the resources on one device, or mark the op `colocation_exempt` if it only passes them on"
        }
    };
    let (node, cause, facts) = (graph.describe(id), clash.cause(), group_facts(graph, members, context));
    error!(Device, "{node} must share a device with its resources, but {cause}; {fix}{facts}")
}

#[cold]
pub(super) fn apart_from_label(
    graph: &Graph,
    id: NodeId,
    label: &str,
    clash: &Clash,
    members: &[Member],
    context: &Context,
) -> Error {
    let (node, cause, facts) = (graph.describe(id), clash.cause(), group_facts(graph, members, context));
    error!(
        Device,
        "{node} must share a device with the label {label:?}, but {cause}; drop the label from one of \
         them, or use `Strictness::Soft`{facts}"
    )
}

/// `members` is empty for a node that is alone.
#[cold]
pub(super) fn no_candidate(
    graph: &Graph,
    id: NodeId,
    unmet: Unmet,
    candidates: &Candidates<'_>,
    members: &[Member],
) -> Error {
    let Candidates { context, request, constraints } = candidates;
    let (node, devices) = (graph.describe(id), context.devices());
    let facts = format!(
        "\n  request: {} (strictness: {:?}){}{}",
        request_text(request),
        context.strictness(),
        kernel_facts(graph, id),
        group_facts(graph, members, context)
    );
    let what = match graph[id].kind() {
        _ if !members.is_empty() => "every op of its group".to_owned(),
        NodeKind::Op(call) if !graph[id].inputs().is_empty() => key_of(graph, id, call).to_string(),
        _ => "it".to_owned(),
    };
    match unmet {
        Unmet::Device => {
            error!(Device, "{node}: no device matches {request}; {}{facts}", devices.advice(request))
        }
        Unmet::Kernel(device) => error!(
            Device,
            "{node}: {device:#} has no kernel for {what}, and placement is strict; ask for a device that \
             has one, or use `Strictness::Default`{facts}"
        ),
        Unmet::Anywhere if constraints.kernels.has(Backend::Gpu) => {
            error!(
                Device,
                "{node}: only a GPU can run it, and there is none; enter a context that has one{facts}"
            )
        }
        Unmet::Anywhere => {
            error!(DType, "{node}: no kernel for {what}; cast the input, or add one with #[kernel]{facts}")
        }
    }
}

/// For a node's own request, whatever else would have decided.
#[cold]
pub(super) fn no_device(graph: &Graph, id: NodeId, context: &Context) -> Error {
    let (node, request, devices) = (graph.describe(id), graph[id].request(), context.devices());
    error!(Device, "{node}: no device matches {request}; {}\n  devices: {devices}", devices.advice(request))
}

#[cold]
pub(super) fn assigned_without_kernel(graph: &Graph, id: NodeId, device: Device) -> Error {
    error!(
        Graph,
        "{} is assigned to {device:#}, which has no kernel for it; assign it elsewhere, or leave it to the placer{}",
        graph.describe(id),
        kernel_facts(graph, id)
    )
}

fn request_text(request: &DeviceSpec) -> String {
    if request.is_empty() { "none".to_owned() } else { request.to_string() }
}

fn list(names: Vec<impl std::borrow::Borrow<str>>) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

fn kernel_facts(graph: &Graph, id: NodeId) -> String {
    let Some(op) = graph[id].kind().op() else { return String::new() };
    let [cpu, gpu] =
        Backend::ALL.map(|backend| list(op.dtypes(backend).into_iter().map(DType::name).collect()));
    format!("\n  CPU kernels: {cpu}\n  GPU kernels: {gpu}")
}

fn group_facts(graph: &Graph, members: &[Member], context: &Context) -> String {
    let mut text = String::new();
    for member in members.iter().take(LISTED_MEMBERS) {
        _ = match *member {
            Member::Node(id) => write!(text, "\n  member: {}", node_facts(graph, id)),
            Member::Returned(handle) => {
                write!(text, "\n  member: result {} of {}", handle.index(), graph.describe(handle.node))
            }
        };
    }
    if members.len() > LISTED_MEMBERS {
        _ = write!(text, "\n  and {} more members", members.len() - LISTED_MEMBERS);
    }
    format!("{text}\n  devices: {}", context.devices())
}

fn node_facts(graph: &Graph, id: NodeId) -> String {
    let kernels = Kernels::of(graph, id);
    let types = Backend::ALL.into_iter().filter(|&backend| kernels.has(backend));
    let types = list(types.map(|backend| backend.device_type().to_string()).collect());
    let wish = match graph[id].placement() {
        Some(placement) => format!("fixed to {:#}", placement.device),
        None => format!("request: {}", request_text(graph[id].request())),
    };
    format!("{}; {wish}; runs on: {types}", graph.describe(id))
}
