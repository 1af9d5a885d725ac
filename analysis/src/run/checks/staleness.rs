//! `stale-profile`, where it is likely. Where it is certain, the file was refused before.

use super::{Evidence, Origin};
use crate::file;
use crate::finding::{Code, Finding};
use crate::render::text::printable;

pub(super) fn stale_profile(evidence: &Evidence) -> Option<Finding> {
    let Origin::Files(sum) = evidence.origin else { return None };
    let program = evidence.program_name();
    let help = "run the program again, or give the build that wrote the file";
    if let Some((path, why)) = &sum.doubt {
        let message =
            printable(&format!("{} may be from another build of {program}: {why}", path.display()))
                .into_owned();
        return Some(Finding::warning(Code::StaleProfile, message, help));
    }
    let written =
        sum.oldest.filter(|&written| file::modified(sum.program.path()) > Some(written))?;
    let message = format!("{program} is newer than its gmon.out");
    // Copying makes a file newer too. An edit that came after the run shows a rebuild.
    let built = file::modified(sum.program.path());
    let was_edited =
        |path| file::modified(path).is_some_and(|edited| edited > written && Some(edited) <= built);
    Some(match evidence.run.sources.iter().find(|source| was_edited(&source.path)) {
        Some(source) => Finding::warning(
            Code::StaleProfile,
            format!("{message}, and so is {}", printable(&source.name)),
            help,
        ),
        None => Finding::note(
            Code::StaleProfile,
            format!("{message}, though the addresses fit"),
            format!("if it was changed, {help}"),
        ),
    })
}
