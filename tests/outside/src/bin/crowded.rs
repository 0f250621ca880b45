//! The counted calls, with 2,000 more ops linked.

use calls::main;
use crowd as _;
