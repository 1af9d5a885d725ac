//! Tells the recorder which calls it may send through stubs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::counting::{CountedBy, Obstacle};

use super::detours::Detours;
use crate::code::files::{Files, LEFT_OUT};
use crate::code::hook_calls::{self, HookCalls, Onward};
use crate::shared_memory::layout::{
    ArcTable, MOST_PLANNED_MEBIBYTES, ModuleRecord, PlannedFunction, REFUSED_BY_SYSTEM,
    REFUSED_CHANGED_CODE, REFUSED_NO_ROOM, StubPlan,
};
use crate::shared_memory::{Segment, addresses_are_scarce};

const PAGE_BYTES: u64 = 4096;
/// Each takes one of the system's few thousand segments.
const MOST_PLANS: usize = 256;

struct Plan {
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
    pub fn plan(&mut self, file: usize, files: &Files, detours: &mut Detours) -> Option<i32> {
        let plan = self.plans.entry(file).or_insert_with(|| {
            let bytes = files.list[file].map()?;
            let is_full = self.planned == MOST_PLANS;
            hook_calls::imports_hook(&*bytes).then(|| {
                self.obstacle.or(is_full.then_some(Obstacle::NoRoom)).map_or(Ok(()), Err)?;
                let mut calls = HookCalls::find(&*bytes, MOST_PLANNED_MEBIBYTES as u64)?;
                make_way(&mut calls, &detours.jumps(file, files));
                let prefixed = calls.functions.iter().filter(|it| it.has_prefix);
                files.list[file]
                    .prefixed
                    .get_or_init(|| prefixed.map(|it| it.span.start).collect());
                Plan::new(&calls).inspect(|_| self.planned += 1)
            })
        });
        Some(plan.as_ref()?.as_ref().ok()?.segment.id)
    }

    /// Answers a record that `files` has taken.
    pub fn offer(&mut self, record: &ModuleRecord, files: &Files, detours: &mut Detours) {
        let mapping = files.mapping(record.number.load(Relaxed));
        let file = mapping.map(|mapping| mapping.file).filter(|&file| file > LEFT_OUT);
        if let Some(id) = file.and_then(|file| self.plan(file, files, detours)) {
            record.plan_id.store(id as u32, Relaxed);
            record.has_plan.store(1, Relaxed);
        }
    }

    /// Notes the calls in a table that has ended, if it is one of stubs.
    pub fn credit(&mut self, table: &ArcTable, calls: u64, files: &Files) {
        let mapping = files.mapping(table.stubbed_module.load(Relaxed));
        if let Some(Some(Ok(plan))) = mapping.and_then(|it| self.plans.get_mut(&it.file)) {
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

impl Plan {
    fn new(
        HookCalls { segment: code, file_shift, functions }: &HookCalls,
    ) -> Result<Self, Obstacle> {
        let start = code.start / PAGE_BYTES * PAGE_BYTES;
        let end = code.end.checked_next_multiple_of(PAGE_BYTES).ok_or(Obstacle::NoRoom)?;
        let segment =
            Segment::create(size_of::<StubPlan>() + functions.len() * size_of::<PlannedFunction>());
        let segment = segment.map_err(|_| Obstacle::NoRoom)?;

        let head = head(&segment);
        head.code_start.store(start, Relaxed);
        head.code_bytes.store(end - start, Relaxed);
        head.file_offset.store(start.wrapping_sub(*file_shift), Relaxed);
        head.function_count.store(functions.len() as u32, Relaxed);
        head.framed_count.store(functions.iter().filter(|it| it.has_frame).count() as u32, Relaxed);
        let places = segment.slice::<PlannedFunction>(size_of::<StubPlan>(), functions.len());
        for (place, function) in places.expect("made to measure").iter().zip(functions) {
            place.start.store((function.span.start - start) as u32, Relaxed);
            place.end.store((function.span.end - start) as u32, Relaxed);
            place.hook.start.store((function.hook.start - start) as u32, Relaxed);
            place.hook.end.store((function.hook.end - start) as u32, Relaxed);
            place.pointer.store(function.pointer.unwrap_or(0), Relaxed);
            place.has_prefix.store(function.has_prefix.into(), Relaxed);
            place.has_frame.store(function.has_frame.into(), Relaxed);
            if let Some(tail_call) = &function.tail_call {
                let Range { start, end } = tail_call.lead;
                place.tail_slot.store(tail_call.slot, Relaxed);
                place.lead_bytes.store((end - start) as u32, Relaxed);
                let branch = tail_call.branch.clone().unwrap_or(start..start);
                place.test_start.store((branch.start - start) as u16, Relaxed);
                place.branch_end.store((branch.end - start) as u16, Relaxed);
            }
            match function.onward {
                Onward::To(address) => {
                    place.onward.store(address.wrapping_sub(start) as i32, Relaxed)
                }
                Onward::Return => place.returns_at_once.store(1, Relaxed),
            }
        }
        Ok(Self { segment, calls_taken: 0 })
    }

    /// `None` if no process has answered.
    fn path(&self) -> Option<CountedBy> {
        let head = head(&self.segment);
        if head.function_count.load(Relaxed) == 0 && self.calls_taken == 0 {
            return Some(CountedBy::Hook(Obstacle::NothingRecognised));
        }
        if head.uses.load(Relaxed) > 0 {
            return Some(CountedBy::Stubs {
                sites: head.most_sites.load(Relaxed).into(),
                functions: head.function_count.load(Relaxed).into(),
                late_hooks: head.framed_count.load(Relaxed).into(),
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

/// No stub may go past the jump of a detour, or take its place. `jumps` are in order.
fn make_way(calls: &mut HookCalls, jumps: &[u64]) {
    let first_in = |span: &Range<u64>| {
        let jump = jumps.get(jumps.partition_point(|&jump| jump < span.start));
        jump.copied().filter(|jump| span.contains(jump))
    };
    calls.functions.retain_mut(|function| {
        function.tail_call.take_if(|it| first_in(&(it.lead.start..it.lead.end + 1)).is_some());
        let Some(jump) = first_in(&function.span) else { return true };
        (function.onward, function.tail_call) = (Onward::To(function.hook.end), None);
        jump == function.hook.end
    });
}

fn head(segment: &Segment) -> &StubPlan {
    &segment.slice(0, 1).expect("made to measure")[0]
}
