//! Reads the ledger in which one process keeps its allocations.

use std::fs;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use gprof_analysis::events::heap::LiveHeap;
use gprof_analysis::events::{Address, Event, StackId, Thread};
use gprof_analysis::measure::Measure;
use rustc_hash::FxHashMap;

use crate::code::files::{Files, GENERATED};
use crate::process::namespace;
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{
    self, FIRST_CHUNK_SITES, HeapLedger, HeapSite, MOST_HEAP_FRAMES,
};
use crate::tally::Tally;
use crate::unwind::tidied;

/// The measures that grow as a program runs.
const FLOWS: [Measure; 3] = [Measure::Allocations, Measure::Bytes, Measure::Temporary];

/// The heap of one process when it was largest.
#[derive(Clone, Default)]
pub struct Peak {
    pub bytes: u64,
    pub events: Vec<Event>,
    /// The most memory that the process has had, at whatever moment.
    pub resident_bytes: Option<u64>,
}

pub struct Ledger {
    pub reference: u64,
    /// Its id, and that of its namespace.
    pub process: (u32, u64),
    pub is_replaced: bool,
    /// In the ledger's order.
    sites: Vec<Site>,
    /// From a site's number to its caller's, and its frame.
    tree: FxHashMap<u32, (u32, Address)>,
    /// From its own indices to those of the tally, each with the name that it last had.
    threads: FxHashMap<u32, (usize, String)>,
    /// The last moment at which its size was noted, and that size.
    last_size: Option<(f64, u64)>,
    resident_peak: Option<u64>,
}

#[derive(Default)]
struct Site {
    /// Made when it is first needed, since most sites are only callers.
    stack: Option<StackId>,
    /// How much of each of the [`FLOWS`] is in the tally.
    tallied: [u64; FLOWS.len()],
}

impl Ledger {
    pub fn open(reference: u64, memory: &Memory) -> Option<Self> {
        let shared = memory.block::<HeapLedger>(reference)?;
        Some(Self {
            reference,
            process: (shared.pid.load(Relaxed), shared.pid_namespace.load(Relaxed)),
            is_replaced: false,
            sites: Vec::new(),
            tree: FxHashMap::default(),
            threads: FxHashMap::default(),
            last_size: None,
            resident_peak: None,
        })
    }

    /// An index into [`Files::list`].
    pub fn program(&self, memory: &Memory, files: &Files) -> usize {
        let shared = memory.block::<HeapLedger>(self.reference);
        shared.map_or(GENERATED, |it| files.program(it.program_module.load(Relaxed)))
    }

    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    /// `moment` is by the recording's clock, and `None` during a pause.
    pub fn note_size(&mut self, moment: Option<f64>, memory: &Memory, live: &mut LiveHeap) {
        let Some(shared) = memory.block::<HeapLedger>(self.reference) else { return };
        let (highest, now) = (shared.recent_peak.swap(0, Relaxed), shared.live.load(Relaxed));
        let now = if self.is_replaced { 0 } else { now };
        if let Some(moment) = moment {
            self.last_size.into_iter().for_each(|(then, size)| live.raise(then..moment, size));
            live.raise(moment..moment, highest.max(now));
        }
        self.last_size = moment.map(|moment| (moment, now));
    }

    pub fn note_resident_peak(&mut self) {
        self.resident_peak = self.resident_peak.max(self.ask_resident_peak());
    }

    /// Adds to `tally` what has been allocated since the last visit. `now` is by the command's clock.
    pub fn visit(&mut self, now: f64, memory: &Memory, files: &Files, tally: &mut Tally) {
        let Some(shared) = memory.block::<HeapLedger>(self.reference) else { return };
        for (place, site) in self.catch_up(shared, memory, files, tally).enumerate() {
            let sums = [&site.allocations, &site.bytes, &site.temporary].map(|it| it.load(Relaxed));
            let before = std::mem::replace(&mut self.sites[place].tallied, sums);
            if before == sums {
                continue;
            }
            let Some((thread, stack)) = self.key(place, site, shared, files, tally) else {
                continue;
            };
            for ((measure, sum), before) in FLOWS.into_iter().zip(sums).zip(before) {
                // It is less if a mapping has turned out to be an allocator's pool.
                let mut event = Event::new(thread, stack, measure, sum as f64 - before as f64);
                event.samples = (before == 0).into();
                if sum != before {
                    tally.add(event.at(now));
                }
            }
        }
    }

    /// Adds what is live to `tally`, and gives what was at the peak.
    pub fn read_live(&mut self, memory: &Memory, files: &Files, tally: &mut Tally) -> Peak {
        let Some(shared) = memory.block::<HeapLedger>(self.reference) else {
            return Peak::default();
        };
        let sites = self.catch_up(shared, memory, files, tally);
        let peak_number = shared.peak_number.load(Acquire);
        let at_exit = Some(shared.resident_peak.load(Relaxed)).filter(|&bytes| bytes > 0);
        let resident_bytes = at_exit.max(self.resident_peak);
        let mut peak =
            Peak { bytes: shared.peak.load(Relaxed), events: Vec::new(), resident_bytes };
        for (place, site) in sites.enumerate() {
            // In this order, since `live` changes only once its value at the peak is safe.
            let live = site.live.load(Acquire);
            let has_changed = site.peak_seen.load(Acquire) >= peak_number;
            let at_peak = if has_changed { site.at_peak.load(Relaxed) } else { live };
            // What a child inherited is counted in its parent.
            let leaked = if site.allocations.load(Relaxed) > 0 { live } else { 0 };
            if at_peak == 0 && leaked == 0 {
                continue;
            }
            let Some((thread, stack)) = self.key(place, site, shared, files, tally) else {
                continue;
            };
            let event = |measure, amount: u64| {
                (amount > 0).then(|| Event::new(thread, stack, measure, amount as f64))
            };
            peak.events.extend(event(Measure::Peak, at_peak));
            event(Measure::Leaked, leaked).into_iter().for_each(|event| tally.add(event));
        }
        peak
    }

    /// A process that is left running no longer reads from it.
    pub fn release(self, memory: &Memory) {
        let Some(shared) = memory.block::<HeapLedger>(self.reference) else { return };
        chunks(shared, memory).for_each(|(chunk, sites)| memory.release(chunk, size_of_val(sites)));
        memory.release(self.reference, size_of::<HeapLedger>());
    }

    /// Learns of new sites and of threads' new names, and gives all the sites.
    fn catch_up<'a>(
        &mut self,
        shared: &'a HeapLedger,
        memory: &'a Memory,
        files: &Files,
        tally: &mut Tally,
    ) -> impl Iterator<Item = &'a HeapSite> + use<'a> {
        let sites = chunks(shared, memory).flat_map(|(_, sites)| sites);
        let sites = sites.take(shared.site_count.load(Acquire) as usize);
        for site in sites.clone().skip(self.sites.len()) {
            let frame = match files.mapping(site.module.load(Relaxed)) {
                Some(mapping) => mapping.address(site.address.load(Relaxed).wrapping_sub(1)),
                None => Address { module: GENERATED, in_module: 0 },
            };
            let frame = files.return_sites.restored(frame);
            self.tree.insert(site.number.load(Relaxed), (site.caller.load(Relaxed), frame));
            self.sites.push(Site::default());
        }
        for (&index, (_, name)) in &mut self.threads {
            let thread = thread_of(index, shared);
            if thread.name != *name {
                name.clone_from(&thread.name);
                tally.thread(files.program(shared.program_module.load(Relaxed)), thread);
            }
        }
        sites.take(self.sites.len())
    }

    /// The thread and the stack that the site at `place` has in the tally.
    fn key(
        &mut self,
        place: usize,
        site: &HeapSite,
        shared: &HeapLedger,
        files: &Files,
        tally: &mut Tally,
    ) -> Option<(usize, StackId)> {
        let stack = self.sites[place].stack.or_else(|| {
            let first = self.tree.get(&site.number.load(Relaxed));
            let nodes = std::iter::successors(first, |(caller, _)| self.tree.get(caller));
            tally.stack(&tidied(nodes.take(MOST_HEAP_FRAMES).map(|&(_, frame)| frame).collect()))
        })?;
        self.sites[place].stack = Some(stack);
        let index = site.thread.load(Relaxed);
        let (thread, _) = self.threads.entry(index).or_insert_with(|| {
            let thread = thread_of(index, shared);
            let (program, name) =
                (files.program(shared.program_module.load(Relaxed)), thread.name.clone());
            (tally.thread_unless_known(program, thread), name)
        });
        Some((*thread, stack))
    }

    /// For a process that is killed, or still runs. One that exits tells it itself.
    fn ask_resident_peak(&self) -> Option<u64> {
        let (pid, namespace) = self.process;
        if self.is_replaced || namespace::ours()? != namespace {
            return None;
        }
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let value = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        value.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
    }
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

fn thread_of(index: u32, ledger: &HeapLedger) -> Thread {
    let pid = ledger.pid.load(Relaxed);
    match ledger.threads.get(index as usize) {
        Some(thread) => {
            let name = String::from_utf8_lossy(&layout::text(&thread.name)).into_owned();
            Thread { pid, tid: thread.tid.load(Relaxed), name }
        }
        None => Thread { pid, tid: Thread::LATER, name: String::new() },
    }
}
