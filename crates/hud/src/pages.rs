//! Every page, by its address.

mod ask;
mod capabilities;
mod cost;
mod knowledge;
mod ledger;
mod now;
mod work;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::Hud;
use crate::frame::{Page, show};

pub const TASK_PATH: &str = "/work/task";

pub fn routes() -> Router<Arc<Hud>> {
    macro_rules! routes {
        ($($page:ty),*) => { Router::new()$(.route(<$page>::PATH, get(show::<$page>)))* };
    }
    routes![
        now::Now,
        ask::AskPage,
        knowledge::ScopePage,
        knowledge::FilePage,
        knowledge::ContextPage,
        knowledge::SearchPage,
        knowledge::InboxPage,
        knowledge::HistoryPage,
        cost::CostPage,
        cost::SessionPage,
        work::WorkPage,
        work::TaskPage,
        work::WavePage,
        work::ExperimentPage,
        work::TicketPage,
        ledger::Ledger,
        capabilities::CapabilitiesPage
    ]
}
