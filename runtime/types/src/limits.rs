//! Limits on a declaration. The generator refuses an op past them.

/// The most tensor inputs of an elementwise or rowwise op.
pub const MAX_INPUTS: usize = 16;

/// The most outputs of any op.
pub const MAX_OUTPUTS: usize = 8;

/// The most values in the state of a reduce op.
pub const MAX_STATE: usize = 4;
