//! `jarvis app`.

use jarvis_body::apps::{self, Launch, LaunchState, Launched, Openable};
use jarvis_gate::{BEYOND_GRANTS, Permit};
use jarvis_model::{Manifest, Risk, ToolCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Observed, disk, grant, line_of, of_body};
use crate::acting::{Need, Use};
use crate::assisting::Offered;
use crate::{App, AppError, Command, Dialogue, Reach, Sighting};

/// Start an application. It outlives Jarvis.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct AppLaunch {
    /// Its name, as the system's menu shows it
    pub name: String,
    /// Its arguments. With any, each start needs your yes
    #[arg(last = true)]
    #[serde(default)]
    pub arguments: Vec<String>,
    #[arg(skip)]
    #[serde(skip)]
    judged: Option<Launch>,
}

/// Open a file or a link for the user, in their own application or browser.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct AppOpen {
    /// A path, or a link that starts with https://, http:// or mailto:
    pub target: String,
    #[arg(skip)]
    #[serde(skip)]
    judged: Option<Launch>,
}

fn start(
    app: &App,
    permit: &Permit,
    judged: Option<Launch>,
    what: &str,
) -> Result<Observed<Launched>, AppError> {
    let launch = judged.ok_or(AppError::Declined)?;
    let launched = apps::launch(permit, &launch, &app.world.home, &app.world.variables, &|| app.must_halt())?;
    let state = match launched.state {
        LaunchState::Running => format!("runs as process {}", launched.pid),
        LaunchState::Finished => "exited with success".into(),
    };
    Sighting::of(format!("{} was started{what}, and {state}", launch.name)).with(launched)
}

impl Command for AppLaunch {
    const MANIFEST: Manifest = of_body("app launch", Risk::Acts);
    type View = Observed<Launched>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let launch = self.judged.insert(apps::resolve(
            &self.name,
            &self.arguments,
            &app.world.home,
            &app.world.variables,
        )?);
        let program = launch.program.to_string_lossy();
        let words = [&*program].into_iter().chain(launch.arguments.iter().map(String::as_str));
        let detail = shlex::try_join(words).unwrap_or_default();
        let given =
            self.arguments.first().map(|_| "--").into_iter().chain(self.arguments.iter().map(String::as_str));
        Ok(Some(Reach {
            line: line_of(Self::MANIFEST, [self.name.as_str()].into_iter().chain(given)),
            effects: app.effects(&ToolCall::Shell { command: detail.clone(), folder: None }, &app.world.home),
            detail,
            need: match self.arguments.as_slice() {
                [] => grant("launch", &launch.name, "start"),
                _ => Need::Approval {
                    rule: BEYOND_GRANTS,
                    reason: "arguments can make a program do anything".into(),
                },
            },
            place: None,
        }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        start(app, &permit, self.judged, "")
    }
}

impl Command for AppOpen {
    const MANIFEST: Manifest = of_body("app open", Risk::Acts);
    type View = Observed<Launched>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        // A drive's letter is no scheme.
        let link = url::Url::parse(self.target.trim()).ok().filter(|url| url.scheme().len() > 1);
        let Some(link) = link else {
            let path = app.target_of(self.target.as_ref());
            self.target = app.short(&path);
            let reach = app.reach_of_files(
                line_of(Self::MANIFEST, [&*self.target]),
                &[&path],
                Use::Open,
                &disk::reading(&path),
            )?;
            self.judged = Some(apps::resolve_opening(Openable::File(&path), &app.world.variables)?);
            return Ok(Some(reach));
        };
        self.judged = Some(apps::resolve_opening(Openable::Url(link.as_str()), &app.world.variables)?);
        self.target = link.to_string();
        let need = grant("open-links", link.host_str().unwrap_or(link.scheme()), "open links to");
        Ok(Some(Reach { line: line_of(Self::MANIFEST, [&*self.target]), need, ..Reach::default() }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        start(app, &permit, self.judged, &format!(" on {}", self.target))
    }
}

impl Offered for AppLaunch {
    const CUES: &'static str = "open start run application program editor";
}

impl Offered for AppOpen {
    const CUES: &'static str = "link url pr issue document view";
}
