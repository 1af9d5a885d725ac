//! One measure under one view, by name. Every format, the sweep and the diff read only this.

mod call_graph;
mod profile;
mod selection;
mod tally;
mod view;

pub use crate::symbolized::{Frame, FunctionId};
pub use profile::{Arc, Function, Line, LineCall, Profile, Stack};
pub use view::{Inlined, View};
