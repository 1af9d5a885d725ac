//! Which files a process has mapped as code, and how to get at their bytes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSegment, ReadCache, SegmentFlags};
use rustc_hash::FxHashMap;

use super::memory_image;
use crate::code::files::{Files, GENERATED, Mapping, VDSO};

const DELETED: &[u8] = b" (deleted)";

/// A line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    /// In the file.
    pub offset: u64,
    pub device: (u32, u32),
    /// 0 for memory that is in no file.
    pub inode: u64,
    pub path: PathBuf,
}

impl Region {
    /// Each with whether it is executable. Nothing if we may not look.
    fn all_of(pid: u32) -> Vec<(Self, bool)> {
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    fn parse(line: &[u8]) -> Option<(Self, bool)> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = field()?.split_once('-')?;
        let (is_code, offset) = (field()?.contains('x'), hex(field()?)?);
        let (major, minor) = field()?.split_once(':')?;
        let (device, inode) = ((hex(major)? as u32, hex(minor)? as u32), field()?.parse().ok()?);
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
        Some((Self { start: hex(start)?, end: hex(end)?, offset, device, inode, path }, is_code))
    }

    /// The path that its file had, if that has been deleted or replaced.
    fn former_path(&self) -> Option<&Path> {
        Some(OsStr::from_bytes(self.path.as_os_str().as_bytes().strip_suffix(DELETED)?).as_ref())
    }

    fn open(&self, pid: u32) -> Option<File> {
        let entry = |name: &str| PathBuf::from(format!("/proc/{pid}/{name}"));
        // As the process sees it, which may be in a container.
        let in_root = entry("root").join(self.path.strip_prefix("/").ok()?);
        // Only root may follow this link.
        let link = entry(&format!("map_files/{:x}-{:x}", self.start, self.end));
        let is_it = |path: &&PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.ino() == self.inode)
        };
        let places = [in_root, entry("exe"), link, self.path.clone()];
        // An overlay file system may list another inode than it shows.
        let unchanged = || places.first().filter(|it| self.former_path().is_none() && it.is_file());
        let on_disk = places.iter().filter(is_it).find_map(|path| File::open(path).ok());
        on_disk.or_else(|| File::open(unchanged()?).ok()).or_else(|| {
            let mut regions = Self::all_of(pid).into_iter().map(|(region, _)| region);
            let is_header =
                |it: &Self| (it.device, it.inode, it.offset) == (self.device, self.inode, 0);
            memory_image::rebuild(&File::open(entry("mem")).ok()?, regions.find(is_header)?.start)
        })
    }
}

/// An executable segment: where it is in its file, and its link-time address.
type Segment = (std::ops::Range<u64>, u64);

/// With its device.
type Inode = ((u32, u32), u64);

/// The files that were found, for all processes.
#[derive(Default)]
pub struct MappedFiles(FxHashMap<Inode, (usize, Vec<Segment>)>);

impl MappedFiles {
    /// Nothing if we may not look.
    pub fn of_process(&mut self, pid: u32, files: &mut Files) -> Vec<Mapping> {
        let code = Region::all_of(pid).into_iter().filter(|&(_, is_code)| is_code);
        code.map(|(region, _)| self.mapping(pid, &region, files)).collect()
    }

    pub fn mapping(&mut self, pid: u32, region: &Region, files: &mut Files) -> Mapping {
        let Region { start, end, offset, device, inode, ref path } = *region;
        if inode == 0 {
            let file = if path == Path::new("[vdso]") { VDSO } else { GENERATED };
            let stand_in = (file == GENERATED).then_some(0);
            return Mapping { file, bias: start, start, end, stand_in };
        }
        let (file, segments) = self.0.entry((device, inode)).or_insert_with(|| {
            let opened = region.open(pid);
            match opened.as_ref().map(code_segments) {
                // Such as the file behind a JIT compiler's memory.
                Some(None) => (GENERATED, Vec::new()),
                segments => {
                    let file = files.add_opened(region.former_path().unwrap_or(path), opened);
                    (file, segments.flatten().unwrap_or_default())
                }
            }
        });
        let overlaps =
            |(span, _): &&Segment| span.start < offset + (end - start) && offset < span.end;
        let segment = segments.iter().find(overlaps);
        let shift = segment.map_or(0, |(span, address)| address.wrapping_sub(span.start));
        let bias = start.wrapping_sub(offset).wrapping_sub(shift);
        Mapping { file: *file, bias, start, end, stand_in: segment.is_none().then_some(0) }
    }

    /// The index of a process's executable, once its mappings are known.
    pub fn program(&self, pid: u32) -> Option<usize> {
        let inode = fs::metadata(format!("/proc/{pid}/exe")).ok()?.ino();
        self.0.iter().find(|((_, its_inode), _)| *its_inode == inode).map(|(_, &(file, _))| file)
    }
}

/// `None` if it is no ELF file.
fn code_segments(file: &File) -> Option<Vec<Segment>> {
    let cache = ReadCache::new(file);
    let elf = object::File::parse(&cache).ok()?;
    let code = elf.segments().filter(|segment| {
        matches!(segment.flags(), SegmentFlags::Elf { p_flags, .. } if p_flags.contains(object::elf::PF_X))
    });
    let span = |(offset, bytes): (u64, u64)| offset..offset.saturating_add(bytes);
    Some(code.map(|segment| (span(segment.file_range()), segment.address())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_loses_the_mark_of_deletion() {
        let line = b"7f00-7f80 r-xp 00001000 fe:01 42      /opt/my app/lib.so (deleted)";
        let (region, is_code) = Region::parse(line).unwrap();
        assert!(is_code);
        assert_eq!(
            (region.start, region.offset, region.device, region.inode),
            (0x7f00, 0x1000, (254, 1), 42)
        );
        assert_eq!(region.former_path(), Some(Path::new("/opt/my app/lib.so")));
    }
}
