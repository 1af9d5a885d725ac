//! The time of each process and thread.

use std::collections::BTreeMap;

use super::Report;
use super::flat::{name_cell, share_cell, time_cell};
use super::style::STRONG;
use super::table::{Cell, Kind, Table, wrapped};
use crate::profile::{FunctionId, Profile};
use crate::recording::Thread;
use crate::text::{counted, printable};

/// The functions listed under a thread, unless `--top` asks for fewer.
const FUNCTIONS_EACH: usize = 5;

/// What one thread did.
pub(crate) struct ThreadTime<'a> {
    pub thread: &'a Thread,
    pub samples: u64,
    pub seconds: f64,
    /// Self time, the most first.
    pub functions: Vec<(FunctionId, f64)>,
}

/// The threads that were sampled, the busiest first.
pub(crate) fn times(profile: &Profile) -> Vec<ThreadTime<'_>> {
    let mut sampled: BTreeMap<usize, (u64, BTreeMap<FunctionId, f64>)> = BTreeMap::new();
    for stack in &profile.stacks {
        let (samples, functions) = sampled.entry(stack.thread).or_default();
        *samples += stack.samples;
        *functions.entry(stack.frames[0].function).or_default() += stack.seconds;
    }
    let time = |(thread, (samples, functions)): (usize, (u64, BTreeMap<FunctionId, f64>))| {
        let mut functions = Vec::from_iter(functions);
        functions.sort_by(|a, b| b.1.total_cmp(&a.1));
        let seconds = functions.iter().map(|(_, seconds)| seconds).sum();
        ThreadTime { thread: &profile.threads[thread], samples, seconds, functions }
    };
    let mut times: Vec<ThreadTime> = sampled.into_iter().map(time).collect();
    times.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    times
}

/// `worker (thread 12)`.
pub(crate) fn label(thread: &Thread) -> String {
    match (thread.tid, thread.name.as_str()) {
        (0, _) => "all threads".to_owned(),
        (Thread::LATER, _) => "later threads".to_owned(),
        (tid, "") => format!("thread {tid}"),
        (tid, name) => format!("{name} (thread {tid})"),
    }
}

/// `process 11`.
fn process_label(pid: u32) -> String {
    match pid {
        0 => "all processes".to_owned(),
        Thread::LATER => "later processes".to_owned(),
        _ => format!("process {pid}"),
    }
}

/// The two frames that stand above a thread's stacks.
pub(crate) fn frames(thread: &Thread) -> [String; 2] {
    [process_label(thread.pid), printable(&label(thread)).replace(';', ",")]
}

pub fn render(report: &Report) -> String {
    let table = table(report);
    if table.is_empty() {
        return wrapped("This profile holds no time by thread.", STRONG, report.width);
    }
    table.render(report.width)
}

pub(crate) fn table(report: &Report) -> Table {
    let profile = report.profile;
    let times = times(profile);
    let mut processes: BTreeMap<u32, (f64, Vec<&ThreadTime>)> = BTreeMap::new();
    for time in &times {
        let (seconds, threads) = processes.entry(time.thread.pid).or_default();
        *seconds += time.seconds;
        threads.push(time);
    }
    let mut processes = Vec::from_iter(processes);
    processes.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));

    let columns = [
        ("share", Kind::Figure),
        ("self", Kind::Figure),
        ("process, thread, function", Kind::Name),
    ];
    let mut table = Table::new(&columns);
    let mut push = |seconds, cell| {
        table.push([share_cell(profile, seconds), time_cell(profile, seconds), cell]);
    };
    let more = |count: usize, noun| Cell::new(counted(count as u64, noun));
    let (shown, other_processes) = report.split_top(&processes);
    for (pid, (seconds, threads)) in shown {
        push(*seconds, Cell::new(process_label(*pid)).styled(STRONG));
        let (shown, rest) = report.split_top(threads);
        for time in shown {
            push(time.seconds, Cell::new(label(time.thread)).styled(STRONG).indented(2));
            for &(id, seconds) in report.split_top(&time.functions).0.iter().take(FUNCTIONS_EACH) {
                push(seconds, name_cell(&profile.functions[id]).indented(4));
            }
        }
        if !rest.is_empty() {
            let seconds = rest.iter().map(|time| time.seconds).sum();
            push(seconds, more(rest.len(), "more thread").indented(2));
        }
    }
    if !other_processes.is_empty() {
        let seconds = other_processes.iter().map(|(_, (seconds, _))| seconds).sum();
        push(seconds, Cell::new(format!("other processes: {}", other_processes.len())));
    }
    table
}
