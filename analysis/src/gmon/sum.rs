//! Adds up the files that one program wrote, checking each against it.

use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::fit::{self, Fit};
use super::{Gmon, Layout};
use crate::events::Recording;
use crate::file;
use crate::file::error::{Fault, Result};
use crate::symbols::Binary;

/// A running sum. It holds one file at a time, however many are added.
#[derive(Debug)]
pub struct Sum<'a> {
    pub(crate) program: &'a Binary,
    pub(crate) total: Gmon,
    /// The first file that may be from another build, and why.
    pub(crate) doubt: Option<(PathBuf, String)>,
    /// When the oldest file was written.
    pub(crate) oldest: Option<SystemTime>,
    pub(crate) files: Vec<PathBuf>,
}

impl<'a> Sum<'a> {
    /// An empty sum, for the files of `program`.
    pub fn new(program: &'a Binary) -> Self {
        Self { program, total: Gmon::default(), doubt: None, oldest: None, files: Vec::new() }
    }

    /// A file that is refused leaves the sum as it was.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        self.try_add(path).map_err(|fault| fault.in_file(path))
    }

    /// The files that were added.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Their samples and calls, placed in the program's functions.
    pub fn events(&self) -> Recording {
        self.total.events(self.program)
    }

    fn try_add(&mut self, path: &Path) -> Result<(), Fault> {
        let gmon = read(path, self.program.layout)?;
        let written = file::modified(path);
        let fit = fit::check(&gmon, self.program, file::modified(&self.program.path) > written);
        let doubt = match fit {
            Fit::Good => None,
            Fit::Doubtful(why) => Some((path.to_owned(), why)),
            Fit::Wrong(why) => {
                return Err(Fault::Stale { program: self.program.path.clone(), why });
            }
        };
        self.total.add(gmon)?;
        self.doubt = self.doubt.take().or(doubt);
        self.oldest = self.oldest.into_iter().chain(written).min();
        self.files.push(path.to_owned());
        Ok(())
    }
}

/// A file from another kind of machine would otherwise pass for a corrupt one.
fn read(path: &Path, expected: Layout) -> Result<Gmon, Fault> {
    let read_as = |layout| {
        let (input, size) = file::open(path)?;
        Gmon::read(BufReader::new(input), size, layout)
    };
    read_as(expected).map_err(|fault| {
        let fits = |&other: &Layout| {
            other != expected && read_as(other).is_ok_and(|gmon| gmon.clock.is_some())
        };
        Layout::ALL
            .into_iter()
            .find(fits)
            .map_or(fault, |found| Fault::OtherMachine { found, expected })
    })
}

/// Every `gmon.out*` in a folder, in the order of their names.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| Fault::from(error).in_file(folder))?;
    paths.retain(|path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"gmon.out"))
    });
    paths.sort();
    Ok(paths)
}

/// The process that wrote a file under `GMON_OUT_PREFIX`.
pub fn pid_of(file: &Path) -> Option<u32> {
    file.extension()?.to_str()?.parse().ok()
}
