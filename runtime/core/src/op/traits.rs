use super::Backend;
use crate::{DType, Device};

/// What the placer and the passes know of an op. The generator works all of it out from the declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits {
    /// For each backend, a bit for each dtype that has one of the op's own kernels.
    pub dtypes: [u16; Backend::COUNT],
    /// The backend that wins where a request allows both.
    pub prefers: Option<Backend>,
    /// A bit for each input that stays in host memory, wherever the op runs.
    pub host_inputs: u32,
    /// A bit for each output that does.
    pub host_outputs: u32,
    /// It has an effect, or gives another result each time. Calls keep their order, and are never removed.
    pub stateful: bool,
    /// An output is a new resource.
    pub creates_resource: bool,
    /// Small integer inputs on the host keep the op there.
    pub pinnable: bool,
    /// Its declaration exempts it from running beside its resources. Another crate may, too: ask
    /// [`OpDef::is_colocation_exempt`](super::OpDef::is_colocation_exempt).
    pub colocation_exempt: bool,
    /// Its results are its inputs, brought to its device.
    pub forwards: bool,
    /// It reads the dtypes and shapes of its inputs, and none of their elements.
    pub metadata_only: bool,
    /// Its first two inputs can change places.
    pub commutative: bool,
}

impl Traits {
    /// Where input `index` must be when the op runs on `device`.
    #[inline]
    pub fn input_device(&self, index: usize, device: Device) -> Device {
        if has(self.host_inputs, index) { Device::HOST } else { device }
    }

    /// Where output `index` is when the op runs on `device`.
    #[inline]
    pub fn output_device(&self, index: usize, device: Device) -> Device {
        if has(self.host_outputs, index) { Device::HOST } else { device }
    }

    /// Whether input `index` stays in host memory.
    #[inline]
    pub fn is_host_input(&self, index: usize) -> bool {
        has(self.host_inputs, index)
    }

    /// Whether moving data is the op's purpose, so that no copy policy forbids it.
    pub fn always_copies(&self) -> bool {
        self.forwards || self.creates_resource
    }
}

#[inline]
fn has(mask: u32, index: usize) -> bool {
    index < 32 && mask >> index & 1 == 1
}

/// The bit of a dtype in a mask.
#[inline]
pub(super) const fn bit(dtype: DType) -> u16 {
    1 << dtype as u16
}
