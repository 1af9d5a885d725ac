//! `cargo gprof clean`.

use std::path::PathBuf;
use std::{fs, io};

use clap::Args;

use crate::failure::{OrFail, Result};
use crate::{cargo, console};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof clean
  cargo gprof clean --manifest-path ../app/Cargo.toml";

#[derive(Args)]
pub struct Clean {
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Cargo's target folder
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
}

impl Clean {
    pub fn execute(self) -> Result<u8> {
        let target =
            cargo::target_directory(self.manifest_path.as_deref(), self.target_dir.as_deref())?;
        let folder = target.map_or("gprof-runs".into(), |target| target.join("gprof"));
        match fs::remove_dir_all(&folder) {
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
