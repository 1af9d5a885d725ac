//! How `snapshot` reaches the command that is recording: a Unix socket in the run's folder.

mod message;
mod server;
mod socket;

pub use message::{Answer, Question};
pub(crate) use server::Snapshots;
pub use socket::{Listener, LiveRun, connect, live_runs};
