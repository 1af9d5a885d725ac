//! The counted calls between real functions, and the times that can be estimated from them.
//!
//! A `gmon.out` has no stacks, so as in gprof every call of a function is taken to cost the same.
//! Functions that reach each other form a group, which shares its time as one function would.

use petgraph::graph::{DiGraph, NodeIndex};

use super::FunctionId;

/// Counted calls from one site.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub caller: FunctionId,
    pub callee: FunctionId,
    /// Its part in the callee's time, against the other edges to that callee.
    pub weight: f64,
}

pub(super) struct CallGraph {
    pub edges: Vec<Edge>,
    /// Callees come before their callers.
    groups: Vec<Vec<FunctionId>>,
    group_of: Vec<usize>,
    /// For each group, the edges that come from outside it.
    entering: Vec<Vec<usize>>,
}

/// Estimated times.
pub(super) struct Estimate {
    /// For each function, the time in and beneath it.
    pub totals: Vec<f64>,
    /// For each edge, the time beneath it.
    pub beneath: Vec<f64>,
}

impl CallGraph {
    pub fn new(functions: usize, edges: Vec<Edge>) -> Self {
        let mut graph = DiGraph::<(), (), usize>::with_capacity(functions, edges.len());
        (0..functions).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges.iter().map(|edge| (edge.caller, edge.callee)));
        // Unlike Tarjan's, this one does not recurse, so a long chain of calls cannot overflow it.
        let components = petgraph::algo::kosaraju_scc(&graph).into_iter();
        let groups: Vec<Vec<_>> =
            components.map(|group| group.into_iter().map(NodeIndex::index).collect()).collect();
        let mut group_of = vec![0; functions];
        for (group, members) in groups.iter().enumerate() {
            members.iter().for_each(|&member| group_of[member] = group);
        }
        let mut entering = vec![Vec::new(); groups.len()];
        for (index, edge) in edges.iter().enumerate() {
            if group_of[edge.caller] != group_of[edge.callee] {
                entering[group_of[edge.callee]].push(index);
            }
        }
        Self { edges, groups, group_of, entering }
    }

    /// The same number for functions that reach each other; `None` outside a cycle.
    pub fn cycle_of(&self, function: FunctionId) -> Option<usize> {
        Some(self.group_of[function]).filter(|&group| self.groups[group].len() > 1)
    }

    /// Each edge from outside a group, with its fraction of the group's time.
    fn shares(&self, group: usize) -> impl Iterator<Item = (usize, f64)> {
        let entering = self.entering[group].iter().map(|&edge| (edge, self.edges[edge].weight));
        let all: f64 = entering.clone().map(|(_, weight)| weight).sum();
        entering.filter(|&(_, weight)| weight > 0.0).map(move |(edge, weight)| (edge, weight / all))
    }

    pub fn estimate(&self, self_amount: Vec<f64>) -> Estimate {
        let mut totals = self_amount;
        let mut beneath = vec![0.0; self.edges.len()];
        let mut entered = vec![0.0; totals.len()];
        for (group, members) in self.groups.iter().enumerate() {
            let whole: f64 = members.iter().map(|&member| totals[member]).sum();
            for (edge, share) in self.shares(group) {
                beneath[edge] = whole * share;
                totals[self.edges[edge].caller] += beneath[edge];
                entered[self.edges[edge].callee] += share;
            }
            // The function by which a cycle is entered has all of it beneath.
            members
                .iter()
                .for_each(|&member| totals[member] += entered[member] * (whole - totals[member]));
        }
        Estimate { totals, beneath }
    }

    /// For each function, the fraction of its time that is spent in or beneath chosen functions,
    /// or beneath chosen edges.
    pub fn fractions_beneath(&self, functions: &[bool], edges: &[bool]) -> Vec<f64> {
        let mut fractions = vec![0.0; self.group_of.len()];
        for (group, members) in self.groups.iter().enumerate().rev() {
            let passed_on =
                |edge: usize| if edges[edge] { 1.0 } else { fractions[self.edges[edge].caller] };
            let inherited =
                self.shares(group).fold(0.0, |sum, (edge, share)| sum + share * passed_on(edge));
            let fraction =
                if members.iter().any(|&member| functions[member]) { 1.0 } else { inherited };
            members.iter().for_each(|&member| fractions[member] = fraction);
        }
        fractions
    }

    /// The chosen functions, and all that lead to them.
    pub fn with_callers(&self, mut chosen: Vec<bool>) -> Vec<bool> {
        for (members, entering) in self.groups.iter().zip(&self.entering) {
            if members.iter().any(|&member| chosen[member]) {
                let callers = entering.iter().map(|&edge| self.edges[edge].caller);
                members.iter().copied().chain(callers).for_each(|function| chosen[function] = true);
            }
        }
        chosen
    }

    /// Hands the time of functions that have no row to the edges that call them, until it reaches
    /// an edge that can be shown. Gives each edge's time.
    pub fn hand_up(&self, mut homeless: Vec<f64>, is_shown: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut taken = vec![0.0; self.edges.len()];
        for (group, members) in self.groups.iter().enumerate() {
            let whole: f64 = members.iter().map(|&member| homeless[member]).sum();
            for (edge, share) in self.shares(group) {
                let taker = if is_shown(edge) {
                    &mut taken[edge]
                } else {
                    &mut homeless[self.edges[edge].caller]
                };
                *taker += whole * share;
            }
        }
        taken
    }
}
