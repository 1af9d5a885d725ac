//! Imports go one way, so that each module can be read without those that use it.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::{Scratch, repository};

/// For each top-level module of a crate, the others that it names.
fn imports(sources: &str) -> BTreeMap<String, BTreeSet<String>> {
    let path = Regex::new(r"(?m)^\s*(?:[^/\s].*?)?\bcrate::(\w+|\{[^;]*\})").unwrap();
    let first_word = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let folder = repository(sources);
    let files =
        Scratch::new().sh(&format!("find '{}' -name '*.rs' -printf '%P\\n'", folder.display()));
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for file in files.stdout.lines() {
        let module = file.split(['/', '.']).next().unwrap();
        let text = std::fs::read_to_string(folder.join(file)).unwrap();
        let paths = path.captures_iter(&text).map(|found| found.get(1).unwrap().as_str());
        let named =
            paths.flat_map(|path| first_word.captures_iter(path)).map(|it| it[1].to_owned());
        imports.entry(module.to_owned()).or_default().extend(named.filter(|it| it != module));
    }
    imports
}

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    for sources in ["analysis/src", "cargo-gprof/src", "recorder/src"] {
        let mut left = imports(sources);
        assert!(left.values().any(|named| named.len() > 2), "no imports found in {sources}");
        while let Some((leaf, _)) =
            left.iter().find(|(_, named)| !named.iter().any(|it| left.contains_key(it)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "a circle in {sources} is among {left:#?}");
    }
}
