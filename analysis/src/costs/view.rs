//! Which part of a run a profile shows.

use regex::Regex;

/// The default shows the whole run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// Which inlined functions get rows.
    pub inlined: Inlined,
    /// Keeps only what is spent in and beneath functions that match, and the calls that lead to
    /// and from them. Call counts stay those of the whole run.
    pub focus: Option<Regex>,
    /// Bills what functions that match spend to their callers.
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
    /// The toolchain's too.
    All,
    /// Only real functions have rows.
    None,
}

impl View {
    /// The words that ask for it on a command line, which is also how reports name it.
    pub fn flags(&self) -> Vec<String> {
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

    /// The view that a JSON report names; `None` unless [`Self::flags`] could have given the words.
    pub(crate) fn from_flags(words: &[String]) -> Option<Self> {
        let mut view = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(flag) = words.next() {
            match (flag, words.next()?) {
                ("--focus", pattern) => view.focus = Some(pattern.parse().ok()?),
                ("--hide", pattern) => view.hide = Some(pattern.parse().ok()?),
                ("--pid", pid) => view.pid = Some(pid.parse().ok()?),
                ("--inlined", "all") => view.inlined = Inlined::All,
                ("--inlined", "none") => view.inlined = Inlined::None,
                _ => return None,
            }
        }
        Some(view)
    }

    /// Whether profiles of two runs under these views can be compared. No two runs share a pid.
    pub fn is_like(&self, other: &Self) -> bool {
        Self { pid: other.pid, ..self.clone() } == *other
    }
}

impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        self.flags() == other.flags()
    }
}
