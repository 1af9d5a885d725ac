//! Finds the functions that the patterns of `--latency` name.

use std::collections::BTreeSet;
use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolFlags, SymbolKind};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::names::without_clone_suffix;
use super::{Binary, Coroutine, DebugInfo, Storage, function_name, is_split_body};
use crate::events::latency::Obstacle;
use crate::events::ordered::OrderedMap;

/// These act on who called them, or are entered by other means than a call.
const NEED_RETURN_ADDRESS: [&str; 13] = [
    "_start",
    "dlopen",
    "dlmopen",
    "dlsym",
    "dlvsym",
    "dl_iterate_phdr",
    "mcount",
    "_mcount",
    "__fentry__",
    "__morestack",
    "__x86_return_thunk",
    "__restore_rt",
    "getcontext",
];
/// How the two manglings end the name of an `async fn`'s body.
const BODIES: [&str; 2] = ["::{{closure}}", "::{closure#0}"];
const MOST_SUGGESTIONS: usize = 3;

/// The patterns, and what they have matched in the user's own files so far.
#[derive(Clone, Debug, Default)]
pub struct Matcher {
    patterns: Vec<Regex>,
    /// For each of them, whether those files have or import a function for it.
    is_met: Vec<bool>,
    imports: FxHashSet<String>,
}

/// A function that some pattern names.
#[derive(Debug)]
pub struct Match {
    /// As reports spell it.
    pub name: String,
    /// Its code, and that of the clones which are called in its place.
    pub spans: Vec<Range<u64>>,
    /// What rules it out, whatever its code is like.
    pub obstacle: Option<Obstacle>,
    /// The places of the patterns that name it.
    pub patterns: Vec<usize>,
}

/// Why a pattern is of no use.
#[derive(Debug)]
pub enum Mismatch {
    /// The pattern, and a function that it names but that was only inlined.
    OnlyInlined(String, String),
    /// The pattern, and the names that are most like it.
    Nothing(String, Vec<String>),
}

struct Candidate<'a> {
    symbol: &'a str,
    span: Range<u64>,
    object_file: Option<usize>,
}

impl Matcher {
    /// One that has seen no file.
    pub fn new(patterns: Vec<Regex>) -> Self {
        Self { is_met: vec![false; patterns.len()], patterns, imports: FxHashSet::default() }
    }

    /// As the user gave them.
    pub fn patterns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.patterns.iter().map(Regex::as_str)
    }

    /// A system's library has thousands of functions. So of those, a pattern names what the
    /// user's files import, and the other public ones only if it has found nothing there.
    pub fn find(&mut self, binary: &Binary) -> Vec<Match> {
        let Ok(elf) = object::File::parse(&*binary.bytes) else { return Vec::new() };
        let is_own = !binary.is_installed();
        if is_own {
            for symbol in imports(&elf) {
                let met = self.naming(&function_name(symbol));
                self.imports.extend((!met.is_empty()).then(|| symbol.to_owned()));
                met.into_iter().for_each(|place| self.is_met[place] = true);
            }
        }
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let resolvers = FxHashSet::from_iter(symbols.filter(is_ifunc).map(|it| it.address()));
        let (storage, mut debug_info) = (Storage::default(), None);
        let mut is_async = |address| {
            let load = || DebugInfo::load(binary, &storage).ok().flatten();
            let frames = debug_info.get_or_insert_with(load).as_mut()?.frames(address).ok()?;
            Some(matches!(frames.last()?.coroutine?, Coroutine::Function))
        };

        let mut found = OrderedMap::<_, (Match, Vec<Range<u64>>)>::default();
        let (mut starts, mut async_functions) = (FxHashSet::default(), FxHashSet::default());
        for Candidate { symbol, span, object_file } in candidates(binary, &elf) {
            let name = function_name(symbol);
            let mut patterns = self.naming(&name);
            let parent = BODIES.iter().find_map(|body| name.strip_suffix(body));
            if let Some(parent) = parent.filter(|it| !self.naming(it).is_empty())
                && is_async(span.start) == Some(true)
            {
                patterns.extend(self.naming(parent));
                async_functions.insert(parent.to_owned());
            }
            let is_public = !symbol.starts_with('_') || symbol.starts_with("_Z");
            patterns.retain(|&place| {
                is_own || self.imports.contains(symbol) || is_public && !self.is_met[place]
            });
            if patterns.is_empty() || !starts.insert(span.start) {
                continue;
            }
            let is_entered_oddly = NEED_RETURN_ADDRESS.contains(&symbol)
                || symbol.starts_with("__x86_indirect_thunk")
                || binary.linked_hooks.as_ref().is_some_and(|it| it.contains(&span.start));
            let new = Match { name: name.clone(), spans: Vec::new(), obstacle: None, patterns };
            let (function, bodies) = found.entry((name, object_file)).or_insert((new, Vec::new()));
            if is_entered_oddly {
                function.obstacle = Some(Obstacle::NeedsReturnAddress);
            } else if is_split_body(symbol) {
                bodies.push(span);
            } else if !resolvers.contains(&span.start) {
                function.spans.push(span);
            }
        }
        // The `async fn` itself only makes its future.
        found.retain(|(name, _), _| !async_functions.contains(name));
        let complete = |(mut function, bodies): (Match, Vec<Range<u64>>)| {
            // A function's first lines call its split body, which would count twice.
            if function.spans.is_empty() {
                function.spans = bodies;
            }
            let lacks_code = function.spans.is_empty().then_some(Obstacle::HasVariants);
            function.obstacle = function.obstacle.or(lacks_code);
            function.patterns.iter().for_each(|&place| self.is_met[place] |= is_own);
            function
        };
        found.into_values().map(complete).collect()
    }

    /// Finds a pattern that can match nothing when `program` runs. `libraries` gives the files
    /// that it is linked with.
    pub fn check(
        mut self,
        program: &Binary,
        libraries: impl FnOnce() -> Vec<Binary>,
    ) -> Result<(), Mismatch> {
        self.find(program);
        if program.is_installed() || !self.is_met.contains(&false) {
            return Ok(());
        }
        let libraries = libraries();
        let own = Vec::from_iter(libraries.iter().filter(|it| !it.is_installed()));
        own.iter().for_each(|library| drop(self.find(library)));
        let files = Vec::from_iter([program].into_iter().chain(own));
        let is_open = |file: &&Binary| {
            file.uses_any(&["dlopen", "dlmopen", "exec", "posix_spawn", "system", "popen"])
        };
        for (pattern, _) in self.patterns.iter().zip(&self.is_met).filter(|&(_, &is_met)| !is_met) {
            if let Some(name) = files.iter().find_map(|file| inlined_match(file, pattern)) {
                return Err(Mismatch::OnlyInlined(pattern.to_string(), name));
            }
            // Else it may be in a plugin, or in another program.
            if !files.iter().any(is_open) {
                return Err(Mismatch::Nothing(pattern.to_string(), nearest_names(&files, pattern)));
            }
        }
        Ok(())
    }

    fn naming(&self, name: &str) -> Vec<usize> {
        (0..self.patterns.len()).filter(|&place| self.patterns[place].is_match(name)).collect()
    }
}

/// The advice for a function that was inlined.
pub const KEEP_A_CALL: &str = "keep the function a call with `#[inline(never)]` or \
    `__attribute__((noinline))`, or build with `--no-inline`";

fn is_ifunc(symbol: &object::Symbol) -> bool {
    let SymbolFlags::Elf { st_info, .. } = symbol.flags() else { return false };
    st_info.st_type() == object::elf::STT_GNU_IFUNC && !symbol.is_undefined()
}

fn imports<'a>(elf: &object::File<'a>) -> Vec<&'a str> {
    let imported = elf.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    imported.filter(|it| it.kind() == SymbolKind::Text).filter_map(|it| it.name().ok()).collect()
}

/// The symbols that calls lead to. Of the system's files, those that they export.
fn candidates<'a>(binary: &'a Binary, elf: &object::File<'a>) -> Vec<Candidate<'a>> {
    if binary.is_installed() {
        let exported = elf.dynamic_symbols().filter(|it| !it.is_undefined());
        let exported = exported.filter(|it| it.kind() == SymbolKind::Text).filter_map(|it| {
            let span = it.address()..it.address().checked_add(it.size())?;
            Some(Candidate { symbol: it.name().ok()?, span, object_file: None })
        });
        return exported.collect();
    }
    let named = binary.symbols.all().iter().flat_map(|it| {
        let names = [it.name.as_str()].into_iter().chain(binary.symbols.other_names(it));
        names.map(|symbol| Candidate { symbol, span: it.span.clone(), object_file: it.object_file })
    });
    // A cold part is jumped to from the middle of its function.
    let is_cold = |symbol: &str| symbol[without_clone_suffix(symbol).len()..].contains(".cold");
    named.filter(|it| !matches!(it.symbol, "" | "[plt]") && !is_cold(it.symbol)).collect()
}

fn inlined_match(binary: &Binary, pattern: &Regex) -> Option<String> {
    let storage = Storage::default();
    let mut debug_info = DebugInfo::load(binary, &storage).ok()??;
    let hosts = binary.symbols.all().iter();
    let copies = hosts.filter_map(|host| debug_info.inlined_into(host.span.start)).flatten();
    let names = copies.filter(|copy| pattern.is_match(&copy.name)).map(|copy| {
        let parent = BODIES.iter().find_map(|body| copy.name.strip_suffix(body));
        let parent = parent.filter(|_| copy.coroutine.is_some());
        parent.map_or_else(|| copy.name.clone(), |parent| parent.to_owned() + Coroutine::MARK)
    });
    names.min_by_key(String::len)
}

fn nearest_names(files: &[&Binary], pattern: &Regex) -> Vec<String> {
    let word = pattern.as_str().trim_matches(['^', '$']).replace('\\', "");
    let mut names = BTreeSet::new();
    for file in files {
        let Ok(elf) = object::File::parse(&*file.bytes) else { continue };
        let defined = candidates(file, &elf).into_iter().map(|it| it.symbol);
        names.extend(defined.chain(imports(&elf)).map(function_name));
    }
    let likeness = |name: &str| {
        let stem = name.split('(').next().unwrap_or(name);
        let last = stem.rsplit("::").next().unwrap_or(stem);
        strsim::jaro_winkler(stem, &word).max(strsim::jaro_winkler(last, &word))
    };
    let mut ranked = Vec::from_iter(names.iter().map(|name| (likeness(name), name)));
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    ranked.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name.clone()).collect()
}
