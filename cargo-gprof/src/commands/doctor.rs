//! `cargo gprof doctor`.

use std::io::Write;

use anstyle::AnsiColor;
use clap::Args;
use gprof_analysis::render::text::printable;

use crate::doctor::{self, Verdict};
use crate::failure::{FAILED, Failure, OrFail, Result};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof doctor
  cargo gprof doctor --target aarch64-unknown-linux-gnu

The exit status is 1 if a check says FAILED. What is only `missing` is optional.";

#[derive(Args)]
pub struct Doctor {
    /// Check the tools for this target triple
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

impl Doctor {
    pub fn execute(self) -> Result<u8> {
        let folder = tempfile::tempdir().or_cannot("create a temporary folder")?;
        let mut status = 0;
        doctor::examine(self.target.as_deref(), folder.path(), |check, verdict| {
            if matches!(verdict, Verdict::Broken(_)) {
                status = FAILED;
            }
            // The exit status still tells a reader who has left.
            let _ = writeln!(anstream::stdout(), "{}", row(check, verdict));
        });
        Ok(status)
    }
}

fn row(check: &str, verdict: Verdict) -> String {
    let (colour, word, details) = match verdict {
        Verdict::Works(evidence) => (AnsiColor::Green, "ok", evidence),
        Verdict::Lacking(failure) => (AnsiColor::Yellow, "missing", explained(failure)),
        Verdict::Broken(failure) => (AnsiColor::Red, "FAILED", explained(failure)),
        Verdict::NotTried => (AnsiColor::Cyan, "skipped", "needs the failed check above".into()),
    };
    let style = colour.on_default().bold();
    let details: Vec<_> = details.lines().map(printable).collect();
    format!("{style}{word:>7}{style:#}  {check:<16}  {}", details.join(&format!("\n{:27}", "")))
}

fn explained(failure: Failure) -> String {
    let cause = failure.cause.unwrap_or_else(|| "Cargo failed; its error is above".into());
    let help = failure.help.map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    format!("{}{help}", cause.trim_end())
}
