//! Puts back the functions that tail calls hid.
//!
//! A function that ends in a jump leaves its own return address to the next, which so seems to be
//! called from one further up. The call before that address tells where the chain began, and the
//! jumps in the code where it can have gone. If one way is left, the jump becomes the call site.
//! If several are, the arc is marked.

mod code;
mod exits;
mod image;
mod site;

use rustc_hash::FxHashMap;

use super::Binary;
use crate::events::ordered::{OrderedMap, OrderedSet};
use crate::events::{Address, CountedArc, Key, Recording, StackTable, TotalTimes};
use code::{Code, Target};
use site::{Chain, Entry, Site};

/// glibc rounds the callers in a `gmon.out` down to a multiple of this, at most.
const COARSEST_CALLER: u64 = 16;

/// A recording whose arcs and stacks have the callers that the code tells of.
pub(crate) struct Restored {
    pub recording: Recording,
    /// Callers and callees, of arcs and in stacks, between which functions may be missing.
    pub uncertain: OrderedSet<(Address, Address)>,
}

/// What was counted at one site, in all processes.
#[derive(Default)]
struct Counted<'a> {
    counts: OrderedMap<Target<'a>, u64>,
    /// The instructions that may have made those calls.
    used: OrderedSet<(Entry, Target<'a>)>,
}

struct Restorer<'a> {
    code: Code<'a>,
    recording: &'a Recording,
    counted: FxHashMap<Address, Counted<'a>>,
    chains: FxHashMap<(Address, Option<Address>), Chain>,
    uncertain: OrderedSet<(Address, Address)>,
}

/// `binaries` has the file of each module.
pub(crate) fn restore(recording: &Recording, binaries: &[Option<&Binary>]) -> Restored {
    let mut restorer = Restorer {
        code: Code::new(binaries, &recording.arcs),
        recording,
        counted: FxHashMap::default(),
        chains: FxHashMap::default(),
        uncertain: OrderedSet::default(),
    };
    let arcs = restorer.arcs();
    let (mut stacks, mut known) = (StackTable::default(), FxHashMap::default());
    let sums = recording.sums.regrouped(|key| {
        let stack = known.entry((key.stack, key.measure.is_heap())).or_insert_with(|| {
            let frames = recording.stacks.frames(key.stack);
            stacks.intern(&restorer.stack(frames, key.measure.is_heap()))
        });
        Some(Key { stack: (*stack)?, ..key })
    });
    let recording = Recording { arcs, stacks, sums, ..recording.clone() };
    Restored { recording, uncertain: restorer.uncertain }
}

impl<'a> Restorer<'a> {
    fn arcs(&mut self) -> Vec<CountedArc> {
        let mut arcs = Vec::with_capacity(self.recording.arcs.len());
        let mut by_site = OrderedMap::<_, Vec<_>>::default();
        for arc in &self.recording.arcs {
            let site = arc.caller.filter(|&site| self.code.called_at(site).is_some());
            match site.zip(self.callee_of(arc)) {
                Some((site, callee)) => {
                    let alike = by_site.entry((arc.pid, self.sites_like(site).next()));
                    alike.or_default().push((arc, site, callee));
                }
                None => arcs.push(arc.clone()),
            }
        }
        for alike in by_site.values() {
            let counts = added_up(alike.iter().map(|&(arc, _, callee)| (callee, arc.calls)));
            let calls = self.sites_like(alike[0].1).filter_map(|site| {
                // Other bytes pass for a call through a pointer too often.
                let is_named = || alike.iter().any(|it| it.1 == site);
                let target = self.code.called_at(site)?;
                (target.function().is_some() || is_named()).then_some((site, target))
            });
            let ways = Site::new(&self.code, &Vec::from_iter(calls), &counts);
            for &(arc, site, callee) in alike {
                let counted = self.counted.entry(site).or_default();
                counted.counts.insert(callee, arc.calls);
                for share in ways.share_out(site, callee, arc.calls) {
                    counted.used.extend(share.entries.iter().map(|&entry| (entry, callee)));
                    self.uncertain
                        .extend((!share.is_certain).then_some((share.caller, arc.callee)));
                    arcs.push(CountedArc {
                        caller: Some(share.caller),
                        calls: share.calls,
                        ..*arc
                    });
                }
            }
        }
        arcs
    }

    fn callee_of(&self, arc: &CountedArc) -> Option<Target<'a>> {
        match arc.import {
            Some(import) => Some(self.code.exported(&self.recording.imports[import].symbol)),
            None => self.code.holder(arc.callee),
        }
    }

    /// The call sites that the runtime could not tell from `site`, and that one.
    fn sites_like(&self, site: Address) -> impl Iterator<Item = Address> + use<> {
        let is_rounded = self.recording.sampling.total_times == TotalTimes::Estimated;
        let grain = if is_rounded { COARSEST_CALLER } else { 1 };
        let first = (site.in_module + 1) / grain * grain;
        (first.max(1)..=first + (grain - 1)).map(move |end| Address { in_module: end - 1, ..site })
    }

    /// The stack of an allocation starts at the call of the allocator.
    fn stack(&mut self, frames: impl Iterator<Item = Address>, is_heap: bool) -> Vec<Address> {
        let mut restored = Vec::new();
        for site in frames {
            let callee = restored.last().copied();
            if callee.is_some() || is_heap {
                let chain = self.chains.entry((site, callee)).or_insert_with(|| {
                    chain(&self.code, site, callee, self.counted.get(&site)).unwrap_or_default()
                });
                if let Some(gap) = chain.gap {
                    let below = chain.frames[..gap].last().copied().or(callee);
                    let above = chain.frames.get(gap).copied().unwrap_or(site);
                    self.uncertain.extend(below.map(|below| (above, below)));
                }
                restored.extend(&chain.frames);
            }
            restored.push(site);
        }
        restored
    }
}

/// Without a `callee`, it leads to the system's allocator.
fn chain<'a>(
    code: &Code<'a>,
    site: Address,
    callee: Option<Address>,
    counted: Option<&Counted<'a>>,
) -> Option<Chain> {
    let callee = callee.map_or(Some(Target::System), |callee| code.holder(callee))?;
    let target = code.called_at(site).filter(|target| !target.leads_to(callee))?;
    let nothing = Counted::default();
    let Counted { counts, used } = counted.unwrap_or(&nothing);
    Some(Site::new(code, &[(site, target)], counts).chain_to(callee, used))
}

fn added_up<'a>(counts: impl Iterator<Item = (Target<'a>, u64)>) -> OrderedMap<Target<'a>, u64> {
    let mut sums = OrderedMap::<_, u64>::default();
    for (callee, calls) in counts {
        let sum = sums.entry(callee).or_default();
        *sum = sum.saturating_add(calls);
    }
    sums
}
