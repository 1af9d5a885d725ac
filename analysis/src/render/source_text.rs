//! Finds and reads source files. Renderers are handed the result, and read nothing themselves.

use std::fs;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::costs::Profile;
use crate::symbols::source::{Edition, Location, Source};

/// SQLite's amalgamation is 9 MiB.
const MOST_BYTES: u64 = 64 << 20;
const TAB_STOP: usize = 4;

/// Where to look for a file that is not where the compiler found it.
#[derive(Clone, Debug, Default)]
pub struct SearchPath {
    /// Folders that hold some tail of its path.
    pub folders: Vec<PathBuf>,
    /// Prefixes of paths, each with what stands for it on this machine.
    pub prefixes: Vec<(PathBuf, PathBuf)>,
    /// Cargo's `registry` folder.
    pub registry: Option<PathBuf>,
}

/// The text of each of a profile's sources, where it was found.
#[derive(Debug, Default)]
pub struct SourceTexts(Vec<Option<SourceText>>);

#[derive(Debug)]
struct SourceText {
    text: String,
    /// The offset at which each line starts.
    starts: Vec<usize>,
    changed: bool,
}

/// A file that may be the source, and how many parts of their paths agree.
type Candidate = (PathBuf, usize);

impl SourceTexts {
    /// Reads the files that `profile` names. One that is missing has no text.
    pub fn load(profile: &Profile, search: &SearchPath) -> Self {
        let candidates: Vec<Vec<Candidate>> =
            profile.sources.iter().map(|source| search.candidates(&source.path)).collect();
        // Of `a/util.c` and `b/util.c`, only the first may take the file `DIR/a/util.c`.
        let mut best_claims: FxHashMap<&Path, usize> = FxHashMap::default();
        for (path, agreement) in candidates.iter().flatten() {
            let best = best_claims.entry(path).or_default();
            *best = (*best).max(*agreement);
        }
        let texts = profile.sources.iter().zip(&candidates).map(|(source, candidates)| {
            let own =
                candidates.iter().filter(|(path, agreement)| best_claims[&**path] == *agreement);
            best_text(source, own.map(|(path, _)| path.as_path()))
        });
        Self(texts.collect())
    }

    /// One line, with its tabs turned into spaces.
    pub(crate) fn line(&self, location: Location) -> Option<String> {
        let file = self.file(location.source)?;
        let start = *file.starts.get((location.line as usize).checked_sub(1)?)?;
        let mut pieces = file.text[start..].lines().next()?.trim_end().split('\t');
        let mut line = pieces.next()?.to_owned();
        let mut column = line.chars().count();
        for piece in pieces {
            let spaces = TAB_STOP - column % TAB_STOP;
            line.extend([&" ".repeat(spaces), piece]);
            column += spaces + piece.chars().count();
        }
        Some(line)
    }

    /// How many lines the file has; 0 if it is missing.
    pub(crate) fn length(&self, source: usize) -> u32 {
        self.file(source).map_or(0, |file| file.starts.len() as u32)
    }

    /// A sentence for a file that is missing or has changed.
    pub(crate) fn caveat(&self, profile: &Profile, source: usize) -> Option<String> {
        let Source { name, path, .. } = &profile.sources[source];
        match self.file(source) {
            Some(SourceText { changed: false, .. }) => None,
            Some(_) => Some(format!(
                "{name} has changed since the program was built, so its lines may not match the figures."
            )),
            None if path.starts_with("/rustc") => Some(format!(
                "{name} was not found: it comes with `rustup component add rust-src`, for the Rust that built the program."
            )),
            None => Some(format!(
                "{} was not found: say where it is with `--source-dir DIR`.",
                path.display()
            )),
        }
    }

    fn file(&self, source: usize) -> Option<&SourceText> {
        self.0.get(source)?.as_ref()
    }
}

/// The first of `paths` that is the file as it was built, or else the first that can be read.
fn best_text<'a>(source: &Source, paths: impl Iterator<Item = &'a Path>) -> Option<SourceText> {
    let mut changed_text = None;
    for path in paths {
        let Ok(bytes) = fs::read(path) else { continue };
        let changed = match source.edition {
            Edition::Checksum(checksum) => crc32fast::hash(&bytes) != checksum,
            Edition::NewerThanProgram => path == source.path,
            Edition::Unknown => false,
        };
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
        let after_breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let starts = [0].into_iter().chain(after_breaks).filter(|&at| at < text.len()).collect();
        let found = SourceText { text, starts, changed };
        if !changed {
            return Some(found);
        }
        changed_text.get_or_insert(found);
    }
    changed_text
}

impl SearchPath {
    /// The files that exist, the likeliest first.
    fn candidates(&self, path: &Path) -> Vec<Candidate> {
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let parts: Vec<Component> = path.components().rev().take_while(is_name).collect();
        let tail = |count: usize| parts[..count].iter().rev().collect::<PathBuf>();
        let below = |folder: &str| parts.iter().position(|part| part.as_os_str() == folder);

        let mut exact = vec![path.to_owned()];
        for (prefix, here) in &self.prefixes {
            exact.extend(path.strip_prefix(prefix).map(|rest| here.join(rest)));
        }
        let in_registry =
            below("registry").filter(|&count| count > 3 && tail(count).starts_with("src"));
        exact.extend(
            in_registry.zip(self.registry.as_ref()).map(|(count, here)| here.join(tail(count))),
        );

        // The `src/lib.rs` of another crate is not the one in the user's folder.
        let in_library = below("library").filter(|_| path.starts_with("/rustc"));
        let least = in_library.or(in_registry.map(|count| count - 2)).unwrap_or(1);
        let tails = (least..=parts.len()).rev().flat_map(|count| {
            self.folders.iter().map(move |folder| (folder.join(tail(count)), count))
        });
        let candidates = exact.into_iter().map(|path| (path, usize::MAX)).chain(tails);
        let is_readable = |file: fs::Metadata| file.is_file() && file.len() <= MOST_BYTES;
        candidates.filter(|(path, _)| fs::metadata(path).is_ok_and(is_readable)).collect()
    }
}
