//! An analysed run, and the folder that keeps it.

mod analysis;
pub mod folder;
mod format_1;
mod stored;
mod stretch;

pub use analysis::{Analysis, Detail};
pub use stored::Run;
