//! What the page names: functions, and the groups in its flame graph. All measures share them.

use std::collections::BTreeSet;
use std::ops::Not;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::excerpts::{Excerpt, Library};
use crate::costs::{Function, Profile};
use crate::events::off_cpu::WaitKind;
use crate::events::ordered::OrderedMap;
use crate::render::cells::whereabouts;
use crate::render::names::{LONGEST, shortened};
use crate::render::text::printable;
use crate::render::{labels, palette};
use crate::symbols::source::Location;

/// Names are shortened to each of these widths. The script takes the widest that fits.
pub(super) const ROOMS: [usize; 6] = [18, 26, 34, 42, 60, LONGEST];

pub(super) type SubjectId = usize;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Function {
        id_in_run: usize,
        name: String,
    },
    /// The root, a process or a thread.
    Group(String),
    Wait(WaitKind),
}

/// In the order in which they were first named. A function has the lines that have figures.
#[derive(Default)]
pub(super) struct Subjects(OrderedMap<Key, (Option<Function>, BTreeSet<Location>)>);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subject {
    name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shorter: Vec<String>,
    place: String,
    #[serde(skip_serializing_if = "Not::not")]
    inlined: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_recounted: bool,
    #[serde(skip_serializing_if = "Not::not")]
    calls_partial: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_group: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    wait: Option<String>,
    /// The crate or the file that it is from, unless it is the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    library: Option<String>,
    colour: String,
    excerpts: Vec<Excerpt>,
}

impl Subjects {
    pub fn function(&mut self, function: &Function) -> SubjectId {
        let key = Key::Function { id_in_run: function.id_in_run, name: function.name.clone() };
        let id = self.id(key);
        self.0[id].0.get_or_insert_with(|| function.clone());
        id
    }

    pub fn group(&mut self, name: &str) -> SubjectId {
        self.id(Key::Group(name.to_owned()))
    }

    pub fn wait(&mut self, kind: WaitKind) -> SubjectId {
        self.id(Key::Wait(kind))
    }

    pub fn add_line(&mut self, function: SubjectId, line: Location) {
        self.0[function].1.insert(line);
    }

    /// `profile` is any of the run's.
    pub fn described(&self, profile: &Profile, library: &mut Library) -> Vec<Subject> {
        let functions = self.0.values().filter_map(|(function, _)| function.clone()).collect();
        let all = Profile { functions, sources: profile.sources.clone(), ..Profile::default() };
        let names = labels::distinct(&all);
        let briefs = without_folders(&names, &all);
        let briefs = Vec::from_iter(briefs.iter().map(String::as_str));
        let forms = ROOMS.map(|room| shortened(&briefs, room));

        let mut places = 0..;
        let describe = |(key, (function, lines)): (&Key, &(Option<Function>, _))| {
            let group = |name, wait| {
                let colour = palette::hex(palette::GROUP);
                Subject { name, wait, is_group: true, colour, ..Subject::default() }
            };
            match (key, function) {
                (Key::Wait(kind), _) => group(format!("[{kind}]"), Some(kind.to_string())),
                (Key::Group(name) | Key::Function { name, .. }, None) => group(name.clone(), None),
                (_, Some(function)) => {
                    let at = places.next().unwrap_or(0);
                    let shorter = forms.iter().map(|forms| forms[at].clone());
                    Subject {
                        name: names[at].clone(),
                        shorter: shorter.take_while(|form| *form != names[at]).collect(),
                        place: printable(&whereabouts(profile, function)).into_owned(),
                        inlined: function.inlined,
                        is_recounted: function.is_recounted,
                        calls_partial: function.calls_partial,
                        library: Some(&function.owning_crate)
                            .filter(|it| !it.is_own())
                            .map(|it| printable(&it.krate).into_owned()),
                        colour: palette::hex(palette::flame(profile, function)),
                        excerpts: library.excerpts(function.location, lines),
                        ..Subject::default()
                    }
                }
            }
        };
        self.0.iter().map(describe).collect()
    }

    fn id(&mut self, key: Key) -> SubjectId {
        let entry = self.0.entry(key);
        let id = entry.index();
        entry.or_default();
        id
    }
}

/// Namesakes are labelled with their places. A short form does without the folders where it can.
fn without_folders(labels: &[String], profile: &Profile) -> Vec<String> {
    let brief = |(label, function): (&String, &Function)| {
        let place = whereabouts(profile, function);
        let folders = &place[..place.rfind('/').map_or(0, |slash| slash + 1)];
        label.replacen(&format!(" ({folders}"), " (", 1)
    };
    let briefs = Vec::from_iter(labels.iter().zip(&profile.functions).map(brief));
    let mut owners: FxHashMap<&str, FxHashSet<&str>> = FxHashMap::default();
    briefs
        .iter()
        .zip(labels)
        .for_each(|(brief, label)| _ = owners.entry(brief).or_default().insert(label));
    let choose = |(brief, label): (&String, &String)| {
        if owners[&**brief].len() == 1 { brief.clone() } else { label.clone() }
    };
    briefs.iter().zip(labels).map(choose).collect()
}
