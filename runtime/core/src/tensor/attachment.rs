//! What a tensor can carry beside its elements.

use std::sync::{Mutex, PoisonError};

use super::Tensor;
use super::foreign::Foreign;
use super::strings::Strings;
use crate::device::Home;
use crate::resource::Held;
use crate::staging::recorder::Traced;
use crate::{DType, Device, Result};

pub(super) enum Attachment {
    /// Its copies on other devices.
    Mirrors(Mutex<Vec<Tensor>>),
    /// The resource that it is a handle to.
    Resource(Held),
    /// The value of a function that it stands for.
    Traced(Traced),
    /// Its elements, if they are strings.
    Strings(Strings),
    /// The handle of the runtime that holds its elements.
    Foreign(Foreign),
}

impl Tensor {
    /// Whether its elements last as long as its attachment, and must not be written.
    #[inline]
    pub(super) fn has_attached_elements(&self) -> bool {
        self.attachment()
            .get()
            .is_some_and(|own| matches!(**own, Attachment::Strings(_) | Attachment::Foreign(_)))
    }

    /// The dtype of a handle, whose shape is `[]`.
    pub(crate) const HANDLE_DTYPE: DType = DType::U64;

    pub(crate) fn handle(held: Held) -> Self {
        let mut handle = Self::scalar(0u64);
        handle.move_to(Home::HANDLE);
        handle.with(Attachment::Resource(held))
    }

    /// Whether this is the [handle](crate::Resource::handle) of a resource.
    pub fn is_handle(&self) -> bool {
        self.home() == Home::HANDLE
    }

    pub(crate) fn resource(&self) -> Option<&Held> {
        match &**self.root().attachment().get()? {
            Attachment::Resource(held) => Some(held),
            _ => None,
        }
    }

    /// An earlier copy on `device`.
    pub(crate) fn mirror(&self, device: Device) -> Option<Self> {
        let Attachment::Mirrors(mirrors) = &**self.attachment().get()? else { return None };
        let mirrors = mirrors.lock().unwrap_or_else(PoisonError::into_inner);
        mirrors.iter().find(|mirror| mirror.home() == device.home()).cloned()
    }

    /// Keeps a copy until this tensor is written or dropped.
    pub(crate) fn keep_mirror(&self, copy: &Self) {
        if let Attachment::Mirrors(mirrors) =
            &**self.attachment().get_or_init(|| Box::new(Attachment::Mirrors(Mutex::default())))
        {
            let mut mirrors = mirrors.lock().unwrap_or_else(PoisonError::into_inner);
            mirrors.retain(|mirror| mirror.home() != copy.home());
            mirrors.push(copy.clone());
        }
    }

    /// A clone, or a copy if the memory is only lent.
    pub(crate) fn owned(&self) -> Result<Self> {
        if self.is_lent() { self.duplicate() } else { Ok(self.clone()) }
    }
}
