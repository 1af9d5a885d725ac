//! End-to-end tests: the built command, with real compilers and build systems.

mod support;
mod help;
mod toggle;
