//! Writes the GNU layout.

use super::{
    Clock, Gmon, Histogram, Layout, MAGIC, TAG_ARC, TAG_HISTOGRAM, UNIT_NAME_BYTES, VERSION,
};

impl Gmon {
    /// The bytes of the file. A count too wide for its field is split over repeated records, which
    /// readers add up.
    pub fn to_bytes(&self, layout: Layout) -> Vec<u8> {
        let mut writer = Writer { bytes: MAGIC.to_vec(), layout };
        writer.number(VERSION, 4);
        writer.bytes.extend([0; 12]);
        if let Some(clock) = &self.clock {
            for (&histogram, bins) in &self.samples {
                let fullest = bins.values().copied().max().unwrap_or(1);
                for written in (0..fullest).step_by(u16::MAX.into()) {
                    writer.histogram_header(histogram, clock);
                    let start = writer.bytes.len();
                    writer.bytes.resize(start + histogram.bins as usize * 2, 0);
                    for (&bin, samples) in bins {
                        let part = samples.saturating_sub(written).min(u16::MAX.into());
                        layout.encode(part, &mut writer.bytes[start + bin as usize * 2..][..2]);
                    }
                }
            }
        }
        for (arc, &calls) in &self.arcs {
            for written in (0..calls).step_by(u32::MAX as usize) {
                writer.bytes.push(TAG_ARC);
                writer.pointer(arc.caller);
                writer.pointer(arc.callee);
                writer.number((calls - written).min(u32::MAX.into()), 4);
            }
        }
        writer.bytes
    }
}

impl Layout {
    fn encode(self, number: u64, field: &mut [u8]) {
        field.copy_from_slice(&number.to_le_bytes()[..field.len()]);
        if self.big_endian {
            field.reverse();
        }
    }
}

struct Writer {
    bytes: Vec<u8>,
    layout: Layout,
}

impl Writer {
    fn histogram_header(&mut self, histogram: Histogram, clock: &Clock) {
        self.bytes.push(TAG_HISTOGRAM);
        self.pointer(histogram.low);
        self.pointer(histogram.high);
        self.number(histogram.bins.into(), 4);
        self.number(clock.rate.into(), 4);
        let name = || clock.unit.bytes().chain(std::iter::repeat(0));
        self.bytes.extend(name().take(UNIT_NAME_BYTES).chain(name().take(1)));
    }

    fn pointer(&mut self, address: u64) {
        self.number(address, self.layout.pointer_bytes);
    }

    fn number(&mut self, number: u64, bytes: usize) {
        let field = &mut [0; 8][..bytes];
        self.layout.encode(number, field);
        self.bytes.extend_from_slice(field);
    }
}
