//! `--delay`: leaves the start of each repeat out of the recording.
//!
//! The program is counted all along, and what it counted meanwhile is subtracted. So there is no
//! switch to throw in each process, and no call can be lost to one.

use std::time::Duration;

use super::Recorder;
use crate::process::progress::{Progress, Usage};

#[derive(Default)]
pub struct Delay {
    length: Duration,
    /// What had been recorded when the present pause began.
    kept: Option<Usage>,
    left_out: Usage,
}

impl Delay {
    pub fn of(length: Option<Duration>) -> Self {
        Self { length: length.unwrap_or_default(), ..Self::default() }
    }

    /// Pauses or resumes the recording as is due, and gives the time until the pause ends.
    pub fn follow(&mut self, progress: Progress, recorder: &mut Recorder) -> Option<Duration> {
        let left = Some(self.length.saturating_sub(progress.elapsed)).filter(|it| !it.is_zero());
        match (left, self.kept) {
            (Some(_), None) => {
                self.kept = Some(self.recorded(progress.usage));
                recorder.pause();
            }
            (None, Some(kept)) => {
                (self.kept, self.left_out) = (None, progress.usage - kept);
                recorder.resume(kept.wall);
            }
            _ => recorder.keep_time(self.recorded(progress.usage).wall),
        }
        left
    }

    /// The part of `usage` that the recording covers.
    pub fn recorded(&self, usage: Usage) -> Usage {
        self.kept.unwrap_or(usage - self.left_out)
    }
}
