//! Tries every place in x86-64 code for a distance to one of a few addresses, with one rare branch.

/// Knows the addresses by their low 16 bits, so others pass too.
pub(super) struct Sieve(Box<[bool; 1 << 16]>);

impl Sieve {
    pub fn of(addresses: impl Iterator<Item = u64>) -> Self {
        let mut passes = Box::new([false; 1 << 16]);
        addresses.for_each(|address| passes[usize::from(address as u16)] = true);
        Self(passes)
    }

    /// Each six bytes of the `code` at `start` that may end in such a distance, with their offset.
    pub fn distances_in<'a>(
        &self,
        start: u64,
        code: &'a [u8],
    ) -> impl Iterator<Item = (usize, &'a [u8; 6])> {
        code.array_windows().enumerate().filter(move |&(offset, &[_, _, low, high, _, _])| {
            let end = (start as u16).wrapping_add(offset as u16).wrapping_add(6);
            self.0[usize::from(end.wrapping_add(u16::from_le_bytes([low, high])))]
        })
    }
}
