//! What a runtime saw, by address: a stream of [`Event`]s, added up in a [`Recording`].
//!
//! A `gmon.out` is a recording with one module, one measure and stacks one frame deep.

pub mod counting;
pub mod facts;
pub mod heap;
pub mod latency;
mod member;
pub mod off_cpu;
pub(crate) mod ordered;
mod recording;
mod slices;
mod stack_table;
mod sums;

pub use member::Member;
pub(crate) use member::crate_name;
pub use recording::{
    Address, Clock, CountedArc, Import, LinkedFacts, Module, Recording, Sampling, Thread,
    TotalTimes,
};
pub(crate) use slices::Slices;
pub use stack_table::{StackId, StackTable};
pub(crate) use sums::Sum;
pub use sums::{Event, Key, Sums};
