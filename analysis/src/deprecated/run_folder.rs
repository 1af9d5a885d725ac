//! An analysed run, and the folder that keeps it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::facts::{Ending, Route, RunFacts};
use super::profile::{Profile, View};
use super::recording::Recording;
use crate::error::{Fault, Result};
use crate::finding::Finding;
use crate::gmon::Sum;
use crate::measure::Measure;
use crate::run::{self, Analysis, Detail, folder};

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub command: Vec<String>,
    pub ending: Option<Ending>,
    pub wall_seconds: Option<f64>,
    pub timed_out: bool,
    pub findings: Vec<Finding>,
    new: run::Run,
}

impl Run {
    fn of(new: run::Run) -> Self {
        let run::Run { ending, wall_seconds, timed_out, .. } = new;
        let (command, findings) = (new.command.clone(), new.findings.clone());
        Self { command, ending, wall_seconds, timed_out, findings, new }
    }

    pub fn store(
        command: Vec<String>,
        recording: &Recording,
        facts: &RunFacts,
        route: &Route,
        folder: &Path,
    ) -> Result<Self> {
        let recording = recording.upgraded();
        let analysis = Analysis::of(&recording, &facts.upgraded(command, route), Detail::Profile);
        folder::store(&analysis, folder).map(|()| Self::of(analysis.run))
    }

    pub fn of_files(files: &Sum) -> Self {
        Self::of(run::Run::of_files(files))
    }

    pub fn is_in(folder: &Path) -> bool {
        folder::has_run(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        folder::open(folder).map(Self::of)
    }

    pub fn parse(json: &[u8]) -> Result<Self, Fault> {
        run::Run::parse(json).map(Self::of)
    }

    pub fn gprof_files(folder: &Path) -> (PathBuf, PathBuf) {
        folder::gprof_files(folder)
    }

    pub fn start_in(folder: &Path) -> Result<()> {
        folder::start_in(folder)
    }

    pub fn abandon(folder: &Path) {
        folder::abandon(folder);
    }

    pub fn process_files(folder: &Path) -> Vec<PathBuf> {
        folder::process_files(folder)
    }

    pub fn pids(&self) -> Vec<u32> {
        self.new.pids()
    }

    pub fn profile(&self, view: &View) -> Profile {
        let profile = Profile::of(self.new.profile(Measure::Cpu, &view.upgraded()));
        Profile { command: self.command.clone(), wall_seconds: self.wall_seconds, ..profile }
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { command, ending, wall_seconds, timed_out, findings, mut new } = self.clone();
        (new.command, new.ending, new.wall_seconds) = (command, ending, wall_seconds);
        (new.timed_out, new.findings) = (timed_out, findings);
        new.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = serde_json::Value::deserialize(deserializer)?.to_string();
        Self::parse(json.as_bytes()).map_err(serde::de::Error::custom)
    }
}
