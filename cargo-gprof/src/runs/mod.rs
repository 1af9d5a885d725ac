//! Where runs are kept, and for how long.

pub mod suite;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::Args;
use gprof_analysis::run::{Analysis, folder};

use crate::build::cargo;
use crate::failure::{Failure, OrFail, Result};
use suite::Mark;

/// How many runs a target folder keeps.
const KEPT: usize = 20;
/// How long an unfinished run is kept, if it has left something to read.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
const PREFIX: &str = "run-";

/// The flags that lead a subcommand which builds nothing to a project's runs.
#[derive(Args)]
pub struct RunsOptions {
    /// The Cargo.toml of the project whose runs are meant
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Its target folder
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
}

impl RunsOptions {
    pub fn find(&self) -> Result<Runs> {
        Runs::find(self.manifest_path.as_deref(), self.target_dir.as_deref())
    }
}

/// The numbered run folders in one place. A link with a number stands for an `--out` folder.
pub struct Runs {
    home: PathBuf,
    is_pruned: bool,
}

impl Runs {
    pub fn in_target(target: &Path) -> Self {
        Self { home: target.join("gprof"), is_pruned: true }
    }

    pub fn here() -> Self {
        Self { home: "gprof-runs".into(), is_pruned: false }
    }

    /// Those of the Cargo project that we are in, or else [`Self::here`].
    pub fn find(manifest_path: Option<&Path>, target_dir: Option<&Path>) -> Result<Self> {
        let target = cargo::target_directory(manifest_path, target_dir)?;
        Ok(target.map_or_else(Self::here, |target| Self::in_target(&target)))
    }

    /// The folder that holds them. In a Cargo project, the profiled builds are there too.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The folder for a new run: `out`, or the next number.
    pub fn create(&self, out: Option<&Path>) -> Result<PathBuf> {
        let folder = match out {
            Some(out) => (fs::create_dir_all(out).map(|()| out.to_owned()))
                .or_cannot(format_args!("write to {}", out.display())),
            None => (self.claim_number(create_in_use))
                .or_cannot(format_args!("make a run folder in {}", self.home.display())),
        };
        let folder = folder.map_err(choose_another)?;
        folder::start_in(&folder)?;
        Ok(folder)
    }

    /// Stores a run in a folder from [`Self::create`], which makes it the latest.
    pub fn store(&self, analysis: &Analysis, folder: &Path) -> Result<()> {
        folder::store(analysis, folder)?;
        Mark::remove(folder);
        let has_number = self.numbered().iter().any(|(_, numbered)| numbered == folder);
        // Only where runs are kept already: `--out` asks for nothing else to be written.
        if let (true, Ok(out)) = (self.home.is_dir() && !has_number, std::path::absolute(folder)) {
            let _ = self.claim_number(|link| std::os::unix::fs::symlink(&out, link));
        }
        Ok(())
    }

    /// The last `count` finished runs, newest first; fewer if there are no more.
    pub fn latest(&self, count: usize) -> Result<Vec<PathBuf>> {
        let mut latest: Vec<PathBuf> = Vec::new();
        for (_, folder) in
            self.numbered().into_iter().rev().filter(|(_, folder)| folder::has_run(folder))
        {
            let folder = fs::read_link(&folder).unwrap_or(folder);
            if latest.len() < count && !latest.contains(&folder) {
                latest.push(folder);
            }
        }
        if latest.is_empty() {
            return Err(Failure::new(format_args!("there is no run in {}", self.home.display())).help(
                "make one with `cargo gprof run` or `cargo gprof exec -- PROGRAM`, or name a run folder",
            ));
        }
        Ok(latest)
    }

    /// Removes what killed commands have left, and the oldest runs, to make room for one more.
    fn prune(&self) {
        for (_, folder) in self.numbered() {
            if !folder.is_symlink() && folder::is_barren(&folder) && !is_in_use(&folder) {
                let _ = fs::remove_dir_all(folder);
            }
        }
        let is_abandoned = |folder: &Path| {
            let modified = folder.symlink_metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time + ABANDONED_AFTER < SystemTime::now())
        };
        // The latest suite stays whole, to be compared with the next.
        let latest = self.numbered().pop().and_then(|(_, folder)| Mark::read(&folder));
        let kept = latest.map_or(0, |mark| mark.programs).max(KEPT - 1);
        let old = self.numbered().into_iter().rev().skip(kept).map(|(_, folder)| folder);
        for folder in old.filter(|folder| {
            self.is_pruned
                && (folder::has_run(folder) || folder.is_symlink() || is_abandoned(folder))
        }) {
            // This removes a link, and never what it points to.
            let _ = fs::remove_dir_all(folder);
        }
    }

    /// Creating an entry fails if it exists, so two commands at once get different numbers.
    fn claim_number(
        &self,
        create: impl Fn(&Path) -> std::io::Result<()>,
    ) -> std::io::Result<PathBuf> {
        static PRUNED: std::sync::Once = std::sync::Once::new();
        fs::create_dir_all(&self.home)?;
        // Or another command might prune our folder before it is marked as in use.
        let home = File::open(&self.home)?;
        let _ = home.lock();
        let mut number = self.numbered().last().map_or(0, |&(number, _)| number);
        // Only before a command's first run, so that one which makes many never loses its own.
        PRUNED.call_once(|| self.prune());
        loop {
            number += 1;
            let path = self.home.join(format!("{PREFIX}{number}"));
            match create(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|()| path),
            }
        }
    }

    /// Oldest first.
    fn numbered(&self) -> Vec<(u64, PathBuf)> {
        let entries = fs::read_dir(&self.home).into_iter().flatten().flatten();
        let number = |entry: &fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse::<u32>().ok()
        };
        let mut numbered: Vec<_> =
            entries.filter_map(|entry| Some((u64::from(number(&entry)?), entry.path()))).collect();
        numbered.sort();
        numbered
    }
}

/// The folder is locked until we exit, however that comes about.
fn create_in_use(folder: &Path) -> std::io::Result<()> {
    fs::create_dir(folder)?;
    let opened = File::open(folder)?;
    let _ = opened.try_lock();
    std::mem::forget(opened);
    Ok(())
}

/// Also where the file system has no locks to tell by.
fn is_in_use(folder: &Path) -> bool {
    !File::open(folder).is_ok_and(|opened| opened.try_lock().is_ok())
}

fn choose_another(failure: Failure) -> Failure {
    failure.help("choose another folder with `--out DIR`")
}
