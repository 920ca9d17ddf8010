//! Many streams over one pair of pipes.
//!
//! A stream may send only as much as its reader has granted, so a slow one holds up no other, and the thread that
//! reads the pipe never has to wait or write.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use crate::job::Message;

pub const INPUT: u32 = 0;
pub const OUTPUT: u32 = 1;
pub const ERRORS: u32 = 2;
pub const FIRST_CONNECTION: u32 = 3;
const WINDOW_BYTES: usize = 256 << 10;
const CHUNK_BYTES: usize = 32 << 10;
/// A job may hold a bundle of certificates.
const MAX_FRAME_BYTES: usize = 8 << 20;

const MESSAGE: u8 = 0;
const OPEN: u8 = 1;
const DATA: u8 = 2;
/// The writer is done.
const END: u8 = 3;
const GRANT: u8 = 4;
/// The reader is gone.
const REFUSE: u8 = 5;

#[derive(Clone)]
pub struct Channel(Arc<Shared>);

struct Shared {
    pipe: Mutex<Option<Box<dyn Write + Send>>>,
    /// `None` once the other side is gone.
    streams: Mutex<Option<HashMap<u32, Weak<Stream>>>>,
}

struct Stream {
    id: u32,
    channel: Channel,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    incoming: VecDeque<u8>,
    /// What was read and is not yet granted again.
    consumed: usize,
    /// What was sent and is not yet granted again.
    outstanding: usize,
    has_ended: bool,
    is_refused: bool,
}

/// Dropping it tells the other side to stop writing.
pub struct Receiver(Arc<Stream>);
/// Dropping it ends the stream for the other side.
pub struct Sender(Arc<Stream>);

pub enum Event {
    Message(Message),
    /// The other side has opened a stream, for this purpose.
    Opened(String, Sender, Receiver),
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Channel {
    pub fn new(pipe: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Shared {
            pipe: Mutex::new(Some(Box::new(pipe))),
            streams: Mutex::new(Some(HashMap::new())),
        }))
    }

    pub fn say(&self, message: &Message) -> io::Result<()> {
        self.send(MESSAGE, 0, &postcard::to_stdvec(message).map_err(io::Error::other)?)
    }

    /// Returns the ends of a stream that both sides know of.
    pub fn stream(&self, id: u32) -> (Sender, Receiver) {
        let mut streams = locked(&self.0.streams);
        let state = State { has_ended: streams.is_none(), is_refused: streams.is_none(), ..State::default() };
        let stream =
            Arc::new(Stream { id, channel: self.clone(), state: Mutex::new(state), changed: Condvar::new() });
        streams.iter_mut().for_each(|streams| drop(streams.insert(id, Arc::downgrade(&stream))));
        (Sender(Arc::clone(&stream)), Receiver(stream))
    }

    pub fn open(&self, id: u32, purpose: &str) -> io::Result<(Sender, Receiver)> {
        let ends = self.stream(id);
        self.send(OPEN, id, purpose.as_bytes()).map(|()| ends)
    }

    pub fn open_streams(&self) -> usize {
        locked(&self.0.streams).as_ref().map_or(0, HashMap::len)
    }

    /// Closes the pipe, unless a write is stuck in it.
    pub fn hang_up(&self) {
        if let Ok(mut pipe) = self.0.pipe.try_lock() {
            *pipe = None;
        }
    }

    /// Reads the pipe until it ends or breaks the protocol, and then ends every stream. `take` must not wait.
    pub fn listen(&self, pipe: impl Read, mut take: impl FnMut(Event) -> io::Result<()>) -> io::Result<()> {
        let (mut pipe, mut payload) = (BufReader::with_capacity(2 * CHUNK_BYTES, pipe), Vec::new());
        let mut next = || {
            let mut header = [0; 9];
            pipe.read_exact(&mut header)?;
            let [kind, a, b, c, d, length @ ..] = header;
            let (id, length) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes(length) as usize);
            if length > MAX_FRAME_BYTES {
                return Err(broken());
            }
            payload.resize(length, 0);
            pipe.read_exact(&mut payload)?;
            match kind {
                MESSAGE => take(Event::Message(postcard::from_bytes(&payload).map_err(|_| broken())?)),
                OPEN if id < FIRST_CONNECTION || length > 300 || self.find(id).is_some() => Err(broken()),
                OPEN => {
                    let (sender, receiver) = self.stream(id);
                    take(Event::Opened(String::from_utf8_lossy(&payload).into(), sender, receiver))
                }
                _ => self.find(id).map_or(Ok(()), |stream| stream.take(kind, &payload)),
            }
        };
        let error = loop {
            if let Err(error) = next() {
                break error;
            }
        };
        let streams = locked(&self.0.streams).take().unwrap_or_default();
        for stream in streams.values().filter_map(Weak::upgrade) {
            let _ = [END, REFUSE].map(|kind| stream.take(kind, &[]));
        }
        if error.kind() == ErrorKind::UnexpectedEof { Ok(()) } else { Err(error) }
    }

    fn find(&self, id: u32) -> Option<Arc<Stream>> {
        let stream = locked(&self.0.streams).as_ref()?.get(&id)?.clone();
        stream.upgrade()
    }

    fn send(&self, kind: u8, id: u32, payload: &[u8]) -> io::Result<()> {
        let frame = [&[kind][..], &id.to_le_bytes(), &(payload.len() as u32).to_le_bytes(), payload].concat();
        locked(&self.0.pipe).as_mut().ok_or(ErrorKind::BrokenPipe)?.write_all(&frame)
    }
}

fn broken() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the channel to the sandbox carried something else than frames")
}

impl Stream {
    fn take(&self, kind: u8, payload: &[u8]) -> io::Result<()> {
        let mut state = locked(&self.state);
        match (kind, <[u8; 4]>::try_from(payload)) {
            (DATA, _) if state.incoming.len() + payload.len() <= WINDOW_BYTES => {
                state.incoming.extend(payload)
            }
            (GRANT, Ok(count)) => {
                state.outstanding = state.outstanding.saturating_sub(u32::from_le_bytes(count) as usize)
            }
            (END, _) => state.has_ended = true,
            (REFUSE, _) => state.is_refused = true,
            _ => return Err(broken()),
        }
        self.changed.notify_all();
        Ok(())
    }

    fn once(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed
            .wait_while(locked(&self.state), |state| !is_ready(state))
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        locked(&self.channel.0.streams).iter_mut().for_each(|streams| drop(streams.remove(&self.id)));
    }
}

impl Read for Receiver {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.0.once(|state| state.has_ended || !state.incoming.is_empty());
        let length = state.incoming.read(buffer)?;
        state.consumed += length;
        if state.consumed >= WINDOW_BYTES / 2 {
            let granted = std::mem::take(&mut state.consumed) as u32;
            drop(state);
            // What has arrived can still be read after the other side is gone.
            let _ = self.0.channel.send(GRANT, self.0.id, &granted.to_le_bytes());
        }
        Ok(length)
    }
}

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.once(|state| state.is_refused || state.outstanding < WINDOW_BYTES);
        if state.is_refused {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let length = bytes.len().min(CHUNK_BYTES).min(WINDOW_BYTES - state.outstanding);
        state.outstanding += length;
        drop(state);
        self.0.channel.send(DATA, self.0.id, &bytes[..length]).map(|()| length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        if !locked(&self.0.state).has_ended {
            let _ = self.0.channel.send(REFUSE, self.0.id, &[]);
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if !locked(&self.0.state).is_refused {
            let _ = self.0.channel.send(END, self.0.id, &[]);
        }
    }
}

/// Copies until either side ends, passing on each piece as it comes.
pub fn pour(mut from: impl Read, mut into: impl Write) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match from.read(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(length) => into.write_all(&chunk[..length]).and_then(|()| into.flush())?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Joins a stream to a socket in both directions, until both are done.
pub fn splice(socket: &std::net::TcpStream, sender: Sender, receiver: impl Read + Send) {
    use std::net::Shutdown;
    let _ = socket.set_nodelay(true);
    std::thread::scope(|threads| {
        let _ = std::thread::Builder::new().spawn_scoped(threads, || {
            let how = if pour(receiver, socket).is_ok() { Shutdown::Write } else { Shutdown::Both };
            socket.shutdown(how)
        });
        if pour(socket, sender).is_err() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Returns a channel whose other side sends back whatever it gets.
    fn to_echo() -> Channel {
        let ((from_near, to_far), (from_far, to_near)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let (near, far) = (Channel::new(to_far), Channel::new(to_near));
        let listener = near.clone();
        std::thread::spawn(move || listener.listen(from_far, |_| Ok(())));
        std::thread::spawn(move || {
            let _ = far.listen(from_near, |event| {
                let Event::Opened(_, sender, receiver) = event else { return Ok(()) };
                std::thread::Builder::new().spawn(|| pour(receiver, sender)).map(drop)
            });
            far.hang_up();
        });
        near
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 16,
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn streams_arrive_whole_beside_one_that_nobody_reads(lengths in prop::collection::vec(0..3 * WINDOW_BYTES, 1..6)) {
            let channel = to_echo();
            let (mut stuck, _unread) = channel.open(999, "").unwrap();
            stuck.write_all(&vec![0; WINDOW_BYTES]).unwrap();
            std::thread::scope(|threads| {
                for (id, length) in (FIRST_CONNECTION..).zip(lengths) {
                    let sent: Vec<_> = (0..length).map(|at| (at as u32 * id % 251) as u8).collect();
                    let ((mut sender, mut receiver), copy) = (channel.open(id, "").unwrap(), sent.clone());
                    threads.spawn(move || sender.write_all(&copy).unwrap());
                    threads.spawn(move || {
                        let mut received = Vec::new();
                        receiver.read_to_end(&mut received).unwrap();
                        assert!(received == sent);
                    });
                }
            });
            channel.hang_up();
        }

        #[test]
        fn no_frames_make_it_hold_more_than_a_window(frames in prop::collection::vec((0..7_u8, 0..4_u32, 0..100_000_usize), 0..40)) {
            let channel = Channel::new(io::sink());
            let (_sender, mut receiver) = channel.stream(OUTPUT);
            let frame = |(kind, id, length): &(u8, u32, usize)| {
                [&[*kind][..], &id.to_le_bytes(), &(*length as u32).to_le_bytes(), &vec![1; *length]].concat()
            };
            let _ = channel.listen(frames.iter().flat_map(frame).collect::<Vec<_>>().as_slice(), |_| Ok(()));
            prop_assert!(io::copy(&mut receiver, &mut io::sink()).unwrap() <= WINDOW_BYTES as u64);
        }
    }
}
