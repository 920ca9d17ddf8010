//! The HUD: pages drawn from the command table, served on loopback. Internal: no stable interface.
//!
//! This crate reads no file of the base and decides nothing. Whatever it shows or does is a command that passed the gate.

mod access;
mod actions;
mod chart;
mod events;
mod frame;
mod pages;
mod reading;
mod ui;
mod voice;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use jarvis_app::{App, AppError, World};
use jarvis_supervisor::{BEAT_TIME, beat, listen};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Pages wait their turn, so that a Stop never waits for them.
const PAGES_AT_ONCE: usize = 4;
const FINISHING_TIME: Duration = Duration::from_secs(5);
const ASSETS: [(&str, &str, &str); 4] = [
    ("/assets/voice.js", "text/javascript; charset=utf-8", include_str!("../assets/voice.js")),
    ("/assets/hud.css", "text/css; charset=utf-8", include_str!("../assets/hud.css")),
    ("/assets/hud.js", "text/javascript; charset=utf-8", include_str!("../assets/hud.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

struct Hud {
    world: World,
    base: PathBuf,
    port: u16,
    slow: reading::SlowReadings,
    turns: Semaphore,
}

impl Hud {
    fn app(&self) -> App<'_> {
        App::new(&self.world, Some(&self.base)).in_hud()
    }
}

/// Serves until the launcher asks it to end.
pub fn serve(world: World, base: PathBuf, port: u16) -> Result<(), AppError> {
    listen(world.cancelled)?;
    ui::set_home(&world.home);
    let hud =
        Arc::new(Hud { world, base, port, slow: Default::default(), turns: Semaphore::new(PAGES_AT_ONCE) });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            AppError::failed(format!("cannot listen on port {port}: {error}"), "choose another with --port")
        })?;
        let server = tokio::spawn(axum::serve(listener, router(&hud)).into_future());
        // The heartbeat shares the one thread that answers, and so stops when that does.
        while !hud.world.cancelled.load(Ordering::Relaxed) && !server.is_finished() {
            beat(Vec::new());
            hud.slow.forget_unused();
            tokio::time::sleep(BEAT_TIME).await;
        }
        Ok(())
    });
    runtime.shutdown_timeout(FINISHING_TIME);
    outcome
}

fn router(hud: &Arc<Hud>) -> Router {
    let guarded = pages::routes()
        .route("/events", get(events::stream))
        .route("/api/v1/voice/press", post(voice::press))
        .route("/api/v1/voice/hear", post(voice::hear))
        .route("/api/v1/voice/say", post(voice::say))
        .route("/api/v1/commands/listen", post(voice::mute))
        .route("/api/v1/commands/brief", post(actions::mark_as_read))
        .route("/api/v1/commands/{name}", post(actions::run))
        .fallback(frame::not_found)
        .layer(axum::middleware::from_fn_with_state(Arc::clone(hud), access::require_pass));
    let open = ASSETS.into_iter().fold(
        Router::new().route("/open", get(access::open)),
        |router, (path, kind, text)| {
            router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
        },
    );
    guarded
        .merge(open)
        .layer(axum::middleware::from_fn_with_state(Arc::clone(hud), access::screen))
        .with_state(Arc::clone(hud))
}
