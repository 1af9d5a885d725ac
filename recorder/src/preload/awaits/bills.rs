//! Where the awaits and the polls that are found go.

use gprof_analysis::events::Event;

use super::long_polls::LongPolls;
use super::sites::Sites;
use crate::tally::Tally;

/// A busy executor has a million awaits a second, which the timeline does not tell apart below this.
const MERGED_SECONDS: f64 = 0.001;
const MOST_MERGED: usize = 8;

pub struct Bills<'a> {
    pub sites: &'a Sites,
    pub long_polls: &'a mut LongPolls,
    pub tally: &'a mut Tally,
    /// Sums of brief awaits, each at the moment of its first.
    merged: Vec<Event>,
}

impl<'a> Bills<'a> {
    pub fn new(sites: &'a Sites, long_polls: &'a mut LongPolls, tally: &'a mut Tally) -> Self {
        Self { sites, long_polls, tally, merged: Vec::new() }
    }

    pub fn add(&mut self, event: Event) {
        if event.amount >= MERGED_SECONDS {
            return self.tally.add(event);
        }
        let is_near = |sum: &Event| {
            let gap = event.moment.zip(sum.moment).map_or(0.0, |(now, first)| now - first);
            sum.amount.max(gap) < MERGED_SECONDS
        };
        match self.merged.iter_mut().find(|sum| sum.key == event.key) {
            Some(sum) if is_near(sum) => {
                sum.amount += event.amount;
                sum.samples += event.samples;
                sum.longest = sum.longest.max(event.longest);
            }
            Some(sum) => self.tally.add(std::mem::replace(sum, event)),
            None => {
                if self.merged.len() == MOST_MERGED {
                    self.tally.add(self.merged.remove(0));
                }
                self.merged.push(event);
            }
        }
    }
}

impl Drop for Bills<'_> {
    fn drop(&mut self) {
        self.merged.drain(..).for_each(|event| self.tally.add(event));
    }
}
