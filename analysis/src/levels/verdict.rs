//! Whether a level's profile can be believed.

use std::fmt;

use super::{Attempt, Sweep, Trial};
use crate::events::facts::Ending;
use crate::finding::{Code, Level};

/// The warnings that say that a profile has lost its functions, the gravest first. The others,
/// such as `few-samples`, leave the counts and the call graph whole.
const SPOILING: [Code; 4] =
    [Code::NoProfile, Code::OptimizedAway, Code::Inlined, Code::NotInstrumented];

/// What became of one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The profile can be believed.
    Informative,
    /// The profile is empty, for the reason that this code stands for.
    Spoiled(Code),
    /// Only `main` was counted, where another level counted more, and nothing says why.
    NoCalls,
    /// The program failed, and at another level it did not, or not in this way.
    Failed(Ending),
    /// The build failed.
    NotBuilt,
    /// The program could not be started, or was interrupted.
    NotRun,
}

impl Sweep {
    /// Judges `attempt` beside the other levels.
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
        let is_inlined = |name| trial.inlined_into.contains_key(name);
        match SPOILING.into_iter().find(warns) {
            Some(code) => Verdict::Spoiled(code),
            None if has_calls(trial) || !self.trials().any(has_calls) => Verdict::Informative,
            // The other levels show what too few samples could not.
            None if self.trials().flat_map(counted).any(is_inlined) => {
                Verdict::Spoiled(Code::Inlined)
            }
            None => Verdict::NoCalls,
        }
    }

    /// Whether turning inlining off may bring an attempt's functions back.
    pub fn is_worth_a_retry(&self, attempt: &Attempt) -> bool {
        self.verdict(attempt) == Verdict::Spoiled(Code::Inlined)
    }
}

/// The program's functions with calls, besides `main`.
fn counted(trial: &Trial) -> impl Iterator<Item = &str> {
    let called = trial.profile.functions.iter().filter(|it| it.calls > Some(0) && !it.is_library);
    called.map(|function| function.name.as_str()).filter(|name| *name != "main")
}

fn has_calls(trial: &Trial) -> bool {
    counted(trial).next().is_some()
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
