//! Stands before the C and C++ compilers of any build, and adds the flags for profiling.
//!
//! ```text
//! build -> stand-in in the Toolbox -> hook -> Shim + CFlags -> the real compiler
//!                                               +-> Journal -> the command that started the build
//! ```

mod call;
pub mod clean_exit;
mod compiler;
mod flags;
pub mod hook;
mod journal;
mod link_flags;
mod machine;
mod omission;
pub mod own_file;
mod shim;
mod stand_ins;
pub mod toolbox;

pub use call::{Call, Step};
pub use compiler::Compiler;
pub use flags::CFlags;
pub use journal::Journal;
pub use link_flags::LinkFlags;
pub use machine::Machine;
pub use omission::{Omission, listed, note_omissions};
pub use shim::Shim;
pub use stand_ins::{PREFIX_VARIABLE, StandIns};
pub use toolbox::{Toolbox, fingerprint, path_without};
