//! The ways from one call site to the functions that ran with its return address.

use super::code::{Code, Target};
use crate::events::Address;
use crate::events::ordered::{OrderedMap, OrderedSet};

/// An instruction that enters a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub from: Address,
    /// The function that makes this tail call; `None` for the site's own call.
    pub jumper: Option<Address>,
}

/// A part of the calls that were counted for one site and callee.
pub(super) struct Share {
    pub caller: Address,
    pub calls: u64,
    pub is_certain: bool,
    /// Those that it may have come through.
    pub entries: Vec<Entry>,
}

/// The functions that a stack lacks between a site and its callee.
#[derive(Default)]
pub(super) struct Chain {
    /// Innermost first.
    pub frames: Vec<Address>,
    /// How many of them lie below the place where more may be missing.
    pub gap: Option<usize>,
}

pub(super) struct Site<'a, 'code> {
    code: &'code Code<'a>,
    /// How often each function was counted with the site's return address.
    counts: &'code OrderedMap<Target<'a>, u64>,
    /// The site's own calls, and then the tail calls of all that may have run from there.
    ways: Vec<(Entry, Target<'a>)>,
}

impl<'a, 'code> Site<'a, 'code> {
    /// There are several `calls` where a runtime has rounded their addresses to one.
    pub fn new(
        code: &'code Code<'a>,
        calls: &[(Address, Target<'a>)],
        counts: &'code OrderedMap<Target<'a>, u64>,
    ) -> Self {
        let mut ways =
            Vec::from_iter(calls.iter().map(|&(from, to)| (Entry { from, jumper: None }, to)));
        let sole_target = calls.iter().map(|call| call.1).filter(|_| calls.len() == 1);
        let known = sole_target.chain(counts.keys().copied()).filter_map(Target::function);
        let mut ran = OrderedSet::from_iter(known);
        let (mut next_way, mut next_function) = (0, 0);
        loop {
            // One that has a hook would be among the counts.
            let reached = ways[next_way..].iter().filter_map(|(_, to)| to.function());
            ran.extend(reached.filter(|&function| !code.endings(function).is_counted));
            next_way = ways.len();
            let Some(&function) = ran.get_index(next_function) else { break };
            let entry = |&(from, to)| (Entry { from, jumper: Some(function) }, to);
            ways.extend(code.endings(function).tail_calls.iter().map(entry));
            next_function += 1;
        }
        Self { code, counts, ways }
    }

    /// Gives the `calls` that were counted for `site` and `callee` to those that made them.
    pub fn share_out(&self, site: Address, callee: Target<'a>, mut calls: u64) -> Vec<Share> {
        let mut entries = self.entries(callee);
        let mut shares = Vec::new();
        if sole(&entries).is_none() {
            let forced = self.forced_shares(&entries, callee);
            let sum = forced.iter().fold(0, |sum, share| share.calls.saturating_add(sum));
            if sum <= calls {
                calls -= sum;
                entries.retain(|it| forced.iter().all(|share| !share.entries.contains(it)));
                shares.extend(forced.into_iter().filter(|share| share.calls > 0));
            }
        }
        if calls > 0 || shares.is_empty() {
            let caller = sole(&entries).and_then(|entry| match entry.jumper {
                None if entries.iter().any(|it| it.from == site) => Some(site),
                Some(jumper) if self.count(jumper).is_some_and(|count| count < calls) => None,
                Some(jumper) if Target::Function(jumper) == callee => None,
                _ => Some(entry.from),
            });
            let first = self.first_function().filter(|&first| Target::Function(first) != callee);
            let is_certain = caller.is_some();
            shares.push(Share {
                caller: caller.or(first).unwrap_or(site),
                calls,
                is_certain,
                entries,
            });
        }
        shares
    }

    /// A function that can end in nothing but a tail call of `callee` passes all its calls on.
    fn forced_shares(&self, entries: &[Entry], callee: Target<'a>) -> Vec<Share> {
        let jumpers = OrderedSet::from_iter(entries.iter().filter_map(|entry| entry.jumper));
        let shares = jumpers.into_iter().filter_map(|jumper| {
            let endings = self.code.endings(jumper);
            let is_forced =
                !endings.can_return && endings.tail_calls.iter().all(|&(_, to)| to == callee);
            let calls = self.count(jumper).filter(|_| is_forced)?;
            let own = entries.iter().filter(|entry| entry.jumper == Some(jumper));
            let entries = Vec::from_iter(own.copied());
            Some(Share { caller: sole(&entries)?.from, calls, is_certain: true, entries })
        });
        shares.collect()
    }

    /// `used` has the entries that the counts leave possible, for the functions that have counts.
    pub fn chain_to(&self, callee: Target<'a>, used: &OrderedSet<(Entry, Target<'a>)>) -> Chain {
        let first = self.first_function();
        let (mut frames, mut passed) = (Vec::new(), vec![callee]);
        while let Some(&outermost) =
            passed.last().filter(|&&it| Some(it) != first.map(Target::Function))
        {
            let mut entries = leading_to(used, outermost);
            if entries.is_empty() {
                entries = self.entries(outermost);
            }
            match sole(&entries) {
                Some(Entry { jumper: None, .. }) => break,
                Some(Entry { from, jumper: Some(it) })
                    if !passed.contains(&Target::Function(it)) =>
                {
                    frames.push(from);
                    passed.push(Target::Function(it));
                }
                // No tail call explains it. A signal may have come, or the unwinder lost a frame.
                None if entries.is_empty() && frames.is_empty() => break,
                _ => {
                    let gap = Some(frames.len());
                    frames.extend(first);
                    return Chain { frames, gap };
                }
            }
        }
        Chain { frames, gap: None }
    }

    fn entries(&self, callee: Target<'a>) -> Vec<Entry> {
        let mut entries = leading_to(&self.ways, callee);
        let through_pointers = leading_to(&self.ways, Target::Pointer);
        // Looking for pointers reads the whole file, so it comes last.
        let is_beyond_doubt = through_pointers.len() == 1 && entries.is_empty();
        if is_beyond_doubt || !through_pointers.is_empty() && self.code.may_be_pointed_to(callee) {
            entries.extend(through_pointers);
        }
        entries
    }

    /// The function that the site certainly called.
    fn first_function(&self) -> Option<Address> {
        let mut calls = self.ways.iter().take_while(|(entry, _)| entry.jumper.is_none());
        calls.next().filter(|_| calls.next().is_none())?.1.function()
    }

    fn count(&self, function: Address) -> Option<u64> {
        self.counts.get(&Target::Function(function)).copied()
    }
}

fn leading_to<'a: 'w, 'w>(
    ways: impl IntoIterator<Item = &'w (Entry, Target<'a>)>,
    callee: Target<'a>,
) -> Vec<Entry> {
    ways.into_iter().filter(|(_, to)| to.leads_to(callee)).map(|&(entry, _)| entry).collect()
}

/// What stands for all `entries`, if they are in one function. Among several jumps, its start does.
fn sole(entries: &[Entry]) -> Option<Entry> {
    let first = *entries.first()?;
    let is_one = entries.iter().all(|entry| *entry == first);
    let from = first.jumper.filter(|_| !is_one).unwrap_or(first.from);
    entries.iter().all(|entry| entry.jumper == first.jumper).then_some(Entry { from, ..first })
}
