//! `tight-limit`: what the recorder takes may be why the program failed.

use super::Evidence;
use crate::events::facts::{Ending, SharedLimit};
use crate::finding::{Code, Finding};

/// SIGHUP, SIGINT and SIGTERM, which are the same on every architecture.
const ASKED_TO_END: [u8; 3] = [1, 2, 15];

pub(super) fn tight_limits(evidence: &Evidence) -> Vec<Finding> {
    let Some(facts) = evidence.facts() else { return Vec::new() };
    let has_failed = match facts.ending {
        _ if facts.timed_out => false,
        Ending::Exited(status) => status != 0,
        Ending::Signalled(signal) => !ASKED_TO_END.contains(&signal),
    };
    let findings = facts.tight_limits.iter().filter_map(|limit| {
        let (seen, taken, flag) = match limit {
            SharedLimit::LockedMemory => {
                ("the program's `mlockall` was refused", "its mappings count as well", 'l')
            }
            SharedLimit::Addresses if has_failed => {
                ("the program failed under a limit on addresses", "it maps a few MB or more", 'v')
            }
            SharedLimit::Signals if has_failed => {
                ("the program failed under a limit on signals", "it queues one a thread", 'i')
            }
            _ => return None,
        };
        let message = format!("{seen}, and the recorder may be the cause: {taken}");
        let without = evidence.again_with(&["--runtime", "glibc"]);
        let help = format!("do without the recorder, with {without}, or raise `ulimit -{flag}`");
        Some(Finding::warning(Code::TightLimit, message, help))
    });
    findings.collect()
}
