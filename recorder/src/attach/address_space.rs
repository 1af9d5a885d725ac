//! Which files a process has mapped as code, and how to get at their bytes.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use object::{Object, ObjectSegment, ReadCache, SegmentFlags};
use rustc_hash::FxHashMap;

use super::memory_image;
use crate::code::files::{Files, GENERATED, Mapping, VDSO};
use crate::process::maps::{self, Region};

fn open(region: &Region, pid: u32) -> Option<File> {
    let entry = |name: &str| PathBuf::from(format!("/proc/{pid}/{name}"));
    // As the process sees it, which may be in a container.
    let in_root = entry("root").join(region.path.strip_prefix("/").ok()?);
    let is_it =
        |path: &&PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.ino() == region.inode);
    let places = [in_root, entry("exe"), region.link(pid), region.path.clone()];
    // An overlay file system may list another inode than it shows.
    let unchanged = || places.first().filter(|it| region.former_path().is_none() && it.is_file());
    let on_disk = places.iter().filter(is_it).find_map(|path| File::open(path).ok());
    on_disk.or_else(|| File::open(unchanged()?).ok()).or_else(|| {
        let is_header =
            |it: &Region| (it.device, it.inode, it.offset) == (region.device, region.inode, 0);
        let header = maps::read(pid).into_iter().find(is_header)?;
        memory_image::rebuild(&File::open(entry("mem")).ok()?, header.start)
    })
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
        let code = maps::read(pid).into_iter().filter(|region| region.is_code);
        code.map(|region| self.mapping(pid, &region, files)).collect()
    }

    pub fn mapping(&mut self, pid: u32, region: &Region, files: &mut Files) -> Mapping {
        let Region { start, end, offset, device, inode, .. } = *region;
        if inode == 0 {
            let file = if region.is_vdso() { VDSO } else { GENERATED };
            let stand_in = (file == GENERATED).then_some(0);
            return Mapping { file, bias: start, start, end, stand_in };
        }
        let (file, segments) = self.0.entry((device, inode)).or_insert_with(|| {
            let opened = open(region, pid);
            match opened.as_ref().map(code_segments) {
                // Such as the file behind a JIT compiler's memory.
                Some(None) => (GENERATED, Vec::new()),
                segments => {
                    let file = files.add_opened(region.last_path(), opened);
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
