//! The program's code: its files, where they are mapped, and what their machine code says.
//!
//! Whatever is not recognised with certainty is left as it is.

pub mod allocator_entries;
mod code_file;
pub(crate) mod detour;
pub(crate) mod executor_entries;
pub(crate) mod files;
pub(crate) mod hook_calls;
pub(crate) mod identity;
pub mod image;
pub(crate) mod imports;
pub(crate) mod machine;
mod return_sites;
pub(crate) mod search;
pub(crate) mod system_calls;
