//! Every cause of the cost.

use std::path::Path;

use jarvis_app::commands::cost_report::{
    Blame, ContextStart, FirstCalls, Habit, Instructions, Occasion, Report,
};

use super::chart;
use super::numbers::{dollars, grouped, many, short, table, tail};
use crate::page::{Page, Tone};
use crate::render::session;

/// JSON lists more.
const SHOWN: usize = 5;
const NAME_WIDTH: usize = 60;

pub fn render(page: &mut Page, report: &Report) {
    if let Some(growth) = &report.growth {
        let (id, compactions) =
            (session(Some(&growth.session)), many(growth.compactions as u64, "compaction"));
        page.blank().styled(Tone::Strong, format!("Context of session {id}, with {compactions}"));
        chart::growth(&growth.tokens).into_iter().for_each(|line| page.line(line));
    }
    page.blank().styled(Tone::Strong, "Context at the first call");
    table(
        page,
        &["START", "COUNT", "MEDIAN", "LARGEST"],
        1..4,
        report.first_call_context.iter().map(first_calls),
    );
    let results = &report.tool_results;
    blame(page, "Costliest results", results.costliest.iter().take(SHOWN));
    blame(page, "Costliest files", results.by_file.iter().take(SHOWN));
    blame(page, "Costliest commands", results.by_command.iter().take(SHOWN));
    blame(page, "Costliest tools", results.by_tool.iter().take(SHOWN));
    let as_blame = |file: &Instructions| {
        let &Instructions { tokens, times_billed, usd, .. } = file;
        Blame { name: page.path(&file.file), tokens, times_billed, usd, ..Blame::default() }
    };
    let files: Vec<_> = report.instruction_files.iter().take(SHOWN).map(as_blame).collect();
    blame(page, "Instruction files, at today's size", files.iter());
    habit(page, "Caches rewritten after a pause", &report.pauses);
    habit(page, "Polling loops", &report.polling);
    habit(page, "Large reads that could have come later", &report.early_reads);
    habit(page, "Large reads that could have gone to a sub-agent", &report.delegable_reads);
}

fn first_calls(first: &FirstCalls) -> Vec<String> {
    let start = match first.start {
        ContextStart::Fresh => "fresh session",
        ContextStart::Resumed => "resumed session",
        ContextStart::Subagent => "sub-agent",
        ContextStart::WarmUp => "warm-up",
    };
    vec![start.into(), grouped(first.count as u64), grouped(first.median), grouped(first.max)]
}

pub fn blame<'a>(page: &mut Page, title: &str, blamed: impl ExactSizeIterator<Item = &'a Blame>) {
    if blamed.len() == 0 {
        return;
    }
    let cells = |blame: &Blame| {
        let results =
            if blame.results > 1 { format!(" ({})", many(blame.results, "result")) } else { String::new() };
        let times = format!("{}x", grouped(blame.times_billed.div_ceil(blame.results.max(1))));
        vec![dollars(blame.usd), short(blame.tokens), times, shortened(page, &blame.name) + &results]
    };
    let rows: Vec<_> = blamed.map(cells).collect();
    page.blank().styled(Tone::Strong, title);
    table(page, &["COST", "TOKENS", "BILLED", "WHAT"], 0..3, rows);
}

fn habit(page: &mut Page, title: &str, habit: &Habit) {
    if habit.count == 0 {
        return page.blank().labelled(Tone::Strong, &format!("{title}:"), "none");
    }
    let summary = format!("{}, costing {} extra", grouped(habit.count as u64), dollars(habit.usd));
    page.blank().labelled(Tone::Strong, &format!("{title}:"), &summary);
    let cells = |occasion: &Occasion| {
        let (usd, tokens, calls) =
            (dollars(occasion.usd), short(occasion.tokens), grouped(occasion.calls.into()));
        vec![usd, tokens, calls, session(Some(&occasion.session)), shortened(page, &occasion.what)]
    };
    let rows: Vec<_> = habit.costliest.iter().take(SHOWN).map(cells).collect();
    table(page, &["EXTRA", "TOKENS", "CALLS", "SESSION", "WHAT"], 0..3, rows);
}

/// Cuts out the middle, since a command is known by its start and a file by its end.
fn shortened(page: &Page, name: &str) -> String {
    let name = name.split(' ').map(|word| page.path(Path::new(word))).collect::<Vec<_>>().join(" ");
    let split = name.char_indices().nth(NAME_WIDTH / 3).map_or(name.len(), |(at, _)| at);
    format!("{}{}", &name[..split], tail(&name[split..], NAME_WIDTH - NAME_WIDTH / 3))
}
