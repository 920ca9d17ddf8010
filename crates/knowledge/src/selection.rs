//! Choosing, from a chain, what applies to one path and some topics.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_sys::path::with_slashes;

use crate::chain::Place;
use crate::scope::Location;
use crate::{Chain, Document, Link, Rule};

/// What an agent gets for one place.
#[derive(Debug, Default)]
pub struct Selection {
    /// Widest scope first.
    pub items: Vec<Item>,
    /// The rules that would apply, each with the ID of the one that replaces it here.
    pub overridden: Vec<(Item, String)>,
}

/// One rule, or one document's guidance.
#[derive(Clone, Debug)]
pub struct Item {
    pub document: Rc<Document>,
    rule: Option<usize>,
    pub why: Why,
    /// The scope whose card includes the document, if it is another's.
    pub included_by: Option<String>,
    /// The rules that this one replaces.
    pub overrides: Vec<String>,
    /// Where its check runs.
    pub folder: PathBuf,
}

/// The route by which an item applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Why {
    WholeScope,
    Path(String),
    Topic(String),
}

impl fmt::Display for Why {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WholeScope => formatter.write_str("whole scope"),
            Self::Path(pattern) => write!(formatter, "path {pattern}"),
            Self::Topic(name) => write!(formatter, "topic {name}"),
        }
    }
}

impl Item {
    /// Returns the rule, or `None` for guidance.
    pub fn rule(&self) -> Option<&Rule> {
        self.rule.map(|index| &self.document.rules[index])
    }

    /// Returns the name that `jarvis rule show` takes.
    pub fn name(&self) -> String {
        self.rule().map_or_else(|| self.document.address(), |rule| rule.id.clone())
    }

    pub fn text(&self) -> String {
        self.rule().map_or_else(|| self.document.guidance.clone(), Rule::text)
    }

    /// Returns what tells this item from every other in one process.
    pub fn identity(&self) -> (*const Document, Option<usize>) {
        (Rc::as_ptr(&self.document), self.rule)
    }
}

impl Chain<'_> {
    /// Returns what applies at `here` while working on `topics`.
    pub fn select(&self, here: &Location, topics: &[String]) -> Selection {
        let routes = self.routes(here, topics);
        let mut replaced_by: HashMap<Place, &str> = HashMap::new();
        let mut replaces: HashMap<Place, Vec<String>> = HashMap::new();
        for &(overriding, target) in
            self.overrides.iter().filter(|(overriding, _)| routes[overriding.0].is_some())
        {
            replaced_by.insert(target, &self.rule_at(overriding).1.id);
            replaces.entry(overriding).or_default().push(self.rule_at(target).1.id.clone());
        }
        let mut selection = Selection::default();
        for (at, (link, route)) in self.links.iter().zip(routes).enumerate() {
            let Some((why, folder)) = route else { continue };
            let item = |rule, overrides| Item {
                document: Rc::clone(&link.document),
                rule,
                why: why.clone(),
                included_by: link.included.then(|| self.scopes[link.level].id().into()),
                overrides,
                folder: folder.into(),
            };
            if !link.document.guidance.is_empty() {
                selection.items.push(item(None, Vec::new()));
            }
            for index in 0..link.document.rules.len() {
                let item = item(Some(index), replaces.remove(&(at, index)).unwrap_or_default());
                match replaced_by.get(&(at, index)) {
                    Some(&by) => selection.overridden.push((item, by.into())),
                    None => selection.items.push(item),
                }
            }
        }
        selection
    }

    /// Returns a number that is the same whenever [`Self::select`] would give the same texts. It reads no rule.
    pub fn signature(&self, here: &Location, topics: &[String]) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.scopes
            .iter()
            .for_each(|scope| (scope.id(), scope.parent_id(), scope.card.includes.len()).hash(&mut hasher));
        for (Link { document, level, .. }, route) in self.links.iter().zip(self.routes(here, topics)) {
            (&document.name, document.fingerprint, level, route.is_some()).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Returns, for each link, why it applies and the folder that its checks run in.
    fn routes<'h>(&self, here: &'h Location, topics: &[String]) -> Vec<Option<(Why, &'h Path)>> {
        let anchors: Vec<_> = (0..self.scopes.len()).map(|level| self.anchors(level, here)).collect();
        self.links.iter().map(|link| route(link, &anchors[link.level], topics)).collect()
    }

    /// Returns the folders that the patterns of the scope at `level` start from, each with the path from there.
    ///
    /// That is the scope's own source. Core and groups have none, and use those of the projects below them.
    fn anchors<'h>(&self, level: usize, here: &'h Location) -> Vec<(&'h Path, String)> {
        let holders = self.scopes[level..].iter().filter_map(|scope| here.holder(scope));
        let mut anchors: Vec<_> =
            holders.map(|holder| (holder.root.as_path(), holder.relative.clone())).collect();
        if here.holder(self.scopes[level]).is_some() {
            anchors.truncate(1);
        } else if anchors.is_empty() {
            let existing = || here.path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&here.path);
            let top = here.checkout.as_deref().unwrap_or_else(existing);
            anchors.push((top, with_slashes(here.path.strip_prefix(top).unwrap_or(&here.path))));
        }
        anchors
    }
}

fn route<'h>(link: &Link, anchors: &[(&'h Path, String)], topics: &[String]) -> Option<(Why, &'h Path)> {
    let routes = &link.document.routes;
    let widest = anchors.first()?.0;
    if routes.is_general() {
        return Some((Why::WholeScope, widest));
    }
    let by_path = anchors.iter().find_map(|(root, relative)| {
        routes.path_match(relative).map(|route| (Why::Path(route.text.clone()), *root))
    });
    by_path.or_else(|| {
        let topic = routes.topics.iter().find(|topic| topics.contains(&topic.name))?;
        Some((Why::Topic(topic.name.clone()), widest))
    })
}
