//! The first process of `jarvis serve`: it boots, supervises, and publishes the health.

use std::net::{Ipv4Addr, TcpListener};
use std::thread::{Scope, ScopedJoinHandle};

use jarvis_supervisor::{StageState, Supervisor, TICK};
use jarvis_sys::process::tether::Tether;

use super::desktop::Desktop;
use super::{CORE_ARGUMENT, Condition, HUD_ARGUMENT, ServeHealth, boot};
use crate::voicing::CONVERSATION_ARGUMENT;
use crate::{App, AppError, Dialogue};

const CONVERSATION: &str = "conversation";
const TICKS_BETWEEN_TOUCHES: u64 = 6;
const TICKS_BETWEEN_CHECKS: u64 = 24;

pub struct Launcher {
    /// With 0, the system picks one.
    pub port: u16,
    pub jobs: u8,
    pub opens: bool,
    pub is_kiosk: bool,
}

impl Launcher {
    /// Runs until it is interrupted.
    pub fn run(self, app: &App, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        boot::require_essentials(app)?;
        let _only_one = jarvis_sys::lock::claim(&app.launcher_lock())?.ok_or_else(|| {
            let place = app.serve_health().url.map(|url| format!(", at {url}")).unwrap_or_default();
            AppError::failed(
                format!("Jarvis already serves this base{place}"),
                "`jarvis serve --link` prints a link to it",
            )
        })?;
        app.passes().revoke_all()?;
        let port = match self.port {
            0 => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(),
            port => port,
        };
        let url = format!("http://127.0.0.1:{port}");
        let (pid, started_at) = (Some(std::process::id()), Some(app.now()));
        let known = ServeHealth {
            health: Condition::Starting,
            url: Some(url),
            pid,
            started_at,
            ..ServeHealth::default()
        };
        app.publish(&known)?;

        let mut supervisor = Supervisor::default();
        for (name, argument, number) in
            [("core", CORE_ARGUMENT, self.jobs.into()), ("hud", HUD_ARGUMENT, port)]
        {
            let mut child = Tether::command(&app.world.binary, &app.world.binary);
            // In the base, a child is in no project, and holds on to no folder of the user's.
            child.arg(argument).arg(app.base.root()).arg(number.to_string()).current_dir(app.base.root());
            supervisor.add(name, child);
        }
        if jarvis_knowledge::Settings::load(&app.base).0.voice.listen {
            let mut child = Tether::command(&app.world.binary, &app.world.binary);
            child.arg(CONVERSATION_ARGUMENT).arg(app.base.root()).current_dir(app.base.root());
            supervisor.add(CONVERSATION, child);
        }
        let desktop =
            if self.opens { Desktop::Wanted { is_kiosk: self.is_kiosk } } else { Desktop::Unwanted };
        std::thread::scope(|threads| supervise(app, dialogue, threads, &mut supervisor, desktop, known));
        supervisor.finish();
        let _ = (app.passes().revoke_all(), fs_err::remove_file(app.health_file()));
        Ok(())
    }
}

fn supervise<'t>(
    app: &'t App,
    dialogue: &dyn Dialogue,
    threads: &'t Scope<'t, '_>,
    supervisor: &mut Supervisor,
    mut desktop: Desktop,
    mut known: ServeHealth,
) {
    let (url, mut has_invited, mut is_published) = (known.url.clone().unwrap_or_default(), false, true);
    let (mut checked, mut checking) = (boot::stages(app), None);
    for tick in (1_u64..).take_while(|_| !app.world.is_cancelled()) {
        supervisor.tick(&|line| dialogue.progress(line));
        if !has_invited
            && supervisor.stages().any(|stage| stage.name == "hud" && stage.state == StageState::Ok)
        {
            has_invited = true;
            invite(app, dialogue, &url);
            desktop.open(app, &url);
        }
        // A busy database must not hold up the look at the children.
        if checking.is_none() && tick % TICKS_BETWEEN_CHECKS == 0 {
            checking = std::thread::Builder::new().spawn_scoped(threads, || boot::stages(app)).ok();
        } else if let Some(Ok(fresh)) =
            checking.take_if(|check| check.is_finished()).map(ScopedJoinHandle::join)
        {
            checked = fresh;
        }
        let (essentials, providers) = checked.clone();
        let converses = supervisor.stages().any(|stage| stage.name == CONVERSATION && stage.pid.is_some());
        let of_voice = if converses { app.voice_state().stages } else { Vec::new() };
        let children = supervisor.stages().chain(of_voice);
        let health = known.with_stages(
            essentials.into_iter().chain(children).chain([providers, desktop.stage()]).collect(),
        );
        if health.line() != known.line() {
            dialogue.announce(&format!("Health: {}", health.line()));
        }
        // A full disk must not end the supervision. Readers then see that the file is old.
        if health != known || !is_published {
            is_published = app.publish(&health).is_ok();
        } else if tick % TICKS_BETWEEN_TOUCHES == 0 {
            is_published = app.confirm_health().is_ok();
        }
        known = health;
        std::thread::sleep(TICK);
    }
}

fn invite(app: &App, dialogue: &dyn Dialogue, url: &str) {
    match dialogue.is_private().then(|| app.passes().link(url).ok()).flatten() {
        Some(link) => dialogue.announce(&format!("The HUD is at {url}. This link opens it, once:\n  {link}")),
        None => dialogue.announce(&format!(
            "The HUD is at {url}. In a terminal, `jarvis serve --link` prints a link that opens it."
        )),
    }
}
