//! The standard resources. They are built from ops, as a user's would be.

pub(crate) mod random;
pub(crate) mod variable;
