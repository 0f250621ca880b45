//! All that generated code refers to, as `::opsmith::graph::__private`. It is no stable interface.

pub use linkme;
pub use opsmith_core::op::Attribute;
pub use opsmith_core::{DType, DeviceSpec, Scalar};

pub use crate::pass::option::{Options, check};
pub use crate::pass::registry::{OPSMITH_0_1_PASSES as PASSES, Run};
pub use crate::pass::{Pass, PassOption, Stage};
pub use crate::rewrite::pattern::{Call, Code, Missing, Named, OpRef, Term};
pub use crate::rewrite::well_formed::{Mistakes, check as check_rewrite};
pub use crate::rewrite::{OPSMITH_0_1_REWRITES as REWRITES, Rewrite};
