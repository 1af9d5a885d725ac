//! `stack-overflow`: our builds keep tail calls as calls, which a deep recursion may not survive.

use petgraph::graph::DiGraph;

use super::Evidence;
use super::advice::{Change, listed, rebuilt};
use crate::events::facts::Ending;
use crate::finding::{Code, Finding};
use crate::render::text::counted;
use crate::symbols::symbolized::FunctionId;

const SIGABRT: u8 = 6;
const SIGSEGV: u8 = 11;
/// Fewer frames of an ordinary size do not fill a thread's stack.
const FEWEST_CALLS: u64 = 2_000;

/// The signal does not tell an overflow from another crash, so this is a note.
pub(super) fn stack_overflow(evidence: &Evidence) -> Option<Finding> {
    let program = evidence.program().filter(|program| program.instrumentation.compiled)?;
    // Rust's runtime catches the fault, says so and aborts.
    let is_rust = || program.defined_names().contains("rust_eh_personality");
    let signal = match evidence.facts()?.ending {
        Ending::Signalled(SIGSEGV) => "SIGSEGV",
        Ending::Signalled(SIGABRT) if is_rust() => "SIGABRT",
        _ => return None,
    };
    let flags = evidence.cargo().map_or(&[][..], |cargo| &cargo.build_flags);
    if flags.iter().any(|flag| flag == "--keep-tail-calls") {
        return None;
    }

    let (functions, calls) = busiest_recursion(evidence).unwrap_or_default();
    let names = Vec::from_iter(functions.iter().map(|&function| evidence.name(function)));
    let circumstance = match calls {
        FEWEST_CALLS.. => {
            format!(" after {} of {}", counted(calls, "recursive call"), listed(&names))
        }
        // glibc's runtime writes nothing after a crash.
        _ if evidence.is_from_gmon() && evidence.recording.linked.is_none() => String::new(),
        _ => return None,
    };
    let message = format!(
        "the program died of {signal}{circumstance}, so it may have overflowed its stack\n\
         profiled builds keep tail calls as calls, and each takes a frame"
    );
    let help = match evidence.cargo() {
        Some(_) => {
            format!("let them be jumps with {}", evidence.again_with(&["--keep-tail-calls"]))
        }
        None => {
            format!("let them be jumps by building {}", rebuilt(Some(program), Change::TailCalls))
        }
    };
    Some(Finding::note(Code::StackOverflow, message, help).about(names))
}

/// Of the cycles whose tail calls may have been turned off, the one with the most calls within it.
fn busiest_recursion(evidence: &Evidence) -> Option<(Vec<FunctionId>, u64)> {
    let run = evidence.run;
    let has_lost_jumps = |function: FunctionId| {
        let unit = evidence.build_info.functions[function].unit.as_ref();
        unit.is_none_or(|unit| unit.has_flag(&["-fno-optimize-sibling-calls"]) != Some(false))
    };
    let arcs = run.calls.iter().filter_map(|it| Some((run.host(it.site?), it.callee, it.count)));
    let graph = DiGraph::<(), u64, usize>::from_edges(arcs.filter(|arc| has_lost_jumps(arc.0)));
    let groups = petgraph::algo::kosaraju_scc(&graph);
    let mut group_of = vec![0; graph.node_count()];
    for (group, members) in groups.iter().enumerate() {
        members.iter().for_each(|member| group_of[member.index()] = group);
    }
    let mut calls = vec![0_u64; groups.len()];
    for arc in graph.raw_edges() {
        let [from, to] = [arc.source(), arc.target()].map(|end| group_of[end.index()]);
        calls[from] = calls[from].saturating_add(if from == to { arc.weight } else { 0 });
    }
    let (members, calls) = groups.into_iter().zip(calls).max_by_key(|&(_, calls)| calls)?;
    (calls > 0).then(|| (members.into_iter().map(|member| member.index()).collect(), calls))
}
