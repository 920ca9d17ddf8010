//! The files of the built-in models, and how they are fetched.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_model::AllowedHosts;
use jarvis_net::{Endpoint, NetError, Outgoing, Stream};
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Halt, Result, VoiceError};

/// The allow-list entries for the hub, and for the hosts to which it sends a download.
pub const HOSTS: &[&str] = &["huggingface.co", "*.huggingface.co", "*.hf.co"];

const MAX_REDIRECTS: usize = 5;
const TIME_LIMIT: Duration = Duration::from_secs(3_600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Hearing,
    Speaking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelFile {
    /// Its name in the folder of models.
    pub name: &'static str,
    pub bytes: u64,
    pub url: &'static str,
    pub sha256: &'static str,
}

pub(crate) const ENCODER: ModelFile = ModelFile {
    name: "moonshine-base-encoder_model_quantized.onnx",
    bytes: 20_513_063,
    url: "https://huggingface.co/onnx-community/moonshine-base-ONNX/resolve/\
          b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad/onnx/encoder_model_quantized.onnx",
    sha256: "1dd9ab0a7f987113d30affcba5a068d11c8f90fa0223caa3e491ade431ad9751",
};
pub(crate) const DECODER: ModelFile = ModelFile {
    name: "moonshine-base-decoder_model_merged_quantized.onnx",
    bytes: 42_498_870,
    url: "https://huggingface.co/onnx-community/moonshine-base-ONNX/resolve/\
          b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad/onnx/decoder_model_merged_quantized.onnx",
    sha256: "cc9f3cd6698a369c6008b41aa60aa3fb3322e7f03c9bdf19d8e6b7200afca4f3",
};
pub(crate) const VOCABULARY: ModelFile = ModelFile {
    name: "moonshine-base-tokenizer.json",
    bytes: 3_761_754,
    url: "https://huggingface.co/onnx-community/moonshine-base-ONNX/resolve/\
          b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad/tokenizer.json",
    sha256: "7b913404bdd039af4756783218af4440bc07fb7d6d8258d677e34f95b3ec416f",
};
pub(crate) const VOICE: ModelFile = ModelFile {
    name: "en_US-ljspeech-medium.onnx",
    bytes: 63_531_379,
    url: "https://huggingface.co/rhasspy/piper-voices/resolve/\
          787e2bde51f316fdd6727dbe37b765f37c766413/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    sha256: "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
};
const VOICE_SETTINGS: ModelFile = ModelFile {
    name: "en_US-ljspeech-medium.onnx.json",
    bytes: 4_972,
    url: "https://huggingface.co/rhasspy/piper-voices/resolve/\
          787e2bde51f316fdd6727dbe37b765f37c766413/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json",
    sha256: "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860",
};

impl Part {
    pub fn files(self) -> &'static [ModelFile] {
        match self {
            Self::Hearing => &[ENCODER, DECODER, VOCABULARY],
            Self::Speaking => &[VOICE, VOICE_SETTINGS],
        }
    }
}

impl ModelFile {
    /// Goes by its size alone, since a download only gets its name once its checksum is right.
    pub fn is_in(&self, folder: &Path) -> bool {
        folder.join(self.name).metadata().is_ok_and(|file| file.len() == self.bytes)
    }

    pub fn is_intact_in(&self, folder: &Path) -> bool {
        let file = fs_err::File::open(folder.join(self.name));
        file.is_ok_and(|mut file| checksum(&mut file, &|| false).is_ok_and(|sum| sum == self.sha256))
    }
}

pub fn require(part: Part, folder: &Path) -> Result<()> {
    let Some(file) = part.files().iter().find(|file| !file.is_in(folder)) else { return Ok(()) };
    let message = format!("the speech model {} is not in {}", file.name, folder.display());
    let cure = "run `jarvis listen --download` in a terminal";
    Err(VoiceError::unavailable(message, cure))
}

/// Fetches a file, or the rest of one that was begun. `progress` is told how many of its bytes are there.
pub fn download(
    _permit: &Permit,
    file: &ModelFile,
    folder: &Path,
    allowed: &AllowedHosts,
    progress: &dyn Fn(u64),
    halt: Halt,
) -> Result<()> {
    let path = |ending: &str| -> PathBuf { folder.join(format!("{}{ending}", file.name)) };
    jarvis_sys::fs::create_private_folder(folder).map_err(unwritable)?;
    let mut part = fs_err::OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path(".part"))
        .map_err(unwritable)?;
    if let Err(std::fs::TryLockError::WouldBlock) = part.file().try_lock() {
        return Err(VoiceError::failed(
            format!("{} is already being downloaded", file.name),
            "wait for that to end",
        ));
    }
    let length = part.metadata().map_err(unwritable)?.len();
    if length < file.bytes {
        fetch_rest(file, &mut part, length, allowed, progress, halt)?;
    }
    let is_right = checksum(&mut part, halt)? == file.sha256;
    drop(part);
    if !is_right {
        fs_err::remove_file(path(".part")).map_err(unwritable)?;
        let message = format!("the download of {} has the wrong checksum, and was removed", file.name);
        return Err(VoiceError::failed(message, "try again, and check whether a proxy alters downloads"));
    }
    fs_err::rename(path(".part"), path("")).map_err(unwritable)
}

fn fetch_rest(
    file: &ModelFile,
    part: &mut fs_err::File,
    mut length: u64,
    allowed: &AllowedHosts,
    progress: &dyn Fn(u64),
    halt: Halt,
) -> Result<()> {
    let mut reply = follow(file, length, allowed, halt)?;
    // A server that knows no ranges starts over.
    let mut repeated = if reply.status == 206 { 0 } else { length as usize };
    progress(length);
    while let Some(bytes) = reply.chunk()? {
        let fresh = bytes.get(repeated..).unwrap_or_default();
        repeated = repeated.saturating_sub(bytes.len());
        part.write_all(fresh).map_err(unwritable)?;
        length += fresh.len() as u64;
        progress(length);
    }
    if length < file.bytes {
        let message = format!("the download of {} ended early", file.name);
        return Err(VoiceError::failed(message, "try again, which goes on where it ended"));
    }
    part.sync_all().map_err(unwritable)
}

/// Asks for a file from a byte on, and takes each redirect through the allow-list.
fn follow<'a>(file: &ModelFile, from: u64, allowed: &AllowedHosts, halt: Halt<'a>) -> Result<Stream<'a>> {
    let mut url = Url::parse(file.url).map_err(|_| NetError::NotAUrl)?;
    let range = format!("bytes={from}-");
    for _ in 0..=MAX_REDIRECTS {
        let endpoint = Endpoint::new(url.as_str(), allowed)?;
        let outgoing = Outgoing {
            method: "GET",
            headers: if from == 0 { &[] } else { &[("Range", &range)] },
            secret: None,
            body: None,
            time_limit: TIME_LIMIT,
            max_reply_bytes: file.bytes as usize,
        };
        let reply = endpoint.open(outgoing, halt)?;
        match (reply.status, reply.header("location")) {
            (200 | 206, _) => return Ok(reply),
            (300..400, Some(next)) => url = url.join(next).map_err(|_| NetError::NotAUrl)?,
            (status, _) => return Err(NetError::Status { host: endpoint.host().into(), status }.into()),
        }
    }
    Err(VoiceError::failed(
        format!("the download of {} is redirected without end", file.name),
        "try again later",
    ))
}

fn checksum(file: &mut fs_err::File, halt: Halt) -> Result<String> {
    file.rewind().map_err(unwritable)?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    while !halt() {
        match file.read(&mut buffer).map_err(unwritable)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            count => hasher.update(&buffer[..count]),
        }
    }
    Err(VoiceError::Stopped)
}

fn unwritable(cause: io::Error) -> VoiceError {
    VoiceError::failed(
        cause.to_string(),
        "make room in the folder of models, or name another in the settings",
    )
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use jarvis_model::AllowedHost;
    use tiny_http::{Header, Response, Server};

    use super::*;

    /// The SHA-256 of "abc".
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    /// Downloads "abc" from a server that gives these replies. Returns the outcome and each path and range asked for.
    fn fetch(folder: &Path, replies: &[(u16, &str)]) -> (Result<u64, String>, Vec<String>) {
        let server = Server::http("127.0.0.1:0").unwrap();
        let address = server.server_addr().to_string();
        let file = ModelFile { name: "m", bytes: 3, url: format!("http://{address}/m").leak(), sha256: ABC };
        let allowed = AllowedHosts(vec![AllowedHost::parse(&address).unwrap()]);
        let answer = |(status, text): &(u16, &str)| {
            let request = server.recv().unwrap();
            let range = request.headers().iter().find(|header| header.field.equiv("range"));
            let asked = format!("{} {}", request.url(), range.map_or("all", |header| header.value.as_str()));
            let location = Header::from_bytes("Location", *text).unwrap();
            request
                .respond(Response::from_string(*text).with_status_code(*status).with_header(location))
                .unwrap();
            asked
        };
        std::thread::scope(|threads| {
            let asked = threads.spawn(|| replies.iter().map(answer).collect());
            let shown = Cell::new(0);
            let outcome =
                download(&testkit::permit(), &file, folder, &allowed, &|bytes| shown.set(bytes), &|| false);
            assert_eq!(file.is_in(folder), outcome.is_ok());
            (outcome.map(|()| shown.get()).map_err(|error| error.to_string()), asked.join().unwrap())
        })
    }

    #[test]
    fn a_download_goes_on_where_it_ended_whether_or_not_the_server_knows_ranges() {
        for rest in [(206, "c"), (200, "abc")] {
            let folder = tempfile::tempdir().unwrap();
            let first = fetch(folder.path(), &[(200, "ab")]);
            assert_eq!(first, (Err("the download of m ended early".into()), vec!["/m all".into()]));
            let second = fetch(folder.path(), &[(302, "/cdn"), rest]);
            assert_eq!(second, (Ok(3), vec!["/m bytes=2-".into(), "/cdn bytes=2-".into()]));
            assert_eq!(fs_err::read(folder.path().join("m")).unwrap(), b"abc");
        }
    }

    #[test]
    fn a_wrong_checksum_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let message = "the download of m has the wrong checksum, and was removed";
        assert_eq!(fetch(folder.path(), &[(200, "abd")]).0, Err(message.into()));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_redirect_must_be_allowed_and_must_end() {
        let (folder, other) = (tempfile::tempdir().unwrap(), Server::http("127.0.0.1:0").unwrap());
        let address = other.server_addr();
        let outcome = fetch(folder.path(), &[(302, &format!("http://{address}/m"))]).0;
        assert_eq!(outcome, Err(format!("{address} is not among the allowed hosts")));
        assert!(other.try_recv().unwrap().is_none());
        let outcome = fetch(folder.path(), &[(307, "/m"); MAX_REDIRECTS + 1]).0;
        assert_eq!(outcome, Err("the download of m is redirected without end".into()));
    }

    #[test]
    fn the_hosts_cover_every_file() {
        let allowed = AllowedHosts(HOSTS.iter().map(|host| AllowedHost::parse(host).unwrap()).collect());
        assert!(allowed.allows("cas-bridge.xethub.hf.co", 443));
        for file in [Part::Hearing, Part::Speaking].map(Part::files).concat() {
            assert!(Endpoint::new(file.url, &allowed).is_ok(), "{}", file.name);
        }
    }
}
