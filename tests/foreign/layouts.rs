//! The layouts that firmware and debuggers write, built byte by byte.

use crate::support::{Report, Scratch};

/// Thumb firmware whose functions are 64 bytes each; `in_ram` lies outside `.text`.
const FIRMWARE: &str = r#"
#define FUNCTION(name, body) __attribute__((noinline, aligned(64))) void name(void) { body; __asm__(""); }
FUNCTION(filter, )
__attribute__((section(".ramfunc"))) FUNCTION(in_ram, )
FUNCTION(reset, filter())
"#;
const FILTER: u64 = 0x0800_0000;
const RESET: u64 = FILTER + 64;
const IN_RAM: u64 = 0x2000_0000;
/// Where `reset`'s call returns to, with the Thumb bit.
const CALL_SITE: u64 = RESET + 7;

/// A file for a little-endian target.
pub struct GmonBytes {
    pub bytes: Vec<u8>,
    pointer_bytes: usize,
}

impl GmonBytes {
    pub fn gnu(pointer_bytes: usize) -> Self {
        Self { bytes: b"gmon".to_vec(), pointer_bytes }.number(1, 4).number(0, 8).number(0, 4)
    }

    fn bsd(low: u64, high: u64, rate: u64, bins: &[u16]) -> Self {
        let start = Self { bytes: Vec::new(), pointer_bytes: 4 }.pointer(low).pointer(high);
        let header =
            start.number(32 + 2 * bins.len() as u64, 4).number(0x0005_1879, 4).number(rate, 4);
        header.number(0xdead_beef_dead_beef, 8).number(0xdead_beef, 4).bins(bins)
    }

    /// With bins of 4 bytes, and `padding` after the header.
    fn old_bsd(pointer_bytes: usize, padding: usize, low: u64, bins: &[u16]) -> Self {
        let (high, size) = (low + 4 * bins.len() as u64, 2 * pointer_bytes + 4 + 2 * bins.len());
        let start = Self { bytes: Vec::new(), pointer_bytes }.pointer(low).pointer(high);
        start.number((size + padding) as u64, 4).number(0xdead_beef, padding).bins(bins)
    }

    pub fn number(mut self, number: u64, bytes: usize) -> Self {
        self.bytes.extend(&number.to_le_bytes()[..bytes]);
        self
    }

    fn pointer(self, address: u64) -> Self {
        let bytes = self.pointer_bytes;
        self.number(address, bytes)
    }

    fn bins(self, bins: &[u16]) -> Self {
        bins.iter().fold(self, |file, &samples| file.number(samples.into(), 2))
    }

    pub fn histogram_header(self, low: u64, high: u64, bins: u64, rate: u64, unit: &str) -> Self {
        let mut file = self.number(0, 1).pointer(low).pointer(high).number(bins, 4).number(rate, 4);
        file.bytes.extend(format!("{unit:\0<15}{}", &unit[..1]).bytes());
        file
    }

    /// With bins of 16 bytes.
    fn histogram(self, low: u64, rate: u64, unit: &str, bins: &[u16]) -> Self {
        let count = bins.len() as u64;
        self.histogram_header(low, low + 16 * count, count, rate, unit).bins(bins)
    }

    pub fn arc(self, caller: u64, callee: u64, calls: u64) -> Self {
        self.number(1, 1).pointer(caller).pointer(callee).number(calls, 4)
    }
}

fn firmware(files: &[GmonBytes]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("firmware.c", FIRMWARE);
    scratch.sh(&format!(
        "arm-linux-gnueabihf-gcc -O1 -g -mthumb -nostdlib -static -fno-toplevel-reorder firmware.c -o p \
         -Wl,-e,reset,--build-id=none,-Ttext={FILTER:#x},--section-start=.ramfunc={IN_RAM:#x}"
    ));
    for (index, file) in files.iter().enumerate() {
        scratch.write(&format!("gmon.out.{index}"), &file.bytes);
    }
    scratch
}

fn report(file: GmonBytes) -> Report {
    let report = firmware(&[file]).report("p .");
    assert_eq!(report.warnings(), [""; 0], "{}", report.0["findings"]);
    report
}

fn self_times(report: &Report) -> [f64; 3] {
    ["filter", "reset", "in_ram"].map(|name| report.seconds(name, "self_seconds"))
}

#[test]
fn the_bsd_layout_is_read_whatever_its_spare_words_hold() {
    let histogram = GmonBytes::bsd(FILTER, FILTER + 80, 10_000, &[7_500, 0, 0, 0, 2_500]);
    let report = report(histogram.pointer(CALL_SITE).pointer(FILTER + 1).pointer(4_000_000_000));
    assert_eq!(self_times(&report), [0.75, 0.25, 0.0]);
    assert_eq!(report.arc_calls("reset", "filter"), 4_000_000_000);
    assert_eq!(report.seconds("reset", "total_seconds"), 1.0);
}

#[test]
fn the_old_bsd_layout_is_read_as_gnu_gprof_reads_it() {
    let mut bins = [0; 18];
    (bins[0], bins[16]) = (75, 25);
    let file = GmonBytes::old_bsd(4, 0, FILTER, &bins).pointer(CALL_SITE).pointer(FILTER + 1);
    let scratch = firmware(&[file.pointer(12)]);
    let report = scratch.report("p . --deny-warnings");
    assert_eq!(self_times(&report), [0.75, 0.25, 0.0]);
    assert_eq!(report.arc_calls("reset", "filter"), 12);
    let flat = scratch.sh("arm-linux-gnueabihf-gprof -b -p p gmon.out.0").stdout;
    let row = flat.lines().find(|row| row.ends_with(" filter")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace())[2..4], ["0.75", "12"]);
    scratch.sh("truncate --size -5 gmon.out.0");
    scratch.try_sh("cargo gprof report p .").exits_with(1).says("cut off");
}

#[test]
fn a_64_bit_header_of_the_old_bsd_layout_may_be_padded() {
    let scratch = Scratch::new();
    scratch.write("firmware.c", FIRMWARE);
    scratch.sh(&format!(
        "aarch64-linux-gnu-gcc -O1 -nostdlib -static -fno-toplevel-reorder firmware.c -o p \
         -Wl,-e,reset,--build-id=none,-Ttext={FILTER:#x},--section-start=.ramfunc={IN_RAM:#x}"
    ));
    let mut bins = [0; 18];
    (bins[0], bins[16]) = (75, 25);
    for padding in [0, 4] {
        scratch.write("gmon.out", GmonBytes::old_bsd(8, padding, FILTER, &bins).bytes);
        assert_eq!(self_times(&scratch.report("p")), [0.75, 0.25, 0.0]);
    }
}

#[test]
fn a_histogram_that_runs_past_the_code_is_from_a_larger_build() {
    let bins = [83, 0, 0, 0, 17, 0, 0, 0, 0, 0];
    let gnu = GmonBytes::gnu(4).histogram(FILTER, 100, "seconds", &bins);
    for file in [gnu, GmonBytes::bsd(FILTER, FILTER + 160, 100, &bins)] {
        firmware(&[file])
            .try_sh("cargo gprof report p . --deny-warnings")
            .exits_with(3)
            .says("stale-profile")
            .prints("runs to 0x80000a0");
    }
}

#[test]
fn glibcs_histogram_alone_tells_a_larger_or_a_smaller_build() {
    let scratch = Scratch::new();
    scratch.write("p.c", "int main(void) { __asm__(\".rept \" SIZE \"; nop; .endr\"); }");
    let build = |size| format!("gcc -DSIZE='\"{size}\"' -c p.c && gcc p.o -o {size}");
    scratch.sh(&format!("{} && {} && {} -pg && ./200", build(100), build(900), build(200)));
    let is_stale = |size| scratch.report(size).warnings().contains(&"stale-profile");
    assert_eq!(["100", "200", "900"].map(is_stale), [true, false, true]);
}

#[test]
fn a_debuggers_histograms_need_no_arcs_and_reach_code_outside_text() {
    let file = GmonBytes::gnu(4).histogram(FILTER, 1_000, "seconds", &[500]);
    let report = report(file.histogram(RESET, 1_000, "seconds", &[250]).histogram(
        IN_RAM,
        1_000,
        "seconds",
        &[2_000],
    ));
    assert_eq!(self_times(&report), [0.5, 0.25, 2.0]);
    assert!(report.list("functions").iter().all(|function| function["calls"].is_null()));
}

#[test]
fn arcs_need_no_histogram() {
    let report = report(GmonBytes::gnu(4).arc(CALL_SITE, FILTER + 1, 12));
    assert_eq!(report.arc_calls("reset", "filter"), 12);
    assert_eq!(report.0["samples"], 0);
}

#[test]
fn basic_block_records_are_passed_over() {
    let blocks = GmonBytes::gnu(4)
        .number(2, 1)
        .number(2, 4)
        .pointer(FILTER)
        .pointer(5)
        .pointer(RESET)
        .pointer(6);
    assert_eq!(report(blocks.arc(CALL_SITE, FILTER + 1, 12)).calls("filter"), 12);
}

#[test]
fn other_units_are_not_called_seconds() {
    for (rate, unit, shown) in [(1, "cycle", "cycle"), (0, "seconds", "samples")] {
        let scratch =
            firmware(&[GmonBytes::gnu(4).histogram(FILTER, rate, unit, &[300, 0, 0, 0, 100])]);
        assert_eq!(self_times(&scratch.report("p .")), [300.0, 100.0, 0.0]);
        let flat = scratch.sh("cargo gprof report p .").prints(shown).stdout;
        assert!(!flat.contains(" s "), "{flat}");
    }
}

#[test]
fn sums_are_wider_than_the_fields() {
    let full = |file: GmonBytes| {
        file.histogram(FILTER, 100, "seconds", &[u16::MAX]).arc(
            CALL_SITE,
            FILTER + 1,
            u32::MAX.into(),
        )
    };
    let report = firmware(&[full(full(GmonBytes::gnu(4))), full(GmonBytes::gnu(4))]).report("p .");
    assert_eq!(report.calls("filter"), 3 * u64::from(u32::MAX));
    assert_eq!(report.0["samples"], 3 * u64::from(u16::MAX));
}

#[test]
fn files_of_different_rates_are_not_added() {
    let files =
        [100, 1_000].map(|rate| GmonBytes::gnu(4).histogram(FILTER, rate, "seconds", &[60]));
    firmware(&files)
        .try_sh("cargo gprof report p .")
        .exits_with(1)
        .says("gmon.out.1")
        .says("rate 1000");
}
