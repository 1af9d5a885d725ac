//! Reads the ledgers in which processes keep their allocations under `--heap`.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use gprof_analysis::events::{Address, Event, Recording, StackId, Thread};
use gprof_analysis::measure::Measure;
use rustc_hash::FxHashMap;

use crate::code::files::{CodeFile, Files, GENERATED};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{
    self, FIRST_CHUNK_SITES, HeapLedger, HeapSite, MOST_HEAP_FRAMES,
};
use crate::tally::Tally;
use crate::unwind::tidied;

/// The heap of one process when it was largest.
#[derive(Clone, Default)]
struct Peak {
    bytes: u64,
    events: Vec<Event>,
}

/// What the ledgers of one executable's processes tell besides their sums.
#[derive(Clone, Default)]
struct Program {
    /// The highest. Processes have a heap each, and their peaks need not fall together.
    peak: Peak,
    /// The file whose `malloc` stands behind the recorder's.
    allocator: usize,
}

#[derive(Clone, Default)]
pub struct Heaps {
    /// References of the ledgers that may still be written to.
    ledgers: Vec<u64>,
    programs: BTreeMap<usize, Program>,
}

impl Heaps {
    /// Lets go of the ledgers that are final, for [`Self::read`] and [`release`].
    pub fn take_final(
        &mut self,
        memory: &Memory,
        mut is_final: impl FnMut(u32, u64) -> bool,
    ) -> Vec<u64> {
        let new_ledgers = &memory.control().new_ledgers;
        self.ledgers.extend(memory.take_list(new_ledgers, |ledger: &HeapLedger| &ledger.next));
        let mut is_final =
            |it: &HeapLedger| is_final(it.pid.load(Relaxed), it.pid_namespace.load(Relaxed));
        self.ledgers.extract_if(.., |&mut it| memory.block(it).is_some_and(&mut is_final)).collect()
    }

    /// Adds a ledger as it is now to `tally`, but for its peak.
    pub fn read(&mut self, reference: u64, memory: &Memory, files: &Files, tally: &mut Tally) {
        let Some(ledger) = memory.block::<HeapLedger>(reference) else { return };
        let program = files.program(ledger.program_module.load(Relaxed));
        let sites = chunks(ledger, memory).flat_map(|(_, sites)| sites);
        let sites = sites.take(ledger.site_count.load(Acquire) as usize);
        let tree = sites.clone().map(|site| (site.number.load(Relaxed), site)).collect();
        let mut peak = Peak { bytes: ledger.peak.load(Acquire), events: Vec::new() };
        for site in sites {
            // In this order, since `live` changes only once its value at the peak is safe.
            let live = site.live.load(Acquire);
            let has_changed = site.peak_seen.load(Acquire) >= peak.bytes;
            let at_peak = if has_changed { site.at_peak.load(Relaxed) } else { live };
            let allocations = site.allocations.load(Relaxed);
            if allocations == 0 && at_peak == 0 {
                continue;
            }
            let Some(stack) = stack_of(site, &tree, files, tally) else { continue };
            let thread = tally.thread_unless_known(program, thread_of(site, ledger));
            let event = |(measure, amount): (Measure, u64)| {
                (amount > 0).then(|| Event::new(thread, stack, measure, amount as f64))
            };
            peak.events.extend(event((Measure::Peak, at_peak)));
            let sums = [
                (Measure::Allocations, allocations),
                (Measure::Bytes, site.bytes.load(Relaxed)),
                // What a child inherited is counted in its parent.
                (Measure::Leaked, if allocations > 0 { live } else { 0 }),
            ];
            sums.into_iter().filter_map(event).for_each(|event| tally.add(event));
        }
        let known = self.programs.entry(program).or_default();
        known.allocator = files.program(ledger.allocator_module.load(Relaxed));
        if peak.bytes > known.peak.bytes {
            known.peak = peak;
        }
    }

    /// Adds to `tally` the ledgers that are still open, and the highest peak of the programs that
    /// it wants. The others are forgotten.
    pub fn finished(mut self, memory: &Memory, files: &Files, tally: &mut Tally) -> Self {
        for ledger in std::mem::take(&mut self.ledgers) {
            self.read(ledger, memory, files, tally);
        }
        self.programs.retain(|&program, _| tally.totals.is_wanted(program));
        let highest = self.programs.values().map(|it| &it.peak).max_by_key(|peak| peak.bytes);
        highest.iter().flat_map(|peak| &peak.events).for_each(|&event| tally.add(event));
        self
    }

    /// Lists the measures, and the allocators' files, whose symbols tell what went past us.
    pub fn describe(&self, recording: &mut Recording, files: &[CodeFile]) {
        recording.more_measures.extend(Measure::HEAP);
        for program in self.programs.values() {
            let allocator = files[program.allocator].module();
            if !recording.modules.contains(&allocator) {
                recording.modules.push(allocator);
            }
        }
    }
}

/// Gives the memory of a ledger back. A process that is left running no longer reads from it.
pub fn release(reference: u64, memory: &Memory) {
    let Some(ledger) = memory.block::<HeapLedger>(reference) else { return };
    chunks(ledger, memory).for_each(|(chunk, sites)| memory.release(chunk, size_of_val(sites)));
    memory.release(reference, size_of::<HeapLedger>());
}

fn chunks<'a>(
    ledger: &'a HeapLedger,
    memory: &'a Memory,
) -> impl Iterator<Item = (u64, &'a [HeapSite])> + Clone {
    ledger.chunks.iter().enumerate().map(|(index, chunk)| {
        let chunk = chunk.load(Relaxed);
        (chunk, memory.tail::<(), _>(chunk, (FIRST_CHUNK_SITES as u64) << index))
    })
}

fn stack_of(
    site: &HeapSite,
    tree: &FxHashMap<u32, &HeapSite>,
    files: &Files,
    tally: &mut Tally,
) -> Option<StackId> {
    let sites = std::iter::successors(Some(site), |it| tree.get(&it.caller.load(Relaxed)).copied());
    let place = |site: &HeapSite| match files.mapping(site.module.load(Relaxed)) {
        Some(mapping) => mapping.address(site.address.load(Relaxed).wrapping_sub(1)),
        None => Address { module: GENERATED, in_module: 0 },
    };
    let frames = sites.take(MOST_HEAP_FRAMES).map(place);
    tally.stack(&tidied(frames.collect()))
}

fn thread_of(site: &HeapSite, ledger: &HeapLedger) -> Thread {
    let pid = ledger.pid.load(Relaxed);
    match ledger.threads.get(site.thread.load(Relaxed) as usize) {
        Some(thread) => {
            let name = String::from_utf8_lossy(&layout::text(&thread.name)).into_owned();
            Thread { pid, tid: thread.tid.load(Relaxed), name }
        }
        None => Thread { pid, tid: Thread::LATER, name: String::new() },
    }
}
