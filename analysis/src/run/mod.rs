//! An analysed run, and the folder that keeps it.

mod analysis;
pub mod checks;
pub mod folder;
mod format_1;
mod program_copy;
mod slow_calls;
mod stored;
mod time_range;

pub use analysis::{Analysis, Detail};
pub use stored::Run;
