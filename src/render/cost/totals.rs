//! Totals by group, for a terminal and as CSV.

use jarvis_app::commands::Grouping;
use jarvis_app::commands::cost_report::{Report, Row};

use super::numbers::{self, dollars, grouped, short, tail};
use crate::page::Page;

fn rows(report: &Report, grouping: Grouping) -> (&'static str, &[Row]) {
    let groups = &report.groups;
    match grouping {
        Grouping::Day => ("day", &groups.by_day),
        Grouping::Month => ("month", &groups.by_month),
        Grouping::Project => ("project", &groups.by_project),
        Grouping::Session => ("session", &groups.by_session),
        Grouping::Model => ("model", &groups.by_model),
        Grouping::Role => ("role", &groups.by_role),
        Grouping::Agent => ("agent", &groups.by_agent),
    }
}

pub fn table(page: &mut Page, report: &Report, grouping: Grouping) {
    let (title, rows) = rows(report, grouping);
    let title = title.to_uppercase();
    let mut heading = vec![&title, "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"];
    heading.extend((grouping == Grouping::Session).then_some("PROJECT"));
    let cells = |row: &Row| {
        let tokens = [row.tokens.input, row.tokens.output, row.tokens.cache_read, row.tokens.cache_writes()];
        let at_least = if row.unpriced_calls > 0 { ">" } else { "" };
        let cost = row.usd.map_or("unpriced".into(), |usd| format!("{at_least}{}", dollars(usd)));
        let start = [tail(&row.name, 60), grouped(row.calls)].into_iter().chain(tokens.map(short));
        start.chain([cost]).chain(row.project.as_deref().map(|project| tail(project, 30))).collect()
    };
    numbers::table(page, &heading, 1..7, rows.iter().map(cells));
}

pub fn csv(page: &mut Page, report: &Report, grouping: Grouping) {
    let (title, rows) = rows(report, grouping);
    let columns =
        [title, "calls", "input", "output", "cache_read", "cache_write_5m", "cache_write_1h", "usd"];
    let extra = ["agent", "project"].into_iter().filter(|_| grouping == Grouping::Session);
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = writer.write_record(columns.into_iter().chain(["unpriced_calls"]).chain(extra));
    for Row { name, calls, tokens, usd, unpriced_calls, project, agent } in rows {
        let counts = [
            *calls,
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write_5m,
            tokens.cache_write_1h,
        ];
        let amounts = [usd.map(|usd| format!("{usd:.6}")).unwrap_or_default(), unpriced_calls.to_string()];
        let extra = agent.map(|agent| agent.name().into()).into_iter().chain(project.as_deref().map(as_text));
        let numbers = counts.map(|count| count.to_string()).into_iter().chain(amounts);
        let _ = writer.write_record([as_text(name)].into_iter().chain(numbers).chain(extra));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default())
        .lines()
        .for_each(|line| page.line(line));
}

/// Keeps a spreadsheet from taking a cell for a formula, also where it splits cells at semicolons.
fn as_text(cell: &str) -> String {
    let guarded = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    cell.replace(['\n', '\r', '\t'], " ").split(';').map(guarded).collect::<Vec<_>>().join(";")
}
