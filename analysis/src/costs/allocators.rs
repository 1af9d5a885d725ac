//! Who is billed for an allocation. Nearly all are made by the same few functions of the standard
//! library, so it is their first caller outside it.

use crate::symbols::owner::Owner;
use crate::symbols::symbolized::{Frame, Identity};

/// The entries of an allocator, which may be in the program's own code.
const ENTRIES: [&str; 10] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "__rust_alloc",
    "__rust_alloc_zeroed",
    "__rust_realloc",
];

/// Cuts an allocation's frames off at that caller, if it has one.
pub(super) fn leave_out(frames: &mut Vec<Frame>, functions: &[Identity]) {
    let outside = frames.iter().rposition(|it| is_entry(&functions[it.function].name));
    let outside = outside.map_or(0, |entry| entry + 1);
    let is_caller =
        |frame: &Frame| functions[frame.function].owning_crate.owner != Owner::Toolchain;
    if let Some(place) = frames[outside..].iter().position(is_caller) {
        frames.drain(..outside + place);
    }
}

pub(crate) fn is_entry(name: &str) -> bool {
    ENTRIES.contains(&name.trim_start_matches("__rustc::"))
        || name.starts_with("operator new")
        || name.contains("GlobalAlloc>::")
}
