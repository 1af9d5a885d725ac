//! Finds the crate and the owner of each function.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::code::Owner;
use super::package::Package;
use crate::events::Member;
use crate::symbols::item_path;

/// What rustc calls the crate of the allocator's entry points.
const ALLOCATOR_SHIMS: &str = "__rustc";

/// Where a function belongs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OwningCrate {
    /// The crate that defines it or, for C, that built it. Failing that, its ELF file.
    #[serde(rename = "crate")]
    pub krate: String,
    pub owner: Owner,
}

impl OwningCrate {
    pub fn is_own(&self) -> bool {
        self.owner == Owner::Project
    }

    /// False in what was stored without it.
    pub fn is_known(&self) -> bool {
        !self.krate.is_empty()
    }
}

/// What tells where a function belongs.
pub(crate) struct Clues<'a> {
    pub name: &'a str,
    pub module: &'a str,
    /// Whose that ELF file is.
    pub files_owner: Owner,
    pub source: Option<&'a Path>,
    /// The folder that its compiler ran in.
    pub compiled_in: Option<&'a Path>,
    pub is_counted: bool,
}

impl Clues<'_> {
    fn is_rust(&self) -> bool {
        is_rust(self.name, self.source)
    }
}

/// Without a source, a path tells Rust from C, and a list of parameters C++ from Rust.
pub(crate) fn is_rust(name: &str, source: Option<&Path>) -> bool {
    match source {
        Some(source) => source.extension().is_some_and(|extension| extension == "rs"),
        None => name.contains("::") && !name.ends_with(')') && !name.ends_with(" const"),
    }
}

/// The owning crate of each function. `members` is empty where the workspace is not known.
pub(crate) fn owning_crates(functions: &[Clues], members: &[Member]) -> Vec<OwningCrate> {
    let with_sources: FxHashSet<&str> =
        functions.iter().filter(|it| it.source.is_some()).map(|it| it.module).collect();
    let crates_of_files: FxHashMap<&Path, &str> = (functions.iter())
        .filter(|it| it.is_rust() && !it.name.starts_with('<'))
        .filter_map(|it| Some((it.source?, *named_crates(it.name).first()?)))
        .collect();
    let libraries: FxHashSet<&Path> =
        crates_of_files.iter().filter_map(|(file, krate)| rusts_library(file, krate)).collect();
    let is_rusts_library = |file: &Path| libraries.iter().any(|folder| file.starts_with(folder));
    let mut packages: FxHashMap<&Path, Option<Package>> = FxHashMap::default();
    let owning_crates = functions.iter().map(|function| {
        let built_in = function.compiled_in.filter(|_| !function.is_rust());
        let package = built_in.or(function.source.and_then(Path::parent)).and_then(|folder| {
            packages.entry(folder).or_insert_with(|| Package::holding(folder, members)).clone()
        });
        let in_file = function.source.and_then(|source| crates_of_files.get(source).copied());
        let named = function.is_rust().then(|| rust_crate(function.name, in_file, &package));
        let krate = named.flatten().or(package.as_ref().map(|package| package.krate.as_str()));

        let is_members = |name: &str| members.iter().flat_map(|it| &it.crates).any(|it| it == name);
        let is_bare = function.source.is_none() && !function.is_counted;
        let owner =
            match (Owner::of(function.name, function.files_owner, function.source), &package) {
                (Owner::Toolchain, _) => Owner::Toolchain,
                // They are written where the `#[global_allocator]` stands.
                _ if named_crates(function.name) == [ALLOCATOR_SHIMS] => Owner::Toolchain,
                _ if function.source.is_some_and(is_rusts_library) => Owner::Toolchain,
                (_, Some(package)) if package.is_foreign => Owner::Dependency,
                _ if !members.is_empty() && krate.is_some_and(is_members) => Owner::Project,
                _ if !members.is_empty() => Owner::Dependency,
                // Such as a library that was linked in ready-made.
                _ if is_bare && with_sources.contains(function.module) => Owner::Dependency,
                (by_its_path, _) => by_its_path,
            };
        OwningCrate { krate: krate.unwrap_or(function.module).to_owned(), owner }
    });
    owning_crates.collect()
}

/// The folder of the standard library's crates, if `file` is known to define a part of it.
fn rusts_library<'a>(file: &'a Path, krate: &str) -> Option<&'a Path> {
    let sources =
        ["core", "alloc", "std"].contains(&krate).then(|| format!("library/{krate}/src"))?;
    file.ancestors().find(|folder| folder.ends_with(&sources))?.ancestors().nth(2)
}

fn named_crates(name: &str) -> Vec<&str> {
    item_path::possible_modules(name).iter().map(|path| path[0]).collect()
}

/// A trait's method may be from the crate of the type, of the trait or of an argument of either.
fn rust_crate<'a>(
    name: &'a str,
    in_file: Option<&'a str>,
    package: &'a Option<Package>,
) -> Option<&'a str> {
    let named = named_crates(name);
    let package = package.as_ref().map(|package| package.krate.as_str());
    match named.first() {
        Some(&ALLOCATOR_SHIMS) => Some("alloc"),
        Some(first) if !name.starts_with('<') => Some(first),
        first => in_file.or(package).or(first.copied()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REGISTRY: &str = "/home/me/.cargo/registry/src/index-12ab";

    fn owning_crate(
        name: &str,
        source: &str,
        compiled_in: &str,
        members: &[Member],
    ) -> (String, bool) {
        let path = |text| Some(Path::new(text)).filter(|_| !str::is_empty(text));
        let (source, compiled_in) = (path(source), path(compiled_in));
        let clues = Clues {
            name,
            module: "program",
            files_owner: Owner::Project,
            source,
            compiled_in,
            is_counted: false,
        };
        let owning_crate = owning_crates(&[clues], members).remove(0);
        (owning_crate.krate.clone(), owning_crate.is_own())
    }

    #[test]
    fn c_belongs_to_the_crate_that_built_it_wherever_its_source_is() {
        let members = [Member::new("my-app", "/w".into(), ["my-app"].into_iter())];
        let lua = format!("{REGISTRY}/lua-src-547.0.0/lvm.c");
        let built_in = |folder: &str| owning_crate("luaV_execute", &lua, folder, &members);
        assert_eq!(built_in(&format!("{REGISTRY}/mlua-sys-0.6.8")), ("mlua_sys".into(), false));
        let out = |package| format!("/w/target/release/build/{package}-0123456789abcdef/out/build");
        assert_eq!(built_in(&out("libz-sys")), ("libz_sys".into(), false));
        assert_eq!(built_in(&out("my-app")), ("my_app".into(), true));
        let newer = "/w/target/release/build/libz-sys/0123456789abcdef/out/build";
        assert_eq!(built_in(newer), ("libz_sys".into(), false));
    }

    #[test]
    fn the_standard_library_is_nobodys_own_wherever_it_was_built() {
        for folder in [
            "/usr/src/debug/rust/rustc-1.95.0-src",
            "/builddir/build/BUILD/rust-1.95.0-build/rustc-1.95.0-src",
            "/home/me/rust",
        ] {
            let source = format!("{folder}/library/alloc/src/raw_vec/mod.rs");
            let found = owning_crate("alloc::raw_vec::finish_grow", &source, "", &[]);
            assert_eq!(found, ("alloc".into(), false));
        }
        assert!(owning_crate("shelf::lend", "/w/library/core/src/lib.rs", "", &[]).1);
    }

    #[test]
    fn without_a_source_only_a_reserved_name_is_the_toolchains() {
        let is_own = |name| owning_crate(name, "", "", &[]).1;
        let reserved = ["__cxa_throw", "_Unwind_Resume", "operator new[](unsigned long)"];
        assert!(!reserved.into_iter().chain(["void std::swap<int>(int&, int&)"]).any(is_own));
        assert!(["_helper", "std::string label<int>()", "stdin_reader"].into_iter().all(is_own));
    }

    #[test]
    fn generic_code_stays_with_the_crate_that_wrote_it() {
        let fold = "<app::Rows as core::iter::Iterator>::fold::<app::main::{closure#0}>";
        let library = "/rustc/12ab/library/core/src/iter/traits/iterator.rs";
        assert_eq!(owning_crate(fold, library, "", &[]), ("core".into(), false));
        let parse = "<alloc::boxed::Box<app::Rows> as syn::parse::Parse>::parse";
        let source = format!("{REGISTRY}/syn-2.0.1/src/parse.rs");
        assert_eq!(owning_crate(parse, &source, "", &[]), ("syn".into(), false));
        assert_eq!(owning_crate("app::main", "/w/src/main.rs", "", &[]), ("app".into(), true));
        assert_eq!(owning_crate("_start", "", "", &[]), ("program".into(), false));
    }
}
