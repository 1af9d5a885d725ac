//! pprof's `profile.proto`, gzipped. Stacks carry the time; counts ride on stacks of two frames.

mod proto;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::costs::{Frame, Profile};
use crate::events::ordered::OrderedSet;
use crate::measure::{Measure, Unit};
use crate::render::text::printable;
use crate::render::ticks::Ticks;
use crate::render::{Report, findings, labels, stacks, summary, threads};

const MAPPING: u64 = 1;

/// The bytes of a `.pb.gz` file.
pub fn render(report: &Report) -> Vec<u8> {
    let mut builder = Builder::new(report.profile);
    builder.describe(report);
    builder.add_time(report);
    builder.add_calls(report);
    builder.message.strings = builder.strings.into_iter().collect();
    let mut file = GzEncoder::new(Vec::new(), Compression::fast());
    let written = file.write_all(&builder.message.encode_to_vec());
    written.and_then(|()| file.finish()).expect("writing to memory cannot fail")
}

/// The heap's measures have the names that Go's profiles give them.
fn sample_type(measure: Measure) -> String {
    match measure.unit(&Unit::Seconds) {
        Unit::Count => "alloc_objects".to_owned(),
        Unit::Bytes if measure.is_level() => "inuse_space".to_owned(),
        Unit::Bytes => "alloc_space".to_owned(),
        Unit::Seconds | Unit::Other(_) => measure.to_string(),
    }
}

struct Builder<'a> {
    profile: &'a Profile,
    names: Vec<String>,
    message: proto::Profile,
    strings: OrderedSet<String>,
    locations: FxHashMap<Frame, u64>,
    /// pprof keeps the file with the function, so one with lines in two files has two entries.
    functions: FxHashMap<(usize, Option<usize>), u64>,
}

impl<'a> Builder<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut builder = Self {
            profile,
            names: labels::distinct(profile),
            message: proto::Profile::default(),
            strings: OrderedSet::default(),
            locations: FxHashMap::default(),
            functions: FxHashMap::default(),
        };
        builder.string("");
        builder
    }

    fn describe(&mut self, report: &Report) {
        let profile = self.profile;
        let ticks = Ticks::nanoseconds(profile);
        let [samples, calls, measure] = [
            ("samples", "count"),
            ("calls", "count"),
            (&sample_type(profile.measure), &ticks.unit),
        ]
        .map(|(kind, unit)| proto::ValueType { kind: self.string(kind), unit: self.string(unit) });
        let comments = (report.findings.iter().map(findings::headline))
            .chain(summary::view(profile))
            .chain(stacks::estimate(profile).map(str::to_owned))
            .chain(summary::marks(report))
            .chain(summary::omitted(report));
        let file = self.string(&summary::program(profile));
        self.message.comments = comments.map(|comment| self.string(&comment)).collect();
        self.message.mappings = vec![proto::Mapping { id: MAPPING, file, has_functions: true }];
        self.message.sample_types = self.columns([samples, measure, calls]);
        self.message.default_sample_type = measure.kind;
        self.message.period_type = Some(measure);
        let period = ticks.rounded(profile.amount / profile.samples.max(1) as f64);
        self.message.period = if profile.measure.is_time() { period } else { 1 };
        self.message.duration_nanos = (profile.wall_seconds.unwrap_or(0.0) * 1e9) as u64;
    }

    fn add_time(&mut self, report: &Report) {
        let (mut samples, mut time) = (Ticks::whole("samples"), Ticks::nanoseconds(self.profile));
        stacks::for_each(report, |stack| {
            let thread =
                stack.thread.filter(|_| report.threads).map(|at| &report.profile.threads[at]);
            let labels =
                thread.map(|it| [("pid", it.pid.to_string()), ("thread", threads::label(it))]);
            let kind = stack.wait.map(|kind| ("wait", kind.to_string()));
            let labels = (labels.into_iter().flatten().chain(kind))
                .map(|(key, text)| proto::Label { key: self.string(key), text: self.string(&text) })
                .collect();
            self.add(
                stack.frames,
                [samples.take(stack.samples), time.take(stack.amount), 0],
                labels,
            );
        });
    }

    fn add_calls(&mut self, report: &Report) {
        let profile = self.profile;
        let entry =
            |function: usize| Frame { function, location: profile.functions[function].location };
        let mut from_nowhere: Vec<u64> =
            report.top_functions().iter().map(|function| function.calls.unwrap_or(0)).collect();
        for arc in &profile.arcs {
            if let (Some(calls @ 1..), Some(left)) = (arc.calls, from_nowhere.get_mut(arc.callee)) {
                *left = left.saturating_sub(calls);
                self.add(&[entry(arc.callee), entry(arc.caller)], [0, 0, calls], Vec::new());
            }
        }
        for (id, calls) in from_nowhere.into_iter().enumerate().filter(|&(_, calls)| calls > 0) {
            self.add(&[entry(id)], [0, 0, calls], Vec::new());
        }
    }

    fn add(&mut self, frames: &[Frame], values: [u64; 3], labels: Vec<proto::Label>) {
        let locations = frames.iter().map(|&frame| self.location(frame)).collect();
        let values = self.columns(values);
        self.message.samples.push(proto::Sample { locations, values, labels });
    }

    /// Without the first, the samples, for a measure that is exact.
    fn columns<T: Copy>(&self, all: [T; 3]) -> Vec<T> {
        all[usize::from(!self.profile.measure.is_time())..].to_vec()
    }

    fn location(&mut self, frame: Frame) -> u64 {
        if let Some(&id) = self.locations.get(&frame) {
            return id;
        }
        let id = self.message.locations.len() as u64 + 1;
        let line = frame.location.map_or(0, |location| location.line.into());
        let lines = vec![proto::Line { function: self.function(frame), line }];
        self.message.locations.push(proto::Location { id, mapping: MAPPING, lines });
        self.locations.insert(frame, id);
        id
    }

    fn function(&mut self, frame: Frame) -> u64 {
        let definition = self.profile.functions[frame.function].location;
        let source = frame.location.or(definition).map(|location| location.source);
        if let Some(&id) = self.functions.get(&(frame.function, source)) {
            return id;
        }
        let id = self.message.functions.len() as u64 + 1;
        let path = source.map(|source| self.profile.sources[source].path.to_string_lossy());
        let function = proto::Function {
            id,
            name: self.string(&self.names[frame.function].clone()),
            file: self.string(&path.unwrap_or_default()),
            start_line: definition.map_or(0, |location| location.line.into()),
        };
        self.message.functions.push(function);
        self.functions.insert((frame.function, source), id);
        id
    }

    fn string(&mut self, text: &str) -> u64 {
        self.strings.insert_full(printable(text).into_owned()).0 as u64
    }
}
