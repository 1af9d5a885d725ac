//! Reads what a recorder has so far, and leaves it as it is. The final recording, a snapshot and
//! `--delay` all go this one way.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::facts::{Facts, Loss, SharedLimit};
use gprof_analysis::events::{Recording, TotalTimes};
use gprof_analysis::measure::Measure;

use super::Recorder;
use crate::options::{Notice, Notify};
use crate::preload::assembly::Reading;
use crate::preload::heap::Heaps;
use crate::preload::latency;
use crate::tally::arc_table::Table;
use crate::tally::timeline::TimeRange;
use crate::tally::totals::Totals;

/// The start of a time range.
pub struct Mark {
    totals: Totals,
    time_range: Rc<TimeRange>,
}

#[derive(Default)]
pub(super) struct Pauses {
    /// During a pause: what had been recorded when it began.
    kept: Option<Totals>,
    /// What was counted during the earlier ones.
    left_out: Totals,
}

impl Recorder {
    /// Leaves out all that happens until [`Self::resume`].
    pub fn pause(&mut self) {
        self.pauses.kept = Some(self.recorded().0);
        self.tally.timeline.pause();
    }

    /// `recorded` is the length of the recording so far, in seconds.
    pub fn resume(&mut self, recorded: f64) {
        let kept = self.pauses.kept.take().unwrap_or_default();
        self.pauses.left_out = self.counted().0.since(&kept);
        self.tally.timeline.resume(self.started.elapsed().as_secs_f64(), recorded);
    }

    /// `recorded` is the length of the recording so far, in seconds.
    pub fn keep_time(&mut self, recorded: f64) {
        self.tally.timeline.keep_time(self.started.elapsed().as_secs_f64(), recorded);
    }

    pub fn mark(&mut self) -> Mark {
        let totals = self.recorded().0;
        Mark {
            totals,
            time_range: self.tally.timeline.open_time_range(self.started.elapsed().as_secs_f64()),
        }
    }

    /// Everything so far, or all that has come `since` a mark.
    pub fn read(&mut self, since: Option<Mark>, facts: &mut Facts) -> Reading {
        let (totals, heaps) = self.recorded();
        let start = since.as_ref().map_or(0.0, |mark| mark.time_range.start);
        facts.live_heap = heaps.as_ref().and_then(|heaps| heaps.live_heap(start));
        facts.linked_allocators = self.detours.allocators(&self.files, &self.memory);
        let (totals, sums) = match since {
            Some(mark) => (totals.since(&mark.totals), mark.time_range.sums.take()),
            None => (totals, self.tally.timeline.sums.clone()),
        };
        let control = self.memory.control();
        facts.paused = control.pauses.load(Relaxed) > 0;
        facts.tight_limits = self.tight_limits();
        facts.counted_by = self.stubs.paths(&self.files);
        facts.losses.extend(self.losses());
        facts.isolated_libraries = control.isolated_libraries.load(Relaxed);
        facts.unseen_waits = self.watcher.obstacles(&self.files, |it| totals.is_wanted(it));

        let mut outline = Recording::default();
        self.samples.describe(&mut outline.sampling);
        outline.sampling.total_times = TotalTimes::Measured;
        outline.sampling.counts_library_calls = true;
        outline.timed_calls = self.detours.timed_calls(&totals, start, &self.memory);
        outline.timed_calls.dropped = latency::dropped_calls(&self.memory);
        outline.more_measures.push(Measure::Kernel);
        if self.watcher.can_see() {
            outline.more_measures.extend([Measure::Wait, Measure::Ready]);
        }
        if self.detours.follows_executor(&self.memory) {
            outline.more_measures.push(Measure::Await);
        }
        Reading {
            outline,
            launched: self.launched,
            files: self.files.list.clone(),
            threads: self.tally.threads.clone(),
            stacks: self.tally.stacks.clone(),
            totals,
            sums,
            heaps,
            callees: self.library_calls.callees.clone(),
            lacks_library_calls: self.library_calls.losses(&self.memory, &self.files) > 0,
        }
    }

    /// `user_seconds` is the CPU time outside the kernel that all the processes took.
    pub fn into_recording(
        mut self,
        user_seconds: f64,
        facts: &mut Facts,
        notify: Notify,
    ) -> Recording {
        let reading = self.read(None, facts);
        // Loading a program comes before its first sample.
        let loading = self.memory.control().processes.load(Relaxed) as f64 * 0.002;
        let missing = user_seconds - loading - self.tally.totals.seconds();
        if !facts.paused && missing > 0.2 + user_seconds / 3.0 {
            facts.losses.push(Loss::OutOfReach(missing));
        }
        drop(self);
        note_bystanders(&reading, notify);
        reading.into_recording()
    }

    /// [`Self::counted`], without the pauses.
    fn recorded(&mut self) -> (Totals, Option<Heaps>) {
        let (counted, heaps) = self.counted();
        (self.pauses.kept.clone().unwrap_or_else(|| counted.since(&self.pauses.left_out)), heaps)
    }

    /// Brings the timeline up to date, and adds what is still counting to a copy of the totals.
    fn counted(&mut self) -> (Totals, Option<Heaps>) {
        if self.memory.control().closed.load(Relaxed) == 0 {
            self.watch(true);
            self.drain();
            self.follow_heaps(true);
            self.follow_tasks(true);
            self.awaits.iter_mut().for_each(|awaits| awaits.bill_open(&mut self.tally));
            self.harvest(|_, _| false);
        }
        let Self { memory, files, tally, .. } = self;
        self.timer.iter().for_each(|timer| timer.end_epoch(memory, files, tally));
        let settled = tally.totals.clone();
        self.timer.iter().for_each(|timer| timer.read(memory, files, tally));
        for table in self.tables.iter().filter_map(|&it| Table::at(it, memory)) {
            tally.add_table(&table, files);
        }
        let heaps = self.heaps.as_mut().map(|heaps| heaps.read(memory, files, tally));
        (std::mem::replace(&mut tally.totals, settled), heaps)
    }

    fn tight_limits(&self) -> Vec<SharedLimit> {
        let control = self.memory.control();
        let limits = [
            (&control.was_refused_locking, SharedLimit::LockedMemory),
            (&control.has_few_addresses, SharedLimit::Addresses),
            (&control.has_few_signals, SharedLimit::Signals),
        ];
        limits.iter().filter(|(flag, _)| flag.load(Relaxed) != 0).map(|&(_, limit)| limit).collect()
    }

    fn losses(&self) -> Vec<Loss> {
        let control = self.memory.control();
        let counted = |counter: &AtomicU64| Some(counter.load(Relaxed)).filter(|&count| count > 0);
        let mut losses = Vec::from_iter(counted(&control.dropped_calls).map(Loss::Calls));
        losses.extend(counted(&control.dropped_samples).map(Loss::Samples));
        losses.extend(counted(&control.dropped_allocations).map(Loss::Allocations));
        losses.extend(counted(&control.dropped_task_events).map(Loss::TaskEvents));
        losses.extend(counted(&control.unsampled_threads).map(Loss::UnsampledThreads));
        losses.extend(counted(&control.escaped_programs).map(Loss::EscapedPrograms));
        losses.extend(counted(&control.uncounted_libraries).map(Loss::UncountedLibraries));
        let modules = self.library_calls.losses(&self.memory, &self.files);
        losses.extend((modules > 0).then_some(Loss::LibraryCalls(modules)));
        losses
    }
}

fn note_bystanders(Reading { totals, files, .. }: &Reading, notify: Notify) {
    let times = totals.programs.iter().map(|(&file, program)| (file, program.seconds));
    let mut times = Vec::from_iter(times.filter(|it| it.1 > 0.0 && !totals.is_wanted(it.0)));
    times.sort_by(|one, other| other.1.total_cmp(&one.1));
    let seconds: f64 = times.iter().map(|&(_, seconds)| seconds).sum();
    if seconds > 0.1_f64.max((totals.seconds() - seconds) / 10.0) {
        let names = Vec::from_iter(times.iter().take(3).map(|&(file, _)| files[file].name()));
        notify(Notice::LeftOut { seconds, names: &names });
    }
}
