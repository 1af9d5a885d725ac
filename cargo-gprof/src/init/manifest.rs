//! A `Cargo.toml` that can gain one build-dependency.
//!
//! Printing a parsed document changes line ends and reorders dotted keys. So `toml_edit` only finds
//! the place, and the new text is spliced in there: every byte of the old file stays.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, Table, TableLike};

use super::files::shown;
use crate::failure::{Failure, OrFail, Result};

/// Cargo accepts the second spelling before the 2024 edition.
const TABLE_NAMES: [&str; 2] = ["build-dependencies", "build_dependencies"];

pub struct Manifest {
    pub path: PathBuf,
    document: Document<String>,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).or_cannot(format_args!("read {}", shown(path)))?;
        Self::parse(path, text)
    }

    fn parse(path: &Path, text: String) -> Result<Self> {
        let document = Document::parse(text).map_err(|error| {
            Failure::new(format_args!("cannot read {}: {error}", shown(path)))
                .help("mend that line and try again; nothing was changed")
        })?;
        Ok(Self { path: path.to_owned(), document })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The item at a path of keys, such as `["package", "name"]`.
    pub fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The build-dependency on the crate `name`, for any platform and under any alias.
    pub fn build_dependency(&self, name: &str) -> Option<&Item> {
        let platforms = self.get(&["target"]).and_then(Item::as_table_like).into_iter();
        let platforms = platforms.flat_map(|table| table.iter().map(|(_, platform)| platform));
        let scopes = [self.document.as_item()].into_iter().chain(platforms);
        let tables = scopes.flat_map(|scope| TABLE_NAMES.map(|table| scope.get(table))).flatten();
        let mut entries = tables.filter_map(Item::as_table_like).flat_map(TableLike::iter);
        let found = entries.find(|(key, entry)| {
            entry.get("package").and_then(Item::as_str).unwrap_or(key) == name
        });
        found.map(|(_, entry)| entry)
    }

    /// The file's text with `name = source` as its last build-dependency.
    pub fn with_build_dependency(&self, name: &str, source: &str) -> Result<String> {
        let (place, addition) = self.addition(&format!("{name} = {source}"));
        let mut text = self.document.raw().to_owned();
        let nearest_break = text[place..].find('\n').map(|at| place + at).or(text.rfind('\n'));
        let is_crlf = nearest_break.is_some_and(|at| text[..at].ends_with('\r'));
        let line_end = if is_crlf { "\r\n" } else { "\n" };
        text.insert_str(place, &addition.replace('\n', line_end));
        match Self::parse(&self.path, text) {
            Ok(new) if new.build_dependency(name).is_some() => Ok(new.document.raw().to_owned()),
            _ => Err(Failure::new(format_args!("cannot add {name} to {}", shown(&self.path)))
                .help(format_args!("add `{name} = {source}` to its [build-dependencies] by hand"))),
        }
    }

    fn addition(&self, entry: &str) -> (usize, String) {
        let existing = TABLE_NAMES.into_iter().find_map(|key| Some((key, self.get(&[key])?)));
        let (key, item) = existing.unwrap_or((TABLE_NAMES[0], &Item::None));
        let last_value = item.as_table_like().and_then(end_of_last_value);
        match (item, last_value) {
            (Item::Value(_), Some(end)) => (end, format!(", {entry}")),
            (Item::Value(empty), None) => {
                (empty.span().map_or(0, |span| span.start + 1), format!(" {entry} "))
            }
            (Item::Table(table), Some(end)) if table.is_dotted() => {
                (self.end_of_line(end), format!("\n{key}.{entry}"))
            }
            (Item::Table(table), _) if !table.is_implicit() => {
                let end = last_value.unwrap_or_else(|| start_of(table));
                (self.end_of_line(end), format!("\n{entry}"))
            }
            _ => {
                let end_of_text = self.document.raw().trim_end_matches(['\r', '\n']).len();
                (end_of_text, format!("\n\n[{key}]\n{entry}"))
            }
        }
    }

    fn end_of_line(&self, from: usize) -> usize {
        let rest = &self.document.raw()[from..];
        from + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }
}

fn start_of(table: &Table) -> usize {
    table.span().map_or(0, |span| span.start)
}

/// Dotted keys count; tables with a header of their own do not.
fn end_of_last_value(table: &dyn TableLike) -> Option<usize> {
    table.get_values().iter().filter_map(|(_, value)| Some(value.span()?.end)).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `‹…›` marks what is to be added. Each case also runs with CRLF and a byte-order mark.
    #[track_caller]
    fn assert_adds(marked: &str) {
        for marked in [marked.to_owned(), format!("\u{feff}{}", marked.replace('\n', "\r\n"))] {
            let parts: Vec<_> = marked.split(['‹', '›']).collect();
            let old = Manifest::parse(Path::new("Cargo.toml"), [parts[0], parts[2]].concat());
            assert_eq!(old.unwrap().with_build_dependency("new", "'1'").unwrap(), parts.concat());
        }
    }

    #[test]
    fn a_missing_table_is_added_at_the_end() {
        assert_adds("[package]\nname = 'café' # é‹\n\n[build-dependencies]\nnew = '1'›\n");
        assert_adds("[package]\nname = 'a'‹\n\n[build-dependencies]\nnew = '1'›");
        assert_adds("[build-dependencies.cc]\nversion = '1'‹\n\n[build-dependencies]\nnew = '1'›");
    }

    #[test]
    fn the_entry_follows_the_last_one_and_its_comment() {
        assert_adds("[build-dependencies]\ncc = '1' # why‹\nnew = '1'›\n\n# next\n[features]\n");
        assert_adds("[build-dependencies]\ncc = { features = [\n'a',\n] }‹\nnew = '1'›");
        assert_adds("[build-dependencies]\na.x = 1\nb.x = 1\na.y = 1‹\nnew = '1'›\n");
    }

    #[test]
    fn an_empty_table_gets_the_entry_under_its_header() {
        assert_adds("# top\n\n[ 'build-dependencies' ] # none‹\nnew = '1'›\n[features]\n");
        assert_adds("[build-dependencies.a]\nx = 1\n\n[build-dependencies]‹\nnew = '1'›\n");
    }

    #[test]
    fn inline_tables_and_dotted_keys_keep_their_form() {
        assert_adds("build-dependencies = { cc = '1'‹, new = '1'› }\n");
        assert_adds("build-dependencies = {\n  cc.version = '1'‹, new = '1'›, # why\n}\n");
        assert_adds("build-dependencies = {‹ new = '1' ›}\n");
        assert_adds("build-dependencies.cc = '1'‹\nbuild-dependencies.new = '1'›\n[package]\n");
    }

    #[test]
    fn mixed_line_ends_follow_the_line_before() {
        let old = Manifest::parse(Path::new("Cargo.toml"), "#\r\n[build-dependencies]\n".into());
        let new = old.unwrap().with_build_dependency("new", "'1'").unwrap();
        assert_eq!(new, "#\r\n[build-dependencies]\nnew = '1'\n");
    }

    #[test]
    fn the_old_spelling_is_not_hidden_by_a_second_table() {
        assert_adds("[build_dependencies]\ncc = '1'‹\nnew = '1'›\n");
    }
}
