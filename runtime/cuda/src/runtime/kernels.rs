//! Kernels as the runtime keeps them, and their modules on each GPU.
#![expect(unsafe_code)]

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, Weak};

use opsmith_core::accelerator::{Kept, Link};
use opsmith_core::op::OpDef;
use opsmith_core::{DType, Result};

use super::controls::{Event, count};
use crate::compile::{Compiler, Origin};
use crate::driver::{Driver, Gpu, LoadedModule};
use crate::launch::{Kernel, Member};
use crate::source::Module;

pub(super) fn of_op(op: &'static OpDef, key: DType) -> Result<Option<Kept>> {
    if op.cuda_kernel(key)?.is_none() && op.trace(key).is_none() {
        return Ok(None);
    }
    Ok(Some(Box::new(Arc::new(Kernel::new(op, key)?))))
}

/// All tapes that have one chain share its kernel, whatever their shapes, and it goes with the last of them.
pub(super) fn of_chain(links: &[Link], inputs: &[DType], outputs: &[usize]) -> Option<Kept> {
    type Chain = (Vec<DType>, Vec<Member>, Vec<usize>);
    static CHAINS: LazyLock<Mutex<HashMap<Chain, Weak<Kernel>>>> = LazyLock::new(Mutex::default);

    let member = |link: &Link| Member { op: link.op, dtype: link.key, inputs: link.inputs.to_vec() };
    let chain: Chain = (inputs.to_vec(), links.iter().map(member).collect(), outputs.to_vec());
    let mut chains = CHAINS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = chains.get(&chain).and_then(Weak::upgrade) {
        return Some(Box::new(known));
    }
    let kernel = Arc::new(Kernel::chain(&chain.0, &chain.1, &chain.2).ok()?);
    chains.retain(|_, kernel| kernel.strong_count() > 0);
    chains.insert(chain, Arc::downgrade(&kernel));
    Some(Box::new(kernel))
}

#[inline]
pub(super) fn kernel_in(kept: &Kept) -> &Kernel {
    kept.downcast_ref::<Arc<Kernel>>().expect("this backend made it")
}

/// What hangs on a [`Module`].
struct Loaded {
    by_gpu: Box<[OnceLock<LoadedModule>]>,
    /// Threads that need one module wait for one compilation. A failure is not kept, since it may pass.
    loading: Mutex<()>,
}

/// The module on a GPU, compiled and loaded if this is its first launch there.
#[inline]
pub(super) fn loaded<'m>(module: &'m Module, gpu: &'static Gpu) -> Result<&'m LoadedModule> {
    let state = module.state(|| {
        let gpus = Driver::get().map_or(0, |driver| driver.infos.len());
        Loaded { by_gpu: (0..gpus).map(|_| OnceLock::new()).collect(), loading: Mutex::new(()) }
    });
    let slot = &state.by_gpu[gpu.id];
    if let Some(loaded) = slot.get() {
        return Ok(loaded);
    }
    let _alone = state.loading.lock().unwrap_or_else(PoisonError::into_inner);
    match slot.get() {
        Some(loaded) => Ok(loaded),
        None => load(module, gpu, Origin::Cache).map(|loaded| slot.get_or_init(|| loaded)),
    }
}

#[cold]
fn load(module: &Module, gpu: &'static Gpu, from: Origin) -> Result<LoadedModule> {
    let (image, origin) = Compiler::get(Driver::get()?.major)?.image(module, gpu.info.architecture, from)?;
    count(if origin == Origin::Cache { Event::Cached } else { Event::Compiled });
    // SAFETY: NVRTC has just made the image, or the cache has checked its digest.
    match unsafe { LoadedModule::new(gpu, &image, module.entries()) } {
        Err(failure) if failure.is_bad_image() && origin == Origin::Cache => {
            load(module, gpu, Origin::Compiler)
        }
        loaded => Ok(loaded?),
    }
}
