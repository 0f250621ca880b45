//! The generator behind opsmith's attributes and ops.toml.
