//! The outside half of the preloaded runtime: it drains the shared memory while the program runs.
//!
//! The other half is the C library in `runtime/`. `docs/recorder.md` describes both.

mod assembly;
mod awaits;
mod clock;
pub mod delay;
mod detours;
mod guards;
mod heap;
pub mod latency;
mod library;
mod library_calls;
mod overhead;
mod recorder;
mod samples;
mod stubs;
mod ticks;

pub use assembly::Reading;
pub use clock::tick;
pub use recorder::{Mark, Recorder};
