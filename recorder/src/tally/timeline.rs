//! The events that have moments: those of the whole recording, and of each time range that is open.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use gprof_analysis::events::{Event, Sums};

/// The command's clock and the recording's may differ by this much before one is set again.
const DRIFT_SECONDS: f64 = 0.01;

/// Moments come by the command's clock. The recording's own stands still during `--delay`, between
/// repeats and while the program is suspended, so that it ends at the run's wall time.
#[derive(Default)]
pub struct Timeline {
    pub sums: Sums,
    /// By the command's clock; infinite during a pause.
    resumed: f64,
    /// How far the recording's clock is behind the command's.
    behind: f64,
    time_ranges: Vec<Weak<TimeRange>>,
}

/// Takes events for as long as it lives, with moments from its own start and in slices of its own.
pub struct TimeRange {
    /// By the recording's clock.
    pub start: f64,
    pub sums: RefCell<Sums>,
}

impl Timeline {
    pub fn add(&mut self, event: Event) {
        let Some(mut event) = after(event, self.resumed) else { return };
        event.moment = event.moment.map(|moment| (moment + self.resumed - self.behind).max(0.0));
        self.sums.add(event);
        for time_range in self.time_ranges.iter().filter_map(Weak::upgrade) {
            after(event, time_range.start)
                .into_iter()
                .for_each(|it| time_range.sums.borrow_mut().add(it));
        }
    }

    /// What the recording's clock says `now`; `None` during a pause.
    pub fn recorded_moment(&self, now: f64) -> Option<f64> {
        (now >= self.resumed).then(|| (now - self.behind).max(0.0))
    }

    /// Until when, by the command's clock, a later moment is kept as the same as `now`.
    pub fn slice_end(&self, now: f64) -> f64 {
        let has_finer_slices = self.time_ranges.iter().any(|it| it.strong_count() > 0);
        let Some(moment) = self.recorded_moment(now).filter(|_| !has_finer_slices) else {
            return now;
        };
        now + self.sums.slice_seconds() - moment % self.sums.slice_seconds()
    }

    /// `recorded` is what the recording's clock says `now`.
    pub fn keep_time(&mut self, now: f64, recorded: f64) {
        if (now - recorded - self.behind).abs() > DRIFT_SECONDS {
            self.behind = now - recorded;
        }
    }

    pub fn pause(&mut self) {
        self.resumed = f64::INFINITY;
    }

    pub fn resume(&mut self, now: f64, recorded: f64) {
        (self.resumed, self.behind) = (now, now - recorded);
    }

    pub fn open_time_range(&mut self, now: f64) -> Rc<TimeRange> {
        let time_range = Rc::new(TimeRange { start: now - self.behind, sums: RefCell::default() });
        self.time_ranges.retain(|time_range| time_range.strong_count() > 0);
        self.time_ranges.push(Rc::downgrade(&time_range));
        time_range
    }
}

/// The part of `event` that comes after `start`, with its moment counted from there.
fn after(mut event: Event, start: f64) -> Option<Event> {
    let moment = Some(event.moment? - start).filter(|&moment| moment >= 0.0)?;
    if event.key.measure.is_time() && start > 0.0 && event.amount > moment {
        event.samples = (event.samples as f64 * moment / event.amount).ceil() as u64;
        event.amount = moment;
    }
    event.longest = event.longest.min(if start > 0.0 { moment } else { f64::INFINITY });
    Some(event.at(moment))
}

#[cfg(test)]
mod tests {
    use gprof_analysis::events::StackTable;
    use gprof_analysis::measure::Measure;

    use super::*;

    #[test]
    fn a_slice_ends_by_the_recordings_clock_unless_a_time_range_is_open() {
        let stack = StackTable::default().push(None, 0);
        let mut timeline = Timeline::default();
        timeline.resume(0.25, 0.0);
        timeline.add(Event::new(0, stack, Measure::Allocations, 1.0).at(1000.5));
        assert_eq!(timeline.slice_end(1000.5), 1001.25);
        let _time_range = timeline.open_time_range(1000.5);
        assert_eq!(timeline.slice_end(1000.5), 1000.5);
    }

    #[test]
    fn a_wait_is_cut_where_a_pause_ends_and_where_a_time_range_starts() {
        let stack = StackTable::default().push(None, 0);
        let wait = |seconds, end| Event::new(0, stack, Measure::Wait, seconds).at(end);
        let whole = |sums: &Sums| sums.amounts().map(|(_, amount)| amount).sum::<f64>();
        let mut timeline = Timeline::default();
        timeline.pause();
        timeline.add(wait(1.0, 1.0));
        timeline.resume(2.0, 0.0);
        let time_range = timeline.open_time_range(5.0);
        timeline.add(wait(8.0, 9.0));
        assert_eq!((whole(&timeline.sums), whole(&time_range.sums.borrow())), (7.0, 4.0));
    }
}
