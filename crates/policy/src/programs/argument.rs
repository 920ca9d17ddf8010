//! One argument of a program, which may be only partly known.

use std::path::{Path, PathBuf};

use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// The value, with the source text in place of each unknown piece.
    pub text: String,
    /// How many bytes come before the first unknown piece, if there is one.
    pub known: Option<usize>,
    pub origin: Origin,
}

/// Where text came from. A mixture has the origin that is listed last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The call's own text, or the output of some program.
    #[default]
    Call,
    Disk,
    /// A store of secrets.
    Secret,
    Network,
}

impl Argument {
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown(source: String) -> Self {
        Self { text: source, known: Some(0), origin: Origin::Call }
    }

    pub fn path_of(path: &Path) -> Self {
        let text = path.to_string_lossy();
        // A backslash would be lost if the path went through a shell once more.
        Self::known(if cfg!(windows) { text.replace('\\', "/") } else { text.into_owned() })
    }

    pub fn join<'a>(arguments: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut joined = Self::default();
        for (index, argument) in arguments.into_iter().enumerate() {
            joined.append(if index > 0 { " " } else { "" }, None);
            joined.append(&argument.text, argument.known);
            joined.origin = joined.origin.max(argument.origin);
        }
        joined
    }

    pub fn is_known(&self) -> bool {
        self.known.is_none()
    }

    /// Returns whether, taken as code, this has a download where a command starts. Elsewhere it is only data.
    pub fn is_downloaded_code(&self) -> bool {
        let before = self.known.and_then(|known| self.text.get(..known)).unwrap_or_default();
        let before = before.trim_end_matches([' ', '\t']);
        self.origin == Origin::Network && (before.is_empty() || before.ends_with([';', '\n', '&', '|']))
    }

    pub fn append(&mut self, text: &str, known: Option<usize>) {
        self.known = self.known.or(known.map(|known| self.text.len() + known));
        self.text.push_str(text);
    }

    /// Returns what follows the first `start` bytes.
    pub fn after(&self, start: usize) -> Self {
        let text = self.text.get(start..).unwrap_or_default().into();
        Self { text, known: self.known.map(|known| known.saturating_sub(start)), origin: self.origin }
    }

    /// Returns the name and value in `NAME=value`.
    pub fn assignment(&self) -> Option<(&str, Self)> {
        let (name, _) = self.text.split_once('=')?;
        let is_name =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then(|| (name, self.after(name.len() + 1)))
    }

    /// Returns the absolute path that this names, if its start is known.
    ///
    /// An unknown piece stays as written, so `docs/$name` is still a path under `docs`.
    pub fn path(&self, folder: Option<&Path>) -> Option<PathBuf> {
        let text = self.text.as_str();
        if matches!(text, "" | "-") || self.known == Some(0) || text.len() > limits::PATH_BYTES {
            return None;
        }
        // The shell that comes with git on Windows spells `C:\` as `/c/`.
        if cfg!(windows)
            && let [b'/', drive, b'/', ..] = text.as_bytes()
        {
            return Some(format!("{}:{}", char::from(drive.to_ascii_uppercase()), &text[2..]).into());
        }
        match folder {
            Some(folder) => Some(folder.join(text)),
            None => Path::new(text).is_absolute().then(|| text.into()),
        }
    }
}
