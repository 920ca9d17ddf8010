//! Gathering the policy files that bear on an action.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Location, MAX_FILE_BYTES, Scopes};
use jarvis_model::Problem;
use jarvis_policy::{Policy, PolicyFile};

use crate::App;

const POLICY_FILE: &str = "policy.toml";

pub(crate) struct Rulebook {
    pub policy: Policy,
    /// The fault of an unusable policy file in the working folder's own chain.
    pub blocking: Option<Problem>,
    pub problems: Vec<Problem>,
}

impl Rulebook {
    pub fn empty(app: &App) -> Self {
        Self { policy: Policy::new(&app.world.home), blocking: None, problems: Vec::new() }
    }

    /// Reads the policy of every scope in the base, since a protected path holds from any folder.
    pub fn load(app: &App, scopes: &Scopes, here: &Location, touched: &[Location]) -> Self {
        let mut rulebook = Self::empty(app);
        let files = scopes.all().iter().map(|scope| scope.folder.join(POLICY_FILE));
        let parsed = match app.cache("policies") {
            Some(cache) => cache.parse_all(files, read),
            None => files.filter(|file| file.exists()).map(|file| (file.clone(), read(&file))).collect(),
        };
        let lineage = scopes.lineage(here.scope);
        // The files come back in the order of the scopes.
        let mut remaining = scopes.all().iter();
        for (file, parsed) in parsed {
            let Some(scope) = remaining.find(|scope| file.parent() == Some(&scope.folder)) else { break };
            let mut anchors = scopes.source_folders(scope);
            anchors.extend(
                touched.iter().chain([here]).filter_map(|place| place.root_of(scope)).map(PathBuf::from),
            );
            anchors.sort_unstable();
            anchors.dedup();
            rulebook.add(&file, parsed, &anchors, lineage.iter().any(|member| member.id() == scope.id()));
        }
        for root in touched.iter().chain([here]).flat_map(Location::roots).collect::<BTreeSet<_>>() {
            rulebook.add_team_policy(scopes, root, here.roots().any(|own| own == root));
        }
        rulebook
    }

    /// Adds the policy that a repository keeps beside a source. It can only protect more.
    pub fn add_team_policy(&mut self, scopes: &Scopes, root: &Path, in_chain: bool) {
        if let Some(file) =
            scopes.team_folder(root).map(|team| team.join(POLICY_FILE)).filter(|file| file.exists())
        {
            self.add(&file, read(&file), &[root.into()], in_chain);
        }
    }

    fn add(
        &mut self,
        file: &Path,
        (policy, problems): (Option<PolicyFile>, Vec<Problem>),
        anchors: &[PathBuf],
        in_chain: bool,
    ) {
        match policy {
            Some(policy) => self.policy.add(&policy, file, anchors),
            None if in_chain && self.blocking.is_none() => {
                self.blocking = problems.iter().find(|problem| problem.is_error()).cloned();
            }
            None => {}
        }
        self.problems.extend(problems);
    }
}

fn read(file: &Path) -> (Option<PolicyFile>, Vec<Problem>) {
    match jarvis_sys::fs::read_text(file, MAX_FILE_BYTES) {
        Ok(text) => PolicyFile::parse(&text, file),
        Err(error) => {
            let cure = "make it a UTF-8 file that you can read";
            (
                None,
                vec![Problem::error("unreadable", file, 1, format!("cannot read this file: {error}"), cure)],
            )
        }
    }
}
