//! Whose code a function is, and which crate it belongs to.

mod code;
mod homes;
mod package;

pub(crate) use code::{Owner, is_runtime_library};
pub(crate) use homes::{Clues, Home, homes, is_rust};
pub use package::Member;
