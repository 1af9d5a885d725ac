//! Runs a program under either runtime, and gives what the runtime saw.

mod builtin;
mod executable;
mod family;
pub mod glibc;
mod options;
mod signals;
mod subject;
mod supervisor;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gprof_analysis::facts::{RunFacts, Runtime};
use gprof_analysis::recording::Recording;

use crate::failure::Result;
use crate::launch::{Launch, command_of};
use builtin::Recorder;
use executable::has_profiler;
pub use options::{RecordOptions, Streams};
pub use signals::{survive_file_size_limit, was_interrupted};
use subject::Subject;
use supervisor::Supervisor;

/// Runs the program to its end, `--repeat` times. Only glibc's runtime writes into `folder`.
pub fn record(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    folder: &Path,
) -> Result<(Recording, RunFacts)> {
    let subject = Subject::of(launch);
    let mut supervisor = Supervisor::new(&subject.path, options);
    // Under the recorder too, for the programs that it turns out not to reach.
    let mut environment = glibc::environment(folder);
    let recorder = (options.runtime != Some(Runtime::Glibc))
        .then(|| Recorder::new(subject.target()?, &subject.path, launch));
    let Some(Ok(mut recorder)) = recorder else {
        let mut command = command(launch, &subject, environment);
        supervisor.run(&mut command, streams, &mut std::thread::sleep)?;
        let fallback = recorder.and_then(Result::err);
        // A script has no profiler, but what it starts may.
        let mut started = [&subject.path].into_iter().chain(&supervisor.executables);
        let program = started.find(|path| has_profiler(path)).unwrap_or(&subject.path);
        return collect_from_glibc(folder, &subject, program, fallback, supervisor.facts);
    };
    environment.extend(recorder.environment(launch));
    let mut nap = |longest| recorder.drain_and_nap(longest);
    supervisor.run(&mut command(launch, &subject, environment), streams, &mut nap)?;
    let Supervisor { mut facts, user_seconds, mut executables, .. } = supervisor;
    recorder.close();
    executables.extend(recorder.not_loadable().iter().cloned());

    let gmon_files = glibc::files(folder);
    if !recorder.has_counts()
        && let Some((program, reason)) = unreached(&subject, &recorder, &executables, &gmon_files)
    {
        return collect_from_glibc(folder, &subject, &program, Some(reason), facts);
    }
    facts.losses.extend(unrecorded(recorder.not_loadable(), &gmon_files));
    gmon_files.iter().for_each(|file| drop(std::fs::remove_file(file)));
    let recording = recorder.into_recording(user_seconds, &mut facts);
    Ok((recording, facts))
}

fn command(
    launch: &Launch,
    subject: &Subject,
    runtime_environment: Vec<(OsString, OsString)>,
) -> Command {
    let mut command = command_of(launch.runner.iter().map(Path::new).chain([&*launch.program]));
    command.args(&launch.arguments);
    command.envs(launch.environment.iter().cloned()).envs(runtime_environment);
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    // With that, a program that the kernel refuses would be run as a shell script.
    if !subject.needs_binfmt() {
        signals::end_with_us(&mut command);
    }
    command
}

/// The program that ran under glibc's runtime after all, and why.
fn unreached(
    subject: &Subject,
    recorder: &Recorder,
    started: &BTreeSet<PathBuf>,
    gmon_files: &[PathBuf],
) -> Option<(PathBuf, String)> {
    if !recorder.was_loaded() || subject.may_run_remotely() {
        return Some((subject.path.clone(), subject.why_unreached()));
    }
    let program = started.iter().find(|path| !gmon_files.is_empty() && has_profiler(path))?;
    Some((program.clone(), "the program is linked statically or for another machine".to_owned()))
}

/// A `-pg` program that ran beside the recorded ones. Either sign of it may be missing.
fn unrecorded(not_loadable: &[PathBuf], gmon_files: &[PathBuf]) -> Option<String> {
    let name = match not_loadable.iter().find(|path| has_profiler(path)) {
        Some(path) => path.file_name()?.to_string_lossy(),
        None if gmon_files.is_empty() => return None,
        None => "a -pg program".into(),
    };
    Some(format!("{name} is static or for another machine, so its calls went unrecorded"))
}

fn collect_from_glibc(
    folder: &Path,
    subject: &Subject,
    program: &Path,
    fallback: Option<String>,
    facts: RunFacts,
) -> Result<(Recording, RunFacts)> {
    let mut facts = RunFacts { runtime: Runtime::Glibc, fallback, ..facts };
    facts.most_threads = facts.most_threads.saturating_sub(subject.emulator_threads());
    let former = subject.former_file().filter(|_| program == subject.path);
    let mut recording = glibc::collect(folder, former.as_deref().unwrap_or(program), &mut facts)?;
    if let (Some(module), Some(name)) = (recording.modules.first_mut(), program.file_name()) {
        module.name = name.to_string_lossy().into_owned();
    }
    Ok((recording, facts))
}
