//! NVRTC. The shim's compiler judges the source, and the image is that source behind a header.

use std::ffi::c_char;

use crate::machine::text;

/// What the first line of an image starts with. The target follows.
pub const HEADER: &str = "mock image for ";

const ARCHITECTURES: [i32; 4] = [75, 80, 89, 90];

#[derive(Default)]
struct Program {
    source: String,
    log: String,
    /// Each ends in a zero, unless it was not made.
    cubin: String,
    ptx: String,
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(status: i32) -> *const c_char {
    if status == 6 { c"NVRTC_ERROR_COMPILATION" } else { c"NVRTC_ERROR unknown" }.as_ptr()
}

exports! {
    fn nvrtcVersion(machine, major: *mut i32, minor: *mut i32) {
        let version = machine.setting("NVRTC") as i32;
        (*major, *minor) = (version / 10, version % 10);
        Ok(())
    }

    fn nvrtcGetNumSupportedArchs(_, count: *mut i32) {
        *count = ARCHITECTURES.len() as i32;
        Ok(())
    }

    fn nvrtcGetSupportedArchs(_, list: *mut [i32; 4]) {
        *list = ARCHITECTURES;
        Ok(())
    }

    fn nvrtcCreateProgram(_, program: *mut *mut Program, source: *const c_char, _name: usize, _count: i32, _headers: usize, _names: usize) {
        *program = Box::into_raw(Box::new(Program { source: text(source).to_owned(), ..Program::default() }));
        Ok(())
    }

    fn nvrtcDestroyProgram(_, program: *mut *mut Program) {
        drop(Box::from_raw(program.replace(std::ptr::null_mut())));
        Ok(())
    }

    fn nvrtcCompileProgram(_, program: &mut Program, count: i32, options: *const *const c_char) {
        let mut options = (0..count as usize).map(|index| text(*options.add(index)));
        let target = options.find_map(|option| option.strip_prefix("--gpu-architecture=")).ok_or(5)?;
        opsmith_cuda_shim::Library::compile(&program.source).map_err(|log| (program.log = log, 6).1)?;
        program.ptx = format!("{HEADER}{target}\n{}\0", program.source);
        if target.starts_with("sm_") {
            program.cubin.clone_from(&program.ptx);
        }
        Ok(())
    }
}

macro_rules! products {
    ($($measure:ident $copy:ident $field:ident,)*) => {$(
        exports! {
            fn $measure(_, program: &Program, len: *mut usize) {
                *len = program.$field.len();
                Ok(())
            }

            fn $copy(_, program: &Program, bytes: *mut u8) {
                bytes.copy_from(program.$field.as_ptr(), program.$field.len());
                Ok(())
            }
        }
    )*};
}

products! {
    nvrtcGetProgramLogSize nvrtcGetProgramLog log,
    nvrtcGetCUBINSize nvrtcGetCUBIN cubin,
    nvrtcGetPTXSize nvrtcGetPTX ptx,
}
