//! Run folders of format 1, which had CPU time alone and spelled out each stack.

use serde::Deserialize;

use crate::events::Event;
use crate::file::error::Fault;
use crate::measure::Measure;
use crate::symbols::symbolized::{SiteId, Symbolized};

/// The part of a `run.json` that later formats lack. The rest reads as they do.
#[derive(Deserialize)]
pub(super) struct Remainder {
    recording: Stacks,
}

#[derive(Deserialize)]
struct Stacks {
    stacks: Vec<Stack>,
}

#[derive(Deserialize)]
struct Stack {
    thread: usize,
    sites: Vec<SiteId>,
    samples: u64,
    seconds: f64,
}

impl Remainder {
    pub fn add_to(self, recording: &mut Symbolized) -> Result<(), Fault> {
        for Stack { thread, sites, samples, seconds } in self.recording.stacks {
            let stack = recording.stack_table.intern(&sites);
            let stack = stack.ok_or_else(|| Fault::CorruptRun("a stack has no site".into()))?;
            let event = Event::new(thread, stack, Measure::Cpu, seconds);
            recording.sums.add(Event { samples, ..event });
        }
        Ok(())
    }
}
