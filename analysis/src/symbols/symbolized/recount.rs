//! Gives a run the counts of a second run of the same program, which was built with inlining off.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::named::{Calls, Frame, FunctionId, Identity, SiteId, Symbolized};
use crate::events::ordered::OrderedSet;
use crate::symbols::owner::is_rust;
use crate::symbols::source::{Location, SourceId};

/// Real chains of inlined library code are shorter.
const DEEPEST_INLINING: usize = 64;

/// A function that both runs counted, and differently.
pub(crate) struct Disagreement {
    pub name: String,
    pub first: u64,
    pub second: u64,
}

/// What a function and its inlined copies have in common.
type Key = (String, String, Option<Location>);

impl Symbolized {
    /// `inlined` names the functions that have an inlined copy, whether or not a sample hit it.
    /// All others keep the counts that belong to this run's times. Only those of the second
    /// run's functions that are `steady` can disagree.
    pub fn take_counts(
        &mut self,
        second: &Self,
        inlined: &FxHashSet<&str>,
        steady: &[bool],
    ) -> Vec<Disagreement> {
        let sources = self.adopt_sources(second);
        let (chief, ids) = self.adopt_functions(second, &sources);
        let (mut firsts, mut seconds) = (vec![0_u64; chief.len()], vec![0_u64; chief.len()]);
        self.own_counts().iter().zip(&chief).for_each(|(count, &id)| firsts[id] += count);
        second.own_counts().iter().zip(&ids).for_each(|(count, &id)| seconds[id] += count);

        let mut is_partial = Vec::from_iter(firsts.iter().map(|&count| count == 0));
        for (function, &id) in self.functions.iter().zip(&chief) {
            is_partial[id] |= function.inlined || inlined.contains(self.stem(function));
        }
        // An optimizer turns recursion into loops.
        let recursive = |it: &&Calls| it.site.is_some_and(|site| second.host(site) == it.callee);
        second.calls.iter().filter(recursive).for_each(|it| is_partial[ids[it.callee]] = true);
        let is_taken = |id: FunctionId| is_partial[id] && seconds[id] > firsts[id];

        let steady = (0..ids.len()).filter(|&id| steady[id]).map(|id| ids[id]);
        let disagreements = BTreeSet::from_iter(steady).into_iter().filter_map(|id| {
            let (function, first, second) = (&self.functions[id], firsts[id], seconds[id]);
            let differs = first.min(second) > 0 && first != second && !is_taken(id);
            (differs && function.owning_crate.is_own()).then(|| Disagreement {
                name: function.name.clone(),
                first,
                second,
            })
        });
        let mut disagreements = Vec::from_iter(disagreements);
        disagreements.sort_by_key(|it| std::cmp::Reverse(it.first.abs_diff(it.second)));

        // One count covers a function and its inlined copies, so they become one row.
        for frame in self.sites.iter_mut().flatten().filter(|it| is_taken(chief[it.function])) {
            frame.function = chief[frame.function];
        }
        self.functions.iter_mut().enumerate().for_each(|(id, it)| it.is_recounted = is_taken(id));
        // What the second run counted whole is whole, whichever run's count stays.
        for calls in &second.calls {
            let is_partial = second.functions[calls.callee].calls_partial;
            self.functions[ids[calls.callee]].calls_partial = is_partial;
        }
        let pids = self.pids_for(second);
        self.calls.retain(|calls| !is_taken(chief[calls.callee]));
        let sites = Sites { second, ids: &ids, sources: &sources, callers: sole_callers(second) };
        let mut added = OrderedSet::<Vec<Frame>>::default();
        for calls in second.calls.iter().filter(|calls| is_taken(ids[calls.callee])) {
            let frames = calls.site.map(|site| sites.frames(site, &self.functions));
            let site = frames.map(|frames| self.sites.len() + added.insert_full(frames).0);
            if calls.site.is_some_and(|it| second.via_tail_calls.contains(&(it, calls.callee))) {
                self.via_tail_calls.extend(site.map(|site| (site, ids[calls.callee])));
            }
            let pid = pids.get(&calls.pid).copied().unwrap_or(0);
            self.calls.push(Calls { pid, site, callee: ids[calls.callee], count: calls.count });
        }
        self.sites.extend(added);
        disagreements
    }

    /// Our id of each of the second run's sources.
    fn adopt_sources(&mut self, second: &Self) -> Vec<SourceId> {
        let ours = self.sources.iter().enumerate().map(|(id, it)| (in_any_build(&it.path), id));
        let ours: FxHashMap<String, SourceId> = ours.collect();
        let ids = second.sources.iter().map(|source| {
            ours.get(&in_any_build(&source.path)).copied().unwrap_or_else(|| {
                self.sources.push(source.clone());
                self.sources.len() - 1
            })
        });
        ids.collect()
    }

    /// The function that stands for each of ours, and for each of the second run's.
    fn adopt_functions(&mut self, second: &Self, sources: &[SourceId]) -> (Vec<usize>, Vec<usize>) {
        let mut chiefs = FxHashMap::<Key, FunctionId>::default();
        let mut real_first = Vec::from_iter(self.functions.iter().enumerate());
        real_first.sort_by_key(|(_, function)| function.inlined);
        real_first.into_iter().for_each(|(id, it)| _ = chiefs.entry(self.key(it)).or_insert(id));
        let ids = second.functions.iter().zip(second.own_counts()).map(|(function, calls)| {
            let location = function.location.map(|at| moved(at, sources));
            let inlined = function.inlined || calls > 0;
            let function = Identity { location, inlined, ..function.clone() };
            *chiefs.entry(self.key(&function)).or_insert_with(|| {
                self.functions.push(function);
                self.functions.len() - 1
            })
        });
        let ids = Vec::from_iter(ids);
        (self.functions.iter().map(|function| chiefs[&self.key(function)]).collect(), ids)
    }

    fn key(&self, function: &Identity) -> Key {
        (function.module.clone(), self.stem(function).to_owned(), function.location)
    }

    /// A static C++ function has its parameters in its symbol only.
    fn stem<'a>(&self, function: &'a Identity) -> &'a str {
        let source = function.location.map(|at| self.sources[at.source].path.as_path());
        let is_bare = source.is_some() && !is_rust(&function.name, source);
        let stem = function.name.split('(').next().filter(|it| is_bare && !it.contains([':', '<']));
        stem.filter(|stem| !stem.is_empty()).unwrap_or(&function.name)
    }

    /// Ours for each of the second run's, if the two have as many processes.
    fn pids_for(&self, second: &Self) -> FxHashMap<u32, u32> {
        let [ours, theirs] =
            [self, second].map(|it| BTreeSet::from_iter(it.calls.iter().map(|it| it.pid)));
        let are_alike = ours.len() == theirs.len();
        theirs.into_iter().zip(ours).filter(|_| are_alike).collect()
    }
}

/// The second run's call sites, as they would be in the first.
struct Sites<'a> {
    second: &'a Symbolized,
    ids: &'a [FunctionId],
    sources: &'a [SourceId],
    callers: FxHashMap<FunctionId, Option<Vec<Frame>>>,
}

impl Sites<'_> {
    /// A call from inlined library code is shown as its caller's, so the frames go on up to that.
    fn frames(&self, site: SiteId, functions: &[Identity]) -> Vec<Frame> {
        let mut frames = self.second.sites[site].clone();
        let ours = |frame: &Frame| &functions[self.ids[frame.function]];
        while frames.len() < DEEPEST_INLINING
            && frames.iter().all(|frame| ours(frame).inlined && !ours(frame).owning_crate.is_own())
            && let Some(Some(above)) = self.callers.get(&frames[frames.len() - 1].function)
        {
            frames.extend(above);
        }
        let frames = frames.into_iter().map(|Frame { function, location }| Frame {
            function: self.ids[function],
            location: location.map(|at| moved(at, self.sources)),
        });
        frames.collect()
    }
}

/// For each function, the frames that call it if they are always those of one function.
fn sole_callers(run: &Symbolized) -> FxHashMap<FunctionId, Option<Vec<Frame>>> {
    let mut callers = FxHashMap::<FunctionId, Option<Vec<Frame>>>::default();
    for calls in &run.calls {
        let frames = calls.site.map(|site| run.sites[site].clone());
        let known = callers.entry(calls.callee).or_insert_with(|| frames.clone());
        *known = known.take().zip(frames).and_then(|(known, frames)| {
            let common = known.iter().zip(&frames).map(|(one, other)| {
                let location = one.location.filter(|_| one.location == other.location);
                (one.function == other.function).then_some(Frame { location, ..*one })
            });
            common.collect::<Option<_>>().filter(|_| known.len() == frames.len())
        });
    }
    callers
}

fn moved(location: Location, sources: &[SourceId]) -> Location {
    Location { source: sources[location.source], ..location }
}

/// Each build has a target folder of its own for what its build scripts write.
fn in_any_build(source: &Path) -> String {
    let path = source.to_string_lossy();
    let in_build = path.split_once("/gprof/build/").and_then(|(_, rest)| rest.split_once('/'));
    in_build.map_or(&*path, |(_, rest)| rest).to_owned()
}
