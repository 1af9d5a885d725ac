//! `cargo gprof clean`.

use std::{fs, io};

use clap::Args;

use crate::console;
use crate::failure::{OrFail, Result};
use crate::runs::RunsOptions;

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof clean
  cargo gprof clean --manifest-path ../app/Cargo.toml";

#[derive(Args)]
pub struct Clean {
    #[command(flatten)]
    runs: RunsOptions,
}

impl Clean {
    pub fn execute(self) -> Result<u8> {
        let runs = self.runs.find()?;
        let folder = runs.home();
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                console::note(format_args!("nothing to remove: there is no {}", folder.display()));
            }
            outcome => {
                outcome.or_cannot(format_args!("remove {}", folder.display()))?;
                console::status("Removed", folder.display());
            }
        }
        Ok(0)
    }
}
