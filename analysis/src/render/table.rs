//! Tables and sentences that fit a terminal.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::names::{LONGEST, room_for, shortened};
use super::prose::phrases;
use super::style::{FAINT, PLAIN};
use super::text::{elided, printable, tail, within};

const GAP: usize = 2;
/// Names get this much before any other column may take room.
const LEAST_NAME: usize = 24;
/// Beyond this, a file's name and line come first.
const AMPLE_NAME: usize = 52;
const LEAST_PLACE: usize = 12;
/// Off a terminal one long name does not widen every row.
const WIDEST_PADDING: usize = 60;

/// What a column holds, which decides how it is aligned and how it gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Right-aligned and never cut.
    Figure,
    /// A figure that a narrow terminal does without.
    Extra,
    /// Left-aligned and never cut.
    Word,
    /// Function names, shortened so that they still differ.
    Name,
    /// Paths, which lose their start.
    Place,
    /// A line of source, which gets the room that is left and loses its end.
    Code,
    /// The same, where the source matters more than the extra figures.
    Listing,
}

impl Kind {
    pub(crate) fn is_figure(self) -> bool {
        matches!(self, Self::Figure | Self::Extra)
    }
}

/// One entry of a table.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub(crate) text: String,
    pub(crate) style: Style,
    /// Columns of space before the text.
    pub(crate) indent: usize,
    /// Follows the text, and is never cut.
    pub(crate) remark: String,
}

impl Cell {
    /// Control characters in `text` are spelled out.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: printable(text.as_ref()).into_owned(), ..Self::default() }
    }

    /// The same in `style`.
    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// The same after `indent` spaces.
    pub fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// Adds ` (remark)`.
    pub fn remark(mut self, remark: &str) -> Self {
        self.remark += &format!(" ({})", printable(remark));
        self
    }

    fn width(&self) -> usize {
        self.beside() + self.text.width()
    }

    /// The columns that are not its text's.
    fn beside(&self) -> usize {
        self.indent + self.remark.width()
    }
}

/// Rows under a line of titles. A row may stop short; one with no cells is a blank line.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) kinds: Vec<Kind>,
    /// The titles come first.
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table with no rows, and these titles and kinds of column.
    pub fn new(columns: &[(&str, Kind)]) -> Self {
        let titles = columns.iter().map(|(title, _)| Cell::new(title).styled(FAINT)).collect();
        Self { kinds: columns.iter().map(|(_, kind)| *kind).collect(), rows: vec![titles] }
    }

    /// Adds a row.
    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Whether it has titles alone.
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// The table in at most `width` columns; nothing at all if it has no rows.
    pub fn render(mut self, width: Option<usize>) -> String {
        if self.is_empty() {
            return String::new();
        }
        self.shorten_long_names();
        let mut widths = self.natural_widths();
        if let Some(width) = width {
            let rooms = self.rooms(&widths, width);
            self.mark_namesakes(&rooms);
            widths = self.natural_widths();
            for (column, room) in rooms.into_iter().enumerate() {
                if room < widths[column] {
                    self.cut(column, room);
                }
            }
            widths = self.natural_widths();
        } else {
            widths.iter_mut().for_each(|width| *width = WIDEST_PADDING.min(*width));
        }
        let mut text = String::new();
        for row in &self.rows {
            self.write_row(&mut text, row, &widths);
        }
        text
    }

    /// Leaves no name longer than a reader can take in.
    pub(crate) fn shorten_long_names(&mut self) {
        for (column, width) in self.natural_widths().into_iter().enumerate() {
            if self.kinds[column] == Kind::Name && width > LONGEST {
                self.cut(column, LONGEST);
            }
        }
    }

    fn column(&self, kind: Kind) -> Option<usize> {
        self.kinds.iter().position(|&it| it == kind)
    }

    /// Where places have no room, functions of one name get theirs beside it.
    fn mark_namesakes(&mut self, rooms: &[usize]) {
        let columns = self.column(Kind::Name).zip(self.column(Kind::Place));
        let Some((name, place)) = columns.filter(|&(name, at)| name < at && rooms[at] == 0) else {
            return;
        };
        let mut rows = Vec::from_iter(self.rows.iter_mut().filter(|row| row.len() > place));
        let key = |row: &[Cell]| (row[name].text.clone(), row[name].remark.clone());
        rows.sort_by_cached_key(|row| key(row));
        for namesakes in rows.chunk_by_mut(|one, other| key(one) == key(other)) {
            if namesakes.iter().any(|row| row[place].text != namesakes[0][place].text) {
                for row in namesakes {
                    let mark = without_folders(&row[place].text, LEAST_PLACE + 4);
                    row[name].text += &format!(" ({mark})");
                }
            }
        }
    }

    /// What the names need to keep their crates, types and functions.
    fn least_name(&self) -> usize {
        let cells = self.rows.iter().filter_map(|row| row.get(self.column(Kind::Name)?));
        let mut by_beside = BTreeMap::<usize, Vec<&str>>::new();
        cells.for_each(|cell| by_beside.entry(cell.beside()).or_default().push(&cell.text));
        let needs =
            by_beside.into_iter().map(|(beside, names)| beside + room_for(names.into_iter()));
        needs.max().unwrap_or(0).clamp(LEAST_NAME, AMPLE_NAME)
    }

    fn natural_widths(&self) -> Vec<usize> {
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(Cell::width).max();
        (0..self.kinds.len()).map(|column| widest(column).unwrap_or(0)).collect()
    }

    /// Shares out `width`. A column that gets 0 is dropped.
    fn rooms(&self, natural: &[usize], width: usize) -> Vec<usize> {
        let least = |(kind, &natural): (&Kind, &usize)| match kind {
            Kind::Figure | Kind::Word => natural,
            Kind::Name => natural.min(LEAST_NAME / 2),
            Kind::Extra | Kind::Place | Kind::Code | Kind::Listing => 0,
        };
        let mut rooms: Vec<usize> = self.kinds.iter().zip(natural).map(least).collect();
        let claims = [
            (Kind::Name, 0, LEAST_NAME),
            (Kind::Listing, 1, WIDEST_PADDING),
            (Kind::Name, 0, if self.column(Kind::Code).is_some() { 0 } else { self.least_name() }),
            (Kind::Extra, usize::MAX, usize::MAX),
            (Kind::Place, LEAST_PLACE, LEAST_PLACE),
            (Kind::Name, 0, LEAST_NAME + 8),
            (Kind::Place, LEAST_PLACE, 2 * LEAST_PLACE),
            (Kind::Code, LEAST_PLACE, LEAST_NAME + 16),
            (Kind::Name, 0, WIDEST_PADDING),
            (Kind::Place, LEAST_PLACE, usize::MAX),
            (Kind::Name, 0, usize::MAX),
            (Kind::Code, LEAST_PLACE, usize::MAX),
            (Kind::Listing, 1, usize::MAX),
        ];
        for (kind, useful, wanted) in claims {
            for column in (0..rooms.len()).filter(|&column| self.kinds[column] == kind) {
                let others =
                    rooms.iter().enumerate().filter(|&(at, &room)| at != column && room > 0);
                let free = width.saturating_sub(others.map(|(_, room)| room + GAP).sum());
                let room = free.min(wanted).min(natural[column]);
                if room >= useful.min(natural[column]) {
                    rooms[column] = rooms[column].max(room);
                }
            }
        }
        rooms
    }

    fn cut(&mut self, column: usize, room: usize) {
        let mut cells: Vec<&mut Cell> =
            self.rows.iter_mut().filter_map(|row| row.get_mut(column)).collect();
        if room == 0 {
            cells.into_iter().for_each(|cell| *cell = Cell::default());
        } else if self.kinds[column] == Kind::Place {
            for cell in cells.into_iter().filter(|cell| cell.width() > room) {
                cell.text = without_folders(&cell.text, room);
            }
        } else if self.kinds[column] != Kind::Name {
            for cell in cells.into_iter().filter(|cell| cell.width() > room) {
                cell.text = within(cell.text.chars(), room - 1).chain(['…']).collect();
            }
        } else {
            // Names that are shortened alike must be seen together, or two could come out the same.
            cells.sort_by_key(|cell| cell.beside());
            for group in cells.chunk_by_mut(|one, other| one.beside() == other.beside()) {
                let names: Vec<&str> = group.iter().map(|cell| cell.text.as_str()).collect();
                let names = shortened(&names, room.saturating_sub(group[0].beside()).max(8));
                group.iter_mut().zip(names).for_each(|(cell, name)| cell.text = name);
            }
        }
    }

    fn write_row(&self, text: &mut String, row: &[Cell], widths: &[usize]) {
        // Space is written only when something follows it.
        let mut space = 0;
        for ((cell, kind), &width) in row.iter().zip(&self.kinds).zip(widths) {
            let padding = width.saturating_sub(cell.width());
            let before = if kind.is_figure() { padding } else { 0 };
            space += before + cell.indent;
            if !cell.text.is_empty() {
                text.extend(std::iter::repeat_n(' ', std::mem::take(&mut space)));
                write_styled(text, &cell.text, cell.style);
                write_styled(text, &cell.remark, FAINT);
            }
            space += padding - before + if width > 0 { GAP } else { 0 };
        }
        text.push('\n');
    }
}

fn write_styled(text: &mut String, words: &str, style: Style) {
    if style == PLAIN || words.is_empty() {
        text.push_str(words);
    } else {
        let _ = write!(text, "{style}{words}{style:#}");
    }
}

/// The end of a file's path, or of a function's.
fn without_folders(path: &str, room: usize) -> String {
    let separator = if path.contains('/') { "/" } else { "::" };
    match tail(path, room).split_once(separator) {
        Some((_, rest)) if 1 + separator.len() + rest.width() <= room => {
            format!("…{separator}{rest}")
        }
        Some((_, rest)) => rest.to_owned(),
        None => elided(path.rsplit(separator).next().unwrap_or(path), room),
    }
}

/// A sentence as whole lines of at most `width` columns, broken between words.
pub fn wrapped(sentence: &str, style: Style, width: Option<usize>) -> String {
    let lines = broken(sentence, width.unwrap_or(usize::MAX));
    lines.iter().map(|line| format!("{style}{line}{style:#}\n")).collect()
}

pub(crate) fn broken(sentence: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut used = 0;
    let sentence = printable(sentence);
    let words = phrases(&sentence).flat_map(|phrase| {
        let is_too_long = phrase.width() > width;
        phrase.split(move |character| is_too_long && character == ' ')
    });
    for word in words {
        match lines.last_mut() {
            Some(line) if used + 1 + word.width() <= width => {
                line.extend([" ", word]);
                used += 1 + word.width();
            }
            _ => {
                lines.push(elided(word, width));
                used = word.width();
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_last_part_and_a_command_its_line() {
        let paths = ["src/runtime/park.rs", "UnixStream::read", "Mutex::lock_contended"];
        assert_eq!(
            paths.map(|it| without_folders(it, 14)),
            ["…/park.rs", "…::read", "lock_contended"]
        );
        assert_eq!(broken("see `--measure wall`.", 18), ["see", "`--measure wall`."]);
    }
}
