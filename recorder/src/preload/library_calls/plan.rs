//! Puts a plan into the shared heap.

use std::sync::atomic::Ordering::Relaxed;

use crate::code::imports::Slot;
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{CodePatch, ImportPlan, PlannedImport};

/// Gives its reference, or `None` if there is no room.
pub fn write(slots: &[&Slot], memory: &Memory) -> Option<u64> {
    let patches = slots
        .iter()
        .zip(0..)
        .flat_map(|(slot, import)| slot.patches.iter().map(move |patch| (import, patch)));
    let patch_count = patches.clone().count();
    let patches_start = size_of::<ImportPlan>() + slots.len() * size_of::<PlannedImport>();
    let reference = memory.allocate(patches_start + patch_count * size_of::<CodePatch>())?;

    let head = memory.block::<ImportPlan>(reference)?;
    head.import_count.store(slots.len() as u32, Relaxed);
    head.patch_count.store(patch_count as u32, Relaxed);
    let is_in_code = slots.iter().any(|slot| slot.is_relocation_in_code);
    head.relocations_are_in_code.store(is_in_code.into(), Relaxed);
    let places = memory.tail::<ImportPlan, PlannedImport>(reference, slots.len() as u64);
    for (place, slot) in places.iter().zip(slots) {
        place.slot.store(slot.address, Relaxed);
        place.relocation.store(slot.relocation, Relaxed);
        place.is_plts.store(slot.is_plts.into(), Relaxed);
        place.is_patched.store((!slot.patches.is_empty()).into(), Relaxed);
    }
    let places = memory.tail::<(), CodePatch>(reference + patches_start as u64, patch_count as u64);
    for (place, (import, patch)) in places.iter().zip(patches) {
        place.import.store(import, Relaxed);
        place.address.store(patch.address, Relaxed);
        place.before.store(patch.old, Relaxed);
        place.after.store(patch.new, Relaxed);
    }
    Some(reference)
}
