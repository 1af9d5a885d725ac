//! What a runtime saw, by address.

use serde::{Deserialize, Serialize};

use crate::events::{self, Event};
pub use crate::events::{Address, CountedArc, Module, Thread, TotalTimes};
use crate::gmon::{Gmon, Sum};
use crate::measure::{Measure, Unit};
use crate::symbols::Binary;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub modules: Vec<Module>,
    pub threads: Vec<Thread>,
    pub arcs: Vec<CountedArc>,
    pub stacks: Vec<SampledStack>,
    pub sampling: Sampling,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SampledStack {
    pub thread: usize,
    pub frames: Vec<Address>,
    pub samples: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub rate: u32,
    pub unit: String,
    pub total_times: TotalTimes,
    pub recorder_seconds: f64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self::of(&events::Sampling::default())
    }
}

impl Sampling {
    pub const SECONDS: &str = Unit::SECONDS;

    pub(super) fn of(new: &events::Sampling) -> Self {
        let events::Sampling { rate, total_times, recorder_seconds, .. } = *new;
        Self { rate, unit: new.unit.to_string(), total_times, recorder_seconds }
    }

    #[allow(clippy::needless_update, reason = "today's can grow")]
    pub(super) fn upgraded(&self) -> events::Sampling {
        let Self { rate, total_times, recorder_seconds, .. } = *self;
        let unit = Unit::of_clock(&self.unit);
        events::Sampling { rate, unit, total_times, recorder_seconds, ..Default::default() }
    }
}

impl Recording {
    fn of(new: events::Recording) -> Self {
        let stacks = new.sums.of(Measure::Cpu).map(|(key, sum)| SampledStack {
            thread: key.thread,
            frames: new.stacks.frames(key.stack).collect(),
            samples: sum.samples,
            seconds: sum.amount,
        });
        let (stacks, sampling) = (stacks.collect(), Sampling::of(&new.sampling));
        Self { modules: new.modules, threads: new.threads, arcs: new.arcs, stacks, sampling }
    }

    pub(super) fn upgraded(&self) -> events::Recording {
        let mut new = events::Recording {
            modules: self.modules.clone(),
            threads: self.threads.clone(),
            arcs: self.arcs.clone(),
            sampling: self.sampling.upgraded(),
            ..Default::default()
        };
        for &SampledStack { thread, ref frames, samples, seconds } in &self.stacks {
            if let Some(stack) = new.stacks.intern(frames) {
                new.sums.add(Event { samples, ..Event::new(thread, stack, Measure::Cpu, seconds) });
            }
        }
        new
    }
}

impl Gmon {
    #[deprecated = "use `Sum::events`"]
    pub fn to_recording(&self, program: &Binary) -> Recording {
        Recording::of(self.events(program))
    }
}

impl Sum<'_> {
    #[deprecated = "use `Sum::events`"]
    pub fn recording(&self) -> Recording {
        Recording::of(self.events())
    }
}
