//! Where a report goes: a stream, or a file that is replaced whole or not at all.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use rustix::termios::tcgetwinsize;

use super::format::Format;
use super::options::ReportOptions;
use super::viewer;
use crate::console;
use crate::failure::{OrFail, Result};

/// The rows shown to a person who is watching and gave no `--top`.
const ROWS_AT_A_GLANCE: usize = 20;
/// The width of text that no terminal limits, unless `COLUMNS` gives another.
const LOG_COLUMNS: usize = 120;

/// Where a command prints its result. After a run it is stderr, since the program owns stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
        }
    }

    /// The columns of the terminal, if it is one.
    pub fn width(self) -> Option<usize> {
        let size = match self {
            Self::Stdout => tcgetwinsize(io::stdout()),
            Self::Stderr => tcgetwinsize(io::stderr()),
        };
        // A serial line and the terminal of a CI job have no size.
        size.ok().map(|size| usize::from(size.ws_col)).filter(|&columns| columns > 0)
    }

    fn has_colour(self) -> bool {
        let choice = match self {
            Self::Stdout => AutoStream::choice(&io::stdout()),
            Self::Stderr => AutoStream::choice(&io::stderr()),
        };
        choice != ColorChoice::Never
    }

    fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
        }
    }
}

/// The width of text for a stream, or for a file.
pub(super) fn columns(stream: Option<Stream>) -> usize {
    let asked = || std::env::var("COLUMNS").ok()?.parse().ok().filter(|&columns| columns > 0);
    stream.and_then(Stream::width).or_else(asked).unwrap_or(LOG_COLUMNS)
}

/// One result in one format, and the place that it goes to.
#[derive(Debug)]
pub struct Destination {
    format: Format,
    place: Place,
    open: bool,
    top: Option<usize>,
}

#[derive(Debug, PartialEq)]
enum Place {
    Stream(Stream),
    File(PathBuf),
}

impl Destination {
    /// `stem` names the file where one is needed and the user gave none.
    pub fn choose(options: &ReportOptions, format: Format, stem: &str, stream: Stream) -> Self {
        let would_be_lost =
            format.needs_viewer() && (stream == Stream::Stderr || stream.is_terminal());
        let place = match &options.output {
            Some(path) if path.as_os_str() == "-" => Place::Stream(Stream::Stdout),
            Some(path) => Place::File(path.clone()),
            None if would_be_lost || options.open => Place::File(format.file_name(stem).into()),
            None => Place::Stream(stream),
        };
        Self { format, place, open: options.open, top: options.top }
    }

    pub fn stream(&self) -> Option<Stream> {
        match self.place {
            Place::Stream(stream) => Some(stream),
            Place::File(_) => None,
        }
    }

    /// The columns that text must fit in.
    pub fn width(&self) -> Option<usize> {
        // A listing that is saved keeps its source lines whole.
        let is_saved_listing = self.format == Format::Annotate && self.stream().is_none();
        (self.format.is_styled() && !is_saved_listing).then(|| columns(self.stream()))
    }

    /// Whether a person sees it scroll by.
    pub fn is_watched(&self) -> bool {
        self.stream().is_some_and(|stream| stream == Stream::Stderr || stream.is_terminal())
    }

    /// Whether findings must be said on stderr too: the result is not text that the user is about
    /// to read, and saying them will not spoil it.
    pub fn leaves_user_uninformed(&self) -> bool {
        match self.stream() {
            Some(Stream::Stderr) => matches!(self.format, Format::Gprof | Format::Folded),
            Some(Stream::Stdout) => !self.format.is_styled() && self.format != Format::Markdown,
            None => true,
        }
    }

    /// How many rows to show; `None` leaves it to the format.
    pub fn top(&self) -> Option<usize> {
        match self.top {
            Some(0) => Some(usize::MAX),
            None if self.format.is_styled() && self.is_watched() => Some(ROWS_AT_A_GLANCE),
            top => top,
        }
    }

    /// Writes it all, without styles where they are unwanted. A reader that has left is no failure.
    pub fn write(&self, contents: impl Into<Vec<u8>>) -> Result<()> {
        let mut bytes = contents.into();
        if self.format.is_styled() && !self.stream().is_some_and(Stream::has_colour) {
            bytes = anstream::adapter::strip_bytes(&bytes).into_vec();
        }
        let (written, name) = match &self.place {
            Place::Stream(stream) => (stream.write(&bytes), "the report".to_owned()),
            Place::File(path) => (write_file(path, &bytes), path.display().to_string()),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.or_cannot(format_args!("write {name}")).map_err(|failure| {
                failure.help("give `-o` a file in a folder that exists, is writable and has room")
            })?,
        }
        if let Place::File(path) = &self.place
            && !is_stream(path)
        {
            console::status("Wrote", name);
            if self.open {
                viewer::open(path);
            }
        }
        Ok(())
    }
}

/// `/dev/stdout` may lead to a regular file, but the shell has that one open.
fn is_stream(path: &Path) -> bool {
    let open_files = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    open_files.iter().any(|name| path.starts_with(name))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_stream(path) {
        return OpenOptions::new().append(true).open(path)?.write_all(bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::Builder::new()
        .prefix(".cargo-gprof-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))
        .map_err(|error| io::Error::from(error.kind()))?;
    if path.exists() {
        // A rename would replace even a file that the user has made read-only.
        let earlier = OpenOptions::new().write(true).open(&path)?;
        file.as_file().set_permissions(earlier.metadata()?.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
