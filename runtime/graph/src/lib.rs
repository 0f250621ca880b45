//! Functions, graph passes, device assignment and the planned executor of opsmith.
