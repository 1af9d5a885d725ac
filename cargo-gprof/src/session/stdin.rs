//! Gives every run the same stdin.
//!
//! A pipe is read only as far as a run asks for. Reading it to its end first would hang on the
//! idle pipe that CI and `ssh` leave open, and never finish with `yes`.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::failure::{OrFail, Result};

/// A path that gives our stdin from its start, each time it is opened. It may lie in `scratch`.
pub fn replayable(scratch: &Path) -> Result<PathBuf> {
    // The program's prompts would not be seen, so it must not wait for answers.
    if io::stdin().is_terminal() {
        return Ok("/dev/null".into());
    }
    let ours = Path::new("/dev/stdin");
    if ours.is_file() && File::open(ours).is_ok() {
        return Ok(ours.to_owned());
    }
    let action = "keep a copy of stdin";
    let path = scratch.join("stdin");
    let copy = Arc::new(tempfile::tempfile_in(scratch).or_cannot(action)?);
    put_pipe(&path).or_cannot(action)?;
    let pipe = path.clone();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let run = File::options().write(true).open(&pipe)?;
            // The next run gets a pipe of its own, without what this one leaves unread.
            put_pipe(&pipe)?;
            let copy = Arc::clone(&copy);
            thread::spawn(move || feed(run, &copy));
        }
    });
    Ok(path)
}

fn put_pipe(path: &Path) -> io::Result<()> {
    let new = path.with_extension("new");
    mkfifoat(CWD, &new, Mode::RUSR | Mode::WUSR)?;
    fs::rename(new, path)
}

/// Ends with stdin, or with an error once the run has closed its end.
fn feed(mut run: File, mut copy: &File) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    let mut offset = 0;
    loop {
        let length = copy.read_at(&mut buffer, offset)?;
        run.write_all(&buffer[..length])?;
        offset += length as u64;
        if length == 0 {
            let mut stdin = io::stdin().lock();
            // An earlier run's feeder may have fetched more while we waited for the lock.
            if copy.metadata()?.len() == offset {
                match stdin.read(&mut buffer)? {
                    0 => return Ok(()),
                    length => copy.write_all(&buffer[..length])?,
                }
            }
        }
    }
}
