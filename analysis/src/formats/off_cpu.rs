//! The flat profile of a measure that has waits: a row for each call that waits, with its kind.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::{Frame, FunctionId, Order, Profile};
use crate::events::off_cpu::WaitKind;
use crate::events::ordered::OrderedMap;
use crate::measure::Measure;
use crate::render::cells::{amount_cell, name_cell, whereabouts};
use crate::render::figures::{self, percent, seconds};
use crate::render::style::{FAINT, heat};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::{counted, grouped};
use crate::render::waiters::Waiters;
use crate::render::{Report, summary};
use crate::symbols::item_path::bare;

/// Where rows are limited, those that are set apart get no more than these.
const ROWS_APART: usize = 3;

struct Row {
    frame: Frame,
    /// `None` for CPU time.
    wait: Option<WaitKind>,
    seconds: f64,
    /// Of awaits.
    count: u64,
    longest: f64,
    /// The time beneath each function that it called.
    callees: FxHashMap<Option<FunctionId>, f64>,
}

/// Whether this table is the one to show for `profile`. One read from JSON has no stacks.
pub(crate) fn suits(profile: &Profile) -> bool {
    let has_stacks = profile.amount == 0.0 || !profile.stacks.is_empty();
    profile.ready_seconds.is_some() || (profile.measure == Measure::Await && has_stacks)
}

/// The table, and what the reader must know of it.
pub(crate) fn table(report: &Report) -> (Table, Vec<String>) {
    let profile = report.profile;
    let (apart, others): (Vec<_>, Vec<_>) =
        rows(profile).into_iter().partition(|row| is_apart(profile, row.wait));
    let whole = sum(&others);
    let [time, count, each] = match profile.measure {
        Measure::Await => ["awaiting", "awaits", "longest"],
        Measure::Wait => ["waiting", "calls", "per call"],
        _ => ["time", "calls", "per call"],
    };
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        (time, Kind::Figure),
        (count, Kind::Figure),
        (each, Kind::Extra),
        ("kind", Kind::Word),
        (profile.view.noun(), Kind::Name),
        ("location", Kind::Place),
        (if profile.measure == Measure::Await { "" } else { "in" }, Kind::Place),
    ]);
    let (shown, rest) = report.split_top(&others);
    for row in shown {
        let share = row.seconds / whole;
        table.push(cells(profile, row, Cell::new(percent(share)).styled(heat(share))));
    }
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    for (index, row) in
        apart.iter().take(if is_limited { ROWS_APART } else { usize::MAX }).enumerate()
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
    let remarks = [
        basis(profile, whole),
        apart_remark(profile),
        ready_remark(profile),
        summary::awaits(profile),
        left_out,
    ];
    (table, remarks.into_iter().flatten().collect())
}

/// The most time first, unless calls are asked for.
fn rows(profile: &Profile) -> Vec<Row> {
    let waiters = Waiters::of(profile);
    let mut rows = OrderedMap::default();
    for stack in profile.stacks.iter().filter(|stack| stack.amount > 0.0) {
        let place = waiters.place(stack);
        let mut frame = stack.frames[place];
        // A wait is at one call, but CPU time is all over a function.
        frame.location = frame.location.filter(|_| stack.wait.is_some());
        let callee = place.checked_sub(1).map(|inner| stack.frames[inner].function);
        let (wait, callees) = (stack.wait, FxHashMap::default());
        let row = rows.entry((frame, wait)).or_insert(Row {
            frame,
            wait,
            seconds: 0.0,
            count: 0,
            longest: 0.0,
            callees,
        });
        row.seconds += stack.amount;
        row.count = row.count.saturating_add(stack.samples);
        row.longest = row.longest.max(stack.longest);
        *row.callees.entry(callee).or_default() += stack.amount;
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    if profile.order == Some(Order::Calls) {
        rows.sort_by_key(|row| match profile.measure {
            Measure::Await => Reverse(Some(row.count)),
            _ => Reverse(profile.functions[row.frame.function].calls),
        });
    }
    rows
}

fn cells(profile: &Profile, row: &Row, share: Cell) -> [Cell; 8] {
    let function = &profile.functions[row.frame.function];
    let place =
        row.frame.location.map_or_else(|| whereabouts(profile, function), |at| profile.place(at));
    let [count, each] = match profile.measure {
        Measure::Await if row.longest == 0.0 => [grouped(row.count), figures::UNKNOWN.to_owned()],
        Measure::Await => [grouped(row.count), figures::duration(row.longest)],
        _ => [
            figures::calls_of(function),
            figures::amount_per_call(profile, row.seconds, function.all_calls()),
        ],
    };
    let callee = row.callees.iter().max_by(|one, other| one.1.total_cmp(other.1));
    let callee = callee.and_then(|it| *it.0).map(|it| brief(&profile.functions[it].name));
    [
        share,
        amount_cell(profile, row.seconds),
        Cell::new(count),
        Cell::new(each),
        Cell::new(row.wait.map_or("running".to_owned(), |kind| kind.to_string())),
        // Awaits are counted in inlined functions too.
        if profile.measure == Measure::Await {
            Cell::new(function.title())
        } else {
            name_cell(function)
        },
        Cell::new(place).styled(FAINT),
        Cell::new(callee.unwrap_or_default()).styled(FAINT),
    ]
}

/// `File::sync_all`.
fn brief(name: &str) -> String {
    let name = bare(name);
    let mut segments =
        Vec::from_iter(name.rsplit("::").skip_while(|it| it.starts_with('{')).take(2));
    segments.reverse();
    segments.join("::")
}

fn is_apart(profile: &Profile, wait: Option<WaitKind>) -> bool {
    wait.is_some_and(|kind| WaitKind::set_apart(profile.measure).contains(&kind))
}

fn sum(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.seconds).sum()
}

/// Who spent the time that is set apart, or the rest of it.
fn spenders(profile: &Profile, apart: bool) -> String {
    let stacks = profile.stacks.iter().filter(|stack| is_apart(profile, stack.wait) == apart);
    match profile.measure {
        Measure::Await => "tasks".to_owned(),
        _ => counted(FxHashSet::from_iter(stacks.map(|stack| stack.thread)).len() as u64, "thread"),
    }
}

fn basis(profile: &Profile, whole: f64) -> Option<String> {
    let (time, spenders, what) =
        (seconds(whole), spenders(profile, false), profile.measure.suffix());
    match profile.measure {
        Measure::Await if profile.amount == 0.0 => Some("No task was suspended.".to_owned()),
        _ if profile.amount == 0.0 => Some("No thread was found waiting.".to_owned()),
        _ => {
            (whole > 0.0).then(|| format!("Shares are of the {time} that {spenders} spent {what}."))
        }
    }
}

/// What the shares leave out.
pub(crate) fn seconds_apart(profile: &Profile) -> f64 {
    profile
        .stacks
        .iter()
        .filter(|stack| is_apart(profile, stack.wait))
        .map(|stack| stack.amount)
        .sum()
}

fn apart_remark(profile: &Profile) -> Option<String> {
    let time = seconds(Some(seconds_apart(profile)).filter(|&time| time > 0.0)?);
    let what = match profile.measure {
        Measure::Await => {
            "idle: in libraries alone, or until a connection, a signal or another task's end"
        }
        _ => "parked for want of work",
    };
    Some(format!("Set apart: {time} that {} spent {what}.", spenders(profile, true)))
}

fn ready_remark(profile: &Profile) -> Option<String> {
    let ready = seconds(profile.ready_seconds.filter(|&ready| ready >= 0.001)?);
    Some(format!("Not included: {ready} of run-queue time (--measure ready --threads)."))
}
