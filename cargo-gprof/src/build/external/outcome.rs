//! What a finished build amounts to, from the wrapper's journal and the files themselves.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use gprof_analysis::system_folders;

use super::objects::Code;
use super::wrapper::{Product, belongs_to_a_probe};
use crate::build::shims::{Step, linked_runtime};

/// A build may be started in a home folder. So many entries take about a second.
const MOST_ENTRIES_SEARCHED: usize = 200_000;

#[derive(Default)]
pub struct Outcome {
    /// Whether any compile or link came through the wrapper.
    pub was_reached: bool,
    /// Whether the compiler was tried out, as `configure` does.
    pub was_probed: bool,
    /// What starts each program that was linked and counts its calls.
    pub programs: BTreeSet<PathBuf>,
    pub libraries: BTreeSet<PathBuf>,
    /// Those of the two that a later step has stripped.
    pub stripped: BTreeSet<PathBuf>,
    /// Code without `-pg` from before this build that was linked in, with its name in an archive.
    pub old: BTreeSet<(PathBuf, Option<String>)>,
    /// Code without `-pg` that was made during this build, and not through the wrapper.
    pub unreached: BTreeSet<PathBuf>,
}

impl Outcome {
    pub fn find(products: &[Product], command: &[OsString], started: SystemTime) -> Self {
        let here = env::current_dir().unwrap_or_default();
        let made: BTreeSet<_> = products.iter().flat_map(|made| existing(&made.files)).collect();
        let is_new = |file: &Path| {
            let modified = file.metadata().and_then(|file| file.modified());
            modified.is_ok_and(|modified| modified >= started)
        };
        let was_reached = products.iter().any(|product| product.step != Step::Other);
        let mut outcome = Self {
            was_reached,
            was_probed: products.iter().any(|product| product.is_probe),
            ..Self::default()
        };

        let is_link = |made: &&Product| matches!(made.step, Step::LinkProgram | Step::LinkLibrary);
        let links = || products.iter().filter(is_link);
        for link in links() {
            existing(&link.files).for_each(|file| outcome.add_linked(&file, link.step));
        }
        let has_moved = links().any(|link| existing(&link.files).next().is_none());

        // Those that the wrapper left without `-pg` have a note of their own, or need none.
        let untouched =
            products.iter().filter(|made| made.step == Step::Other || made.omission.is_some());
        let untouched = untouched.flat_map(|product| &product.files);
        let untouched: BTreeSet<_> =
            untouched.filter_map(|file| Path::new(file).file_name()).collect();
        let is_explained =
            |name: &Path| name.file_name().is_some_and(|name| untouched.contains(name));

        let inputs: BTreeSet<_> = links().flat_map(|link| existing(&link.linked)).collect();
        // Nobody expects a profiled build to rebuild those.
        let is_installed =
            |file: &Path| !file.starts_with(&here) && system_folders::is_installed(file);
        for file in inputs.difference(&made).filter(|file| !is_installed(file)) {
            for Code { member, .. } in Code::in_file(file).into_iter().filter(Code::lacks_counting)
            {
                match member {
                    Some(name) if is_explained(name.as_ref()) => {}
                    None if is_new(file) => _ = outcome.unreached.insert(file.clone()),
                    member => _ = outcome.old.insert((file.clone(), member)),
                }
            }
        }

        let folders = existing(command).filter(|path| path.is_dir()).chain([here.clone()]);
        for file in files_under(folders.collect()).filter(|file| is_new(file)) {
            let is_ours = made.contains(&file) || file.ends_with(linked_runtime::OBJECT);
            if is_ours || is_explained(&file) || belongs_to_a_probe(&file) {
                continue;
            }
            // Others are copies, in a cache or of a probe, or are seen when they are linked in.
            let is_product = |code: &Code| match file.extension().and_then(|end| end.to_str()) {
                None | Some("out" | "elf") => code.is_program,
                Some(extension) => extension == "o",
            };
            match Code::in_file(&file).as_slice() {
                [code] if !is_product(code) => {}
                [code] if code.lacks_counting() => _ = outcome.unreached.insert(file),
                [code] if code.is_program && has_moved => {
                    outcome.add_linked(&file, Step::LinkProgram)
                }
                _ => {}
            }
        }
        outcome
    }

    fn add_linked(&mut self, file: &Path, step: Step) {
        let Some(code) = Code::in_file(file).pop().filter(|code| code.counts_calls) else { return };
        if code.is_stripped {
            self.stripped.insert(file.to_owned());
        }
        if step == Step::LinkProgram {
            self.programs.insert(libtool_script(file).unwrap_or_else(|| file.to_owned()));
        } else {
            self.libraries.insert(file.to_owned());
        }
    }
}

/// libtool links `.libs/app`, which finds its libraries only through the script `app`.
fn libtool_script(program: &Path) -> Option<PathBuf> {
    let folder = program.parent().filter(|folder| folder.ends_with(".libs"))?;
    let name = program.file_name()?.to_str()?;
    Some(folder.with_file_name(name.trim_start_matches("lt-"))).filter(|script| script.is_file())
}

/// By their one true path.
fn existing(files: &[OsString]) -> impl Iterator<Item = PathBuf> {
    files.iter().filter_map(|file| fs::canonicalize(file).ok())
}

/// Without following links.
fn files_under(mut folders: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let mut seen = BTreeSet::new();
    let by_folder = std::iter::from_fn(move || {
        let folder = folders.pop()?;
        let is_wanted = !folder.ends_with(".git") && seen.insert(folder.clone());
        let entries = fs::read_dir(folder).into_iter().filter(|_| is_wanted).flatten().flatten();
        let mut files = Vec::new();
        for entry in entries {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
        Some(files)
    });
    by_folder.flatten().take(MOST_ENTRIES_SEARCHED)
}
