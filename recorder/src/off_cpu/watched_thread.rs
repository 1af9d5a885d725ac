//! One thread under watch: bills what the polls of it show.

use gprof_analysis::events::{Event, Thread};
use gprof_analysis::measure::Measure;

use super::ledger::{Ledger, Poll};
use super::poll::{Effort, Poller, Seen};
use super::process::Process;
use super::sighting::{StackReader, Wait};
use super::task::{Counters, Task};
use crate::code::files::READY;
use crate::tally::Tally;
use crate::tally::open_calls::OpenCall;

/// The kernel gives a thread's age in hundredths of a second.
const AGE_IS_WORTH_ASKING_SECONDS: f64 = 0.02;
/// Of a poll during which the thread went on to another timed call.
const MOST_RETRIES: u32 = 2;

pub struct WatchedThread {
    pub poller: Poller,
    program: usize,
    /// Its index in the tally, once it has been billed.
    index: Option<usize>,
    /// The last round that did not know of it.
    unknown_until: f64,
    /// `None` before the first poll.
    accounts: Option<(Ledger, Seen)>,
    /// The timed call that the last poll found it in.
    call: Option<OpenCall>,
    /// The last poll that found that it had run, or was about to.
    last_active: f64,
    /// Set if it has slept for so long that rounds pass it over until then.
    pub dormant_until: Option<f64>,
}

impl WatchedThread {
    pub fn new(task: Task, program: usize, unknown_until: f64) -> Self {
        let (poller, last_active) = (Poller::new(task), unknown_until);
        Self {
            poller,
            program,
            index: None,
            unknown_until,
            accounts: None,
            call: None,
            last_active,
            dormant_until: None,
        }
    }

    pub fn seconds_asleep(&self, now: f64) -> f64 {
        now - self.last_active
    }

    /// Polls it at `moment`. `None` if it has ended. Its whole process has not run after
    /// `still_since`.
    pub fn poll(
        &mut self,
        moment: f64,
        still_since: f64,
        process: &Process,
        reader: &mut StackReader,
    ) -> Option<Effort> {
        let (last, places) = (self.accounts.as_ref().map(|&(_, seen)| seen), self.poller.places());
        let is_still = self.accounts.as_ref().is_some_and(|it| it.0.last.moment >= still_since);
        let has_not_run = |last: Seen| is_still || self.poller.still_has(last.counters);
        let mut call = reader.open_call(self.poller.task);
        let mut seen = match last {
            Some(last) if self.dormant_until.is_some() && has_not_run(last) => {
                Seen { effort: Effort::Glance, ..last }
            }
            _ => self.poller.poll(last, process, reader)?,
        };
        let mut retries = MOST_RETRIES;
        // A wait must not go to the timed call before or after its own.
        while seen.wait.is_some() {
            let now = reader.open_call(self.poller.task);
            if std::mem::replace(&mut call, now) == now || retries == 0 {
                break;
            }
            (seen, retries) = (self.poller.poll(None, process, reader)?, retries - 1);
        }
        // A thread names itself once it runs, and its name is read along with its index.
        self.index = self.index.filter(|_| self.poller.places() == places);
        if seen.wait.is_none() || last.is_none_or(|last| last.counters != seen.counters) {
            self.last_active = moment;
        }

        let poll = Poll { moment, counters: seen.counters, is_blocked: seen.wait.is_some() };
        let ledger = self.accounts.take().map(|(ledger, _)| ledger);
        let mut ledger = ledger.unwrap_or_else(|| Ledger::opened_by(self.birth(poll)));
        let previous = ledger.last;
        let seconds = ledger.settle(poll);
        self.accounts = Some((ledger, seen));

        let has_ended = |&wait: &Wait| Some(wait) != seen.wait || call != self.call;
        let ended = last.and_then(|last| last.wait).filter(has_ended);
        let of_ended = ended.map_or(0.0, |_| if poll.is_blocked { seconds / 2.0 } else { seconds });
        self.bill(ended, of_ended, moment.min(previous.moment + of_ended), 0, reader.tally);
        let earlier_call = std::mem::replace(&mut self.call, call);
        self.bill(seen.wait, seconds - of_ended, moment, 1, reader.tally);
        let ready = seen.counters.ready_seconds - previous.counters.ready_seconds;
        if ready > 0.0 {
            let (stack, thread) = (reader.label(READY), self.index(reader.tally));
            // A stay in the queue shows once it is over, so a long one spanned the poll before.
            reader.tally.add_within(
                earlier_call,
                Event::new(thread, stack, Measure::Ready, ready).at(moment),
            );
        }
        Some(seen.effort)
    }

    /// Bills the wait that it was last seen in, which lasted for `part` of the time until `now`.
    pub fn finish(&mut self, now: f64, part: f64, tally: &mut Tally) {
        let Some((Ledger { last, .. }, seen)) = self.accounts.take() else { return };
        let seconds = (now - last.moment) * part;
        self.bill(seen.wait, seconds, last.moment + seconds, 0, tally);
    }

    /// The poll that its accounts start from, given the `first` real one.
    fn birth(&self, first: Poll) -> Poll {
        let longest = (first.moment - self.unknown_until).max(0.0);
        let age = (longest > AGE_IS_WORTH_ASKING_SECONDS).then(|| self.poller.task.age()).flatten();
        let age = age.map_or(longest / 2.0, |age| age.clamp(0.0, longest));
        // It may be older than our watch, which starts anew after an `exec` or a pause.
        let is_older = first.counters.running_seconds + first.counters.ready_seconds > longest;
        let counters = if is_older { first.counters } else { Counters::default() };
        Poll { moment: first.moment - age, counters, ..first }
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
        tally.add_within(self.call, event);
    }

    fn index(&mut self, tally: &mut Tally) -> usize {
        let task @ Task { pid, tid } = self.poller.task;
        let thread = || Thread { pid, tid, name: task.name().unwrap_or_default() };
        *self.index.get_or_insert_with(|| tally.thread(self.program, thread()))
    }
}
