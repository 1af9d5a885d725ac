//! Finds the public functions of the allocators that a file holds, and says what each does.
//!
//! They are known by their whole names, which are their interfaces. One that is missed does no harm
//! if it calls one that is not.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::shared_memory::layout::{
    ENTRY_ALLOCATES, ENTRY_COPIES_TEXT, ENTRY_FREES, ENTRY_REALLOCATES, ENTRY_RESIZES_IN_PLACE,
    ENTRY_STORES_BLOCK, NO_ARGUMENT,
};

/// What a `#[global_allocator]` defines.
pub const RUST_ENTRIES: [&str; 4] =
    ["__rust_alloc", "__rust_alloc_zeroed", "__rust_realloc", "__rust_dealloc"];
/// A Rust program has this static if its build kept those whole.
pub const RUST_MARK: &str = "GPROF_ALLOCATOR_ENTRIES";

/// What a function does, and its arguments: `b` is a block, or where to store one, `s` a size,
/// and `n` a count of such sizes.
type Signature = (u32, &'static str);
type Family = &'static [(Signature, &'static str)];

const ALLOCATE: Signature = (ENTRY_ALLOCATES, "s");
const ALLOCATE_MANY: Signature = (ENTRY_ALLOCATES, "ns");
const REALLOCATE: Signature = (ENTRY_REALLOCATES, "bs");
const REALLOCATE_MANY: Signature = (ENTRY_REALLOCATES, "bns");
const FREE: Signature = (ENTRY_FREES, "b");

/// The C library's and jemalloc's.
const STANDARD: Family = &[
    (ALLOCATE, "malloc valloc pvalloc mallocx"),
    (ALLOCATE_MANY, "calloc"),
    ((ENTRY_ALLOCATES, "_s"), "memalign aligned_alloc"),
    ((ENTRY_STORES_BLOCK, "b_s"), "posix_memalign"),
    ((ENTRY_COPIES_TEXT, ""), "strdup strndup"),
    (REALLOCATE, "realloc rallocx"),
    (REALLOCATE_MANY, "reallocarray"),
    ((ENTRY_RESIZES_IN_PLACE, "bs"), "xallocx"),
    (FREE, "free cfree free_sized free_aligned_sized dallocx sdallocx"),
];
/// What mimalloc and tcmalloc add, behind their prefixes.
const EXTENDED: Family = &[
    (
        ALLOCATE,
        "zalloc malloc_small zalloc_small malloc_aligned malloc_aligned_at zalloc_aligned \
         zalloc_aligned_at malloc_skip_new_handler alloc_new new new_nothrow new_aligned \
         new_aligned_nothrow newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow",
    ),
    (ALLOCATE_MANY, "mallocn calloc_aligned calloc_aligned_at new_n alloc_new_n"),
    (
        REALLOCATE,
        "expand reallocf rezalloc realloc_aligned realloc_aligned_at rezalloc_aligned \
         rezalloc_aligned_at new_realloc",
    ),
    (REALLOCATE_MANY, "reallocn recalloc recalloc_aligned recalloc_aligned_at new_reallocn"),
    (
        FREE,
        "free_size free_aligned free_size_aligned free_small delete delete_sized delete_nothrow \
         delete_aligned delete_sized_aligned delete_aligned_nothrow deletearray deletearray_sized \
         deletearray_nothrow deletearray_aligned deletearray_sized_aligned \
         deletearray_aligned_nothrow",
    ),
];
/// Behind `_Znw` and `_Zna`, and behind `_Zdl` and `_Zda`.
const NEW: Family =
    &[(ALLOCATE, "m mRKSt9nothrow_t mSt11align_val_t mSt11align_val_tRKSt9nothrow_t")];
const DELETE: Family = &[(
    FREE,
    "Pv Pvm PvRKSt9nothrow_t PvSt11align_val_t PvmSt11align_val_t PvSt11align_val_tRKSt9nothrow_t",
)];
/// Of the [`RUST_ENTRIES`].
const RUST: [Signature; 4] = [ALLOCATE, ALLOCATE, (ENTRY_REALLOCATES, "b__s"), FREE];
/// A prefix is an allocator's only if one of these follows it somewhere. The linker may have
/// dropped all the others.
const TELLING: [&str; 7] =
    ["malloc", "mallocx", "calloc", "zalloc", "malloc_aligned", "zalloc_aligned", "new"];
/// The C library's `malloc` is behind the recorder's already, and a sanitizer checks its callers.
const LEFT_ALONE: [&str; 5] =
    ["gnu_get_libc_version", "__asan_init", "__tsan_init", "__msan_init", "__lsan_init"];

pub(crate) struct Entry {
    pub symbol: String,
    pub span: Range<u64>,
    /// An `allocator_entry`.
    pub argument: u64,
    pub is_rusts: bool,
}

struct Finder<'a> {
    functions: FxHashMap<&'a str, Range<u64>>,
    /// Aliases are one entry.
    by_address: BTreeMap<u64, Entry>,
}

/// In the order of their addresses.
pub(crate) fn find(elf: &object::File) -> Vec<Entry> {
    let symbols = || elf.symbols().chain(elf.dynamic_symbols()).filter(ObjectSymbol::is_definition);
    let functions = symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let functions = functions.filter_map(|it| {
        Some((it.name().ok()?, it.address()..it.address().checked_add(it.size())?))
    });
    let mut finder = Finder { functions: functions.collect(), by_address: BTreeMap::new() };
    if LEFT_ALONE.iter().any(|name| finder.has(name)) {
        return Vec::new();
    }
    let names = Vec::from_iter(symbols().filter_map(|symbol| symbol.name().ok()));

    // jemalloc takes any prefix.
    let of_jemalloc = names.iter().filter_map(|name| {
        name.strip_suffix("mallocx")
            .or(name.strip_suffix("malloc_conf"))
            .filter(|it| !it.is_empty())
    });
    for prefix in of_jemalloc.chain(["je_", "rp"]) {
        finder.add_allocator(prefix, &[STANDARD], 0);
    }
    for (prefix, skipped) in [("mi_", 0), ("mi_heap_", 1), ("tc_", 0)] {
        finder.add_allocator(prefix, &[STANDARD, EXTENDED], skipped);
    }
    let has_malloc = finder.has("malloc");
    if has_malloc || finder.has("mallocx") {
        finder.add("", STANDARD, 0);
    }
    // The C++ library's own pass every call on to `malloc`.
    let is_cxx_library = finder.has("_ZSt15get_new_handlerv") && elf.symbols().next().is_none();
    if has_malloc || !is_cxx_library {
        for (prefix, family) in [("_Znw", NEW), ("_Zna", NEW), ("_Zdl", DELETE), ("_Zda", DELETE)] {
            finder.add(prefix, family, 0);
        }
    }
    // Rust's default allocator does so too.
    let rusts = |end: &str| names.iter().find(|&&name| is_rusts(name, end));
    if names.iter().any(|name| name.contains(RUST_MARK)) && rusts("__rdl_alloc").is_none() {
        let entries = RUST.into_iter().zip(RUST_ENTRIES);
        for (signature, symbol) in entries.filter_map(|(it, end)| Some((it, rusts(end)?))) {
            finder.add_entry(symbol, signature, 0).into_iter().for_each(|it| it.is_rusts = true);
        }
    }
    finder.by_address.into_values().collect()
}

/// Whether `symbol` is that of an internal function. Rust 1.88 and later mangle their names.
/// A weak reference has a symbol too, which only ends in the function's.
pub fn is_rusts(symbol: &str, name: &str) -> bool {
    let is_mangling = |start: &str| start.starts_with("_R") && start.contains("7___rustc");
    symbol.strip_suffix(name).is_some_and(|start| start.is_empty() || is_mangling(start))
}

impl Finder<'_> {
    fn has(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    fn add_allocator(&mut self, prefix: &str, families: &[Family], skipped: usize) {
        if TELLING.iter().any(|name| self.has(&format!("{prefix}{name}"))) {
            families.iter().for_each(|family| self.add(prefix, family, skipped));
        }
    }

    /// Each function has `skipped` more arguments in front.
    fn add(&mut self, prefix: &str, family: Family, skipped: usize) {
        for &(signature, names) in family {
            for name in names.split(' ') {
                self.add_entry(&format!("{prefix}{name}"), signature, skipped);
            }
        }
    }

    fn add_entry(
        &mut self,
        symbol: &str,
        signature: Signature,
        skipped: usize,
    ) -> Option<&mut Entry> {
        let (span, (action, arguments)) = (self.functions.get(symbol)?.clone(), signature);
        let place = |letter| arguments.find(letter).map_or(NO_ARGUMENT, |at| at + skipped) as u8;
        let argument =
            u32::from_le_bytes([action as u8, place('b'), place('s'), place('n')]).into();
        let entry = Entry { symbol: symbol.to_owned(), span, argument, is_rusts: false };
        Some(self.by_address.entry(entry.span.start).or_insert(entry))
    }
}
