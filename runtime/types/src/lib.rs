//! The vocabulary that opsmith's generator and runtime share.

mod device;
mod dtype;
pub mod limits;
pub mod onnx;

pub use device::{DeviceSpec, DeviceSpecError, DeviceType};
pub use dtype::DType;
