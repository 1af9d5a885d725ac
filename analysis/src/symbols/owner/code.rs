//! Whose code a function is, by the file that holds it and the source that it came from.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::symbols::item_path;
use crate::symbols::source::is_toolchains;

/// Where Cargo keeps what it fetched.
const FETCHED: [&str; 2] = ["/registry/src/", "/git/checkouts/"];
/// What the languages reserve for their own libraries, besides the names that start with `__`.
const RESERVED_NAMESPACES: [&str; 3] = ["std", "core", "alloc"];
const RESERVED_FUNCTIONS: [&str; 3] = ["_start", "operator new", "operator delete"];

/// In the order of how far the code is from the user.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Owner {
    #[default]
    Project,
    Dependency,
    /// Rust's standard library, the C library and their kin.
    Toolchain,
}

impl Owner {
    /// Whose an ELF file is, where only its name is left to go by.
    pub fn of_file_named(name: &str) -> Self {
        match name {
            // The name of code that never had a file stands in brackets.
            _ if name.starts_with('[') || is_runtime_soname(name) => Self::Toolchain,
            _ if name.contains(".so") => Self::Dependency,
            _ => Self::Project,
        }
    }

    /// The owner of a function in a file that is `files_owner`'s. `source` defines it.
    pub(super) fn of(name: &str, files_owner: Self, source: Option<&Path>) -> Self {
        let is_fetched = |path: &Path| FETCHED.iter().any(|it| path.to_string_lossy().contains(it));
        match source {
            _ if files_owner == Self::Toolchain => Self::Toolchain,
            Some(path) if is_toolchains(path) => Self::Toolchain,
            Some(path) if is_fetched(path) => Self::Dependency,
            Some(_) => Self::Project,
            None if is_reserved(name) => Self::Toolchain,
            None => files_owner,
        }
    }

    /// The place of the innermost frame among those that are nearest to the user. Its call is
    /// what a wait is known by.
    pub fn nearest(innermost_first: impl Iterator<Item = Self>) -> usize {
        innermost_first.enumerate().min_by_key(|&(_, owner)| owner).map_or(0, |(place, _)| place)
    }
}

/// Whether only the language's implementation may define it. That finds a static libstdc++.
fn is_reserved(name: &str) -> bool {
    let path = item_path::bare(item_path::without_return_type(name));
    let after_underscore = path.strip_prefix('_').and_then(|rest| rest.chars().next());
    // `_Z` starts a name that could not be demangled.
    after_underscore.is_some_and(|it| it == '_' || (it.is_ascii_uppercase() && it != 'Z'))
        || path.split_once("::").is_some_and(|(first, _)| RESERVED_NAMESPACES.contains(&first))
        || name.split(['(', '[']).next().is_some_and(|it| RESERVED_FUNCTIONS.contains(&it.trim()))
}

/// Whether a language's runtime has a library of this name. A project may have one too.
pub(crate) fn is_runtime_soname(name: &str) -> bool {
    const STEMS: [&str; 17] = [
        "ld",
        "ld64",
        "libc",
        "libm",
        "libmvec",
        "libdl",
        "librt",
        "libutil",
        "libpthread",
        "libgcc_s",
        "libatomic",
        "libstdc++",
        "libc++",
        "libc++abi",
        "libgomp",
        "libomp",
        "libstd",
    ];
    name.contains(".so") && name.split(['.', '-']).next().is_some_and(|it| STEMS.contains(&it))
}
