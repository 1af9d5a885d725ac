//! Answers `cargo gprof snapshot` between the naps of a recording.
//!
//! Nothing here waits for a caller, and a thread of its own analyses each reading, so the
//! recorder's samples go on being taken.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gprof_analysis::events::facts::{Facts, Snapshot};
use gprof_analysis::run::{Analysis, Detail, folder};
use rustix::fs::{MemfdFlags, memfd_create};

use super::{Answer, Listener, Question};
use crate::launch::Launch;
use crate::preload::{Mark, Reading, Recorder};
use crate::process::progress::Usage;

const MOST_AT_ONCE: usize = 16;
/// How long a caller may take to ask.
const PATIENCE: Duration = Duration::from_secs(10);
const LISTENING_INTERVAL: Duration = Duration::from_millis(25);

/// Dropping it waits for the answers that are under way.
pub struct Snapshots<'a> {
    /// `None` where the folder can hold no socket, which must not cost the run.
    listener: Option<Listener>,
    /// Fills in what is known from the start.
    describe: &'a dyn Fn(&mut Facts),
    launch: &'a Launch,
    callers: Vec<Caller>,
    answers: Vec<JoinHandle<()>>,
    last_listened: Instant,
}

struct Caller {
    stream: UnixStream,
    came: Instant,
    time_range: Option<TimeRange>,
}

/// What `--for` is waiting for.
struct TimeRange {
    mark: Mark,
    usage: Usage,
    opened: Instant,
    length: Duration,
}

impl<'a> Snapshots<'a> {
    pub fn offered_in(folder: &Path, launch: &'a Launch, describe: &'a dyn Fn(&mut Facts)) -> Self {
        Self {
            listener: Listener::bind(folder).ok(),
            describe,
            launch,
            callers: Vec::new(),
            answers: Vec::new(),
            last_listened: Instant::now(),
        }
    }

    /// `usage` is what the recording covers so far.
    pub fn serve(&mut self, recorder: Option<&mut Recorder>, usage: Usage) {
        if self.last_listened.elapsed() >= LISTENING_INTERVAL {
            self.last_listened = Instant::now();
            self.attend(recorder, usage, false);
        }
    }

    /// The program has ended, and so has each time range.
    pub fn close(&mut self, recorder: Option<&mut Recorder>, usage: Usage) {
        self.attend(recorder, usage, true);
        self.callers.clear();
        self.listener = None;
    }

    fn attend(&mut self, mut recorder: Option<&mut Recorder>, usage: Usage, has_ended: bool) {
        self.admit();
        for mut caller in std::mem::take(&mut self.callers) {
            let Ok(question) = Question::receive(&caller.stream) else { continue };
            let is_due = |it: &TimeRange| has_ended || it.opened.elapsed() >= it.length;
            match (recorder.as_deref_mut(), question, caller.time_range.take()) {
                (_, None, None) if caller.came.elapsed() < PATIENCE => self.callers.push(caller),
                (_, None, None) => {}
                (None, ..) => Answer::NoRecorder.send(None, &caller.stream),
                (Some(recorder), _, Some(time_range)) if is_due(&time_range) => {
                    self.answer(caller.stream, recorder, usage, Some(time_range));
                }
                (_, _, time_range @ Some(_)) => self.callers.push(Caller { time_range, ..caller }),
                (Some(recorder), Some(Question { time_range: None }), None) => {
                    self.answer(caller.stream, recorder, usage, None);
                }
                (Some(recorder), Some(Question { time_range: Some(length) }), None) => {
                    let (opened, mark) = (Instant::now(), recorder.mark());
                    Answer::Begun.send(None, &caller.stream);
                    caller.time_range = Some(TimeRange { mark, usage, opened, length });
                    self.callers.push(caller);
                }
            }
        }
    }

    fn admit(&mut self) {
        self.answers.retain(|answer| !answer.is_finished());
        let next = || self.listener.as_ref()?.accept();
        for (stream, is_ours) in std::iter::from_fn(next).take(MOST_AT_ONCE) {
            if !is_ours {
                Answer::OtherUser.send(None, &stream);
            } else if self.callers.len() + self.answers.len() >= MOST_AT_ONCE {
                Answer::Busy.send(None, &stream);
            } else {
                self.callers.push(Caller { stream, came: Instant::now(), time_range: None });
            }
        }
    }

    fn answer(
        &mut self,
        stream: UnixStream,
        recorder: &mut Recorder,
        usage: Usage,
        time_range: Option<TimeRange>,
    ) {
        if !recorder.was_loaded() {
            return Answer::NoRecorder.send(None, &stream);
        }
        let mut facts = Facts::default();
        (self.describe)(&mut facts);
        facts.snapshot = Some(match &time_range {
            None => Snapshot::SoFar,
            Some(TimeRange { usage, opened, length, .. }) => {
                Snapshot::TimeRange { from: usage.wall, is_cut_short: opened.elapsed() < *length }
            }
        });
        time_range
            .as_ref()
            .map_or(usage, |time_range| usage - time_range.usage)
            .describe(&mut facts);
        let mut reading = recorder.read(time_range.map(|time_range| time_range.mark), &mut facts);
        reading.outline.members.clone_from(&self.launch.members);
        let answer = thread::Builder::new().spawn(move || match packed(reading, &facts) {
            Ok(run) => Answer::Run.send(Some(&run), &stream),
            Err(error) => Answer::Failed(error.to_string()).send(None, &stream),
        });
        self.answers.extend(answer);
    }
}

impl Drop for Snapshots<'_> {
    fn drop(&mut self) {
        self.answers.drain(..).for_each(|answer| drop(answer.join()));
    }
}

fn packed(reading: Reading, facts: &Facts) -> io::Result<File> {
    let recording = reading.into_recording();
    let mut file = BufWriter::new(File::from(memfd_create("snapshot", MemfdFlags::CLOEXEC)?));
    folder::pack(&Analysis::of(&recording, facts, Detail::Profile), &mut file)?;
    file.rewind()?;
    Ok(file.into_inner()?)
}
