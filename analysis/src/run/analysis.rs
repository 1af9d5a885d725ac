//! Names the addresses of a recording and draws its findings. Nothing is written.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::checks::{self, Evidence, Origin};
use super::stored::Run;
use super::time_range::drop_idle_arcs;
use crate::compare::gate::nondeterminism::variable_calls;
use crate::costs::Profile;
use crate::events::Recording;
use crate::events::facts::Facts;
use crate::finding::Code;
use crate::gmon::{Gmon, Sum};
use crate::render::secrets::masked;
use crate::symbols::Binary;
pub use crate::symbols::symbolized::Detail;
use crate::symbols::symbolized::{BuildInfo, symbolize};

/// A run that was just analysed, while the program's files are still at hand.
#[derive(Debug)]
pub struct Analysis<'a> {
    /// All that reports need.
    pub run: Run,
    recording: &'a Recording,
    build_info: BuildInfo,
}

impl<'a> Analysis<'a> {
    /// Analyses what a runtime saw under our supervision.
    pub fn of(recording: &'a Recording, facts: &Facts, detail: Detail) -> Self {
        // An allocator's entry goes unseen where it is inlined.
        let has_entries = facts.linked_allocators.iter().any(|it| !it.is_global);
        let detail = if has_entries { Detail::InlinedCopies } else { detail };
        let mut analysis = Self::new(masked(&facts.command), recording, Origin::Run(facts), detail);
        // Only a parent learns how a process ends.
        let is_attached = facts.outside.as_ref().is_some_and(|outside| outside.pid.is_some());
        analysis.run.ending = (facts.snapshot.is_none() && !is_attached).then_some(facts.ending);
        analysis.run.wall_seconds = Some(facts.wall_seconds);
        analysis.run.timed_out = facts.timed_out;
        analysis.run.repeats = Some(facts.repeats);
        analysis.run.live_heap.clone_from(&facts.live_heap);
        analysis
    }

    fn new(command: Vec<String>, recording: &'a Recording, origin: Origin, detail: Detail) -> Self {
        let (mut symbolized, build_info) = symbolize(recording, detail);
        let evidence = Evidence::new(&command, recording, &symbolized, &build_info, origin);
        let findings = checks::all(&evidence);
        if evidence.facts().is_some_and(Facts::is_partial) {
            drop_idle_arcs(&mut symbolized);
        }
        Self { run: Run::new(command, findings, symbolized), recording, build_info }
    }

    /// Takes the counts that inlining hid from a run of the same program with inlining off. Needs
    /// [`Detail::InlinedCopies`].
    pub fn take_counts(&mut self, second: Analysis) {
        let copies = self.build_info.functions.iter().flat_map(|build| &build.inlined_copies);
        let inlined = FxHashSet::from_iter(copies.map(String::as_str));
        let variable = variable_calls(&second.run.recording, second.run.repeats);
        let steady = Vec::from_iter(variable.iter().map(Option::is_none));
        let disagreements =
            self.run.recording.take_counts(&second.run.recording, &inlined, &steady);
        let endings = [&self.run, &second.run].map(|run| run.ending.filter(|_| !run.timed_out));

        let findings = &mut self.run.findings;
        findings.retain(|it| it.code != Code::Inlined || second.run.recording.calls.is_empty());
        findings.extend(checks::unrepeatable(endings, &disagreements));
        for mut finding in second.run.findings {
            let is_about_counts = matches!(finding.code, Code::LossyCounts | Code::NoProfile);
            if is_about_counts && findings.iter().all(|known| known.code != finding.code) {
                finding.message.insert_str(0, "in the second run, ");
                findings.push(finding);
            }
        }
        findings.sort_by_key(|finding| finding.level);
    }

    /// For each function that was inlined into one that ran, the name of the one with the most
    /// self time in `profile`, which is from this run. Needs [`Detail::InlinedCopies`].
    pub fn inlined_into(&self, profile: &Profile) -> BTreeMap<String, String> {
        let mut hosts = BTreeMap::new();
        for host in profile.functions.iter().filter(|function| function.ran()) {
            let build = self.build_info.functions.get(host.id_in_run);
            for copy in build.iter().flat_map(|build| &build.inlined_copies) {
                hosts.entry(copy.clone()).or_insert_with(|| host.title().to_owned());
            }
        }
        hosts
    }

    /// The program and its standard `gmon.out`, if it is an ELF file.
    pub(super) fn gprof_input(&self) -> Option<(&Binary, Vec<u8>)> {
        let program = self.build_info.modules.first()?.binary.as_ref()?;
        Some((program, Gmon::from_recording(self.recording, program).to_bytes(program.layout)))
    }
}

impl Run {
    /// Analyses the files that a program wrote without us.
    pub fn of_files(files: &Sum) -> Self {
        let command = vec![files.program.path().display().to_string()];
        Analysis::new(command, &files.events(), Origin::Files(files), Detail::Profile).run
    }
}
