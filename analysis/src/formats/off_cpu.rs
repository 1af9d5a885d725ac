//! The flat profile of a measure that has waits: a row for each call that waits, with its kind.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::{Frame, FunctionId, Order, Profile, Stack};
use crate::events::off_cpu::WaitKind;
use crate::events::ordered::OrderedMap;
use crate::render::Report;
use crate::render::cells::{amount_cell, name_cell, whereabouts};
use crate::render::figures::{self, percent, seconds};
use crate::render::style::{FAINT, heat};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::counted;
use crate::render::waiters::Waiters;
use crate::symbols::item_path::bare;

/// Where rows are limited, parked workers get no more than these.
const PARKED_ROWS: usize = 3;

struct Row {
    frame: Frame,
    /// `None` for CPU time.
    wait: Option<WaitKind>,
    seconds: f64,
    /// What the frame called, where most of the time went.
    callee: Option<FunctionId>,
}

/// Whether this table is the one to show for `profile`. One read from JSON has no stacks.
pub(crate) fn suits(profile: &Profile) -> bool {
    profile.ready_seconds.is_some()
}

/// The table, and what the reader must know of it.
pub(crate) fn table(report: &Report) -> (Table, Vec<String>) {
    let profile = report.profile;
    let (parked, others): (Vec<_>, Vec<_>) =
        rows(profile).into_iter().partition(|row| is_parked(row.wait));
    let whole = sum(&others);
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        (if profile.measure.is_all_waiting() { "waiting" } else { "time" }, Kind::Figure),
        ("calls", Kind::Figure),
        ("per call", Kind::Extra),
        ("kind", Kind::Word),
        (profile.view.noun(), Kind::Name),
        ("location", Kind::Place),
        ("in", Kind::Place),
    ]);
    let (shown, rest) = report.split_top(&others);
    for row in shown {
        let share = row.seconds / whole;
        table.push(cells(profile, row, Cell::new(percent(share)).styled(heat(share))));
    }
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    for (index, row) in
        parked.iter().take(if is_limited { PARKED_ROWS } else { usize::MAX }).enumerate()
    {
        if index == 0 && !shown.is_empty() {
            table.push([]);
        }
        table.push(cells(profile, row, Cell::new(figures::UNKNOWN)).map(|cell| cell.styled(FAINT)));
    }
    let left_out = (!rest.is_empty()).then(|| {
        let (more, share) = (counted(rest.len() as u64, "more row"), percent(sum(rest) / whole));
        format!("Not shown: {more} with {share} (--top 0 shows all).")
    });
    let remarks = [basis(profile, whole), parked_remark(profile), ready_remark(profile), left_out];
    (table, remarks.into_iter().flatten().collect())
}

/// The most time first, unless calls are asked for.
fn rows(profile: &Profile) -> Vec<Row> {
    let waiters = Waiters::of(profile);
    let mut by_callee = OrderedMap::<_, FxHashMap<_, f64>>::default();
    for stack in profile.stacks.iter().filter(|stack| stack.amount > 0.0) {
        let place = waiters.place(stack);
        let mut frame = stack.frames[place];
        // A wait is at one call, but CPU time is all over a function.
        frame.location = frame.location.filter(|_| stack.wait.is_some());
        let callee = place.checked_sub(1).map(|inner| stack.frames[inner].function);
        *by_callee.entry((frame, stack.wait)).or_default().entry(callee).or_default() +=
            stack.amount;
    }
    let rows = by_callee.into_iter().map(|((frame, wait), callees)| {
        let main = callees.iter().max_by(|one, other| one.1.total_cmp(other.1));
        Row { frame, wait, seconds: callees.values().sum(), callee: main.and_then(|it| *it.0) }
    });
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    if profile.order == Some(Order::Calls) {
        rows.sort_by_key(|row| Reverse(profile.functions[row.frame.function].calls));
    }
    rows
}

fn cells(profile: &Profile, row: &Row, share: Cell) -> [Cell; 8] {
    let function = &profile.functions[row.frame.function];
    let place =
        row.frame.location.map_or_else(|| whereabouts(profile, function), |at| profile.place(at));
    [
        share,
        amount_cell(profile, row.seconds),
        Cell::new(figures::calls_of(function)),
        Cell::new(figures::amount_per_call(profile, row.seconds, function.all_calls())),
        Cell::new(row.wait.map_or("running".to_owned(), |kind| kind.to_string())),
        name_cell(function),
        Cell::new(place).styled(FAINT),
        Cell::new(row.callee.map_or_else(String::new, |it| brief(&profile.functions[it].name)))
            .styled(FAINT),
    ]
}

/// `File::sync_all`.
fn brief(name: &str) -> String {
    let name = bare(name);
    let mut segments = Vec::from_iter(name.rsplit("::").take(2));
    segments.reverse();
    segments.join("::")
}

fn is_parked(wait: Option<WaitKind>) -> bool {
    wait == Some(WaitKind::Parked)
}

fn sum(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.seconds).sum()
}

fn threads<'a>(stacks: impl Iterator<Item = &'a Stack>) -> String {
    counted(FxHashSet::from_iter(stacks.map(|stack| stack.thread)).len() as u64, "thread")
}

fn basis(profile: &Profile, whole: f64) -> Option<String> {
    if profile.amount == 0.0 {
        return Some("No thread was found waiting.".to_owned());
    }
    let threads = threads(profile.stacks.iter().filter(|stack| !is_parked(stack.wait)));
    (whole > 0.0).then(|| {
        format!(
            "Shares are of the {} that {threads} spent {}.",
            seconds(whole),
            profile.measure.suffix()
        )
    })
}

/// What the shares leave out.
pub(crate) fn parked_seconds(profile: &Profile) -> f64 {
    profile.stacks.iter().filter(|stack| is_parked(stack.wait)).map(|stack| stack.amount).sum()
}

fn parked_remark(profile: &Profile) -> Option<String> {
    let parked = profile.stacks.iter().filter(|stack| is_parked(stack.wait));
    let time = parked_seconds(profile);
    (time > 0.0).then(|| {
        format!(
            "Set apart: {} that {} spent parked for want of work.",
            seconds(time),
            threads(parked)
        )
    })
}

fn ready_remark(profile: &Profile) -> Option<String> {
    let ready = seconds(profile.ready_seconds.filter(|&ready| ready >= 0.001)?);
    Some(format!("Not included: {ready} of run-queue time (--measure ready --threads)."))
}
