//! The one cuBLAS product in use, by its definition.

use half::{bf16, f16};

use crate::machine::{Machine, Status};
use crate::streams::Work;

const INVALID_VALUE: i32 = 7;
const NOT_SUPPORTED: i32 = 15;

// `cudaDataType` and `cublasComputeType_t`.
const F32: i32 = 0;
const F64: i32 = 1;
const F16: i32 = 2;
const BF16: i32 = 14;
const IN_F32: i32 = 68;
const IN_F64: i32 = 70;
const IN_TF32: i32 = 77;

#[derive(Default)]
pub struct Handle {
    stream: usize,
    has_workspace: bool,
}

/// A batch of column-major matrices.
#[derive(Clone, Copy)]
struct Matrices {
    address: usize,
    dtype: i32,
    leading: i32,
    stride: i64,
    /// As stored.
    shape: [i32; 2],
}

impl Matrices {
    fn size(self) -> usize {
        [(F64, 8), (F32, 4)].into_iter().find(|pair| pair.0 == self.dtype).map_or(2, |pair| pair.1)
    }

    fn check(self) -> Status {
        let is_valid = self.shape.iter().all(|&extent| extent >= 0) && self.leading >= self.shape[0].max(1);
        (is_valid && self.address.is_multiple_of(self.size())).then_some(()).ok_or(INVALID_VALUE)
    }

    /// The pointer to each element of one matrix, column by column.
    fn elements(self, machine: &Machine, device: usize, index: i32) -> Vec<*mut u8> {
        let ([rows, columns], leading) = (self.shape.map(|extent| extent as usize), self.leading as usize);
        if rows == 0 || columns == 0 {
            return Vec::new();
        }
        let address = self
            .address
            .wrapping_add_signed((i64::from(index) * self.stride) as isize * self.size() as isize);
        let first = machine.span(address, ((columns - 1) * leading + rows) * self.size(), Some(device));
        (0..rows * columns)
            .map(|at| first.wrapping_add((at / rows * leading + at % rows) * self.size()))
            .collect()
    }

    unsafe fn read(self, element: *mut u8) -> f64 {
        unsafe {
            match self.dtype {
                F64 => *element.cast(),
                F32 => (*element.cast::<f32>()).into(),
                F16 => (*element.cast::<f16>()).into(),
                _ => (*element.cast::<bf16>()).into(),
            }
        }
    }

    unsafe fn write(self, element: *mut u8, value: f64) {
        unsafe {
            match self.dtype {
                F64 => *element.cast() = value,
                F32 => *element.cast() = value as f32,
                F16 => *element.cast() = f16::from_f32(value as f32),
                _ => *element.cast() = bf16::from_f32(value as f32),
            }
        }
    }
}

exports! {
    fn cublasCreate_v2(machine, handle: *mut usize) {
        assert!(!machine.is_capturing(), "making a handle may wait for the device, which breaks a capture");
        machine.device().map(|_| *handle = machine.blas.add(Handle::default())).map_err(|_| 1)
    }

    fn cublasDestroy_v2(machine, handle: usize) {
        machine.blas.remove(handle).map(drop)
    }

    fn cublasSetStream_v2(machine, handle: usize, stream: usize) {
        // A new stream takes the workspace away.
        machine.blas.get(handle).map(|handle| *handle = Handle { stream, has_workspace: false })
    }

    fn cublasSetWorkspace_v2(machine, handle: usize, address: usize, bytes: usize) {
        machine.span(address, bytes, Some(machine.device()?));
        machine.blas.get(handle)?.has_workspace = true;
        address.is_multiple_of(256).then_some(()).ok_or(INVALID_VALUE)
    }

    fn cublasSetMathMode(machine, handle: usize, mode: i32) {
        assert_eq!(mode, 16, "partial sums of half types must stay in f32");
        machine.blas.get(handle).map(drop)
    }

    fn cublasGemmStridedBatchedEx(
        machine, handle: usize, a_operation: i32, b_operation: i32, m: i32, n: i32, k: i32, alpha: *const u8,
        a: usize, a_type: i32, a_leading: i32, a_stride: i64, b: usize, b_type: i32, b_leading: i32, b_stride: i64,
        beta: *const u8, c: usize, c_type: i32, c_leading: i32, c_stride: i64, batch: i32, compute: i32, _algorithm: i32
    ) {
        let is_supported = matches!((a_type, c_type, compute), (F64, F64, IN_F64) | (F32, F32, IN_F32 | IN_TF32))
            || matches!(a_type, F16 | BF16) && [a_type, F32].contains(&c_type) && compute == IN_F32;
        if a_type != b_type || !is_supported {
            return Err(NOT_SUPPORTED);
        }
        let stored = |operation, [rows, columns]: [i32; 2]| if operation == 0 { [rows, columns] } else { [columns, rows] };
        let a = Matrices { address: a, dtype: a_type, leading: a_leading, stride: a_stride, shape: stored(a_operation, [m, k]) };
        let b = Matrices { address: b, dtype: b_type, leading: b_leading, stride: b_stride, shape: stored(b_operation, [k, n]) };
        let c = Matrices { address: c, dtype: c_type, leading: c_leading, stride: c_stride, shape: [m, n] };
        [a, b, c].into_iter().try_for_each(Matrices::check)?;
        let [alpha, beta] = [alpha, beta].map(|at| if compute == IN_F64 { *at.cast() } else { f64::from(*at.cast::<f32>()) });
        let (device, [m, n, k]) = (machine.device()?, [m, n, k].map(|extent| extent as usize));
        let &mut Handle { stream, has_workspace } = machine.blas.get(handle)?;
        assert!(has_workspace, "without a workspace, cuBLAS allocates inside graphs");
        machine.queue(stream, Work::new(move |machine| {
            // TF32 keeps ten bits of the fraction.
            let cut = |value: f64| if compute == IN_TF32 { f32::from_bits((value as f32).to_bits() & !0x1fff).into() } else { value };
            for index in 0..batch {
                let [a, b] = [a, b].map(|side| -> Vec<f64> {
                    side.elements(machine, device, index).into_iter().map(|at| cut(side.read(at))).collect()
                });
                let a_steps = if a_operation == 0 { [1, m] } else { [k, 1] };
                let b_steps = if b_operation == 0 { [1, k] } else { [n, 1] };
                for (at, element) in c.elements(machine, device, index).into_iter().enumerate() {
                    let (row, column) = (at % m * a_steps[0], at / m * b_steps[1]);
                    let sum = (0..k).fold(0.0, |sum, step| sum + a[row + step * a_steps[1]] * b[column + step * b_steps[0]]);
                    c.write(element, alpha * sum + if beta == 0.0 { 0.0 } else { beta * c.read(element) });
                }
            }
        }))
    }
}
