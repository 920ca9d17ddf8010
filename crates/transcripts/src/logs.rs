//! Finding the agents' logs.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jiff::Timestamp;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use walkdir::WalkDir;

use crate::lines::MAX_LINE_BYTES;

/// An agent's own folder, such as `~/.claude`.
#[derive(Clone, Debug)]
pub struct Root {
    pub agent: Agent,
    pub folder: PathBuf,
    /// What the history knows it by. With `~` for the home folder, it survives a move to another machine.
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub agent: Agent,
    pub path: PathBuf,
    pub form: Form,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A JSON object a line, appended to.
    Lines,
    /// The same, compressed with Zstandard.
    Compressed,
    /// One JSON object, rewritten whole.
    Document,
}

impl Root {
    /// Returns the logs in this folder, and a warning for each place in it that cannot be read.
    pub fn logs(&self) -> (Vec<Log>, Vec<String>) {
        let (folders, depth): (&[_], _) = match self.agent {
            Agent::Claude => (&["projects"], usize::MAX),
            Agent::Codex => (&["sessions", "archived_sessions"], usize::MAX),
            Agent::Gemini => (&["tmp"], 4),
        };
        let tops = folders.iter().map(|name| self.folder.join(name));
        let (mut logs, mut warnings) = (Vec::new(), Vec::new());
        for entry in tops.flat_map(|top| WalkDir::new(top).follow_links(true).max_depth(depth)) {
            let log = entry.and_then(|entry| {
                let form = self.form(entry.path(), entry.depth()).filter(|_| entry.file_type().is_file());
                let Some(form) = form else { return Ok(None) };
                Ok(Some(Log {
                    agent: self.agent,
                    form,
                    metadata: entry.metadata()?,
                    path: entry.into_path(),
                }))
            });
            match log {
                Ok(log) => logs.extend(log),
                Err(error) => {
                    let cause = error.io_error().filter(|cause| cause.kind() != io::ErrorKind::NotFound);
                    warnings
                        .extend(cause.map(|cause| unreadable(error.path().unwrap_or(&self.folder), cause)));
                }
            }
        }
        (logs, warnings)
    }

    fn form(&self, path: &Path, depth: usize) -> Option<Form> {
        let name = path.file_name()?.as_encoded_bytes();
        let is_chat = || depth > 2 && path.ancestors().nth(depth - 2).is_some_and(|up| up.ends_with("chats"));
        match self.agent {
            Agent::Gemini if !is_chat() => None,
            _ if name.ends_with(b".jsonl") => Some(Form::Lines),
            Agent::Gemini if name.ends_with(b".json") => Some(Form::Document),
            Agent::Codex if name.ends_with(b".jsonl.zst") && !path.with_extension("").exists() => {
                Some(Form::Compressed)
            }
            Agent::Claude | Agent::Codex | Agent::Gemini => None,
        }
    }
}

impl Log {
    /// Opens the log's text at `start`, up to the size that it was found with. A compressed one starts only at 0.
    pub fn open(&self, start: u64) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(start))?;
        let file = file.take(self.metadata.len().saturating_sub(start));
        Ok(match self.form {
            Form::Lines | Form::Document => Box::new(file),
            Form::Compressed => Box::new(Frames::starting(BufReader::new(file))?),
        })
    }

    /// Returns all of a log that is one document.
    pub(crate) fn document(&self) -> io::Result<Vec<u8>> {
        if self.metadata.len() > MAX_LINE_BYTES as u64 {
            return Err(io::Error::other(format!("it is over the limit of {} MB", MAX_LINE_BYTES >> 20)));
        }
        let mut bytes = Vec::with_capacity(self.metadata.len() as usize + 1);
        self.open(0)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn modified(&self) -> Option<Timestamp> {
        self.metadata.modified().ok()?.try_into().ok()
    }

    /// Returns the file's name without its endings.
    pub fn stem(&self) -> String {
        self.path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> String {
    format!("cannot read {}: {cause}", path.display())
}

/// The text of Zstandard frames that follow one another.
struct Frames<R: BufRead>(Option<StreamingDecoder<R, FrameDecoder>>);

impl<R: BufRead> Frames<R> {
    fn starting(mut source: R) -> io::Result<Self> {
        let is_over = source.fill_buf()?.is_empty();
        (!is_over).then(|| StreamingDecoder::new(source)).transpose().map(Self).map_err(io::Error::other)
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.0 {
            let length = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(ended) = self.0.take() {
                *self = Self::starting(ended.into_inner())?;
            }
        }
        Ok(0)
    }
}
