//! `jarvis inbox`.

use std::path::PathBuf;

use jarvis_gate::{Extent, INBOX_ACCEPT, Permit, Refusal, RefusalKind, Reply};
use jarvis_knowledge::{Change, Library};
use jarvis_model::text::counted;
use jarvis_model::{Action, Audience, Cost, Deed, Effects, Manifest, Objection, Risk};
use jarvis_skills::inbox::{Inbox, Item, Visible};
use jarvis_skills::{FOLDER, LeftOut, MAIN_FILE};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SkillAdded;
use crate::rulebook::Standpoint;
use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Keep someone's skill or a chat archive, as data that no agent loads or runs.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InboxAdd {
    /// A folder, a file, or a zip, tar or tar.gz archive
    pub path: PathBuf,
    /// What to call it [default: the skill's or the file's name]
    #[arg(long)]
    pub name: Option<String>,
}

/// List what the inbox holds.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InboxList {}

/// Print all that an item holds, with its scripts and its hidden characters.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InboxShow {
    pub name: String,
    /// Print only this file of it
    #[arg(long, value_name = "PATH")]
    pub file: Option<String>,
}

/// Read a skill from the inbox, and make exactly that content one of yours.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InboxAccept {
    pub name: String,
    /// The scope that takes it [default: the project that you are in]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
    /// Accept it only if this is still its digest
    #[arg(long, value_name = "DIGEST")]
    pub digest: Option<String>,
}

/// Delete an item from the inbox.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InboxRemove {
    pub name: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxItem {
    pub name: String,
    pub kind: InboxKind,
    /// Always true: nothing in it is an instruction.
    pub untrusted: bool,
    pub source: String,
    #[serde(rename = "added_at")]
    pub added: String,
    pub digest: String,
    /// Whether its files have changed since it was added.
    pub altered: bool,
    pub file_count: usize,
    pub bytes: usize,
    /// The links and other entries that were not taken.
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InboxKind {
    Skill,
    Archive,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxFile {
    pub path: String,
    pub bytes: usize,
    pub executable: bool,
    /// Whether it is not UTF-8, so that `text` has escapes such as `\xff`.
    pub binary: bool,
    /// How many characters of its path and text are written out, as `⟨U+200B⟩`.
    pub hidden: usize,
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxAdded {
    #[serde(flatten)]
    pub item: InboxItem,
    /// False if the inbox already held it.
    pub new: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxItems {
    pub items: Vec<InboxItem>,
    /// Why the other items cannot be read.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxShown {
    #[serde(flatten)]
    pub item: InboxItem,
    pub files: Vec<InboxFile>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxRemoved {
    pub name: String,
}

impl View for InboxAdded {}
impl View for InboxItems {}
impl View for InboxShown {}
impl View for InboxRemoved {}

fn visible(text: &str) -> String {
    Visible::of_text(text).text.replace('\n', "⟨U+000A⟩")
}

impl From<&Item> for InboxItem {
    fn from(item: &Item) -> Self {
        let left_out = |entry: &LeftOut| LeftOut { path: visible(&entry.path), what: visible(&entry.what) };
        Self {
            name: item.name.clone(),
            kind: if item.files.main_file().is_some() { InboxKind::Skill } else { InboxKind::Archive },
            untrusted: true,
            source: visible(&item.label.source),
            added: item.label.added.clone(),
            digest: item.files.digest().to_string(),
            altered: item.is_altered(),
            file_count: item.files.files().len(),
            bytes: item.files.files().values().map(|file| file.bytes.len()).sum(),
            left_out: item.label.left_out.iter().map(left_out).collect(),
        }
    }
}

impl InboxFile {
    fn all(item: &Item) -> Vec<Self> {
        let show = |(path, file): (&String, &jarvis_skills::File)| {
            let (path, content) = (Visible::of_text(path), Visible::of_bytes(&file.bytes));
            Self {
                path: path.text,
                bytes: file.bytes.len(),
                executable: file.executable,
                binary: content.is_binary,
                hidden: path.hidden + content.hidden,
                text: content.text,
            }
        };
        let mut files: Vec<_> = item.files.files().iter().map(show).collect();
        // What can be read must not scroll away behind pages of escapes.
        files.sort_by_key(|file| !file.binary);
        files
    }

    pub fn heading(&self) -> String {
        let facts = [
            Some(counted(self.bytes, "byte")),
            self.executable.then(|| "executable".into()),
            self.binary.then(|| "not text".into()),
            (self.hidden > 0).then(|| counted(self.hidden, "hidden character")),
        ];
        format!("{} ({})", self.path, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    /// Returns its text with a bar before each line, so that none can pass for Jarvis's own or for another file's.
    pub fn quoted(&self) -> String {
        self.text.lines().map(|line| format!("| {line}")).collect::<Vec<_>>().join("\n")
    }
}

impl Command for InboxAdd {
    const MANIFEST: Manifest = Manifest { cost: Cost::Slow, ..changes_base("inbox add") };
    type View = InboxAdded;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<InboxAdded, AppError> {
        let (scopes, source) = (app.scopes()?, jarvis_sys::path::fold(&app.world.resolve(&self.path)));
        // What is in the inbox can be searched and shown, so it must not become a way round the guard.
        let (library, here) = (Library::new(&scopes), scopes.locate(&source));
        let policy =
            Standpoint::at(&library, &here, &Effects::default()).gather(app, &library).rulebook.chain.policy;
        let real = jarvis_sys::path::real(&source);
        let holds_base = app.base.root().starts_with(&real) || real.starts_with(app.base.root());
        if holds_base || policy.reaches_private(&source) {
            let message = format!(
                "{} reaches a private path or the base, and agents can search the inbox",
                app.short(&source)
            );
            return Err(AppError::failed(message, "copy what they may see to another folder, and add that"));
        }
        let item = Item::fetch(&source, self.name.as_deref(), app.now().strftime("%Y-%m-%d").to_string())?;
        Ok(InboxAdded { new: Inbox::of(&app.base).add(&item)?, item: (&item).into() })
    }
}

impl Command for InboxList {
    const MANIFEST: Manifest = shows("inbox list");
    type View = InboxItems;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<InboxItems, AppError> {
        app.settings()?;
        let (inbox, mut view) =
            (Inbox::of(&app.base), InboxItems { items: Vec::new(), unreadable: Vec::new() });
        for name in inbox.names() {
            match inbox.item(&name) {
                Ok(item) => view.items.push((&item).into()),
                Err(error) => view.unreadable.push(format!("cannot read `{name}`: {error}")),
            }
        }
        Ok(view)
    }
}

impl Command for InboxShow {
    const MANIFEST: Manifest = shows("inbox show");
    type View = InboxShown;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<InboxShown, AppError> {
        let (scopes, inbox) = (app.scopes()?, Inbox::of(&app.base));
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let policy =
            Standpoint::at(&library, &here, &Effects::default()).gather(app, &library).rulebook.chain.policy;
        let is_agent = app.machine().calling_agent().is_some();
        if is_agent && policy.reaches_private(&inbox.place(&self.name)?) {
            return Err(AppError::failed(
                format!("`{}` is private", self.name),
                "the user can read it in their own terminal",
            ));
        }
        let item = inbox.item(&self.name)?;
        let mut files = InboxFile::all(&item);
        if let Some(path) = &self.file {
            files.retain(|file| file.path == *path);
            if files.is_empty() {
                return Err(AppError::failed(
                    format!("{} holds no file {path:?}", item.name),
                    "leave out --file to see them all",
                ));
            }
        }
        Ok(InboxShown { item: (&item).into(), files })
    }
}

impl Command for InboxAccept {
    const MANIFEST: Manifest =
        Manifest { audience: Audience::PersonOnly, risk: Risk::Approves, ..changes_base("inbox accept") };
    type View = SkillAdded;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<SkillAdded, AppError> {
        let (scopes, inbox) = (app.scopes()?, Inbox::of(&app.base));
        // What is shown, approved and written is this one reading, whatever becomes of the files meanwhile.
        let item = inbox.item(&self.name)?;
        if self.digest.is_some_and(|digest| digest.trim() != InboxItem::from(&item).digest) {
            return Err(AppError::failed(
                format!("`{}` has another digest, and so other content", item.name),
                "read it again",
            ));
        }
        if item.is_altered() {
            let message = format!("the files of `{}` have changed since it was added", item.name);
            return Err(AppError::failed(message, "remove it, and add what you mean to accept"));
        }
        let scope = app.chosen(&scopes.locate(&app.world.folder), &scopes, self.scope.as_deref())?;
        let skill = item.skill(&scope.folder.join(FOLDER)).ok_or_else(|| {
            let hint = "an archive stays in the inbox, where `jarvis search` finds it; to accept a skill in it, unpack the download and add that skill's folder";
            AppError::failed(format!("`{}` has no {MAIN_FILE} at its top, so it is no skill", item.name), hint)
        })?;
        if let Some(problem) = skill.error() {
            return Err(AppError::failed(
                problem.to_string(),
                format!("{}; then add it again", problem.cure),
            ));
        }
        for (path, file) in item.files.files() {
            if let Some(line) = str::from_utf8(&file.bytes).ok().and_then(jarvis_model::secret_line) {
                let message =
                    format!("{path}:{line} looks like a secret, and a skill goes into your base's git");
                return Err(AppError::failed(message, "take it out of the original, and add that again"));
            }
        }
        if skill.folder.symlink_metadata().is_ok() {
            let hint = format!("remove {}, or choose another --scope", app.short(&skill.folder));
            return Err(AppError::failed(
                format!("{} already has the skill {}", scope.id(), skill.name),
                hint,
            ));
        }
        let step =
            format!("Make the files above the skill {} of {}, for agents to follow.", skill.name, scope.id());
        let diffs = InboxFile::all(&item)
            .iter()
            .map(|file| format!("+++ {}\n{}", file.heading(), file.quoted()))
            .collect();
        let line = format!(
            "jarvis inbox accept {} --scope {} (content {})",
            item.name,
            scope.id(),
            item.files.digest()
        );
        let permit = approval(app, dialogue, permit, &line, &Proposal { steps: vec![step], diffs })?;

        let mut change = Change::new(format!("Accept the skill {} into {}", skill.name, scope.id()));
        item.install(&skill.folder, &mut change);
        let saved = app.save(permit, change)?;
        inbox.remove(&item.name)?;
        Ok(SkillAdded {
            file: skill.folder.join(MAIN_FILE),
            name: skill.name,
            scope: scope.id().into(),
            saved,
        })
    }
}

/// Returns the permit for `line`, which uses up an approval of it: one given earlier, or one asked for now.
#[expect(clippy::disallowed_methods, reason = "a person gave this answer")]
fn approval(
    app: &App,
    dialogue: &dyn Dialogue,
    permit: Permit,
    line: &str,
    shown: &Proposal,
) -> Result<Permit, AppError> {
    let rulebook = jarvis_gate::Rulebook::asking(Some(Objection {
        rule: INBOX_ACCEPT.into(),
        reason: "agents would follow a skill from outside".into(),
        safe_path: "read it with `jarvis inbox show`".into(),
    }));
    let deed = Deed::Command { manifest: InboxAccept::MANIFEST, only_shows: false, line };
    let action = Action { actor: app.actor, deed, folder: app.base.root(), project: None, realm: "" };
    match app.gate().decide(&rulebook, &action).map_err(|refusal| *refusal) {
        Err(Refusal { kind: RefusalKind::Ask(Some(id)), .. }) => {
            dialogue.confirm(shown)?;
            app.gate().answer(permit, id.number(), Reply::Yes(Extent::Once))?;
            Ok(app.gate().decide(&rulebook, &action)?)
        }
        outcome => Ok(outcome.map_err(Box::new)?),
    }
}

impl Command for InboxRemove {
    const MANIFEST: Manifest = changes_base("inbox remove");
    type View = InboxRemoved;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<InboxRemoved, AppError> {
        app.settings()?;
        let inbox = Inbox::of(&app.base);
        let step = format!("Delete {}, which is not in git.", app.short(&inbox.place(&self.name)?));
        dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() })?;
        inbox.remove(&self.name)?;
        Ok(InboxRemoved { name: self.name })
    }
}
