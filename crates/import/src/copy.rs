//! Copying each file's text into the scope, once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jarvis_model::copy::Stamp;
use jarvis_model::{Problem, front_matter, prose, secret_line};
use jarvis_sys::fs::{optional, read_text};
use jarvis_sys::git::Checkout;
use jarvis_sys::path::{expand, real};

use crate::source::{Kind, Route, Source, filled_lines, quoted};
use crate::{Account, Plan, Request, numbered, slug, subagent};

/// A file in the scope that an import may have written.
struct Existing {
    from: Option<String>,
    body: String,
    stamp: Option<Stamp>,
}

struct Copier<'a> {
    plan: &'a mut Plan,
    taken: HashSet<PathBuf>,
}

pub fn plan(request: &Request, sources: &[Source], plan: &mut Plan) {
    let mut copier = Copier { plan, taken: HashSet::new() };
    let mut sent: HashMap<String, Vec<&Route>> = HashMap::new();
    let mut roles = HashSet::new();
    for source in sources {
        if source.kind == Kind::Subagent {
            copier.role(request, source, &mut roles);
            continue;
        }
        let is_known = |wording: &str| {
            sent.get(wording).is_some_and(|routes| routes.iter().any(|route| route.covers(&source.route)))
        };
        let body = prose::without_known(&source.body(), is_known);
        let mut account = source.account();
        (account.duplicate, account.imported) = (account.imported - filled_lines(&body), filled_lines(&body));
        let body = if source.is_local { copier.without_secrets(source, &body, &mut account) } else { body };
        let stem = slug(
            source
                .name
                .rsplit_once('.')
                .filter(|(stem, _)| !stem.is_empty())
                .map_or(&source.name, |(stem, _)| stem),
            80,
        );
        let file = copier.place(&request.scope.join("rules").join("imported"), &stem, source);
        let keys = source.route.front_matter() + if source.is_local { "local: true\n" } else { "" };
        let held = copier.store(source, file, &keys, body, account);
        prose::wordings(&held).for_each(|wording| sent.entry(wording).or_default().push(&source.route));
    }
    // What one branch lacks, the others may still have.
    if request.root.and_then(Checkout::holding).is_none_or(|checkout| checkout.linked_branch().is_none()) {
        copier.drop_orphans(request);
    }
}

impl Copier<'_> {
    fn role(&mut self, request: &Request, source: &Source, known: &mut HashSet<(String, String)>) {
        let mut account = source.account();
        match subagent::read(source) {
            Ok(Some(role)) if known.insert((role.name.clone(), role.brief.trim().into())) => {
                let file = self.place(&request.scope.join("roles"), &role.name, source);
                self.store(source, file, &role.front_matter, role.brief, account);
                return;
            }
            Ok(Some(_)) => account.duplicate = std::mem::take(&mut account.imported),
            Ok(None) => account.generated += std::mem::take(&mut account.imported),
            Err(problem) => {
                account.skipped = std::mem::take(&mut account.imported);
                self.plan.problems.push(problem);
            }
        }
        self.plan.files.push(account);
    }

    /// A secret that is in no repository yet must not get into the base's.
    fn without_secrets(&mut self, source: &Source, body: &str, account: &mut Account) -> String {
        let holds_secret = |block: &&prose::Block| secret_line(block.text(body)).is_some();
        let blocks = prose::blocks(body);
        let kept = prose::join(body, blocks.iter().filter(|block| !holds_secret(block)));
        account.skipped = account.imported - filled_lines(&kept);
        account.imported -= account.skipped;
        if let Some(line) = secret_line(&source.text).filter(|_| account.skipped > 0) {
            let message = "this looks like a secret, so its paragraph is not copied into the base";
            let cure = "name the variable that holds it instead";
            self.plan.problems.push(Problem::warning("secret", &source.file, line, message, cure));
        }
        kept
    }

    /// Removes each copy whose original is gone or no longer imported, unless the user has edited it.
    fn drop_orphans(&mut self, request: &Request) {
        let folders = [request.scope.join("rules").join("imported"), request.scope.join("roles")];
        let files = folders.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        for file in files.filter(|file| !self.taken.contains(file)) {
            let from = existing(&file).filter(|old| !old.is_edited()).and_then(|old| old.from);
            let original = from.map(|from| real(&expand(&from, request.top(), &request.machine.home)));
            let has_fault =
                |original: &Path| self.plan.problems.iter().any(|problem| real(&problem.file) == original);
            if original.is_some_and(|original| !has_fault(&original)) {
                self.plan.orphans.push(file.clone());
                self.plan.edits.insert(file, None);
            }
        }
    }

    /// Returns the file that holds this source already, or else the first free name.
    fn place(&mut self, folder: &Path, stem: &str, source: &Source) -> PathBuf {
        let is_usable = |file: &PathBuf| {
            !self.taken.contains(file)
                && existing(file).is_none_or(|old| old.from.as_ref() == Some(&source.name))
        };
        let file =
            numbered(stem).map(|name| folder.join(format!("{name}.md"))).find(is_usable).unwrap_or_default();
        self.taken.insert(file.clone());
        file
    }

    /// Plans a copy, unless the user has edited the last one. Returns the text that the file will hold.
    fn store(
        &mut self,
        source: &Source,
        file: PathBuf,
        keys: &str,
        body: String,
        mut account: Account,
    ) -> String {
        let original = source.text[..source.body_start].trim_start_matches('\u{feff}').trim();
        let inner = original.lines().skip(1).take(original.lines().count().saturating_sub(2));
        let comments: String = inner.map(|line| format!("# {line}\n")).collect();
        let body = body.replace("\r\n", "\n").trim_start_matches('\n').trim_end().to_owned() + "\n";
        let head = format!("---\n{keys}from: {}\n{comments}", quoted(&source.name));
        let stamp = Stamp::new(&head, &body, &source.text);
        let is_empty = account.imported == 0;
        let held = match existing(&file) {
            Some(old) if old.is_edited() => {
                if !old.stamp.is_some_and(|old| old.copies_as(&stamp)) && !is_empty {
                    account.skipped = std::mem::take(&mut account.imported);
                    let message = format!(
                        "both this and {} have changed since the last import, so this is left as it is",
                        source.name
                    );
                    let cure = "move your edit to the original, delete this file, and import again";
                    self.plan.problems.push(Problem::error("import-conflict", &file, 1, message, cure));
                }
                old.body
            }
            Some(_) if is_empty => {
                self.plan.edits.insert(file.clone(), None);
                String::new()
            }
            None if is_empty => String::new(),
            Some(old) if old.stamp.as_ref() == Some(&stamp) => body,
            Some(_) | None => {
                self.plan.write(file.clone(), stamp.file(&head, &body));
                body
            }
        };
        self.plan.files.push(Account { target: (!is_empty).then_some(file), ..account });
        held
    }
}

fn existing(file: &Path) -> Option<Existing> {
    let text = optional(read_text(file, u64::MAX)).transpose()?.unwrap_or_default();
    let (matter, body_start) = front_matter::split(file, &text).unwrap_or_default();
    let from = matter.iter().find(|entry| entry.key == "from").and_then(|entry| entry.value.as_str());
    Some(Existing {
        from: from.and_then(front_matter::unquote),
        body: text[body_start..].into(),
        stamp: Stamp::read(&text, &matter),
    })
}

impl Existing {
    fn is_edited(&self) -> bool {
        self.stamp.as_ref().is_none_or(|stamp| stamp.is_edited)
    }
}
