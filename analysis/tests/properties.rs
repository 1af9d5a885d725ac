//! What must hold for any input. The seed is fixed, so a failure repeats.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use gprof_analysis::costs::{Inlined, Profile, View};
use gprof_analysis::formats::{callgrind, dot, firefox, flat, folded, graph, json};
use gprof_analysis::gmon::{Clock, Gmon, Histogram, Layout, RawArc, Sum};
use gprof_analysis::measure::Measure;
use gprof_analysis::render::Report;
use gprof_analysis::run::Run;
use gprof_analysis::symbols::Binary;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use tempfile::TempDir;

fn for_any<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let checked = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    checked.unwrap();
}

/// Files with few distinct addresses, so that sums overlap, and counts wider than their fields.
fn gmons() -> impl Strategy<Value = Gmon> {
    let histogram = (0..3_u64, 8..11_u32).prop_map(|(page, bins)| Histogram {
        low: page << 12,
        high: (page + 1) << 12,
        bins,
    });
    let arc = (0..4_u64, 0..4_u64).prop_map(|(caller, callee)| RawArc { caller, callee });
    let samples = btree_map(histogram, btree_map(0..8_u32, 1..200_000_u64, 0..6), 0..3);
    (samples, btree_map(arc, 1..20_000_000_000_u64, 1..8)).prop_map(|(samples, arcs)| {
        let clock = (!samples.is_empty()).then(|| Clock { rate: 250, unit: "seconds".to_owned() });
        Gmon { clock, samples, arcs, linked: None }
    })
}

fn read(bytes: &[u8], layout: Layout) -> Option<Gmon> {
    Gmon::read(bytes, bytes.len() as u64, layout).ok()
}

fn sum(mut one: Gmon, other: Gmon) -> Gmon {
    one.add(other).unwrap();
    one
}

/// Bytes to overwrite, and perhaps where to cut.
fn mutations() -> impl Strategy<Value = (Vec<(Index, u8)>, Option<Index>)> {
    let byte = prop_oneof![any::<u8>(), select(&b"\0\x01\x7f\xff0129"[..])];
    (vec((any::<Index>(), byte), 1..6), proptest::option::weighted(0.1, any::<Index>()))
}

fn mutated(bytes: &[u8], (changes, cut): (Vec<(Index, u8)>, Option<Index>)) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
    bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
    bytes
}

/// A folder with a real program `p` and its `gmon.out`.
fn profiled() -> TempDir {
    let folder = TempDir::new().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/analysis/graph.c");
    let script = r#"gcc -O1 -g -pg -DWORK=100000 -Wl,-z,noseparate-code "$0" -o p && ./p"#;
    let status = Command::new("sh").args(["-c", script]).arg(source).current_dir(&folder).status();
    assert!(status.unwrap().success());
    folder
}

fn analysed(program: &Path, gmon: &Path) -> Option<Run> {
    let program = Binary::open(program).ok()?;
    let mut sum = Sum::new(&program);
    sum.add(gmon).ok()?;
    Some(Run::of_files(&sum))
}

fn assert_sound(run: &Run, view: &View) -> Profile {
    let profile = run.profile(Measure::Cpu, view);
    let slack = 1e-9 * profile.amount.max(1.0);
    let in_stacks: f64 = profile.stacks.iter().map(|stack| stack.amount).sum();
    let in_functions: f64 = profile.functions.iter().map(|function| function.self_amount).sum();
    assert!((in_stacks - profile.amount).abs() <= slack);
    assert!((in_functions - profile.amount).abs() <= slack);
    for function in &profile.functions {
        assert!(function.self_amount <= function.total_amount + slack, "{function:?}");
        assert!(function.total_amount <= profile.amount + slack, "{function:?}");
    }
    let report = Report::whole(&profile, &run.findings);
    for render in
        [flat::render, graph::render, json::render, dot::render, callgrind::render, firefox::render]
    {
        assert!(!render(&report).is_empty());
    }
    assert!(folded::render(&report).lines().count() <= 10_000);
    profile
}

#[test]
fn writing_and_then_reading_gives_the_same() {
    for_any(256, (gmons(), select(&Layout::ALL[..])), |(gmon, layout)| {
        assert_eq!(read(&gmon.to_bytes(layout), layout), Some(gmon));
    });
}

#[test]
fn merging_is_associative_and_commutative() {
    for_any(256, [gmons(), gmons(), gmons()], |[a, b, c]| {
        assert_eq!(sum(sum(a.clone(), b.clone()), c.clone()), sum(sum(c, b), a));
    });
}

#[test]
fn self_times_add_up_to_the_total_in_any_call_graph_and_view() {
    let folder = profiled();
    let (program, file, layout) =
        (folder.path().join("p"), folder.path().join("gmon.out"), Layout::ALL[0]);
    let real = read(&fs::read(&file).unwrap(), layout).unwrap();
    let histogram = *real.samples.keys().next().unwrap();
    let (callers, callees): (Vec<_>, Vec<_>) =
        real.arcs.keys().map(|arc| (arc.caller, arc.callee)).unzip();
    let arc =
        (select(callers), select(callees)).prop_map(|(caller, callee)| RawArc { caller, callee });
    let bins = btree_map(histogram.bins / 2..histogram.bins, 1..1_000_u64, 0..40);
    let name = || proptest::option::of(select(&["leaf", "odd", "spin", "main|even"][..]));
    let views = (select(&[Inlined::Own, Inlined::None][..]), name(), name());

    for_any(
        128,
        (bins, btree_map(arc, 1..100_u64, 1..20), views),
        |(bins, arcs, (inlined, focus, hide))| {
            let (samples, calls) = (bins.values().sum::<u64>(), arcs.values().sum::<u64>());
            let gmon = Gmon { samples: BTreeMap::from([(histogram, bins)]), arcs, ..real.clone() };
            fs::write(&file, gmon.to_bytes(layout)).unwrap();
            let run = analysed(&program, &file).unwrap();
            let mut view = View { inlined, ..View::default() };
            let whole = assert_sound(&run, &view);
            assert_eq!(whole.samples, samples);
            assert!((whole.amount - samples as f64 / 100.0).abs() < 1e-6);
            assert_eq!(
                whole.functions.iter().filter_map(|function| function.calls).sum::<u64>(),
                calls
            );
            [view.focus, view.hide] =
                [focus, hide].map(|name| name.map(|name| name.parse().unwrap()));
            assert!(assert_sound(&run, &view).amount <= whole.amount + 1e-6);
        },
    );
}

#[test]
fn a_mutated_gmon_out_or_program_is_refused_or_gives_a_sound_profile() {
    let folder = profiled();
    for name in ["gmon.out", "p"] {
        let bytes = fs::read(folder.path().join(name)).unwrap();
        let path = |file| folder.path().join(if file == name { "mutated" } else { file });
        for_any(400, mutations(), |mutation| {
            fs::write(path(name), mutated(&bytes, mutation)).unwrap();
            analysed(&path("p"), &path("gmon.out"))
                .inspect(|run| drop(assert_sound(run, &View::default())));
        });
    }
}

#[test]
fn a_mutated_run_is_refused_or_gives_a_sound_profile() {
    let stored = include_bytes!("../../tests/fixtures/run-format-1/run/run.json");
    let digits: Vec<usize> = (0..stored.len()).filter(|&at| stored[at].is_ascii_digit()).collect();
    let check =
        |json: &[u8]| drop(Run::parse(json).map(|run| assert_sound(&run, &View::default())));
    for_any(256, mutations(), |mutation| check(&mutated(stored, mutation)));
    // Most of those break the syntax. Other digits get as far as the indices.
    for_any(512, vec((select(digits), b'0'..=b'9'), 1..4), |changes| {
        let mut json = stored.to_vec();
        changes.into_iter().for_each(|(at, digit)| json[at] = digit);
        check(&json);
    });
}
