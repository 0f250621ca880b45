//! Modules and launches.

use std::ffi::c_char;
use std::sync::Arc;

use opsmith_cuda_shim::Library;

use crate::compiler::HEADER;
use crate::machine::{INVALID_HANDLE, INVALID_VALUE, text};
use crate::streams::Work;

pub struct Module {
    device: usize,
    library: Arc<Library>,
}

#[derive(Clone)]
pub struct Function {
    module: usize,
    name: Arc<str>,
}

/// The limits that every GPU since sm_75 has.
fn is_launchable(grid: [u32; 3], block: [u32; 3], shared_bytes: u32, arguments: usize) -> bool {
    let fits = |extents: [u32; 3], most: [u32; 3]| {
        extents.iter().zip(most).all(|(own, most)| (1..=most).contains(own))
    };
    fits(grid, [i32::MAX as u32, 65_535, 65_535])
        && fits(block, [1024, 1024, 64])
        && block.iter().product::<u32>() <= 1024
        && shared_bytes <= 48 << 10
        && arguments <= 4096
}

exports! {
    fn cuModuleLoadData(machine, module: *mut usize, image: *const c_char) {
        let (device, own) = (machine.device()?, machine.setting("architecture"));
        let (target, source) = text(image).strip_prefix(HEADER).and_then(|rest| rest.split_once('\n')).ok_or(200)?;
        match target.split_once('_').map(|(kind, number)| (kind, number.parse::<usize>())) {
            Some(("sm", Ok(number))) if number == own => {}
            Some(("compute", Ok(number))) if number <= own => {}
            _ => return Err(209),
        }
        let library = Library::compile(source).map_err(|_| 218)?;
        *module = machine.modules.add(Module { device, library });
        Ok(())
    }

    fn cuModuleUnload(machine, module: usize) {
        machine.modules.remove(module).map(drop)
    }

    fn cuModuleGetFunction(machine, function: *mut usize, module: usize, name: *const c_char) {
        let name = Some(text(name)).filter(|name| machine.modules.get(module).is_ok_and(|own| own.library.has_entry(name)));
        *function = machine.functions.add(Function { module, name: name.ok_or(500)?.into() });
        Ok(())
    }

    fn cuLaunchKernel(
        machine, function: usize, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared_bytes: u32,
        stream: usize, parameters: usize, extra: *const [*const u8; 5]
    ) {
        let (Function { module, name }, device) = (machine.functions.get(function)?.clone(), machine.device()?);
        if machine.modules.get(module)?.device != device {
            return Err(INVALID_HANDLE);
        }
        let arguments = match extra.as_ref() {
            None => Vec::new(),
            Some(&[pointer, bytes, size, len, end]) => {
                assert_eq!([pointer.addr(), size.addr(), end.addr(), parameters], [1, 2, 0, 0]);
                std::slice::from_raw_parts(bytes, *len.cast()).to_vec()
            }
        };
        let (grid, block) = ([x, y, z], [width, height, depth]);
        if !is_launchable(grid, block, shared_bytes, arguments.len()) {
            return Err(INVALID_VALUE);
        }
        machine.queue(stream, Work::new(move |machine| {
            let module = machine.modules.get(module).expect("a module outlives its launches");
            module.library.launch(&name, grid, block, shared_bytes, &arguments).unwrap_or_else(|fault| panic!("{name}: {fault}"))
        }))
    }
}
