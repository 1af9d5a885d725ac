//! The packages of the workspace that a program was built from.

use std::path::PathBuf;

/// A package of the user's workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// As in its manifest.
    pub name: String,
    /// The folder of its manifest.
    pub root: PathBuf,
    /// The names of its crates, as symbols spell them. The one that links its C comes first.
    pub crates: Vec<String>,
}

impl Member {
    /// `targets` are the names that Cargo gives its crates.
    pub fn new<'a>(name: &str, root: PathBuf, targets: impl Iterator<Item = &'a str>) -> Self {
        Self { name: name.to_owned(), root, crates: targets.map(crate_name).collect() }
    }
}

pub(crate) fn crate_name(package: &str) -> String {
    package.replace('-', "_")
}
