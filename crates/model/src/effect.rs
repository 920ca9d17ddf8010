//! What a tool call would do, as far as can be told before it runs.

use std::path::PathBuf;

/// Everything that one tool call reads, writes, deletes and runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub accesses: Vec<Access>,
    pub runs: Vec<Run>,
    /// Why part of the call could not be understood, if so.
    pub unclear: Option<String>,
}

/// One use of one path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: AccessKind,
    /// The absolute path as the call names it, with `.` and `..` folded.
    pub path: PathBuf,
    /// The same path with every symlink followed, as far as it exists.
    pub real: PathBuf,
    /// Whether everything below the path is used too.
    pub recursive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    Delete,
}

impl AccessKind {
    pub fn changes(self) -> bool {
        match self {
            Self::Read => false,
            Self::Write | Self::Delete => true,
        }
    }
}

/// One program that a call starts. A wrapper and the program inside it are one run each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The program's name, without its folder or `.exe`.
    pub program: String,
    /// The expanded arguments. One whose value is unknown keeps its source text.
    pub arguments: Vec<String>,
    /// The folder that it runs in, if known.
    pub folder: Option<PathBuf>,
}
