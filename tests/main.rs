//! End-to-end tests: the built command, with real compilers and build systems.

mod help;
mod support;
mod toggle;
