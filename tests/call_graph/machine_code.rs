//! Checks a report's arcs against what `objdump` reads in an x86-64 program of C and Rust.

use std::collections::{HashMap, HashSet};

use crate::support::{Report, Scratch};

/// Functions go by [`key`], so a function and its clones are one.
#[derive(Default)]
pub struct MachineCode {
    file_name: String,
    /// Callers and callees, by a call or a jump, through the PLT or the GOT.
    direct: HashSet<(String, String)>,
    call_through_pointers: HashSet<String>,
    pointed_to: HashSet<String>,
}

/// The letters and digits of a name, on which demanglers agree.
fn key(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric() || *it == '_').collect()
}

fn symbol_key(symbol: &str) -> String {
    key(&format!("{:#}", rustc_demangle::demangle(symbol.split(['.', '@']).next().unwrap())))
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

impl MachineCode {
    /// Of the program that `report` is about, which must be position-independent.
    pub fn of(scratch: &Scratch, report: &Report) -> Self {
        let path = report.0["command"][0].as_str().unwrap();
        let listing = scratch.sh(&format!("objdump -d --no-show-raw-insn '{path}'")).stdout;
        let heading = |line: &str| {
            let (address, symbol) = line.strip_suffix(">:")?.split_once(" <")?;
            Some((hex(address)?, symbol_key(symbol)))
        };
        let functions: HashMap<u64, String> = listing.lines().filter_map(heading).collect();
        let mut code =
            Self { file_name: path.rsplit('/').next().unwrap().to_owned(), ..Self::default() };
        let got = code.read_relocations(scratch, path, &functions);

        let mut caller = String::new();
        for line in listing.lines() {
            let Some((_, instruction)) = line.split_once(":\t") else {
                caller = heading(line).map_or(caller, |(_, name)| name);
                continue;
            };
            let address =
                instruction.split_once(" <").and_then(|it| hex(it.0.rsplit(' ').next()?));
            let named = address.and_then(|it| functions.get(&it).or(got.get(&it))).cloned();
            let is_branch =
                ["call", "j", "addr32 call"].iter().any(|it| instruction.starts_with(it));
            match named {
                Some(callee) if is_branch => _ = code.direct.insert((caller.clone(), callee)),
                Some(function) => _ = code.pointed_to.insert(function),
                None if is_branch && instruction.contains('*') => {
                    code.call_through_pointers.insert(caller.clone());
                }
                None => {}
            }
        }
        code
    }

    /// Gives the function in each slot of the GOT. Those in other data are pointed to.
    fn read_relocations(
        &mut self,
        scratch: &Scratch,
        path: &str,
        functions: &HashMap<u64, String>,
    ) -> HashMap<u64, String> {
        let sections = scratch.sh(&format!("objdump -h '{path}' | grep ' .got '")).stdout;
        let fields = Vec::from_iter(sections.split_whitespace());
        let [size, start] = [fields[2], fields[3]].map(|digits| hex(digits).unwrap());
        let mut got = HashMap::new();
        for line in scratch.sh(&format!("objdump -R '{path}'")).stdout.lines() {
            let [slot, kind, value] = Vec::from_iter(line.split_whitespace())[..] else { continue };
            let function = match value.strip_prefix("*ABS*+0x") {
                Some(address) => functions.get(&hex(address).unwrap()).cloned(),
                None => Some(symbol_key(value)),
            };
            let Some((slot, function)) = hex(slot).zip(function) else { continue };
            if (start..start + size).contains(&slot) || kind.ends_with("JUMP_SLOT") {
                got.insert(slot, function);
            } else {
                self.pointed_to.insert(function);
            }
        }
        got
    }

    pub fn has_call(&self, caller: &str, callee: &str) -> bool {
        let (caller, callee) = (key(caller), key(callee));
        (self.call_through_pointers.contains(&caller) && self.pointed_to.contains(&callee))
            || self.direct.contains(&(caller, callee))
    }

    /// Sees that each counted arc from the program is a call that it has, or is marked, and that
    /// there are at least `fewest`. `run` is a run folder, or nothing for the last.
    #[track_caller]
    pub fn check(&self, scratch: &Scratch, run: &str, fewest: usize) {
        let report = scratch.report(&format!("{run} --inlined none"));
        let functions: HashMap<_, _> =
            report.list("functions").iter().map(|it| (it["id"].as_u64(), it)).collect();
        let arcs = report.list("arcs").iter();
        let arcs = arcs.filter(|arc| arc["calls"].is_u64() && arc["via_tail_call"] != true);
        let ends = arcs.map(|arc| ["caller", "callee"].map(|end| functions[&arc[end].as_u64()]));
        let ends = ends.filter(|[caller, _]| caller["module"] == self.file_name.as_str());
        let arcs = Vec::from_iter(ends.map(|ends| ends.map(|it| it["name"].as_str().unwrap())));
        let made_up = Vec::from_iter(arcs.iter().filter(|[from, to]| !self.has_call(from, to)));
        assert!(made_up.is_empty(), "of {} arcs, the code lacks {made_up:#?}", arcs.len());
        assert!(arcs.len() >= fewest, "only {} arcs were checked", arcs.len());
    }
}
