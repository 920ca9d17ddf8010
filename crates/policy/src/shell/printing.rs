//! What a few programs print, so that paths and code can be followed through pipes and substitutions.

use std::path::Path;

use jarvis_sys::path::real;

use super::state::{State, Stream};
use super::{Shell, escapes};
use crate::disk;
use crate::programs::{Argument, Reading, Role};

impl Shell<'_> {
    /// Returns what `program` prints, if we can tell.
    pub fn printed(
        &mut self,
        program: &str,
        arguments: &[Argument],
        reading: &Reading,
        state: &State,
    ) -> Option<Stream> {
        let folder = state.folder.as_deref();
        let has = |flag: &str| arguments.iter().any(|argument| argument.text == flag);
        let mut operands = arguments.iter().filter(|argument| !argument.text.starts_with('-'));
        let line = |path: &Path| Stream::known(format!("{}\n", Argument::path_of(path).text));
        let mut stream = match program {
            "echo" => echo(arguments),
            "printf" => self.printf(arguments.strip_prefix(&[Argument::known("--")]).unwrap_or(arguments))?,
            "pwd" => line(folder?),
            "dirname" => {
                let parent = Path::new(&operands.next()?.text).parent()?;
                line(if parent.as_os_str().is_empty() { Path::new(".") } else { parent })
            }
            "basename" if arguments.len() == 1 => line(Path::new(Path::new(&arguments[0].text).file_name()?)),
            "realpath" | "readlink" => line(&real(&operands.next()?.path(folder)?)),
            "whoami" => line(Path::new(self.place.variables.get("USER")?)),
            "printenv" => Stream::known(self.variable(&operands.next()?.text, state)?.pop()?.text),
            "git" if has("rev-parse") && has("--show-toplevel") && !has("-C") => {
                line(folder?.ancestors().find(|folder| folder.join(".git").exists())?)
            }
            "mktemp" => {
                let template = reading.operands().next().map(|template| template.text.as_str());
                let given = reading.all(Role::Look).next().cloned();
                let parent = given.or_else(|| self.variable("TMPDIR", state)?.pop())?.path(folder)?;
                let is_temporary =
                    template.is_none() || has("-t") || has("-dt") || has("-p") || has("--tmpdir");
                let parent = if is_temporary { &parent } else { folder? };
                let path = parent.join(template.unwrap_or("tmp.XXXXXXXXXX"));
                self.made_folders.push(path.clone());
                line(&path)
            }
            "cat" => match operands.next() {
                Some(file) => Stream::clone(&self.contents(&file.path(folder)?)),
                None => Stream::clone(&self.input),
            },
            // The stand-ins cover whatever is found, as they do after `-exec`.
            "find" if reading.operands().all(|root| root.known != Some(0)) => Stream::known(
                reading.all(Role::Placeholder).map(|found| format!("{}\n", found.text)).collect(),
            ),
            "which" | "command" | "type" => {
                let (name, folders) = (&operands.next()?.text, self.place.variables.get("PATH")?);
                line(
                    &std::env::split_paths(folders)
                        .map(|folder| folder.join(name))
                        .find(|file| file.is_absolute() && file.is_file())?,
                )
            }
            "ls" if reading.operands().next().is_none() => Stream::known(format!("./{}\n", disk::FOUND)),
            "ls" => {
                let is_itself =
                    |file: &Argument| has("-d") || file.path(folder).is_some_and(|path| path.is_file());
                let files: Vec<_> = reading.operands().collect();
                let is_plain = !files.is_empty()
                    && files.iter().copied().all(is_itself)
                    && !arguments.iter().any(|option| option.text.starts_with("-l"));
                is_plain
                    .then(|| Stream::known(files.iter().map(|file| format!("{}\n", file.text)).collect()))?
            }
            "tee" => Stream::clone(&self.input),
            // These pass on some of their input, so all of it may come out.
            "sort" | "uniq" | "head" | "tail" | "grep" | "tac" => {
                // What stood for all that a search found now stands for some, so it has no gaps.
                let found = format!("/{}\n", disk::FOUND);
                let text = self.input.text.replace(&found, &format!("/{}{found}", disk::FOUND));
                let has_gaps = self.input.has_gaps || !text.contains(&format!("/{}/", disk::FOUND));
                Stream { text, has_gaps, origin: self.input.origin }
            }
            _ => return None,
        };
        stream.has_gaps |=
            !arguments.iter().all(Argument::is_known) || operands.next().is_some_and(|_| program == "cat");
        if matches!(program, "echo" | "printf") {
            stream.origin = arguments.iter().map(|argument| argument.origin).max().unwrap_or_default();
        }
        Some(stream)
    }

    fn printf(&mut self, arguments: &[Argument]) -> Option<Stream> {
        let (format, values) = arguments.split_first()?;
        let format = escapes::decode(&format.text);
        let mut values = values.iter();
        let mut text = String::new();
        // The format is used again for as long as values are left.
        while self.spend(format.len()) {
            let left = values.len();
            let mut rest = format.as_str();
            while let Some((plain, directive)) = rest.split_once('%') {
                let end = directive.find(|letter: char| letter.is_ascii_alphabetic() || letter == '%')?;
                text.push_str(plain);
                text.push_str(if directive[end..].starts_with('%') {
                    "%"
                } else {
                    values.next().map_or("", |value| &value.text)
                });
                rest = &directive[end + 1..];
            }
            text.push_str(rest);
            if values.len() == 0 || values.len() == left {
                break;
            }
        }
        Some(Stream::known(text))
    }
}

fn echo(arguments: &[Argument]) -> Stream {
    let is_option =
        |argument: &&Argument| matches!(argument.text.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let text = Argument::join(words).text;
    Stream::known(if has('e') { escapes::decode(&text) } else { text } + if has('n') { "" } else { "\n" })
}
