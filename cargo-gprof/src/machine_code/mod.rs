//! Reads the x86-64 code of a program, so that its calls can be counted more cheaply.
//!
//! `docs/counting.md` tells how the parts fit together. Whatever is not recognised with certainty
//! is left as it is.

mod calls;
pub mod entry_nops;
mod image;

pub use calls::{Call, Calls, Onward, imports_hook};
