//! `not-instrumented`: a step of the build lacked `-pg`.

use rustc_hash::FxHashSet;

use super::Evidence;
use super::advice::{Change, listed, percent, rebuilt};
use super::evidence::largest_first;
use crate::costs::FunctionId;
use crate::events::facts::Facts;
use crate::finding::{Code, Finding, Level};
use crate::render::text::printable;
use crate::symbols::{Binary, Call, Instrumentation, Unit};

/// Of all the time, what makes uncounted code worth a word.
const REAL_SHARE: f64 = 0.1;
const FEWEST_SAMPLES: f64 = 5.0;

/// The program as a whole was compiled or linked without `-pg`.
pub(super) fn whole_program(evidence: &Evidence) -> Option<Finding> {
    let mut instrumentation = evidence.program()?.instrumentation;
    // A stripped static program has no symbols to tell by, but what it recorded does.
    instrumentation.compiled |= evidence.run.has_own_calls();
    // The linked runtime has the hooks whether or not anything calls them. It counts even `main`.
    let is_whole = |facts: &Facts| !facts.is_partial() && facts.nothing_written.is_none();
    if evidence.has_linked_runtime() && evidence.facts().is_none_or(is_whole) {
        instrumentation.compiled = evidence.run.has_own_calls();
    }
    instrumentation.linked |= evidence.is_from_gmon()
        && evidence.facts().is_none_or(|facts| facts.nothing_written.is_none());
    let finding = missing_step(&evidence.program_name(), evidence.program()?, instrumentation)?;
    match instrumentation {
        // Histograms without arcs come from a debugger that samples an ordinary build.
        Instrumentation { compiled: false, .. } if evidence.facts().is_none() && !evidence.program()?.instrumentation.linked => {
            Some(Finding { level: Level::Note, ..finding })
        }
        Instrumentation { compiled: false, .. } if evidence.cargo().is_some() => Some(Finding::note(
            Code::NotInstrumented,
            "the program's own functions were not counted: it has no C, and Rust call counts are off",
            "leave out `--no-rust-counts`; `cargo gprof doctor` shows whether this toolchain can count",
        )),
        Instrumentation { compiled: true, .. } if !evidence.is_from_gmon() => evidence.program()?.instrumentation.compiled.then(|| Finding {
            level: Level::Note,
            message: format!("{} was linked without -pg: this profile is whole, but on its own it writes no gmon.out", evidence.program_name()),
            ..finding
        }),
        _ => Some(finding),
    }
}

/// Why a program has left no `gmon.out` where one was looked for.
pub fn missing_file(program: &Binary, place: &str) -> Finding {
    let name = printable(&program.path.to_string_lossy()).into_owned();
    let unlinked = missing_step(&name, program, program.instrumentation)
        .filter(|_| !program.instrumentation.linked && !program.is_stripped);
    unlinked.unwrap_or_else(|| {
        Finding::warning(
            Code::NoProfile,
            format!("there is no gmon.out in {place}"),
            "run the program first: it writes the file into its last working folder, and with glibc's runtime only when it exits normally; \
             `cargo gprof exec -- PROGRAM` records any way of ending",
        )
    })
}

fn missing_step(name: &str, program: &Binary, instrumentation: Instrumentation) -> Option<Finding> {
    let (what, step) = match instrumentation {
        Instrumentation { compiled: true, linked: true } => return None,
        Instrumentation { compiled: true, linked: false } => {
            ("was linked without -pg, so it writes no gmon.out", "the link (LDFLAGS) needs")
        }
        Instrumentation { compiled: false, linked: true } => (
            "was compiled without -pg, so its own functions were not counted; only its link had the flag",
            "every compile (CFLAGS) needs",
        ),
        Instrumentation { compiled: false, linked: false } => (
            "was compiled without -pg, and linked without it too, so its own functions were not counted",
            "every compile and the link need",
        ),
    };
    let how = rebuilt(Some(program), Change::Counting);
    let help = match program.is_installed() {
        true => format!(
            "its times are right; for counts of its own functions, build it from its source {how}"
        ),
        false => format!("{step} `-pg`: build it {how}"),
    };
    Some(Finding::warning(Code::NotInstrumented, format!("{name} {what}"), help))
}

/// Whether the program came with the system or only loaded the counted code, as Python loads an
/// extension module. Nobody expects such a host, or its other libraries, to have `-pg`.
pub(super) fn is_hosted(evidence: &Evidence) -> bool {
    let Some(program) = evidence.program() else { return false };
    let libraries = program.libraries();
    let stem = |name: &str| name.rsplit('/').next()?.split(".so").next().map(str::to_owned);
    let is_linked = |name: &str| libraries.iter().any(|library| stem(library) == stem(name));
    let mut counted = evidence.build_info.modules.iter().filter(|module| {
        module.binary.as_ref().is_some_and(|binary| binary.instrumentation.compiled)
    });
    !program.instrumentation.compiled
        && evidence.run.has_own_calls()
        && (program.is_installed() || !counted.any(|module| is_linked(&module.name)))
}

/// Files and libraries that take real time and count no calls. Those that the user can rebuild get
/// a warning, and the others a note.
pub(super) fn parts(evidence: &Evidence) -> Vec<Finding> {
    if !evidence.run.has_own_calls()
        && !evidence.program().is_some_and(|program| program.instrumentation.compiled)
    {
        return Vec::new();
    }
    let hooks = Hooks::new(evidence);
    let uncounted =
        evidence.time_by_host().into_iter().filter(|&(function, _)| evidence.calls[function] == 0);
    let culprits: Vec<_> = uncounted
        .filter_map(|(function, seconds)| Some((hooks.culprit(function)?, function, seconds)))
        .collect();
    let finding = |level: Level| {
        let culprits = culprits.iter().filter(|((of_culprit, _), ..)| *of_culprit == level);
        let share = evidence.share(culprits.clone().map(|(.., seconds)| seconds).sum());
        if share < REAL_SHARE || share * (evidence.samples as f64) < FEWEST_SAMPLES {
            return None;
        }
        let places =
            largest_first(culprits.clone().map(|&((_, place), _, seconds)| (place, seconds)));
        let places = listed(places.iter().map(|(place, _)| place));
        let functions: Vec<&str> =
            culprits.map(|&(_, function, _)| evidence.name(function)).collect();
        let message = format!(
            "{} of the time is in code that was compiled without -pg, so the calls within it were not counted\nin {places}",
            percent(share)
        );
        let help = match level {
            Level::Warning if evidence.cargo().is_some() => {
                "have its build script compile with `$CC` or the `cc` crate, which is how -pg gets in".to_owned()
            }
            Level::Warning => format!("build that code {}", rebuilt(evidence.program(), Change::Counting)),
            Level::Note => {
                "its time is right; prebuilt C gets counts if you build it from source with `-pg -g`, and assembly never does".to_owned()
            }
        };
        Some(Finding {
            level,
            ..Finding::warning(Code::NotInstrumented, message, help).about(functions)
        })
    };
    [Level::Warning, Level::Note].into_iter().filter_map(finding).collect()
}

/// What the counted functions show about the others.
struct Hooks<'a> {
    evidence: &'a Evidence<'a>,
    /// Each module's calls of the hook.
    calls: FxHashSet<(usize, Call)>,
    counted_units: FxHashSet<&'a Unit>,
    /// The libraries into which calls were counted.
    called_libraries: FxHashSet<usize>,
    is_hosted: bool,
}

impl<'a> Hooks<'a> {
    fn new(evidence: &'a Evidence<'a>) -> Self {
        let calls =
            evidence.recording.arcs.iter().filter(|arc| arc.import.is_none()).filter_map(|arc| {
                let binary = evidence.build_info.modules[arc.callee.module].binary.as_ref()?;
                let mut ends = (0..=1).map(|past| arc.callee.in_module.saturating_add(past));
                Some((arc.callee.module, ends.find_map(|end| binary.call_returning_to(end))?))
            });
        let imports = evidence.recording.arcs.iter().filter(|arc| arc.import.is_some());
        let builds = evidence.build_info.functions.iter().zip(&evidence.calls);
        let counted_units =
            builds.filter(|(_, calls)| **calls > 0).filter_map(|(build, _)| build.unit.as_ref());
        Self {
            evidence,
            calls: calls.collect(),
            counted_units: counted_units.collect(),
            called_libraries: imports.map(|arc| arc.callee.module).collect(),
            is_hosted: is_hosted(evidence),
        }
    }

    /// The file, library or function to blame for a function's lack of counts. There is none for
    /// assembly, for Rust, or for a function that was only called from where glibc does not count.
    fn culprit(&self, function: FunctionId) -> Option<(Level, &'a str)> {
        let (build, module) =
            (&self.evidence.build_info.functions[function], self.evidence.module_of(function));
        let binary = module.binary.as_ref()?;
        let name = self.evidence.name(function);
        if build
            .unit
            .as_ref()
            .is_some_and(|unit| !unit.is_c_family || self.counted_units.contains(unit))
        {
            return None;
        }
        if !binary.instrumentation.compiled {
            // The calls that the user can do something about are counted: those into it, and into
            // the libraries that lead to it.
            let is_systems = !module.is_users();
            let is_entered = self.called_libraries.contains(&build.module);
            let counts_libraries = self.evidence.run.sampling.counts_library_calls;
            if (is_systems && counts_libraries && !self.is_hosted)
                || (is_entered && build.unit.is_none())
            {
                return None;
            }
            let is_prebuilt = self.is_hosted
                || is_systems
                || (build.unit.is_none() && self.evidence.cargo().is_some());
            return Some((if is_prebuilt { Level::Note } else { Level::Warning }, &module.name));
        }
        let symbol = binary
            .symbols
            .at(build.address?)
            .filter(|symbol| !symbol.name.contains(".cold") && symbol.name != "[plt]")?;
        let knows_hook = self.calls.iter().any(|&(module, _)| module == build.module);
        let is_hooked = match &build.unit {
            _ if knows_hook => {
                binary.makes_early_call(symbol, |call| self.calls.contains(&(build.module, call)))
            }
            Some(unit) => unit.has_flag(&["-p", "-pg", "-fprofile"])?,
            None => return None,
        };
        match &build.unit {
            _ if is_hooked => None,
            Some(unit) => Some((Level::Warning, &unit.name)),
            None if name.contains("::") && !name.contains('(') => None,
            // We give -g to all that we compile, and a static program has the C library inside.
            None if binary.is_static || self.evidence.cargo().is_some() => {
                Some((Level::Note, name))
            }
            None => Some((Level::Warning, name)),
        }
    }
}
