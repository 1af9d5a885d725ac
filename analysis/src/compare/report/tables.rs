//! The tables of a diff, which all formats but JSON share.

use crate::compare::change::{Change, Figure};
use crate::compare::diff::{Diff, Quantity};
use crate::compare::gate::{Gate, signed_percent};
use crate::costs::Order;
use crate::measure::Measure;
use crate::render::figures;
use crate::render::style::{BAD, FAINT, GOOD, PLAIN};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::counted;

/// Of the changes that noise explains, how many back up a gate's verdict in a brief report.
const MOST_EXPLAINED: usize = 3;

pub(super) struct Section {
    pub heading: String,
    pub table: Table,
    pub remark: Option<String>,
}

/// How many rows each table has.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub most: usize,
    /// Whether to leave out the changes that noise or nondeterminism explains.
    pub is_brief: bool,
}

impl Diff<'_> {
    /// The calls, the amount that is shown, and all else that is gated.
    pub(super) fn quantities(&self, gates: &[Gate]) -> Vec<Quantity> {
        let mut quantities = vec![Quantity::Calls, Quantity::Amount(self.figure())];
        if self.shown().order.is_some_and(|order| order != Order::Calls) {
            quantities.reverse();
        }
        for quantity in gates.iter().map(|gate| self.quantity(gate.gauge)) {
            if !quantities.contains(&quantity) {
                quantities.push(quantity);
            }
        }
        quantities
    }

    pub(super) fn sections(&self, gates: &[Gate], rows: Rows) -> Vec<Section> {
        let section = |quantity| {
            let is_gated = gates.iter().any(|gate| self.quantity(gate.gauge) == quantity);
            let mut changes = self.ranked(quantity);
            changes.retain(|change| self.is_worth_a_row(quantity, change));
            let real = changes.partition_point(|change| !is_explained(quantity, change));
            let explained = match (rows.is_brief, is_gated && quantity != Quantity::Calls) {
                (false, _) => changes.len(),
                (true, true) => MOST_EXPLAINED,
                (true, false) => 0,
            };
            let shown = (real + explained).min(rows.most).min(changes.len());
            let cells = changes[..shown].iter().map(|&it| (self.figures(quantity, it), it));
            Section {
                heading: self.heading(quantity),
                table: self.table(cells),
                remark: self.remark(quantity, &changes, shown),
            }
        };
        self.quantities(gates).into_iter().map(section).collect()
    }

    fn is_worth_a_row(&self, quantity: Quantity, change: &Change) -> bool {
        let Quantity::Amount(figure) = quantity else { return !change.is_counted_once };
        let text = |amount| figures::amount(self.profile_of(figure.measure()), amount);
        text(change.more_amount(figure).abs()) != text(0.0)
    }

    /// What the table lacks.
    fn remark(&self, quantity: Quantity, changes: &[&Change], shown: usize) -> Option<String> {
        let (noun, margin) = match quantity {
            Quantity::Calls if self.whole.calls() == (None, None) => {
                return Some("No calls were counted.".to_owned());
            }
            Quantity::Calls => ("count", "its tolerance"),
            Quantity::Amount(figure) => (figure.measure().noun(), "sampling noise"),
        };
        let unchanged = format!("No {}'s {noun} changed", self.shown().view.noun());
        let rest = &changes[shown..];
        let more = |noun| counted(rest.len() as u64, noun);
        let left_out = match rest.first() {
            None => return changes.is_empty().then(|| unchanged + "."),
            Some(_) if shown == 0 => format!("{unchanged} beyond {margin}"),
            Some(next) if is_explained(quantity, next) => {
                format!("Not shown: {}, each within {margin}", more("change"))
            }
            Some(_) => format!("Not shown: {}", more("smaller change")),
        };
        Some(format!("{left_out} (--top 0 shows all)."))
    }

    fn table<'c>(&self, rows: impl Iterator<Item = ([Cell; 5], &'c Change)>) -> Table {
        let mut columns = vec![
            ("old", Kind::Figure),
            ("new", Kind::Figure),
            ("change", Kind::Extra),
            ("by", Kind::Figure),
            ("", Kind::Word),
        ];
        columns.extend(self.program_of(&self.whole).map(|_| ("program", Kind::Word)));
        columns.extend([(self.shown().view.noun(), Kind::Name), ("file", Kind::Place)]);
        let mut table = Table::new(&columns);
        for (figures, change) in rows {
            let place = Cell::new(change.file.as_ref().unwrap_or(&change.module)).styled(FAINT);
            let program = self.program_of(change).map(Cell::new);
            table.push(figures.into_iter().chain(program).chain([Cell::new(&change.title), place]));
        }
        table
    }

    fn figures(&self, quantity: Quantity, change: &Change) -> [Cell; 5] {
        let (texts, old, growth, figure) = match quantity {
            Quantity::Calls => {
                let (old, growth) = (change.calls().0, change.more_calls());
                let size = figures::calls(growth.map(|growth| growth.unsigned_abs() as u64));
                let [before, after] = change.calls_as_text();
                ([before, after, size], old.unwrap_or(0) as f64, growth.unwrap_or(0) as f64, None)
            }
            Quantity::Amount(figure) => {
                let text = |amount| figures::amount(self.profile_of(figure.measure()), amount);
                let (old, new) = change.amount(figure);
                ([old, new, (new - old).abs()].map(text), old, new - old, Some(figure))
            }
        };
        let is_noise = is_explained(quantity, change);
        let reason = change.tolerance.filter(|_| is_noise && figure.is_none());
        let reason = reason.map(|tolerance| tolerance.reason.to_string());
        let [before, after, size] = texts;
        let (sign, style) = match growth {
            0.0 => ("", FAINT),
            0.0.. => ("+", BAD),
            _ => ("-", GOOD),
        };
        let verdict = match (change.novelty(figure.unwrap_or(self.figure())), change.calls()) {
            (Some(novelty), _) => novelty,
            _ if is_noise => "noise",
            (_, (None, Some(_))) if figure.is_none() => "now counted",
            (_, (Some(_), None)) if figure.is_none() => "not counted",
            _ => "",
        };
        let (plain, style) = if is_noise { (FAINT, FAINT) } else { (PLAIN, style) };
        let percent =
            if old > 0.0 && growth != 0.0 { signed_percent(growth / old) } else { String::new() };
        [
            Cell::new(before).styled(plain),
            Cell::new(after).styled(plain),
            Cell::new(format!("{sign}{size}")).styled(style),
            Cell::new(percent).styled(style),
            Cell::new(reason.as_deref().unwrap_or(verdict)).styled(style),
        ]
    }

    /// `Calls: 1,000 -> 1,100 (+10.0%)`.
    pub(super) fn heading(&self, quantity: Quantity) -> String {
        let [old, new, _, percent, verdict] = self.figures(quantity, &self.whole).map(|it| it.text);
        let title = match quantity {
            Quantity::Calls => "Calls".to_owned(),
            Quantity::Amount(Figure::Own(Measure::Cpu)) => "Self time".to_owned(),
            Quantity::Amount(Figure::Total(Measure::Cpu)) => "Total time".to_owned(),
            Quantity::Amount(Figure::Own(measure)) => measure.title().to_owned(),
            Quantity::Amount(Figure::Total(measure)) => {
                format!("{}, with callees", measure.title())
            }
        };
        match (percent.as_str(), verdict.as_str()) {
            ("", _) => format!("{title}: {old} -> {new}"),
            (_, "noise") => format!("{title}: {old} -> {new} ({percent}, within sampling noise)"),
            _ => format!("{title}: {old} -> {new} ({percent})"),
        }
    }
}

fn is_explained(quantity: Quantity, change: &Change) -> bool {
    match quantity {
        Quantity::Calls => change.is_tolerated(),
        Quantity::Amount(figure) => change.is_noise(figure),
    }
}
