//! All that generated code refers to, as `::opsmith::graph::__private`. It is no stable interface.

pub use linkme;
pub use opsmith_core::DeviceSpec;

pub use crate::pass::option::{Options, check};
pub use crate::pass::registry::{OPSMITH_0_1_PASSES as PASSES, Run};
pub use crate::pass::{Pass, PassOption, Stage};
