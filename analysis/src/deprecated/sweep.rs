//! One program at several optimization levels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::each;
use super::profile::Profile;
use crate::finding::Finding;
use crate::levels;
pub use crate::levels::{Behaviour, Verdict, checksum};
use crate::symbols::{Binary, DebugInfo, Storage, function_name};

#[derive(Debug, Default)]
pub struct Sweep {
    pub levels: Vec<Level>,
}

#[derive(Debug)]
pub struct Level {
    pub name: String,
    pub attempt: Attempt,
    pub no_inline: Option<Attempt>,
}

#[derive(Debug)]
pub enum Attempt {
    NotBuilt(String),
    NotRun(String),
    Ran(Box<Trial>),
}

#[derive(Debug, Default)]
pub struct Trial {
    pub profile: Profile,
    pub findings: Vec<Finding>,
    pub inlined_into: BTreeMap<String, String>,
    pub behaviour: Option<Behaviour>,
    pub program: Option<u32>,
    pub folder: PathBuf,
    pub command: String,
}

impl Attempt {
    pub fn trial(&self) -> Option<&Trial> {
        if let Self::Ran(trial) = self { Some(trial) } else { None }
    }

    fn upgraded(&self) -> levels::Attempt {
        match self {
            Self::NotBuilt(reason) => levels::Attempt::NotBuilt(reason.clone()),
            Self::NotRun(reason) => levels::Attempt::NotRun(reason.clone()),
            Self::Ran(trial) => levels::Attempt::Ran(Box::new(levels::Trial {
                profile: trial.profile.upgraded(),
                findings: trial.findings.clone(),
                inlined_into: trial.inlined_into.clone(),
                behaviour: trial.behaviour,
                program: trial.program,
                folder: trial.folder.clone(),
                command: trial.command.clone(),
            })),
        }
    }
}

impl Sweep {
    fn upgraded(&self) -> levels::Sweep {
        let level = |it: &Level| levels::Level {
            name: it.name.clone(),
            attempt: it.attempt.upgraded(),
            no_inline: it.no_inline.as_ref().map(Attempt::upgraded),
        };
        levels::Sweep { levels: each(&self.levels, level) }
    }

    pub fn recommended(&self) -> Option<&Level> {
        let new = self.upgraded();
        self.levels.get(new.levels.element_offset(new.recommended()?)?)
    }

    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        let retries = self.levels.iter().filter_map(|level| level.no_inline.as_ref());
        self.levels.iter().map(|level| &level.attempt).chain(retries).filter_map(Attempt::trial)
    }

    pub fn verdict(&self, attempt: &Attempt) -> Verdict {
        self.upgraded().verdict(&attempt.upgraded())
    }

    pub fn is_worth_a_retry(&self, attempt: &Attempt) -> bool {
        self.upgraded().is_worth_a_retry(&attempt.upgraded())
    }
}

/// A profile alone does not say what was inlined, so this reads the debug information again.
pub fn inlined_into(program: &Path, profile: &Profile) -> BTreeMap<String, String> {
    let mut hosts = BTreeMap::new();
    let (Ok(binary), storage) = (Binary::open(program), Storage::default()) else { return hosts };
    let Ok(Some(mut debug_info)) = DebugInfo::load(&binary, &storage) else { return hosts };
    let mut starts: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    for symbol in binary.symbols.all() {
        starts.entry(function_name(&symbol.name)).or_default().push(symbol.span.start);
    }
    for host in profile.upgraded().functions.iter().filter(|function| function.ran()) {
        for start in starts.remove(&host.name).unwrap_or_default() {
            for (name, _) in debug_info.inlined_into(start).unwrap_or_default() {
                hosts.entry(name).or_insert_with(|| host.name.clone());
            }
        }
    }
    hosts
}

pub mod json {
    pub fn render(sweep: &super::Sweep, top: Option<usize>) -> String {
        crate::levels::json::render(&sweep.upgraded(), top)
    }
}

pub mod page {
    pub fn markdown(sweep: &super::Sweep, top: Option<usize>) -> String {
        crate::levels::page::markdown(&sweep.upgraded(), top)
    }

    pub fn html(sweep: &super::Sweep, top: Option<usize>) -> String {
        crate::levels::page::html(&sweep.upgraded(), top)
    }
}

pub mod text {
    pub fn render(sweep: &super::Sweep, top: Option<usize>, width: Option<usize>) -> String {
        crate::levels::text::render(&sweep.upgraded(), top, width)
    }
}
