//! The part of a run between two moments.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::costs::View;
use crate::symbols::symbolized::Symbolized;

pub(super) struct TimeRange {
    /// Whole slices, or up to the end of the run.
    pub seconds: Range<f64>,
    /// Without the calls and the time spent counting them, which have no moments.
    pub recording: Symbolized,
}

impl TimeRange {
    /// `None` if `view` keeps the whole run.
    pub fn of(whole: &Symbolized, wall_seconds: f64, view: &View) -> Option<Self> {
        if !view.is_time_range() {
            return None;
        }
        let [from, to] = [view.from, view.to].map(|time| time.map(|time| time.as_secs_f64()));
        let (from, to) = (from.unwrap_or(0.0), to.unwrap_or(f64::INFINITY).min(wall_seconds));
        let mut slices = whole.sums.slices_nearest(from..to.max(from));
        if to == wall_seconds {
            slices.end = u32::MAX;
        }
        let second = |slice| (f64::from(slice) * whole.sums.slice_seconds()).min(wall_seconds);
        let mut recording = whole.clone();
        recording.sums = whole.sums.within(&slices);
        recording.calls.clear();
        recording.sampling.recorder_seconds = 0.0;
        Some(Self { seconds: second(slices.start)..second(slices.end), recording })
    }
}

/// A part of a run has the arcs of the rest with no calls. They only serve to give a function that
/// was already running its true count, which is 0.
pub(super) fn drop_idle_arcs(run: &mut Symbolized) {
    let stacks = run.sums.iter().flat_map(|(key, _)| run.stack_table.frames(key.stack));
    let running = FxHashSet::from_iter(stacks.map(|site| run.host(site)));
    run.calls.retain_mut(|calls| {
        calls.site = calls.site.filter(|_| calls.count > 0);
        calls.count > 0 || running.contains(&calls.callee)
    });
}
