//! `cargo gprof`: builds a program for profiling, runs it, and says where its time went.

mod build;
mod cli;
mod commands;
mod console;
mod defaults;
mod doctor;
mod failure;
mod init;
mod output;
mod runs;
mod session;
mod sweep;
mod times;

use std::process::ExitCode;

use clap::CommandFactory;

use build::cargo::Verb;
use cli::{Cli, Command};
use failure::Result;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    tune_malloc();
    gprof_recorder::survive_file_size_limit();
    let as_wrapper =
        build::cargo::wrappers::intercept().or_else(build::external::wrapper::intercept);
    let outcome = as_wrapper.unwrap_or_else(|| dispatch(cli::parse()?.command));
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        console::failure(&failure);
        failure.status
    }))
}

#[cfg(target_env = "gnu")]
fn tune_malloc() {
    use rustix::process::{Resource, getrlimit};
    // SAFETY: takes no pointer, and no other thread is running.
    let set = |option, value| unsafe { libc::mallopt(option, value) };
    // glibc visits each block in its fast bins a second time, which slows reports on huge programs.
    set(libc::M_MXFAST, 0);
    // A thread's arena reserves 64 MB of addresses, and left to itself grows a page at a time.
    match getrlimit(Resource::As).current {
        Some(_) => set(libc::M_ARENA_MAX, 1),
        None => set(libc::M_TOP_PAD, 8 << 20),
    };
}

/// Runs one subcommand and gives its exit status.
fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Run(run) => run.execute(),
        Command::Test(test) => test.execute(Verb::Test),
        Command::Bench(bench) => bench.execute(Verb::Bench),
        Command::Nextest(nextest) => nextest.execute(),
        Command::Sweep(sweep) => sweep.execute(),
        Command::Build(build) => build.execute(),
        Command::Exec(exec) => exec.execute(),
        Command::Attach(attach) => attach.execute(),
        Command::Report(report) => report.execute(),
        Command::Snapshot(snapshot) => snapshot.execute(),
        Command::Diff(diff) => diff.execute(),
        Command::Clean(clean) => clean.execute(),
        Command::Init(init) => init.execute(),
        Command::Doctor(doctor) => doctor.execute(),
        Command::Completions(completions) => completions.execute(Cli::command()),
    }
}
