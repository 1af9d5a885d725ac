//! The stacks at which wakers were cloned, woken or dropped, and what the debug information says of each.
//!
//! A thread of its own reads that, since the first look at a large crate would hold up all sampling.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use gprof_analysis::events::{Address, StackId};
use gprof_analysis::symbols::waker_sites::{self, Call, WakerSite};
use rustc_hash::FxHashMap;

use super::log::Event;
use crate::code::files::{Files, GENERATED, LEFT_OUT, UNSEEN};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{MOST_WAKER_FRAMES, WAKER_CLONED, WakerFrame, WakerStack};
use crate::tally::Tally;
use crate::unwind::tidied;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(u32);

impl SiteId {
    /// For a stack that could not be walked or a clone that was inlined, and for the events that have none.
    pub const UNSEEN: Self = Self(0);
}

pub struct Sites {
    by_hash: FxHashMap<u64, SiteId>,
    stacks: Vec<StackId>,
    /// Of the first so many stacks.
    described: Vec<WakerSite>,
    questions: mpsc::Sender<Vec<Call>>,
    answers: mpsc::Receiver<WakerSite>,
    paths: FxHashMap<usize, Option<Arc<Path>>>,
    sequential: RefCell<FxHashMap<(SiteId, SiteId), bool>>,
}

impl Sites {
    pub fn new(tally: &mut Tally) -> Self {
        let ((questions, asked), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || waker_sites::describe(asked, |site| drop(answer.send(site))));
        Self {
            by_hash: FxHashMap::from_iter([(0, SiteId::UNSEEN)]),
            stacks: Vec::from_iter(tally.stack(&[Address { module: UNSEEN, in_module: 0 }])),
            described: vec![WakerSite::default()],
            questions,
            answers,
            paths: FxHashMap::default(),
            sequential: RefCell::default(),
        }
    }

    /// Takes the `waker_stack` at `reference`, whose modules `files` has by now.
    pub fn add(&mut self, reference: u64, memory: &Memory, files: &Files, tally: &mut Tally) {
        let Some(record) = memory.block::<WakerStack>(reference) else { return };
        let count = record.count.load(Relaxed).min(MOST_WAKER_FRAMES as u32);
        let place = |frame: &WakerFrame| match files.mapping(frame.module.load(Relaxed)) {
            Some(mapping) => mapping.address(frame.return_address.load(Relaxed).wrapping_sub(1)),
            None => Address { module: GENERATED, in_module: 0 },
        };
        let frames = memory.tail::<WakerStack, WakerFrame>(reference, count.into()).iter();
        let mut frames = tidied(frames.map(|it| files.return_sites.restored(place(it))).collect());
        frames.extend(
            (record.is_cut.load(Relaxed) != 0)
                .then_some(Address { module: LEFT_OUT, in_module: 0 }),
        );
        let calls = frames.iter().map(|&Address { module, in_module }| {
            // No future is in the system's libraries, whose debug information is slow to unpack.
            let file = Some(&files.list[module]).filter(|file| !file.is_systems());
            let path = || file?.lasting_path().map(Arc::from);
            Call { file: self.paths.entry(module).or_insert_with(path).clone(), address: in_module }
        });
        let _ = self.questions.send(calls.collect());
        self.by_hash.insert(record.hash.load(Relaxed), SiteId(self.stacks.len() as u32));
        self.stacks.push(tally.stack(&frames).unwrap_or(self.stacks[0]));
    }

    /// Takes the descriptions that are ready, or else `all`.
    pub fn collect(&mut self, all: bool) {
        self.described.extend(self.answers.try_iter());
        while all && self.described.len() < self.stacks.len() {
            self.described.push(self.answers.recv().unwrap_or_default());
        }
    }

    /// `None` until it is described.
    pub fn of(&self, event: &Event) -> Option<SiteId> {
        let site = (event.kind >= WAKER_CLONED).then(|| self.by_hash.get(&event.detail));
        match site {
            None => Some(SiteId::UNSEEN),
            Some(site) => site.copied().filter(|site| (site.0 as usize) < self.described.len()),
        }
    }

    pub fn stack(&self, site: SiteId) -> StackId {
        self.stacks[site.0 as usize]
    }

    /// Whether one task can be at only one of the two at a time.
    pub fn are_sequential(&self, one: SiteId, other: SiteId) -> bool {
        let mut known = self.sequential.borrow_mut();
        *known.entry((one, other)).or_insert_with(|| self[one].excludes(&self[other]))
    }
}

impl std::ops::Index<SiteId> for Sites {
    type Output = WakerSite;

    fn index(&self, site: SiteId) -> &WakerSite {
        &self.described[site.0 as usize]
    }
}
