//! PulseAudio, and PipeWire through the same protocol.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pulseaudio::protocol::stream::{BufferAttr, StreamFlags};
use pulseaudio::protocol::{
    self, ChannelMap, Command, CommandReply, ProtocolError, SampleFormat, SampleSpec,
};

use crate::speakers::Feed;
use crate::{HEARING_RATE, Result, VoiceError};

const OUTPUT_RATE: u32 = 24_000;
/// How much sound travels at a time, and how soon a hush or a mute is noticed.
const PIECE: Duration = Duration::from_millis(20);
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MAX_PACKET_BYTES: u64 = 16 << 20;
const SAMPLE_BYTES: usize = size_of::<f32>();
/// The channel of a packet that holds a command.
const CONTROL: u32 = u32::MAX;
const START_CURE: &str =
    "start PulseAudio, or PipeWire with pipewire-pulse, or name its socket in PULSE_SERVER";

pub(crate) struct Input {
    connection: Connection,
    /// The start of a sample that a packet cut through.
    bytes: Vec<u8>,
}

impl Input {
    pub fn open(variables: &BTreeMap<String, String>) -> Result<Self> {
        let mut connection = Server::find(variables)?.connect()?;
        let stream = protocol::RecordStreamParams {
            sample_spec: mono(HEARING_RATE),
            channel_map: ChannelMap::mono(),
            buffer_attr: BufferAttr { fragment_size: bytes_in(PIECE, HEARING_RATE), ..BufferAttr::default() },
            flags: StreamFlags { adjust_latency: true, ..StreamFlags::default() },
            ..Default::default()
        };
        connection
            .ask::<protocol::CreateRecordStreamReply>(&Command::CreateRecordStream(stream))
            .map_err(|cause| lacking("microphone", &cause))?;
        Ok(Self { connection, bytes: Vec::new() })
    }

    pub fn read(&mut self) -> Result<Vec<f32>> {
        match self.connection.receive().map_err(lost)? {
            Some(Packet::Sound(bytes)) => self.bytes.extend(bytes),
            Some(Packet::Killed) => return Err(lacking("microphone", &"it was taken away")),
            Some(Packet::Wanted(_)) | None => {}
        }
        let (whole, rest) = self.bytes.as_chunks::<SAMPLE_BYTES>();
        let samples = whole.iter().map(|bytes| crate::sound::tamed(f32::from_le_bytes(*bytes))).collect();
        self.bytes = rest.into();
        Ok(samples)
    }
}

pub(crate) struct Output(Server);

impl Output {
    /// How far ahead the server is given sound. A hush does not wait for it, since it closes the stream.
    pub const BUFFER: Duration = Duration::from_millis(250);

    pub fn open(variables: &BTreeMap<String, String>) -> Result<Self> {
        let output = Self(Server::find(variables)?);
        output.start()?;
        Ok(output)
    }

    pub fn rate(&self) -> u32 {
        OUTPUT_RATE
    }

    pub fn play(&self, mut feed: Feed) -> Result<()> {
        let (mut connection, stream) = self.start()?;
        let mut wanted = stream.requested_bytes as usize;
        while !feed.is_over() {
            if wanted >= SAMPLE_BYTES {
                let samples = feed.take((wanted / SAMPLE_BYTES).min(OUTPUT_RATE as usize));
                let bytes: Vec<_> = samples.into_iter().flat_map(f32::to_le_bytes).collect();
                protocol::write_memblock(connection.socket.get_mut(), stream.channel, &bytes, 0)
                    .map_err(lost)?;
                wanted -= bytes.len();
            }
            match connection.receive().map_err(lost)? {
                Some(Packet::Wanted(bytes)) => wanted += bytes,
                Some(Packet::Killed) => return Err(lacking("speaker", &"it was taken away")),
                Some(Packet::Sound(_)) | None => {}
            }
        }
        Ok(())
    }

    fn start(&self) -> Result<(Connection, protocol::CreatePlaybackStreamReply)> {
        let mut connection = self.0.connect()?;
        let piece = bytes_in(PIECE, OUTPUT_RATE);
        let stream = protocol::PlaybackStreamParams {
            sample_spec: mono(OUTPUT_RATE),
            channel_map: ChannelMap::mono(),
            buffer_attr: BufferAttr {
                target_length: bytes_in(Self::BUFFER, OUTPUT_RATE),
                pre_buffering: piece,
                minimum_request_length: piece,
                ..BufferAttr::default()
            },
            // This keeps the device's own delay at one piece, however long the buffer is.
            flags: StreamFlags { early_requests: true, ..StreamFlags::default() },
            ..Default::default()
        };
        let reply = connection.ask(&Command::CreatePlaybackStream(stream));
        Ok((connection, reply.map_err(|cause| lacking("speaker", &cause))?))
    }
}

struct Server {
    socket: PathBuf,
    cookie: Vec<u8>,
}

impl Server {
    fn find(variables: &BTreeMap<String, String>) -> Result<Self> {
        let under = |name: &str, path: &str| variables.get(name).map(|folder| Path::new(folder).join(path));
        let sockets: Vec<_> = match variables.get("PULSE_SERVER").filter(|list| !list.is_empty()) {
            // A server on the network is passed over, since sound is to stay on this machine.
            Some(list) => list
                .split_whitespace()
                .filter_map(|entry| entry.rsplit('}').next())
                .map(|entry| PathBuf::from(entry.trim_start_matches("unix:")))
                .filter(|path| path.is_absolute())
                .collect(),
            None => [under("PULSE_RUNTIME_PATH", "native"), under("XDG_RUNTIME_DIR", "pulse/native")]
                .into_iter()
                .flatten()
                .collect(),
        };
        let socket = sockets.into_iter().find(|socket| socket.exists());
        let socket =
            socket.ok_or_else(|| VoiceError::unavailable("no sound server runs here", START_CURE))?;
        let cookies = [
            variables.get("PULSE_COOKIE").map(PathBuf::from),
            under("XDG_CONFIG_HOME", "pulse/cookie"),
            under("HOME", ".config/pulse/cookie"),
            under("HOME", ".pulse-cookie"),
        ];
        let cookie = cookies.into_iter().flatten().find_map(|path| fs_err::read(path).ok());
        // The protocol wants one of this length even from a client that the server knows by its user.
        Ok(Self { socket, cookie: cookie.unwrap_or_else(|| vec![0; 256]) })
    }

    fn connect(&self) -> Result<Connection> {
        let greet = || -> Result<Connection, ProtocolError> {
            let socket = UnixStream::connect(&self.socket)?;
            socket.set_read_timeout(Some(ANSWER_TIME))?;
            socket.set_write_timeout(Some(ANSWER_TIME))?;
            let version = protocol::MAX_VERSION;
            let mut connection = Connection { socket: BufReader::new(socket), version, asked: 0 };
            let cookie = self.cookie.clone();
            let login = protocol::AuthParams { version, supports_shm: false, supports_memfd: false, cookie };
            connection.version =
                version.min(connection.ask::<protocol::AuthReply>(&Command::Auth(login))?.version);
            let mut name = protocol::Props::new();
            name.set(protocol::Prop::ApplicationName, c"Jarvis");
            connection.ask::<protocol::SetClientNameReply>(&Command::SetClientName(name))?;
            Ok(connection)
        };
        greet().map_err(|cause| {
            VoiceError::unavailable(format!("cannot reach the sound server: {cause}"), START_CURE)
        })
    }
}

/// It carries one stream, which ends with it.
struct Connection {
    socket: BufReader<UnixStream>,
    version: u16,
    asked: u32,
}

enum Packet {
    Sound(Vec<u8>),
    /// The server has room for this many more bytes.
    Wanted(usize),
    Killed,
}

impl Connection {
    fn ask<T: CommandReply>(&mut self, command: &Command) -> Result<T, ProtocolError> {
        self.asked += 1;
        protocol::write_command_message(self.socket.get_mut(), self.asked, command, self.version)?;
        Ok(protocol::read_reply_message(&mut self.socket, self.version)?.1)
    }

    /// Returns the next packet, if one that matters comes soon.
    fn receive(&mut self) -> Result<Option<Packet>, ProtocolError> {
        self.socket.get_ref().set_read_timeout(Some(2 * PIECE))?;
        match self.socket.fill_buf().map_err(|error| error.kind()) {
            Ok(_) => {}
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => return Ok(None),
            Err(kind) => return Err(io::Error::from(kind).into()),
        }
        // Giving up within a packet would lose the place in the stream.
        self.socket.get_ref().set_read_timeout(Some(ANSWER_TIME))?;
        let head = protocol::read_descriptor(&mut self.socket)?;
        let mut body = Vec::new();
        self.socket.by_ref().take(MAX_PACKET_BYTES.min(head.length.into())).read_to_end(&mut body)?;
        if body.len() != head.length as usize {
            return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
        } else if head.channel != CONTROL {
            return Ok(Some(Packet::Sound(body)));
        }
        Ok(match Command::read_tag_prefixed(&mut body.as_slice(), self.version) {
            Ok((_, Command::Request(request))) => Some(Packet::Wanted(request.length as usize)),
            Ok((_, Command::PlaybackStreamKilled(_) | Command::RecordStreamKilled(_))) => {
                Some(Packet::Killed)
            }
            _ => None,
        })
    }
}

fn mono(sample_rate: u32) -> SampleSpec {
    SampleSpec { format: SampleFormat::Float32Le, channels: 1, sample_rate }
}

fn bytes_in(time: Duration, rate: u32) -> u32 {
    (time * rate).as_secs() as u32 * SAMPLE_BYTES as u32
}

fn lacking(device: &str, cause: &dyn std::fmt::Display) -> VoiceError {
    let cure = format!("connect a {device}, and choose it in the system's sound settings");
    VoiceError::unavailable(format!("the sound server offers no {device}: {cause}"), cure)
}

fn lost(cause: ProtocolError) -> VoiceError {
    VoiceError::unavailable(format!("the sound server went away: {cause}"), START_CURE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_server_on_this_machine_the_cure_is_named() {
        let remote = BTreeMap::from([("PULSE_SERVER".into(), "tcp:sound.test".into())]);
        for variables in [BTreeMap::new(), remote] {
            let expected = Some(VoiceError::unavailable("no sound server runs here", START_CURE));
            assert_eq!(Input::open(&variables).err(), expected);
            assert_eq!(Output::open(&variables).err(), expected);
        }
    }
}
