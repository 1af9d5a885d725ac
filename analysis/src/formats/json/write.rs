//! Joins the profiles of a run's measures into one table of functions, arcs and lines.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{
    Amount, ArcRow, CalleeRow, Document, FunctionRow, LineRow, MeasureRow, Measures, SCHEMA,
    SourceRow, ThreadFunctionRow, ThreadRow,
};
use super::latency::LatencyRow;
use super::layout::to_text;
use crate::costs::{Function, Profile};
use crate::events::ordered::OrderedMap;
use crate::measure::Measure;
use crate::render::{Report, threads};
use crate::symbols::source::{Location, SourceId};

/// The measure that was asked for decides the order of the functions, and which are the top ones.
pub fn render(report: &Report) -> String {
    to_text(&Document::of(report))
}

#[derive(Default)]
struct Rows {
    /// By their ids in the run.
    functions: OrderedMap<usize, FunctionRow>,
    arcs: BTreeMap<(usize, usize), ArcRow>,
    lines: OrderedMap<(usize, Location), LineRow>,
    sources: BTreeSet<SourceId>,
    threads: OrderedMap<usize, ThreadRow>,
}

impl Document {
    pub fn of(report: &Report) -> Self {
        let profile = report.profile;
        let omitted = profile.functions.len() - report.top_functions().len();
        let mut rows = Rows::default();
        rows.list(profile, report.top_functions());
        for other in report.other_measures.iter().filter(|_| omitted == 0) {
            rows.list(other, &other.functions);
        }
        for latency in &profile.latencies {
            rows.list(profile, std::slice::from_ref(&latency.function));
            rows.functions[&latency.function.id_in_run].latency = Some(LatencyRow::of(latency));
        }
        for profile in [profile].into_iter().chain(report.other_measures) {
            rows.add(profile, report.threads);
        }
        let (cpu, others): (Vec<_>, Vec<_>) =
            report.every_measure().into_iter().partition(|it| it.measure == Measure::Cpu);
        let source_row = |id: SourceId| SourceRow {
            file: profile.sources[id].name.clone(),
            path: profile.sources[id].path.to_string_lossy().into_owned(),
            edition: profile.sources[id].edition,
        };
        let counted_only =
            profile.counted_only.iter().filter(|_| omitted == 0).zip(rows.functions.len()..);
        let measure_row = |it: &Profile| {
            (
                it.measure,
                MeasureRow { unit: it.unit(), total: Amount(it.amount), samples: it.samples },
            )
        };
        Self {
            schema: SCHEMA,
            command: profile.command.clone(),
            view: profile.view.flags(),
            cpu_seconds: cpu.first().map_or(0.0, |cpu| cpu.amount + 0.0),
            wall_seconds: profile.wall_seconds,
            repeats: profile.repeats,
            stretch_seconds: profile.time_range.as_ref().map(|it| [it.start, it.end]),
            slower_than_seconds: profile.view.slow_calls().map(|class| class.least_seconds()),
            recorder_seconds: profile.sampling.recorder_seconds,
            samples: cpu.first().map_or(0, |cpu| cpu.samples),
            sample_rate: cpu.first().map_or(profile.sampling.rate, |cpu| {
                cpu.sampling.mean_rate(cpu.samples, cpu.amount)
            }),
            sample_rate_range: profile.sampling.slow_rate.map(|slow| [slow, profile.sampling.rate]),
            clock: profile.sampling.clock,
            unit: profile.sampling.unit.clone(),
            total_times: profile.sampling.total_times,
            library_calls_counted: profile.sampling.counts_library_calls,
            measures: others.into_iter().map(measure_row).collect(),
            peak_resident_bytes: profile.resident_peak,
            omitted_functions: Some(omitted).filter(|&count| count > 0),
            findings: report.findings.to_vec(),
            counted_only: counted_only.map(|(it, id)| function_row(profile, it, id)).collect(),
            functions: rows.functions.into_values().collect(),
            arcs: rows.arcs.into_values().collect(),
            lines: rows.lines.into_values().collect(),
            sources: rows.sources.into_iter().map(source_row).collect(),
            threads: report.threads.then(|| rows.threads.into_values().collect()),
        }
    }
}

impl Rows {
    /// Gives a row to each of `functions` that has none.
    fn list(&mut self, profile: &Profile, functions: &[Function]) {
        for function in functions {
            let id = self.functions.len();
            self.sources.extend(function.location.map(|location| location.source));
            self.functions
                .entry(function.id_in_run)
                .or_insert_with(|| function_row(profile, function, id));
        }
    }

    /// Fills in one measure, for the functions that have rows.
    fn add(&mut self, profile: &Profile, with_threads: bool) {
        let ids = profile.functions.iter().map(|function| {
            let FunctionRow { id, self_seconds, total_seconds, samples, measures, .. } =
                self.functions.get_mut(&function.id_in_run)?;
            let amounts = [function.self_amount, function.total_amount];
            measures.set([self_seconds, total_seconds], profile.measure, amounts);
            if profile.measure.is_clocked() && profile.sampling.clock.is_some() {
                *samples = Some(function.self_samples);
            }
            Some(*id)
        });
        let ids: Vec<Option<usize>> = ids.collect();
        self.add_arcs(profile, &ids);
        self.add_lines(profile, &ids);
        if with_threads {
            self.add_threads(profile, &ids);
        }
    }

    fn add_arcs(&mut self, profile: &Profile, ids: &[Option<usize>]) {
        for arc in &profile.arcs {
            let Some((caller, callee)) = ids[arc.caller].zip(ids[arc.callee]) else { continue };
            let (calls, via_tail_call) = (arc.calls, arc.via_tail_call);
            let measures = Measures::default();
            let new = ArcRow { caller, callee, calls, via_tail_call, seconds: 0.0, measures };
            let row = self.arcs.entry((caller, callee)).or_insert(new);
            row.measures.set(&mut row.seconds, profile.measure, arc.amount);
        }
    }

    fn add_lines(&mut self, profile: &Profile, ids: &[Option<usize>]) {
        for line in &profile.lines {
            let Some(function) = ids[line.function] else { continue };
            self.sources.insert(line.location.source);
            let row = self.lines.entry((function, line.location)).or_insert_with(|| LineRow {
                function,
                file: profile.sources[line.location.source].name.clone(),
                line: line.location.line,
                ..LineRow::default()
            });
            let cpu = [&mut row.self_seconds, &mut row.total_seconds];
            row.measures.set(cpu, profile.measure, [line.self_amount, line.total_amount]);
            for call in &line.calls {
                let Some(callee) = ids[call.callee] else { continue };
                let place = row.callees.binary_search_by_key(&callee, |row| row.callee);
                let place = place.unwrap_or_else(|place| {
                    let (calls, measures) = (call.calls, Measures::default());
                    row.callees.insert(place, CalleeRow { callee, calls, seconds: 0.0, measures });
                    place
                });
                let CalleeRow { seconds, measures, .. } = &mut row.callees[place];
                measures.set(seconds, profile.measure, call.amount);
            }
        }
    }

    fn add_threads(&mut self, profile: &Profile, ids: &[Option<usize>]) {
        for time in threads::times(profile) {
            let row = self.threads.entry(time.index).or_insert_with(|| ThreadRow {
                pid: time.thread.pid,
                tid: time.thread.tid,
                name: time.thread.name.clone(),
                ..ThreadRow::default()
            });
            row.measures.set(&mut row.cpu_seconds, profile.measure, time.amount);
            if profile.measure == Measure::Cpu {
                let listed = time.functions.into_iter().filter_map(|(function, self_seconds)| {
                    Some(ThreadFunctionRow { function: ids[function]?, self_seconds })
                });
                (row.samples, row.functions) = (time.samples, listed.collect());
            }
        }
    }
}

/// Without its amounts.
fn function_row(profile: &Profile, function: &Function, id: usize) -> FunctionRow {
    FunctionRow {
        id,
        name: function.name.clone(),
        alias: function.alias.clone(),
        krate: function.owning_crate.krate.clone(),
        owner: function.owning_crate.owner,
        module: function.module.clone(),
        file: function.location.map(|at| profile.sources[at.source].name.clone()),
        line: function.location.map(|at| at.line),
        calls: function.calls,
        calls_partial: function.calls_partial,
        library: function.is_library,
        counted_in_second_run: function.is_recounted,
        variable_calls: function.variable_calls,
        calls_per_run: function.calls_per_run,
        inlined: function.inlined,
        cycle: function.cycle,
        ..FunctionRow::default()
    }
}
