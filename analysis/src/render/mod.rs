//! What the [formats](crate::formats) share: figures, names, tables, colours and sentences.
//!
//! Text for a terminal always carries ANSI styles, which the caller strips where they are
//! unwanted. That is safe because the user's own text reaches it only through
//! [`printable`](self::text::printable).

pub(crate) mod cells;
pub(crate) mod figures;
pub mod findings;
pub(crate) mod heap;
pub(crate) mod labels;
pub(crate) mod latency;
pub(crate) mod links;
pub(crate) mod margins;
pub(crate) mod names;
pub(crate) mod own_code;
pub(crate) mod palette;
pub(crate) mod plumbing;
pub(crate) mod prose;
mod report;
pub mod secrets;
pub mod source_text;
pub mod stacks;
pub(crate) mod startup;
pub(crate) mod style;
pub mod summary;
pub(crate) mod table;
pub mod text;
pub(crate) mod threads;
pub(crate) mod ticks;
pub(crate) mod waiters;

pub use report::Report;
