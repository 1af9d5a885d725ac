//! What the fuzz targets do with an input that was accepted.

use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};

use gprof_analysis::costs::{Profile, View};
use gprof_analysis::finding::Finding;
use gprof_analysis::formats;
use gprof_analysis::gmon::Sum;
use gprof_analysis::measure::Measure;
use gprof_analysis::render::Report;
use gprof_analysis::run::Run;
use gprof_analysis::symbols::Binary;
use tempfile::NamedTempFile;

/// A file that `fuzz/run` has made.
pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/samples").join(name)
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub fn analyse(program: &Path, gmon: &Path) {
    let Ok(program) = Binary::open(program) else { return };
    let mut sum = Sum::new(&program);
    if sum.add(gmon).is_ok() {
        view(&Run::of_files(&sum));
    }
}

pub fn view(run: &Run) {
    let mut view = View::default();
    for measure in run.measures() {
        render(&run.profile(measure, &view), &run.findings);
    }
    [view.focus, view.hide] = ["e", "^l"].map(|pattern| pattern.parse().ok());
    black_box(run.profile(Measure::Cpu, &view));
}

pub fn render(profile: &Profile, findings: &[Finding]) {
    let mut report = Report::whole(profile, findings);
    (report.width, report.threads) = (Some(80), true);
    let renderers = [
        formats::callgrind::render,
        formats::dot::render,
        formats::firefox::render,
        formats::flamegraph::render,
        formats::flat::render,
        formats::folded::render,
        formats::graph::render,
        formats::json::render,
        formats::markdown::render,
    ];
    black_box((renderers.map(|render| render(&report)), formats::pprof::render(&report)));
}
