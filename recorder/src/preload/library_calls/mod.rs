//! Tells the recorder which slots of a module lead into prebuilt libraries, and knows what each of
//! its thunks stands for.

mod callees;
mod plan;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::files::{Files, THUNKS};
use crate::code::hook_calls::imports_hook;
use crate::code::imports::library::Export;
use crate::code::imports::{Dynamic, Imports, Slot};
use crate::shared_memory::layout::{ImportRequest, THUNK_BYTES};
use crate::shared_memory::{Memory, raise_flag};
use callees::Callee;
pub(super) use callees::Callees;

/// A larger program of the system's that we did not start, such as a compiler, is not read. Other
/// processes would wait meanwhile, and its counts go as soon as one of the user's runs.
const LARGEST_BYSTANDER: usize = 4 << 20;

/// One file's slots, as they lead among one set of libraries.
#[derive(Clone)]
struct Plan {
    /// Indices into [`Callees::list`], in the order of its thunks.
    callees: Range<usize>,
    /// Where it is in the shared heap.
    reference: u64,
}

/// Every file is an index into [`Files::list`].
#[derive(Default)]
pub struct LibraryCalls {
    pub(super) callees: Callees,
    slots: FxHashMap<usize, Vec<Slot>>,
    has_hook: FxHashMap<usize, bool>,
    plans: Vec<Plan>,
    /// By the file and all that are loaded with it. `None` where there is nothing to count.
    answers: FxHashMap<(usize, Vec<usize>), Option<Plan>>,
    plans_without_room: u64,
    /// Where the user's programs are, if that is known. Cargo's own are in no system folder either.
    own_folder: Option<PathBuf>,
}

impl LibraryCalls {
    pub fn new(own_folder: Option<PathBuf>) -> Self {
        Self { own_folder, ..Self::default() }
    }

    /// Reads the file's code, unless that is done.
    pub fn read(&mut self, file: usize, files: &Files) {
        self.slots.entry(file).or_insert_with(|| {
            let bytes = files.list[file].map();
            let elf = bytes.as_deref().and_then(Dynamic::parse);
            let Imports { slots, taken } = elf.as_ref().map(Imports::find).unwrap_or_default();
            self.callees.taken.insert(file, taken);
            slots
        });
    }

    /// The modules that the request names must be in `files`.
    pub fn answer(&mut self, reference: u64, memory: &Memory, files: &mut Files) {
        let Some(request) = memory.block::<ImportRequest>(reference) else { return };
        let file_of = |number| files.mapping(number).map(|it| it.file).filter(|&it| it > THUNKS);
        let count = request.module_count.load(Relaxed);
        let numbers = memory.tail::<ImportRequest, AtomicU32>(reference, count);
        let loaded = Vec::from_iter(numbers.iter().filter_map(|it| file_of(it.load(Relaxed))));
        self.callees.programs.extend(loaded.first());
        let file = file_of(request.module.load(Relaxed));
        if let Some(plan) = file.and_then(|file| self.plan(file, loaded, memory, files)) {
            let skipped = plan.callees.start as u64 * THUNK_BYTES;
            let bias = request.first_thunk.load(Relaxed).wrapping_sub(skipped);
            files.add_thunks(request.number.load(Relaxed), bias);
            request.plan.store(plan.reference, Relaxed);
        }
        raise_flag(&request.answered);
    }

    /// How many of the modules that matter have library calls that could not be counted.
    pub fn losses(&self, memory: &Memory, files: &Files) -> u64 {
        let control = memory.control();
        let listed = control.uncounted_importers.iter();
        let mappings = listed.filter_map(|number| files.mapping(number.load(Relaxed)));
        let harmless = mappings.filter(|it| !self.callees.is_wanted(it.file)).count() as u64;
        let refused = control.uncounted_importer_count.load(Relaxed).saturating_sub(harmless);
        refused.saturating_add(self.plans_without_room)
    }

    fn has_hook(&mut self, file: usize, files: &Files) -> bool {
        let imports = || files.list[file].map().is_some_and(|bytes| imports_hook(&*bytes));
        *self.has_hook.entry(file).or_insert_with(imports)
    }

    fn plan(
        &mut self,
        file: usize,
        loaded: Vec<usize>,
        memory: &Memory,
        files: &Files,
    ) -> Option<Plan> {
        let is_users = match &self.own_folder {
            Some(folder) => files.list[file].path.starts_with(folder),
            None => !files.list[file].is_systems(),
        };
        if is_users || self.has_hook(file, files) {
            self.callees.own.insert(file);
        }
        let is_cheap = || {
            self.slots.contains_key(&file)
                || files.list[file].map().is_some_and(|bytes| bytes.len() <= LARGEST_BYSTANDER)
        };
        if !self.callees.is_wanted(file) || !(self.callees.own.contains(&file) || is_cheap()) {
            return None;
        }
        let key = (file, loaded);
        if let Some(known) = self.answers.get(&key) {
            return known.clone();
        }
        self.read(file, files);
        let (places, callees): (Vec<_>, Vec<_>) =
            self.resolve(file, &key.1, files).into_iter().unzip();
        // A plugin that is loaded again gets its plan again, and so its thunks.
        let is_same = |plan: &&Plan| self.callees.list[plan.callees.clone()] == callees;
        let plan = self.plans.iter().find(is_same).cloned().or_else(|| {
            let slots = Vec::from_iter(places.iter().map(|&place| &self.slots[&file][place]));
            if slots.is_empty() {
                return None;
            }
            let reference = plan::write(&slots, memory).or_else(|| {
                self.plans_without_room += 1;
                None
            })?;
            let first = self.callees.list.len();
            self.callees.list.extend(callees);
            self.plans.push(Plan { callees: first..self.callees.list.len(), reference });
            self.plans.last().cloned()
        });
        self.answers.insert(key, plan.clone());
        plan
    }

    /// The slots that lead to a function without a hook, each by its place among the file's. As
    /// with the loader, the first of the `loaded` files that has a name provides it.
    fn resolve(&mut self, file: usize, loaded: &[usize], files: &Files) -> Vec<(usize, Callee)> {
        let has_hook = Vec::from_iter(loaded.iter().map(|&it| self.has_hook(it, files)));
        let slots = &self.slots[&file];
        let mut missing = FxHashSet::from_iter(slots.iter().map(|slot| &*slot.symbol));
        let mut in_programs_plt = FxHashSet::default();
        let mut resolved = Vec::new();
        for (&library, has_hook) in loaded.iter().zip(has_hook) {
            let bytes = files.list[library].map().filter(|_| !missing.is_empty());
            let Some(elf) = bytes.as_deref().and_then(Dynamic::parse) else { continue };
            let exports = elf.exports(&missing);
            for (place, slot) in slots.iter().enumerate() {
                match exports.get(&*slot.symbol) {
                    Some(&Export::Function { address, has_variants }) => {
                        missing.remove(&*slot.symbol);
                        let symbol = slot.symbol.clone();
                        let callee =
                            Callee { importer: file, symbol, library, address, has_variants };
                        let is_counted = has_hook || in_programs_plt.contains(&place);
                        resolved.extend((!is_counted).then_some((place, callee)));
                    }
                    // Its calls go on through the program's own slot, which counts them.
                    Some(Export::PltEntry) if !slot.is_plts => _ = in_programs_plt.insert(place),
                    _ => {}
                }
            }
        }
        resolved
    }
}
