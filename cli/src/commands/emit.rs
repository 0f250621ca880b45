//! `opsmith ops --emit-cuda`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use opsmith::Result;
use opsmith::op::OpDef;
use opsmith_cuda::source::{self, Module};

use crate::{error, terminal};

/// Writes the source of `ops`, and with `copies` that of every copy and conversion.
pub fn cuda(ops: &[&'static OpDef], copies: bool, folder: &Path) -> Result<()> {
    let failed = |path: &Path, cause| error!(File, "cannot write {}: {cause}", path.display());
    fs::create_dir_all(folder).map_err(|cause| failed(folder, cause))?;
    let (mut uses, mut kernels) = (HashMap::<String, usize>::new(), 0);
    let mut write = |module: &Module| {
        // Two modules of one crate may each have an op of this name.
        let count = uses.entry(module.name().to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
        let suffix = if *count == 1 { String::new() } else { format!("-{count}") };
        let path = folder.join(format!("{}{suffix}.cu", module.name()));
        kernels += module.entries().len();
        fs::write(&path, module.text()).map_err(|cause| failed(&path, cause))
    };
    ops.iter().try_for_each(|op| source::for_each_module(op, &mut write))?;
    if copies {
        source::copies().try_for_each(write)?;
    }
    if uses.is_empty() {
        let fix =
            "it has none of its own, or only copies and multiplies matrices; leave out the name for those";
        return Err(error!(Argument, "there is no CUDA C for that op: {fix}"));
    }
    let files: usize = uses.values().sum();
    terminal::print(&format!("wrote {kernels} kernels in {files} files to {}", folder.display()))
}
