//! Adding and removing rules.

use std::fmt::Write;
use std::path::PathBuf;

use jarvis_model::FORMAT;
use jarvis_model::text::one_line;

use super::slug;
use crate::base::read_for_edit;
use crate::scope::{CARD_FILE, TEAM_FOLDER};
use crate::{Change, Document, Field, KnowledgeError, Library, Location, Rule, Scope};

/// A rule to write.
#[derive(Clone, Debug, Default)]
pub struct NewRule {
    pub id: String,
    pub title: String,
    /// The text of each field but `Overrides`. That of `Check` is the bare command.
    pub fields: Vec<(Field, String)>,
    pub overrides: Option<String>,
    pub paths: Vec<String>,
    pub topics: Vec<String>,
    pub commands: Vec<String>,
    pub words: Vec<String>,
}

impl<'a> Library<'a> {
    /// Returns every document of every module and of every scope that is not archived.
    pub fn all_documents(&self, here: &Location) -> Vec<std::rc::Rc<Document>> {
        let scopes = self.scopes.all().iter().filter(|scope| !scope.is_archived());
        self.module_documents()
            .into_iter()
            .chain(scopes.flat_map(|scope| self.documents(scope, here)))
            .collect()
    }

    /// Plans a file with one new rule in `scope`, and returns that file too.
    pub fn plan_rule(
        &self,
        scope: &'a Scope,
        here: &Location,
        new: &NewRule,
    ) -> Result<(Change, PathBuf), KnowledgeError> {
        let id = new.id.to_uppercase();
        if !Rule::is_valid_id(&id) {
            return Err(KnowledgeError::refused(
                format!("`{}` cannot be a rule's ID", new.id),
                "join letters and digits with hyphens, as in WEB-FETCH-001",
            ));
        }
        let text = new.text(&id, self.target(scope, here, new)?.as_deref());
        let mut change = Change::new(format!("Add the rule {id}"));
        let documents = self.all_documents(here);
        if let Some(holder) =
            documents.iter().find(|document| document.rules.iter().any(|rule| rule.id == id))
        {
            if holder.scope == scope.id()
                && read_for_edit(&holder.file).is_ok_and(|old| old.as_ref() == Some(&text))
            {
                return Ok((change, holder.file.clone()));
            }
            return Err(KnowledgeError::refused(
                format!("there is already a rule {id}, in {}", holder.file.display()),
                format!(
                    "choose another ID, edit that file, or replace it in one place with `jarvis rule override {id}`"
                ),
            ));
        }
        let folder = self.folder_for_new_rules(scope, here, &mut change)?;
        let names = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
        let mut files = names.map(|suffix| folder.join(format!("{}{suffix}.md", slug(&id))));
        let file = files.find(|file| file.symlink_metadata().is_err()).unwrap_or_default();
        let written = Document::parse(&file, &text);
        if let Some(problem) = written.problems.first() {
            return Err(KnowledgeError::refused(&problem.message, &problem.cure));
        } else if !matches!(written.rules.as_slice(), [rule] if rule.id == id) {
            return Err(KnowledgeError::refused(
                format!("{id} would not be read as a rule"),
                "give it an --invariant",
            ));
        }
        change.write(file.clone(), text);
        Ok((change, file))
    }

    /// Returns the `Overrides` field for a new rule, which pins the target as it reads today.
    fn target(
        &self,
        scope: &'a Scope,
        here: &Location,
        new: &NewRule,
    ) -> Result<Option<String>, KnowledgeError> {
        let Some(id) = new.overrides.as_ref().map(|id| id.to_uppercase()) else { return Ok(None) };
        let chain = self.build_chain(scope, here);
        let (document, target) = chain.rules().find(|(_, rule)| rule.id == id).ok_or_else(|| {
            KnowledgeError::refused(
                format!("{id} is not in the chain of `{}`: {}", scope.id(), chain.ids().join(" > ")),
                format!("`jarvis rule list --project {}` shows the rules that it can override", scope.id()),
            )
        })?;
        if document.scope == scope.id() && new.paths.is_empty() && new.topics.is_empty() {
            return Err(KnowledgeError::refused(
                format!("{id} belongs to `{}` itself, so this would replace it everywhere", scope.id()),
                format!("say where with --project, --paths or --topic, or edit {}", document.file.display()),
            ));
        }
        Ok(Some(format!("{id} (at {})", target.digest().short())))
    }

    fn folder_for_new_rules(
        &self,
        scope: &Scope,
        here: &Location,
        change: &mut Change,
    ) -> Result<PathBuf, KnowledgeError> {
        if scope.card.rules_address.is_none() {
            return Ok(scope.folder.join("rules"));
        }
        let mut roots = self.roots(scope, here);
        roots.retain(|root| root.is_dir());
        let shelf = self.addressed_shelf(scope, &roots).ok_or_else(|| {
            KnowledgeError::refused(
                format!("`{}` keeps its rules in its repository, which is not on this machine", scope.id()),
                format!("run `jarvis project add PATH --id {}` for its checkout", scope.id()),
            )
        })?;
        let team_card =
            shelf.folder.parent().filter(|team| team.ends_with(TEAM_FOLDER)).map(|team| team.join(CARD_FILE));
        if let Some(card) = team_card.filter(|card| shelf.repository.is_some() && !card.exists()) {
            change.write(card, format!("format = {FORMAT}\n"));
        }
        Ok(shelf.folder)
    }
}

impl Document {
    /// Plans cutting one rule out of this file, which goes too if nothing else is in it.
    pub fn plan_removal(&self, id: &str) -> Result<Change, KnowledgeError> {
        let mut text = read_for_edit(&self.file)?.unwrap_or_default();
        let current = Self::parse(&self.file, &text);
        let mut change = Change::new(format!("Remove the rule {id}"));
        let Some(rule) = current.rules.iter().find(|rule| rule.id == id) else { return Ok(change) };
        let was_last = rule.bytes.end == text.len();
        text.replace_range(rule.bytes.clone(), "");
        while was_last && (text.ends_with("\n\n") || text.ends_with("\n\r\n")) {
            text.truncate(text.len() - if text.ends_with("\r\n") { 2 } else { 1 });
        }
        if current.rules.len() == 1
            && current.guidance.is_empty()
            && !text.contains("<!--")
            && !self.file.is_symlink()
        {
            change.remove(self.file.clone());
        } else {
            change.write(self.file.clone(), text);
        }
        Ok(change)
    }
}

impl NewRule {
    fn text(&self, id: &str, overrides: Option<&str>) -> String {
        let mut text = String::new();
        let lists = [
            ("paths", &self.paths),
            ("topics", &self.topics),
            ("commands", &self.commands),
            ("words", &self.words),
        ];
        for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            let items: Vec<_> =
                items.iter().map(|item| serde_json::Value::from(item.as_str()).to_string()).collect();
            let _ = writeln!(text, "{key}: [{}]", items.join(", "));
        }
        if !text.is_empty() {
            text = format!("---\n{text}---\n");
        }
        let _ = writeln!(text, "{}", one_line(&format!("### {id}: {}", self.title)));
        for (field, value) in self.fields.iter().filter(|(_, value)| !value.trim().is_empty()) {
            // On one line, a value cannot start a field or a rule of its own.
            let value = if *field == Field::Check { as_code(value.trim()) } else { one_line(value) };
            let _ = writeln!(text, "- {}: {value}", field.label());
        }
        if let Some(overrides) = overrides {
            let _ = writeln!(text, "- {}: {overrides}", Field::Overrides.label());
        }
        text
    }
}

/// Returns a command as Markdown code, fenced with more backticks than it holds.
fn as_code(command: &str) -> String {
    let longest = command.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    if command.contains('\n') {
        let fence = "`".repeat(longest.max(2) + 1);
        return format!("\n{fence}\n{command}\n{fence}").replace('\n', "\n  ");
    }
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{command}{pad}{fence}")
}
