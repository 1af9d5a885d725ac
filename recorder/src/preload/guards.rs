//! Tells the recorder where each file makes system calls, so that it can guard them.

use std::borrow::Borrow;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Relaxed, Release};

use object::ReadCache;

use crate::code::files::CodeFile;
use crate::code::identity::FileIdentity;
use crate::code::machine::Machine;
use crate::code::search::Place;
use crate::code::system_calls::{Site, SystemCalls, Uncertain, own_libraries};
use crate::shared_memory::layout::{
    self, CALLS_NONE, CALLS_PLANNED, CALLS_UNCERTAIN, Control, GuardPlan, ModuleRecord, PlannedSite,
};
use crate::shared_memory::{self, Memory, Segment};

/// Each takes one of the system's few thousand segments.
const MOST_PLANS: usize = 256;

/// A file as it is now: its identity, and its time of change, which is 0 if that is too recent.
type Version = (FileIdentity, u64);

/// What the recorder is told: one of `CALLS_*`, and the segment of the plan.
type Answer = (u32, u32);

pub struct Guards {
    machine: Machine,
    plans: Vec<Segment>,
    answers: Vec<(Version, Answer)>,
}

impl Guards {
    pub fn new(machine: Machine) -> Self {
        Self { machine, plans: Vec::new(), answers: Vec::new() }
    }

    /// Reads the program now, so that it need not wait for that. Only timers need the C library.
    pub fn prepare(&mut self, program: &CodeFile, has_timers: bool, control: &Control) {
        let machine = self.machine;
        if let Some(metadata) = program.open().and_then(|file| file.metadata().ok()) {
            let read = || Some(SystemCalls::find(&*program.map()?, machine));
            self.answer(version(metadata), read, control);
        }
        if has_timers && Some(machine) == Machine::HOST {
            for library in own_libraries() {
                self.answer(version(library.metadata.clone()), || Some(&library.calls), control);
            }
        }
    }

    /// Answers the processes that wait for a plan.
    pub fn serve(&mut self, memory: &Memory) {
        let requests = &memory.control().new_guard_requests;
        for reference in memory.take_list(requests, |request: &ModuleRecord| &request.next) {
            let Some(request) = memory.block::<ModuleRecord>(reference) else { continue };
            let path = memory.tail::<ModuleRecord, _>(reference, request.path_bytes.load(Relaxed));
            let path = PathBuf::from(std::ffi::OsString::from_vec(layout::text(path)));
            let identity = FileIdentity {
                device: request.identity.device.load(Relaxed),
                inode: request.identity.inode.load(Relaxed),
                modified_nanoseconds: request.identity.modified_nanoseconds.load(Relaxed),
            };
            let version = (identity, request.identity.changed_nanoseconds.load(Relaxed));
            let place =
                Place { pid: request.pid.load(Relaxed), address: request.start.load(Relaxed) };
            let machine = self.machine;
            let read =
                || Some(SystemCalls::find(&ReadCache::new(place.open(&path, identity)?), machine));
            let (answer, plan_id) = self.answer(version, read, memory.control());
            request.has_plan.store(answer, Relaxed);
            request.plan_id.store(plan_id, Relaxed);
            shared_memory::raise_flag(&request.taken);
        }
    }

    /// `read` gives `None` if the file cannot be opened.
    fn answer<Calls: Borrow<Result<SystemCalls, Uncertain>>>(
        &mut self,
        version: Version,
        read: impl FnOnce() -> Option<Calls>,
        control: &Control,
    ) -> Answer {
        if let Some(&(_, answer)) = self.answers.iter().find(|(known, _)| *known == version) {
            return answer;
        }
        let Some(calls) = read() else { return (CALLS_UNCERTAIN, 0) };
        let answer = calls.borrow().as_ref().ok().and_then(|calls| self.plan(calls));
        let answer = answer.unwrap_or((CALLS_UNCERTAIN, 0));
        let (identity, changed) = version;
        if changed == 0 {
            return answer;
        }
        // Later processes find it there without asking.
        if let Some(known) = control.known_code.get(self.answers.len()) {
            known.identity.device.store(identity.device, Relaxed);
            known.identity.inode.store(identity.inode, Relaxed);
            known.identity.modified_nanoseconds.store(identity.modified_nanoseconds, Relaxed);
            known.identity.changed_nanoseconds.store(changed, Relaxed);
            known.answer.store(answer.0, Relaxed);
            known.plan_id.store(answer.1, Relaxed);
            control.known_code_count.store(self.answers.len() as u32 + 1, Release);
        }
        self.answers.push((version, answer));
        answer
    }

    fn plan(&mut self, calls: &SystemCalls) -> Option<Answer> {
        let SystemCalls { segment: code, file_offset, sites } = calls;
        if sites.is_empty() {
            return Some((CALLS_NONE, 0));
        }
        (self.plans.len() < MOST_PLANS).then_some(())?;
        let bytes = size_of::<GuardPlan>() + sites.len() * size_of::<PlannedSite>();
        let segment = Segment::create(bytes).ok()?;
        let head = &segment.slice::<GuardPlan>(0, 1)?[0];
        head.code_start.store(code.start, Relaxed);
        head.code_bytes.store(code.end - code.start, Relaxed);
        head.file_offset.store(*file_offset, Relaxed);
        head.site_count.store(sites.len() as u64, Relaxed);
        for (place, site) in segment.slice(size_of::<GuardPlan>(), sites.len())?.iter().zip(sites) {
            self.write_site(place, site, code.start);
        }
        let id = segment.id as u32;
        self.plans.push(segment);
        Some((CALLS_PLANNED, id))
    }

    fn write_site(&self, place: &PlannedSite, site: &Site, code_start: u64) {
        place.place.store(site.address - code_start, Relaxed);
        place.number.store(site.number.map_or(-1, |number| number as i32), Relaxed);
        let Some(window) = &site.window else { return };
        let before = (site.address - window.start) as usize;
        let call_bytes = if self.machine == Machine::X86_64 { 2 } else { 4 };
        place.before.store(before as u8, Relaxed);
        place.after.store((window.bytes.len() - before - call_bytes) as u8, Relaxed);
        place.distances.store(window.distances.iter().map(|offset| 1 << offset).sum(), Relaxed);
        for (place, &byte) in place.bytes.iter().zip(&window.bytes) {
            place.store(byte, Relaxed);
        }
    }
}

fn version(metadata: Metadata) -> Version {
    let changed = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
    (metadata.into(), changed as u64)
}
