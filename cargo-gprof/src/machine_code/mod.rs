//! Reads the x86-64 code of a program, so that its calls can be counted more cheaply.
//!
//! `docs/counting.md` tells how the parts fit together. Whatever is not recognised with certainty
//! is left as it is.

pub mod entry_nops;
mod hook_calls;
mod image;

pub use hook_calls::{HookCalls, Onward, imports_hook};
