//! Reads a JSON report back, trusting nothing in it.

use std::path::Path;

use memmap2::Mmap;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Document, FunctionRow, SCHEMA, SourceRow};
use crate::error::{Error, Fault};
use crate::file;
use crate::findings::Finding;
use crate::profile::{
    Arc, Function, FunctionId, Line, LineCall, Location, Profile, Source, SourceId,
};
use crate::recording::Sampling;

/// Room for about 80,000 functions. A file this large is still refused within 200 MB if corrupt.
const MOST_BYTES: usize = 64 << 20;
/// Far beyond any run, and small enough that no sum overflows.
const MOST_SECONDS: f64 = 1e19;
/// The row that holds the time of the functions that `--top` left out.
const OMITTED: &str = "[left out by --top]";

/// The profile has no stacks and no threads, since the report does not keep them.
pub fn read(path: &Path) -> Result<(Profile, Vec<Finding>), Error> {
    let document = contents(path).and_then(|bytes| parse(&bytes));
    document.and_then(Document::into_profile).map_err(|fault| fault.in_file(path))
}

/// Whether `profile` was read from a report that `--top` had cut short.
pub fn is_cut(profile: &Profile) -> bool {
    profile.functions.iter().any(|function| function.name == OMITTED)
}

fn contents(path: &Path) -> Result<Mmap, Fault> {
    Some(file::map(path)?)
        .filter(|bytes| bytes.len() <= MOST_BYTES)
        .ok_or(Fault::TooLarge("64 MiB for a JSON report"))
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
            serde_json::from_slice(bytes).map_err(corrupt)
        }
        Some(later @ 2..) => Err(Fault::LaterSchema(later)),
        _ => Err(Fault::NotAReport),
    }
}

fn corrupt(reason: impl ToString) -> Fault {
    Fault::CorruptReport(crate::report::names::elided(&reason.to_string(), 200))
}

fn time(seconds: f64) -> Result<f64, Fault> {
    let sane = (0.0..MOST_SECONDS).contains(&seconds);
    if sane {
        Ok(seconds)
    } else {
        Err(corrupt(format_args!("{seconds:e} is not a possible time")))
    }
}

impl Document {
    fn into_profile(mut self) -> Result<(Profile, Vec<Finding>), Fault> {
        if self.omitted_functions.is_some() {
            self.functions.push(self.omitted_row());
        }
        self.functions.sort_by(|a, b| b.self_seconds.total_cmp(&a.self_seconds));
        let mut ids = FxHashMap::default();
        for (position, row) in self.functions.iter().enumerate() {
            if ids.insert(row.id, position).is_some() {
                return Err(corrupt(format_args!("two functions have the id {}", row.id)));
            }
        }
        let id = |id: usize| -> Result<FunctionId, Fault> {
            ids.get(&id)
                .copied()
                .ok_or_else(|| corrupt(format_args!("no function has the id {id}")))
        };
        let mut sources = Sources::of(self.sources);
        let mut profile = Profile {
            command: self.command,
            view: self.view,
            sampling: Sampling {
                rate: self.sample_rate,
                unit: self.unit,
                total_times: self.total_times,
                recorder_seconds: time(self.recorder_seconds)?,
            },
            samples: self.samples,
            cpu_seconds: time(self.cpu_seconds)?,
            wall_seconds: self.wall_seconds.map(time).transpose()?,
            ..Profile::default()
        };
        for row in self.functions {
            profile.functions.push(row.into_function(&mut sources)?);
        }
        for row in self.arcs {
            let (caller, callee) = (id(row.caller)?, id(row.callee)?);
            profile.arcs.push(Arc {
                caller,
                callee,
                calls: row.calls,
                seconds: time(row.seconds)?,
            });
        }
        for row in self.lines {
            let calls = row.callees.iter().map(|row| {
                Ok(LineCall {
                    callee: id(row.callee)?,
                    calls: row.calls,
                    seconds: time(row.seconds)?,
                })
            });
            profile.lines.push(Line {
                function: id(row.function)?,
                location: sources.location(row.file, row.line),
                self_seconds: time(row.self_seconds)?,
                total_seconds: time(row.total_seconds)?,
                calls: calls.collect::<Result<_, Fault>>()?,
            });
        }
        profile.arcs.sort_by_key(|arc| (arc.caller, arc.callee));
        profile.lines.sort_by(|a, b| b.self_seconds.total_cmp(&a.self_seconds));
        profile.sources = sources.list;
        Ok((profile, self.findings))
    }

    fn omitted_row(&self) -> FunctionRow {
        let shown: f64 = self.functions.iter().map(|row| row.self_seconds).sum();
        let seconds = (self.cpu_seconds - shown).max(0.0);
        FunctionRow {
            id: usize::MAX,
            name: OMITTED.to_owned(),
            module: String::new(),
            file: None,
            line: None,
            calls: None,
            self_seconds: seconds,
            total_seconds: seconds,
            inlined: false,
            cycle: None,
        }
    }
}

impl FunctionRow {
    fn into_function(self, sources: &mut Sources) -> Result<Function, Fault> {
        Ok(Function {
            name: self.name,
            module: self.module,
            location: self.file.zip(self.line).map(|(file, line)| sources.location(file, line)),
            calls: self.calls,
            self_seconds: time(self.self_seconds)?,
            total_seconds: time(self.total_seconds)?,
            inlined: self.inlined,
            cycle: self.cycle,
        })
    }
}

/// Source files by name. A report need not list those that it names.
struct Sources {
    list: Vec<Source>,
    ids: FxHashMap<String, SourceId>,
}

impl Sources {
    fn of(rows: Vec<SourceRow>) -> Self {
        let ids = rows.iter().enumerate().map(|(id, row)| (row.file.clone(), id)).collect();
        let source =
            |row: SourceRow| Source { name: row.file, path: row.path.into(), edition: row.edition };
        Self { list: rows.into_iter().map(source).collect(), ids }
    }

    fn location(&mut self, file: String, line: u32) -> Location {
        let source = *self.ids.entry(file).or_insert_with_key(|name| {
            self.list.push(Source { name: name.clone(), path: name.into(), ..Source::default() });
            self.list.len() - 1
        });
        Location { source, line }
    }
}
