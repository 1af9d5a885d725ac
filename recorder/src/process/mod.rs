//! Other processes, as the kernel shows them from outside.

pub mod cpu_clock;
pub mod family;
pub mod maps;
pub mod monotonic;
pub mod namespace;
pub mod progress;
pub mod sandbox;
pub mod signals;
pub mod stat;
