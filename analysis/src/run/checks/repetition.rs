//! `unrepeatable`: the run that gave the counts did not do what the timed one did.

use crate::events::facts::Ending;
use crate::finding::{Code, Finding};
use crate::render::text::{counted, grouped, printable};
use crate::symbols::symbolized::Disagreement;

const MOST_LISTED: usize = 3;

/// `endings` is `None` for a run that `--duration` stopped.
pub(crate) fn unrepeatable(
    endings: [Option<Ending>; 2],
    disagreements: &[Disagreement],
) -> Option<Finding> {
    let ending = |ending: Option<Ending>| match ending {
        Some(Ending::Exited(status)) => format!("exited with {status}"),
        Some(Ending::Signalled(signal)) => format!("was ended by signal {signal}"),
        None => "was stopped by --duration".to_owned(),
    };
    let mut details = Vec::new();
    if endings[0] != endings[1] || endings.contains(&None) {
        let [first, second] = endings.map(ending);
        details.push(format!("the first run {first}, and the second {second}"));
    }
    details.extend(disagreements.iter().take(MOST_LISTED).map(|it| {
        let (name, first, second) =
            (printable(&it.name), counted(it.first, "call"), grouped(it.second));
        format!("{name} had {first} in the first run, and {second} in the second")
    }));
    if let more @ 1.. = disagreements.len().saturating_sub(MOST_LISTED) {
        details.push(format!("and so for {}", counted(more as u64, "more function")));
    }
    (!details.is_empty()).then(|| {
        let message = format!(
            "the program does not repeat itself, so the second run's counts may not fit the times\n{}",
            details.join("\n")
        );
        let help = "give it fixed work and a fixed seed, and no state that one run leaves to the next; \
                    or count and time in one run with `--no-inline`";
        Finding::warning(Code::Unrepeatable, message, help).about(disagreements.iter().map(|it| &it.name))
    })
}
