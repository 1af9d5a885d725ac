//! Finds the polls that held their thread for long, and where.
//!
//! A poll's length is exact, but the thread may only have lost its core. Its samples and waits tell.

use std::collections::VecDeque;
use std::ops::Range;

use gprof_analysis::events::off_cpu::LONG_POLL_SECONDS;
use gprof_analysis::events::{Address, Event, StackId};
use gprof_analysis::measure::Measure;
use rustc_hash::FxHashMap;

use crate::tally::Tally;

/// By this long after a poll, its thread has been looked at again.
const SETTLING_SECONDS: f64 = 0.05;
/// A poll that is longer still is judged by its end.
const KEPT_SECONDS: f64 = 2.0;

#[derive(Default)]
pub struct LongPolls {
    /// Each with its thread.
    suspects: Vec<(usize, Range<f64>)>,
    /// By thread, about in the order of time.
    recent: FxHashMap<usize, VecDeque<Event>>,
}

impl LongPolls {
    pub fn note(&mut self, thread: usize, poll: Range<f64>) {
        if poll.end - poll.start >= LONG_POLL_SECONDS {
            self.suspects.push((thread, poll));
        }
    }

    /// Bills the suspects that have settled by `now`, or else `all`.
    pub fn judge(&mut self, now: f64, all: bool, tally: &mut Tally) {
        for event in tally.recent.iter_mut().flat_map(|events| events.drain(..)) {
            self.recent.entry(event.key.thread).or_default().push_back(event);
        }
        let is_settled =
            |(_, poll): &mut (usize, Range<f64>)| all || poll.end + SETTLING_SECONDS < now;
        for (thread, poll) in self.suspects.extract_if(.., is_settled) {
            let seen = poll.start.max(poll.end - KEPT_SECONDS)..poll.end;
            let events = self.recent.get(&thread).into_iter().flatten();
            let events = Vec::from_iter(events.filter(|event| span(event).end > seen.start));
            let (held, stacks) = held(&seen, &events);
            let seconds = held / (seen.end - seen.start) * (poll.end - poll.start);
            if let Some(stack) = typical(stacks, tally).filter(|_| seconds >= LONG_POLL_SECONDS) {
                let event = Event::new(thread, stack, Measure::LongPoll, seconds).at(poll.end);
                tally.add(Event { longest: seconds, ..event });
            }
        }
        self.recent.retain(|_, events| {
            let is_old =
                |event: &mut Event| span(event).end < now - KEPT_SECONDS - SETTLING_SECONDS;
            while events.pop_front_if(is_old).is_some() {}
            !events.is_empty()
        });
    }
}

fn span(event: &Event) -> Range<f64> {
    let end = event.moment.unwrap_or(0.0);
    end - event.amount..end
}

/// For how long a thread was running or blocked in `poll`, and with which stacks.
fn held(poll: &Range<f64>, events: &[&Event]) -> (f64, Vec<(StackId, f64)>) {
    let of = |measure| events.iter().filter(move |event| event.key.measure == measure);
    let is_inside = |event: &&&Event| event.samples > 0 && span(event).end <= poll.end;
    let running = of(Measure::Cpu).filter(is_inside).map(|event| (event.key.stack, event.amount));
    // A wait's ends are guessed, so only one that was seen during the poll is a part of it.
    let blocked_at =
        Vec::from_iter(of(Measure::Wait).filter(is_inside).map(|event| event.key.stack));
    let blocked =
        of(Measure::Wait).filter(|event| blocked_at.contains(&event.key.stack)).map(|event| {
            let Range { start, end } = span(event);
            (event.key.stack, (end.min(poll.end) - start.max(poll.start)).max(0.0))
        });
    let stacks = Vec::from_iter(running.chain(blocked));
    let sampled: f64 = stacks.iter().map(|&(_, seconds)| seconds).sum();

    // Run-queue time is known only from one look to the next, so this is the most that was lost.
    let looks = of(Measure::Ready).position(|event| span(event).end >= poll.end);
    let lost: f64 =
        of(Measure::Ready).take(looks.map_or(usize::MAX, |it| it + 1)).map(|it| it.amount).sum();
    let length = poll.end - poll.start;
    let held =
        if blocked_at.is_empty() { sampled.min(length - lost) } else { sampled.max(length - lost) };
    (held.min(length), stacks)
}

/// The stack that is left when each frame, from the outermost, gives way to its busiest callee.
fn typical(stacks: Vec<(StackId, f64)>, tally: &Tally) -> Option<StackId> {
    let spelled = |(stack, seconds)| (stack, Vec::from_iter(tally.stacks.frames(stack)), seconds);
    let mut stacks: Vec<(StackId, Vec<Address>, f64)> = stacks.into_iter().map(spelled).collect();
    while stacks.iter().any(|it| it.0 != stacks[0].0) {
        let mut by_frame = FxHashMap::<Option<Address>, f64>::default();
        stacks.iter().for_each(|it| *by_frame.entry(it.1.last().copied()).or_default() += it.2);
        let (busiest, _) = by_frame.into_iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
        stacks.retain_mut(|it| it.1.pop() == busiest);
    }
    Some(stacks.first()?.0)
}
