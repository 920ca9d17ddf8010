//! `jarvis approve` and `jarvis reject`.

use jarvis_gate::{Answered, Extent, Permit, Reply, UNCLEAR};
use jarvis_model::{Approval, ApprovalId, Audience, Grant, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Let a waiting call pass once, or list what waits and what is granted.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[command(group = clap::ArgGroup::new("extent").requires("id"))]
pub struct Approve {
    /// The request, such as A12 [default: only list]
    pub id: Option<String>,
    /// Also let through whatever its rule asks about, in its project, for the rest of its session
    #[arg(long, group = "extent")]
    pub session: bool,
    /// The same for every session, for a time such as 30m, 2h or 7d
    #[arg(long = "for", value_name = "TIME", group = "extent")]
    #[serde(rename = "for")]
    pub duration: Option<String>,
    /// The same until it is revoked
    #[arg(long, group = "extent")]
    pub always: bool,
    /// End the grant with this ID, such as G3
    #[arg(long, group = "extent")]
    pub revoke: bool,
}

/// Refuse a waiting call, or end a grant.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Reject {
    /// The request, such as A12, or the grant, such as G3
    pub id: String,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Approvals {
    /// The request that this command answered.
    pub answered: Option<Approval>,
    /// The grants that this command made or ended.
    pub granted: Vec<Grant>,
    pub revoked: Vec<Grant>,
    /// What still waits, oldest first.
    pub pending: Vec<Approval>,
    /// Every grant that stands.
    pub grants: Vec<Grant>,
}

impl View for Approvals {}

const fn answers(name: &'static str) -> Manifest {
    Manifest { audience: Audience::PersonOnly, risk: Risk::Approves, ..shows(name) }
}

impl Command for Approve {
    // An answer given during a stop takes effect only after it.
    const MANIFEST: Manifest = Manifest { while_stopped: true, ..answers("approve") };
    type View = Approvals;

    fn only_shows(&self) -> bool {
        self.id.is_none()
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Approvals, AppError> {
        let Some(id) = self.id.as_deref().map(ticket).transpose()? else {
            return Approvals::default().with_standing(app);
        };
        let extent = match (self.session, self.duration, self.always) {
            (true, ..) => Extent::Session,
            (_, Some(text), _) => Extent::For(crate::time::duration(&text)?),
            (.., true) => Extent::Always,
            _ => Extent::Once,
        };
        match (id, self.revoke) {
            (ApprovalId::Grant(_), true) => revoke(app, permit, id),
            (ApprovalId::Approval(number), false) => answer(app, permit, number, Reply::Yes(extent)),
            (ApprovalId::Grant(_), false) => {
                Err(AppError::misuse(format!("{id} is a grant, not a request"), "add --revoke to end it"))
            }
            (ApprovalId::Approval(_), true) => Err(AppError::misuse(
                format!("{id} is a request, not a grant"),
                format!("run `jarvis reject {id}`"),
            )),
        }
    }
}

impl Command for Reject {
    const MANIFEST: Manifest = Manifest { while_stopped: true, ..answers("reject") };
    type View = Approvals;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Approvals, AppError> {
        match ticket(&self.id)? {
            ApprovalId::Approval(number) => answer(app, permit, number, Reply::No),
            grant @ ApprovalId::Grant(_) => revoke(app, permit, grant),
        }
    }
}

const LISTS: &str = "`jarvis approve` lists what waits and what is granted";

fn ticket(text: &str) -> Result<ApprovalId, AppError> {
    ApprovalId::parse(text.trim()).ok_or_else(|| {
        AppError::misuse(format!("there is no request `{text}`: their IDs look like A12"), LISTS)
    })
}

#[expect(clippy::disallowed_methods, reason = "a person gave this answer")]
fn answer(app: &App, permit: Permit, number: i64, reply: Reply) -> Result<Approvals, AppError> {
    let id = ApprovalId::Approval(number);
    let unknown = || {
        AppError::failed(format!("{id} is not waiting: it has been used, has expired, or never was"), LISTS)
    };
    let request = app
        .store
        .read_registry(app.now(), |registry| registry.approval(number))?
        .ok_or_else(unknown)?
        .request;
    if reply == Reply::Yes(Extent::Session) && request.session.is_none() {
        return Err(AppError::misuse(format!("{id} comes from no session"), "use --for or --always"));
    }
    if matches!(reply, Reply::Yes(extent) if extent != Extent::Once)
        && request.rules.iter().any(|rule| rule == UNCLEAR)
    {
        let message = format!(
            "Jarvis cannot tell what {id} does, and a grant for such calls would let anything through"
        );
        return Err(AppError::misuse(message, format!("approve this one call, with `jarvis approve {id}`")));
    }
    if matches!(reply, Reply::Yes(extent) if extent != Extent::Once) && !jarvis_gate::can_be_granted(&request)
    {
        let message =
            format!("each request like {id} needs an approval of its own: {}", request.reasons.join("; "));
        return Err(AppError::misuse(message, format!("approve this one, with `jarvis approve {id}`")));
    }
    let Answered { approval, grants } = app.gate().answer(permit, number, reply)?.ok_or_else(unknown)?;
    Approvals { answered: Some(approval), granted: grants, ..Approvals::default() }.with_standing(app)
}

fn revoke(app: &App, permit: Permit, id: ApprovalId) -> Result<Approvals, AppError> {
    if Approvals::default().with_standing(app)?.grants.iter().all(|grant| grant.id != id) {
        return Err(AppError::failed(format!("there is no grant {id}"), LISTS));
    }
    let revoked = app.gate().revoke(permit, |grant| grant.id == id)?;
    Approvals { revoked, ..Approvals::default() }.with_standing(app)
}

impl Approvals {
    fn with_standing(self, app: &App) -> Result<Self, AppError> {
        let (pending, grants) =
            app.store.read_registry(app.now(), |registry| Ok((registry.pending()?, registry.grants()?)))?;
        Ok(Self { pending, grants, ..self })
    }
}
