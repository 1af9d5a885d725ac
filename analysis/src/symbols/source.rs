//! The source files that debug information names.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where Rust's own crates and the compilers' headers are, as debug information names them.
const TOOLCHAIN_ROOTS: [&str; 5] =
    ["/rustc/", "/rust/deps/", "/usr/include/", "/usr/local/include/", "/usr/src/rustc-"];
const TOOLCHAIN_FOLDERS: [&str; 11] = [
    "/lib/rustlib/",
    "/lib/gcc/",
    "/lib/gcc-cross/",
    "/lib/clang/",
    "/include/c++/",
    "/sysroot/usr/include/",
    "-linux-gnu/include/",
    "/libstdc++-v3/",
    "/libgcc/",
    "/libcxx/",
    "/libcxxabi/",
];

/// Index into a run's or a profile's sources.
pub type SourceId = usize;

/// A line of a source file, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// The file.
    pub source: SourceId,
    /// The number of the line.
    pub line: u32,
}

/// A source file that the debug information names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The short form that reports show: `src/work.c`.
    pub name: String,
    /// Where the compiler found it.
    pub path: PathBuf,
    /// The file as the program was built from it.
    pub edition: Edition,
}

/// What is known of a source file's text at the time of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edition {
    /// The file was not there.
    #[default]
    Unknown,
    /// The CRC-32 of its bytes.
    Checksum(u32),
    /// It had already been edited since the program was built.
    NewerThanProgram,
}

/// Whether a file is from a language's standard library, or a system header.
pub(crate) fn is_toolchains(path: &Path) -> bool {
    let path = path.to_string_lossy();
    // Distributions build Rust wherever they unpack its source, and most leave that path in it.
    let is_rusts_source = |folder: &str| folder.starts_with("rustc-") && folder.ends_with("-src");
    path.split('/').any(is_rusts_source)
        || TOOLCHAIN_ROOTS.iter().any(|root| path.starts_with(root))
        || TOOLCHAIN_FOLDERS.iter().any(|folder| path.contains(folder))
}
