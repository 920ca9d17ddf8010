//! Cutting the files that load at start into sections, and choosing which of those stay.

use std::collections::HashSet;
use std::path::Path;

use jarvis_model::prose::{Block, BlockKind};
use jarvis_model::secret_line;

use super::Original;
use crate::placement::{Section, paths_in_title};
use crate::slug;
use crate::source::{KEEP, Kind, Route};

/// How much may stay at start, besides what the user keeps. That is about a thousand tokens.
const STAYING_BYTES: usize = 4_000;
/// What of that is held back for firm orders out of the sections that move.
const FIRM_ORDER_BYTES: usize = 300;
/// A section that is no longer than its line in the index gains nothing by moving.
const MIN_MOVED_BYTES: usize = 60;
/// A section without a heading goes by its first words.
const TITLE_WORDS: usize = 8;

pub struct Decision<'t> {
    /// The position of its file among the originals.
    pub original: usize,
    pub section: Section<'t>,
    /// Where it goes, if it does.
    pub route: Option<Route>,
    /// Whether the user keeps it.
    pub is_kept: bool,
    /// The blocks that stay though it goes.
    pub left_behind: Vec<&'t Block>,
}

pub fn decide<'t>(
    originals: &'t [Original],
    root: Option<&Path>,
    is_kept: impl Fn(&Original, &Section) -> bool,
) -> Vec<Decision<'t>> {
    let mut decisions = Vec::new();
    let mut claims = Vec::new();
    for (at, original) in originals.iter().enumerate() {
        for section in sections(original, root) {
            let is_kept = is_kept(original, &section)
                || section.blocks.iter().any(|block| block.text(section.text).trim() == KEEP);
            let is_remnant = original.indexed_titles.contains(&slug(&section.title, 200))
                && section.bytes() <= STAYING_BYTES / 2;
            let says_nothing =
                !section.blocks.iter().any(Block::says_something) || section.bytes() < MIN_MOVED_BYTES;
            // The base is a git repository too.
            let must_stay =
                says_nothing || (!original.is_shared && secret_line(&wording(&section)).is_some());
            let paths = root.map(|root| section.paths(root)).unwrap_or_default();
            let route = (!is_kept && !original.is_settled && !is_remnant && !must_stay)
                .then(|| Route { paths, ..Route::topic(&section.title) });
            let claim =
                route.as_ref().filter(|route| route.paths.is_empty()).and_then(|_| section.claim_to_stay());
            // What agents load today comes before what they would newly be sent, unless that is a line or two.
            let waits = original.readers.is_empty() && !section.is_tiny();
            claims.extend(claim.map(|claim| (waits, std::cmp::Reverse(claim), decisions.len())));
            decisions.push(Decision { original: at, section, route, is_kept, left_behind: Vec::new() });
        }
    }
    let mut room = STAYING_BYTES;
    let mut paid = HashSet::new();
    let mut afford = |wording: String, bytes: usize, reserve: usize| {
        let fits = paid.contains(&wording) || bytes + reserve <= room;
        room -= if fits && paid.insert(wording) { bytes } else { 0 };
        fits
    };
    claims.sort_unstable();
    for (_, _, at) in claims {
        if afford(wording(&decisions[at].section), decisions[at].section.bytes(), FIRM_ORDER_BYTES) {
            decisions[at].route = None;
        }
    }
    for Decision { original, section, route, left_behind, .. } in &mut decisions {
        let Some(route) = route else { continue };
        let orders = if route.paths.is_empty() { section.free_orders() } else { Vec::new() };
        let is_firm = |block: &Block| {
            orders.binary_search_by_key(&block.bytes.start, |order| order.bytes.start).is_ok()
        };
        for block in section.blocks {
            if originals[*original].imports_instructions(block)
                || (is_firm(block) && afford(block.wording(section.text), block.bytes.len(), 0))
            {
                left_behind.push(block);
            }
        }
        if section.blocks.iter().filter(|block| block.says_something()).count() == left_behind.len() {
            left_behind.clear();
            route.topic = None;
        }
    }
    for decision in &mut decisions {
        decision.route.take_if(|route| route.topic.is_none());
    }
    decisions
}

/// Returns a section's words, which are the same for its copy in another file.
pub fn wording(section: &Section) -> String {
    let blocks = section.blocks.iter().filter(|block| block.kind != BlockKind::Silent);
    blocks.map(|block| block.wording(section.text)).collect::<Vec<_>>().join("\n")
}

fn sections<'t>(original: &'t Original, root: Option<&Path>) -> Vec<Section<'t>> {
    let (text, blocks) = (original.body.as_str(), original.blocks.as_slice());
    let level = |block: &Block| if let BlockKind::Heading(level) = block.kind { Some(level) } else { None };
    let levels: Vec<_> = blocks.iter().filter_map(level).collect();
    // A heading that is alone at its level, and comes first, is the file's title.
    let has_title = levels.split_first().is_some_and(|(first, rest)| rest.iter().all(|other| other > first));
    let top = levels.iter().skip(usize::from(has_title)).min().copied().unwrap_or(0);
    let is_about_paths =
        |heading: &Block| root.is_some_and(|root| !paths_in_title(&heading.wording(text), root).is_empty());
    // A rule file is about one thing, so it is cut only around a heading that names paths.
    let top = if original.source.kind != Kind::Main && has_title { 0 } else { top };
    let mut starts = vec![0];
    let mut inside_paths = None;
    for (at, (block, level)) in
        blocks.iter().enumerate().filter_map(|(at, block)| Some((at, (block, level(block)?))))
    {
        let ends_paths = inside_paths.take_if(|outer| level <= *outer).is_some();
        let opens_paths = inside_paths.is_none() && is_about_paths(block);
        inside_paths = inside_paths.or(opens_paths.then_some(level));
        starts.extend((at > 0 && (level <= top || ends_paths || opens_paths)).then_some(at));
    }
    let ends = starts.iter().skip(1).copied().chain([blocks.len()]);
    let section = |(&start, end): (&usize, usize)| {
        let blocks = &blocks[start..end];
        let heading =
            blocks.iter().find(|block| block.kind != BlockKind::Silent).filter(|block| block.is_heading());
        let title = heading.map(|heading| heading.wording(text)).filter(|title| slug(title, 9) != "text");
        let opening = || {
            let first = blocks.iter().find(|block| block.says_something())?.wording(text);
            let words: Vec<_> = first.split_whitespace().take(TITLE_WORDS).collect();
            Some(words.join(" ")).filter(|words| slug(words, 9) != "text" && secret_line(words).is_none())
        };
        Section {
            text,
            blocks,
            title: title.or_else(opening).unwrap_or_else(|| original.source.name.clone()),
        }
    };
    starts.iter().zip(ends).filter(|(start, end)| *start < end).map(section).collect()
}
