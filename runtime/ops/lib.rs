//! Declare a tensor op once.
