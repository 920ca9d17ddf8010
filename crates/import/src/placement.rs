//! Telling, from its words and shape alone, what a section is about and whether every task needs it.

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_model::prose::{Block, BlockKind};

use crate::source::is_document;

/// A section of plain information is short up to here, and one of orders up to the next.
const SHORT_BYTES: usize = 700;
const SHORT_ORDERS_BYTES: usize = 2_400;
const SHORT_ORDER_BYTES: usize = 240;
const ORDERS: &str = "always never must don't dont avoid prefer only keep use run ask require required ensure make follow \
    write add put do should no";
const PROHIBITIONS: [&str; 7] =
    ["never ", "always ", "do not ", "don't ", "must not ", "important:", "critical:"];
/// Headings of what holds for any task, and of what is looked up.
const STANDING: &str = "do don't dont rules principles safety permissions important critical must never always \
    guardrails boundaries gotchas git workflow process conventions";
const REFERENCE: &str = "reference references architecture structure overview examples example setup installation \
    troubleshooting history changelog glossary appendix faq";
/// Words that would bring a topic into nearly every chat.
const COMMON: &str = "about adding advanced agents also and best claude code commands common core development file files \
    for from general good guide guidelines instructions local main make more new not notes other overview pattern patterns \
    practices project required rule rules standards strategy that the this use using what when with work working your";
/// Folders that hold a whole project's code, and so say nothing of a section.
const BROAD: [&str; 5] = ["src", "lib", "app", "packages", "docs"];

/// A heading with the blocks below it, or the text before the first heading.
pub struct Section<'t> {
    pub text: &'t str,
    pub blocks: &'t [Block],
    pub title: String,
}

impl<'t> Section<'t> {
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.bytes.len()).sum()
    }

    pub fn is_tiny(&self) -> bool {
        self.bytes() <= SHORT_ORDER_BYTES
    }

    /// Returns how much every task needs this, or `None` if it is too long or is material to look up.
    pub fn claim_to_stay(&self) -> Option<usize> {
        let content: Vec<_> = self.blocks.iter().filter(|block| block.says_something()).collect();
        let is_order = |block: &&&Block| {
            block.kind == BlockKind::Prose
                && words(block.text(self.text)).take(12).any(|word| is_in(ORDERS, &word))
        };
        let percent = 100 * content.iter().filter(is_order).count() / content.len().max(1);
        let is_titled = |list| words(&self.title).any(|word| is_in(list, &word));
        let limit = match (is_titled(STANDING), is_titled(REFERENCE)) {
            (true, false) => SHORT_ORDERS_BYTES,
            (_, true) => SHORT_BYTES / 2,
            (false, false) if percent >= 50 => SHORT_ORDERS_BYTES / 2,
            (false, false) => SHORT_BYTES,
        };
        let is_tiny = self.is_tiny();
        (self.bytes() <= limit)
            .then(|| percent + 100 * usize::from(is_titled(STANDING)) + 200 * usize::from(is_tiny))
    }

    /// Returns the short orders that mean the same without the rest, and so may stay when their section goes.
    ///
    /// Of a section on some subject, those are only the absolute ones.
    pub fn free_orders(&self) -> Vec<&'t Block> {
        let has_subject = !trigger_words(&self.title).is_empty() && self.blocks.iter().any(Block::is_heading);
        let (mut orders, mut is_led) = (Vec::new(), false);
        let below_title = self.blocks.iter().skip_while(|block| !block.says_something());
        let headings_above = self.blocks.len() - below_title.clone().count();
        if self.blocks[..headings_above].iter().filter(|block| block.is_heading()).count() > 1 {
            return orders;
        }
        for block in below_title.take_while(|block| !block.is_heading()) {
            let wording = block.wording(self.text);
            let plain = wording.replace(['*', '_'], "").replace('’', "'").to_lowercase();
            let is_firm =
                PROHIBITIONS.iter().any(|start| plain.starts_with(start)) || wording.contains("NEVER");
            let is_order =
                is_firm || (!has_subject && words(&plain).take(1).any(|word| is_in(ORDERS, &word)));
            let is_step = wording.starts_with(|first: char| first.is_ascii_digit());
            is_led = block.is_lead_in(self.text)
                || (is_led && (block.is_item(self.text) || block.kind == BlockKind::Code));
            if block.kind == BlockKind::Prose
                && wording.len() <= SHORT_ORDER_BYTES
                && is_order
                && !is_led
                && !is_step
            {
                orders.push(block);
            }
        }
        orders
    }

    /// Returns the patterns of the paths that this is about, if it is about certain ones.
    pub fn paths(&self, root: &Path) -> Vec<String> {
        let titled = paths_in_title(&self.title, root);
        if !titled.is_empty() {
            return titled;
        }
        let prose =
            self.blocks.iter().filter(|block| block.says_something() && block.kind != BlockKind::Code);
        let (mut mentions, mut with_mention, mut total) = (Vec::new(), 0, 0);
        for block in prose {
            // A document is named to be read, and says nothing of where the work is.
            let found: Vec<_> =
                mentioned_paths(block.text(self.text)).filter(|path| !is_document(Path::new(path))).collect();
            (with_mention, total) = (with_mention + usize::from(!found.is_empty()), total + 1);
            mentions.extend(found);
        }
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for mention in &mentions {
            mention
                .match_indices('/')
                .for_each(|(slash, _)| *counts.entry(&mention[..slash]).or_default() += 1);
        }
        let is_subject = |(folder, count): &(&str, usize)| {
            let is_told = *count >= 3 || (*count >= 1 && root.join(folder).is_dir() && with_mention == total);
            is_told
                && count * 5 >= mentions.len() * 4
                && with_mention * 2 >= total
                && !BROAD.contains(folder)
                && !folder.starts_with('.')
        };
        let narrowest = counts.into_iter().filter(is_subject).max_by_key(|(folder, _)| folder.len());
        narrowest.map(|(folder, _)| format!("{folder}/**")).into_iter().collect()
    }
}

/// Returns the paths that a heading names, or the folder that it is called after.
pub fn paths_in_title(title: &str, root: &Path) -> Vec<String> {
    let pattern = |path: &str| {
        let is_file = path.contains('*')
            || root.join(path).is_file()
            || (!path.ends_with('/') && Path::new(path).extension().is_some());
        if is_file { path.into() } else { format!("{}/**", path.trim_end_matches('/')) }
    };
    let is_meant = |path: &&str| {
        !path.starts_with('.')
            && (path.contains('*')
                || path.ends_with('/')
                || title.contains(&format!("`{path}"))
                || root.join(path).exists())
    };
    let named: Vec<_> = mentioned_paths(title).filter(is_meant).map(pattern).collect();
    let subject: Vec<_> =
        words(title).filter(|word| !is_in(COMMON, word) && !is_in(STANDING, word)).collect();
    match subject.as_slice() {
        [only]
            if named.is_empty()
                && !BROAD.contains(&only.as_str())
                && !is_in("test tests scripts examples", only) =>
        {
            let homes =
                ["", "packages/", "apps/", "crates/", "services/"].map(|parent| format!("{parent}{only}"));
            homes
                .iter()
                .find(|folder| root.join(folder).is_dir())
                .map(|folder| pattern(folder))
                .into_iter()
                .collect()
        }
        _ => named,
    }
}

/// Returns the words of a title that bring its topic in.
pub fn trigger_words(title: &str) -> Vec<String> {
    let plain = title.split('(').next().unwrap_or(title);
    let mut telling: Vec<_> =
        words(plain).filter(|word| word.len() >= 3 && !is_in(COMMON, word)).take(4).collect();
    telling.dedup();
    // One word of several is mostly about something else, unless it is a long one.
    let alone = telling.iter().filter(|word| word.len() >= 7).cloned();
    let mut triggers: Vec<_> =
        std::iter::once(telling.join(" ")).chain(alone).filter(|words| !words.is_empty()).collect();
    triggers.dedup();
    triggers
}

fn mentioned_paths(text: &str) -> impl Iterator<Item = &str> {
    let tokens =
        text.split(|character: char| character.is_whitespace() || "`\"'()[],;<>|".contains(character));
    tokens.map(|token| token.trim_end_matches(['.', ':']).trim_start_matches("./")).filter(|token| {
        let is_plain =
            token.chars().all(|character| character.is_alphanumeric() || "/._-*".contains(character));
        let is_glob = token.starts_with("*.") && token.len() > 2;
        is_plain && !token.contains("..") && (is_glob || (token.contains('/') && !token.starts_with('/')))
    })
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric() && !"'’".contains(character));
    words.filter(|word| !word.is_empty()).map(|word| word.to_lowercase().replace('’', "'"))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Returns whether a line, or a cell of a table's row, begins as a firm order does.
pub(crate) fn holds_prohibition(line: &str) -> bool {
    let plain = line.replace(['*', '_'], "").replace('’', "'").to_lowercase();
    let mut starts =
        plain.split(['|', '.']).map(|part| part.trim_start_matches(|letter: char| !letter.is_alphabetic()));
    starts.any(|start| PROHIBITIONS.iter().any(|firm| start.starts_with(firm)))
}
