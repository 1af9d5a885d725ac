//! From a [`Recording`] to a [`Symbolized`] one.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::name_coroutines;
use super::build_info::{BuildInfo, Detail, ModuleBuild};
use super::imports::ImportRows;
use super::lookups::{self, Question};
use super::named::{Calls, Frame, FunctionId, SiteId, Symbolized};
use super::resolver::{Catalogue, Kind, Place, Resolver};
use super::timed;
use crate::events::latency::EnclosingCall;
use crate::events::ordered::{OrderedMap, OrderedSet};
use crate::events::{Address, CountedArc, Key, Module, Recording, StackTable, Sums};
use crate::symbols::Binary;
use crate::symbols::tail_calls::{self, Restored};

/// Names every address. A module that cannot be read becomes one row, and its fault a finding.
pub(crate) fn symbolize(recording: &Recording, detail: Detail) -> (Symbolized, BuildInfo) {
    let recorded = addresses_by_module(recording);
    // All lazy, so that they are worked out while other threads parse the program's DWARF.
    let opened = Vec::from_iter(recording.modules.iter().map(|_| OnceCell::new()));
    let (restored, addresses) = (OnceCell::new(), OnceCell::new());
    let open = |index: usize| {
        open_module(&recording.modules[index], index == 0 || !recorded[index].is_empty())
    };
    let modules = || opened.iter().enumerate().map(|(index, it)| it.get_or_init(|| open(index)));
    let binaries = || Vec::from_iter(modules().map(|module| module.binary.as_ref()));
    let restored = || restored.get_or_init(|| tail_calls::restore(recording, &binaries()));
    let addresses = || addresses.get_or_init(|| addresses_by_module(&restored().recording));

    let mut builder = Builder::default();
    let mut faults = Vec::new();
    for (index, module) in modules().enumerate() {
        let is_program =
            (module.binary.is_some() || module.fault.is_some()) && !module.name.contains(".so");
        builder.catalogue.is_in_suite = recording.is_test_suite && is_program;
        let name = if builder.catalogue.is_in_suite { "tests" } else { &module.name };
        let resolver = Resolver::new(index, name, module, detail);
        let add = |question: Question, answer| {
            let places = resolver.resolve(question, answer, &mut builder.catalogue);
            let address = |&in_module| Address { module: index, in_module };
            builder.places.extend(question.addresses.iter().map(address).zip(places));
        };
        let wanted = || addresses()[index].as_slice();
        faults.push(lookups::each_function(module.binary.as_ref(), &recorded[index], wanted, add));
    }
    let Restored { recording, uncertain } = restored();
    let mut modules = Vec::from_iter(opened.into_iter().filter_map(OnceCell::into_inner));
    for (module, fault) in modules.iter_mut().zip(faults) {
        module.fault = fault.map(|fault| fault.to_string()).or(module.fault.take());
    }

    builder.imports =
        ImportRows::new(recording, uncertain, &builder.places, &mut builder.catalogue);
    builder.timed =
        timed::functions(&recording.timed_calls, &builder.places, &mut builder.catalogue);
    let mut sites = Sites::default();
    let calls = builder.calls(&recording.arcs, &mut sites);
    let (stack_table, sums) = builder.sums(recording, &mut sites);
    let via_tail_calls = builder.via_tail_calls(uncertain, &mut sites);
    let site = |caller: &Address| sites.id(&builder.places[caller].frames);
    let timed = timed::timings(&recording.timed_calls, &builder.timed, site);
    let counted_in_part = builder.counted_in_part(&recording.arcs);
    let Catalogue { functions, builds, sources, .. } = builder.catalogue;
    let mut symbolized = Symbolized {
        sampling: recording.sampling.clone(),
        threads: recording.threads.clone(),
        sources: sources.finish(),
        functions: functions.into_iter().map(|(identity, ..)| identity).collect(),
        sites: sites.0.into_iter().collect(),
        calls,
        via_tail_calls,
        stack_table,
        sums,
        more_measures: recording.more_measures.clone(),
        timed,
    };
    counted_in_part.into_iter().for_each(|id| symbolized.functions[id].calls_partial = true);
    builder.imports.mark(&mut symbolized.functions, recording, &builder.places);
    name_coroutines(&mut symbolized.functions, &builds);
    let build_info = BuildInfo { modules, functions: builds };
    symbolized.find_owning_crates(&build_info, &recording.members);
    (symbolized, build_info)
}

fn open_module(module: &Module, needs_its_file: bool) -> ModuleBuild {
    let path = module.path.as_ref().filter(|_| needs_its_file);
    match path.map(|path| Binary::open(path)).transpose() {
        Ok(binary) => ModuleBuild::new(&module.name, binary, None),
        Err(error) => ModuleBuild::new(&module.name, None, Some(error.fault.to_string())),
    }
}

fn addresses_by_module(recording: &Recording) -> Vec<Vec<u64>> {
    let in_arcs = recording.arcs.iter().flat_map(|arc| arc.caller.iter().chain([&arc.callee]));
    let timed = recording.timed_calls.functions.values().flat_map(|function| {
        let callers = function.timings.slowest.iter().filter_map(|call| call.caller);
        callers.chain([function.address])
    });
    let distinct: OrderedSet<Address> =
        in_arcs.copied().chain(recording.stacks.all_frames()).chain(timed).collect();
    let mut by_module = vec![Vec::new(); recording.modules.len()];
    distinct.into_iter().for_each(|address| by_module[address.module].push(address.in_module));
    by_module.iter_mut().for_each(|addresses| addresses.sort_unstable());
    by_module
}

#[derive(Default)]
struct Builder<'a> {
    imports: ImportRows<'a>,
    catalogue: Catalogue,
    places: OrderedMap<Address, Place>,
    /// By the recording's numbers.
    timed: BTreeMap<u32, FunctionId>,
}

#[derive(Default)]
struct Sites(OrderedSet<Vec<Frame>>);

impl Sites {
    /// `None` for no frames.
    fn id(&mut self, frames: &[Frame]) -> Option<SiteId> {
        if frames.is_empty() {
            return None;
        }
        Some(self.0.get_index_of(frames).unwrap_or_else(|| self.0.insert_full(frames.to_vec()).0))
    }
}

impl Place {
    pub(super) fn host(&self) -> FunctionId {
        self.frames[self.frames.len() - 1].function
    }
}

impl Builder<'_> {
    fn calls(&self, arcs: &[CountedArc], sites: &mut Sites) -> Vec<Calls> {
        let to_first_lines =
            arcs.iter().filter(|arc| self.places[&arc.callee].kind == Kind::Function);
        let key = |arc: &CountedArc| (arc.pid, arc.caller, self.places[&arc.callee].host());
        let calls_of_first_lines: FxHashSet<_> = to_first_lines.map(key).collect();

        let mut counts = BTreeMap::<_, u64>::new();
        for arc in arcs {
            let callee = &self.places[&arc.callee];
            let caller = arc.caller.map(|caller| &self.places[&caller]);
            let mut frames = caller.map_or(&[][..], |caller| self.frames_above(callee, caller));
            if callee.kind == Kind::SplitBody {
                // When the first lines jump to the body, it seems to be called from their caller.
                let is_tail_call = calls_of_first_lines.contains(&key(arc));
                match caller.filter(|_| frames.is_empty()) {
                    _ if is_tail_call => continue,
                    Some(body) if body.kind == Kind::SplitBody => frames = &body.frames,
                    Some(_first_lines) => continue,
                    None => {}
                }
            }
            let callee = arc.import.map_or(callee.host(), |import| self.imports.function(import));
            let count = counts.entry((callee, sites.id(frames), arc.pid)).or_default();
            *count = count.saturating_add(arc.calls);
        }
        counts
            .into_iter()
            .map(|((callee, site, pid), count)| Calls { pid, site, callee, count })
            .collect()
    }

    fn via_tail_calls(
        &self,
        steps: &OrderedSet<(Address, Address)>,
        sites: &mut Sites,
    ) -> BTreeSet<(SiteId, FunctionId)> {
        let mut named = BTreeSet::new();
        for &(caller, callee) in steps {
            let imports = self.imports.called_at(caller, callee);
            let (caller, callee) = (&self.places[&caller], &self.places[&callee]);
            let Some(site) = sites.id(self.frames_above(callee, caller)) else { continue };
            named.extend(imports.chain([callee.host()]).map(|callee| (site, callee)));
        }
        named
    }

    /// The functions that were inlined somewhere. Another's call of a split body shows that of its
    /// first lines, even without debug information.
    fn counted_in_part(&self, arcs: &[CountedArc]) -> Vec<FunctionId> {
        let split = arcs.iter().filter_map(|arc| {
            let (caller, callee) = (&self.places[&arc.caller?], &self.places[&arc.callee]);
            (callee.kind == Kind::SplitBody && caller.host() != callee.host())
                .then(|| callee.host())
        });
        split.chain(self.catalogue.also_inlined()).collect()
    }

    fn sums(&self, recording: &Recording, sites: &mut Sites) -> (StackTable<SiteId>, Sums) {
        let (mut table, mut named) = (StackTable::default(), FxHashMap::default());
        let sums = recording.sums.regrouped(|key| {
            let stack = named.entry(key.stack).or_insert_with(|| {
                table.intern(&self.sites_of(recording.stacks.frames(key.stack), sites))
            });
            let call = key.call.and_then(|call| {
                Some(EnclosingCall { function: *self.timed.get(&call.function)? as u32, ..call })
            });
            Some(Key { stack: (*stack)?, call, ..key })
        });
        (table, sums)
    }

    fn sites_of(&self, stack: impl Iterator<Item = Address>, sites: &mut Sites) -> Vec<SiteId> {
        let stack = Vec::from_iter(stack);
        let mut ids = Vec::new();
        let mut callee: Option<&Place> = None;
        for place in &self.imports.places_of(self.without_helpers(&stack), &self.places) {
            let is_same_nameless =
                |callee: &Place| callee.kind == Kind::Nameless && callee.frames == place.frames;
            if !callee.is_some_and(is_same_nameless) {
                let frames = callee.map_or(&place.frames[..], |it| self.frames_above(it, place));
                ids.extend(sites.id(frames));
            }
            callee = Some(place);
        }
        ids
    }

    /// Bills the C library's inner helpers to the function of it that was called.
    fn without_helpers<'a>(&self, stack: &'a [Address]) -> &'a [Address] {
        let is_helper = |address: &&Address| self.places[*address].kind == Kind::RuntimeHelper;
        let (helpers, rest) = stack.split_at(stack.iter().take_while(is_helper).count());
        let is_called_by = |entry: &Address| helpers.iter().all(|it| it.module == entry.module);
        if rest.first().is_some_and(is_called_by) { rest } else { stack }
    }

    /// The caller's frames, without the callee's own first lines if the callee is a split body.
    fn frames_above<'a>(&self, callee: &Place, caller: &'a Place) -> &'a [Frame] {
        let is_entering_body = callee.kind == Kind::SplitBody
            && self.catalogue.are_one(callee.host(), caller.frames[0].function);
        &caller.frames[usize::from(is_entering_body)..]
    }
}
