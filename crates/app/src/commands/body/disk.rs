//! `jarvis disk`: the user's own files, in granted folders.

use std::path::{Path, PathBuf};

use jarvis_assistant::{Item, ItemKind};
use jarvis_body::files::{self, Existing, Found, Moved, Text, Trash, Trashed, Written};
use jarvis_gate::Permit;
use jarvis_model::text::{counted, many};
use jarvis_model::{Manifest, Rewrite, Risk, ToolCall};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Observed, line_of, of_body};
use crate::acting::Use;
use crate::assisting::Offered;
use crate::outlook::Outlook;
use crate::{App, AppError, Command, Dialogue, Reach, Sighting};

const MAX_FOUND: usize = 30;

/// Find files by name below a folder, the newest first.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DiskFind {
    /// Words of the name, or a pattern such as *.pdf
    pub name: String,
    /// Where to look [default: the working folder]
    pub folder: Option<PathBuf>,
}

/// Read a text file.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DiskRead {
    /// The file
    pub path: PathBuf,
}

/// Write a text file.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DiskWrite {
    /// The file
    pub path: PathBuf,
    /// All that it is to hold
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Replace a file that exists. Its old text goes to the trash
    #[arg(long)]
    #[serde(default)]
    pub replace: bool,
}

/// Move or rename a file or a folder. Nothing is overwritten.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DiskMove {
    /// What to move
    pub from: PathBuf,
    /// Its new path, or a folder to put it in
    pub to: PathBuf,
}

/// Delete a file or a folder, into the trash.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DiskTrash {
    /// What to delete
    pub path: PathBuf,
}

pub(super) fn item(app: &App, path: &Path) -> Item {
    Item::new(ItemKind::File, app.short(path), app.short(path))
}

pub(super) fn reading(path: &Path) -> ToolCall {
    ToolCall::Read { paths: vec![path.to_string_lossy().into()] }
}

/// Returns the shell's way to do the same, which is judged and never run.
fn in_shell(words: &str, paths: &[&Path]) -> ToolCall {
    let quoted =
        paths.iter().map(|path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned());
    ToolCall::Shell {
        command: quoted.fold(words.into(), |line: String, path| format!("{line} {path}")),
        folder: None,
    }
}

fn trash(app: &App) -> Trash {
    Trash::of_user(&app.world.home, &app.world.variables, TimeZone::system().to_datetime(app.now()))
}

impl Command for DiskFind {
    const MANIFEST: Manifest = of_body("disk find", Risk::Shows);
    type View = Observed<Found>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let folder = self.folder.insert(app.target_of(self.folder.as_deref().unwrap_or(".".as_ref())));
        let line = line_of(Self::MANIFEST, [self.name.as_str(), &app.short(folder)]);
        app.reach_of_files(line, &[folder], Use::Search, &reading(folder)).map(Some)
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let (scopes, folder) = (app.load_scopes(), self.folder.unwrap_or_default());
        let outlook = Outlook::new(app, &scopes, &scopes.locate(&app.world.folder));
        let may_show = |path: &Path| !path.starts_with(app.base.root()) && !outlook.is_withheld(path);
        let found = files::find(&folder, &self.name, MAX_FOUND, Some(&may_show), &|| app.must_halt())?;
        let rest = if found.is_complete { "" } else { ", of which not all could be searched" };
        let observed = format!("{} found in {}{rest}", counted(found.matches, "name"), app.short(&folder));
        let sighting =
            Sighting::of(observed).listing(found.entries.iter().map(|entry| item(app, &entry.path)));
        Sighting { is_untrusted: found.matches > 0, ..sighting }.with(found)
    }
}

impl Command for DiskRead {
    const MANIFEST: Manifest = of_body("disk read", Risk::Shows);
    type View = Observed<Text>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        self.path = app.target_of(&self.path);
        let line = line_of(Self::MANIFEST, [app.short(&self.path).as_str()]);
        app.reach_of_files(line, &[&self.path], Use::Read, &reading(&self.path)).map(Some)
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let text = files::read(&self.path, files::MAX_READ_BYTES)?;
        let cut = if text.is_cut { ", of which only the start was read" } else { "" };
        let observed = format!("{} holds {}{cut}", app.short(&self.path), many(text.bytes, "byte"));
        Sighting::of(observed).reading(&text.text).listing([item(app, &self.path)]).untrusted().with(text)
    }
}

impl Command for DiskWrite {
    const MANIFEST: Manifest = of_body("disk write", Risk::Acts);
    type View = Observed<Written>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        self.path = app.target_of(&self.path);
        let line = line_of(
            Self::MANIFEST,
            [app.short(&self.path).as_str()].into_iter().chain(self.replace.then_some("--replace")),
        );
        let call = ToolCall::Write {
            path: self.path.to_string_lossy().into(),
            rewrite: Rewrite::Whole(self.text.clone()),
        };
        Ok(Some(Reach {
            detail: self.text.clone(),
            ..app.reach_of_files(line, &[&self.path], Use::Change, &call)?
        }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let trash = trash(app);
        let existing = if self.replace { Existing::ReplaceInto(&trash) } else { Existing::Refuse };
        let written = files::write(&permit, &self.path, self.text.as_bytes(), existing, &|| app.must_halt())?;
        let old = if written.replaced.is_some() { ", and its old text is in the trash" } else { "" };
        let observed =
            format!("{} now holds {}{old}", app.short(&self.path), many(written.content.bytes, "byte"));
        Sighting::of(observed).listing([item(app, &self.path)]).with(written)
    }
}

impl Command for DiskMove {
    const MANIFEST: Manifest = of_body("disk move", Risk::Acts);
    type View = Observed<Moved>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let names_folder =
            app.target_of(&self.to).is_dir() || self.to.to_string_lossy().ends_with(std::path::is_separator);
        self.from = app.entry_of(&self.from);
        self.to = match self.from.file_name().filter(|_| names_folder) {
            Some(name) => app.target_of(&self.to).join(name),
            None => app.entry_of(&self.to),
        };
        let (paths, shown) = ([self.from.as_path(), &self.to], [app.short(&self.from), app.short(&self.to)]);
        let line = line_of(Self::MANIFEST, shown.iter().map(String::as_str));
        app.reach_of_files(line, &paths, Use::Change, &in_shell("mv", &paths)).map(Some)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let moved = files::move_to(&permit, &self.from, &self.to, &|| app.must_halt())?;
        let observed = format!("{} is now {}", app.short(&self.from), app.short(&moved.to.path));
        Sighting::of(observed).listing([item(app, &moved.to.path)]).with(moved)
    }
}

impl Command for DiskTrash {
    const MANIFEST: Manifest = of_body("disk trash", Risk::Acts);
    type View = Observed<Trashed>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        self.path = app.entry_of(&self.path);
        let line = line_of(Self::MANIFEST, [app.short(&self.path).as_str()]);
        let call = in_shell(if self.path.is_dir() { "rm -r" } else { "rm" }, &[&self.path]);
        app.reach_of_files(line, &[&self.path], Use::Change, &call).map(Some)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let trashed = files::trash(&permit, &self.path, &trash(app), &|| app.must_halt())?;
        Sighting::of(format!("{} is in the trash", app.short(&self.path))).with(trashed)
    }
}

impl Offered for DiskFind {
    const CUES: &'static str = "file folder document where look search list latest newest pdf download tidy";
}

impl Offered for DiskRead {
    const CUES: &'static str = "file document say contain summarize summarise txt md";
}

impl Offered for DiskWrite {
    const CUES: &'static str = "file document create save make put txt md edit change typo readme";
}

impl Offered for DiskMove {
    const CUES: &'static str = "file folder rename put archive tidy";
}

impl Offered for DiskTrash {
    const CUES: &'static str = "file folder delete remove rid erase bin tidy";
}
