//! The source files of a run: their short names, and whether they can be trusted later.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::file;
use crate::symbols::Position;
use crate::symbols::source::is_toolchains;
use crate::symbols::source::{Edition, Location, Source, SourceId};

/// After each comes a folder whose name is a hash, and then the part that a reader wants.
const DOWNLOAD_FOLDERS: [&str; 2] = ["/registry/src/", "/rustc/"];

#[derive(Default)]
pub(super) struct Sources {
    sources: Vec<Source>,
    /// Under every spelling that was seen.
    ids: FxHashMap<std::ffi::OsString, SourceId>,
    /// The folders that compilers ran in, and that hold the sources which they compiled.
    projects: BTreeSet<PathBuf>,
}

impl Sources {
    pub fn locate(
        &mut self,
        position: &Position,
        compiled_in: &Path,
        built: Option<SystemTime>,
    ) -> Location {
        let spelling = position.path.as_os_str();
        let source = self.ids.get(spelling).copied().unwrap_or_else(|| {
            let path = without_dots(&position.path);
            let id = *self.ids.entry(path.clone().into()).or_insert_with(|| {
                let (name, edition) = (short_name(&path, compiled_in), edition(&path, built));
                if compiled_in.join(&name) == path && compiled_in.components().count() > 1 {
                    self.projects.insert(compiled_in.to_owned());
                }
                self.sources.push(Source { name, path, edition });
                self.sources.len() - 1
            });
            self.ids.insert(spelling.to_owned(), id);
            id
        });
        Location { source, line: position.line }
    }

    /// Files whose short names are the same get their whole paths.
    pub fn finish(mut self) -> Vec<Source> {
        // Cargo compiles Rust from the workspace's root, but C from its package's.
        for source in &mut self.sources {
            let mut holders =
                self.projects.iter().filter(|project| source.path.starts_with(project));
            if let Some(outermost) = holders.next() {
                source.name = short_name(&source.path, outermost);
            }
        }
        let mut uses = FxHashMap::<String, usize>::default();
        self.sources.iter().for_each(|source| *uses.entry(source.name.clone()).or_default() += 1);
        for source in self.sources.iter_mut().filter(|source| uses[&source.name] > 1) {
            source.name = source.path.display().to_string();
        }
        self.sources
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            name => plain.push(name),
        }
    }
    plain
}

fn short_name(path: &Path, compiled_in: &Path) -> String {
    let whole = path.to_string_lossy();
    let downloaded =
        DOWNLOAD_FOLDERS.iter().find_map(|folder| whole.split_once(folder)?.1.split_once('/'));
    if let Some((_, name)) = downloaded {
        return name.to_owned();
    }
    // A build folder is usually in the project or beside its sources.
    let mut folders = compiled_in.ancestors().filter(|folder| folder.components().count() > 1);
    let in_project = folders.find_map(|folder| path.strip_prefix(folder).ok());
    in_project.filter(|_| !is_toolchains(path)).unwrap_or(path).display().to_string()
}

fn edition(path: &Path, built: Option<SystemTime>) -> Edition {
    match file::checksum(path) {
        Err(_) => Edition::Unknown,
        Ok(_) if built.is_some() && file::modified(path) > built => Edition::NewerThanProgram,
        Ok(checksum) => Edition::Checksum(checksum),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspaces_files_are_all_named_from_its_root() {
        let mut sources = Sources::default();
        for (path, compiled_in) in
            [("/w/s/app/c/work.c", "/w/s/app"), ("/w/s/app/src/main.rs", "/w/s")]
        {
            let position = Position { path: path.into(), line: 1, column: 0 };
            sources.locate(&position, compiled_in.as_ref(), None);
        }
        let names: Vec<_> = sources.finish().into_iter().map(|source| source.name).collect();
        assert_eq!(names, ["app/c/work.c", "app/src/main.rs"]);
    }

    #[test]
    fn names_leave_out_what_every_path_of_a_project_shares() {
        let name =
            |path: &str| short_name(&without_dots(path.as_ref()), "/home/me/app/build".as_ref());
        assert_eq!(name("/home/me/app/build/../src/./work.c"), "src/work.c");
        assert_eq!(
            name("/home/me/.cargo/registry/src/index-12ab/zstd-1.0/lib/x.c"),
            "zstd-1.0/lib/x.c"
        );
        assert_eq!(name("/rustc/12ab/library/core/src/cmp.rs"), "library/core/src/cmp.rs");
        assert_eq!(name("/usr/include/stdio.h"), "/usr/include/stdio.h");
    }
}
