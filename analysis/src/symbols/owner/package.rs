//! The Cargo package that a folder is part of.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::events::{Member, crate_name};

#[derive(Clone)]
pub(super) struct Package {
    pub krate: String,
    /// Whether it is certain not to be the user's.
    pub is_foreign: bool,
}

impl Package {
    pub fn holding(folder: &Path, members: &[Member]) -> Option<Self> {
        static BUILD_SCRIPTS: LazyLock<Regex> = LazyLock::new(|| {
            // From Cargo 1.100, the hash is a folder of its own.
            Regex::new(r".*/build/([^/]+)[-/][0-9a-f]{16}/out(?:/|$)").expect("a valid pattern")
        });
        static DOWNLOADED: LazyLock<Regex> = LazyLock::new(|| {
            let versioned = r"(?:/registry/src/[^/]+|^/rust/deps)/([^/]+?)-[0-9]+\.[0-9]+\.[0-9]+";
            let standard = r"(?:^/rustc/[^/]+|/rustc-[^/]+|/rustlib/src/rust)/library/([^/]+)";
            let cloned = r"/git/checkouts/([^/]+)-[0-9a-f]{16}/[^/]+(?:/src(?:/|$)|$)";
            Regex::new(&[versioned, standard, cloned].join("|")).expect("a valid pattern")
        });
        let text = folder.to_string_lossy();
        let found = |pattern: &Regex| {
            Some(pattern.captures(&text)?.iter().skip(1).flatten().next()?.as_str())
        };
        let of_member = |member: &Member| {
            Some(Self { krate: member.crates.first()?.clone(), is_foreign: false })
        };
        let other = |name: &str, is_foreign| Some(Self { krate: crate_name(name), is_foreign });
        if let Some(name) = found(&BUILD_SCRIPTS) {
            return match members.iter().find(|member| member.name == name) {
                Some(member) => of_member(member),
                None => other(name, !members.is_empty() || name.ends_with("-sys")),
            };
        }
        if let Some(name) = found(&DOWNLOADED) {
            return other(name, true);
        }
        let root = folder.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?;
        let real_root = root.canonicalize().ok();
        match members.iter().find(|member| member.root.canonicalize().ok() == real_root) {
            Some(member) => of_member(member),
            None => {
                let is_vendored = root.join(".cargo-checksum.json").exists();
                let name = root.file_name()?.to_string_lossy();
                other(&name, is_vendored || text.contains("/git/checkouts/"))
            }
        }
    }
}
