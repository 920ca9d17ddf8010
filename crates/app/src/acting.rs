//! The way through the gate for a command of the body, and for whatever a model proposes.

mod browsing;
mod folders;
mod printing;

pub(crate) use browsing::Order;
pub use browsing::Visit;
pub use browsing::{BROWSER_ARGUMENT, keep_browser};
pub(crate) use folders::Use;
use jarvis_assistant::Item;
use jarvis_gate::{AFTER_UNTRUSTED, BEYOND_GRANTS, Permit, Refusal, RefusalKind};
use jarvis_knowledge::Library;
use jarvis_model::{ActOutcome, Action, Actor, Deed, Effects, Objection, redact};
use std::path::PathBuf;

use crate::rulebook::Standpoint;
use crate::table::lock_for;
use crate::{App, AppError, Client, Command, Dialogue};

/// What a command reaches outside Jarvis.
#[derive(Debug, Default)]
pub struct Reach {
    /// The command as it is typed, for the ledger.
    pub(crate) line: String,
    /// What else a person must see to approve it.
    pub(crate) detail: String,
    pub(crate) effects: Effects,
    pub(crate) need: Need,
    /// The folder whose policy judges it, if that is not the working one.
    pub(crate) place: Option<PathBuf>,
}

/// What the user must have given before an act.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Need {
    #[default]
    Nothing,
    /// A grant of this rule over a folder, a host, an application or the like. Without `over`, it is the project.
    Grant { rule: &'static str, over: Option<String>, reason: String },
    /// An approval of this very act.
    Approval { rule: &'static str, reason: String },
}

/// What a command observed once it had run.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// The effect, in one sentence of Jarvis's own.
    pub observed: String,
    pub has_failed: bool,
    /// What was read.
    pub text: String,
    /// Whether that, or an item's label, was written by someone other than the user.
    pub is_untrusted: bool,
    pub items: Vec<Item>,
}

/// How far an act can be taken for the user's own wish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Footing {
    Asked,
    /// The user only asked a question.
    Unasked,
    /// The model had read someone else's text.
    Tainted,
    /// It is a step of an approved plan, which stands in for a grant.
    Planned,
}

/// One try at one command.
pub(crate) struct Errand {
    footing: Footing,
    /// The key of the ledger's entry for what came of it.
    pub key: String,
}

impl Errand {
    pub fn new(footing: Footing) -> Self {
        Self { footing, key: format!("act{:032x}", fastrand::u128(..)) }
    }

    /// Takes a command through the gate, runs it, and records what was observed. `person` is whom the gate may ask.
    #[expect(clippy::disallowed_methods, reason = "this has the gate's permit")]
    pub fn perform<C: Command>(
        &self,
        command: C,
        reach: &Reach,
        app: &App,
        [person, dialogue]: [&dyn Dialogue; 2],
        sight: impl FnOnce(&C::View) -> Sighting,
    ) -> Result<(C::View, Sighting), AppError> {
        app.base.require_usable_folder()?;
        let scopes = app.load_scopes();
        let (library, origin) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let here = scopes.locate(reach.place.as_deref().unwrap_or(&app.world.folder));
        let mut gathered = Standpoint::at(&library, &here, &reach.effects).gather(app, &library);
        let (question, over) = self.question(&reach.need, command.only_shows());
        let realm = realm(over.unwrap_or(&gathered.realm));
        let action = Action {
            actor: app.actor,
            deed: Deed::Act {
                manifest: C::MANIFEST,
                line: &reach.line,
                detail: &reach.detail,
                effects: &reach.effects,
            },
            folder: &origin.path,
            project: origin.project(),
            realm: &realm,
        };
        gathered.rulebook.question = question;
        let permit = admit(app, person, reach, || app.gate().decide(&gathered.rulebook, &action))?;
        let _lock = lock_for(&command, app)?;
        let result = command.run(app, dialogue, permit).map(|view| (sight(&view), view));
        let (outcome, observed) = match &result {
            Err(AppError::Waits { .. }) => return result.map(|(sighting, view)| (view, sighting)),
            Err(AppError::Halted) => (ActOutcome::Stopped, "it was stopped before its end".into()),
            Err(error) => (ActOutcome::Failed, error.with_hint()),
            Ok((sighting, _)) if !sighting.has_failed => (ActOutcome::Done, sighting.observed.clone()),
            Ok((sighting, _)) if app.must_halt() => (ActOutcome::Stopped, sighting.observed.clone()),
            Ok((sighting, _)) => (ActOutcome::Failed, sighting.observed.clone()),
        };
        app.gate().note_act(&action, &self.key, outcome, &observed);
        result.map(|(sighting, view)| (view, sighting))
    }

    /// An approval of the very act is asked for alone, since it is stricter than any grant.
    fn question<'n>(&self, need: &'n Need, only_shows: bool) -> (Option<Objection>, Option<&'n str>) {
        let ask = |rule: &str, reason: &str| {
            Some(Objection { rule: rule.into(), reason: reason.into(), safe_path: "ask the user".into() })
        };
        let tainted = "the model proposed it after reading text that is not yours";
        match (need, self.footing) {
            (Need::Approval { rule, reason }, Footing::Tainted) => {
                (ask(rule, &format!("{reason}, and {tainted}")), None)
            }
            (Need::Approval { rule, reason }, _) => (ask(rule, reason), None),
            (_, Footing::Tainted) if !only_shows => (ask(AFTER_UNTRUSTED, tainted), None),
            (_, Footing::Unasked) if !only_shows => {
                (ask(BEYOND_GRANTS, "you asked a question, and the model proposed a change"), None)
            }
            (Need::Nothing, _) => (None, None),
            (Need::Grant { over, .. }, Footing::Planned) => (None, over.as_deref()),
            (Need::Grant { rule, over, reason }, _) => (ask(rule, reason), over.as_deref()),
        }
    }
}

/// The prefix keeps what is granted to the assistant from holding for a coding agent, and the other way round.
fn realm(over: &str) -> String {
    format!("assistant: {over}")
}

/// Fails if the mask over what looks like a secret would hide more than one plain word from whoever approves it.
pub(crate) fn require_showable(text: &str) -> Result<(), AppError> {
    let active = |text: &str| {
        text.chars().filter(|letter| letter.is_whitespace() || "$`;|&()<>\\".contains(*letter)).count()
    };
    (active(text) == active(&redact(text))).then_some(()).ok_or_else(|| AppError::Refused {
        message:
            "part of it looks like a secret and would be masked, so you could not see all that you approve"
                .into(),
        hint: "do this one yourself".into(),
    })
}

/// Returns the gate's permit. A person who sits there is asked on the spot.
fn admit(
    app: &App,
    person: &dyn Dialogue,
    reach: &Reach,
    decide: impl Fn() -> Result<Permit, Box<Refusal>>,
) -> Result<Permit, AppError> {
    loop {
        if app.is_cancelled() {
            return Err(AppError::Halted);
        }
        match decide().map_err(|refusal| *refusal) {
            Ok(permit) => return Ok(permit),
            Err(Refusal { kind: RefusalKind::Ask(Some(id)), .. }) => {
                if let Err(error) =
                    [&reach.line, &reach.detail].into_iter().try_for_each(|text| require_showable(text))
                {
                    return Err(app.gate().withdraw(id).map_or_else(Into::into, |()| error));
                }
                app.put_before(person, id)?;
            }
            Err(Refusal { objection, .. }) => {
                let message = format!("{} ({})", objection.reason, objection.rule);
                return Err(AppError::Refused { message, hint: objection.safe_path });
            }
        }
    }
}

impl App<'_> {
    /// Returns this as the assistant, which sees no more than any other model does.
    pub(crate) fn as_assistant(&self) -> App<'_> {
        let mut app = self.within(self.world);
        app.client = Some(Client { name: "the assistant".into(), session: "assistant".into() });
        app.actor = Actor::Assistant;
        app
    }
}

impl Sighting {
    pub(crate) fn of(observed: impl Into<String>) -> Self {
        Self { observed: observed.into(), ..Self::default() }
    }

    #[must_use]
    pub(crate) fn reading(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    #[must_use]
    pub(crate) fn listing(self, items: impl IntoIterator<Item = Item>) -> Self {
        Self { items: items.into_iter().collect(), ..self }
    }

    #[must_use]
    pub(crate) fn untrusted(self) -> Self {
        Self { is_untrusted: true, ..self }
    }
}
