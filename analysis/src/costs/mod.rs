//! One measure under one view, by name. Every format, the sweep and the diff read only this.

pub(crate) mod allocators;
mod call_graph;
mod grouping;
mod latency;
mod off_cpu;
mod order;
mod profile;
mod selection;
mod tally;
mod variable_calls;
mod view;
pub(crate) mod wrappers;

pub use crate::symbols::symbolized::{Frame, FunctionId};
pub use latency::{Caller, Latency};
pub(crate) use off_cpu::Waits;
pub(crate) use profile::Awaits;
pub use profile::{CallArc, Function, Line, LineCall, Profile, Stack};
pub(crate) use variable_calls::{Cause, VariableCalls};
pub use view::{Grouping, Inlined, Order, View};
