//! Which of nextest's own flags are for the build, and which for the run of what was built.

use std::ffi::OsString;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Build,
    Both,
    /// It names programs that were built without us.
    OtherBuild,
    /// It prints where we read the list of test programs.
    Stdout,
}

/// Each with whether it takes a value. All others are for the run alone.
const FLAGS: [(&str, bool, Use); 19] = [
    ("--timings", false, Use::Build),
    ("--ignore-rust-version", false, Use::Build),
    ("--future-incompat-report", false, Use::Build),
    ("-Z", true, Use::Build),
    ("--color", true, Use::Both),
    ("--config-file", true, Use::Both),
    ("--tool-config-file", true, Use::Both),
    ("--user-config-file", true, Use::Both),
    ("--override-version-check", false, Use::Both),
    ("--archive-file", true, Use::OtherBuild),
    ("--archive-format", true, Use::OtherBuild),
    ("--extract-to", true, Use::OtherBuild),
    ("--extract-overwrite", false, Use::OtherBuild),
    ("--persist-extract-tempdir", false, Use::OtherBuild),
    ("--binaries-metadata", true, Use::OtherBuild),
    ("--target-dir-remap", true, Use::OtherBuild),
    ("--build-dir-remap", true, Use::OtherBuild),
    ("--unit-graph", false, Use::Stdout),
    ("--cargo-message-format", true, Use::Stdout),
];

/// The user's arguments for `cargo nextest run`, parted between our two calls of nextest.
#[derive(Default)]
pub struct NextestFlags {
    /// As they were given.
    pub(super) given: Vec<OsString>,
    pub(super) build: Vec<OsString>,
    pub(super) run: Vec<OsString>,
    /// Whether they hold `--cargo-metadata`.
    pub(super) names_packages: bool,
}

impl NextestFlags {
    /// Refuses those that cannot work.
    pub fn part(arguments: &[OsString]) -> Result<Self> {
        let mut flags = Self { given: arguments.to_vec(), ..Self::default() };
        let mut words = arguments.iter().cloned().peekable();
        while let Some(word) = words.next_if(|word| word != "--") {
            let text = word.to_string_lossy().into_owned();
            let name = text.split('=').next().unwrap_or_default();
            let name = if name.starts_with("-Z") { "-Z" } else { name };
            flags.names_packages |= name == "--cargo-metadata";
            let Some(&(_, has_value, used)) = FLAGS.iter().find(|flag| flag.0 == name) else {
                flags.run.push(word);
                continue;
            };
            let value = words.next_if(|_| has_value && text == name);
            let whole = Vec::from_iter([word].into_iter().chain(value));
            let refused = |why| Failure::usage(format_args!("`{name}` cannot be used: {why}"));
            match used {
                Use::Build => flags.build.extend(whole),
                Use::Both => [&mut flags.build, &mut flags.run]
                    .into_iter()
                    .for_each(|words| words.extend_from_slice(&whole)),
                Use::OtherBuild => {
                    return Err(refused("it reuses a build, and profiling needs one of its own")
                        .help("leave it out, and run `cargo gprof nextest` beside the sources"));
                }
                Use::Stdout => {
                    return Err(refused("`cargo gprof` reads the build's output itself")
                        .help("leave it out, or give it to `cargo nextest run`"));
                }
            }
        }
        flags.run.extend(words);
        Ok(flags)
    }
}
