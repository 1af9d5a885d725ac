//! One recording, from the start of the program to what its runtime saw.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use gprof_analysis::events::Recording;
use gprof_analysis::observed::{Facts, Route, Runtime};

use super::delay::Delay;
use super::options::{RecordOptions, Streams};
use super::progress::Progress;
use super::runtime::{Offer, Ran};
use super::snapshots::Snapshots;
use super::subject::Subject;
use super::supervisor::Supervisor;
use super::{glibc, signals};
use crate::failure::{Failure, Result};
use crate::launch::{Launch, command_of};

/// Runs the program to its end, `--repeat` times. Only glibc's runtime writes into `folder`.
pub fn record(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    route: &Route,
    folder: &Path,
) -> Result<(Recording, Facts)> {
    let subject = Subject::of(launch);
    let mut supervisor = Supervisor::new(&subject.path, options);
    let mut offer = Offer::to(&subject, launch, options);
    if options.delay().is_some() && offer.recorder().is_none() {
        return Err(Failure::new("--delay needs the recorder: glibc's runtime counts from the start")
            .help("link the program dynamically and leave out `--runtime glibc`, or have it call `moncontrol`"));
    }
    // Under the recorder too, for the programs that it turns out not to reach.
    let mut environment = glibc::environment(folder);
    environment.extend(offer.recorder().into_iter().flat_map(|it| it.environment(launch)));
    let describe = |facts: &mut Facts| {
        facts.command = launch.command();
        facts.wants_heap = options.heap;
        (facts.route, facts.delay) = (route.clone(), options.delay());
    };
    let mut snapshots = Snapshots::offered_in(folder, launch, &describe);
    let mut delay = Delay::of(options.delay());
    let mut nap = |progress: Progress, longest: Duration| {
        let delay_left = offer.recorder().and_then(|recorder| delay.follow(progress, recorder));
        snapshots.serve(offer.recorder(), delay.recorded(progress.usage));
        match offer.recorder() {
            Some(recorder) => recorder.drain_and_nap(longest.min(delay_left.unwrap_or(longest))),
            None => std::thread::sleep(longest),
        }
    };
    supervisor.run(&mut command(launch, &subject, environment), streams, &mut nap)?;
    let whole = supervisor.progress(Duration::ZERO).usage;
    snapshots.close(offer.recorder(), delay.recorded(whole));

    let Supervisor { mut facts, user_seconds, executables, .. } = supervisor;
    describe(&mut facts);
    let gmon_files = glibc::files(folder);
    let mut recording = match offer.outcome(&subject, executables, !gmon_files.is_empty()) {
        Ran::Recorder { recorder, left_out } => {
            gmon_files.iter().for_each(|file| drop(std::fs::remove_file(file)));
            facts.losses.extend(left_out);
            delay.recorded(whole).describe(&mut facts);
            recorder.into_recording(user_seconds, &mut facts)
        }
        Ran::Glibc { program, fallback } => {
            (facts.runtime, facts.fallback) = (Runtime::Glibc, fallback);
            whole.describe(&mut facts);
            glibc::collect(folder, &subject, &program, &mut facts)?
        }
    };
    recording.members.clone_from(&launch.members);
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
