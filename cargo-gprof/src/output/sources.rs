//! Where this machine keeps the sources of Rust's library and of dependencies.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use gprof_analysis::costs::Profile;
use gprof_analysis::render::source_text::{SearchPath, SourceTexts};

pub fn load(profile: &Profile, folders: &[PathBuf]) -> SourceTexts {
    let uses_rust = profile.sources.iter().any(|source| source.path.starts_with("/rustc"));
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let search = SearchPath {
        folders: folders.to_vec(),
        prefixes: uses_rust.then(rust_library).flatten().into_iter().collect(),
        registry: cargo_home.map(|home| home.join("registry")),
    };
    SourceTexts::load(profile, &search)
}

/// Debug information names the library `/rustc/COMMIT`, so that of another Rust never matches.
fn rust_library() -> Option<(PathBuf, PathBuf)> {
    let ask = |flag: &str| {
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        String::from_utf8(rustc.env("RUSTUP_AUTO_INSTALL", "0").arg(flag).output().ok()?.stdout)
            .ok()
    };
    let version = ask("-vV")?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: "))?;
    let sysroot = PathBuf::from(ask("--print=sysroot")?.trim_end());
    Some((PathBuf::from("/rustc").join(commit), sysroot.join("lib/rustlib/src/rust")))
}
