//! What the fuzz targets do with an input that was accepted.

use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};

use gprof_analysis::findings::Finding;
use gprof_analysis::gmon::Sum;
use gprof_analysis::profile::{Profile, View};
use gprof_analysis::report::{self, Report};
use gprof_analysis::run_folder::Run;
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
    let [focus, hide] = ["e", "^l"].map(|pattern| pattern.parse().ok());
    render(&run.profile(&View::default()), &run.findings);
    black_box(run.profile(&View { focus, hide, ..View::default() }));
}

pub fn render(profile: &Profile, findings: &[Finding]) {
    let report = Report { width: Some(80), threads: true, ..Report::whole(profile, findings) };
    let renderers = [
        report::callgrind::render,
        report::dot::render,
        report::flamegraph::render,
        report::flat::render,
        report::folded::render,
        report::graph::render,
        report::json::render,
        report::markdown::render,
    ];
    black_box((renderers.map(|render| render(&report)), report::pprof::render(&report)));
}
