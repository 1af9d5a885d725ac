//! Reads a JSON report back, trusting nothing in it.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::document::{Document, FunctionRow, LineRow, SCHEMA, SourceRow};
use super::rows_of::RowsOf;
use crate::costs::{CallArc, Function, FunctionId, Latency, Line, LineCall, Profile, View};
use crate::events::Sampling;
use crate::file::error::{Error, Fault};
use crate::file::{self, Limit};
use crate::finding::Finding;
use crate::measure::Measure;
use crate::render::secrets::mask_stored;
use crate::symbols::owner::{self, Clues, Owner, OwningCrate};
use crate::symbols::source::{Location, Source, SourceId};

/// Room for about 80,000 functions. A file this large is still refused within 200 MB if corrupt.
const LIMIT: Limit = Limit(64 << 20, "64 MiB for a JSON report");
/// Far beyond any run, and small enough that no sum overflows.
const MOST_AMOUNT: f64 = 1e19;
/// The row that holds the time of the functions that `--top` left out.
const OMITTED: &str = "[left out by --top]";

/// What a report holds.
#[derive(Debug)]
pub struct Saved {
    /// One for each measure, CPU time first. They have no stacks and no threads.
    pub profiles: Vec<Profile>,
    /// Those that were not silenced when it was written.
    pub findings: Vec<Finding>,
}

/// Reads the report at `path`.
pub fn read(path: &Path) -> Result<Saved, Error> {
    let saved = file::read(path, LIMIT).and_then(|bytes| parse(&bytes)).and_then(|document| {
        let others = document.measures.keys().filter(|&&measure| measure != Measure::Cpu);
        let profiles = [&Measure::Cpu].into_iter().chain(others).map(|&it| document.profile(it));
        Ok(Saved { profiles: profiles.collect::<Result<_, _>>()?, findings: document.findings })
    });
    saved.map_err(|fault| fault.in_file(path))
}

/// Whether `profile` was read from a report that `--top` had cut short.
pub fn is_cut(profile: &Profile) -> bool {
    profile.functions.iter().any(|function| function.name == OMITTED)
}

fn parse(bytes: &[u8]) -> Result<Document, Fault> {
    #[derive(Deserialize)]
    struct Outline {
        schema: Option<u64>,
        /// A sweep and a diff have a schema too, but not this.
        cpu_seconds: Option<IgnoredAny>,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Fault::NotAReport);
    }
    // This pass keeps nothing, so a broken file costs no memory, and a later schema need not fit ours.
    let outline: Outline = serde_json::from_slice(bytes).map_err(corrupt)?;
    match outline.schema {
        Some(SCHEMA) if outline.cpu_seconds.is_some() => {
            let mut document: Document = serde_json::from_slice(bytes).map_err(corrupt)?;
            mask_stored(&mut document.command, &mut document.findings);
            Ok(document)
        }
        Some(later @ 2..) => Err(Fault::LaterSchema(later)),
        _ => Err(Fault::NotAReport),
    }
}

fn corrupt(reason: impl ToString) -> Fault {
    Fault::CorruptReport(crate::render::text::elided(&reason.to_string(), 200))
}

fn sane(amount: f64) -> Result<f64, Fault> {
    let is_sane = (0.0..MOST_AMOUNT).contains(&amount);
    if is_sane {
        Ok(amount)
    } else {
        Err(corrupt(format_args!("{amount:e} is not a possible time")))
    }
}

impl Document {
    fn profile(&self, measure: Measure) -> Result<Profile, Fault> {
        let (amount, samples) = match self.measures.get(&measure) {
            Some(whole) if measure != Measure::Cpu => (whole.total.0, whole.samples),
            _ => (self.cpu_seconds, self.samples),
        };
        let mut sources = Sources::of(&self.sources);
        let rows = RowsOf::new(self, measure);
        let functions = self.functions.iter().filter(|row| rows.has_function(row.id));
        let functions = functions.map(|row| row.function(measure, &mut sources));
        let mut functions: Vec<Function> = functions.collect::<Result<_, _>>()?;
        if !functions.iter().all(|function| function.owning_crate.is_known()) {
            find_owning_crates(&mut functions, &sources.list);
        }
        if self.omitted_functions.is_some() {
            functions.push(omitted(sane(amount)?, &functions));
        }
        functions.sort_by(|a, b| b.self_amount.total_cmp(&a.self_amount));
        let ids = Ids::of(&functions)?;
        let counted_only = self.counted_only.iter().map(|row| row.function(measure, &mut sources));
        let counted_only = counted_only.collect::<Result<_, _>>()?;

        let timed = self.functions.iter().filter_map(|row| Some((row, row.latency.as_ref()?)));
        let timed = timed.map(|(row, it)| Ok(it.latency(row.function(measure, &mut sources)?)));
        let mut latencies: Vec<Latency> = timed.collect::<Result<_, Fault>>()?;
        latencies.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));

        let arcs = self.arcs.iter().filter(|row| rows.has_arc(row)).map(|row| {
            let amount = sane(row.measures.get(row.seconds, measure))?;
            Ok(CallArc {
                caller: ids.get(row.caller)?,
                callee: ids.get(row.callee)?,
                calls: row.calls,
                via_tail_call: row.via_tail_call,
                amount,
            })
        });
        let mut arcs: Vec<CallArc> = arcs.collect::<Result<_, Fault>>()?;
        arcs.sort_by_key(|arc| (arc.caller, arc.callee));
        let lines = self.lines.iter().filter(|row| rows.has_line(row));
        let lines = lines.map(|row| row.line(measure, &rows, &ids, &mut sources));
        let mut lines: Vec<Line> = lines.collect::<Result<_, _>>()?;
        lines.sort_by(|a, b| b.self_amount.total_cmp(&a.self_amount));
        let view = View::from_flags(&self.view).ok_or_else(|| corrupt("its view is unknown"))?;
        let heap =
            Measure::HEAP.map(|it| self.measures.get(&it).map_or(0.0, |whole| whole.total.0));
        Ok(Profile {
            command: self.command.clone(),
            measure,
            heap: (view.is_whole() && self.measures.contains_key(&Measure::Peak)).then_some(heap),
            resident_peak: self.peak_resident_bytes,
            view,
            sampling: Sampling {
                rate: self.sample_rate_range.map_or(self.sample_rate, |[_, highest]| highest),
                slow_rate: self.sample_rate_range.map(|[lowest, _]| lowest),
                clock: self.clock,
                unit: self.unit.clone(),
                total_times: self.total_times,
                counts_library_calls: self.library_calls_counted,
                recorder_seconds: sane(self.recorder_seconds)?,
            },
            samples,
            amount: sane(amount)?,
            wall_seconds: self.wall_seconds.map(sane).transpose()?,
            repeats: self.repeats,
            time_range: self.stretch_seconds.map(|[from, to]| from..to),
            functions,
            counted_only,
            latencies,
            arcs,
            lines,
            sources: sources.list,
            ..Profile::default()
        })
    }
}

/// For a report that was written without them.
fn find_owning_crates(functions: &mut [Function], sources: &[Source]) {
    let clues = functions.iter().map(|function| Clues {
        name: &function.name,
        module: &function.module,
        files_owner: Owner::of_file_named(&function.module),
        source: function.location.map(|at| sources[at.source].path.as_path()),
        compiled_in: None,
        is_counted: function.calls.is_some(),
    });
    let owning_crates = owner::owning_crates(&Vec::from_iter(clues), &[]);
    functions
        .iter_mut()
        .zip(owning_crates)
        .for_each(|(function, owning_crate)| function.owning_crate = owning_crate);
}

fn omitted(whole: f64, shown: &[Function]) -> Function {
    let amount = (whole - shown.iter().map(|function| function.self_amount).sum::<f64>()).max(0.0);
    Function {
        id_in_run: usize::MAX,
        name: OMITTED.to_owned(),
        self_amount: amount,
        total_amount: amount,
        ..Function::default()
    }
}

impl FunctionRow {
    fn function(&self, measure: Measure, sources: &mut Sources) -> Result<Function, Fault> {
        let [own, total] = self.measures.get([self.self_seconds, self.total_seconds], measure);
        let place = self.file.as_ref().zip(self.line);
        Ok(Function {
            id_in_run: self.id,
            name: self.name.clone(),
            alias: self.alias.clone(),
            owning_crate: OwningCrate { krate: self.krate.clone(), owner: self.owner },
            module: self.module.clone(),
            location: place.map(|(file, line)| sources.location(file, line)),
            calls: self.calls,
            calls_partial: self.calls_partial,
            is_library: self.library,
            is_recounted: self.counted_in_second_run,
            variable_calls: self.variable_calls,
            calls_per_run: self.calls_per_run,
            self_amount: sane(own)?,
            self_samples: self.samples.filter(|_| measure == Measure::Cpu).unwrap_or(0),
            self_in_kernel: if measure.includes_kernel() {
                self.measures.get([0.0; 2], Measure::Kernel)[0]
            } else {
                0.0
            },
            total_amount: sane(total)?,
            inlined: self.inlined,
            cycle: self.cycle,
        })
    }
}

impl LineRow {
    fn line(
        &self,
        measure: Measure,
        rows: &RowsOf,
        ids: &Ids,
        sources: &mut Sources,
    ) -> Result<Line, Fault> {
        let [own, total] = self.measures.get([self.self_seconds, self.total_seconds], measure);
        let calls = self.callees.iter().filter(|row| rows.has_callee(row)).map(|row| {
            let amount = sane(row.measures.get(row.seconds, measure))?;
            Ok(LineCall { callee: ids.get(row.callee)?, calls: row.calls, amount })
        });
        Ok(Line {
            function: ids.get(self.function)?,
            location: sources.location(&self.file, self.line),
            self_amount: sane(own)?,
            total_amount: sane(total)?,
            calls: calls.collect::<Result<_, Fault>>()?,
        })
    }
}

/// From the report's ids to places in the profile.
struct Ids(FxHashMap<usize, FunctionId>);

impl Ids {
    fn of(functions: &[Function]) -> Result<Self, Fault> {
        let mut ids = FxHashMap::default();
        for (place, Function { id_in_run: id, .. }) in functions.iter().enumerate() {
            if ids.insert(*id, place).is_some() {
                return Err(corrupt(format_args!("two functions have the id {id}")));
            }
        }
        Ok(Self(ids))
    }

    fn get(&self, id: usize) -> Result<FunctionId, Fault> {
        self.0.get(&id).copied().ok_or_else(|| corrupt(format_args!("no function has the id {id}")))
    }
}

/// Source files by name. A report need not list those that it names.
struct Sources {
    list: Vec<Source>,
    ids: FxHashMap<String, SourceId>,
}

impl Sources {
    fn of(rows: &[SourceRow]) -> Self {
        let ids = rows.iter().enumerate().map(|(id, row)| (row.file.clone(), id)).collect();
        let source = |row: &SourceRow| Source {
            name: row.file.clone(),
            path: (&row.path).into(),
            edition: row.edition,
        };
        Self { list: rows.iter().map(source).collect(), ids }
    }

    fn location(&mut self, file: &str, line: u32) -> Location {
        let source = *self.ids.entry(file.to_owned()).or_insert_with_key(|name| {
            self.list.push(Source { name: name.clone(), path: name.into(), ..Source::default() });
            self.list.len() - 1
        });
        Location { source, line }
    }
}
