//! End-to-end tests: the built command, with real compilers and build systems.

mod cargo;
mod doctor;
mod cases;
mod findings;
mod help;
mod recorder;
mod reports;
mod support;
mod sweep;
mod toggle;
