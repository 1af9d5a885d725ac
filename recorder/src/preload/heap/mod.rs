//! Follows the heaps of all processes under `--heap`.

mod ledger;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::heap::LiveHeap;
use gprof_analysis::events::{Event, Recording};
use gprof_analysis::measure::Measure;

use crate::code::files::{CodeFile, Files};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::HeapLedger;
use crate::tally::Tally;
use ledger::{Ledger, Peak};

/// A visit to a ledger's sites costs time and leaves a trace in each sum. So it comes no more often
/// than this many times in as long as the run has lasted, and waits this long for each site.
const MOST_VISITS: f64 = 256.0;
const SECONDS_FOR_A_SITE: f64 = 4e-6;
/// A visit is left out if the next one, even this late, would fall in the same slice.
const LATENESS_SECONDS: f64 = 0.02;

/// What the ledgers of one executable's processes tell besides their sums.
#[derive(Clone, Default)]
struct Program {
    /// The highest. Processes have a heap each, and their peaks need not fall together.
    peak: Peak,
    live: LiveHeap,
    /// The file whose `malloc` stands behind the recorder's.
    allocator: usize,
}

#[derive(Default)]
pub struct Ledgers {
    /// Those that may still be written to.
    open: Vec<Ledger>,
    heaps: Heaps,
    next_visit: f64,
}

/// What is known of each program's, by its index into [`Files::list`].
#[derive(Clone, Default)]
pub struct Heaps(BTreeMap<usize, Program>);

impl Ledgers {
    pub fn take_new(&mut self, memory: &Memory) {
        let new_ledgers = &memory.control().new_ledgers;
        for reference in memory.take_list(new_ledgers, |ledger: &HeapLedger| &ledger.next) {
            let Some(new) = Ledger::open(reference, memory) else { continue };
            // That process has run another program since.
            self.open.iter_mut().for_each(|old| old.is_replaced |= old.process == new.process);
            self.open.push(new);
        }
    }

    /// Notes the size of each heap, and adds what has been allocated to `tally`, if that is due or
    /// `is_urgent`. `now` is by the command's clock.
    pub fn follow(
        &mut self,
        now: f64,
        is_urgent: bool,
        memory: &Memory,
        files: &Files,
        tally: &mut Tally,
    ) {
        let is_due = is_urgent || now >= self.next_visit;
        if is_due {
            let sites: usize = self.open.iter().map(Ledger::site_count).sum();
            self.next_visit = now + (now / MOST_VISITS).max(sites as f64 * SECONDS_FOR_A_SITE);
            self.open.iter_mut().for_each(Ledger::note_resident_peak);
        }
        let can_wait = self.next_visit + LATENESS_SECONDS < tally.timeline.slice_end(now);
        for ledger in &mut self.open {
            let program = self.heaps.0.entry(ledger.program(memory, files)).or_default();
            ledger.note_size(tally.timeline.recorded_moment(now), memory, &mut program.live);
            if is_urgent || (is_due && !can_wait) {
                ledger.visit(now, memory, files, tally);
            }
        }
    }

    /// Adds the rest of the ledgers that are final to `tally`, and gives their memory back.
    /// `has_ended` gets a process's id and that of its namespace.
    pub fn harvest(
        &mut self,
        now: f64,
        mut has_ended: impl FnMut(u32, u64) -> bool,
        memory: &Memory,
        files: &Files,
        tally: &mut Tally,
    ) {
        for mut ledger in self.open.extract_if(.., |it| has_ended(it.process.0, it.process.1)) {
            let program = self.heaps.0.entry(ledger.program(memory, files)).or_default();
            ledger.note_size(tally.timeline.recorded_moment(now), memory, &mut program.live);
            ledger.note_resident_peak();
            ledger.visit(now, memory, files, tally);
            self.heaps.settle(&mut ledger, memory, files, tally);
            ledger.release(memory);
        }
    }

    /// Adds to `tally` what is live in the open ledgers, and the highest peak of the programs that
    /// it wants. Gives those.
    pub fn read(&mut self, memory: &Memory, files: &Files, tally: &mut Tally) -> Heaps {
        let mut heaps = self.heaps.clone();
        self.open.iter_mut().for_each(|ledger| heaps.settle(ledger, memory, files, tally));
        heaps.0.retain(|&program, _| tally.totals.is_wanted(program));
        let events: &[Event] = heaps.highest().map_or(&[], |peak| &peak.events);
        events.iter().for_each(|&event| tally.add(event));
        heaps
    }
}

impl Heaps {
    fn settle(&mut self, ledger: &mut Ledger, memory: &Memory, files: &Files, tally: &mut Tally) {
        let Some(shared) = memory.block::<HeapLedger>(ledger.reference) else { return };
        let peak = ledger.read_live(memory, files, tally);
        let program = self.0.entry(ledger.program(memory, files)).or_default();
        program.allocator = files.program(shared.allocator_module.load(Relaxed));
        if peak.bytes > program.peak.bytes {
            program.peak = peak;
        }
    }

    fn highest(&self) -> Option<&Peak> {
        self.0.values().map(|it| &it.peak).max_by_key(|peak| peak.bytes)
    }

    /// The largest of the heaps at each moment, from `start` on.
    pub fn live_heap(&self, start: f64) -> Option<LiveHeap> {
        let peak = self.highest()?;
        let mut all = LiveHeap::default();
        for (seconds, bytes) in self.0.values().flat_map(|program| program.live.steps()) {
            // An allocator's pool may have been in it for a moment.
            all.raise(seconds.start - start..seconds.end - start, bytes.min(peak.bytes));
        }
        all.resident_peak = peak.resident_bytes;
        Some(all)
    }

    /// Lists the measures, and the allocators' files, whose symbols tell what went past us.
    pub fn describe(&self, recording: &mut Recording, files: &[CodeFile]) {
        recording.more_measures.extend(Measure::HEAP);
        for program in self.0.values() {
            let allocator = files[program.allocator].module();
            if !recording.modules.contains(&allocator) {
                recording.modules.push(allocator);
            }
        }
    }
}
