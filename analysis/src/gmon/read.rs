//! Reads the GNU layout, the 4.4BSD layout that firmware writes, and the older one of Solaris.

use std::io::BufRead;
use std::time::Duration;

use super::{
    Clock, Gmon, Histogram, LINKED_SIGNATURE, LOST_CALLS, Layout, MAGIC, RawArc, TAG_ARC,
    TAG_BLOCKS, TAG_HISTOGRAM, UNIT_NAME_BYTES, VERSION, add_to,
};
use crate::events::LinkedFacts;
use crate::file::error::Fault;
use crate::measure::Unit;

const BSD_VERSION: u64 = 0x0005_1879;
/// The old BSD layout records no rate. Its writers sample at the clock's tick, as GNU gprof assumes.
const OLD_BSD_RATE: u32 = 100;
const MOST_BYTES: u64 = 256 << 20;
const MOST_ENTRIES: usize = 2_000_000;
/// A histogram costs as much memory as this many arcs.
const ENTRIES_FOR_A_HISTOGRAM: usize = 8;

impl Gmon {
    /// Reads a file of `size` bytes. No size that the file claims is trusted.
    pub fn read(mut input: impl BufRead, size: u64, layout: Layout) -> Result<Self, Fault> {
        let start = input.fill_buf()?;
        let is_gnu = start.starts_with(MAGIC);
        let bsd_version = start.get(2 * layout.pointer_bytes + 4..).and_then(|rest| rest.get(..4));
        let is_bsd = bsd_version.is_some_and(|bytes| layout.decode(bytes) == BSD_VERSION);
        let old_bsd_header = old_bsd_header(start, size, layout).filter(|_| !is_bsd);
        if !is_gnu && !is_bsd && old_bsd_header.is_none() {
            return Err(if size == 0 { Fault::Empty } else { Fault::NotAGmon });
        }
        if size > MOST_BYTES {
            return Err(Fault::TooLarge("256 MiB for a gmon.out"));
        }
        let gmon = Gmon::default();
        let mut reader = Reader { input, layout, offset: 0, size, entries: 0, gmon };
        if is_gnu { reader.gnu() } else { reader.bsd(old_bsd_header) }?;
        Ok(reader.gmon)
    }
}

/// The size of the header, if the file has the old BSD layout. That has no magic, so its numbers must
/// agree: the bins divide the range evenly, or whole arcs fill the rest of the file.
fn old_bsd_header(start: &[u8], size: u64, layout: Layout) -> Option<u64> {
    let pointer = layout.pointer_bytes;
    let field = |offset, bytes| start.get(offset..offset + bytes).map(|it| layout.decode(it));
    let range = field(pointer, pointer)?.checked_sub(field(0, pointer)?)?;
    let (end_of_bins, packed) = (field(2 * pointer, 4)?, 2 * pointer as u64 + 4);
    let bins = |header| end_of_bins.checked_sub(header).filter(|it| it % 2 == 0).map(|it| it / 2);
    let divides = |&header: &u64| {
        bins(header).is_some_and(|bins| bins > 1 && range >= bins && range % bins == 0)
    };
    let has_whole_arcs =
        size.checked_sub(end_of_bins).is_some_and(|rest| rest % (3 * pointer as u64) == 0);
    let fills = has_whole_arcs && bins(packed).is_some_and(|bins| bins <= range);
    // A 64-bit writer that dumps its struct pads it.
    let padded = packed.next_multiple_of(pointer as u64);
    [packed, padded].into_iter().find(divides).or(fills.then_some(packed))
}

impl Layout {
    pub(crate) fn decode(self, bytes: &[u8]) -> u64 {
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }
}

struct Reader<R> {
    input: R,
    layout: Layout,
    offset: u64,
    size: u64,
    entries: usize,
    gmon: Gmon,
}

impl<R: BufRead> Reader<R> {
    fn gnu(&mut self) -> Result<(), Fault> {
        self.skip(MAGIC.len() as u64)?;
        match self.number(4)? {
            VERSION => self.spare_bytes()?,
            version => return Err(self.corrupt(format!("version {version} is unknown"))),
        }
        self.expect(1)?;
        while self.offset < self.size {
            match self.number(1)? as u8 {
                TAG_HISTOGRAM => self.gnu_histogram()?,
                TAG_ARC => self.arc(4)?,
                TAG_BLOCKS => {
                    let blocks = self.number(4)?;
                    self.skip(blocks * 2 * self.layout.pointer_bytes as u64)?;
                }
                tag => return Err(self.corrupt(format!("record type {tag} is unknown"))),
            }
        }
        Ok(())
    }

    fn spare_bytes(&mut self) -> Result<(), Fault> {
        let mut spare = [0; 12];
        self.fill(&mut spare)?;
        self.gmon.linked = spare.starts_with(LINKED_SIGNATURE).then(|| LinkedFacts {
            used: Duration::from_millis(self.layout.decode(&spare[8..])),
            has_lost_calls: spare[3] & LOST_CALLS != 0,
        });
        Ok(())
    }

    fn gnu_histogram(&mut self) -> Result<(), Fault> {
        let (low, high) = (self.pointer()?, self.pointer()?);
        let (bins, rate) = (self.number(4)? as u32, self.number(4)? as u32);
        let mut name_and_abbreviation = [0; UNIT_NAME_BYTES + 1];
        self.fill(&mut name_and_abbreviation)?;
        let name = String::from_utf8_lossy(&name_and_abbreviation[..UNIT_NAME_BYTES]);
        let unit = match name.split('\0').next().unwrap_or_default().trim() {
            "" => Unit::SECONDS,
            unit => unit,
        };
        self.bins(Histogram { low, high, bins }, Clock { rate, unit: unit.to_owned() })
    }

    fn bsd(&mut self, old_header: Option<u64>) -> Result<(), Fault> {
        let (low, high, end_of_bins) = (self.pointer()?, self.pointer()?, self.number(4)?);
        let (rate, spare) = match old_header {
            Some(header) => (OLD_BSD_RATE, header - self.offset),
            None => (self.skip(4).and_then(|()| self.number(4))? as u32, 12),
        };
        self.skip(spare)?;
        let bytes = end_of_bins.checked_sub(self.offset);
        let bytes = bytes.ok_or_else(|| self.corrupt("the histogram ends before it starts"))?;
        let clock = Clock { rate, unit: Unit::SECONDS.to_owned() };
        self.bins(Histogram { low, high, bins: (bytes / 2) as u32 }, clock)?;
        self.skip(bytes % 2)?;
        while self.offset < self.size {
            self.arc(self.layout.pointer_bytes)?;
        }
        Ok(())
    }

    fn bins(&mut self, histogram: Histogram, clock: Clock) -> Result<(), Fault> {
        if histogram.high < histogram.low || (histogram.high == histogram.low && histogram.bins > 0)
        {
            return Err(self.corrupt("a histogram has no range of addresses"));
        }
        self.expect(u64::from(histogram.bins) * 2)?;
        self.gmon.keep_time_by(clock)?;
        self.count_entries(ENTRIES_FOR_A_HISTOGRAM)?;
        let mut sums = self.gmon.samples.remove(&histogram).unwrap_or_default();

        // Nearly all bins are empty, so they are passed over a block at a time.
        const EMPTY: [u8; 512] = [0; _];
        let mut buffer = EMPTY;
        for first in (0..histogram.bins).step_by(EMPTY.len() / 2) {
            let length = EMPTY.len().min((histogram.bins - first) as usize * 2);
            self.fill(&mut buffer[..length])?;
            if buffer[..length] != EMPTY[..length] {
                let samples = buffer[..length].chunks(2).map(|bytes| self.layout.decode(bytes));
                let filled = (first..).zip(samples).filter(|&(_, samples)| samples > 0);
                let filled = filled.map(|(bin, samples)| add_to(&mut sums, bin, samples)).count();
                self.count_entries(filled)?;
            }
        }
        self.gmon.samples.insert(histogram, sums);
        Ok(())
    }

    fn arc(&mut self, count_bytes: usize) -> Result<(), Fault> {
        let arc = RawArc { caller: self.pointer()?, callee: self.pointer()? };
        let calls = self.number(count_bytes)?;
        if calls > 0 {
            add_to(&mut self.gmon.arcs, arc, calls);
        }
        self.count_entries(1)
    }

    fn count_entries(&mut self, entries: usize) -> Result<(), Fault> {
        self.entries += entries;
        if self.entries > MOST_ENTRIES {
            return Err(Fault::TooLarge("2,000,000 arcs and filled bins in a gmon.out"));
        }
        Ok(())
    }

    fn pointer(&mut self) -> Result<u64, Fault> {
        self.number(self.layout.pointer_bytes)
    }

    fn number(&mut self, bytes: usize) -> Result<u64, Fault> {
        let buffer = &mut [0; 8][..bytes];
        self.fill(buffer)?;
        Ok(self.layout.decode(buffer))
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<(), Fault> {
        self.expect(buffer.len() as u64)?;
        self.offset += buffer.len() as u64;
        Ok(self.input.read_exact(buffer)?)
    }

    fn skip(&mut self, bytes: u64) -> Result<(), Fault> {
        self.expect(bytes)?;
        self.count_entries(1)?;
        self.offset += bytes;
        std::io::copy(&mut std::io::Read::take(&mut self.input, bytes), &mut std::io::sink())?;
        Ok(())
    }

    fn expect(&self, bytes: u64) -> Result<(), Fault> {
        if bytes > self.size - self.offset { Err(Fault::CutOff(self.size)) } else { Ok(()) }
    }

    fn corrupt(&self, what: impl Into<String>) -> Fault {
        Fault::CorruptGmon { offset: self.offset, what: what.into() }
    }
}
