//! How much waiting the polls of one thread stand for.
//!
//! Each poll stands for half the time to each of its neighbours, which favours no wait, long or
//! short. The scheduler's sums then correct the total a little at a time. Billing each poll for
//! all that is owed would be exact in total too, but would pay one wait for the one before it.

use super::task::Counters;

/// Polls this far apart are corrected at once. Closer ones get far less, since a correction takes
/// from a short wait beside a long one.
const CORRECTION_SECONDS: f64 = 0.02;
/// How far the bills may run ahead of the sums.
const MOST_ADVANCED_SECONDS: f64 = 0.01;
/// More than polls miss by chance. The rest was no wait: a hypervisor or interrupts took it.
const MOST_OWED_SECONDS: f64 = 0.04;

/// What one poll found.
#[derive(Clone, Copy, Debug)]
pub struct Poll {
    pub moment: f64,
    pub counters: Counters,
    pub is_blocked: bool,
}

pub struct Ledger {
    pub last: Poll,
    /// Time that the thread was neither running nor ready, less all that was billed.
    owed: f64,
}

impl Ledger {
    pub fn opened_by(poll: Poll) -> Self {
        Self { last: poll, owed: 0.0 }
    }

    /// The waiting to bill for the time since the last poll. 0 if neither found it blocked.
    pub fn settle(&mut self, poll: Poll) -> f64 {
        let last = std::mem::replace(&mut self.last, poll);
        let awake = |it: Poll| it.counters.running_seconds + it.counters.ready_seconds;
        let interval = poll.moment - last.moment;
        self.owed += interval - (awake(poll) - awake(last));
        let mut bill =
            interval / 2.0 * f64::from(u8::from(last.is_blocked) + u8::from(poll.is_blocked));
        // The sums leave out the present stay in the queue, so they overstate what is owed.
        let has_left_queue = last.is_blocked && poll.counters.turns != last.counters.turns;
        if poll.is_blocked || has_left_queue {
            self.owed = self.owed.min(interval + MOST_OWED_SECONDS);
            bill += (self.owed - bill) * (interval / CORRECTION_SECONDS).min(1.0).powi(2);
        }
        let bill = bill.min(self.owed + MOST_ADVANCED_SECONDS).max(0.0);
        self.owed = (self.owed - bill).max(-MOST_ADVANCED_SECONDS);
        bill
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    /// What is billed to each phase of a thread that repeats `phases` for ten minutes. A phase has a
    /// length, and tells whether it is a wait.
    fn billed(phases: &[(f64, bool)]) -> Vec<f64> {
        let period: f64 = phases.iter().map(|phase| phase.0).sum();
        let poll_at = |moment: f64| {
            let (cycles, mut left) = ((moment / period).floor(), moment % period);
            let (mut running_seconds, mut now) = (0.0, None);
            for (index, &(length, is_wait)) in phases.iter().enumerate() {
                running_seconds +=
                    f64::from(!is_wait) * (cycles * length + left.clamp(0.0, length));
                now = now.or((left < length).then_some(index));
                left -= length;
            }
            let now = now.unwrap_or(0);
            let turns = cycles as u64 * phases.len() as u64 + now as u64;
            let counters = Counters { running_seconds, ready_seconds: 0.0, turns };
            (Poll { moment, counters, is_blocked: phases[now].1 }, now)
        };
        let (first, mut before) = poll_at(0.0);
        let (mut ledger, mut bills) = (Ledger::opened_by(first), vec![0.0; phases.len()]);
        let random = |at: f64| BuildHasherDefault::<DefaultHasher>::new().hash_one(at.to_bits());
        while ledger.last.moment < 600.0 {
            let last = ledger.last.moment;
            let (poll, now) = poll_at(last + 0.005 * (0.5 + random(last) as f64 / u64::MAX as f64));
            let bill = ledger.settle(poll);
            let waits = Vec::from_iter([before, now].into_iter().filter(|&it| phases[it].1));
            waits.iter().for_each(|&it| bills[it] += bill / waits.len() as f64);
            before = now;
        }
        bills
    }

    #[track_caller]
    fn assert_fair(phases: &[(f64, bool)]) {
        let period: f64 = phases.iter().map(|phase| phase.0).sum();
        let (bills, mut all) = (billed(phases), 0.0);
        for (&(length, is_wait), bill) in phases.iter().zip(&bills) {
            let truth = f64::from(is_wait) * length / period * 600.0;
            assert!((bill - truth).abs() <= 0.12 * truth, "{bills:?} for {phases:?}");
            all += truth;
        }
        assert!((bills.iter().sum::<f64>() - all).abs() < 0.01 * all, "{bills:?}");
    }

    #[test]
    fn waits_of_any_length_and_in_any_order_get_their_own_time() {
        assert_fair(&[(0.00001, false), (0.00002, true), (0.00001, false), (0.00006, true)]);
        assert_fair(&[(0.02, false), (0.001, true), (0.03, true)]);
        assert_fair(&[(0.02, false), (0.03, true), (0.001, true)]);
        assert_fair(&[(0.009, false), (0.0007, true)]);
    }

    #[test]
    fn time_that_a_hypervisor_took_is_not_billed_to_the_next_wait() {
        let poll = |moment: f64, is_blocked| {
            let counters = Counters { running_seconds: moment * 0.9, ready_seconds: 0.0, turns: 1 };
            Poll { moment, counters, is_blocked }
        };
        let mut ledger = Ledger::opened_by(poll(0.0, false));
        assert_eq!(ledger.settle(poll(100.0, false)), 0.0);
        assert!(ledger.settle(poll(100.005, true)) + ledger.owed < 0.05);
    }
}
