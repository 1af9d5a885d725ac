//! Cargo itself.

use std::ffi::OsString;

use crate::failure::Failure;

/// The Cargo that started us, or else the one on the `PATH`.
pub fn cargo() -> OsString {
    std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

pub fn is_cargo_installed() -> bool {
    which::which(cargo()).is_ok()
}

pub fn cannot_start_cargo(error: std::io::Error) -> Failure {
    Failure::new(format_args!("cannot start Cargo: {error}"))
        .help("install Rust from https://rustup.rs, or use `cargo-gprof exec -- PROGRAM`")
}
