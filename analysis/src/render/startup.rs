//! The runtime's frames above `main` and above a thread's function, which pictures do without.

use super::links::Links;
use crate::costs::{Frame, FunctionId, Profile};
use crate::symbols::owner::Owner;

const OF_LIBC: [&str; 8] = [
    "_start",
    "__libc_start_main",
    "__libc_start_call_main",
    "clone",
    "__clone",
    "clone3",
    "__clone3",
    "start_thread",
];
/// Where Rust's own backtraces end. All that leads there belongs to its runtime.
const RUST_BOUNDARY: &str = "std::sys::backtrace::__rust_begin_short_backtrace";

/// Which functions only start the program or a thread. None of them has time of its own.
pub(crate) struct Startup(Vec<bool>);

impl Startup {
    pub fn of(profile: &Profile) -> Self {
        let functions = &profile.functions;
        let is_boundary = |&id: &FunctionId| functions[id].name.starts_with(RUST_BOUNDARY);
        let boundaries = (0..functions.len()).filter(is_boundary).collect();
        let is_above = Links::of(profile).with_callers(boundaries);
        let marks = functions.iter().zip(is_above).map(|(function, is_above)| {
            // A stripped C library names few of them.
            let is_unnamed = function.owning_crate.owner == Owner::Toolchain
                && function
                    .name
                    .strip_prefix(&function.module)
                    .is_some_and(|it| it.starts_with('+'));
            let is_libcs = function.calls.is_none()
                && (is_unnamed || OF_LIBC.contains(&function.name.as_str()));
            (is_above || is_libcs) && function.self_amount == 0.0
        });
        Self(marks.collect())
    }

    pub fn has(&self, function: FunctionId) -> bool {
        self.0.get(function) == Some(&true)
    }

    /// `frames`, innermost first, without the start-up at their end.
    pub fn trimmed<'a>(&self, frames: &'a [Frame]) -> &'a [Frame] {
        &frames[..=frames.iter().rposition(|frame| !self.has(frame.function)).unwrap_or(0)]
    }
}
