//! The tables of a diff, which all formats but JSON share.

use super::change::{Change, Figure};
use super::diff::{Diff, Quantity};
use super::gate::{Excuse, Gate, signed_percent};
use crate::costs::Order;
use crate::measure::Measure;
use crate::render::figures;
use crate::render::style::{BAD, FAINT, GOOD, PLAIN};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::counted;

pub(super) struct Section {
    pub heading: String,
    pub table: Table,
    pub remark: Option<String>,
}

impl Diff<'_> {
    /// The calls, the amount that is shown, all else that is gated, and what the gates excuse.
    pub(super) fn sections(&self, gates: &[Gate], top: Option<usize>) -> Vec<Section> {
        let mut subjects = vec![Quantity::Calls, Quantity::Amount(self.figure())];
        if self.shown().order.is_some_and(|order| order != Order::Calls) {
            subjects.reverse();
        }
        for quantity in gates.iter().map(|gate| self.quantity(gate.gauge)) {
            if !subjects.contains(&quantity) {
                subjects.push(quantity);
            }
        }
        let top = top.unwrap_or(usize::MAX);
        let sections = subjects.into_iter().map(|quantity| self.section(quantity, top));
        sections.chain(self.excused(&self.excuses(gates), top)).collect()
    }

    fn section(&self, quantity: Quantity, top: usize) -> Section {
        let ranked = self.ranked(quantity);
        let remark = match quantity {
            _ if !ranked.is_empty() => left_out(ranked.len(), top),
            Quantity::Calls if self.whole.calls() == (None, None) => {
                Some("No calls were counted.".to_owned())
            }
            Quantity::Calls => Some(format!("No {}'s count changed.", self.shown().view.noun())),
            Quantity::Amount(it) => {
                Some(format!("No {}'s {} changed.", self.shown().view.noun(), it.measure().noun()))
            }
        };
        let rows =
            ranked.into_iter().take(top).map(|change| (self.figures(quantity, change), change));
        Section { heading: self.heading(quantity), table: self.table(rows), remark }
    }

    fn excused(&self, excuses: &[Excuse], top: usize) -> Option<Section> {
        let rows = excuses.iter().take(top).map(|excuse| {
            let mut cells = self.figures(Quantity::Calls, excuse.change).map(|it| it.styled(FAINT));
            cells[4] = Cell::new(excuse.reason.to_string());
            (cells, excuse.change)
        });
        (!excuses.is_empty()).then(|| Section {
            heading: format!("Excused: {} over the limit", counted(excuses.len() as u64, "count")),
            table: self.table(rows),
            remark: left_out(excuses.len(), top),
        })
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
                let ((old, new), growth) = (change.calls(), change.more_calls());
                let size = figures::calls(growth.map(|growth| growth.unsigned_abs() as u64));
                let texts = [figures::calls(old), figures::calls(new), size];
                (texts, old.unwrap_or(0) as f64, growth.unwrap_or(0) as f64, None)
            }
            Quantity::Amount(figure) => {
                let text = |amount| figures::amount(self.profile_of(figure.measure()), amount);
                let (old, new) = change.amount(figure);
                ([old, new, (new - old).abs()].map(text), old, new - old, Some(figure))
            }
        };
        let is_noise = figure.is_some_and(|figure| change.is_noise(figure));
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
            Cell::new(verdict).styled(style),
        ]
    }

    /// `Calls: 1,000 -> 1,100 (+10.0%)`.
    fn heading(&self, quantity: Quantity) -> String {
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

fn left_out(rows: usize, top: usize) -> Option<String> {
    let more = counted(rows.saturating_sub(top) as u64, "smaller change");
    (rows > top).then(|| format!("Not shown: {more} (--top 0 shows all)."))
}
