//! `jarvis wave`.

mod listing;
mod steps;
mod view;

use std::sync::mpsc;

pub use listing::{WaveNew, WaveNext, WaveRevise};
pub use steps::{WaveApprove, WaveCancel, WaveRun};
pub use view::{MemberView, RoleCost, WaveList, WaveShow, WaveView, Waves};

use crate::waves::{Foreman, Say};
use crate::{App, AppError, Dialogue};

/// Acts on a wave, and returns its view. What its workers say is passed on.
fn with_foreman(
    app: &App,
    dialogue: &dyn Dialogue,
    id: &str,
    act: impl FnOnce(&mut Foreman) -> Result<(), AppError> + Send,
) -> Result<WaveView, AppError> {
    let (tell, lines) = mpsc::channel::<String>();
    std::thread::scope(|threads| {
        let work = threads.spawn(move || {
            let say: Say = &|line| drop(tell.send(line.into()));
            let mut foreman = Foreman::take(app, id, say)?;
            foreman.is_patient = true;
            act(&mut foreman)?;
            Ok::<_, AppError>(std::mem::take(&mut foreman.warnings))
        });
        lines.iter().for_each(|line| dialogue.progress(&line));
        let warnings = work.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(WaveView { warnings, ..WaveView::of(app, &app.wave(id)?)? })
    })
}
