//! The formats, and the file names that go with them.

use std::fmt;
use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A table of functions
    Flat,
    /// The callers and callees of each function
    Graph,
    /// The hottest source lines, and the calls made from each
    Lines,
    /// Source with time and counts in the margin
    Annotate,
    /// What GNU gprof prints, unchanged
    Gprof,
    /// For scripts, and for `diff` (.json)
    Json,
    /// For a pull request (.md)
    Markdown,
    /// One page with table, source and flame graph (.html)
    Html,
    /// A flame graph (.svg with `flame` in the name)
    Flamegraph,
    /// The call graph for Graphviz (.dot)
    Dot,
    /// The call graph (.svg)
    Svg,
    /// The call graph (.pdf)
    Pdf,
    /// Folded stacks, for speedscope and inferno (.folded)
    Folded,
    /// For `pprof` (.pb.gz)
    Pprof,
    /// For KCachegrind (.callgrind or callgrind.out*)
    Callgrind,
    /// A timeline for the Firefox Profiler (.firefox.json)
    Firefox,
}

impl Format {
    /// The formats of `sweep` and `diff`.
    pub const FOR_COMPARISONS: [Self; 4] = [Self::Flat, Self::Json, Self::Markdown, Self::Html];
    pub const EXTENSIONS: &str =
        ".txt .json .md .html .svg .pdf .dot .folded .pb.gz .callgrind .firefox.json";

    /// The format that a file's name asks for. A name with no extension gets the default.
    pub fn of_file(path: &Path) -> Option<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        Some(match name.rsplit_once('.').map_or("txt", |(_, extension)| extension) {
            "txt" | "text" | "log" => Self::Flat,
            "json" if name.ends_with(".firefox.json") => Self::Firefox,
            "json" => Self::Json,
            "md" | "markdown" => Self::Markdown,
            "html" | "htm" => Self::Html,
            "svg" if name.contains("flame") => Self::Flamegraph,
            "svg" => Self::Svg,
            "pdf" => Self::Pdf,
            "dot" | "gv" => Self::Dot,
            "folded" | "collapsed" => Self::Folded,
            "pprof" | "pb" => Self::Pprof,
            "gz" if name.ends_with(".pb.gz") || name.ends_with(".pprof.gz") => Self::Pprof,
            "callgrind" => Self::Callgrind,
            _ if name.contains("callgrind.out") => Self::Callgrind,
            _ => return None,
        })
    }

    /// A name for the file when the user gave none.
    pub fn file_name(self, stem: &str) -> String {
        let ending = match self {
            Self::Flat | Self::Graph | Self::Lines | Self::Annotate | Self::Gprof => {
                return format!("{stem}-{self}.txt");
            }
            Self::Json => ".json",
            Self::Markdown => ".md",
            Self::Html => "-profile.html",
            Self::Flamegraph => "-flamegraph.svg",
            Self::Dot => "-callgraph.dot",
            Self::Svg => "-callgraph.svg",
            Self::Pdf => "-callgraph.pdf",
            Self::Folded => ".folded",
            Self::Pprof => ".pb.gz",
            Self::Callgrind => ".callgrind",
            Self::Firefox => ".firefox.json",
        };
        format!("{stem}{ending}")
    }

    /// Whether it is our own text for a person, with styles and with the findings in it.
    pub fn is_styled(self) -> bool {
        matches!(self, Self::Flat | Self::Graph | Self::Lines | Self::Annotate)
    }

    /// Whether it has room for all the measures of a run.
    pub fn holds_every_measure(self) -> bool {
        matches!(self, Self::Json | Self::Html)
    }

    /// Whether it is made of whole stacks.
    pub fn shows_stacks(self) -> bool {
        matches!(self, Self::Folded | Self::Flamegraph | Self::Pprof | Self::Firefox)
    }

    /// Whether only another program can show it.
    pub fn needs_viewer(self) -> bool {
        !self.is_styled()
            && !matches!(self, Self::Gprof | Self::Json | Self::Markdown | Self::Folded)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}
