//! What we do when Cargo or a build script starts us in place of one of its tools.
//!
//! No shell stands before `rustc` or the program, because some shells drop variables such as
//! `CARGO_BIN_EXE_my-app`.

mod compiler;
pub mod runner;
mod rustc;
mod rustc_call;

use std::ffi::OsString;
use std::path::Path;

use crate::build::shims::wrapper::plan;
use crate::failure::Result;

pub use compiler::{CompilerPlan, OMISSIONS};
pub use rustc::{RustcPlan, SET_BY_CARGO, WRAPPER_VARIABLE};

pub const RUSTC: &str = "cargo-gprof-rustc";
pub const COMPILER: &str = "cargo-gprof-cc";
pub const RUNNER: &str = "cargo-gprof-runner";

/// Does a wrapper's work and gives its exit status; `None` if we were not started as a wrapper.
pub fn intercept() -> Option<Result<u8>> {
    let mut words = std::env::args_os();
    let link = words.next()?;
    let link = Path::new(&link);
    let command: Vec<OsString> = words.collect();
    let outcome = match link.file_name()?.to_str()? {
        RUSTC => plan(link).and_then(|plan: RustcPlan| plan.compile(command)),
        COMPILER => plan(link).and_then(|plan: CompilerPlan| plan.compile(&command)),
        RUNNER => runner::write_down(command),
        _ => return None,
    };
    Some(outcome.map(|()| 0))
}
