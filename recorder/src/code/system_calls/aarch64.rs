//! AArch64's `svc`, which is as long as the branch that takes its place.

use memchr::memmem;
use object::ReadRef;

use super::text::{Kind, Text, piece_at};
use super::{Site, Uncertain, Window};

/// `svc #0`
const SVC: [u8; 4] = 0xd400_0001_u32.to_le_bytes();

pub fn sites<'a>(text: &Text<'a, impl ReadRef<'a>>) -> Result<Vec<Site>, Uncertain> {
    let found = memmem::find_iter(text.bytes, &SVC).map(|offset| text.start + offset as u64);
    let addresses = Vec::from_iter(found.filter(|address| address % 4 == 0));
    let pieces = if addresses.is_empty() { Vec::new() } else { text.pieces() };
    let mut sites = Vec::new();
    for address in addresses {
        let Some(index) = piece_at(&pieces, address) else { continue };
        match pieces[index].kind {
            Kind::SignalReturn => continue,
            Kind::Gap { has_function_symbol: false } => return Err(Uncertain),
            Kind::Function | Kind::Gap { .. } => {}
        }
        let window = Window { start: address, bytes: SVC.into(), distances: Vec::new() };
        sites.push(Site { address, number: None, window: Some(window) });
    }
    Ok(sites)
}
