//! Limits on a declaration and on a context. What is past them is refused.

/// The most tensor inputs of an elementwise or rowwise op.
pub const MAX_INPUTS: usize = 16;

/// The most outputs of any op.
pub const MAX_OUTPUTS: usize = 8;

/// The most values in the state of a reduce op.
pub const MAX_STATE: usize = 4;

/// The most inputs of a general op. A list counts as one.
pub const MAX_GENERAL_INPUTS: usize = 32;

/// The most devices of one type in a context.
pub const MAX_DEVICES: usize = 64;
