//! Whether a level's profile can be believed.

use std::fmt;

use super::{Attempt, Sweep, Trial};
use crate::facts::Ending;
use crate::findings::{Code, Level};

/// The warnings that say that a profile has lost its functions, the gravest first. The others,
/// such as `few-samples`, leave the counts and the call graph whole.
const SPOILING: [Code; 4] =
    [Code::NoProfile, Code::OptimizedAway, Code::Inlined, Code::NotInstrumented];

/// What became of one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Informative,
    /// A warning says why the profile is empty.
    Spoiled(Code),
    /// Only `main` was counted, where another level counted more. A run that is over before the
    /// first sample can have no warning that says why.
    NoCalls,
    /// The program failed, and at another level it did not, or not in this way.
    Failed(Ending),
    NotBuilt,
    NotRun,
}

impl Sweep {
    pub fn verdict(&self, attempt: &Attempt) -> Verdict {
        let trial = match attempt {
            Attempt::NotBuilt(_) => return Verdict::NotBuilt,
            Attempt::NotRun(_) => return Verdict::NotRun,
            Attempt::Ran(trial) => trial,
        };
        let endings = trial.behaviour.zip(self.reference());
        if let Some((own, _)) = endings.filter(|(own, (_, other))| own.ending != other.ending) {
            return Verdict::Failed(own.ending);
        }
        let warns = |code: &Code| {
            let mut findings = trial.findings.iter();
            findings.any(|finding| finding.code == *code && finding.level == Level::Warning)
        };
        match SPOILING.into_iter().find(warns) {
            Some(code) => Verdict::Spoiled(code),
            None if !has_calls(trial) && self.trials().any(has_calls) => Verdict::NoCalls,
            None => Verdict::Informative,
        }
    }

    /// Whether turning inlining off may bring an attempt's functions back.
    pub fn is_worth_a_retry(&self, attempt: &Attempt) -> bool {
        match self.verdict(attempt) {
            Verdict::Spoiled(code) => code == Code::Inlined,
            Verdict::NoCalls => attempt.trial().is_some_and(|trial| !trial.inlined_into.is_empty()),
            _ => false,
        }
    }
}

fn has_calls(trial: &Trial) -> bool {
    trial
        .profile
        .functions
        .iter()
        .any(|function| function.calls > Some(0) && function.name != "main")
}

/// One word, as the JSON has it.
impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Informative => "informative",
            Self::Spoiled(code) => return code.fmt(formatter),
            Self::NoCalls => "no-calls",
            Self::Failed(Ending::Signalled(_)) => "crashed",
            Self::Failed(Ending::Exited(_)) => "failed",
            Self::NotBuilt => "build-failed",
            Self::NotRun => "run-failed",
        })
    }
}
