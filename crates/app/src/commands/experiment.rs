//! `jarvis experiment`.

mod new;
mod run;
mod view;

pub use new::ExperimentNew;
pub use run::ExperimentRun;
pub use view::{CandidateView, ExperimentShow, ExperimentView, Experiments, RunView};
