//! Files that people bring from elsewhere: other machines, other runtimes, many processes.

mod debug_info;
mod debug_places;
mod layouts;
mod many_files;
mod targets;

pub use layouts::GmonBytes;
