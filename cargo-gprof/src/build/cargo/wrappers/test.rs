//! Our runner under nextest, which starts each program to list its tests and again for each test.

use std::ffi::OsString;
use std::fs::File;

use gprof_recorder::launch::command_of;

use crate::build::shims::wrapper::hand_over;
use crate::failure::{Failure, OrFail, Result};

/// The recorder stays idle in a program for which this names no shared memory.
const UNRECORDED: (&str, &str) = ("CARGO_GPROF_RECORDER", "-1");

/// `words` is a file to create if this is a test, and then the command.
pub(super) fn start(words: &[OsString]) -> Result<()> {
    let (mark, words) = words.split_first().ok_or_else(|| Failure::usage("no test is named"))?;
    let mut command = command_of(words);
    if words.windows(2).any(|pair| pair == ["--list", "--format"]) {
        command.envs([UNRECORDED]);
    } else {
        File::create(mark).or_cannot("note that a test has run")?;
    }
    hand_over(command)
}
