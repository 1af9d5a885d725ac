//! The shell that every page shares: one file, with no request to anything outside it.

use std::fmt::Write;

use anstyle::{AnsiColor, Color, Effects};
use regex::Regex;

use crate::finding::Finding;
use crate::render::findings::label;
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::printable;

const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A page under construction. All text that it is given stays text.
#[derive(Debug)]
#[must_use]
pub struct Page {
    title: String,
    body: String,
    styles: Vec<&'static str>,
    scripts: Vec<&'static str>,
}

impl Page {
    /// A page with nothing but its title.
    pub fn new(title: &str) -> Self {
        let title = escaped(title);
        Self {
            body: format!(
                "<header><h1><span>cargo gprof</span> {title}</h1>\
                 <button id=\"theme\" type=\"button\" title=\"Light or dark (t)\">Theme</button></header>\n"
            ),
            title,
            styles: vec![include_str!("assets/page.css")],
            scripts: vec![
                include_str!("assets/page.js"),
                include_str!("assets/state.js"),
                include_str!("assets/tables.js"),
            ],
        }
    }

    /// Text in backticks is shown as code.
    pub fn paragraph(self, text: &str) -> Self {
        self.markup(&format!("<p>{}</p>\n", with_commands(text)))
    }

    pub(crate) fn small_print(self, text: &str) -> Self {
        self.markup(&format!("<p class=\"faint\">{}</p>\n", escaped(text)))
    }

    /// Starts a section.
    pub fn heading(self, text: &str) -> Self {
        self.markup(&format!("<h2>{}</h2>\n", escaped(text)))
    }

    /// A row of headline figures, each with its name.
    pub fn figures(self, figures: &[(&str, String)]) -> Self {
        let figures = figures.iter().map(|(name, value)| {
            format!("<div><dt>{}</dt><dd>{}</dd></div>", escaped(name), escaped(value))
        });
        self.markup(&format!("<dl class=\"figures\">{}</dl>\n", figures.collect::<String>()))
    }

    /// Each finding in a box of its own.
    pub fn findings(self, findings: &[Finding]) -> Self {
        let lines = |text: &str| text.lines().map(with_commands).collect::<Vec<_>>().join("<br>");
        findings.iter().fold(self, |page, finding| {
            let (message, help) = (lines(&finding.message), lines(&finding.help));
            page.notice(&finding.level.to_string(), &label(finding), &message, &help)
        })
    }

    /// A pass, or a failure if there are reasons for one.
    pub(crate) fn verdict(self, label: &str, reasons: &[String]) -> Self {
        self.callout(if reasons.is_empty() { "passed" } else { "failed" }, label, reasons)
    }

    /// A box with `lines` under its label. `kind` is the class that gives it its colour.
    pub(crate) fn callout(self, kind: &str, label: &str, lines: &[String]) -> Self {
        let lines: Vec<String> = lines.iter().map(|line| escaped(line)).collect();
        self.notice(kind, label, "", &lines.join("<br>"))
    }

    /// A box that stands out. `message` and `more` are markup.
    fn notice(self, kind: &str, label: &str, message: &str, more: &str) -> Self {
        let more = if more.is_empty() { String::new() } else { format!("<p>{more}</p>") };
        let label = escaped(label);
        self.markup(&format!(
            "<aside class=\"{kind}\"><p><b>{label}</b> {message}</p>{more}</aside>\n"
        ))
    }

    /// A table that can be sorted by any column, and searched by name. Rows before a blank one
    /// are a summary, and stay in place.
    pub fn table(self, table: &Table) -> Self {
        self.panel(table, |title| format!("<button type=\"button\">{title}</button>"))
    }

    /// A table whose rows belong beneath each other, so that it cannot be sorted.
    pub(super) fn outline(self, table: &Table) -> Self {
        self.panel(table, |title| title)
    }

    /// `heading` gives the markup for the markup of a title.
    fn panel(mut self, table: &Table, heading: fn(String) -> String) -> Self {
        if table.is_empty() {
            return self;
        }
        let mut table = table.clone();
        table.shorten_long_names();
        self.body += "<section class=\"panel\"><div class=\"scroll\" tabindex=\"0\">";
        self.body += "<table class=\"static\">\n<thead><tr>";
        for (title, kind) in table.rows[0].iter().zip(&table.kinds) {
            let title = Some(escaped(&title.text)).filter(|title| !title.is_empty());
            let (class, title) = (class(*kind), title.map(heading).unwrap_or_default());
            let _ = write!(self.body, "<th class=\"{class}\">{title}</th>");
        }
        self.body += "</tr></thead>\n";
        let mut bodies = table.rows[1..].split(Vec::is_empty).peekable();
        while let Some(rows) = bodies.next() {
            self.body += bodies.peek().map_or("<tbody>\n", |_| "<tbody class=\"summary\">\n");
            for row in rows {
                let cells = row.iter().zip(&table.kinds).map(|(cell, &kind)| entry(cell, kind));
                let _ = writeln!(self.body, "<tr>{}</tr>", cells.collect::<String>());
            }
            self.body += "</tbody>";
        }
        self.markup("</table></div></section>\n")
    }

    pub(super) fn markup(mut self, markup: &str) -> Self {
        self.body += markup;
        self
    }

    /// `scripts` are modules, each after those that it imports.
    pub(super) fn with_assets(mut self, styles: &[&'static str], scripts: &[&'static str]) -> Self {
        self.styles.extend(styles);
        self.scripts.extend(scripts);
        self
    }

    /// The whole HTML document.
    pub fn finish(self) -> String {
        // The modules become one, in which each sees what it would have imported.
        let imports = Regex::new(r"(?m)^import [^;]*;\n").expect("a valid pattern");
        let script = self.scripts.concat();
        let script = imports.replace_all(&script, "");
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{} - cargo gprof</title>\n<link rel=\"icon\" href=\"data:,\">\n\
             <style>\n{}</style>\n</head>\n<body>\n{}<script type=\"module\">\n{script}</script>\n\
             </body>\n</html>\n",
            self.title,
            self.styles.concat(),
            self.body,
        )
    }
}

fn class(kind: Kind) -> &'static str {
    match kind {
        Kind::Figure | Kind::Extra => "figure",
        Kind::Word => "word",
        Kind::Name | Kind::Code | Kind::Listing => "name",
        Kind::Place => "name path",
    }
}

fn entry(cell: &Cell, kind: Kind) -> String {
    let tone = match cell.style.get_fg_color() {
        Some(Color::Ansi(AnsiColor::Red)) => " bad",
        Some(Color::Ansi(AnsiColor::Green)) => " good",
        Some(Color::Ansi(AnsiColor::Yellow)) => " warm",
        _ if cell.style.get_effects().contains(Effects::DIMMED) => " faint",
        _ if cell.style.get_effects().contains(Effects::BOLD) => " strong",
        _ => "",
    };
    let remark = match cell.remark.as_str() {
        "" => String::new(),
        remark => format!("<span class=\"faint\">{}</span>", escaped(remark)),
    };
    let indent = "&nbsp;".repeat(cell.indent);
    format!("<td class=\"{}{tone}\">{indent}{}{remark}</td>", class(kind), escaped(&cell.text))
}

fn with_commands(sentence: &str) -> String {
    let part = |(index, part)| match index % 2 {
        0 => escaped(part),
        _ => format!("<code>{}</code>", escaped(part)),
    };
    sentence.split('`').enumerate().map(part).collect()
}

/// Text for HTML or XML, in an element or an attribute.
pub(crate) fn escaped(text: &str) -> String {
    let text = printable(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
