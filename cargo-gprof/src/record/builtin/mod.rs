//! The command's half of the recorder: it empties the shared memory while the program runs.
//!
//! The other half is the library in `runtime/`. `docs/recorder.md` describes both.

mod assembly;
mod clock;
mod files;
mod heap;
mod layout;
mod library;
mod machine;
mod memory;
mod recorder;
mod recursion;
mod samples;
mod stubs;
mod tally;
mod timeline;
mod totals;
mod unwind;
mod unwind_tables;
mod waits;

pub use assembly::Reading;
pub use clock::tick;
pub use machine::{Machine, Target};
pub use recorder::{Mark, Recorder};
