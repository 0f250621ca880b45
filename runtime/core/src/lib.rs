//! Tensors, SIMD lanes, op tables and the eager runtime of opsmith.
