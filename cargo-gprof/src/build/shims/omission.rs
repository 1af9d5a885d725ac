//! The files that were built without some of our flags.

use std::collections::{BTreeMap, BTreeSet};

use gprof_analysis::render::text::shell_command;
use serde::{Deserialize, Serialize};

use crate::console;

const MOST_LISTED: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Omission {
    pub file: String,
    pub reason: Reason,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// It failed with these flags.
    Refused(Vec<String>),
    Freestanding,
}

pub fn note_omissions<'a>(omissions: impl IntoIterator<Item = &'a Omission>) {
    let mut files: BTreeMap<&Reason, BTreeSet<&str>> = BTreeMap::new();
    for omission in omissions {
        files.entry(&omission.reason).or_default().insert(&omission.file);
    }
    for (reason, files) in files {
        let what = match reason {
            Reason::Refused(flags) => {
                format!("`{}`, which would not compile", shell_command(flags))
            }
            Reason::Freestanding => "`-pg`, which freestanding code has no C library for".into(),
        };
        console::note(format_args!("built without {what}: {}", listed(files)));
    }
}

/// "a, b, c and 3 more".
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter().map(|name| name.to_string());
    let first = names.by_ref().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}
