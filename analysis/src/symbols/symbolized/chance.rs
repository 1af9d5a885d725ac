//! Which calls may differ between two runs of one program on one input.
//!
//! Threads race, and hash tables are seeded at random. The code that deals with either is known by
//! its names, and passes the doubt on to what it calls.

use std::sync::LazyLock;

use petgraph::graph::DiGraph;
use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

use super::named::{Calls, FunctionId, Identity, Symbolized};
use crate::symbols::item_path::{last_named, segments};

/// What chance decides, the weightiest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    /// Who waits, spins, wakes and polls.
    Timing,
    /// Which keys collide.
    Hashing,
    /// How many comparisons it takes to order items that came from either.
    Order,
}

/// At most so many of a function's calls are up to chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chance {
    pub cause: Cause,
    pub calls: u64,
}

impl Chance {
    /// Both together.
    pub fn and(self, other: Self) -> Self {
        Self { cause: self.cause.min(other.cause), calls: self.calls.saturating_add(other.calls) }
    }
}

/// Each row: a cause, whether it reaches the user's own functions, and the library code.
const SOURCES: [(Cause, bool, &str); 6] = [
    (Cause::Timing, true, r"Condvar::wait|condition_variable::wait"),
    (
        Cause::Timing,
        false,
        r"\b(std::sync::(mp[ms]c|poison|barrier)|std::sys::(sync::(mutex|condvar|rwlock|thread_parking)|pal::unix::futex)|std::thread::(scoped|Thread|thread::Thread|(functions::)?(park|yield_now|sleep))|core::task|crossbeam\w*|parking_lot\w*|flume|rayon\w*|tokio|mio|futures_\w+|async_\w+)\b",
    ),
    (
        Cause::Hashing,
        true,
        r"^<*hashbrown::.*::(find\w*|equivalent\w*|\w*rehash\w*)\b|as (hashbrown|equivalent)::Equivalent",
    ),
    (Cause::Hashing, false, r"^<*hashbrown::(raw|control)::"),
    (Cause::Order, true, r"^(core|alloc)::slice::(sort|stable_sort)|btree::.*::(search|find)_\w+"),
    (Cause::Order, true, r"^alloc::collections::binary_heap::.*::sift_"),
];
/// The user's code calls these as often as it has work, however they then fare.
const REQUESTS: [&str; 3] = ["send", "recv", "spawn"];

/// What a library function's name says of the calls that it makes.
#[derive(Clone, Copy, Default)]
struct Source {
    cause: Option<Cause>,
    for_own_code: Option<Cause>,
}

impl Source {
    fn of(function: &Identity) -> Self {
        // Unicode's classes would take far longer to compile than to use.
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            let patterns = RegexSetBuilder::new(SOURCES.map(|row| row.2)).unicode(false).build();
            patterns.expect("valid patterns")
        });
        if function.owning_crate.is_own() {
            return Self::default();
        }
        let rows = PATTERNS.matches(function.name.as_bytes());
        let rows = Vec::from_iter(rows.iter().map(|row| SOURCES[row]));
        Self {
            cause: rows.first().map(|row| row.0),
            for_own_code: rows.iter().find(|row| row.1).map(|row| row.0),
        }
    }
}

/// The doubt about one function's calls, and the part of it that it passes on to own code.
#[derive(Clone, Copy, Default)]
struct Doubt {
    all: Option<Chance>,
    for_own_code: Option<Chance>,
}

struct Tracer<'a> {
    run: &'a Symbolized,
    counts: Vec<u64>,
    sources: Vec<Source>,
    doubts: Vec<Doubt>,
}

impl Symbolized {
    /// For each function. In a program without races or hash tables, nothing is up to chance.
    pub fn chances(&self) -> Vec<Option<Chance>> {
        let sources = self.functions.iter().map(Source::of).collect();
        let doubts = vec![Doubt::default(); self.functions.len()];
        let mut tracer = Tracer { run: self, counts: self.counts(), sources, doubts };
        let mut calls_to = vec![Vec::new(); self.functions.len()];
        self.calls.iter().for_each(|calls| calls_to[calls.callee].push(calls));
        for callee in tracer.callers_first() {
            let doubts = Vec::from_iter(calls_to[callee].iter().map(|calls| tracer.doubt(calls)));
            tracer.doubts[callee] = Doubt {
                all: sum(doubts.iter().map(|doubt| doubt.all)),
                for_own_code: sum(doubts.iter().map(|doubt| doubt.for_own_code)),
            };
        }
        let has = |cause| tracer.doubts.iter().any(|it| it.all.is_some_and(|it| it.cause == cause));
        let (races, hashes) = (has(Cause::Timing), has(Cause::Hashing));
        let chance = |(id, doubt): (FunctionId, &Doubt)| match tracer.counts[id] {
            calls @ 1.. if races && is_polled(&self.functions[id]) => {
                Some(Chance { cause: Cause::Timing, calls })
            }
            _ => doubt.all.filter(|_| races || hashes),
        };
        tracer.doubts.iter().enumerate().map(chance).collect()
    }
}

impl Tracer<'_> {
    /// Within a cycle the order is arbitrary, so a doubt goes round it at most once.
    fn callers_first(&self) -> Vec<FunctionId> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.counts.iter().for_each(|_| _ = graph.add_node(()));
        let calls = self.run.calls.iter();
        graph.extend_with_edges(calls.filter_map(|it| Some((self.caller(it)?, it.callee))));
        let groups = petgraph::algo::kosaraju_scc(&graph);
        groups.into_iter().rev().flatten().map(|node| node.index()).collect()
    }

    /// The functions at the site of a call, innermost first.
    fn frames(&self, calls: &Calls) -> impl Iterator<Item = FunctionId> + Clone {
        calls.site.into_iter().flat_map(|site| &self.run.sites[site]).map(|frame| frame.function)
    }

    /// The innermost of them whose own calls were counted.
    fn caller(&self, calls: &Calls) -> Option<FunctionId> {
        self.frames(calls).find(|&function| self.counts[function] > 0)
    }

    fn is_own(&self, function: FunctionId) -> bool {
        self.run.functions[function].owning_crate.is_own()
    }

    fn doubt(&self, calls: &Calls) -> Doubt {
        let library = self.frames(calls).take_while(|&function| !self.is_own(function));
        let path = segments(&self.run.functions[calls.callee].name);
        let is_request =
            library.clone().next().is_none() && REQUESTS.contains(&path[last_named(&path)]);
        let named = library.chain((!is_request).then_some(calls.callee)).map(|id| self.sources[id]);
        let of = |cause: fn(Source) -> Option<Cause>, doubt: fn(Doubt) -> Option<Chance>| {
            let whole = |cause| Chance { cause, calls: calls.count };
            named.clone().filter_map(cause).min().map(whole).or_else(|| {
                let caller = self.caller(calls)?;
                let Chance { cause, calls: doubted } = doubt(self.doubts[caller])?;
                // These calls may all have come from the caller's doubtful ones.
                let each = (calls.count as f64 / self.counts[caller] as f64).max(1.0);
                Some(Chance { cause, calls: calls.count.min((doubted as f64 * each) as u64) })
            })
        };
        let for_own_code = of(|source| source.for_own_code, |doubt| doubt.for_own_code);
        let is_own = self.is_own(calls.callee);
        let all = if is_own { for_own_code } else { of(|source| source.cause, |doubt| doubt.all) };
        Doubt { all, for_own_code }
    }
}

fn sum(chances: impl Iterator<Item = Option<Chance>>) -> Option<Chance> {
    chances.flatten().reduce(Chance::and)
}

/// An executor calls a future each time it is woken.
fn is_polled(function: &Identity) -> bool {
    let is_async = |alias: &String| {
        alias.ends_with(" (async)")
            || alias.rsplit("::").next().is_some_and(|it| it.starts_with("{async"))
    };
    function.alias.as_ref().is_some_and(is_async) || function.name.contains(">::poll")
}
