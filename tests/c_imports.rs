//! The recorder's C files use each other one way too, as their object files show.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Scratch, repository};

/// For each source file, the others whose symbols it needs.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let scratch = Scratch::new();
    let symbols = scratch.sh(&format!(
        "objects=$PWD && cd '{}' && for source in *.c */*.[cS]; do \
           gcc -w -D_GNU_SOURCE -c $source -o $objects/it.o || exit; \
           nm --extern-only --portability $objects/it.o | sed \"s|^|$source |\"; \
         done",
        repository("recorder/runtime").display()
    ));
    let rows = symbols.stdout.lines().map(|line| Vec::from_iter(line.split(' ')));
    let (needed, defined): (Vec<_>, Vec<_>) = rows.partition(|row| matches!(row[2], "U" | "w"));
    let owners = BTreeMap::from_iter(defined.iter().map(|row| (row[1], row[0])));
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for row in needed {
        imports.entry(row[0].into()).or_default().extend(owners.get(row[1]).map(|&it| it.into()));
    }
    imports
}

fn assert_no_circle(mut left: BTreeMap<String, BTreeSet<String>>) {
    while let Some((leaf, _)) =
        left.iter().find(|(_, used)| !used.iter().any(|it| left.contains_key(it)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "a circle is among {left:#?}");
}

#[test]
fn neither_files_nor_folders_use_each_other_in_a_circle_and_the_core_uses_no_other() {
    let files = imports();
    let folder_of = |file: &String| file.split_once('/').map_or(".", |it| it.0).to_owned();
    let mut folders = BTreeMap::<String, BTreeSet<String>>::new();
    for (file, used) in &files {
        let others = used.iter().map(folder_of).filter(|other| *other != folder_of(file));
        folders.entry(folder_of(file)).or_default().extend(others);
    }
    assert!(folders["sample"].contains("core"), "{folders:#?}");
    assert_eq!(folders["core"], BTreeSet::new());
    assert_no_circle(folders);
    assert_no_circle(files);
}
