//! Profiles a tiny program, and checks the profile against what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use gprof_analysis::costs::View;
use gprof_analysis::events::Clock;
use gprof_analysis::events::counting::CountedBy;
use gprof_analysis::events::facts::{Ending, Route, Runtime};
use gprof_analysis::finding::Code;
use gprof_analysis::measure::Measure;
use gprof_analysis::render::text::{counted, grouped};
use gprof_analysis::run::checks::slow_path;
use gprof_analysis::run::{Analysis, Detail, Run, folder};
use gprof_recorder::Streams;
use gprof_recorder::launch::Launch;

use crate::failure::{Failure, OrFail, Result};
use crate::output::{GnuGprofInput, GprofFlags, gnu_gprof};
use crate::runs::Runs;
use crate::session;
use crate::session::RecordOptions;

/// Both tiny programs call this function this many times.
const FUNCTION: &str = "counted";
const CALLS: u64 = 1000;

/// A run whose profile came out right.
pub struct Trial {
    run: Run,
    folder: PathBuf,
    samples: u64,
    clock: Option<Clock>,
    /// Of the program itself, if the recorder ran.
    counted_by: Option<CountedBy>,
}

impl Trial {
    pub fn of(program: &Launch, runtime: Runtime, folder: &Path) -> Result<Self> {
        let locked = Runs::here().create(Some(folder))?;
        let folder = locked.to_path_buf();
        let options = RecordOptions { runtime: Some(runtime), ..RecordOptions::default() };
        let log = folder.with_extension("log");
        let streams = Streams { stderr: Some(log.clone()), ..Streams::default() };
        let (recording, facts) =
            session::record(program, &options, &streams, &Route::Exec, &folder)?;
        let analysis = Analysis::of(&recording, &facts, Detail::Profile);
        folder::store(&analysis, &folder)?;
        let (run, counted_by) = (analysis.run, facts.counted_by.first().map(|&(_, path)| path));
        if let Some(ending) = run.ending.filter(|ending| *ending != Ending::Exited(0)) {
            let said = fs::read(&log).or_cannot("read what the program printed")?;
            let (status, said) = (ending.status(), String::from_utf8_lossy(&said));
            let cause = format!("the program ended with status {status}\n{said}");
            return Err(Failure::new(cause));
        }

        let profile = run.profile(Measure::Cpu, &View::default());
        let function = profile.functions.iter().find(|function| function.name.ends_with(FUNCTION));
        let calls = function.and_then(|function| function.calls).unwrap_or(0);
        if calls != CALLS {
            let (calls, made) = (grouped(calls), grouped(CALLS));
            let failure = Failure::new(format_args!("{calls} of {made} calls were counted"));
            let reason = run.findings.first().map(|finding| finding.message.clone());
            return Err(Failure { help: reason, ..failure });
        }
        if profile.samples == 0 {
            return Err(Failure::new("calls are counted, but no time was sampled")
                .help("this sandbox or emulator has no CPU-time timers; profile outside it"));
        }
        Ok(Self {
            samples: profile.samples,
            clock: profile.sampling.clock,
            run,
            folder,
            counted_by,
        })
    }

    pub fn evidence(&self) -> String {
        let (calls, samples) = (counted(CALLS, "call"), counted(self.samples, "sample"));
        let by = self.clock.map(|clock| format!(" by {clock}")).unwrap_or_default();
        let path = match self.counted_by {
            Some(CountedBy::Hook(obstacle)) => {
                format!("; no fast path, as {}", slow_path(obstacle))
            }
            Some(_) => ", on the fast path".to_owned(),
            None => String::new(),
        };
        format!("counts {calls}, takes {samples}{by}{path}")
    }

    /// Why the program's own runtime stood in for the recorder, if it did.
    pub fn fallback(&self) -> Option<Failure> {
        let note = self.run.findings.iter().find(|finding| finding.code == Code::BasicRuntime)?;
        Some(Failure::new(&note.message).help(&note.help))
    }

    /// Fails unless GNU gprof sees the same calls.
    pub fn read_with_gprof(&self) -> Result<()> {
        let (program, gmon) = folder::gprof_files(&self.folder);
        let input = GnuGprofInput { program, gmon_files: vec![gmon] };
        let printed = gnu_gprof::run(Some(&input), GprofFlags::default())?;
        let is_right = |row: &str| row.ends_with(FUNCTION) && row.contains(&format!(" {CALLS} "));
        if String::from_utf8_lossy(&printed).lines().any(is_right) {
            return Ok(());
        }
        Err(Failure::new("gprof runs, but does not show the calls that were made")
            .help("install GNU gprof with `sudo apt install binutils`, or name it in GPROF"))
    }
}
