//! The standard passes. None of them knows an op by name.
