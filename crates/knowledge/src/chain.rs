//! A project's chain: every document that could apply to it, widest first.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use jarvis_model::{Problem, Run};

use crate::document::Trigger;
use crate::scope::Include;
use crate::{Document, Field, Kind, Library, Location, Rule, Scope};

#[derive(Debug)]
pub struct Chain<'a> {
    /// From core down to the project.
    pub scopes: Vec<&'a Scope>,
    pub links: Vec<Link>,
    /// The overrides that hold, as the overriding rule's place and its target's.
    pub(crate) overrides: Vec<(Place, Place)>,
    /// Every fault that bears on this chain, those of its documents included.
    pub problems: Vec<Problem>,
}

/// A document, and how it came into a chain.
#[derive(Clone, Debug)]
pub struct Link {
    pub document: Rc<Document>,
    /// The position, in the chain's scopes, of the one that holds or includes it.
    pub(crate) level: usize,
    pub included: bool,
}

/// A rule's link in a chain, and its position in that document.
pub(crate) type Place = (usize, usize);

/// A kind of work that has rules of its own in a chain.
#[derive(Clone, Debug)]
pub struct Topic {
    pub description: Option<String>,
    trigger: Trigger,
}

impl Topic {
    pub fn name(&self) -> &str {
        &self.trigger.name
    }

    /// Returns whether a prompt, in lowercase, brings this topic in.
    pub fn is_in_prompt(&self, prompt: &str) -> bool {
        self.trigger.is_in_prompt(prompt)
    }

    pub fn is_run(&self, run: &Run) -> bool {
        self.trigger.is_run(run)
    }
}

impl<'a> Library<'a> {
    /// Returns the chain of the project that `here` is in.
    pub fn chain(&self, here: &Location<'a>) -> Rc<Chain<'a>> {
        let roots = here.holders.iter().map(|holder| holder.root.clone());
        let key: Vec<PathBuf> = std::iter::once(here.scope.folder.clone()).chain(roots).collect();
        Rc::clone(
            self.chains
                .borrow_mut()
                .entry(key)
                .or_insert_with(|| Rc::new(self.build_chain(here.scope, here))),
        )
    }

    pub(crate) fn build_chain(&self, scope: &'a Scope, here: &Location) -> Chain<'a> {
        let (scopes, fault) = self.scopes.trace(scope);
        let mut problems = Vec::from_iter(fault);
        let mut links = Vec::new();
        let mut seen = HashSet::new();
        for (level, member) in scopes.iter().enumerate() {
            let mut own = self.contents(member, here);
            if member.kind() == Kind::Core {
                own.documents.splice(0..0, self.module_documents());
            }
            problems.append(&mut own.problems);
            let mut documents = Vec::new();
            for include in &member.card.includes {
                match self.included(member, include, here) {
                    Ok(document) => documents.push((document, true)),
                    Err(problem) => problems.push(problem),
                }
            }
            documents.extend(own.documents.into_iter().map(|document| (document, false)));
            for (document, included) in documents {
                if seen.insert(document.file.clone()) {
                    problems.extend(document.problems.iter().cloned());
                    links.push(Link { document, level, included });
                }
            }
        }
        let mut chain = Chain { scopes, links, overrides: Vec::new(), problems };
        chain.resolve_overrides();
        chain
    }

    pub(crate) fn included(
        &self,
        includer: &Scope,
        include: &Include,
        here: &Location,
    ) -> Result<Rc<Document>, Problem> {
        let fault = |code, message: String, cure: &str| {
            Problem::error(code, &includer.card_file(), include.line, message, cure)
        };
        let Some(owner) = self.scopes.get(&include.scope) else {
            let message = format!("cannot include `{include}`: there is no scope `{}`", include.scope);
            return Err(fault("missing-include", message, "name a scope that `jarvis project list` shows"));
        };
        if !self.scopes.is_visible_from(owner, includer) {
            let message = format!("cannot include a document of `{}`, which is personal", include.scope);
            return Err(fault(
                "personal-include",
                message,
                "move the document to a scope that is not personal",
            ));
        }
        self.documents(owner, here)
            .into_iter()
            .find(|document| document.is_named(&include.document))
            .ok_or_else(|| {
                let message = format!("cannot include `{include}`: `{}` has no such document", include.scope);
                fault("missing-include", message, "name a file in that scope's rules folder")
            })
    }
}

impl Chain<'_> {
    pub fn ids(&self) -> Vec<String> {
        self.scopes.iter().map(|scope| scope.id().into()).collect()
    }

    /// Returns the chain's topics in order of name, each with the triggers that any of its files lists.
    pub fn topics(&self) -> Vec<Topic> {
        let mut topics: BTreeMap<&str, Topic> = BTreeMap::new();
        for routes in self.links.iter().map(|link| &link.document.routes) {
            for Trigger { name, commands, words } in &routes.topics {
                let trigger = Trigger { name: name.clone(), ..Trigger::default() };
                let topic = topics.entry(name).or_insert(Topic { description: None, trigger });
                topic.description = routes.description.clone().or(topic.description.take());
                topic.trigger.commands.extend_from_slice(commands);
                topic.trigger.words.extend_from_slice(words);
            }
        }
        topics.into_values().collect()
    }

    /// Returns every rule, routed or not, with its document.
    pub fn rules(&self) -> impl Iterator<Item = (&Rc<Document>, &Rule)> {
        self.links.iter().flat_map(|link| link.document.rules.iter().map(|rule| (&link.document, rule)))
    }

    pub(crate) fn rule_at(&self, (link, index): Place) -> (&Rc<Document>, &Rule) {
        let document = &self.links[link].document;
        (document, &document.rules[index])
    }

    /// Pairs each override with its target. One that points down, outside or in a circle has no effect.
    pub(crate) fn resolve_overrides(&mut self) {
        let places = || {
            let links = self.links.iter().enumerate();
            links.flat_map(|(at, link)| {
                link.document.rules.iter().enumerate().map(move |(index, rule)| ((at, index), rule))
            })
        };
        if places().all(|(_, rule)| rule.overrides.is_empty()) {
            return;
        }
        let mut by_id: HashMap<&str, Vec<Place>> = HashMap::new();
        for (place, rule) in places() {
            by_id.entry(&rule.id).or_default().push(place);
        }
        let mut targets: HashMap<Place, Vec<Place>> = HashMap::new();
        let (mut overrides, mut problems) = (Vec::new(), Vec::new());
        for (place, rule) in places() {
            let link = &self.links[place.0];
            let fault = |code, message: String, cure: &str| {
                Problem::error(code, &link.document.file, rule.line_of(Field::Overrides), message, cure)
            };
            for id in rule.targets() {
                let candidates = by_id.get(id).into_iter().flatten().copied();
                let target = candidates
                    .into_iter()
                    .find(|found| *found != place && self.links[found.0].level <= link.level);
                match target {
                    Some(target) if leads_to(&targets, target, place) => problems.push(fault(
                        "override-cycle",
                        format!("{} overrides {id}, which in turn overrides it", rule.id),
                        "remove one of the two `Overrides` fields",
                    )),
                    Some(target) => {
                        targets.entry(place).or_default().push(target);
                        overrides.push((place, target));
                    }
                    // An included document's target may lie in the chain that it came from.
                    None if link.included => {}
                    None => problems.push(fault(
                        "override-outside-chain",
                        format!(
                            "{} overrides {id}, which is no other rule in the chain of `{}`",
                            rule.id, link.document.scope
                        ),
                        "name a rule of this scope or of one above it, or remove the field",
                    )),
                }
            }
        }
        self.overrides = overrides;
        self.problems.append(&mut problems);
    }
}

fn leads_to(targets: &HashMap<Place, Vec<Place>>, from: Place, to: Place) -> bool {
    let (mut pending, mut seen) = (vec![from], HashSet::new());
    while let Some(place) = pending.pop() {
        if seen.insert(place) {
            pending.extend(targets.get(&place).into_iter().flatten());
        }
    }
    seen.contains(&to)
}
