//! Reading a SKILL.md, and holding it to the specification.

use jarvis_model::Problem;
use jarvis_model::front_matter::{self, Entry, scalar, texts};
use jarvis_model::text::one_line;
use jarvis_model::toml_reader::is_misspelling;
use serde_json::Value;

use super::{Skill, is_valid_name, steps};

const MAX_DESCRIPTION: usize = 1024;
const MAX_COMPATIBILITY: usize = 500;

impl Skill {
    pub(crate) fn parse(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (entries, body_start) = match front_matter::split(&self.file, &text) {
            Ok(parts) => parts,
            Err(problem) => {
                let cure = "start the file with lines `key: value`, between two lines `---`".into();
                return self.problems.push(Problem { cure, ..problem });
            }
        };
        self.body = text[body_start..].trim().into();
        let matter: Vec<_> = text[..body_start].lines().collect();
        for (at, entry) in entries.iter().enumerate() {
            let end = entries.get(at + 1).map_or(matter.len(), |next| next.line) - 1;
            let written = &matter[entry.line - 1..end];
            if serde_saphyr::from_str::<Value>(&written.join("\n")).is_err() {
                let message =
                    format!("`{}` is not valid YAML, and a strict agent may skip this skill", entry.key);
                self.warn(entry.line, "loose-front-matter", message, "put its value in quotes");
            }
            if entries[..at].iter().any(|earlier| earlier.key == entry.key) {
                self.reject(entry.line, format!("`{}` is given twice", entry.key), "join the two");
            } else {
                self.set(entry, written);
            }
        }
        // As in `.gitignore`, a first slash may mean the project's top.
        let anchored =
            self.write_once.iter().filter_map(|pattern| pattern.strip_prefix('/')).map(String::from);
        self.write_once.extend(anchored.collect::<Vec<_>>());
        for (key, example) in [("name", self.name.clone()), ("description", "What it does. Use when…".into())]
        {
            if entries.iter().all(|entry| entry.key != key) {
                self.reject(
                    1,
                    format!("this skill has no `{key}`"),
                    format!("add `{key}: {example}` to its front matter"),
                );
            }
        }
    }

    fn set(&mut self, entry: &Entry, written: &[&str]) {
        let (line, text) = (entry.line, scalar(&entry.value));
        match entry.key.replace('-', "_").as_str() {
            "name" if !is_valid_name(&text) => self.reject(
                line,
                format!("`{text}` cannot be a skill's name"),
                "use up to 64 lowercase letters, digits and single hyphens, as the folder's name too",
            ),
            "name" if text != self.name => self.reject(
                line,
                format!("this skill is named `{text}`, and its folder `{}`", self.name),
                "give the two one name",
            ),
            "description" => {
                self.description = one_line(&text);
                if !(1..=MAX_DESCRIPTION).contains(&self.description.chars().count()) {
                    let message = format!("a description has 1 to {MAX_DESCRIPTION} characters");
                    self.reject(line, message, "say briefly what the skill does, and when to use it");
                }
            }
            "compatibility" if text.chars().count() > MAX_COMPATIBILITY => {
                self.reject(
                    line,
                    format!("`compatibility` has at most {MAX_COMPATIBILITY} characters"),
                    "shorten it",
                );
            }
            "metadata" => self.write_once.extend(steps::outputs(written)),
            "name" | "license" | "compatibility" | "allowed_tools" => {}
            "write_once" => match texts(&entry.value) {
                Ok(paths) => self.write_once.extend(paths),
                Err(reason) => self.reject(
                    line,
                    format!("`write_once` cannot be read: {reason}"),
                    "write a list, as in `write_once: [\"out/**\"]`",
                ),
            },
            "steps" => {
                let faults;
                (self.steps, faults) = steps::read(&entry.value, written);
                self.write_once.extend(self.steps.iter().flat_map(|step| step.write_once.clone()));
                // A slip elsewhere in a step must not leave its outputs open.
                self.write_once
                    .extend((!faults.is_empty()).then(|| steps::outputs(written)).into_iter().flatten());
                for (offset, reason) in faults {
                    self.reject(line + offset, format!("a step cannot be read: {reason}"), steps::CURE);
                }
            }
            key => {
                let meant = ["steps", "write_once"].into_iter().find(|known| is_misspelling(key, known));
                let cure = meant
                    .map_or("move it under `metadata`, unless an agent of yours reads it".into(), |known| {
                        format!("did you mean `{known}`?")
                    });
                self.warn(
                    line,
                    "unknown-key",
                    format!("`{}` is not in the Agent Skills format", entry.key),
                    cure,
                );
            }
        }
    }

    fn reject(&mut self, line: usize, message: String, cure: impl Into<String>) {
        self.problems.push(Problem::error("skill", &self.file, line, message, cure));
    }

    fn warn(&mut self, line: usize, code: &str, message: String, cure: impl Into<String>) {
        self.problems.push(Problem::warning(code, &self.file, line, message, cure));
    }
}
