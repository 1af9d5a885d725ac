//! Callgrind's format, for KCachegrind and `callgrind_annotate`.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::{FunctionId, Line, LineCall, Profile};
use crate::render::links::Links;
use crate::render::text::printable;
use crate::render::ticks::Ticks;
use crate::render::{Report, findings, labels, summary};
use crate::symbols::source::Location;

/// Readers take the cost of a call with a count of 0 for the caller's own.
const UNCOUNTED: &str =
    "Calls that were not counted, as those of inlined and uninstrumented functions, stand as 1.";

/// Costs by line, and counts on each call.
pub fn render(report: &Report) -> String {
    let profile = report.profile;
    let shown = report.top_functions();
    let mut lines: Vec<Vec<&Line>> = vec![Vec::new(); profile.functions.len()];
    profile.lines.iter().for_each(|line| lines[line.function].push(line));
    let links = Links::of(profile);
    let mut body = Body {
        profile,
        shown: shown.len(),
        names: labels::marked(profile),
        ticks: Ticks::microseconds(profile),
        text: String::new(),
        spelled: FxHashSet::default(),
        modules: FxHashMap::default(),
        source: None,
        total: 0,
    };
    for (id, lines) in lines.iter().enumerate().take(shown.len()) {
        body.function(id, lines, &links);
    }

    let notes = (report.findings.iter().map(findings::headline))
        .chain(summary::caveats(profile))
        .chain(summary::marks(report))
        .chain(summary::omitted(report))
        .chain(shown.iter().any(|function| function.calls.is_none()).then(|| UNCOUNTED.to_owned()));
    format!(
        "# callgrind format\nversion: 1\ncreator: cargo-gprof\ncmd: {}\n{}\
         positions: line\nevents: {}\nsummary: {total}\n{}\ntotals: {total}\n",
        summary::title(profile),
        notes.map(|note| format!("desc: Note: {note}\n")).collect::<String>(),
        body.ticks.unit,
        body.text,
        total = body.total,
    )
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    Module,
    File,
    Function,
}

struct Body<'a> {
    profile: &'a Profile,
    shown: usize,
    names: Vec<String>,
    ticks: Ticks,
    text: String,
    /// A name is spelled out once, and goes by its number after that.
    spelled: FxHashSet<(Name, usize)>,
    modules: FxHashMap<&'a str, usize>,
    /// The file that line numbers are in.
    source: Option<usize>,
    total: u64,
}

impl Body<'_> {
    fn function(&mut self, id: FunctionId, lines: &[&Line], links: &Links) {
        let function = &self.profile.functions[id];
        self.text.push('\n');
        self.source = function.location.map(|location| location.source);
        self.module("ob", id);
        self.file("fl", self.source);
        self.name("fn", id);

        // What no line accounts for stands where the function is defined.
        let on_lines: f64 = lines.iter().map(|line| line.self_amount).sum();
        self.cost(function.location, function.self_amount - on_lines);
        let mut placed: FxHashMap<FunctionId, (u64, f64)> = FxHashMap::default();
        for call in lines.iter().flat_map(|line| &line.calls) {
            let (calls, amount) = placed.entry(call.callee).or_default();
            *calls = calls.saturating_add(call.calls.unwrap_or(0));
            *amount += call.amount;
        }
        for arc in &links.callees[id] {
            let (calls, amount) = placed.get(&arc.callee).copied().unwrap_or_default();
            let calls = arc.calls.map(|all| all.saturating_sub(calls));
            let rest = LineCall { callee: arc.callee, calls, amount: arc.amount - amount };
            self.call(id, function.location, &rest);
        }
        for line in lines {
            if self.source != Some(line.location.source) {
                self.source = Some(line.location.source);
                self.file("fi", self.source);
            }
            self.cost(Some(line.location), line.self_amount);
            line.calls.iter().for_each(|call| self.call(id, Some(line.location), call));
        }
    }

    fn cost(&mut self, location: Option<Location>, amount: f64) {
        let ticks = self.ticks.take(amount);
        self.total = self.total.saturating_add(ticks);
        let _ = writeln!(self.text, "{} {ticks}", line_number(location));
    }

    fn call(&mut self, caller: FunctionId, from: Option<Location>, call: &LineCall) {
        let callee = &self.profile.functions[call.callee];
        // The time of a recursive call is already in the outer one.
        let ticks = if call.callee == caller { 0 } else { self.ticks.rounded(call.amount) };
        let stand_in = u64::from(callee.calls.is_none() && ticks > 0);
        let calls = call.calls.unwrap_or(stand_in);
        if calls == 0 || call.callee >= self.shown {
            return;
        }
        let source = callee.location.map(|location| location.source);
        self.module("cob", call.callee);
        if source != self.source {
            self.file("cfi", source);
        }
        self.name("cfn", call.callee);
        let (to, from) = (line_number(callee.location), line_number(from));
        let _ = writeln!(self.text, "calls={calls} {to}\n{from} {ticks}");
    }

    fn module(&mut self, key: &str, id: FunctionId) {
        let (module, next) = (&self.profile.functions[id].module, self.modules.len());
        let number = *self.modules.entry(module).or_insert(next);
        self.numbered(key, Name::Module, number, module);
    }

    fn file(&mut self, key: &str, source: Option<usize>) {
        let path = source.map(|source| self.profile.sources[source].path.to_string_lossy());
        let number = source.map_or(0, |source| source + 1);
        self.numbered(key, Name::File, number, path.as_deref().unwrap_or_default());
    }

    fn name(&mut self, key: &str, id: FunctionId) {
        let name = std::mem::take(&mut self.names[id]);
        self.numbered(key, Name::Function, id, &name);
    }

    fn numbered(&mut self, key: &str, kind: Name, number: usize, name: &str) {
        let _ = write!(self.text, "{key}=({})", number + 1);
        if self.spelled.insert((kind, number)) {
            let _ = write!(self.text, " {}", printable(if name.is_empty() { "???" } else { name }));
        }
        self.text.push('\n');
    }
}

fn line_number(location: Option<Location>) -> u32 {
    location.map_or(0, |location| location.line)
}
