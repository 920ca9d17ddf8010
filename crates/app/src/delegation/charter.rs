//! All that the base and the user's own checkouts say about one task. Nothing here is read from its worktrees.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jarvis_knowledge::{Library, Location, MAX_FILE_BYTES, Role, Scope, Scopes, Settings};
use jarvis_model::{Backend, Problem, TaskRules};
use jarvis_sys::path::{real, with_slashes};
use jarvis_tasks::evidence::Check;
use jarvis_tasks::{Hold, HoldKind, Repo, RepositoryError, Task, Terms};

use crate::{App, AppError, confinement, policy_files};

pub(crate) struct Charter<'s> {
    pub library: Library<'s>,
    /// One for each of the task's repositories.
    pub fields: Vec<Field<'s>>,
    /// The choices of the settings, the cards and the command line, the narrowest winning.
    pub rules: TaskRules,
    pub backend: Backend,
    /// That of a task in a wave.
    pub role: Option<Role>,
    pub terms: Terms,
    /// Those that the request brings in.
    pub topics: Vec<String>,
    /// The folder that holds all worktrees.
    pub root: PathBuf,
    pub check_timeout: Duration,
    /// The errors in its rule files, and what is doubtful in the settings and its cards.
    pub warnings: Vec<String>,
}

/// One repository of a task, at the user's checkout.
pub(crate) struct Field<'s> {
    pub repo: Repo,
    pub here: Location<'s>,
    /// Its project with those above it, and the packages within it with theirs.
    members: Vec<&'s Scope>,
    /// Widest first.
    layers: Vec<Layer>,
}

/// One table `[tasks]`.
struct Layer {
    rules: TaskRules,
    /// Where its commands run and its paths start, from the checkout's top.
    folder: String,
    /// Whether it is a package's, and so holds only where that changes.
    is_inner: bool,
}

impl<'s> Charter<'s> {
    pub fn of(app: &App, scopes: &'s Scopes, task: &Task) -> Result<Self, AppError> {
        // Where there is no repository there is no project, and its rules would seem to have changed.
        if let Some(repo) = task.repos.iter().find(|repo| !repo.checkout.is_dir() && !repo.common.is_dir()) {
            return Err(RepositoryError::Gone(repo.checkout.clone()).into());
        }
        let (mut settings, problems) = Settings::load(&app.base);
        require_sound(&problems)?;
        let mut charter = Self {
            library: Library::new(scopes),
            fields: Vec::new(),
            rules: TaskRules::default(),
            backend: Backend::usual(),
            role: None,
            terms: Terms::default(),
            topics: Vec::new(),
            root: app.worktrees_root(&settings),
            check_timeout: settings.check_timeout,
            warnings: Vec::new(),
        };
        charter.warn(&problems);
        charter.add_terms("[tasks] in the settings".into(), &settings.tasks);
        for repo in &task.repos {
            charter.add_field(app, repo, &settings.tasks, task)?;
        }
        // The first repository has the last word.
        for layer in
            charter.fields.iter().rev().flat_map(|field| &field.layers).filter(|layer| !layer.is_inner)
        {
            charter.rules.narrow(&layer.rules);
        }
        charter.rules.narrow(&task.chosen);
        if let Some((name, field)) =
            task.berth.as_ref().and_then(|berth| berth.role.as_ref()).zip(charter.fields.first())
        {
            let role = super::role::find(&charter.library, &field.here, name)?;
            let limits = role.confinement.in_words().join("\n");
            charter.terms.add(
                format!("the role {name}"),
                &format!("{limits}\n{:?}\n{}", (role.agent, &role.models), role.brief),
            );
            charter.role = Some(role);
        }
        // The settings may do without a sandbox for tasks alone.
        settings.sandbox = settings.tasks.sandbox.or(settings.sandbox);
        charter.backend = confinement::backend(charter.rules.sandbox, &settings)?;
        charter.terms.add("the kind of sandbox".into(), charter.backend.name());
        Ok(charter)
    }

    /// Returns the hold of a task whose plan was made under other terms.
    pub fn voids(&self, task: &Task) -> Option<Hold> {
        task.terms
            .change(&self.terms)
            .map(|change| Hold::new(HoldKind::Voided, format!("{change} after the plan was made")))
    }

    /// Returns the set-up command of each repository that has one.
    pub fn setups(&self) -> Vec<Option<Check>> {
        let setup = |field: &Field| {
            let mut own = field.layers.iter().rev().filter(|layer| !layer.is_inner);
            own.find_map(|layer| {
                Some(Check::new(layer.rules.setup.as_ref()?, &field.repo.qualify(&layer.folder)))
            })
        };
        self.fields.iter().map(setup).collect()
    }

    /// Returns the projects' own checks and the rules' checks for the files that changed in each repository.
    pub fn checks(&self, changed: &[Vec<String>]) -> Vec<Check> {
        let mut checks = Vec::new();
        for (field, paths) in self.fields.iter().zip(changed) {
            let applies = |layer: &&Layer| {
                !layer.is_inner || paths.iter().any(|path| Path::new(path).starts_with(&layer.folder))
            };
            for layer in field.layers.iter().filter(applies) {
                checks.extend(
                    layer
                        .rules
                        .checks
                        .iter()
                        .map(|command| Check::new(command, &field.repo.qualify(&layer.folder))),
                );
            }
            let mut seen = BTreeSet::new();
            for place in paths
                .iter()
                .map(|path| field.locate(self.library.scopes, path))
                .filter(|place| field.holds(place))
            {
                for item in self.library.chain(&place).select(&place, &self.topics).items {
                    let Some(command) = item.rule().and_then(|rule| rule.check.as_ref()) else { continue };
                    let folder = field.repo.qualify(&field.relative(&item.folder).unwrap_or_default());
                    if seen.insert((item.name(), folder.clone())) {
                        checks.push(Check { rules: vec![item.name()], ..Check::new(command, &folder) });
                    }
                }
            }
        }
        checks
    }

    /// Returns, in words, what an approval covers besides the plan.
    pub fn conditions(&self) -> Vec<String> {
        let rules = &self.rules;
        let mut all = vec![format!("Sandbox: {}", self.backend.name())];
        all.extend(self.setups().into_iter().flatten().map(|setup| format!("Set-up: {}", setup.command)));
        all.extend(
            self.checks(&vec![Vec::new(); self.fields.len()])
                .iter()
                .map(|check| format!("Project check: {}", check.command)),
        );
        all.extend(self.paths().iter().map(|paths| format!("May change: {paths}")));
        all.extend((rules.web == Some(true)).then(|| "Web tools: on".into()));
        all.extend(
            (!rules.mcp_servers.is_empty()).then(|| format!("MCP servers: {}", rules.mcp_servers.join(", "))),
        );
        all.extend(rules.reviewer.map(|agent| format!("Reviewer: {}", agent.title())));
        all
    }

    /// Returns each list of allowed paths, in words.
    pub fn paths(&self) -> Vec<String> {
        let of_field = |field: &Field| {
            let limited = field.layers.iter().filter(|layer| !layer.rules.paths.is_empty());
            Vec::from_iter(limited.map(|layer| match field.repo.qualify(&layer.folder).as_str() {
                "" => layer.rules.paths.join(", "),
                folder => format!("in {folder}/: {}", layer.rules.paths.join(", ")),
            }))
        };
        self.fields.iter().flat_map(of_field).collect()
    }

    /// Returns each of some paths of a repository that the task may not change, with the reason.
    pub fn trespasses(
        &self,
        app: &App,
        field: &Field<'s>,
        paths: &[String],
    ) -> Result<Vec<(String, String)>, AppError> {
        let policy = crate::rulebook::policy_at(app, &self.library, &field.here);
        let limited = field.layers.iter().filter(|layer| !layer.rules.paths.is_empty());
        let lists = limited
            .map(|layer| Ok((layer, patterns(&layer.rules.paths)?)))
            .collect::<Result<Vec<_>, AppError>>()?;
        let oversteps = self.role.as_ref().map(|role| super::role::write_judge(app, role, &field.here.path));
        let reason = |path: &String| {
            let place = field.locate(self.library.scopes, path);
            let leaves_out =
                |(layer, list): &&(&Layer, Gitignore)| match Path::new(path).strip_prefix(&layer.folder) {
                    Ok(inner) => !list.matched_path_or_any_parents(inner, false).is_ignore(),
                    Err(_) => !layer.is_inner,
                };
            Some(match lists.iter().find(leaves_out) {
                Some((layer, _)) => format!("the task may change only {}", layer.rules.paths.join(", ")),
                None if !field.holds(&place) => {
                    format!("this belongs to another project, `{}`", place.scope.id())
                }
                None if policy.is_read_only(&place.path) || policy.is_private(&place.path) => {
                    "the policy protects this".into()
                }
                None if path.split('/').any(|part| part == ".jarvis") => {
                    "these are the rules that the task is judged by".into()
                }
                None => oversteps.as_ref()?(&place.path)?,
            })
        };
        Ok(paths.iter().filter_map(|path| Some((path.clone(), reason(path)?))).collect())
    }

    fn add_field(
        &mut self,
        app: &App,
        repo: &Repo,
        general: &TaskRules,
        task: &Task,
    ) -> Result<(), AppError> {
        let scopes = self.library.scopes;
        let here = scopes.locate(&repo.checkout.join(&repo.start));
        let mut field =
            Field { repo: repo.clone(), members: Vec::new(), layers: Vec::new(), here: here.clone() };
        let (start, own) = (with_slashes(&repo.start), scopes.lineage(here.scope));
        field.layers.push(Layer { rules: general.clone(), folder: start.clone(), is_inner: false });
        let mut policies = BTreeSet::new();
        for place in [here.clone()].into_iter().chain(packages_within(scopes, &here)) {
            self.add_rules(&place, &task.request);
            for found in policy_files::of_chain(app, scopes, &place) {
                require_sound(&found.problems)?;
                if policies.insert(found.file.clone()) {
                    let text = jarvis_sys::fs::read_text(&found.file, MAX_FILE_BYTES)?;
                    self.terms.add(format!("the policy {}", app.short(&found.file)), &text);
                }
            }
            for scope in scopes.lineage(place.scope) {
                if field.members.iter().any(|member| member.id() == scope.id()) {
                    continue;
                }
                field.members.push(scope);
                let problems = scopes.problems().iter().filter(|problem| problem.file == scope.card_file());
                require_sound(problems.clone())?;
                self.warn(problems);
                let Some(rules) = scope.tasks() else { continue };
                self.add_terms(format!("[tasks] on the card of {}", scope.id()), rules);
                let folder =
                    place.root_of(scope).or(place.roots().next()).and_then(|root| field.relative(root));
                let is_inner = own.iter().all(|member| member.id() != scope.id());
                field.layers.push(Layer {
                    rules: rules.clone(),
                    folder: folder.unwrap_or(start.clone()),
                    is_inner,
                });
            }
        }
        let paths = TaskRules { paths: task.chosen.paths.clone(), ..TaskRules::default() };
        field.layers.push(Layer { rules: paths, folder: String::new(), is_inner: false });
        field.layers.iter().try_for_each(|layer| patterns(&layer.rules.paths).map(drop))?;
        self.fields.push(field);
        Ok(())
    }

    fn add_rules(&mut self, place: &Location<'s>, request: &str) {
        let (chain, request) = (self.library.chain(place), request.to_lowercase());
        for document in chain.links.iter().map(|link| &link.document) {
            self.terms.add(
                format!("the rule file {}", document.address()),
                &(document.routing() + &document.guidance),
            );
            for rule in &document.rules {
                self.terms.add(format!("rule {}", rule.id), rule.digest().as_str());
            }
        }
        self.topics.extend(
            chain
                .topics()
                .iter()
                .filter(|topic| topic.is_in_prompt(&request))
                .map(|topic| topic.name().into()),
        );
        self.warn(chain.problems.iter().filter(|problem| problem.is_error()));
    }

    fn warn<'p>(&mut self, problems: impl IntoIterator<Item = &'p Problem>) {
        for warning in problems.into_iter().map(|problem| format!("{problem}; {}", problem.cure)) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Limits are left out, so that one can be raised for a task that ran into it.
    fn add_terms(&mut self, name: String, rules: &TaskRules) {
        let TaskRules { reviewer, setup, checks, paths, web, mcp_servers, .. } = rules.clone();
        let binding = TaskRules { reviewer, setup, checks, paths, web, mcp_servers, ..TaskRules::default() };
        if binding != TaskRules::default() {
            let TaskRules { reviewer, setup, checks, paths, web, mcp_servers, .. } = binding;
            self.terms.add(
                name,
                &serde_json::json!([reviewer, setup, checks, paths, web, mcp_servers]).to_string(),
            );
        }
    }
}

impl<'s> Field<'s> {
    /// A changed link belongs to the place where it stands, wherever it leads.
    fn locate(&self, scopes: &'s Scopes, path: &str) -> Location<'s> {
        scopes.locate_real(self.repo.checkout.join(path))
    }

    fn holds(&self, place: &Location) -> bool {
        self.members.iter().any(|member| member.id() == place.scope.id())
    }

    fn relative(&self, folder: &Path) -> Option<String> {
        folder.strip_prefix(&self.repo.checkout).ok().map(with_slashes)
    }
}

/// Returns the projects below a place, in the checkout that it is in.
fn packages_within<'s>(scopes: &'s Scopes, here: &Location<'s>) -> Vec<Location<'s>> {
    let Some(checkout) = jarvis_sys::git::Checkout::holding(&here.path) else { return Vec::new() };
    let tops = checkout.worktrees();
    let visible = scopes.all().iter().filter(|scope| scopes.is_visible_from(scope, here.scope));
    // A card's source is known at the usual checkout, and the user may be in another.
    let twin = |folder: PathBuf| {
        let folder = real(&folder);
        Some(checkout.root.join(tops.iter().find_map(|top| folder.strip_prefix(top).ok())?))
    };
    let folders = visible.flat_map(|scope| scopes.source_folders(scope)).filter_map(twin);
    let below: BTreeSet<_> =
        folders.filter(|folder| folder.starts_with(&here.path) && *folder != here.path).collect();
    below.into_iter().map(|folder| scopes.locate_real(folder)).collect()
}

fn patterns(paths: &[String]) -> Result<Gitignore, AppError> {
    let mut builder = GitignoreBuilder::new("");
    let added =
        paths.iter().try_for_each(|path| builder.add_line(None, path.trim_start_matches("./")).map(drop));
    added.and_then(|()| builder.build()).map_err(|error| {
        AppError::failed(
            format!("the task's paths cannot be read: {error}"),
            "write each as a line of .gitignore, as in src/**",
        )
    })
}

/// What a task is bound by must be known for sure, so no earlier version of a file stands in.
pub(super) fn require_sound<'p>(problems: impl IntoIterator<Item = &'p Problem>) -> Result<(), AppError> {
    problems.into_iter().find(|problem| problem.is_error()).map_or(Ok(()), |problem| {
        Err(AppError::failed(
            problem.to_string().replace(policy_files::LAST_GOOD_HOLDS, ""),
            problem.cure.clone(),
        ))
    })
}
