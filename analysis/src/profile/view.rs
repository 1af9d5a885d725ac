//! Which part of a run a profile shows.

use regex::Regex;

/// The default shows the whole run.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub inlined: Inlined,
    /// Keeps only the time in and beneath functions that match, and the calls that lead to and
    /// from them. Call counts stay those of the whole run.
    pub focus: Option<Regex>,
    /// Bills the time of functions that match to their callers.
    pub hide: Option<Regex>,
    /// Keeps only one process.
    pub pid: Option<u32>,
}

/// Which inlined functions get rows of their own. The others are folded into their callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlined {
    /// Those of the project and its dependencies, but not the toolchain's.
    #[default]
    Own,
    All,
    None,
}

impl View {
    /// The words that ask for it on a command line.
    pub(super) fn flags(&self) -> Vec<String> {
        let inlined = match self.inlined {
            Inlined::Own => None,
            Inlined::All => Some("all".to_owned()),
            Inlined::None => Some("none".to_owned()),
        };
        let flags = [
            ("--focus", self.focus.as_ref().map(Regex::to_string)),
            ("--hide", self.hide.as_ref().map(Regex::to_string)),
            ("--pid", self.pid.map(|pid| pid.to_string())),
            ("--inlined", inlined),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .collect()
    }
}
