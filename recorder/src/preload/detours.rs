//! Tells the recorder which functions are to go by way of it, and how their first instructions move.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use gprof_analysis::events::heap::LinkedAllocator;
use gprof_analysis::events::latency::TimedCalls;

use super::latency::Choice;
use super::ticks::Ticks;
use crate::code::allocator_entries::{self, Entry};
use crate::code::detour::{Detour, Functions};
use crate::code::executor_entries;
use crate::code::files::{CodeFile, Files, THUNKS};
use crate::code::hook_calls::imports_hook;
use crate::options::Options;
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{
    DETOUR_ALLOCATOR, DETOUR_EXECUTOR, DETOUR_TIMED, DetourPlan, ModuleRecord, PlannedDetour,
};
use crate::tally::totals::Totals;

/// The chosen functions of one file.
#[derive(Default)]
struct Plan {
    /// An allocator's, each with its detour unless it cannot have one.
    functions: Vec<(Entry, Option<Detour>)>,
    /// An async executor's, each with its `executor_entry`.
    executor: Vec<(u64, Detour)>,
    /// Each with the number of its function.
    timed: Vec<(u64, Detour)>,
    /// Where it is in the shared heap, once a process has loaded the file.
    reference: Option<u64>,
}

/// The plans of all files.
pub struct Detours {
    wants_allocators: bool,
    wants_executors: bool,
    choice: Choice,
    /// By index into [`Files::list`].
    plans: BTreeMap<usize, Plan>,
    /// What stamps the events of executors, once a process has loaded one.
    pub ticks: Option<Ticks>,
}

impl Detours {
    pub fn new(options: &Options) -> Self {
        Self {
            wants_allocators: options.heap,
            wants_executors: options.waits,
            choice: Choice::new(options.latency.clone()),
            plans: BTreeMap::new(),
            ticks: None,
        }
    }

    fn plan(&mut self, file: usize, files: &Files) -> &mut Plan {
        let read = || {
            let bytes = self.wants_allocators.then(|| files.list[file].map())??;
            let elf = object::File::parse(&*bytes).ok()?;
            let entries = Some(allocator_entries::find(&elf)).filter(|it| !it.is_empty())?;
            let code = Functions::of(&elf, &bytes);
            let functions = entries.into_iter().map(|entry| {
                let detour = code.detour(&entry.span);
                (entry, detour)
            });
            Some(Plan { functions: functions.collect(), ..Plan::default() })
        };
        self.plans.entry(file).or_insert_with(|| {
            let mut plan: Plan = read().unwrap_or_default();
            plan.executor.extend(
                self.wants_executors
                    .then(|| of_executor(&files.list[file]))
                    .flatten()
                    .into_iter()
                    .flatten(),
            );
            Plan { timed: self.choice.detours(file, &files.list[file], &plan.jumps()), ..plan }
        })
    }

    /// The link-time addresses of the file's jumps, in order. Reads its code, unless that is done.
    pub fn jumps(&mut self, file: usize, files: &Files) -> Vec<u64> {
        self.plan(file, files).jumps()
    }

    /// Answers a record that `files` has taken.
    pub fn offer(&mut self, record: &ModuleRecord, files: &Files, memory: &Memory) {
        let mapping = files.mapping(record.number.load(Relaxed));
        let Some(file) = mapping.map(|it| it.file).filter(|&file| file > THUNKS) else { return };
        let plan = self.plan(file, files);
        plan.reference = plan.reference.or_else(|| plan.write(memory));
        record.detour_plan.store(plan.reference.unwrap_or(0), Relaxed);
        if !plan.executor.is_empty() {
            self.ticks.get_or_insert_with(|| Ticks::start(memory.control()));
        }
    }

    /// Whether some process has let the recorder follow an executor.
    pub fn follows_executor(&self, memory: &Memory) -> bool {
        let plans = self.plans.values().filter(|plan| !plan.executor.is_empty());
        let mut answers = plans.filter_map(|plan| memory.block::<DetourPlan>(plan.reference?));
        answers.any(|it| it.uses.load(Relaxed) > 0)
    }

    /// What the timed functions have in `totals`, with moments from `start` on.
    pub fn timed_calls(&self, totals: &Totals, start: f64, memory: &Memory) -> TimedCalls {
        self.choice.describe(totals, start, |file| {
            let answers = self.plans[&file].reference.and_then(|it| memory.block::<DetourPlan>(it));
            answers.is_some_and(|it| it.uses.load(Relaxed) == 0 || it.refusals.load(Relaxed) > 0)
        })
    }

    /// The files that hold an allocator, and how much of each the recorder has seen.
    pub fn allocators(&self, files: &Files, memory: &Memory) -> Vec<LinkedAllocator> {
        let plans = self.plans.iter().filter(|(_, plan)| !plan.functions.is_empty());
        let describe = |(&file, plan): (&usize, &Plan)| {
            let answers = plan.reference.and_then(|it| memory.block::<DetourPlan>(it));
            let immovable = plan.functions.iter().filter(|(_, detour)| detour.is_none());
            LinkedAllocator {
                module: files.list[file].name(),
                is_global: plan.functions.iter().any(|(entry, _)| entry.is_rusts),
                was_reached: answers.is_some_and(|it| it.uses.load(Relaxed) > 0),
                was_refused: answers.is_some_and(|it| it.refusals.load(Relaxed) > 0),
                immovable: immovable.map(|(entry, _)| entry.symbol.clone()).collect(),
            }
        };
        plans.map(describe).collect()
    }
}

impl Plan {
    /// In the order of their addresses, each after its purpose and its argument.
    fn detours(&self) -> Vec<(u32, u64, &Detour)> {
        let of_allocators = (self.functions.iter()).filter_map(|(entry, detour)| {
            Some((DETOUR_ALLOCATOR, entry.argument, detour.as_ref()?))
        });
        let timed = self.timed.iter().map(|(number, detour)| (DETOUR_TIMED, *number, detour));
        let of_executor = self.executor.iter().map(|(entry, it)| (DETOUR_EXECUTOR, *entry, it));
        let mut all = Vec::from_iter(of_allocators.chain(of_executor).chain(timed));
        all.sort_by_key(|(.., detour)| detour.address);
        all
    }

    fn jumps(&self) -> Vec<u64> {
        self.detours().iter().map(|(.., detour)| detour.address).collect()
    }

    /// Gives its reference, unless it is empty or there is no room.
    fn write(&self, memory: &Memory) -> Option<u64> {
        let count = Some(self.detours().len()).filter(|&count| count > 0)?;
        let reference =
            memory.allocate(size_of::<DetourPlan>() + count * size_of::<PlannedDetour>())?;
        memory.block::<DetourPlan>(reference)?.count.store(count as u32, Relaxed);
        let places = memory.tail::<DetourPlan, PlannedDetour>(reference, count as u64);
        for (place, (purpose, argument, detour)) in places.iter().zip(self.detours()) {
            place.address.store(detour.address, Relaxed);
            place.room.store(detour.replaced.len() as u32, Relaxed);
            place.purpose.store(purpose, Relaxed);
            place.argument.store(argument, Relaxed);
            place.distances.store(detour.distances, Relaxed);
            place.addresses.store(detour.addresses, Relaxed);
            copy(&detour.replaced, &place.replaced);
            copy(&detour.moved, &place.moved);
        }
        Some(reference)
    }
}

/// All or none. Only our builds are certain to have frame pointers, and they have the hook too.
fn of_executor(file: &CodeFile) -> Option<Vec<(u64, Detour)>> {
    let bytes = (!file.is_systems()).then(|| file.map())??;
    let elf = object::File::parse(&*bytes).ok().filter(|_| imports_hook(&*bytes))?;
    let entries = executor_entries::find(&elf)?;
    let code = Functions::of(&elf, &bytes);
    entries.iter().map(|entry| Some((entry.argument, code.detour(&entry.span)?))).collect()
}

fn copy(bytes: &[u8], places: &[AtomicU8]) {
    places.iter().zip(bytes).for_each(|(place, &byte)| place.store(byte, Relaxed));
}
