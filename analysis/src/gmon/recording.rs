//! Between a `gmon.out` and a [`Recording`], in both directions.

use std::collections::BTreeMap;
use std::ops::Range;

use super::callers::Callers;
use super::{Clock, Gmon, Histogram, RawArc, add_to};
use crate::events::{
    Address, CountedArc, Event, Module, Recording, Sampling, StackTable, Sums, Thread,
};
use crate::measure::{Measure, Unit};
use crate::symbols::{Binary, Hook, Symbol};

/// Where glibc's hooks do their counting, which a static program's histogram covers.
const BEHIND_THE_HOOK: [&str; 2] = ["__mcount_internal", "_mcount_internal"];
/// The narrowest bin that GNU gprof accepts.
const BIN_BYTES: u64 = 2;

impl Gmon {
    /// Places the samples and arcs in the functions of `program`.
    pub(crate) fn events(&self, program: &Binary) -> Recording {
        let callers = Callers::new(self, program);
        let in_program = |in_module| Address { module: 0, in_module };
        let is_in_linked_hooks =
            |address| program.linked_hooks.as_ref().is_some_and(|it| it.contains(&address));
        let mut sampling = self.sampling();
        let (mut stacks, mut sums) = (StackTable::default(), Sums::default());
        for (histogram, bins) in &self.samples {
            for (&bin, &samples) in bins {
                let span = histogram.span(bin);
                let span = program.plain_address(span.start)..span.end;
                let mut billed = 0.0;
                for (address, share) in shares(span, program, &callers) {
                    let part = samples as f64 * share;
                    let seconds = part / f64::from(sampling.rate.max(1));
                    let samples = ((billed + part).round() - f64::round(billed)) as u64;
                    billed += part;
                    if is_in_linked_hooks(address)
                        || program.symbols.at(address).is_some_and(is_counting)
                    {
                        sampling.recorder_seconds += seconds;
                    } else {
                        let stack = stacks.push(None, in_program(address));
                        sums.add(Event { samples, ..Event::new(0, stack, Measure::Cpu, seconds) });
                    }
                }
            }
        }
        let arcs = self.arcs.iter().map(|(&arc, &calls)| CountedArc {
            pid: 0,
            // The linked runtime puts the calls from outside the program there.
            caller: callers.find(arc).filter(|&site| !is_in_linked_hooks(site)).map(in_program),
            callee: in_program(program.plain_address(arc.callee)),
            import: None,
            calls,
        });
        let name = program.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Recording {
            linked: self.linked,
            members: Vec::new(),
            is_test_suite: false,
            modules: vec![Module { name, path: Some(program.path.clone()) }],
            threads: vec![Thread::default()],
            arcs: arcs.collect(),
            imports: Vec::new(),
            stacks,
            sums,
            timed_calls: Default::default(),
            more_measures: Vec::new(),
            sampling,
        }
    }

    fn sampling(&self) -> Sampling {
        match self.clock.clone() {
            None => Sampling::default(),
            Some(Clock { rate: 0, .. }) => {
                Sampling { unit: Unit::of_clock("samples"), ..Sampling::default() }
            }
            Some(Clock { rate, unit }) => {
                Sampling { rate, unit: Unit::of_clock(&unit), ..Sampling::default() }
            }
        }
    }

    /// What the format has room for: the time and the calls inside the first module.
    pub(crate) fn from_recording(recording: &Recording, program: &Binary) -> Self {
        let inside = |address: &Address| {
            let is_code =
                || program.has_code_in(address.in_module..address.in_module.saturating_add(1));
            (address.module == 0 && is_code()).then_some(address.in_module)
        };
        let mut gmon = Self::default();
        for arc in recording.arcs.iter().filter(|arc| arc.import.is_none()) {
            if let Some((caller, callee)) =
                arc.caller.as_ref().and_then(inside).zip(inside(&arc.callee))
            {
                let hook_returns = program.call_returning_to(callee + 1).is_some();
                let raw = RawArc { caller: caller + 1, callee: callee + u64::from(hook_returns) };
                add_to(&mut gmon.arcs, raw, arc.calls);
            }
        }

        let mut seconds = BTreeMap::<u64, f64>::new();
        for (key, sum) in recording.sums.of(Measure::Cpu) {
            if let Some(address) =
                recording.stacks.frames(key.stack).next().as_ref().and_then(inside)
            {
                *seconds.entry(address / BIN_BYTES).or_default() += sum.amount;
            }
        }
        let entry = program.symbols.all().first().map_or(0, |symbol| symbol.span.start / BIN_BYTES);
        let first = seconds.keys().next().copied().unwrap_or(entry);
        let end = seconds.keys().next_back().copied().unwrap_or(entry) + 1;
        let rate = if recording.sampling.rate == 0 { 100 } else { recording.sampling.rate };
        // Rounding the running sum keeps the total right.
        let (mut exact, mut written) = (0.0, 0);
        let bins = seconds.into_iter().map(|(bin, seconds)| {
            exact += seconds * f64::from(rate);
            let samples = exact.round() as u64 - written;
            written += samples;
            ((bin - first) as u32, samples)
        });
        let histogram =
            Histogram { low: first * BIN_BYTES, high: end * BIN_BYTES, bins: (end - first) as u32 };
        gmon.samples.insert(histogram, bins.filter(|&(_, samples)| samples > 0).collect());
        gmon.clock = Some(Clock { rate, unit: recording.sampling.unit.to_string() });
        gmon
    }
}

fn is_counting(function: &Symbol) -> bool {
    Hook::named(function.name.as_bytes()).is_some()
        || BEHIND_THE_HOOK.contains(&function.name.as_str())
}

/// Shares a bin among its functions by their bytes in it, leaving out those that never ran.
fn shares(bin: Range<u64>, program: &Binary, callers: &Callers) -> Vec<(u64, f64)> {
    let functions = program.symbols.within(bin.clone());
    let ran = |function: &Symbol| callers.ran(function) || is_counting(function);
    let any_ran = functions.iter().any(ran);
    let overlaps: Vec<Range<u64>> = functions
        .iter()
        .filter(|function| !any_ran || ran(function))
        .map(|function| function.span.start.max(bin.start)..function.span.end.min(bin.end))
        .filter(|overlap| !overlap.is_empty())
        .collect();
    let bytes = |overlap: &Range<u64>| (overlap.end - overlap.start) as f64;
    let all_bytes: f64 = overlaps.iter().map(bytes).sum();
    if overlaps.is_empty() {
        return vec![(bin.start, 1.0)];
    }
    overlaps.iter().map(|overlap| (overlap.start, bytes(overlap) / all_bytes)).collect()
}
