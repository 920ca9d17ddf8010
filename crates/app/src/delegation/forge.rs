//! Tasks that come from a forge: taking issues in, hearing what people say there, and sending what there is to tell.

mod branches;
mod hearing;
mod heeding;
mod intake;
mod lessons;
mod links;
mod posting;
mod rounds;
mod sighting;

pub(crate) use intake::take_issue;
pub(crate) use links::Clients;
pub(super) use links::token_variables;
pub(crate) use rounds::{Round, Witness};
