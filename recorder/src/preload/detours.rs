//! Tells the recorder which functions are to go by way of it, and how their first instructions move.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use gprof_analysis::events::heap::LinkedAllocator;

use crate::code::allocator_entries::{self, Entry};
use crate::code::detour::{Detour, Functions};
use crate::code::files::{Files, THUNKS};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{DETOUR_ALLOCATOR, DetourPlan, ModuleRecord, PlannedDetour};

/// The chosen functions of one file, each with its detour unless it cannot have one.
#[derive(Default)]
struct Plan {
    functions: Vec<(Entry, Option<Detour>)>,
    /// Where it is in the shared heap, once a process has loaded the file.
    reference: Option<u64>,
}

/// The plans of all files.
pub struct Detours {
    wants_allocators: bool,
    /// By index into [`Files::list`].
    plans: BTreeMap<usize, Plan>,
}

impl Detours {
    pub fn new(wants_allocators: bool) -> Self {
        Self { wants_allocators, plans: BTreeMap::new() }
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
            Some(Plan { functions: functions.collect(), reference: None })
        };
        self.plans.entry(file).or_insert_with(|| read().unwrap_or_default())
    }

    /// The link-time addresses of the file's jumps, in order. Reads its code, unless that is done.
    pub fn jumps(&mut self, file: usize, files: &Files) -> Vec<u64> {
        self.plan(file, files).detours().map(|(_, detour)| detour.address).collect()
    }

    /// Answers a record that `files` has taken.
    pub fn offer(&mut self, record: &ModuleRecord, files: &Files, memory: &Memory) {
        let mapping = files.mapping(record.number.load(Relaxed));
        let Some(file) = mapping.map(|it| it.file).filter(|&file| file > THUNKS) else { return };
        let plan = self.plan(file, files);
        plan.reference = plan.reference.or_else(|| plan.write(memory));
        record.detour_plan.store(plan.reference.unwrap_or(0), Relaxed);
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
    fn detours(&self) -> impl Iterator<Item = (&Entry, &Detour)> {
        self.functions.iter().filter_map(|(entry, detour)| Some((entry, detour.as_ref()?)))
    }

    /// Gives its reference, unless it is empty or there is no room.
    fn write(&self, memory: &Memory) -> Option<u64> {
        let count = Some(self.detours().count()).filter(|&count| count > 0)?;
        let reference =
            memory.allocate(size_of::<DetourPlan>() + count * size_of::<PlannedDetour>())?;
        memory.block::<DetourPlan>(reference)?.count.store(count as u32, Relaxed);
        let places = memory.tail::<DetourPlan, PlannedDetour>(reference, count as u64);
        for (place, (entry, detour)) in places.iter().zip(self.detours()) {
            place.address.store(detour.address, Relaxed);
            place.room.store(detour.replaced.len() as u32, Relaxed);
            place.purpose.store(DETOUR_ALLOCATOR, Relaxed);
            place.argument.store(entry.argument, Relaxed);
            place.distances.store(detour.distances, Relaxed);
            place.addresses.store(detour.addresses, Relaxed);
            copy(&detour.replaced, &place.replaced);
            copy(&detour.moved, &place.moved);
        }
        Some(reference)
    }
}

fn copy(bytes: &[u8], places: &[AtomicU8]) {
    places.iter().zip(bytes).for_each(|(place, &byte)| place.store(byte, Relaxed));
}
