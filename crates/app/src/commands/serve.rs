//! `jarvis serve`.

use jarvis_gate::Permit;
use jarvis_model::{Audience, Cancellation, Cost, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::serving::{Condition, Launcher, ServeHealth};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const USUAL_PORT: u16 = 4747;

/// Open the HUD, and keep the worker, the queue's coordinator and scheduled briefings running.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Serve {
    /// The HUD's port on 127.0.0.1, or 0 for any that is free [default: 4747]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Open no browser
    #[arg(long)]
    pub no_open: bool,
    /// Open a browser of its own that fills the screen
    #[arg(long, conflicts_with = "no_open")]
    pub kiosk: bool,
    /// How many tasks to work on at a time [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    pub jobs: Option<u8>,
    /// Only print a new link to the HUD that runs. It works once, and needs a terminal
    #[arg(long, conflicts_with_all = ["port", "no_open", "kiosk", "jobs"])]
    pub link: bool,
    /// Only show the health. The exit code is 0 if that is OK
    #[arg(long, conflicts_with_all = ["link", "port", "no_open", "kiosk", "jobs"])]
    pub status: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Served {
    #[serde(flatten)]
    pub state: ServeHealth,
    pub link: Option<String>,
    #[serde(skip)]
    pub is_status: bool,
}

impl View for Served {
    fn is_finding(&self) -> bool {
        self.is_status && self.state.health != Condition::Ok
    }
}

impl Command for Serve {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::Delegates,
        // The HUD is where a stop is lifted. The worker waits for that.
        while_stopped: true,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows("serve")
    };
    type View = Served;

    fn only_shows(&self) -> bool {
        self.status
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Served, AppError> {
        let mut view = Served { state: app.serve_health(), link: None, is_status: self.status };
        if self.status {
            return Ok(view);
        } else if app.is_called_by_agent() {
            // The hook denies this too, but an agent may be connected without the guard.
            return Err(AppError::failed(
                "only a person may open the HUD",
                "ask the user to run it in their own terminal",
            ));
        } else if !self.link {
            let (port, jobs) = (self.port.unwrap_or(USUAL_PORT), self.jobs.unwrap_or(1));
            Launcher { port, jobs, opens: !self.no_open, is_kiosk: self.kiosk }.run(app, dialogue)?;
            return Ok(Served { state: ServeHealth::default(), ..view });
        }
        let url = view
            .state
            .url
            .as_ref()
            .ok_or_else(|| AppError::failed("Jarvis does not serve this base", "run `jarvis serve`"))?;
        if let Some(hud) = view
            .state
            .stages
            .iter()
            .find(|stage| stage.name == "hud" && stage.pid.is_none() && stage.restarts > 0)
        {
            // Whatever else has taken its port would get the link.
            return Err(AppError::failed(
                format!("the HUD is not running: {}", hud.detail),
                "see `jarvis serve --status`",
            ));
        } else if !dialogue.is_private() {
            return Err(AppError::misuse(
                "a link is printed only to a terminal, since whoever has it can approve",
                "run this without a pipe",
            ));
        }
        view.link = Some(app.passes().link(url)?);
        Ok(view)
    }
}
