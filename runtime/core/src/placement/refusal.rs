//! Why a call cannot be placed. Each message has the request, what exists, and the way out.

use super::select::Placer;
use crate::error::error;
use crate::op::{Backend, OpDef};
use crate::{DType, Device, Error};

/// The position of an input, and the device of its resource.
type Held = (usize, Device);

#[cold]
pub(super) fn resources_apart(op: &OpDef, first: Held, second: Held) -> Error {
    let [first, second] = [first, second].map(|held| describe(op, held));
    error!(
        Device,
        "{first} and {second}; create them on one device, or mark the op `colocation_exempt` if it only passes them on"
    )
}

fn describe(op: &OpDef, (index, device): Held) -> String {
    let name = op.signature().inputs.get(index).map_or("", |input| input.name);
    format!("a resource in `{name}` lives on {device:#}")
}

fn dtype_names(op: &OpDef, backend: Backend) -> String {
    let names: Vec<_> = op.dtypes(backend).into_iter().map(DType::name).collect();
    match names.len() {
        0 => "none".to_owned(),
        _ if !is_keyed(op) => "any".to_owned(),
        _ => names.join(", "),
    }
}

impl Placer<'_> {
    #[cold]
    pub(super) fn resource_out_of_reach(self, op: &OpDef, key: DType, held: Held) -> Error {
        let (resource, facts) = (describe(op, held), self.facts(op));
        let fix = if Backend::ALL.iter().any(|&backend| op.has_kernel(backend, key)) {
            "create the resource on a device that has one"
        } else {
            "cast the input"
        };
        error!(Device, "{resource}, where there is no kernel{}; {fix}{facts}", for_dtype(op, key))
    }

    #[cold]
    pub(super) fn unmet_request(self, op: &OpDef, key: DType) -> Error {
        let (spec, facts) = (&self.request.spec, self.facts(op));
        match self.request.matching.iter().flatten().next() {
            Some(device) => error!(
                Device,
                "{device:#} has no kernel{}, and placement is strict; ask for a device that has one, or use \
                 `Strictness::Default`{facts}",
                for_dtype(op, key)
            ),
            None => {
                error!(Device, "no device matches {spec}; {}{facts}", self.context.devices().advice(spec))
            }
        }
    }

    #[cold]
    pub(super) fn no_kernel(self, op: &OpDef, key: DType) -> Error {
        if op.has_kernel(Backend::Gpu, key) {
            let facts = self.facts(op);
            return error!(
                Device,
                "only a GPU can run it, and there is none; enter a context that has one{facts}"
            );
        }
        // With the default devices and no request, the dtypes say it all.
        let (devices, spec) = (self.context.devices(), &self.request.spec);
        let is_plain = spec.is_empty()
            && !devices.has_simulated_gpus()
            && devices.matching_in(spec, Backend::Cpu).count() == 1;
        let backend = if op.dtypes(Backend::Cpu).is_empty() { Backend::Gpu } else { Backend::Cpu };
        let (known, facts) =
            (dtype_names(op, backend), if is_plain { String::new() } else { self.facts(op) });
        let fix = match key {
            DType::String if !self.context.allows_fallback() => {
                "only the fallback takes strings, so allow it"
            }
            DType::String | DType::Opaque => "call an op of a fallback runtime, with `fallback::op`",
            _ => "cast the input, or add one with #[kernel]",
        };
        error!(DType, "no kernel for {key} (it has: {known}); {fix}{facts}")
    }

    fn facts(self, op: &OpDef) -> String {
        let spec = &self.request.spec;
        let request = if spec.is_empty() { "none".to_owned() } else { spec.to_string() };
        let [cpu, gpu] = Backend::ALL.map(|backend| dtype_names(op, backend));
        format!(
            "\n  request: {request} (strictness: {:?})\n  CPU kernels: {cpu}\n  GPU kernels: {gpu}\n  devices: {}",
            self.context.strictness(),
            self.context.devices()
        )
    }
}

/// An op with no tensor input has no dtype worth naming.
fn is_keyed(op: &OpDef) -> bool {
    op.key_input < op.signature().inputs.len()
}

fn for_dtype(op: &OpDef, key: DType) -> String {
    if is_keyed(op) { format!(" for {key}") } else { String::new() }
}
