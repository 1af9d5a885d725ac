//! Runs a program under either runtime, and gives what the runtime saw.

mod builtin;
mod cpu_clock;
mod delay;
mod family;
pub mod glibc;
mod identity;
mod options;
mod progress;
mod rhythm;
mod runtime;
mod session;
mod signals;
mod snapshots;
mod subject;
mod supervisor;

pub use options::{RecordOptions, Streams};
pub use session::record;
pub use signals::{survive_file_size_limit, was_interrupted};
