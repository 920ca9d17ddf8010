//! What it cost to keep tool results and instruction files in the context.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::Billing;
use super::{LISTED, keep_costliest, rounded};
use crate::activity::ToolResult;
use crate::facts::{Name, Purpose};

/// Instruction files are looked for in this many folders, the costliest first.
const MAX_FOLDERS: usize = 200;

/// Sizes and amounts are estimates. The times billed are an upper bound, since agents may drop old results unlogged.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ToolResults {
    pub count: u64,
    /// How many later calls carried a result, up to the next compaction.
    pub times_billed_mean: f64,
    pub times_billed_max: u64,
    pub times_billed_sum: u64,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
    pub costliest: Vec<Blame>,
    pub by_file: Vec<Blame>,
    /// By a command's first words.
    pub by_command: Vec<Blame>,
    pub by_tool: Vec<Blame>,
}

/// One result, or all the results of one file, command or tool.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Blame {
    pub name: String,
    pub results: u64,
    pub tokens: u64,
    pub times_billed: u64,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

/// An instruction file as it is today, priced as if every call in its folders had carried it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Instructions {
    pub file: PathBuf,
    pub tokens: u64,
    pub times_billed: u64,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
}

#[derive(Clone, Copy, Default)]
struct Carried {
    times: u32,
    usd: f64,
}

impl ToolResults {
    pub(super) fn of(billing: &Billing) -> Self {
        let activity = billing.activity;
        let mut carried = vec![Carried::default(); activity.results.len()];
        for (context, carriage) in &billing.carriages {
            for stay in &context.stays {
                let (sum, result) =
                    (&mut carried[stay.result as usize], &activity.results[stay.result as usize]);
                sum.times += carriage.calls(&stay.steps);
                sum.usd += f64::from(result.tokens) * carriage.adding(&stay.steps);
            }
        }
        let is_all = billing.query.since.is_none() && billing.query.session.is_none();
        let was_asked =
            |result: &ToolResult| result.call.is_some_and(|call| billing.bills[call as usize].is_chosen);
        let mut chosen: Vec<_> = activity.results.iter().zip(&carried).collect();
        chosen.retain(|(result, carried)| is_all || carried.times > 0 || was_asked(result));

        let subject = |purposes: [Purpose; 2]| {
            move |result: &ToolResult| {
                let is_named = purposes.contains(&result.purpose) && result.subject != Name::default();
                (is_named && !billing.withholds(result)).then_some(result.subject)
            }
        };
        let files = grouped(&chosen, subject([Purpose::Read, Purpose::Edit]));
        let command = subject([Purpose::Run, Purpose::Sleep]);
        let commands =
            grouped(&chosen, |result| command(result).map(|name| first_words(activity.name(name))));
        let tools = grouped(&chosen, |result| Some(result.tool));
        let times = || chosen.iter().map(|(_, carried)| u64::from(carried.times));
        let (count, times_billed_sum) = (chosen.len() as u64, times().sum());
        Self {
            count,
            times_billed_mean: times_billed_sum as f64 / count.max(1) as f64,
            times_billed_max: times().max().unwrap_or(0),
            times_billed_sum,
            usd: chosen.iter().map(|(_, carried)| carried.usd).sum(),
            by_file: listed(files, |file| (!billing.is_withheld(file)).then(|| activity.name(file))),
            by_command: listed(commands, Some),
            by_tool: listed(tools, |tool| Some(billing.tool(tool))),
            costliest: costliest(billing, chosen),
        }
    }
}

impl Blame {
    fn add(&mut self, result: &ToolResult, carried: &Carried) {
        self.results += 1;
        self.tokens += u64::from(result.tokens);
        self.times_billed += u64::from(carried.times);
        self.usd += carried.usd;
    }
}

fn costliest(billing: &Billing, mut chosen: Vec<(&ToolResult, &Carried)>) -> Vec<Blame> {
    keep_costliest(&mut chosen, |(result, carried)| {
        (carried.usd, u64::from(result.tokens) * u64::from(carried.times))
    });
    let blame = |(result, carried): (&ToolResult, _)| {
        let session = result.call.map(|call| billing.session(billing.call(call)));
        let mut blame = Blame { name: billing.describe(result), session, ..Blame::default() };
        blame.add(result, carried);
        blame
    };
    chosen.into_iter().map(blame).collect()
}

/// Returns the groups with the costliest first, and otherwise in the order in which they came up.
fn grouped<K: Copy + Hash + Eq>(
    chosen: &[(&ToolResult, &Carried)],
    key: impl Fn(&ToolResult) -> Option<K>,
) -> Vec<(K, Blame)> {
    let (mut places, mut groups) = (HashMap::default(), Vec::new());
    for (key, result, carried) in
        chosen.iter().filter_map(|(result, carried)| Some((key(result)?, result, carried)))
    {
        let place = *places.entry(key).or_insert_with(|| {
            groups.push((key, Blame::default()));
            groups.len() - 1
        });
        groups[place].1.add(result, carried);
    }
    groups.sort_by(|(_, one), (_, other)| other.usd.total_cmp(&one.usd).then(other.tokens.cmp(&one.tokens)));
    groups
}

fn listed<'a, K>(groups: Vec<(K, Blame)>, name: impl Fn(K) -> Option<&'a str>) -> Vec<Blame> {
    let named =
        groups.into_iter().filter_map(|(key, blame)| Some(Blame { name: name(key)?.into(), ..blame }));
    named.take(LISTED).collect()
}

/// Returns a command's program, with the next word if that looks like a subcommand: `cargo test`, but only `cat`.
fn first_words(command: &str) -> &str {
    let mut rest = command;
    while let Some((_, after)) = rest.split_once(' ').filter(|(word, _)| word.contains('=')) {
        rest = after;
    }
    let mut words = rest.split(' ');
    let program = words.next().unwrap_or_default().len();
    let is_subcommand = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|next| next.is_ascii_lowercase() || next == '-')
    };
    &rest[..words.next().filter(is_subcommand).map_or(program, |word| program + 1 + word.len())]
}

pub(super) fn instructions(billing: &Billing) -> Vec<Instructions> {
    let mut folders: BTreeMap<_, Carried> = BTreeMap::new();
    for (context, carriage) in &billing.carriages {
        let (first, steps) = (billing.first(context), 0..context.steps.len() as u32);
        let sum = folders.entry((first.agent, first.place.folder)).or_default();
        sum.times += carriage.calls(&steps);
        sum.usd += carriage.adding(&steps);
    }
    let mut folders: Vec<_> =
        folders.into_iter().filter(|((_, folder), _)| !billing.is_withheld(*folder)).collect();
    folders.sort_by(|(_, one), (_, other)| other.usd.total_cmp(&one.usd));
    let mut files = BTreeMap::new();
    for ((agent, folder), carried) in folders.into_iter().take(MAX_FOLDERS) {
        for (file, tokens) in
            billing.query.surroundings.instructions(agent, Path::new(billing.activity.name(folder)))
        {
            let sum =
                files.entry(file.clone()).or_insert(Instructions { file, tokens, times_billed: 0, usd: 0.0 });
            sum.times_billed += u64::from(carried.times);
            sum.usd += tokens as f64 * carried.usd;
        }
    }
    let mut files = files.into_values().collect();
    keep_costliest(&mut files, |file| (file.usd, file.tokens));
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_group_by_program_and_subcommand() {
        let commands = ["cargo test -p a", "CI=1 npm run build", "cat src/a.rs", "rg -n x", "ls", "A=1", ""];
        assert_eq!(commands.map(first_words), ["cargo test", "npm run", "cat", "rg", "ls", "A=1", ""]);
    }
}
