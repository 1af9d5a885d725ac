//! A profile and its findings in every format.

use super::profile::Profile;
use crate::finding::Finding;
use crate::{formats, render};

#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub profile: &'a Profile,
    pub findings: &'a [Finding],
    pub top: Option<usize>,
    pub threads: bool,
    pub width: Option<usize>,
}

impl<'a> Report<'a> {
    pub fn whole(profile: &'a Profile, findings: &'a [Finding]) -> Self {
        Self { profile, findings, top: None, threads: false, width: None }
    }

    fn upgraded<T>(&self, render: impl FnOnce(&render::Report) -> T) -> T {
        let (profile, Self { findings, top, threads, width, .. }) =
            (self.profile.upgraded(), *self);
        render(&render::Report { top, threads, width, ..render::Report::whole(&profile, findings) })
    }
}

/// A module with the format's `render`, and the items that follow in braces.
macro_rules! formats {
    ($($name:ident($($texts:ident)?) -> $output:ty { $($more:item)* })*) => {$(
        pub mod $name {
            use super::{Report, formats};

            $($more)*

            pub fn render(report: &Report $(, $texts: &super::source_text::SourceTexts)?) -> $output {
                report.upgraded(|report| formats::$name::render(report $(, &$texts.0)?))
            }
        }
    )*};
}

formats! {
    annotate(texts) -> String {}
    callgrind() -> String {}
    dot() -> String {}
    flamegraph() -> String {}
    flat() -> String {}
    folded() -> String {}
    graph() -> String {}
    html(texts) -> String { pub use crate::formats::html::Page; }
    lines(texts) -> String {}
    markdown() -> String {
        pub use crate::formats::markdown::{
            code, escaped, findings, joined, paragraph, table, with_commands,
        };
    }
    pprof() -> Vec<u8> {}
    threads() -> String {}
}

pub mod json {
    use std::path::Path;

    use serde::{Deserialize, Serialize};

    use super::{Finding, Profile, Report};
    use crate::formats::json as new;

    pub const SCHEMA: u64 = new::SCHEMA;

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct Document(new::Document);

    impl Document {
        pub fn of(report: &Report) -> Self {
            Self(report.upgraded(new::Document::of))
        }
    }

    pub fn render(report: &Report) -> String {
        report.upgraded(new::render)
    }

    pub fn to_text(value: &impl Serialize) -> String {
        new::to_text(value)
    }

    pub fn read(path: &Path) -> Result<(Profile, Vec<Finding>), crate::Error> {
        new::read(path)
            .map(|mut saved| (Profile::of(saved.profiles.swap_remove(0)), saved.findings))
    }

    pub fn is_cut(profile: &Profile) -> bool {
        new::is_cut(&profile.upgraded())
    }
}

pub mod figures {
    use super::Profile;
    use crate::render::figures as new;
    pub use crate::render::figures::{UNKNOWN, calls, percent, seconds};

    pub fn time(profile: &Profile, amount: f64) -> String {
        new::amount(&profile.upgraded_summary(), amount)
    }

    pub fn time_with_unit(profile: &Profile, amount: f64) -> String {
        new::amount_with_unit(&profile.upgraded_summary(), amount)
    }

    pub fn time_per_call(profile: &Profile, amount: f64, calls: Option<u64>) -> String {
        new::amount_per_call(&profile.upgraded_summary(), amount, calls)
    }
}

pub mod findings {
    pub use crate::render::findings::{headline, render};
}

pub mod names {
    pub use crate::render::names::shortened;
}

pub mod source_text {
    use super::Profile;
    use crate::render::source_text as new;
    pub use crate::render::source_text::SearchPath;

    #[derive(Debug, Default)]
    pub struct SourceTexts(pub(super) new::SourceTexts);

    impl SourceTexts {
        pub fn load(profile: &Profile, search: &SearchPath) -> Self {
            Self(new::SourceTexts::load(&profile.upgraded(), search))
        }
    }
}

pub mod stacks {
    pub fn estimate(profile: &super::Profile) -> Option<&'static str> {
        crate::render::stacks::estimate(&profile.upgraded())
    }
}

pub mod style {
    pub use crate::render::style::{BAD, FAINT, GOOD, NOTE, PLAIN, STRONG, WARM, heat};
}

pub mod summary {
    use super::Profile;
    use crate::render::summary as new;

    pub fn program(profile: &Profile) -> String {
        new::program(&profile.upgraded_summary())
    }

    pub fn title(profile: &Profile) -> String {
        new::title(&profile.upgraded_summary())
    }

    pub fn all_calls(profile: &Profile) -> Option<u64> {
        new::all_calls(&profile.upgraded())
    }

    pub fn totals(profile: &Profile) -> String {
        new::totals(&profile.upgraded())
    }
}

pub mod table {
    pub use crate::render::table::{Cell, Kind, Table, wrapped};
}
