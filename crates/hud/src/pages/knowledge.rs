//! Knowledge: scopes and what they hold, a file in an editor, context, search, the inbox and history.

use std::collections::HashMap;

use askama::Template;
use jarvis_app::commands::*;
use serde::Serialize;

use crate::frame::{Page, Query, Visit};
use crate::reading::Reading;
use crate::{chart, ui};

const CORE: &str = "core";
const RULES_A_PAGE: usize = 200;
const TABS: [(&str, &str); 5] = [
    (ScopePage::PATH, "Scopes"),
    (ContextPage::PATH, "What an agent gets"),
    (SearchPage::PATH, "Search"),
    (InboxPage::PATH, "Inbox"),
    (HistoryPage::PATH, "History"),
];

#[derive(Template, Serialize)]
#[template(path = "knowledge/scope.html")]
pub struct ScopePage {
    scope: String,
    /// How many rules are passed over.
    from: usize,
    projects: Reading<Projects>,
    rules: Reading<Rules>,
    notes: Reading<NotesView>,
    skills: Reading<Skills>,
    roles: Reading<Roles>,
}

/// A rule in a scope's list.
struct Listed<'a> {
    rule: &'a RuleView,
    /// Whether it is the first of its own scope.
    leads: bool,
    overridden_by: Option<&'a str>,
}

#[derive(Template, Serialize)]
#[template(path = "knowledge/file.html")]
pub struct FilePage {
    file: Reading<FileView>,
    history: Reading<History>,
}

#[derive(Template, Serialize)]
#[template(path = "knowledge/context.html")]
pub struct ContextPage {
    query: Query,
    projects: Reading<Projects>,
    context: Option<Reading<ContextView>>,
    budget: Option<Reading<BudgetView>>,
}

#[derive(Template, Serialize)]
#[template(path = "knowledge/search.html")]
pub struct SearchPage {
    query: Query,
    hits: Option<Reading<Hits>>,
}

#[derive(Template, Serialize)]
#[template(path = "knowledge/inbox.html")]
pub struct InboxPage {
    items: Reading<InboxItems>,
    projects: Reading<Projects>,
    item: Option<Reading<InboxShown>>,
}

#[derive(Template, Serialize)]
#[template(path = "knowledge/history.html")]
pub struct HistoryPage {
    query: Query,
    history: Reading<History>,
    commit: Option<Reading<History>>,
}

impl Page for ScopePage {
    const PATH: &'static str = "/knowledge";

    fn read(visit: &Visit) -> Self {
        let scope = visit.query.get("scope").unwrap_or(CORE.into()).to_lowercase();
        let own = || Some(scope.clone());
        Self {
            from: visit.query.number("from").unwrap_or(0),
            projects: visit.read(ProjectList::default()),
            rules: visit.read(RuleList { project: own(), chain: true, all: false }),
            notes: visit.read(Remember { list: true, scope: own(), ..Remember::default() }),
            skills: visit.read(SkillList { project: own() }),
            roles: visit.read(RoleList { project: own() }),
            scope,
        }
    }

    fn title(&self) -> String {
        self.project().map_or(&self.scope, |project| &project.title).clone()
    }

    fn is_found(&self) -> bool {
        self.rules.value.is_some()
    }
}

impl ScopePage {
    fn project(&self) -> Option<&ProjectView> {
        self.projects.get()?.projects.iter().find(|project| project.id == self.scope)
    }

    fn all_rules(&self) -> &[RuleView] {
        self.rules.get().map_or(&[], |all| &all.rules)
    }

    /// Returns a page of rules, the scope's own first and then those that it inherits, nearest first.
    fn listed(&self) -> Vec<Listed<'_>> {
        let all = self.all_rules();
        let overriders: HashMap<_, _> = all
            .iter()
            .flat_map(|rule| rule.overrides.iter().map(|target| (target, rule.id.as_str())))
            .collect();
        let mut ordered = Vec::from_iter(all);
        let chain = self.project().map_or(std::slice::from_ref(&self.scope), |project| &project.chain);
        ordered.sort_by_key(|rule| {
            (std::cmp::Reverse(chain.iter().position(|id| *id == rule.scope)), &rule.scope)
        });
        let listed =
            |(at, rule): (usize, &&'_ RuleView)| (at, at == self.from || ordered[at - 1].scope != rule.scope);
        let page = ordered.iter().enumerate().skip(self.from).take(RULES_A_PAGE).map(listed);
        page.map(|(at, leads)| Listed {
            rule: ordered[at],
            leads,
            overridden_by: overriders.get(&ordered[at].id).copied(),
        })
        .collect()
    }

    fn next_page(&self) -> Option<usize> {
        self.from.checked_add(RULES_A_PAGE).filter(|next| *next < self.all_rules().len())
    }
}

impl Page for FilePage {
    const PATH: &'static str = "/knowledge/file";
    const NEEDS: Option<&'static str> = Some("path");
    const REFRESH_SECONDS: u32 = 5;

    fn read(visit: &Visit) -> Self {
        let target = std::path::PathBuf::from(visit.query.text("path"));
        Self {
            file: visit.read(FileShow { target: target.clone() }),
            history: visit.read_slowly(FileHistory { target: Some(target), ..FileHistory::default() }, 4),
        }
    }

    fn title(&self) -> String {
        self.file.get().map_or("No such file".into(), |own| ui::path(&own.file))
    }

    fn is_found(&self) -> bool {
        self.file.value.is_some()
    }
}

impl Page for ContextPage {
    const PATH: &'static str = "/knowledge/context";
    const REFRESH_SECONDS: u32 = 5;

    fn read(visit: &Visit) -> Self {
        let (path, project) = (visit.query.get("path"), visit.query.get("project"));
        let topics = visit
            .query
            .text("topic")
            .split([',', ' '])
            .filter(|topic| !topic.is_empty())
            .map(String::from)
            .collect();
        // With no project to start from, a relative path would lie in the base.
        let path = path.map(|path| {
            if project.is_some() || path.starts_with('~') {
                path.into()
            } else {
                std::path::Path::new("~").join(path)
            }
        });
        let context =
            (path.is_some() || project.is_some()).then(|| visit.read(Context { path, topics, project }));
        let place = context.as_ref().and_then(Reading::get).map(|found| found.path.clone());
        Self {
            query: visit.query.clone(),
            projects: visit.read(ProjectList::default()),
            context,
            budget: place.map(|path| visit.read_slowly(Budget { path: Some(path), ..Budget::default() }, 2)),
        }
    }

    fn title(&self) -> String {
        "What an agent gets".into()
    }
}

impl ContextPage {
    fn load(agent: &AgentBudget, budget: &BudgetView) -> ui::Markup {
        chart::bar(agent.startup_bytes as f64, budget.ceiling_bytes as f64)
    }

    fn kilobytes(bytes: &usize) -> String {
        format!("{:.1} KB", *bytes as f64 / 1024.0)
    }
}

impl Page for SearchPage {
    const PATH: &'static str = "/knowledge/search";

    fn read(visit: &Visit) -> Self {
        let search = |words| Search {
            query: vec![words],
            all: visit.query.get("scope").is_none(),
            scope: visit.query.get("scope"),
            limit: Some(50),
        };
        Self {
            query: visit.query.clone(),
            hits: visit.query.get("q").map(|words| visit.read_slowly(search(words), 5)),
        }
    }

    fn title(&self) -> String {
        "Search".into()
    }
}

impl SearchPage {
    fn address(hit: &Hit) -> Option<String> {
        match hit.kind {
            HitKind::Rule | HitKind::Note => Some(ui::editor(&hit.path)),
            HitKind::Skill => hit.path.ends_with("SKILL.md").then(|| ui::editor(&hit.path)),
            HitKind::Inbox => Some(InboxPage::PATH.into()),
            HitKind::Handoff | HitKind::Progress => None,
        }
    }
}

impl Page for InboxPage {
    const PATH: &'static str = "/knowledge/inbox";

    fn read(visit: &Visit) -> Self {
        Self {
            projects: visit.read(ProjectList::default()),
            item: visit.query.get("name").map(|name| visit.read(InboxShow { name, file: None })),
            items: visit.read_slowly(InboxList {}, 5),
        }
    }

    fn title(&self) -> String {
        "Inbox".into()
    }
}

impl Page for HistoryPage {
    const PATH: &'static str = "/knowledge/history";

    fn read(visit: &Visit) -> Self {
        let history = |commit| FileHistory {
            target: visit.query.get("path").map(Into::into),
            commit,
            limit: Some(100),
        };
        Self {
            query: visit.query.clone(),
            history: visit.read(history(None)),
            commit: visit.query.get("commit").map(|id| visit.read(history(Some(id)))),
        }
    }

    fn title(&self) -> String {
        "History".into()
    }
}

fn tabs(current: &str) -> ui::Markup {
    let tab = |(path, label): (&str, &str)| {
        format!(
            "<a href=\"{path}\"{}>{label}</a>",
            if path == current { " aria-current=\"page\"" } else { "" }
        )
    };
    askama::filters::Safe(format!(
        "<nav class=\"tabs\" aria-label=\"Knowledge\">{}</nav>",
        TABS.map(tab).concat()
    ))
}
