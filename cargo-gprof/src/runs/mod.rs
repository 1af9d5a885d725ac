//! Where runs are kept, and for how long.

mod lock;
pub mod suite;

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use clap::Args;
use gprof_analysis::run::{Analysis, folder};

use crate::build::cargo;
use crate::console;
use crate::failure::{Failure, OrFail, Result};
pub use lock::LockedFolder;
use lock::is_in_use;
use suite::Mark;

/// How many runs a target folder keeps.
const KEPT: usize = 20;
/// How long an unfinished run is kept, if it has left something to read.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
const PREFIX: &str = "run-";

/// The flags that lead a subcommand which builds nothing to a project's runs.
#[derive(Args, Default)]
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
    /// Deletes the oldest runs, while the program starts.
    deletion: Cell<Option<JoinHandle<()>>>,
}

impl Drop for Runs {
    fn drop(&mut self) {
        let _ = self.deletion.take().map(JoinHandle::join);
    }
}

impl Runs {
    pub fn in_target(target: &Path) -> Self {
        Self { home: target.join("gprof"), is_pruned: true, deletion: Cell::default() }
    }

    pub fn here() -> Self {
        Self { home: "gprof-runs".into(), is_pruned: false, deletion: Cell::default() }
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
    pub fn create(&self, out: Option<&Path>) -> Result<LockedFolder> {
        let create_locked = |path: &Path| {
            fs::create_dir(path)?;
            LockedFolder::try_take(path)?.ok_or(io::ErrorKind::AlreadyExists.into())
        };
        let folder = match out {
            Some(out) => LockedFolder::take(out)?,
            None => (self.claim_number(create_locked))
                .or_cannot(format_args!("make a run folder in {}", self.home.display()))
                .map_err(|failure| failure.help("choose another folder with `--out DIR`"))?,
        };
        folder::start_in(&folder)?;
        Ok(folder)
    }

    /// Stores a run in a folder from [`Self::create`], which makes it the latest. A folder that was
    /// deleted meanwhile is made again; if another run has come in its place, this one gets a number.
    pub fn store(&self, analysis: &Analysis, folder: &mut LockedFolder) -> Result<()> {
        if !folder.is_held() {
            let again = (!folder::has_run(folder)).then(|| self.create(Some(folder)));
            *folder = again.and_then(Result::ok).map_or_else(|| self.create(None), Ok)?;
        }
        let folder: &Path = folder;
        let latest = Vec::from_iter(self.numbered().into_iter().rev().take(KEPT).map(|it| it.1));
        if let Some(error) = folder::store_among(analysis, folder, &latest)? {
            console::warning(format_args!(
                "{error}\nthe run is stored without the program, which only `--format gprof` needs"
            ));
        }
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
        let old = Vec::from_iter(old.filter(|folder| {
            self.is_pruned
                && (folder.is_symlink() || !is_in_use(folder))
                && (folder::has_run(folder) || folder.is_symlink() || is_abandoned(folder))
        }));
        // This removes a link, and never what it points to. What is left now goes the next time.
        let delete = move || old.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        self.deletion.set(thread::Builder::new().spawn(delete).ok());
    }

    /// Creating an entry fails if it exists, so two commands at once get different numbers.
    fn claim_number<T>(&self, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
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
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => return outcome,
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
