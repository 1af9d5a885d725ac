//! Stands before the C and C++ compilers of any build, and adds the flags for profiling.
//!
//! ```text
//! build -> compiler shim in the Toolbox -> wrapper -> Shim + CFlags -> the real compiler
//!                                               +-> Journal -> the command that started the build
//! ```

mod call;
mod companions;
mod compiler;
mod flags;
mod journal;
mod link_flags;
pub mod linked_runtime;
mod machine;
mod omission;
pub mod own_file;
mod response_file;
mod scripts;
mod shim;
pub mod toolbox;
pub mod wrapper;

pub use call::{Call, Step};
pub use compiler::Compiler;
pub use flags::CFlags;
pub use gprof_recorder::cache::fingerprint;
pub use journal::Journal;
pub use link_flags::LinkFlags;
pub use machine::Machine;
pub use omission::{Omission, listed, note_omissions};
pub use scripts::{PREFIX_VARIABLE, ShimScripts};
pub use shim::Shim;
pub use toolbox::{Toolbox, path_without};
