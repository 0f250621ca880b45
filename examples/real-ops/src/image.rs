//! From a decoded image to the input of a vision model.

use opsmith::prelude::*;

/// Maps a byte to [0, 1], and standardises it.
#[op(elementwise, dtypes(f16, f32))]
pub fn normalize_pixel<T: Float>(pixel: Elem<u8>, mean: T, deviation: T) -> T {
    (pixel as T * (1.0 / 255.0) - mean) / deviation
}

/// Turns `[height, width, 3]` bytes into a contiguous, normalised `[3, height, width]` tensor, in one pass.
pub fn preprocess(image: &TensorRef<'_>, mean: [f32; 3], deviation: [f32; 3]) -> Result<Tensor> {
    let per_channel = |values| TensorRef::new(values, [3, 1, 1]);
    normalize_pixel(image.permute([2, 0, 1])?, per_channel(&mean)?, per_channel(&deviation)?)
}
