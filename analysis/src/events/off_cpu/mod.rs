//! What threads wait for.
//!
//! The runtime tells a [`WaitKind`] from the system call. Names then tell apart what the kernel
//! sees as one, such as a lock and a channel, and find the workers that only wait for work.

mod kind;
mod names;
mod obstacle;
mod parked;

pub use kind::WaitKind;
pub(crate) use names::{refined, without_arguments};
pub use obstacle::Obstacle;
pub(crate) use parked::{Activity, parked};
