//! Which model answers, and how it is reached.

use std::time::Duration;

use crate::toml_reader::{Reader, Value};
use crate::{Agent, Secret};

const DEFAULT_PROMPT_TOKENS: usize = 6_000;
const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
const MAX_TIMEOUT_SECONDS: u64 = 3_600;

/// The settings' table `[provider]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderSettings {
    pub kind: ProviderKind,
    /// Without one, the server or the agent chooses.
    pub model: Option<String>,
    pub key: Option<Secret>,
    /// The prompt's budget.
    pub prompt_tokens: usize,
    /// How long one answer may take, its retries included.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderKind {
    /// `url` is the whole address to which a prompt is sent.
    Server { wire: Wire, url: String },
    /// An installed agent, with its tools off.
    Agent(Agent),
}

/// The format of a server's requests and replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    OpenAi,
}

impl ProviderSettings {
    /// Returns nothing if the table is absent, or has a fault that leaves it unclear where a prompt goes.
    pub fn read<'a>(reader: &Reader<'a>, value: Option<&Value<'a>>) -> Option<Self> {
        let keys = [
            "kind",
            "url",
            "model",
            "key",
            "key_variable",
            "key_command",
            "prompt_tokens",
            "timeout_seconds",
        ];
        let [kind, url, model, key, variable, command, prompt_tokens, timeout] =
            reader.fields(reader.table(value)?, keys);
        let place = kind.or(value)?;
        let (model, mut named_key) = (reader.text(model), read_key(reader, [key, variable, command]));
        let prompt_tokens = reader.number(prompt_tokens).and_then(|number| number.try_into().ok());
        let seconds = reader.number(timeout).map_or(DEFAULT_TIMEOUT_SECONDS, i64::unsigned_abs);
        if let Some(timeout) = timeout.filter(|_| seconds > MAX_TIMEOUT_SECONDS) {
            reader.reject(
                timeout,
                "this is more than an hour",
                format!("write {MAX_TIMEOUT_SECONDS} or less"),
            );
        }

        let name = reader.text(kind).unwrap_or_default().to_lowercase();
        let kind = if let Some(wire) = Wire::from_name(&name) {
            let base = match url {
                Some(url) => read_url(reader, url, &["https", "http"], "http://127.0.0.1:11434")?,
                None => wire.makers_origin().into(),
            };
            let url = wire.address(&base);
            if wire.is_makers(&url) {
                named_key = named_key.or_else(|| Some(Secret::Variable(wire.usual_variable().into())));
                if model.is_none() {
                    reader.reject(place, "this provider has no model", "add model = \"NAME\"");
                    return None;
                }
            }
            ProviderKind::Server { wire, url }
        } else if let Some(agent) = Agent::from_name(&name) {
            for unused in [url, variable, command].into_iter().flatten() {
                let message = format!("{} uses its own login and server", agent.title());
                reader.warn("unknown-key", unused.span(), message, "remove this line");
            }
            named_key = None;
            ProviderKind::Agent(agent)
        } else {
            let cure = "write kind = \"anthropic\", \"openai\" (also for Ollama and llama.cpp), \"claude\", \
                        \"codex\" or \"gemini\"";
            reader.reject(place, "this provider has no known kind", cure);
            return None;
        };
        Some(Self {
            kind,
            model,
            key: named_key,
            prompt_tokens: prompt_tokens.unwrap_or(DEFAULT_PROMPT_TOKENS),
            timeout: Duration::from_secs(seconds.min(MAX_TIMEOUT_SECONDS)),
        })
    }
}

impl Wire {
    /// Returns whether a URL is on the host of those who made this format.
    pub fn is_makers(self, url: &str) -> bool {
        url.to_lowercase().strip_prefix(self.makers_origin()).is_some_and(|rest| rest.starts_with('/'))
    }

    fn from_name(name: &str) -> Option<Self> {
        match name {
            "anthropic" => Some(Self::Anthropic),
            "openai" => Some(Self::OpenAi),
            _ => None,
        }
    }

    fn makers_origin(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com",
        }
    }

    fn usual_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
        }
    }

    fn address(self, base: &str) -> String {
        match self {
            Self::Anthropic => address(base, "/messages"),
            Self::OpenAi => address(base, "/chat/completions"),
        }
    }
}

/// Returns the whole address, from as much of it as a server's manual gave.
pub(crate) fn address(base: &str, ending: &str) -> String {
    let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    let base = base.trim_end_matches('/');
    let is_version =
        |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    if base.ends_with(ending) {
        format!("{base}{query}")
    } else if base.split('/').skip(3).any(is_version) {
        format!("{base}{ending}{query}")
    } else {
        format!("{base}/v1{ending}{query}")
    }
}

/// Reads `key`, `key_variable` and `key_command`. The first is only there to be refused.
pub(crate) fn read_key(reader: &Reader, [key, variable, command]: [Option<&Value>; 3]) -> Option<Secret> {
    let cure = "name the key's source, with key_variable or key_command";
    if let Some(key) = key {
        reader.reject(key, "a key is a secret, and this file is kept in git", cure);
    }
    if let Some(command) = command.filter(|_| variable.is_some()) {
        reader.reject(command, "the key has two sources", "keep key_variable or key_command");
    }
    let Some((place, name)) = variable.zip(reader.text(variable)) else {
        return reader.text(command).map(Secret::Command);
    };
    let name = name.trim_start_matches('$');
    // What is no name may well be the key itself, which a later error would repeat.
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        reader.reject(
            place,
            "this is not the name of a variable",
            "write it as in key_variable = \"MY_KEY\"",
        );
        return None;
    }
    Some(Secret::Variable(name.into()))
}

/// Reads a URL with one of these schemes, a host and no password. Its scheme is returned in lower case.
pub(crate) fn read_url(reader: &Reader, value: &Value, schemes: &[&str], example: &str) -> Option<String> {
    let text = reader.text(Some(value)).unwrap_or_default();
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    let (scheme, host) = (scheme.to_lowercase(), rest.split(['/', '?']).next().unwrap_or_default());
    if host.contains('@') {
        let cure = "take it out, and name a key's source with key_variable or key_command";
        reader.reject(value, "this URL holds a login, and this file is kept in git", cure);
        return None;
    }
    if !schemes.contains(&scheme.as_str()) || host.is_empty() || rest.contains([' ', '#']) {
        reader.reject(
            value,
            "this is not a URL that can be used here",
            format!("write it as in \"{example}\""),
        );
        return None;
    }
    Some(format!("{scheme}://{rest}"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn read(lines: &str) -> (Option<ProviderSettings>, Vec<(usize, String)>) {
        let text = format!("[provider]\n{lines}");
        let (reader, table) = Reader::open(Path::new("jarvis.toml"), &text).unwrap();
        let [provider] = reader.fields(&table, ["provider"]);
        let settings = ProviderSettings::read(&reader, provider);
        (settings, reader.finish().into_iter().map(|problem| (problem.line, problem.message)).collect())
    }

    #[test]
    fn a_url_is_completed_however_much_of_it_is_given() {
        for (base, whole) in [
            ("http://v1.test:1", "http://v1.test:1/v1/chat/completions"),
            ("http://a.test/", "http://a.test/v1/chat/completions"),
            ("http://a.test/v1/", "http://a.test/v1/chat/completions"),
            ("http://a.test/openai", "http://a.test/openai/v1/chat/completions"),
            ("http://a.test/v1beta/openai/", "http://a.test/v1beta/openai/chat/completions"),
            ("http://a.test/x/chat/completions?version=2", "http://a.test/x/chat/completions?version=2"),
        ] {
            assert_eq!(Wire::OpenAi.address(base), whole);
        }
    }

    #[test]
    fn the_usual_variable_is_sent_only_to_the_makers_own_host() {
        let key = |url: &str| read(&format!("kind = 'Anthropic'\nmodel = 'm'\n{url}")).0.unwrap().key;
        assert_eq!(key(""), Some(Secret::Variable("ANTHROPIC_API_KEY".into())));
        assert_eq!(key("url = 'https://api.anthropic.com/v1'"), key(""));
        for other in ["https://api.anthropic.com.other.test", "http://api.anthropic.com", "http://[::1]:1"] {
            assert_eq!(key(&format!("url = '{other}'")), None, "{other}");
        }
    }

    #[test]
    fn each_fault_has_its_line() {
        for (lines, line, message) in [
            ("", 1, "this provider has no known kind"),
            ("kind = 'openai'", 2, "this provider has no model"),
            ("kind = 'openai'\nurl = 'localhost:1'", 3, "this is not a URL that can be used here"),
            (
                "kind = 'openai'\nurl = 'http://a:b@c'",
                3,
                "this URL holds a login, and this file is kept in git",
            ),
            ("kind = 'codex'\nkey = 'abc'", 3, "a key is a secret, and this file is kept in git"),
            ("kind = 'codex'\nurl = 'http://a'", 3, "Codex uses its own login and server"),
            ("kind = 'codex'\ntimeout_seconds = 9999", 3, "this is more than an hour"),
            ("kind = 'openai'\nmodel = 'm'\nkey_variable = 'a-b'", 4, "this is not the name of a variable"),
        ] {
            assert_eq!(read(lines).1, [(line, message.into())], "{lines}");
        }
    }
}
