//! JSON with one record on each line, so that `grep` and a version control diff work on it.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::render::text::is_unprintable;

/// `value` as JSON that is safe to print on a terminal.
pub fn to_text(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut bytes, RecordPerLine::default());
    value.serialize(&mut serializer).expect("reports have only string keys");
    String::from_utf8(bytes).expect("JSON is UTF-8") + "\n"
}

/// Breaks lines in the outermost object and in lists of objects.
#[derive(Default)]
struct RecordPerLine {
    /// For each open list: whether a record has begun in it.
    lists: Vec<bool>,
    objects: usize,
    at_list_item: bool,
}

impl RecordPerLine {
    fn new_line<W: Write + ?Sized>(&self, out: &mut W, levels: usize) -> io::Result<()> {
        write!(out, "\n{:1$}", "", 2 * levels)
    }
}

impl Formatter for RecordPerLine {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.lists.push(false);
        out.write_all(b"[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.at_list_item = true;
        out.write_all(if first { b"" } else { b"," })
    }

    fn end_array_value<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.at_list_item = false;
        Ok(())
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        if self.lists.pop() == Some(true) && self.lists.is_empty() {
            self.new_line(out, 1)?;
        }
        out.write_all(b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects += 1;
        if let (true, Some(has_records)) = (self.at_list_item, self.lists.last_mut()) {
            *has_records = true;
            self.new_line(out, self.lists.len() + 1)?;
        }
        out.write_all(b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.at_list_item = false;
        out.write_all(if first { b"" } else { b"," })?;
        match self.objects {
            1 => self.new_line(out, 1),
            _ => out.write_all(if first { b"" } else { b" " }),
        }
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects -= 1;
        out.write_all(if self.objects == 0 { b"\n}" } else { b"}" })
    }

    /// JSON itself lets DEL, the C1 controls and the marks that reorder text stand unescaped.
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (offset, control) in text.match_indices(is_unprintable) {
            out.write_all(&text.as_bytes()[written..offset])?;
            control.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
            written = offset + control.len();
        }
        out.write_all(&text.as_bytes()[written..])
    }
}
