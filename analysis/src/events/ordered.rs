//! Hash tables that keep their entries in the order of insertion.
//!
//! Walking or freeing an ordinary one jumps all over the heap, which is slow once a program's
//! functions outgrow the cache.

use rustc_hash::FxBuildHasher;

pub(crate) type OrderedMap<K, V> = indexmap::IndexMap<K, V, FxBuildHasher>;
pub(crate) type OrderedSet<T> = indexmap::IndexSet<T, FxBuildHasher>;
