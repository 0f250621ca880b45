//! The two stages that choose a handler for a call.

use std::fmt;

use super::request::Request;
use super::{Context, Mover, Scope, Strictness, refusal};
use crate::device::Home;
use crate::op::{Argument, Backend, OpDef};
use crate::{DType, Device, Result, Tensor, mode};

/// The most elements that an input can have for its op to count as small.
pub const MAX_PINNED_ELEMENTS: usize = 64;

/// What runs a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handler {
    /// The op's CPU kernel.
    Cpu,
    /// The op's GPU kernel.
    Gpu,
    /// One of the context's fallback [`Runtime`](crate::fallback::Runtime)s.
    Fallback,
}

/// Why a call runs where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// One of its resources lives there.
    Resource,
    /// Its inputs are small integer tensors on the host.
    SmallIntegers,
    /// Nothing was requested, and an input is there.
    FollowsInputs,
    /// The request matches the device.
    Requested,
    /// Nothing was requested, and this is the default device, or with `prefer_gpu` the best.
    Default,
    /// The op has no kernel for the device that it would have run on.
    MissingKernel,
    /// The request matches no device, and placement is soft.
    MissingDevice,
    /// No device has a kernel.
    Fallback,
    /// In a function: a pass or a partition put it there.
    Assigned,
    /// In a function: it shares a colocation label with a node that is there.
    Colocated,
    /// In a function: it has no input, and all that read it are there.
    FollowsUsers,
}

impl Rule {
    /// Whether the op runs somewhere other than where it was asked to.
    pub fn is_relaxed(self) -> bool {
        matches!(self, Self::MissingKernel | Self::MissingDevice)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Resource => "its resource is there",
            Self::SmallIntegers => "small integers stay on the host",
            Self::FollowsInputs => "it follows its inputs",
            Self::Requested => "requested",
            Self::Default => "the default device",
            Self::MissingKernel => "relaxed: no kernel for the wanted device",
            Self::MissingDevice => "relaxed: the requested device does not exist",
            Self::Assigned => "assigned",
            Self::Colocated => "colocated",
            Self::FollowsUsers => "its users are there",
            Self::Fallback => "no kernel, so the fallback ran it",
        })
    }
}

/// A decision of the placer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Where the op runs.
    pub device: Device,
    /// Why.
    pub rule: Rule,
}

impl Placement {
    /// That of every op that a fallback runtime runs.
    pub const FALLBACK: Self = Self { device: Device::HOST, rule: Rule::Fallback };

    /// What runs the op.
    pub fn handler(&self) -> Handler {
        match self.device.backend() {
            _ if self.rule == Rule::Fallback => Handler::Fallback,
            Backend::Cpu => Handler::Cpu,
            Backend::Gpu => Handler::Gpu,
        }
    }
}

impl Scope {
    /// The cheap stage, which looks at a call's arguments and may leave it undecided. In order:
    ///
    /// 1. An op that is not exempt runs where its resources live.
    /// 2. A pinnable op whose inputs are all small `i32` or `i64` tensors on the host stays there.
    /// 3. With no request, an op runs on the best device that holds an input and has a kernel.
    ///
    /// # Errors
    /// If the resources are on two devices, or on one that the op has no kernel for.
    pub fn by_arguments(&self, op: &OpDef, arguments: &[Argument<'_>]) -> Result<Option<Placement>> {
        let decide = || self.placer().by_arguments(op, crate::eager::key_of(op, arguments)?, arguments);
        decide().map_err(|error| error.in_op(op.name()))
    }

    /// The expensive stage, which looks at the op's kernels for `dtype` and at the request.
    ///
    /// # Errors
    /// If no device that the request allows has a kernel, and the fallback does not support the op.
    pub fn by_definition(&self, op: &OpDef, dtype: DType) -> Result<Placement> {
        let placer = self.placer();
        let native = placer.by_definition(op, dtype).map_err(|error| error.in_op(op.name()))?;
        native.map_or_else(|| placer.fall_back(op, dtype).map_err(|error| error.in_op(op.name())), Ok)
    }

    /// Both stages, in this thread's scope, or beside the op whose kernel makes the call.
    pub(crate) fn place(op: &OpDef, key: DType, arguments: &[Argument<'_>]) -> Result<Placement> {
        // The first look at the facts can log, and no subscriber may run while the scope is borrowed.
        op.facts();
        let inner = mode::current().within.map(Request::within);
        let native = Self::with_current(|scope| {
            let placer = scope.placer_for(inner.as_ref());
            match placer.by_arguments(op, key, arguments)?.or_else(|| placer.sole_match(op, key)) {
                None => placer.by_definition(op, key),
                found => Ok(found),
            }
        })?;
        native.map_or_else(|| Self::current().placer_for(inner.as_ref()).fall_back(op, key), Ok)
    }

    /// The device of a resource that no op makes.
    pub(crate) fn place_resource() -> Result<Device> {
        let choose = |scope: &Self| {
            let (context, request) = (scope.context(), &scope.request);
            let mut matching = request.matching.iter().flatten().copied();
            let best = if context.prefers_gpu() { matching.min() } else { matching.next() };
            best.map_or_else(
                || scope.destination(&request.spec),
                |device| Ok(Placement { device, rule: Rule::Requested }),
            )
        };
        if let Some(device) = mode::current().within {
            return Ok(device);
        }
        let placement = Self::with_current(choose)?;
        if placement.rule.is_relaxed() {
            Mover::new("Resource::new", placement).finish();
        }
        Ok(placement.device)
    }

    /// The error for an op that no device can run.
    pub(crate) fn no_kernel(&self, op: &OpDef, key: DType) -> crate::Error {
        self.placer().no_kernel(op, key)
    }

    fn placer(&self) -> Placer<'_> {
        self.placer_for(None)
    }

    fn placer_for<'a>(&'a self, inner: Option<&'a Request>) -> Placer<'a> {
        Placer { context: self.context(), request: inner.unwrap_or(&self.request) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Placer<'a> {
    pub context: &'a Context,
    pub request: &'a Request,
}

impl Placer<'_> {
    fn by_arguments(self, op: &OpDef, key: DType, arguments: &[Argument<'_>]) -> Result<Option<Placement>> {
        let (traits, facts) = (&op.signature().traits, op.facts());
        let has_kernel = |device: Device| facts.has_kernel(device.backend(), key);
        // One pass gathers what all three rules need.
        let (mut resource, mut best, mut are_small) = (None, None::<Device>, None);
        let follows_inputs = self.request.follows_inputs;
        for (index, argument) in arguments.iter().enumerate() {
            for tensor in argument.tensors() {
                are_small = Some(are_small.unwrap_or(true) && is_small(tensor));
                if let Some(device) = tensor.home().device() {
                    if follows_inputs && !traits.is_host_input(index) && has_kernel(device) {
                        best = Some(best.map_or(device, |best| best.min(device)));
                    }
                } else if let Some(held) = tensor.resource().filter(|_| !facts.is_exempt()) {
                    let first = *resource.get_or_insert((index, held.device));
                    if first.1 != held.device {
                        return Err(refusal::resources_apart(op, first, (index, held.device)));
                    }
                }
            }
        }
        let placed = |device, rule| Ok(Some(Placement { device, rule }));
        let may_pin = traits.pinnable && !facts.is_exempt() && self.context.pins_small_ops();
        match (resource, best) {
            (Some((_, device)), _) if has_kernel(device) => placed(device, Rule::Resource),
            (Some(resource), _) => Err(self.resource_out_of_reach(op, key, resource)),
            // With no request the op runs on the host anyway, and the report gives the plainer reason.
            _ if are_small == Some(true) && may_pin && has_kernel(Device::HOST) && !follows_inputs => {
                placed(Device::HOST, Rule::SmallIntegers)
            }
            (None, Some(device)) => placed(device, Rule::FollowsInputs),
            _ => Ok(None),
        }
    }

    /// The commonest answer of [`by_definition`](Self::by_definition): the request names a type, which has a kernel.
    #[inline(always)]
    fn sole_match(self, op: &OpDef, key: DType) -> Option<Placement> {
        let [cpu, gpu] = self.request.matching;
        let device = cpu.or(gpu).filter(|_| self.request.spec.device_type().is_some())?;
        op.has_kernel(device.backend(), key).then_some(Placement { device, rule: Rule::Requested })
    }

    /// `None` if no device has a kernel.
    fn by_definition(self, op: &OpDef, key: DType) -> Result<Option<Placement>> {
        let (request, facts) = (self.request, op.facts());
        let first = |devices: [Option<Device>; Backend::COUNT]| {
            let [cpu, gpu] = [Backend::Cpu, Backend::Gpu];
            let serving = |backend| devices[backend as usize].filter(|_| facts.has_kernel(backend, key));
            match (serving(cpu), serving(gpu)) {
                (Some(_), gpu @ Some(_)) if self.is_gpu_first(op) => gpu,
                (cpu, gpu) => cpu.or(gpu),
            }
        };
        if let Some(device) = first(request.matching) {
            let is_open = request.spec.device_type().is_none() && request.spec.id().is_none();
            return Ok(Some(Placement {
                device,
                rule: if is_open { Rule::Default } else { Rule::Requested },
            }));
        }
        let exists = request.matches_a_device();
        let may_relax = match self.context.strictness() {
            Strictness::Strict => false,
            Strictness::Default => exists,
            Strictness::Soft => true,
        };
        match first(request.relaxed(self.context, facts.has_kernel(Backend::Gpu, key))) {
            Some(device) if may_relax => Ok(Some(Placement {
                device,
                rule: if exists { Rule::MissingKernel } else { Rule::MissingDevice },
            })),
            None if request.spec.is_local() && (exists || may_relax) => Ok(None),
            _ => Err(self.unmet_request(op, key)),
        }
    }

    fn is_gpu_first(self, op: &OpDef) -> bool {
        if self.context.prefers_gpu() {
            op.signature().traits.prefers != Some(Backend::Cpu)
        } else {
            self.request.spec.device_type() == Some(&Backend::Gpu.device_type())
        }
    }

    /// This calls the user's runtime, so the thread's scope must not be borrowed.
    fn fall_back(self, op: &OpDef, key: DType) -> Result<Placement> {
        let is_allowed = self.context.allows_fallback()
            && (self.context.strictness() != Strictness::Strict || self.request.matching[0].is_some());
        match is_allowed && self.context.stand_in_for(op, key).is_some() {
            true => Ok(Placement::FALLBACK),
            false => Err(self.no_kernel(op, key)),
        }
    }
}

/// Whether it is an input that lets its op be pinned to the host.
#[inline]
pub(crate) fn is_small(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), DType::I32 | DType::I64)
        && tensor.home() == Home::HOST
        && tensor.layout().len <= MAX_PINNED_ELEMENTS
}
