//! The assistant's body on a real X server and in a real Chromium, and the rigs for its journeys.

mod browser;
pub(super) mod desktop;
mod files;
pub(super) mod site;
mod windows;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use jarvis_body::{BodyError, Halt};

use super::Case;
use super::rig::Rig;

/// A name, whether CI runs it, and the scenario.
type Scenario = (&'static str, bool, fn() -> Result<()>);

const GO: Halt = &|| false;
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn cases(_: &Arc<Rig>) -> Result<Vec<Case>> {
    install()?;
    let case =
        |(name, quick, run): Scenario| Case { name: format!("assistant: {name}"), quick, run: Box::new(run) };
    Ok([files::SCENARIOS, windows::SCENARIOS, browser::SCENARIOS].concat().into_iter().map(case).collect())
}

/// Installs what the rigs need and the machine lacks.
pub(super) fn install() -> Result<()> {
    crate::apt::install_programs(&[
        ("Xvfb", "xvfb"),
        ("openbox", "openbox"),
        ("xterm", "xterm"),
        ("xev", "x11-utils"),
        ("xlogo", "x11-apps"),
        ("xdg-open", "xdg-utils"),
        ("chromium", "chromium"),
    ])
}

fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(seen) = look() {
            return Ok(seen);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    bail!("waited in vain for {what}")
}

fn refused<T: std::fmt::Debug>(outcome: Result<T, BodyError>, words: &str) -> Result<()> {
    let is_refused = outcome.as_ref().is_err_and(|error| error.to_string().contains(words));
    ensure!(is_refused, "expected a refusal with {words:?}, and got {outcome:?}");
    Ok(())
}

/// Returns the red, green and blue of one pixel.
fn pixel(screenshot: &jarvis_body::Screenshot, x: usize, y: usize) -> Result<[u8; 3]> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(&screenshot.png)).read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().unwrap_or_default()];
    let frame = reader.next_frame(&mut bytes)?;
    Ok(bytes[y * frame.line_size + x * frame.color_type.samples()..][..3].try_into()?)
}
