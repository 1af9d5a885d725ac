//! One thread under watch: takes a look at it, and bills what that shows.

use std::io;

use gprof_analysis::events::{Event, Thread};
use gprof_analysis::measure::Measure;
use gprof_analysis::waits::WaitKind;

use super::super::files::{READY, UNSEEN};
use super::super::tally::Tally;
use super::ledger::{Ledger, Look};
use super::process::Process;
use super::sighting::{Reading, Remembered, Sighting, StackReader, Wait};
use super::task::{Blocked, Counters, Task, TaskFiles};

/// The kernel gives a thread's age in hundredths of a second.
const AGE_IS_WORTH_ASKING_SECONDS: f64 = 0.02;

pub struct Watched {
    task: Task,
    program: usize,
    /// Its index in the tally, once it has been billed.
    index: Option<usize>,
    /// Kept open while it is active, if there are descriptors to spare.
    pub files: Option<TaskFiles>,
    /// `None` before the first look.
    ledger: Option<Ledger>,
    /// The last round that did not know of it.
    unknown_until: f64,
    /// As of the last look, and since when it has not run.
    wait: Option<(Wait, f64)>,
    remembered: Remembered,
    /// Set if it has slept for so long that rounds pass it over until then.
    pub dormant_until: Option<f64>,
}

/// What a look came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// No stack had to be read.
    Glance,
    Stack,
    /// It is blocked, and the kernel does not let us see where.
    Refused,
    Gone,
}

impl Watched {
    pub fn new(task: Task, program: usize, unknown_until: f64) -> Self {
        let (index, files, ledger, wait, remembered, dormant_until) = Default::default();
        Self { task, program, index, files, ledger, unknown_until, wait, remembered, dormant_until }
    }

    /// For how long it is known not to have run.
    pub fn seconds_asleep(&self, now: f64) -> f64 {
        self.wait.map_or(0.0, |(_, since)| now - since)
    }

    /// `clock` gives the seconds since the run began.
    pub fn look(
        &mut self,
        process: &Process,
        reader: &mut StackReader,
        clock: impl Fn() -> f64,
    ) -> Outcome {
        let seen = self.see(process, reader, &clock);
        let Some((look, wait, outcome)) = seen else { return Outcome::Gone };
        let last = self
            .ledger
            .get_or_insert_with(|| Ledger::opened_by(birth(self.task, self.unknown_until, look)))
            .last;
        let seconds = self.ledger.as_mut().map_or(0.0, |ledger| ledger.settle(look));

        let before = self.wait.map(|(wait, _)| wait).filter(|&before| Some(before) != wait);
        let part_before =
            before.map_or(0.0, |_| if wait.is_some() { seconds / 2.0 } else { seconds });
        let end_before = look.moment.min(last.moment + part_before);
        self.bill(before, part_before, end_before, 0, reader.tally);
        self.bill(wait, seconds - part_before, look.moment, 1, reader.tally);
        let ready = look.counters.ready_seconds - last.counters.ready_seconds;
        if ready > 0.0 {
            let stack = reader.label(READY);
            let event = Event::new(self.index(reader.tally), stack, Measure::Ready, ready);
            reader.tally.add(event.at(look.moment));
        }
        let since =
            self.wait.filter(|_| look.counters == last.counters).map_or(look.moment, |it| it.1);
        self.wait = wait.map(|wait| (wait, since));
        outcome
    }

    /// Bills the wait that it was last seen in, which lasted for `part` of the time until `now`.
    pub fn finish(&mut self, now: f64, part: f64, tally: &mut Tally) {
        let Some(last) = self.ledger.as_ref().map(|ledger| ledger.last.moment) else { return };
        let seconds = (now - last) * part;
        self.bill(self.wait.map(|(wait, _)| wait), seconds, last + seconds, 0, tally);
    }

    /// `None` if it has ended.
    fn see(
        &mut self,
        process: &Process,
        reader: &mut StackReader,
        clock: impl Fn() -> f64,
    ) -> Option<(Look, Option<Wait>, Outcome)> {
        let last = self.ledger.as_ref().map(|ledger| ledger.last.counters);
        let same_wait = |counters| self.wait.filter(|_| Some(counters) == last).map(|it| it.0);
        if self.files.is_none() {
            let schedstat = self.task.open("schedstat").ok()?;
            if self.dormant_until.is_some() {
                let counters = Counters::read(&schedstat).ok()?;
                if let wait @ Some(_) = same_wait(counters) {
                    return Some((
                        Look { moment: clock(), counters, is_blocked: true },
                        wait,
                        Outcome::Glance,
                    ));
                }
            }
            self.files = Some(self.task.files(schedstat));
        }
        let files = self.files.as_ref()?;
        let (moment, counters) = (clock(), Counters::read(&files.schedstat).ok()?);
        let readable = files.syscall.as_ref().ok().zip(files.memory.as_ref().ok());
        let found =
            readable.map_or(Err(io::ErrorKind::PermissionDenied.into()), |(syscall, memory)| {
                Ok::<_, io::Error>(Blocked::read(syscall)?.map(|blocked| (blocked, memory)))
            });
        let (wait, outcome) = match found {
            Ok(None) => (None, Outcome::Glance),
            Ok(Some(_)) if same_wait(counters).is_some() => (same_wait(counters), Outcome::Glance),
            // What is left of a thread that has ended.
            Ok(Some((blocked, _))) if blocked.sp == 0 => return None,
            Ok(Some((blocked, memory))) => {
                let (task, schedstat, known) = (self.task, &files.schedstat, self.remembered.len());
                let sighting = Sighting { task, blocked, counters, schedstat, memory };
                let wait = match reader.read(&sighting, process, &mut self.remembered) {
                    Reading::Wait(wait) => Some(wait),
                    Reading::InRecorder => None,
                    Reading::Gone => return None,
                };
                // A thread names itself once it runs, and the name is read again with its index.
                self.index = self.index.filter(|_| self.remembered.len() == known);
                (wait, Outcome::Stack)
            }
            Err(_) => match self.task.state()? {
                'Z' | 'X' => return None,
                'R' => (None, Outcome::Glance),
                _ => (
                    Some(Wait { stack: reader.label(UNSEEN), kind: WaitKind::Other }),
                    Outcome::Refused,
                ),
            },
        };
        Some((Look { moment, counters, is_blocked: wait.is_some() }, wait, outcome))
    }

    fn bill(
        &mut self,
        wait: Option<Wait>,
        seconds: f64,
        end: f64,
        samples: u64,
        tally: &mut Tally,
    ) {
        let Some(Wait { stack, kind }) = wait.filter(|_| seconds > 0.0) else { return };
        let mut event = Event::new(self.index(tally), stack, Measure::Wait, seconds).at(end);
        (event.key.wait, event.samples) = (Some(kind), samples);
        tally.add(event);
    }

    fn index(&mut self, tally: &mut Tally) -> usize {
        let Task { pid, tid } = self.task;
        *self.index.get_or_insert_with(|| {
            tally.thread(
                self.program,
                Thread { pid, tid, name: self.task.name().unwrap_or_default() },
            )
        })
    }
}

/// The look that a new thread's accounts start from, given the `first` real one.
fn birth(task: Task, unknown_until: f64, first: Look) -> Look {
    let longest = first.moment - unknown_until;
    let age = (longest > AGE_IS_WORTH_ASKING_SECONDS).then(|| task.age()).flatten();
    let age = age.map_or(longest / 2.0, |age| age.clamp(0.0, longest));
    // It may be older than our watch, which starts anew after an `exec` or a pause.
    let is_older = first.counters.running_seconds + first.counters.ready_seconds > longest;
    let counters = if is_older { first.counters } else { Counters::default() };
    Look { moment: first.moment - age, counters, ..first }
}
