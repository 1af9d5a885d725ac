//! Stands before the C and C++ compilers of any build, and adds the flags for profiling.
//!
//! ```text
//! build -> stand-in in the Toolbox -> hook -> Shim + CFlags -> the real compiler
//!                                               +-> Journal -> the command that started the build
//! ```

pub mod clean_exit;
mod compiler;
mod flags;
pub mod hook;
mod journal;
mod link_flags;
pub mod shim;
pub mod toolbox;

pub use compiler::{Compiler, USUAL_NAMES};
pub use flags::CFlags;
pub use journal::Journal;
pub use link_flags::LinkFlags;
pub use shim::Shim;
pub use toolbox::{Toolbox, fingerprint, path_without};
