//! One task: where it has left its wakers, and so which await each suspension belongs to.
//!
//! A task may have left several: in the branches of a `select!`, and at awaits that it has given up.
//! Nor does a future clone the waker again if it has it. So they are remembered from poll to poll.

use gprof_analysis::events::off_cpu::WaitKind;
use gprof_analysis::events::{Event, StackId};
use gprof_analysis::measure::Measure;

use super::bills::Bills;
use super::sites::{SiteId, Sites};

const MOST_REGISTRATIONS: usize = 32;

/// A place that has a waker of the task's.
#[derive(Clone, Copy)]
struct Registration {
    site: SiteId,
    /// The number of the poll that made it.
    poll: u32,
    /// How many wakers it has. An earlier await at the same place may not have let go of its own yet.
    wakers: u32,
    /// Whether it stands for any number of the futures in a `FuturesUnordered`.
    is_part: bool,
}

#[derive(Clone, Copy)]
struct Wake {
    moment: f64,
    /// The await that it ends, if that is known yet.
    site: Option<SiteId>,
    /// Whether that await asked for it. Else the task only finds that it must go on awaiting.
    is_answer: bool,
    is_from_blocking_task: bool,
}

#[derive(Clone, Copy)]
pub struct Suspension {
    /// From when it is yet to be billed.
    pub since: f64,
    /// The tally's index of the thread that polled it last.
    thread: usize,
    /// Whether its task has not finished, once that is known.
    pub is_real: Option<bool>,
}

#[derive(Default)]
pub struct Task {
    pub id: u64,
    pub suspension: Option<Suspension>,
    /// How many of its wakers are out there.
    wakers: u32,
    polls: u32,
    /// Oldest first.
    registrations: Vec<Registration>,
    wake: Option<Wake>,
    /// The await that it was last billed at, with its length so far, unless that has ended.
    open_await: Option<(SiteId, f64)>,
}

impl Task {
    /// Its wakers keep its memory alive. Without any, another task may have its address by now.
    pub fn may_be_gone(&self) -> bool {
        self.wakers == 0
    }

    /// Whether it has left a waker with the primitive that `site` is in.
    pub fn has_like(&self, site: SiteId, sites: &Sites) -> bool {
        self.registrations.iter().any(|it| sites[site].is_like(&sites[it.site]))
    }

    pub fn woken_at(&self) -> Option<f64> {
        self.wake.map(|wake| wake.moment)
    }

    /// A clone of its waker, or of that of a part of it. Made by the task itself, it has a `site`.
    pub fn see_clone(&mut self, site: Option<SiteId>, is_part: bool) {
        self.wakers = self.wakers.saturating_add((!is_part).into());
        let Some(site) = site else { return };
        let earlier = self.registrations.iter().position(|it| it.site == site);
        let wakers =
            earlier.map_or(0, |place| self.registrations.remove(place).wakers).saturating_add(1);
        if self.registrations.len() == MOST_REGISTRATIONS {
            self.registrations.remove(0);
        }
        self.registrations.push(Registration { site, poll: self.polls, wakers, is_part });
        // It has come further since it was woken.
        self.wake.iter_mut().for_each(|wake| wake.site = None);
    }

    /// `is_own` if it happened in the task's poll.
    pub fn see_drop(&mut self, site: SiteId, is_own: bool, sites: &Sites) {
        let dropper = &sites[site];
        if is_own {
            // An await that ends drops its future. A waker that is only replaced goes further down.
            let is_replaced = |it: &&mut Registration| {
                it.wakers > 1
                    && dropper.is_like(&sites[it.site])
                    && !sites.are_sequential(it.site, site)
            };
            if let Some(replaced) = self.registrations.iter_mut().rfind(is_replaced) {
                replaced.wakers -= 1;
            }
            self.registrations.retain(|it| {
                let was_its = dropper.is_like(&sites[it.site])
                    || (dropper.is_bare && !sites[it.site].outlives_future);
                !(was_its && sites.are_sequential(it.site, site))
            });
        } else if let Some(place) =
            self.registrations.iter().position(|it| dropper.is_like(&sites[it.site]))
        {
            self.use_up(place);
        }
        self.count_one_less();
    }

    pub fn see_wake(
        &mut self,
        site: SiteId,
        moment: f64,
        is_by_value: bool,
        is_own: bool,
        sites: &Sites,
    ) {
        let is_called = |it: &Registration| sites[site].is_like(&sites[it.site]);
        let best = self.best(is_called, sites);
        if self.wake.is_none() {
            let is_last_waker = is_by_value && self.wakers == 1 && self.registrations.len() == 1;
            let mut called = self.registrations.iter().filter(|it| is_called(it));
            let is_out_of_time = called.any(|it| sites[it.site].is_deadline);
            let (awaited, is_answer) = match best.map(|place| &self.registrations[place]) {
                Some(it) if is_called(it) || is_last_waker || is_out_of_time => {
                    (Some(it.site), true)
                }
                _ if is_own => (Some(site), true),
                Some(it) => (Some(it.site), false),
                None => (self.suspension.map(|_| SiteId::UNSEEN), true),
            };
            let is_from_blocking_task = sites[site].is_in_blocking_task;
            self.wake = Some(Wake { moment, site: awaited, is_answer, is_from_blocking_task });
        }
        if is_by_value {
            let called = best.filter(|&it| is_called(&self.registrations[it]));
            if let Some(place) = called.or_else(|| self.registrations.iter().rposition(is_called)) {
                self.use_up(place);
            }
            self.count_one_less();
        }
    }

    /// At the end of a poll, which may have been its last.
    pub fn suspend(&mut self, moment: f64, thread: usize, sites: &Sites) {
        let site = self.wake.and_then(|wake| wake.site.or_else(|| self.awaited(sites)));
        self.wake.iter_mut().for_each(|wake| wake.site = site);
        self.suspension = Some(Suspension { since: moment, thread, is_real: None });
    }

    /// At the start of a poll.
    pub fn resume(&mut self, moment: f64, bills: &mut Bills) {
        self.bill(moment, bills);
        if self.wake.take().is_some_and(|wake| wake.is_answer) {
            self.open_await = None;
        }
        (self.suspension, self.polls) = (None, self.polls.wrapping_add(1));
    }

    /// Bills its suspension up to `until`.
    pub fn bill(&mut self, until: f64, bills: &mut Bills) {
        let Some(Suspension { since, thread, .. }) = self.suspension.filter(|it| it.since < until)
        else {
            return;
        };
        self.suspension.iter_mut().for_each(|it| it.since = until);
        let sites = bills.sites;
        let Some(site) = self.wake.and_then(|wake| wake.site).or_else(|| self.awaited(sites))
        else {
            return;
        };
        let answer = self.wake.filter(|wake| wake.is_answer);
        let ready = match answer {
            _ if sites[site].yields => since,
            Some(wake) => wake.moment.clamp(since, until),
            None => until,
        };
        let stack = sites.stack(site);
        if ready > since {
            let earlier = self.open_await.filter(|it| it.0 == site).map(|it| it.1);
            let length = earlier.unwrap_or(0.0) + (ready - since);
            let is_blocking = answer.is_some_and(|wake| wake.is_from_blocking_task);
            let kind = if is_blocking { WaitKind::Blocking } else { WaitKind::Other };
            let event = awaiting(thread, stack, kind, since, ready);
            bills.add(Event { samples: earlier.is_none().into(), longest: length, ..event });
            self.open_await = Some((site, length));
        }
        if until > ready {
            bills.add(awaiting(thread, stack, WaitKind::Ready, ready, until));
        }
    }

    fn awaited(&self, sites: &Sites) -> Option<SiteId> {
        self.best(|_| false, sites).map(|place| self.registrations[place].site)
    }

    /// The place of the registration to bill, among those that the task has not left behind.
    fn best(&self, is_called: impl Fn(&Registration) -> bool, sites: &Sites) -> Option<usize> {
        let (all, mut current) = (&self.registrations, 0_u32);
        if all.len() < 2 {
            return all.len().checked_sub(1);
        }
        let places = |set: u32| (0..all.len()).filter(move |place| set >> place & 1 == 1);
        for (place, it) in all.iter().enumerate().rev() {
            let is_left =
                places(current).any(|later| sites.are_sequential(it.site, all[later].site));
            current |= u32::from(!is_left) << place;
        }
        places(current).max_by_key(|&place| {
            let (it, site) = (&all[place], &sites[all[place].site]);
            (!site.is_guard, is_called(it), it.poll, site.async_depth)
        })
    }

    fn use_up(&mut self, place: usize) {
        let it = &mut self.registrations[place];
        it.wakers = it.wakers.saturating_sub(1);
        if it.wakers == 0 && !it.is_part {
            self.registrations.remove(place);
        }
    }

    fn count_one_less(&mut self) {
        self.wakers = self.wakers.saturating_sub(1);
        if self.wakers == 0 {
            self.registrations.retain(|it| it.is_part);
        }
    }
}

fn awaiting(thread: usize, stack: StackId, kind: WaitKind, start: f64, end: f64) -> Event {
    let mut event = Event::new(thread, stack, Measure::Await, end - start).at(end);
    (event.key.wait, event.longest) = (Some(kind), end - start);
    event
}
