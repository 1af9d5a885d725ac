//! The events that have moments: those of the whole recording, and of each stretch that is open.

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
    stretches: Vec<Weak<Stretch>>,
}

/// Takes events for as long as it lives, with moments from its own start and in slices of its own.
pub struct Stretch {
    start: f64,
    pub sums: RefCell<Sums>,
}

impl Timeline {
    pub fn add(&mut self, event: Event) {
        let Some(mut event) = after(event, self.resumed) else { return };
        event.moment = event.moment.map(|moment| (moment + self.resumed - self.behind).max(0.0));
        self.sums.add(event);
        for stretch in self.stretches.iter().filter_map(Weak::upgrade) {
            after(event, stretch.start)
                .into_iter()
                .for_each(|it| stretch.sums.borrow_mut().add(it));
        }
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

    pub fn open_stretch(&mut self, now: f64) -> Rc<Stretch> {
        let stretch = Rc::new(Stretch { start: now - self.behind, sums: RefCell::default() });
        self.stretches.retain(|stretch| stretch.strong_count() > 0);
        self.stretches.push(Rc::downgrade(&stretch));
        stretch
    }
}

/// The part of `event` that comes after `start`, with its moment counted from there.
fn after(mut event: Event, start: f64) -> Option<Event> {
    let moment = Some(event.moment? - start).filter(|&moment| moment >= 0.0)?;
    if event.key.measure.is_time() && start > 0.0 && event.amount > moment {
        event.samples = (event.samples as f64 * moment / event.amount).ceil() as u64;
        event.amount = moment;
    }
    Some(event.at(moment))
}

#[cfg(test)]
mod tests {
    use gprof_analysis::events::StackTable;
    use gprof_analysis::measure::Measure;

    use super::*;

    #[test]
    fn a_wait_is_cut_where_a_pause_ends_and_where_a_stretch_starts() {
        let stack = StackTable::default().push(None, 0);
        let wait = |seconds, end| Event::new(0, stack, Measure::Wait, seconds).at(end);
        let whole = |sums: &Sums| sums.amounts().map(|(_, amount)| amount).sum::<f64>();
        let mut timeline = Timeline::default();
        timeline.pause();
        timeline.add(wait(1.0, 1.0));
        timeline.resume(2.0, 0.0);
        let stretch = timeline.open_stretch(5.0);
        timeline.add(wait(8.0, 9.0));
        assert_eq!((whole(&timeline.sums), whole(&stretch.sums.borrow())), (7.0, 4.0));
    }
}
