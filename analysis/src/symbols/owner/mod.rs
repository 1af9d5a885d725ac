//! Whose code a function is, and which crate it belongs to.

mod code;
mod crates;
mod package;

pub(crate) use code::{Owner, is_runtime_soname};
pub(crate) use crates::{Clues, OwningCrate, is_rust, owning_crates};
