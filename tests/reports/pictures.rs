//! The call graph and the flame graph.

use super::{built, invented, invented_executor, invented_graph, printed, profiled, svg_text};
use crate::support::Scratch;

#[test]
fn the_call_graph_shows_shares_on_nodes_and_calls_on_edges() {
    let scratch = profiled();
    let json = scratch.report("run");
    scratch.sh("cargo-gprof report run -o calls.svg && cargo-gprof report run -o calls.pdf");
    let text = svg_text(&scratch, "calls.svg").replace('\u{a0}', " ");
    let [total, own] = ["total_seconds", "self_seconds"].map(|field| json.percent("light", field));
    assert!(
        text.contains(&format!("light\n{total:.1}% total, {own:.1}% self\n10 calls\n")),
        "{text}"
    );
    assert!(text.contains("12,340×") && text.contains("40×") && !text.contains("_start"), "{text}");
    assert!(std::fs::read(scratch.path("calls.pdf")).unwrap().starts_with(b"%PDF"));
    assert!(printed(&scratch, "run --format dot --top 0").contains("_start"));
}

#[test]
fn a_large_call_graph_is_pruned_to_a_page_and_says_so() {
    let scratch = Scratch::new();
    let seconds = |id| if id == 1999 { 4.0 } else { 0.004 };
    let name =
        |id| format!("app::a_module_with_a_long_name::m{id}::Parser<R>::next_token_of_the_stream");
    let functions: Vec<_> = (0..2000).map(|id| (name(id), 1, seconds(id))).collect();
    scratch.write("large.json", invented(&functions).to_string());
    scratch.sh("cargo-gprof report large.json -o calls.svg");
    let text = svg_text(&scratch, "calls.svg");
    let lines: Vec<&str> = text.lines().collect();
    let nodes = lines.windows(2).filter(|pair| pair[1].contains("% total"));
    let names: std::collections::BTreeSet<&str> = nodes.map(|pair| pair[0]).collect();
    assert_eq!(names.len(), 36, "{text}");
    let is_short = |name: &&str| {
        name.starts_with("app::")
            && name.contains("Parser")
            && name.contains("::next_token_of_the_stream")
            && name.chars().count() <= 47
    };
    assert!(names.iter().all(is_short), "{names:?}");
    assert!(text.contains("Left out: 1,964 functions") && text.contains("m1999"), "{text}");
}

#[test]
fn a_pruned_call_graph_shows_where_each_functions_time_goes() {
    let scratch = Scratch::new();
    let selves = [("hot", 98.4), ("small", 0.6), ("bit", 0.4), ("piece", 0.4), ("crumb", 0.2)];
    let passers = ["main", "next", "step", "fetch"].map(|name| (name, 0.0));
    let functions = selves.into_iter().chain(passers).map(|(name, seconds)| (name, "app", seconds));
    let arcs = [
        ("main", "hot", 96.9),
        ("main", "next", 3.1),
        ("next", "small", 0.6),
        ("next", "step", 1.5),
        ("step", "fetch", 1.5),
        ("fetch", "hot", 1.5),
        ("next", "bit", 0.4),
        ("next", "piece", 0.4),
        ("next", "crumb", 0.2),
    ];
    scratch.write("graph.json", invented_graph(&Vec::from_iter(functions), &arcs));
    let dot = printed(&scratch, "graph.json --format dot --top 4");
    assert!(dot.contains("[label=\" via 2 more\", tooltip=\"1.5%\""), "{dot}");
    assert!(dot.contains("3.1% total, 0.0% self\\n1 call\\n1.0% in callees left out"), "{dot}");
    assert!(dot.contains("Dotted arrow") && !dot.contains("Dashed"), "{dot}");
}

#[test]
fn a_flame_graph_is_marked_as_estimated_only_where_it_is() {
    let scratch = profiled();
    scratch.sh("./work 3");
    for (input, is_estimated) in [("run", false), ("work gmon.out", true)] {
        scratch.sh(&format!("cargo-gprof report {input} -o flames.svg"));
        let text = svg_text(&scratch, "flames.svg");
        assert_eq!(text.contains("estimated"), is_estimated);
        let all = scratch.report(input).0["cpu_seconds"].as_f64().unwrap() * 1e6;
        assert!(text.replace(',', "").contains(&format!("all ({all:.0} microseconds")), "{text}");
        assert!(text.contains("one_round (") && text.contains("heavy ("), "{text}");
    }
}

#[test]
fn a_flame_graph_folds_an_executor_but_under_top_0() {
    let scratch = Scratch::new();
    scratch.write("pool.json", invented_executor());
    scratch.sh("cargo-gprof report pool.json -o flames.svg");
    let text = svg_text(&scratch, "flames.svg");
    assert!(text.contains("⋯ executor (") && text.contains("parse ("), "{text}");
    assert!(!text.contains("::level_") && text.contains("--top 0 draws them all"), "{text}");
    scratch.sh("cargo-gprof report pool.json --top 0 -o flames.svg");
    let text = svg_text(&scratch, "flames.svg");
    assert!(text.contains("::level_39 (") && !text.contains('⋯'), "{text}");
}

#[test]
fn a_missing_tool_is_named_before_the_program_runs() {
    let scratch = built();
    for (flags, package) in [("-o calls.svg", "graphviz"), ("--format gprof", "binutils")] {
        let line = format!(
            "tool=$(command -v cargo-gprof); PATH=/none $tool exec --out run {flags} -- ./work"
        );
        scratch.try_sh(&line).exits_with(1).says(&format!("apt install {package}"));
        assert!(!scratch.path("run").exists());
    }
}
