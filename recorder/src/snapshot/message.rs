//! A question and its answers. Each is a single short write, so that neither side can be held up
//! by the other: the run itself goes as the descriptor of a file in memory.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

/// An answer is padded to this, so that one read takes one.
const LONGEST_BYTES: usize = 1024;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Question {
    /// Without it, everything so far.
    pub time_range: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// The time range has begun, and another answer will follow.
    Begun,
    /// A packed run folder comes with it.
    Run,
    OtherUser,
    /// The program does not run under the recorder.
    NoRecorder,
    /// Too many snapshots are being taken.
    Busy,
    /// With the system's reason.
    Failed(String),
}

impl Question {
    pub fn send(self, mut stream: &UnixStream) -> io::Result<()> {
        stream.write_all(&serde_json::to_vec(&self)?)
    }

    /// `None` if nothing has come; an error if the caller has gone, or is none of ours.
    pub fn receive(mut stream: &UnixStream) -> io::Result<Option<Self>> {
        let mut text = [0; LONGEST_BYTES];
        match stream.read(&mut text) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            length => Ok(Some(serde_json::from_slice(&text[..length?])?)),
        }
    }
}

impl Answer {
    /// A caller that has gone is no matter.
    pub fn send(&self, run: Option<&File>, stream: &UnixStream) {
        let mut text = serde_json::to_vec(self).unwrap_or_default();
        text.resize(LONGEST_BYTES, b' ');
        let files = Vec::from_iter(run.map(File::as_fd));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let _ = sendmsg(stream, &[IoSlice::new(&text)], &mut control, SendFlags::NOSIGNAL);
    }

    pub fn receive(stream: &UnixStream) -> io::Result<(Self, Option<File>)> {
        let mut text = [0; LONGEST_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        let received = rustix::io::retry_on_intr(|| {
            recvmsg(stream, &mut [IoSliceMut::new(&mut text)], &mut control, flags)
        })?;
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        Ok((serde_json::from_slice(&text[..received.bytes])?, file.map(File::from)))
    }
}
