//! Tells the recorder which calls to send through stubs, and reads what the stubs counted.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::counting::{CountedBy, Obstacle};
use gprof_analysis::events::Address;
use object::ReadCache;

use super::files::{Files, LEFT_OUT};
use super::layout::{
    Arc, ArcTable, ModuleRecord, PlannedCall, REFUSED_BY_SYSTEM, REFUSED_CHANGED_CODE,
    REFUSED_NO_ROOM, StubPlan,
};
use super::memory::{Memory, Segment, addresses_are_scarce};
use crate::machine_code::{self, Call, Calls, Onward};

const PAGE_BYTES: u64 = 4096;
/// Each takes one of the system's few thousand segments.
const MOST_PLANS: usize = 256;

struct Plan {
    calls: Calls,
    segment: Segment,
    /// In the tables that have ended.
    calls_taken: u64,
}

/// The plans of all files.
pub struct Stubs {
    /// What keeps every file from having one.
    obstacle: Option<Obstacle>,
    /// By index into [`Files::list`]. `None` for a file that counts no calls.
    plans: BTreeMap<usize, Option<Result<Plan, Obstacle>>>,
    planned: usize,
}

impl Stubs {
    pub fn new(is_wanted: bool) -> Self {
        let obstacle = match is_wanted {
            true => addresses_are_scarce().then_some(Obstacle::NoRoom),
            false => Some(Obstacle::TurnedOff),
        };
        Self { obstacle, plans: BTreeMap::new(), planned: 0 }
    }

    /// Reads the file's code, unless that is done. Gives the id of its plan's segment.
    pub fn plan(&mut self, file: usize, files: &Files) -> Option<i32> {
        let plan = self.plans.entry(file).or_insert_with(|| {
            let bytes = ReadCache::new(files.list[file].open()?);
            let is_full = self.planned == MOST_PLANS;
            machine_code::imports_hook(&bytes).then(|| {
                self.obstacle.or(is_full.then_some(Obstacle::NoRoom)).map_or(Ok(()), Err)?;
                Plan::new(Calls::find(&bytes)?).inspect(|_| self.planned += 1)
            })
        });
        Some(plan.as_ref()?.as_ref().ok()?.segment.id)
    }

    /// Answers a record that `files` has taken.
    pub fn offer(&mut self, record: &ModuleRecord, files: &Files) {
        let mapping = files.mapping(record.number.load(Relaxed));
        let file = mapping.map(|mapping| mapping.file).filter(|&file| file > LEFT_OUT);
        if let Some(id) = file.and_then(|file| self.plan(file, files)) {
            record.plan_id.store(id as u32, Relaxed);
            record.has_plan.store(1, Relaxed);
        }
    }

    /// The counters of call sites that follow the arcs of the table at `reference`.
    pub fn site_counters<'a>(
        &'a self,
        reference: u64,
        memory: &'a Memory,
        files: &Files,
    ) -> Sites<'a> {
        let find = || {
            let table = memory.block::<ArcTable>(reference)?;
            let file = files.mapping(table.stubbed_module.load(Relaxed))?.file;
            let calls = &self.plans.get(&file)?.as_ref()?.as_ref().ok()?.calls.sites;
            let arc_bytes = table.length.load(Relaxed).checked_mul(size_of::<Arc>() as u64)?;
            let counters =
                memory.tail::<ArcTable, _>(reference.checked_add(arc_bytes)?, calls.len() as u64);
            Some(Sites { file, calls, counters })
        };
        find().unwrap_or_default()
    }

    /// Notes the calls in a table of a module's stubs that has ended.
    pub fn credit(&mut self, file: usize, calls: u64) {
        if let Some(Some(Ok(plan))) = self.plans.get_mut(&file) {
            plan.calls_taken = plan.calls_taken.saturating_add(calls);
        }
    }

    /// By name, for each file that has a hook and may have been entered.
    pub fn paths(&self, files: &Files) -> Vec<(String, CountedBy)> {
        let path = |(&file, plan): (_, &Option<Result<Plan, Obstacle>>)| {
            let path =
                plan.as_ref()?.as_ref().map_or_else(|&why| Some(CountedBy::Hook(why)), Plan::path);
            Some((files.list.get::<usize>(file)?.name(), path?))
        };
        self.plans.iter().filter_map(path).collect()
    }
}

/// One thread's counters for the call sites of one file.
#[derive(Default)]
pub struct Sites<'a> {
    pub file: usize,
    calls: &'a [Call],
    pub counters: &'a [AtomicU64],
}

impl Sites<'_> {
    /// Caller, callee and calls, by the addresses that the hook would have given them.
    pub fn arcs(&self) -> impl Iterator<Item = (Address, Address, u64)> {
        let before = |end: u64| Address { module: self.file, in_module: end - 1 };
        let counts = self.calls.iter().zip(self.counters.iter().map(|calls| calls.load(Relaxed)));
        let made = counts.filter(|&(_, calls)| calls > 0);
        made.map(move |(call, calls)| (before(call.span.end), before(call.entry.end), calls))
    }
}

impl Plan {
    fn new(calls: Calls) -> Result<Self, Obstacle> {
        let all = || calls.sites.iter().chain(&calls.fentries).chain(&calls.mcounts);
        let start = all().map(|call| call.entry.start.min(call.span.start)).min().unwrap_or(0);
        let start = start / PAGE_BYTES * PAGE_BYTES;
        let end = all().map(|call| call.span.end).max().unwrap_or(0).next_multiple_of(PAGE_BYTES);
        let count = all().count();
        let segment = Segment::create(size_of::<StubPlan>() + count * size_of::<PlannedCall>());
        let segment = segment.map_err(|_| Obstacle::NoRoom)?;

        let head = head(&segment);
        head.code_start.store(start, Relaxed);
        head.code_bytes.store(end - start, Relaxed);
        head.file_offset.store(start.wrapping_sub(calls.file_shift), Relaxed);
        head.site_count.store(calls.sites.len() as u32, Relaxed);
        head.fentry_count.store(calls.fentries.len() as u32, Relaxed);
        head.mcount_count.store(calls.mcounts.len() as u32, Relaxed);
        let places = segment.slice::<PlannedCall>(size_of::<StubPlan>(), count);
        for (place, call) in places.expect("made to measure").iter().zip(all()) {
            place.start.store((call.span.start - start) as u32, Relaxed);
            place.end.store((call.span.end - start) as u32, Relaxed);
            place.callee.store((call.entry.start - start) as u32, Relaxed);
            match call.onward {
                Onward::To(address) => {
                    place.onward.store(address.wrapping_sub(start) as i32, Relaxed)
                }
                Onward::Return => place.returns_at_once.store(1, Relaxed),
            }
        }
        Ok(Self { calls, segment, calls_taken: 0 })
    }

    /// `None` if no process has answered.
    fn path(&self) -> Option<CountedBy> {
        let head = head(&self.segment);
        let Calls { sites, fentries, mcounts, .. } = &self.calls;
        if head.uses.load(Relaxed) > 0 {
            return Some(CountedBy::Stubs {
                sites: sites.len() as u64,
                functions: (fentries.len() + mcounts.len()) as u64,
                late_hooks: mcounts.len() as u64,
                calls: self.calls_taken,
            });
        }
        Some(CountedBy::Hook(match head.refusal.load(Relaxed) {
            REFUSED_BY_SYSTEM => Obstacle::NoExecutableMemory,
            REFUSED_CHANGED_CODE => Obstacle::ChangedCode,
            REFUSED_NO_ROOM => Obstacle::NoRoom,
            _ => return None,
        }))
    }
}

fn head(segment: &Segment) -> &StubPlan {
    &segment.slice(0, 1).expect("made to measure")[0]
}
