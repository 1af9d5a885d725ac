//! Chooses the functions to time in each file, and numbers them.

use std::collections::{BTreeMap, BTreeSet};

use gprof_analysis::events::Address;
use gprof_analysis::events::latency::{Obstacle, TimedCalls, TimedFunction};
use gprof_analysis::symbols::Binary;
use gprof_analysis::symbols::timed::{Match, Matcher};

use crate::code::detour::{Detour, Functions};
use crate::code::files::CodeFile;
use crate::shared_memory::layout::MOST_TIMED_FUNCTIONS;
use crate::tally::totals::Totals;

pub struct Choice {
    matcher: Matcher,
    /// By their numbers, each with its file.
    timed: Vec<(usize, Match)>,
    untimed: Vec<(Match, Obstacle)>,
}

impl Choice {
    pub fn new(matcher: Matcher) -> Self {
        Self { matcher, timed: Vec::new(), untimed: Vec::new() }
    }

    /// The detours for the file with this index, each with its function's number. `taken` has the
    /// addresses of the jumps that it has for other purposes.
    pub fn detours(&mut self, index: usize, file: &CodeFile, taken: &[u64]) -> Vec<(u64, Detour)> {
        let is_wanted = self.matcher.patterns().len() > 0;
        let binary = is_wanted.then(|| Binary::open(&file.lasting_path()?).ok()).flatten();
        let matches = binary.map(|binary| self.matcher.find(&binary)).unwrap_or_default();
        let Some(bytes) = (!matches.is_empty()).then(|| file.map()).flatten() else {
            return Vec::new();
        };
        let Ok(elf) = object::File::parse(&*bytes) else { return Vec::new() };
        let (code, mut all) = (Functions::of(&elf, &bytes), Vec::new());
        for function in matches {
            match self.detours_of(&function, &code, taken) {
                Ok(detours) => {
                    all.extend(detours.into_iter().map(|it| (self.timed.len() as u64, it)));
                    self.timed.push((index, function));
                }
                Err(obstacle) => self.untimed.push((function, obstacle)),
            }
        }
        all
    }

    fn detours_of(
        &self,
        function: &Match,
        code: &Functions,
        taken: &[u64],
    ) -> Result<Vec<Detour>, Obstacle> {
        let is_full = self.timed.len() == MOST_TIMED_FUNCTIONS;
        function.obstacle.or(is_full.then_some(Obstacle::TooMany)).map_or(Ok(()), Err)?;
        let detour = |span| match code.detour(span) {
            None => Err(Obstacle::Immovable),
            Some(detour) if taken.contains(&detour.address) => Err(Obstacle::IsAllocator),
            Some(detour) => Ok(detour),
        };
        function.spans.iter().map(detour).collect()
    }

    /// What the wanted programs of `totals` have timed, with moments from `start` on.
    /// `is_unreached` tells of a file whether some process has run it without its detours.
    pub fn describe(
        &self,
        totals: &Totals,
        start: f64,
        is_unreached: impl Fn(usize) -> bool,
    ) -> TimedCalls {
        let mut functions = BTreeMap::new();
        let programs = totals.programs.iter().filter(|&(&program, _)| totals.is_wanted(program));
        for (&number, calls) in programs.flat_map(|(_, program)| &program.timed) {
            let (timings, chosen) = (calls.timings(start), self.timed.get(number as usize));
            let Some((file, function)) = chosen.filter(|_| !timings.durations.is_empty()) else {
                continue;
            };
            let address = Address { module: *file, in_module: function.spans[0].start };
            let new = || TimedFunction {
                name: function.name.clone(),
                address,
                timings: Default::default(),
            };
            functions.entry(number).or_insert_with(new).timings.add(timings);
        }
        let unreached = self.timed.iter().filter(|(file, _)| is_unreached(*file));
        let unreached = unreached.map(|(_, function)| (function, Obstacle::Unreached));
        let untimed =
            Vec::from_iter(self.untimed.iter().map(|(it, why)| (it, *why)).chain(unreached));
        let called = functions.keys().map(|&number| &self.timed[number as usize].1);
        let answered = called.chain(untimed.iter().map(|it| it.0)).flat_map(|it| &it.patterns);
        let answered = BTreeSet::from_iter(answered.copied());
        let idle =
            self.matcher.patterns().enumerate().filter(|(place, _)| !answered.contains(place));
        let untimed = BTreeSet::from_iter(untimed.iter().map(|(it, why)| (it.name.clone(), *why)));
        TimedCalls {
            functions,
            untimed: untimed.into_iter().collect(),
            idle_patterns: idle.map(|(_, pattern)| pattern.to_owned()).collect(),
            dropped: 0,
        }
    }
}
