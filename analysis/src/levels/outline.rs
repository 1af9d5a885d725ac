//! What a sweep says to a person, before it has a format.

use unicode_width::UnicodeWidthStr;

use super::rows::{Fate, Row, important};
use super::{Behaviour, Column, Sweep, Trial, Verdict};
use crate::events::facts::Ending;
use crate::finding::{Finding, Level};
use crate::render::figures::{UNKNOWN, amount, marked_calls, percent};
use crate::render::names::shortened;
use crate::render::style::{BAD, FAINT, GOOD, PLAIN, WARM, heat};
use crate::render::summary;
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::{counted, grouped, shell_command};

const ROWS_AT_A_GLANCE: usize = 12;
/// The most that the name after "inlined into" may take.
const HOST_ROOM: usize = 16;
/// The least that is kept for names when columns are dealt out to tables.
const NAME_ROOM: usize = 18;
/// The share that the functions without a row need at some level, to get one together.
const NOTABLE_REST: f64 = 0.005;

/// The rows above the functions. Without the time spent on counting, a level with many calls would
/// look faster than it was.
const HEADINGS: [&str; 4] = ["verdict", "CPU time", "profiler overhead", "functions counted"];

pub const LEGEND: &str = "A function's figures are its calls, and its share of that level's time.";

/// In sentences, commands stand in backticks.
pub struct Outline {
    pub title: String,
    /// The levels side by side; more than one table if they do not fit.
    pub tables: Vec<Table>,
    /// Says how many functions have no row.
    pub left_out: Option<String>,
    /// Each kind of warning once, with the levels that have it.
    pub findings: Vec<Finding>,
    /// Failures, and levels that behave differently.
    pub cautions: Vec<String>,
    pub recommendation: Vec<String>,
    /// Where each run is kept.
    pub runs: Table,
}

impl Outline {
    pub fn of(sweep: &Sweep, top: Option<usize>, width: Option<usize>) -> Self {
        let rows = important(sweep);
        let (shown, hidden) = rows.split_at(top.unwrap_or(ROWS_AT_A_GLANCE).min(rows.len()));
        let program = sweep.trials().next().map(|trial| summary::title(&trial.profile));
        Self {
            title: format!(
                "{} at {}",
                program.as_deref().unwrap_or("The program"),
                counted(sweep.levels.len() as u64, "optimization level")
            ),
            tables: tables(sweep, shown, width),
            left_out: (!hidden.is_empty()).then(|| {
                let more = counted(hidden.len() as u64, "more function");
                format!("Not shown: {more} (--top 0 shows all).")
            }),
            findings: findings(sweep),
            cautions: cautions(sweep),
            recommendation: recommendation(sweep),
            runs: runs(sweep),
        }
    }
}

fn tables(sweep: &Sweep, rows: &[Row], width: Option<usize>) -> Vec<Table> {
    let mut labels = HEADINGS.map(Cell::new).to_vec();
    for (index, row) in rows.iter().enumerate() {
        let is_twin =
            |(at, other): (usize, &Row)| at != index && other.function.name == row.function.name;
        let file = row.function.file.filter(|_| rows.iter().enumerate().any(is_twin));
        let name = Cell::new(row.title);
        labels.push(file.into_iter().fold(name, Cell::remark));
    }

    let has_rest = sweep.trials().any(|trial| rest(rows, trial) >= NOTABLE_REST);
    labels.extend(has_rest.then(|| Cell::new("all others").styled(FAINT)));

    let room = width.map_or(usize::MAX, |width| width.saturating_sub(NAME_ROOM));
    let mut groups: Vec<Vec<(String, Vec<Cell>)>> = Vec::new();
    let (mut used, mut is_among_retries) = (0, false);
    for column in sweep.columns() {
        let cells = cells(sweep, column, rows);
        let needed = 2 + cells.iter().map(|cell| cell.text.width()).max().unwrap_or(0);
        let starts_retries = column.is_retry && !is_among_retries;
        is_among_retries = column.is_retry;
        if groups.is_empty() || used + needed > room || starts_retries {
            groups.push(Vec::new());
            used = 0;
        }
        used += needed;
        let last = groups.len() - 1;
        groups[last].push((column.title(), cells));
    }
    groups.iter().map(|columns| table(&labels, columns)).collect()
}

fn table(labels: &[Cell], columns: &[(String, Vec<Cell>)]) -> Table {
    let titles = columns.iter().map(|(title, _)| (title.as_str(), Kind::Figure));
    let mut table = Table::new(&[("", Kind::Name)].into_iter().chain(titles).collect::<Vec<_>>());
    for (index, label) in labels.iter().enumerate() {
        if index == HEADINGS.len() {
            table.push([]);
        }
        let cells = columns.iter().map(|(_, cells)| cells.get(index).cloned().unwrap_or_default());
        table.push([label.clone()].into_iter().chain(cells));
    }
    table
}

/// A column from top to bottom.
fn cells(sweep: &Sweep, column: Column, rows: &[Row]) -> Vec<Cell> {
    let is_recommended = !column.is_retry
        && sweep.recommended().is_some_and(|level| std::ptr::eq(level, column.level));
    let verdict = match sweep.verdict(column.attempt) {
        Verdict::Informative if is_recommended => Cell::new("recommended").styled(GOOD.bold()),
        verdict @ Verdict::Informative => Cell::new(verdict.to_string()).styled(GOOD),
        verdict @ (Verdict::Spoiled(_) | Verdict::NoCalls) => {
            Cell::new(verdict.to_string()).styled(WARM)
        }
        verdict => Cell::new(verdict.to_string()).styled(BAD),
    };
    let Some(trial) = column.attempt.trial() else { return vec![verdict] };
    let profile = &trial.profile;
    let with_counts =
        profile.functions.iter().filter(|it| it.calls > Some(0) && !it.is_library).count();
    // glibc's runtime does not tell its own time apart.
    let counting = Some(profile.sampling.recorder_seconds).filter(|&amount| amount > 0.0);
    let counting = counting.map_or(UNKNOWN.to_owned(), |time| amount(profile, time));
    let figures =
        [amount(profile, profile.amount), counting, grouped(with_counts as u64)].map(Cell::new);
    let fates = rows.iter().map(|row| fate_cell(row.fate(trial), trial));
    let rest = with_share(UNKNOWN, rest(rows, trial));
    [verdict].into_iter().chain(figures).chain(fates).chain([rest]).collect()
}

/// The share of a level's time that none of `rows` has.
fn rest(rows: &[Row], trial: &Trial) -> f64 {
    let shown: f64 = rows.iter().map(|row| row.fate(trial).share()).sum();
    (trial.profile.share(trial.profile.amount) - shown).max(0.0)
}

fn with_share(text: &str, share: f64) -> Cell {
    let style = if share >= 0.05 { heat(share) } else { PLAIN };
    Cell::new(format!("{text} {:>7}", format!("({})", percent(share)))).styled(style)
}

fn fate_cell(fate: Fate, trial: &Trial) -> Cell {
    match fate {
        Fate::Present { calls, calls_partial, .. } if trial.profile.amount == 0.0 => {
            Cell::new(marked_calls(calls, calls_partial))
        }
        Fate::Present { calls, calls_partial, share } => {
            with_share(&marked_calls(calls, calls_partial), share)
        }
        Fate::Inlined { into, share } => {
            let text = format!("inlined into {}", shortened(&[into], HOST_ROOM)[0]);
            if share > 0.0 { with_share(&text, share) } else { Cell::new(text).styled(FAINT) }
        }
        Fate::Gone => Cell::new("gone").styled(FAINT),
        Fate::Unseen => Cell::new(UNKNOWN).styled(FAINT),
    }
}

fn runs(sweep: &Sweep) -> Table {
    let mut table = Table::new(&[("level", Kind::Word), ("run, for report and diff", Kind::Word)]);
    for column in sweep.columns() {
        if let Some(trial) = column.attempt.trial() {
            table.push([column.title(), trial.folder.display().to_string()].map(Cell::new));
        }
    }
    table
}

fn findings(sweep: &Sweep) -> Vec<Finding> {
    let mut kinds: Vec<(Vec<String>, &Finding)> = Vec::new();
    for column in sweep.columns() {
        let all = column.attempt.trial().into_iter().flat_map(|trial| &trial.findings);
        for finding in all.filter(|finding| finding.level == Level::Warning) {
            match kinds.iter_mut().find(|(_, first)| first.code == finding.code) {
                Some((titles, _)) => titles.push(column.title()),
                None => kinds.push((vec![column.title()], finding)),
            }
        }
    }
    let merged = |(mut titles, finding): (Vec<String>, &Finding)| {
        titles.dedup();
        let mut message = format!("at {}, {}", titles[0], finding.message);
        if titles.len() > 1 {
            message += &format!("\nalso at {}", titles[1..].join(", "));
        }
        Finding { message, ..finding.clone() }
    };
    kinds.into_iter().map(merged).collect()
}

fn cautions(sweep: &Sweep) -> Vec<String> {
    let failures = sweep.columns().filter_map(|column| {
        Some(format!("{}: {}", column.title(), column.attempt.error()?.lines().next()?))
    });
    failures.chain(differences(sweep)).chain(not_rebuilt(sweep)).collect()
}

fn differences(sweep: &Sweep) -> Vec<String> {
    let Some((level, expected)) = sweep.reference() else { return Vec::new() };
    let reference = format!("-O{}", level.name);
    let known = sweep.columns().filter_map(|column| {
        let trial = column.attempt.trial()?;
        Some((column.title(), trial, trial.behaviour?))
    });
    let known: Vec<_> = known.collect();
    let mut sentences = Vec::new();
    for (title, _, own) in known.iter().filter(|(.., own)| own.ending != expected.ending) {
        let (own, expected) = (ending(own.ending), ending(expected.ending));
        sentences
            .push(format!("The exit status differs: {title} {own}, but {reference} {expected}."));
    }
    for (index, stream) in ["stdout", "stderr"].into_iter().enumerate() {
        let checksum = |behaviour: Behaviour| [behaviour.stdout, behaviour.stderr][index];
        let differing: Vec<_> =
            known.iter().filter(|(.., own)| checksum(*own) != checksum(expected)).collect();
        let (Some((_, first, _)), Some(base)) = (differing.first(), level.attempt.trial()) else {
            continue;
        };
        let titles: Vec<&str> = differing.iter().map(|(title, ..)| title.as_str()).collect();
        let [old, new] =
            [base, *first].map(|trial| trial.folder.join(stream).display().to_string());
        sentences.push(format!(
            "The output differs: {stream} at {} is not what {reference} printed. See `{}`",
            titles.join(", "),
            shell_command(["diff", &old, &new])
        ));
    }
    if !sentences.is_empty() {
        sentences.push(
            "Unless the program depends on the time or on chance, that hints at undefined \
             behaviour: try `-fsanitize=undefined,address` for C, or Miri for Rust."
                .to_owned(),
        );
    } else if expected.ending != Ending::Exited(0) {
        sentences.push(format!("At every level the program {}.", ending(expected.ending)));
    }
    sentences
}

fn ending(ending: Ending) -> String {
    match ending {
        Ending::Exited(status) => format!("exited with {status}"),
        Ending::Signalled(signal) => format!("was killed by signal {signal}"),
    }
}

/// Make does not rebuild when only its flags change.
fn not_rebuilt(sweep: &Sweep) -> Option<String> {
    let mut programs =
        sweep.trials().map(|trial| (trial.program, summary::all_calls(&trial.profile)));
    let first = programs.next().filter(|(checksum, _)| checksum.is_some())?;
    (sweep.trials().count() > 1 && programs.all(|program| program == first)).then(|| {
        "Every level gave the very same program. Check that the build uses `{level}`, and that it \
         rebuilds when only flags change (`make -B` does)."
            .to_owned()
    })
}

fn recommendation(sweep: &Sweep) -> Vec<String> {
    let best = sweep.recommended().and_then(|level| Some((&level.name, level.attempt.trial()?)));
    let mut sentences = vec![match best {
        Some((level, Trial { command, .. })) => format!(
            "Recommended: -O{level}, the highest level with an informative profile: `{command}`"
        ),
        None => "No level that was tried gave an informative profile.".to_owned(),
    }];
    let cured = sweep
        .columns()
        .filter(|column| column.is_retry && sweep.verdict(column.attempt) == Verdict::Informative);
    let highest = cured.max_by_key(|column| column.level.rank());
    sentences.extend(highest.and_then(|column| {
        let (level, command) = (&column.level.name, &column.attempt.trial()?.command);
        Some(format!("With inlining off, -O{level} is informative: `{command}`"))
    }));
    sentences
}
