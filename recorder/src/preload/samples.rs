//! Reads the recorder's samples as events.

use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::{Clock, Event, Sampling, Thread};
use gprof_analysis::measure::Measure;

use super::clock::Clocks;
use crate::code::files::Files;
use crate::code::machine::Machine;
use crate::process::monotonic;
use crate::shared_memory::layout::{self, SAMPLED_BY_TICK, SAMPLED_BY_TIMER, Sample};
use crate::tally::Tally;
use crate::tally::open_calls::OpenCall;
use crate::unwind::Unwinder;

/// A clock with less of the time in user code than this goes unmentioned.
const NOTABLE_SHARE: f64 = 0.1;

pub struct SampleReader {
    pub unwinder: Unwinder,
    clocks: Clocks,
    /// The time in user code that each clock has sampled.
    by_precise_clock: f64,
    by_tick: f64,
    /// The rate that some thread has slowed to.
    slow_rate: Option<u32>,
}

impl SampleReader {
    pub fn new(machine: Machine, clocks: Clocks) -> Self {
        Self {
            unwinder: Unwinder::new(machine),
            clocks,
            by_precise_clock: 0.0,
            by_tick: 0.0,
            slow_rate: None,
        }
    }

    /// Adds what `sample` stands for to `tally`. The run began `now` seconds ago.
    pub fn read(&mut self, sample: &Sample, now: f64, files: &Files, tally: &mut Tally) {
        let program = files.program(sample.modules[0].load(Relaxed));
        // The program can write anything here, and no thread has run for longer than the run.
        let [user, kernel, overhead] =
            [&sample.user_nanoseconds, &sample.kernel_nanoseconds, &sample.recorder_nanoseconds]
                .map(|nanoseconds| (nanoseconds.load(Relaxed) as f64 / 1e9).min(now + 1.0));
        let clock = sample.clock.load(Relaxed);
        let is_precise = clock != SAMPLED_BY_TICK;
        *(if is_precise { &mut self.by_precise_clock } else { &mut self.by_tick }) += user;
        tally.add_overhead(program, overhead);
        let frames = self.unwinder.frames(sample, files);
        let Some(stack) = frames.and_then(|frames| tally.stack(&frames)) else {
            return tally.add_overhead(program, user + kernel);
        };

        let is_slowed = is_precise && sample.is_slowed.load(Relaxed) != 0;
        let slow_rate = self.clocks.slow_rate.filter(|_| is_slowed);
        self.slow_rate = self.slow_rate.or(slow_rate);
        let thread = tally.thread(program, thread_of(sample));
        // All the ticks of a long system call come as one signal, and each saw this stack.
        let step = match clock {
            SAMPLED_BY_TIMER => 1.0 / f64::from(slow_rate.unwrap_or(self.clocks.rate)),
            _ => self.clocks.tick.as_secs_f64(),
        };
        let samples = ((kernel / step).round() as u64).max(1);
        let moment = now - age(sample).filter(|age| (0.0..now).contains(age)).unwrap_or(0.0);
        let (log, start) = (sample.call_log.load(Relaxed), sample.call_start.load(Relaxed));
        let call = (start != 0).then_some(OpenCall { log, start });
        for (measure, seconds) in [(Measure::Cpu, user + kernel), (Measure::Kernel, kernel)] {
            let mut event = Event::new(thread, stack, measure, seconds).at(moment);
            event.samples = samples;
            if seconds > 0.0 {
                tally.add_within(call, event);
            }
        }
    }

    /// Fills in the clock that sampled user code, and its rate.
    pub fn describe(&self, sampling: &mut Sampling) {
        let clock = match self.by_tick / (self.by_tick + self.by_precise_clock) {
            share if share >= 1.0 - NOTABLE_SHARE => Clock::Tick,
            share if share >= NOTABLE_SHARE => Clock::Mixed,
            _ => self.clocks.best(),
        };
        // Where fewer samples are asked for, the recorder takes every so many ticks.
        let ticks = 1.0 / self.clocks.tick.as_secs_f64();
        let by_tick =
            (ticks / (ticks / f64::from(self.clocks.rate)).floor().max(1.0)).round() as u32;
        sampling.rate = if clock == Clock::Tick { by_tick } else { self.clocks.rate };
        sampling.slow_rate = self.slow_rate.filter(|_| clock != Clock::Tick);
        sampling.clock = Some(clock);
    }
}

fn thread_of(sample: &Sample) -> Thread {
    let name = String::from_utf8_lossy(&layout::text(&sample.thread_name)).into_owned();
    Thread { pid: sample.pid.load(Relaxed), tid: sample.tid.load(Relaxed), name }
}

/// How many seconds ago it was taken, unless the program's clock is ahead of ours.
fn age(sample: &Sample) -> Option<f64> {
    Some(monotonic::nanoseconds().checked_sub(sample.moment.load(Relaxed))? as f64 / 1e9)
}
