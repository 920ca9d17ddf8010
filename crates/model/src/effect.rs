//! What a tool call would do, as far as can be told before it runs.

use std::path::PathBuf;

use crate::Rewrite;

/// Everything that one tool call reads, writes, deletes, runs and sends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub accesses: Vec<Access>,
    pub runs: Vec<Run>,
    /// The hosts and MCP tools that data goes to.
    pub sends: Vec<String>,
    pub hazards: Vec<Hazard>,
    /// What becomes of the text of files that are named like an agent's settings, where the call shows it.
    pub rewrites: Vec<(PathBuf, Rewrite)>,
    /// Whether the paths come from a file tool or a patch, which leave no doubt about them.
    pub by_file_tool: bool,
    /// Why part of the call could not be understood, if so.
    pub unclear: Option<String>,
}

/// One use of one path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: AccessKind,
    /// The absolute path as the call names it, with `.` and `..` folded.
    ///
    /// A name `{}` stands for whatever a search finds there. Alone at the end, it is all that the folder holds.
    pub path: PathBuf,
    /// The same path with every symlink followed, as far as it exists.
    pub real: PathBuf,
    /// Whether everything below the path is used too.
    pub recursive: bool,
    /// Whether a read keeps the contents from the caller: a listing, a test, or a key given to its own program.
    pub is_blind: bool,
    /// Whether a delete is half of a move, so that nothing is lost.
    pub is_move: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AccessKind {
    #[default]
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The program's name, without its folder or `.exe`.
    pub program: String,
    /// The expanded arguments. One whose value is unknown keeps its source text.
    pub arguments: Vec<String>,
    /// The folder that it works in, after options such as `-C`, if known.
    pub folder: Option<PathBuf>,
}

/// Something that a call does which its paths do not show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub kind: HazardKind,
    /// The program or tool that does it, with its first arguments.
    pub source: String,
    /// The folder that it acts on, if known.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HazardKind {
    /// Runs as code what came from the network.
    RunsDownload,
    /// Runs code in another language that is part of the call.
    InlineCode,
    /// Runs a command whose name is not known beforehand.
    RunsUnknown,
    /// Prints files from a repository's history without naming them.
    ReadsRepository,
    ChangesRepository,
    /// Discards uncommitted work or history.
    LosesWork,
    /// Reads a path that depends on a value that is not known.
    ReadsUnknown,
    /// Changes a path that depends on a value that is not known.
    WritesUnknown,
    /// Deletes a tree whose place depends on a value that is not known.
    DeletesUnknown,
    /// Formats, partitions or wipes a disk.
    Disk,
    /// Starts a shell or interpreter that waits for later input.
    Interactive,
    /// Prints a stored secret without naming its file.
    PrintsSecret,
    /// Posts text that holds `/jarvis` to a forge.
    ForgeCommand,
    /// Starts an agent without its hooks, or uninstalls Jarvis.
    HooksOff,
}

impl HazardKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::RunsDownload => "runs_download",
            Self::InlineCode => "inline_code",
            Self::RunsUnknown => "runs_unknown",
            Self::ReadsRepository => "reads_repository",
            Self::ChangesRepository => "changes_repository",
            Self::LosesWork => "loses_work",
            Self::ReadsUnknown => "reads_unknown",
            Self::WritesUnknown => "writes_unknown",
            Self::DeletesUnknown => "deletes_unknown",
            Self::Disk => "disk",
            Self::Interactive => "interactive",
            Self::PrintsSecret => "prints_secret",
            Self::ForgeCommand => "forge_command",
            Self::HooksOff => "hooks_off",
        }
    }
}
