//! The counted calls, with few ops linked.

use calls::main;
