//! `cargo gprof exec`.

use std::ffi::OsString;

use clap::Args;
use gprof_analysis::events::facts::Route;
use gprof_recorder::launch::Launch;

use crate::failure::Result;
use crate::output::ReportOptions;
use crate::runs::Runs;
use crate::session;
use crate::session::RecordOptions;

pub const EXAMPLES: &str = "\
Examples:
  gcc -O1 -g -pg main.c -o app && cargo gprof exec -- ./app input.txt
  cargo gprof exec --duration 10s -o server.html -- ./server
  cargo gprof exec --out runs/check -- make check";

#[derive(Args)]
pub struct Exec {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    /// Say how the calls were counted
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    record: RecordOptions,
    #[command(flatten)]
    report: ReportOptions,
}

impl Exec {
    pub fn execute(mut self) -> Result<u8> {
        self.report.check()?;
        self.record.is_verbose = self.verbose;
        let program = self.command.remove(0).into();
        let launch = Launch { program, arguments: self.command, ..Launch::default() };
        // A broken manifest nearby is no reason not to run a program that is already built.
        let runs = Runs::find(None, None).unwrap_or_else(|_| Runs::here());
        session::profile_and_present(&launch, &Route::Exec, &runs, &self.record, &self.report)
            .map(|(_, status)| status)
    }
}
