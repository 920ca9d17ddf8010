//! Cost: totals by day, project and model, and one session's context.

use askama::Template;
use jarvis_app::commands::cost_report::{Report, Row, Saving};
use jarvis_app::commands::*;
use serde::Serialize;

use crate::frame::{Page, Visit};
use crate::reading::Reading;
use crate::{chart, ui};

const PERIODS: [(&str, &str); 4] =
    [("7d", "7 days"), ("30d", "30 days"), ("90d", "90 days"), ("all", "All time")];
const MAX_DAYS: i32 = 120;

#[derive(Template, Serialize)]
#[template(path = "cost.html")]
pub struct CostPage {
    since: String,
    cost: Reading<CostView>,
}

#[derive(Template, Serialize)]
#[template(path = "session.html")]
pub struct SessionPage {
    session: String,
    cost: Reading<CostView>,
}

impl Page for CostPage {
    const PATH: &'static str = "/cost";

    fn read(visit: &Visit) -> Self {
        let since = visit.query.get("since").unwrap_or("30d".into());
        let cost = visit.read_slowly(
            CostReport { since: Some(since.clone()).filter(|since| since != "all"), ..CostReport::default() },
            30,
        );
        Self { since, cost }
    }

    fn title(&self) -> String {
        "Cost".into()
    }
}

impl CostPage {
    fn periods(report: &Report) -> (&'static str, &[Row]) {
        let hours = report
            .first_call
            .zip(report.last_call)
            .map_or(0, |(first, last)| last.duration_since(first).as_hours());
        if hours > i64::from(MAX_DAYS) * 24 {
            ("By month", &report.groups.by_month)
        } else {
            ("By day", &report.groups.by_day)
        }
    }

    fn groups(report: &Report) -> [(&'static str, &[Row]); 3] {
        [
            ("By project", &report.groups.by_project),
            ("By model", &report.groups.by_model),
            ("By agent", &report.groups.by_agent),
        ]
    }

    fn advice(saving: &Saving, report: &Report) -> String {
        saving.advice(report, ui::path)
    }
}

impl Page for SessionPage {
    const PATH: &'static str = "/cost/session";
    const NEEDS: Option<&'static str> = Some("id");

    fn read(visit: &Visit) -> Self {
        let session = visit.query.text("id").to_owned();
        Self {
            cost: visit
                .read_slowly(CostReport { session: Some(session.clone()), ..CostReport::default() }, 15),
            session,
        }
    }

    fn title(&self) -> String {
        format!("Session {}", ui::clip(&self.session, 40))
    }

    fn is_found(&self) -> bool {
        self.cost.error.is_none()
    }
}

fn bar(row: &Row, rows: &[Row]) -> ui::Markup {
    chart::bar(row.usd.unwrap_or(0.0), rows.iter().filter_map(|row| row.usd).fold(0.0, f64::max))
}
