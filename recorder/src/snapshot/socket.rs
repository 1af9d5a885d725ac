//! Makes and finds the socket.
//!
//! Its path goes through `/proc/PID/fd`, which is short enough for any folder. The kernel lists
//! that path for as long as the command lives, so there is no register of runs to keep or clean.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

const NAME: &str = "cargo-gprof.socket";

/// Never blocks, and removes the socket when it is dropped.
pub struct Listener {
    socket: UnixListener,
    folder: File,
}

/// A run of this user's that is going on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LiveRun {
    pub folder: PathBuf,
    /// Where its command was given.
    pub started_in: PathBuf,
    /// That of the command.
    pub pid: u32,
}

impl Listener {
    pub fn bind(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let path = socket_in(&folder);
        // One that a killed command has left.
        if path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket()) {
            fs::remove_file(&path)?;
        }
        let listener = Self { socket: UnixListener::bind(&path)?, folder };
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        listener.socket.set_nonblocking(true)?;
        Ok(listener)
    }

    /// The next caller, and whether it is our own user.
    pub fn accept(&self) -> Option<(UnixStream, bool)> {
        let (stream, _) = self.socket.accept().ok()?;
        stream.set_nonblocking(true).ok()?;
        let is_ours = socket_peercred(&stream).is_ok_and(|peer| peer.uid == geteuid());
        Some((stream, is_ours))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(socket_in(&self.folder));
    }
}

pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(socket_in(&File::open(folder)?))
}

/// Found without a word to any of them.
pub fn live_runs() -> Vec<LiveRun> {
    let sockets = fs::read("/proc/net/unix").unwrap_or_default();
    let run = |line: &str| {
        let folder = Path::new(line.rsplit(' ').next()?.strip_suffix(NAME)?);
        let process = folder.ancestors().nth(2).filter(|it| it.starts_with("/proc"))?;
        let socket = folder.join(NAME).metadata().ok()?;
        (socket.uid() == geteuid().as_raw()).then_some(LiveRun {
            folder: folder.canonicalize().ok()?,
            started_in: fs::read_link(process.join("cwd")).ok()?,
            pid: process.file_name()?.to_str()?.parse().ok()?,
        })
    };
    let mut runs = Vec::from_iter(String::from_utf8_lossy(&sockets).lines().filter_map(run));
    runs.sort();
    runs.dedup();
    runs
}

fn socket_in(folder: &File) -> PathBuf {
    // In a namespace of its own, our id may not be the one that `/proc` knows us by.
    let us = fs::read_link("/proc/self").unwrap_or_default();
    Path::new("/proc").join(us).join(format!("fd/{}/{NAME}", folder.as_raw_fd()))
}
