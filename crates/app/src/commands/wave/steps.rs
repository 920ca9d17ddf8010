//! The commands that move a wave: `approve`, `run` and `cancel`.

use jarvis_gate::Permit;
use jarvis_model::{ApprovalState, Audience, Manifest, Risk};
use jarvis_tasks::wave::{Wave, WaveStage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{WaveView, with_foreman};
use crate::commands::task::delegates;
use crate::table::shows;
use crate::waves::{Foreman, proposal};
use crate::{App, AppError, Command, Dialogue};

/// The fewest digits that name a list.
const LEAST_DIGEST: usize = 6;

/// Approve a wave: its tasks' plans and checks, the parallelism and the budget.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveApprove {
    /// The wave, such as W2
    pub id: String,
    /// Approve only the list whose digest starts like this
    #[arg(long, value_name = "DIGEST")]
    pub digest: Option<String>,
}

/// Run an approved wave, or carry it on. The exit code is 0 only if all its tasks are completed.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveRun {
    /// The wave, such as W2
    pub id: String,
}

/// End a wave and its open tasks for good. Their work stays.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WaveCancel {
    /// The wave, such as W2
    pub id: String,
}

impl Command for WaveApprove {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::Approves,
        while_stopped: true,
        ..shows("wave approve")
    };
    type View = WaveView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<WaveView, AppError> {
        let mut wave = app.wave(&self.id)?;
        let mut is_as_shown = true;
        if matches!(wave.stage, WaveStage::Proposed | WaveStage::Running) && app.wave_change(&wave)?.is_some()
        {
            let mut foreman = Foreman::take(app, &self.id, &|_| {})?;
            is_as_shown = foreman.upholds()?;
            wave = foreman.wave;
        }
        if wave.stage != WaveStage::Proposed {
            return Err(refusal(&wave, "has no list that waits for an approval"));
        }
        let asks = self.digest.is_none() && dialogue.is_attended();
        let (wave, digest) = (&wave, self.digest.map(|digest| digest.trim().to_lowercase()));
        if !is_as_shown && !asks {
            return Err(refusal(
                wave,
                &format!("is not as it was proposed: {}", wave.voided.as_deref().unwrap_or_default()),
            ));
        } else if digest
            .is_some_and(|digest| digest.len() < LEAST_DIGEST || !wave.digest().as_str().starts_with(&digest))
        {
            return Err(refusal(
                wave,
                &format!("has the digest {}, and so another list", wave.digest().short()),
            ));
        } else if asks {
            dialogue.tell(&format!("{}: {}\n\n{}\n", wave.name(), wave.title(), proposal(wave)));
            if !matches!(dialogue.ask("Approve this wave?", "no")?.to_lowercase().as_str(), "y" | "yes") {
                return Err(AppError::Declined);
            }
        }
        app.approve_wave(wave, permit)?;
        WaveView::of(app, &app.wave(&self.id)?)
    }
}

impl Command for WaveRun {
    const MANIFEST: Manifest = Manifest { risk: Risk::RunsCommands, ..delegates("wave run") };
    type View = WaveView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        let mut was_leading = false;
        let view = with_foreman(app, dialogue, &self.id, |foreman| {
            let is_approved = matches!(
                app.wave_answer(&foreman.wave)?,
                Some(ApprovalState::Approved | ApprovalState::Used)
            );
            match foreman.wave.stage {
                WaveStage::Cancelled => return Err(refusal(&foreman.wave, "was cancelled")),
                WaveStage::Proposed if !is_approved => {
                    let name = foreman.wave.name();
                    return Err(AppError::failed(
                        format!("{name} has not been approved"),
                        format!("`jarvis wave approve {name}` does that"),
                    ));
                }
                WaveStage::Leading => was_leading = true,
                WaveStage::Proposed | WaveStage::Running | WaveStage::Ended => foreman.reopen()?,
            }
            if !app.is_called_by_agent() {
                foreman.lift_failures()?;
            }
            foreman.advance()
        })?;
        let next = view.followed_by.as_deref().map(|id| app.wave(id)).transpose()?;
        let Some(next) =
            next.filter(|next| next.stage == WaveStage::Leading && !app.is_wave_in_hand(next.id))
        else {
            return Ok(if was_leading { view.of_listing() } else { view.of_run() });
        };
        let led = with_foreman(app, dialogue, &next.name(), |foreman| foreman.advance());
        let failure =
            led.err().map(|error| format!("{} has no list yet: {}", next.name(), error.with_hint()));
        let warnings = view.warnings.into_iter().chain(failure).collect();
        Ok(WaveView { warnings, ..WaveView::of(app, &app.wave(&self.id)?)? }.of_run())
    }
}

impl Command for WaveCancel {
    const MANIFEST: Manifest = Manifest { risk: Risk::Stops, while_stopped: true, ..shows("wave cancel") };
    type View = WaveView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<WaveView, AppError> {
        WaveView::of(app, &Foreman::cancel(app, app.wave(&self.id)?.id, &|_| {})?)
    }
}

fn refusal(wave: &Wave, why: &str) -> AppError {
    AppError::failed(format!("{} {why}", wave.name()), format!("see `jarvis wave show {}`", wave.name()))
}
