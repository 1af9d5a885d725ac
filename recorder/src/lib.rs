//! Starts a program under a profiling runtime, or attaches to a process, and gives a `Recording`.
//!
//! The recorder has two halves. The C in `runtime/` is preloaded into the program, and writes to
//! shared memory. The Rust here drains that memory, and does out of process all that can be:
//! unwinding, reading machine code and sampling off-CPU time. It prints nothing.
//!
//! This crate is a part of `cargo gprof`, and all of its interface is internal.

pub mod attach;
pub mod cache;
pub mod code;
mod error;
pub mod launch;
mod off_cpu;
mod options;
mod preload;
mod process;
mod record;
mod runtime;
mod shared_memory;
pub mod snapshot;
mod supervisor;
mod tally;
mod unwind;

pub use error::Error;
pub use options::{Notice, Options, Streams};
pub use process::signals::{survive_file_size_limit, was_interrupted};
pub use record::{prepare_during, record};
pub use shared_memory::layout::UNRECORDED_VARIABLE;
