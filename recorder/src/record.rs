//! One recording, from the start of the program to what its runtime saw.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use gprof_analysis::events::Recording;
use gprof_analysis::events::facts::{Facts, Route, Runtime};

use crate::code::system_calls::own_libraries;
use crate::error::{Error, Result};
use crate::launch::{Launch, command_of};
use crate::options::Notify;
use crate::options::{Options, Streams};
use crate::preload::delay::Delay;
use crate::preload::latency;
use crate::process::progress::Progress;
use crate::process::{sandbox, signals};
use crate::runtime::glibc;
use crate::runtime::program::Program;
use crate::runtime::{Offer, Ran};
use crate::snapshot::Snapshots;
use crate::supervisor::Supervisor;

/// Gives what `build` does. Meanwhile, does the part of a recording's start that needs no program.
pub fn prepare_during<T>(build: impl FnOnce() -> T) -> T {
    let prepare = || {
        // The kernel takes milliseconds over its first one, and stays ready for a second after it.
        let event = sandbox::open_perf_event();
        if event.is_none() {
            own_libraries();
        }
        event
    };
    thread::scope(|scope| {
        let _keeps_the_event = thread::Builder::new().spawn_scoped(scope, prepare);
        build()
    })
}

/// Runs the program to its end, `--repeat` times. Only glibc's runtime writes into `folder`.
pub fn record(
    launch: &Launch,
    options: &Options,
    streams: &Streams,
    route: &Route,
    folder: &Path,
    notify: Notify,
) -> Result<(Recording, Facts)> {
    let profiled = Program::of(launch);
    latency::check(&profiled.path, profiled.target().ok().map(|it| it.machine), launch, options)?;
    let mut supervisor = Supervisor::new(&profiled.path, options, notify);
    let mut offer = Offer::to(&profiled, launch, options);
    if options.delay.is_some() && offer.recorder().is_none() {
        return Err(Error::DelayWithoutRecorder);
    }
    if options.latency.patterns().len() > 0 && offer.recorder().is_none() {
        return Err(Error::LatencyWithoutRecorder);
    }
    // Under the recorder too, for the programs that it turns out not to reach.
    let mut environment = glibc::environment(folder);
    environment.extend(offer.recorder().into_iter().flat_map(|it| it.environment(launch)));
    let describe = |facts: &mut Facts| {
        facts.command = launch.command();
        facts.wants_heap = options.heap;
        (facts.route, facts.delay) = (route.clone(), options.delay);
    };
    let mut snapshots = Snapshots::offered_in(folder, launch, &describe);
    let mut delay = Delay::of(options.delay);
    let mut nap = |progress: Progress, longest: Duration| {
        let delay_left = offer.recorder().and_then(|recorder| delay.follow(progress, recorder));
        snapshots.serve(offer.recorder(), delay.recorded(progress.usage));
        match &mut offer {
            Offer::Recorder(recorder) => {
                recorder.drain_and_nap(longest.min(delay_left.unwrap_or(longest)))
            }
            Offer::Outside(sampler) => {
                progress.pid.into_iter().for_each(|pid| sampler.follow_child(pid));
                sampler.drain_and_nap(longest);
            }
            Offer::Glibc(_) => {
                // The program will write its profile there, even if a clean-up has removed it.
                let _ = std::fs::create_dir_all(folder);
                thread::sleep(longest);
            }
        }
    };
    supervisor.run(&mut command(launch, &profiled, environment), streams, &mut nap)?;
    let whole = supervisor.progress(Duration::ZERO).usage;
    snapshots.close(offer.recorder(), delay.recorded(whole));

    let Supervisor { mut facts, user_seconds, executables, .. } = supervisor;
    describe(&mut facts);
    let gmon_files = glibc::files(folder);
    let mut recording = match offer.outcome(&profiled, executables, !gmon_files.is_empty()) {
        Ran::Recorder { recorder, left_out } => {
            gmon_files.iter().for_each(|file| drop(std::fs::remove_file(file)));
            facts.losses.extend(left_out);
            delay.recorded(whole).describe(&mut facts);
            recorder.into_recording(user_seconds, &mut facts, notify)
        }
        Ran::Outside(sampler) => {
            whole.describe(&mut facts);
            sampler.into_recording(&mut facts)
        }
        Ran::Glibc { program, fallback } => {
            (facts.runtime, facts.fallback) = (Runtime::Glibc, fallback);
            whole.describe(&mut facts);
            glibc::collect(folder, &profiled, &program, &mut facts)?
        }
    };
    recording.members.clone_from(&launch.members);
    Ok((recording, facts))
}

fn command(
    launch: &Launch,
    profiled: &Program,
    runtime_environment: Vec<(OsString, OsString)>,
) -> Command {
    let mut command = command_of(launch.runner.iter().map(Path::new).chain([&*launch.program]));
    command.args(&launch.arguments);
    command.envs(launch.environment.iter().cloned()).envs(runtime_environment);
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    // With that, a program that the kernel refuses would be run as a shell script.
    if !profiled.needs_binfmt() {
        signals::end_with_us(&mut command);
    }
    command
}
