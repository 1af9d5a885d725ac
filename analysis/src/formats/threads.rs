//! The table of processes and threads.

use std::collections::BTreeMap;

use crate::render::Report;
use crate::render::cells::{amount_cell, name_cell, share_cell};
use crate::render::style::STRONG;
use crate::render::table::{Cell, Kind, Table, wrapped};
use crate::render::text::counted;
use crate::render::threads::{ThreadTime, label, process_label, times};

/// The functions listed under a thread, unless `--top` asks for fewer.
const FUNCTIONS_EACH: usize = 5;

/// For a terminal.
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
        let (amount, threads) = processes.entry(time.thread.pid).or_default();
        *amount += time.amount;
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
    let mut push = |amount, cell| {
        table.push([share_cell(profile, amount), amount_cell(profile, amount), cell]);
    };
    let more = |count: usize, noun| Cell::new(counted(count as u64, noun));
    let (shown, other_processes) = report.split_top(&processes);
    for (pid, (amount, threads)) in shown {
        push(*amount, Cell::new(process_label(*pid)).styled(STRONG));
        let (shown, rest) = report.split_top(threads);
        for time in shown {
            push(time.amount, Cell::new(label(time.thread)).styled(STRONG).indented(2));
            for &(id, amount) in report.split_top(&time.functions).0.iter().take(FUNCTIONS_EACH) {
                push(amount, name_cell(&profile.functions[id]).indented(4));
            }
        }
        if !rest.is_empty() {
            let amount = rest.iter().map(|time| time.amount).sum();
            push(amount, more(rest.len(), "more thread").indented(2));
        }
    }
    if !other_processes.is_empty() {
        let amount = other_processes.iter().map(|(_, (amount, _))| amount).sum();
        push(amount, Cell::new(format!("other processes: {}", other_processes.len())));
    }
    table
}
