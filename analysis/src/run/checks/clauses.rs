//! The facts of a run in words, each as a clause for a finding's sentence.

use crate::events::counting::{CountedBy, Obstacle};
use crate::events::facts::{Fallback, Loss, NothingWritten};
use crate::render::text::counted;

pub(super) fn of_loss(loss: &Loss) -> String {
    match loss {
        Loss::Calls(calls) => {
            format!("{} could not be counted for lack of memory", counted(*calls, "call"))
        }
        Loss::Allocations(allocations) => {
            format!(
                "{} could not be recorded for lack of memory",
                counted(*allocations, "allocation")
            )
        }
        Loss::Samples(samples) => {
            format!("{} came faster than they could be collected", counted(*samples, "sample"))
        }
        Loss::TaskEvents(events) => format!(
            "{} of async tasks came faster than they could be collected, so awaits may be off",
            counted(*events, "event")
        ),
        Loss::UnsampledThreads(threads) => {
            format!(
                "{} got no sampling timer (see `ulimit -i`, or the program's seccomp filter)",
                counted(*threads, "thread")
            )
        }
        Loss::EscapedPrograms(programs) => format!(
            "{} started as another user or in a sandbox, unrecorded",
            counted(*programs, "program")
        ),
        Loss::UncountedLibraries(loads) => format!(
            "{} of `dlmopen`, or of `dlopen` with RTLD_DEEPBIND, loaded code whose calls are not counted",
            counted(*loads, "call")
        ),
        Loss::LibraryCalls(modules) => format!(
            "in {}, calls into libraries could not all be counted: the system refused the change, or there was no room",
            counted(*modules, "loaded file")
        ),
        Loss::OutOfReach(seconds) => {
            format!("{seconds:.1} s of CPU time was used out of the recorder's reach")
        }
        Loss::Unrecordable(name) => format!(
            "{} is static, for musl or for another machine, so its calls went unrecorded",
            name.as_deref().unwrap_or("a -pg program")
        ),
        Loss::StillRunning { name, pid } => format!(
            "{name} (pid {pid}) was idle but still running when the profile was taken; \
             --duration waits for it"
        ),
        Loss::ForkedProfiles(processes) => format!(
            "{processes} processes wrote a profile, and a forked child repeats what its parent did before"
        ),
        Loss::SilentRuns(runs) => format!("{} wrote no profile", counted(*runs, "run")),
        Loss::UnreadFile(error) => error.to_string(),
    }
}

pub(super) fn of_fallback(fallback: &Fallback) -> String {
    match fallback {
        Fallback::UnsupportedSystem => {
            "the recorder is made for x86-64 and AArch64 with glibc".into()
        }
        Fallback::UnsupportedProgram => {
            "the recorder is made for x86-64 and AArch64 programs".into()
        }
        Fallback::Static => "the program is linked statically".into(),
        Fallback::Musl => "the program is linked with musl".into(),
        Fallback::UnloadableChild => {
            "the program is linked statically, with musl or for another machine".into()
        }
        Fallback::Runner(runner) => {
            format!("the runner {} cannot take the recorder along", runner.display())
        }
        Fallback::NotLoaded => "the program's loader did not take the recorder".into(),
        Fallback::NoSharedMemory(error) => format!("the recorder got no shared memory: {error}"),
        Fallback::NotUnpacked(error) => format!("the recorder could not be unpacked: {error}"),
        Fallback::NotBuilt { compiler, error } => {
            format!("{} could not build the recorder: {error}", compiler.display())
        }
    }
}

pub(super) fn of_nothing_written(why: &NothingWritten) -> String {
    match why {
        NothingWritten::NotAProgram { program, folder, files } => {
            let program = program.display();
            let cause = format!("{program} is not an executable, and a gmon.out does not name its own");
            match *files {
                0 => cause,
                left => format!(
                    "{cause}; `cargo gprof report PROGRAM {}` reads the {} left",
                    folder.display(),
                    counted(left, "file")
                ),
            }
        }
        NothingWritten::NotLinked => "the program was linked without -pg".into(),
        NothingWritten::Killed { signal, name } => format!(
            "the program was killed by {}, which left its runtime no chance to write gmon.out",
            name.map_or_else(|| format!("signal {signal}"), str::to_owned)
        ),
        NothingWritten::NotFlushed => "the program ended by `_exit` or `exec`, or glibc's arc table was full \
            (it then prints \"mcount: call graph buffer size limit exceeded, gmon.out will not be generated\"), \
            or it could not write to the run folder"
            .into(),
        NothingWritten::UnreadFile(error) => error.to_string(),
    }
}

/// Completes "counted ...".
pub fn counting_path(path: CountedBy) -> String {
    match path {
        CountedBy::Hook(obstacle) => format!("by the hook alone, as {}", slow_path(obstacle)),
        CountedBy::Stubs { sites, functions, late_hooks, calls } => {
            let (sites, all) = (counted(sites, "hot call site"), counted(functions, "function"));
            let path =
                format!("by stubs for {all} and {sites}, which took {}", counted(calls, "call"));
            match late_hooks {
                0 => path,
                _ => format!("{path}; -mfentry would speed up {}", counted(late_hooks, "function")),
            }
        }
    }
}

/// Completes "no fast path, as ...".
pub fn slow_path(obstacle: Obstacle) -> String {
    let clause = match obstacle {
        Obstacle::TurnedOff => "`--no-fast-path` is given",
        Obstacle::Architecture => "stubs are for x86-64 only",
        Obstacle::Sanitizer => "it is built with a sanitizer",
        Obstacle::TooMuchCode(limit) => &format!("it has over {limit} MiB of code"),
        Obstacle::NothingRecognised => "no function with a symbol calls the hook in a known way",
        Obstacle::NoExecutableMemory => "this system refuses executable mappings (W^X)",
        Obstacle::ChangedCode => "its code in memory is not what its file holds, or is writable",
        Obstacle::NoRoom => "there is no room for stubs",
    };
    clause.to_owned()
}
