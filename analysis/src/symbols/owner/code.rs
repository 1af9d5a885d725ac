//! Whose code a function is, as far as its name and its paths tell.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::symbols::source::is_toolchains;

/// Where Cargo keeps what it fetched.
const FETCHED: [&str; 2] = ["/registry/src/", "/git/checkouts/"];
const RUST_LIBRARY: [&str; 3] = ["std::", "core::", "alloc::"];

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
    /// `source` is the file that defines it, if that is known.
    pub(super) fn of(name: &str, module: &str, source: Option<&Path>) -> Self {
        let is_rusts =
            || RUST_LIBRARY.iter().any(|it| name.trim_start_matches('<').starts_with(it));
        match source {
            _ if is_runtime_library(module) => Self::Toolchain,
            Some(path) if is_toolchains(path) => Self::Toolchain,
            Some(path) if FETCHED.iter().any(|it| path.to_string_lossy().contains(it)) => {
                Self::Dependency
            }
            Some(_) => Self::Project,
            None if name == "_start" || module.starts_with('[') || is_rusts() => Self::Toolchain,
            None if module.contains(".so") => Self::Dependency,
            None => Self::Project,
        }
    }

    /// The place of the innermost frame among those that are nearest to the user. Its call is
    /// what a wait is known by.
    pub fn nearest(innermost_first: impl Iterator<Item = Self>) -> usize {
        innermost_first.enumerate().min_by_key(|&(_, owner)| owner).map_or(0, |(place, _)| place)
    }
}

/// Whether a library is part of the language's runtime, which nobody rebuilds for a profile.
pub(crate) fn is_runtime_library(file_name: &str) -> bool {
    const NAMES: [&str; 17] = [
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
    file_name.split(['.', '-']).next().is_some_and(|name| NAMES.contains(&name))
}
