mod chart;
pub(super) mod numbers;
mod profile;
mod totals;

use jarvis_app::commands::cost_report::{LimitReading, Recent, Report, Row, Totals};
use jarvis_app::commands::{CostView, Grouping};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use numbers::{dollars, many, percent, short};

use super::Render;
use crate::page::{Page, Tone};

/// How many of each kind the short screen names.
const FEW: usize = 3;

impl Render for CostView {
    fn render(&self, page: &mut Page) {
        let (report, asked) = (&self.report, &self.asked);
        page.warn_of(&self.problems);
        report.warnings.iter().for_each(|warning| page.warn(warning));
        if asked.csv {
            totals::csv(page, report, asked.by.unwrap_or(Grouping::Day));
            return gaps(page, self).iter().for_each(|gap| page.warn(gap));
        }
        if report.totals.calls == 0 {
            let folders: Vec<_> = self.folders.iter().map(|folder| page.path(folder)).collect();
            let when = if asked.since.is_some() { " in that time" } else { "" };
            page.line(format!("No calls are logged{when} under {}.", folders.join(", ")));
            return page.notes(&gaps(page, self));
        }
        headline(page, report);
        let mut notes = gaps(page, self);
        notes.extend(remarks(report));
        if let Some(grouping) = asked.by {
            totals::table(page.blank(), report, grouping);
            return page.notes(&notes);
        }
        overview(page.blank(), report);
        if asked.profile || asked.session.is_some() {
            profile::render(page, report);
        } else {
            profile::blame(page, "Costliest results", report.tool_results.costliest.iter().take(FEW));
        }
        let is_current = |recent: &&Recent| {
            recent.last_7_days.calls > 0 || recent.limits.iter().any(|limit| !limit.has_reset)
        };
        let current: Vec<_> = report.recent.iter().filter(is_current).collect();
        if asked.session.is_none() && !current.is_empty() {
            page.blank();
            current.into_iter().for_each(|agent| recent(page, agent));
        }
        if !asked.profile && asked.session.is_none() {
            notes.push("--profile shows every cause, --session ID one session, and --by day a table.".into());
        }
        if !notes.is_empty() {
            page.blank().notes(&notes);
        }
        savings(page, report, if asked.profile { usize::MAX } else { FEW });
    }
}

/// Returns what is missing from the totals.
fn gaps(page: &Page, view: &CostView) -> Vec<String> {
    let report = &view.report;
    let unpriced = report.unpriced.iter().map(|row| format!("{} ({})", row.name, many(row.calls, "call")));
    let unpriced = report.partial.then(|| {
        let (models, file) = (unpriced.collect::<Vec<_>>().join(", "), page.path(&view.prices_file));
        format!("The total is partial. Unpriced: {models}. Add prices to {file}.")
    });
    let bad = report.logs_with_bad_lines.first().map(|log| {
        let name = log.file_name().unwrap_or_default().display();
        format!("Skipped {}, as in {name}.", many(report.bad_lines, "bad or unfinished line"))
    });
    unpriced.into_iter().chain(bad).collect()
}

fn remarks(report: &Report) -> impl Iterator<Item = String> {
    let (unfinished, deleted) = (&report.unfinished_output, report.deleted_logs as u64);
    let output = (unfinished.calls > 0).then(|| {
        let (calls, missing) = (many(unfinished.calls, "call"), short(unfinished.missing_tokens));
        format!("Output is a lower bound: {calls} never logged a final count (about {missing} tokens).")
    });
    output
        .into_iter()
        .chain((deleted > 0).then(|| format!("Counted from history: {}.", many(deleted, "deleted log"))))
}

fn headline(page: &mut Page, report: &Report) {
    let (first, last) =
        [report.first_call, report.last_call].map(|time| local(time.unwrap_or_default(), "%F")).into();
    let span = if first == last { format!("on {first}") } else { format!("from {first} to {last}") };
    let sessions = many(report.groups.by_session.len() as u64, "session");
    let what = format!("{} in {sessions}, {span}", many(report.totals.calls, "call"));
    if report.groups.by_model.iter().all(|row| row.usd.is_none()) {
        return page.labelled(Tone::Strong, "No price", &format!("is known for {what}"));
    }
    let amount = format!("{}{}", if report.partial { "At least " } else { "" }, dollars(report.totals.usd));
    page.labelled(Tone::Strong, &amount, &format!("for {what}"));
    page.styled(Tone::Faint, "An estimate at API prices, not a subscription's bill.");
}

fn overview(page: &mut Page, report: &Report) {
    let (usd, tokens, groups) = (&report.usd_by_kind, &report.totals.tokens, &report.groups);
    let kinds = [
        ("Re-reading the context", Some(tokens.cache_read), usd.cache_read),
        ("Writing the cache", Some(tokens.cache_writes()), usd.cache_write_5m + usd.cache_write_1h),
        ("Output", Some(tokens.output), usd.output),
        ("Uncached input", Some(tokens.input), usd.input),
        ("Web searches", None, usd.web_search),
    ];
    for (name, tokens, usd) in kinds.into_iter().filter(|(_, tokens, usd)| *usd > 0.0 || *tokens > Some(0)) {
        let tokens = tokens.map(|tokens| format!("{} tokens", short(tokens))).unwrap_or_default();
        let line = match report.totals.usd {
            0.0 => format!("{name:<23}{tokens:>13}"),
            all => format!(
                "{name:<23}{tokens:>13}{:>12}{:>6}  {}",
                dollars(usd),
                percent(usd, all),
                chart::bar(usd / all)
            ),
        };
        page.line(line.trim_end());
    }
    page.blank();
    let amount = |row: &Row| row.usd.map_or("unpriced".into(), dollars);
    let lists = [
        ("Agents", &groups.by_agent),
        ("Roles", &groups.by_role),
        ("Models", &groups.by_model),
        ("Projects", &groups.by_project),
    ];
    for (label, rows) in lists.into_iter().filter(|(label, rows)| rows.len() > 1 || *label == "Models") {
        let mut parts: Vec<_> = rows
            .iter()
            .take(FEW)
            .map(|row| format!("{} {}", numbers::tail(&row.name, 26), amount(row)))
            .collect();
        parts.extend((rows.len() > FEW).then(|| format!("{} more", rows.len() - FEW)));
        page.labelled(Tone::Faint, &format!("{label:<9}"), &parts.join(", "));
    }
    let results = &report.tool_results;
    if results.count > 0 {
        let (count, mean, max) =
            (many(results.count, "tool result"), results.times_billed_mean, results.times_billed_max);
        page.labelled(
            Tone::Faint,
            "Context  ",
            &format!("{count}, each billed {mean:.1} times on average and {max} at most"),
        );
    }
}

fn recent(page: &mut Page, recent: &Recent) {
    let used = |totals: &Totals| match totals.usd {
        0.0 => many(totals.calls, "call"),
        usd => format!("{} ({})", dollars(usd), many(totals.calls, "call")),
    };
    let title = format!("{}:", recent.agent.title());
    let (hours, week) = (used(&recent.last_5_hours), used(&recent.last_7_days));
    page.labelled(Tone::Strong, &title, &format!("{hours} in the last 5 hours, {week} in the last 7 days"));
    recent.limits.iter().filter(|limit| !limit.has_reset).for_each(|reading| page.line(limit(reading)));
}

fn limit(reading: &LimitReading) -> String {
    // Some versions log a window as a minute short.
    let window = match reading.window_minutes.map(|minutes| minutes.div_ceil(60)) {
        None => "usage".into(),
        Some(168) => "weekly".into(),
        Some(hours) => format!("{hours}-hour"),
    };
    let (used, seen) = (reading.used_percent, local(reading.seen_at, "%F %R"));
    let resets =
        reading.resets_at.map(|time| format!(", resets {}", local(time, "%F %R"))).unwrap_or_default();
    format!("  {used:.0}% of the {window} limit at {seen}{resets}")
}

fn savings(page: &mut Page, report: &Report, most: usize) {
    if report.savings.is_empty() {
        return;
    }
    page.blank().styled(Tone::Strong, "What would have saved most (estimates, which overlap)");
    for saving in report.savings.iter().take(most) {
        let (amount, share) = (dollars(saving.usd), percent(saving.usd, report.totals.usd));
        page.line(format!("{amount:>10}{share:>5}  {}", saving.advice(report, |path| page.path(path))));
    }
}

fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
