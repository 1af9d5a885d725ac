//! `no-symbols`: names or lines are missing.

use std::collections::BTreeSet;

use super::Evidence;
use super::advice::listed;
use super::evidence::largest_first;
use super::instrumentation::is_hosted;
use crate::costs::Profile;
use crate::finding::{Code, Finding};
use crate::render::text::printable;
use crate::symbols::Binary;

/// Of all the time, what makes a library's lack of names matter.
const REAL_SHARE: f64 = 0.1;

pub(super) fn no_symbols(evidence: &Evidence) -> Vec<Finding> {
    let builds = &evidence.build_info.functions;
    let times = largest_first(
        evidence.time_by_host().into_iter().map(|(host, seconds)| (builds[host].module, seconds)),
    );
    let is_hot = |index| {
        times
            .iter()
            .any(|&(module, seconds)| module == index && evidence.share(seconds) >= REAL_SHARE)
    };
    let is_hosted = is_hosted(evidence);
    let modules = evidence.build_info.modules.iter().enumerate();
    let findings = modules.filter_map(|(index, module)| {
        let name = printable(&module.name);
        if let Some(fault) = &module.fault {
            let missing = if module.binary.is_some() { "lines" } else { "names" };
            let message = format!("{name} has no {missing} in this profile: {}", printable(fault));
            return Some(Finding::warning(Code::NoSymbols, message, "rebuild it with `-g`, and profile it again"));
        }
        let binary = module.binary.as_ref().filter(|binary| binary.is_stripped && !module.is_runtime())?;
        (binary.instrumentation.compiled || (!is_hosted && (index == 0 || is_hot(index)))).then(|| {
            if binary.is_installed() {
                let message = format!("{name} is stripped, so its inner functions are known only by their addresses");
                return Finding::note(Code::NoSymbols, message, debug_package(binary));
            }
            let message = format!("{name} is stripped, so its functions are known only by their addresses");
            let help = "link it without `-s` and do not strip it, or put the file that its debug link names beside it";
            Finding::warning(Code::NoSymbols, message, help)
        })
    });
    findings.chain(vanished(evidence)).collect()
}

fn debug_package(binary: &Binary) -> String {
    let path = binary.path.to_string_lossy();
    format!(
        "install its debug package: PACKAGE-dbgsym on Debian and Ubuntu, where `dpkg -S {}` names PACKAGE, \
         or `dnf debuginfo-install PACKAGE` on Fedora",
        printable(&shlex::try_quote(&path).unwrap_or_default())
    )
}

/// The files that ran, and were gone before they could be read.
fn vanished(evidence: &Evidence) -> Option<Finding> {
    let modules = evidence.build_info.functions.iter();
    let modules = modules.map(|build| &evidence.recording.modules[build.module]);
    // The name of code that never had a file stands in brackets.
    let gone = modules.filter(|module| module.path.is_none() && !module.name.starts_with('['));
    let names: BTreeSet<_> = gone.map(|module| &module.name).collect();
    (!names.is_empty()).then(|| {
        let message = format!(
            "code has no names, because its file was deleted or written over before it was read\n{}",
            listed(names)
        );
        let help = "keep the file until the run ends, or give `dlopen` a path with a slash in it";
        Finding::warning(Code::NoSymbols, message, help)
    })
}

/// For a view of source lines: the warning that most of the counted code has none.
pub fn missing_lines(profile: &Profile) -> Option<Finding> {
    let functions = profile.functions.iter();
    let blind = functions.filter(|function| {
        function.location.is_none() && function.calls.is_some() && !function.is_library
    });
    let share = profile.share(blind.clone().map(|function| function.self_amount).sum());
    let has_none = profile.lines.is_empty() && !profile.functions.is_empty();
    (has_none || share > 0.5).then(|| {
        let message =
            "the hottest code has no debug information, so there are no lines to show for it";
        let help = "compile with `-g` and do not strip; `cargo gprof build -- make` or the like sees to both";
        Finding::warning(Code::NoSymbols, message, help)
            .about(blind.take(5).map(|function| &function.name))
    })
}
