//! The call graph is true of optimized code, or says where it is not.

pub mod machine_code;
mod partial_counts;
mod tail_calls;

use crate::support::{Report, Scratch};

fn fixtures() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/call_graph");
    let package = r#"package = { name = "app", version = "0.1.0", edition = "2021" }"#;
    let targets = r#"bin = [{ name = "app", path = "labels.rs" }]"#;
    scratch.write("Cargo.toml", format!("{package}\nworkspace = {{}}\n{targets}\n"));
    scratch
}

/// The arcs that are marked as passing through a tail call, as `caller -> callee`.
fn marked_arcs(report: &Report) -> Vec<String> {
    let name = |id: &serde_json::Value| {
        let function = report.list("functions").iter().find(|function| function["id"] == *id);
        function.unwrap()["name"].as_str().unwrap()
    };
    let arcs = report.list("arcs").iter().filter(|arc| arc["via_tail_call"] == true);
    arcs.map(|arc| format!("{} -> {}", name(&arc["caller"]), name(&arc["callee"]))).collect()
}
