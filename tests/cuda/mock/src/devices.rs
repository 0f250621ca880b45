//! Devices and their contexts.

use std::ffi::c_char;

use crate::machine::{CURRENT, INVALID_VALUE, Machine, Status};

fn check(machine: &Machine, device: i32) -> Status<usize> {
    usize::try_from(device).ok().filter(|&device| device < machine.setting("gpus")).ok_or(101)
}

exports! {
    fn cuInit(machine, flags: u32) {
        machine.is_started = flags == 0 && machine.setting("gpus") > 0;
        if machine.is_started { Ok(()) } else { Err(100) }
    }

    fn cuDriverGetVersion(_, version: *mut i32) {
        *version = 13_000;
        Ok(())
    }

    fn cuDeviceGetCount(machine, count: *mut i32) {
        *count = machine.setting("gpus") as i32;
        Ok(())
    }

    fn cuDeviceGet(machine, device: *mut i32, ordinal: i32) {
        check(machine, ordinal).map(|_| *device = ordinal)
    }

    fn cuDeviceGetName(machine, name: *mut c_char, len: i32, device: i32) {
        let own = c"a mock, which is no GPU";
        assert!(own.count_bytes() < len as usize);
        check(machine, device).map(|_| name.copy_from(own.as_ptr(), own.count_bytes() + 1))
    }

    fn cuDeviceTotalMem_v2(machine, bytes: *mut usize, device: i32) {
        check(machine, device).map(|_| *bytes = machine.setting("memory"))
    }

    fn cuDeviceGetAttribute(machine, value: *mut i32, attribute: i32, device: i32) {
        check(machine, device)?;
        *value = match attribute {
            16 => machine.setting("multiprocessors"),
            75 => machine.setting("architecture") / 10,
            76 => machine.setting("architecture") % 10,
            115 => machine.setting("memory pools"),
            _ => return Err(INVALID_VALUE),
        } as i32;
        Ok(())
    }

    fn cuDevicePrimaryCtxRetain(machine, context: *mut usize, device: i32) {
        check(machine, device).map(|device| *context = device + 1)
    }

    fn cuDevicePrimaryCtxRelease_v2(machine, device: i32) {
        check(machine, device).map(drop)
    }

    fn cuCtxGetCurrent(_, context: *mut usize) {
        *context = CURRENT.get();
        Ok(())
    }

    fn cuCtxSetCurrent(machine, context: usize) {
        (context <= machine.setting("gpus")).then(|| CURRENT.set(context)).ok_or(201)
    }
}
