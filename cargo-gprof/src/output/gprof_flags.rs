//! The letters that `report` shares with GNU gprof.

use clap::Args;

use super::format::Format;

/// GNU gprof's own letters. Only `report` takes them, since Cargo has a `-p` and a `-q` too.
#[derive(Args, Clone, Copy, Debug, Default)]
#[command(next_help_heading = "As in gprof")]
pub struct GprofFlags {
    /// The flat profile
    #[arg(short = 'p', long)]
    pub flat_profile: bool,
    /// The call graph
    #[arg(short = 'q', long)]
    pub graph: bool,
    /// Leave out the explanations of `--format gprof`
    #[arg(short, long)]
    pub brief: bool,
    /// Line by line
    #[arg(short, long)]
    pub line: bool,
    /// Annotated source
    #[arg(short = 'A', long)]
    pub annotated_source: bool,
}

impl GprofFlags {
    /// The parts that they ask for, in gprof's order.
    pub fn parts(self) -> Vec<Format> {
        let parts = [
            (self.line && !self.annotated_source, Format::Lines),
            (self.flat_profile && !self.line, Format::Flat),
            (self.graph, Format::Graph),
            (self.annotated_source, Format::Annotate),
        ];
        parts.into_iter().filter_map(|(asked, part)| asked.then_some(part)).collect()
    }
}
