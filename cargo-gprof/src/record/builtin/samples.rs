//! Reads the recorder's samples as events.

use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::{Event, Thread};
use gprof_analysis::measure::Measure;

use super::files::Files;
use super::layout::{self, Sample};
use super::machine::Machine;
use super::tally::Tally;
use super::unwind::Unwinder;

pub struct SampleReader {
    unwinder: Unwinder,
}

impl SampleReader {
    pub fn new(machine: Machine) -> Self {
        Self { unwinder: Unwinder::new(machine) }
    }

    /// Adds what `sample` stands for to `tally`.
    pub fn read(&mut self, sample: &Sample, moment: f64, files: &Files, tally: &mut Tally) {
        let program = files.program(sample.modules[0].load(Relaxed));
        let [seconds, sampling_seconds] = [&sample.nanoseconds, &sample.recorder_nanoseconds]
            .map(|nanoseconds| nanoseconds.load(Relaxed) as f64 / 1e9);
        tally.add_overhead(program, sampling_seconds);
        let frames = self.unwinder.frames(sample, files);
        let Some(stack) = frames.and_then(|frames| tally.stack(&frames)) else {
            return tally.add_overhead(program, seconds);
        };
        let thread = tally.thread(program, thread_of(sample));
        tally.add(Event::new(thread, stack, Measure::Cpu, seconds).at(moment));
    }
}

fn thread_of(sample: &Sample) -> Thread {
    let name = String::from_utf8_lossy(&layout::text(&sample.thread_name)).into_owned();
    Thread { pid: sample.pid.load(Relaxed), tid: sample.tid.load(Relaxed), name }
}
