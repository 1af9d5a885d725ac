//! Off-CPU sampling: finds where threads are blocked, by polling them from outside at random moments.
//!
//! The kernel tells where a blocked thread stands without waking it, and keeps exact sums of the
//! time that it ran and was ready. So the polls say where the time went, and the sums how much it
//! was. `docs/waiting.md` has the method and its limits.

mod back_off;
mod kind;
mod ledger;
mod poll;
mod process;
mod round;
mod sighting;
mod stack;
pub mod task;
mod watched_process;
mod watched_thread;
mod watcher;

pub use process::Process;
pub use watcher::Watcher;
