//! `jarvis experiment`.

mod new;
mod run;
mod view;

use jarvis_experiments::Experiment;
use jarvis_tasks::RepositoryError;
pub use new::ExperimentNew;
pub use run::ExperimentRun;
pub use view::{CandidateView, ExperimentShow, ExperimentView, Experiments, RunView};

fn require_repository(experiment: &Experiment) -> Result<(), crate::AppError> {
    match experiment.common.is_dir() {
        true => Ok(()),
        false => Err(RepositoryError::Gone(experiment.checkout.clone()).into()),
    }
}
