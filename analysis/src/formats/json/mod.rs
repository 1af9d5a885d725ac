//! The JSON report. It holds every measure of a run, and CPU time in fields of its own.

mod document;
mod latency;
mod layout;
mod read;
mod rows_of;
mod write;

pub(crate) use document::{Amount, Amounts, Document, SCHEMA};
pub(crate) use layout::to_text;
pub use read::{Saved, is_cut, read};
pub use write::render;
