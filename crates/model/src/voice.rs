//! How Jarvis hears and speaks.

use std::time::Duration;

use crate::Secret;
use crate::provider::{address, read_key, read_url};
use crate::toml_reader::{Reader, Value};

const DEFAULT_WAKE_WORD: &str = "jarvis";
const DEFAULT_FOLLOW_UP_SECONDS: u64 = 6;
const MAX_FOLLOW_UP_SECONDS: u64 = 60;

/// The settings' table `[voice]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VoiceSettings {
    /// Whether `jarvis serve` listens.
    pub listen: bool,
    /// In small letters.
    pub wake_word: String,
    /// How long after an answer no wake word is needed.
    pub follow_up: Duration,
    /// A folder that holds the models, as the user wrote it.
    pub models: Option<String>,
    pub hearing: Engine,
    pub speaking: Engine,
}

/// What turns sound into text, or text into sound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    BuiltIn,
    /// A server with OpenAI's audio interface. `url` is the whole address.
    Endpoint { url: String, model: Option<String>, voice: Option<String>, key: Option<Secret> },
    /// A shell line that reads WAV or text on standard input, and writes the other on standard output.
    Command(String),
}

impl Default for VoiceSettings {
    fn default() -> Self {
        Self {
            listen: false,
            wake_word: DEFAULT_WAKE_WORD.into(),
            follow_up: Duration::from_secs(DEFAULT_FOLLOW_UP_SECONDS),
            models: None,
            hearing: Engine::BuiltIn,
            speaking: Engine::BuiltIn,
        }
    }
}

impl VoiceSettings {
    pub fn read<'a>(reader: &Reader<'a>, value: Option<&Value<'a>>) -> Self {
        let Some(table) = reader.table(value) else { return Self::default() };
        let keys = ["listen", "wake_word", "follow_up_seconds", "models", "hearing", "speaking"];
        let [listen, wake_word, follow_up, models, hearing, speaking] = reader.fields(table, keys);
        Self {
            listen: reader.flag(listen).unwrap_or_default(),
            wake_word: read_wake_word(reader, wake_word).unwrap_or_else(|| DEFAULT_WAKE_WORD.into()),
            follow_up: Duration::from_secs(
                read_follow_up(reader, follow_up).unwrap_or(DEFAULT_FOLLOW_UP_SECONDS),
            ),
            models: reader.text(models),
            hearing: Engine::read(reader, hearing, "/audio/transcriptions").unwrap_or_default(),
            speaking: Engine::read(reader, speaking, "/audio/speech").unwrap_or_default(),
        }
    }
}

impl Engine {
    /// Returns nothing if the table is absent or at fault, so that a slip never sends sound anywhere.
    fn read<'a>(reader: &Reader<'a>, value: Option<&Value<'a>>, ending: &str) -> Option<Self> {
        let keys = ["url", "command", "model", "voice", "key", "key_variable", "key_command"];
        let [url, command, model, voice, key, variable, key_command] =
            reader.fields(reader.table(value)?, keys);
        let named_key = read_key(reader, [key, variable, key_command]);
        let Some(url) = url else {
            for unused in
                [model, voice, variable, key_command].into_iter().flatten().filter(|_| command.is_some())
            {
                let message = "this applies only to a server".into();
                reader.warn("unknown-key", unused.span(), message, "add url = \"…\", or remove this line");
            }
            if command.is_none() && !reader.table(value)?.is_empty() {
                reader.reject(
                    value?,
                    "this names neither a server nor a command",
                    "add url or command, or remove it",
                );
            }
            return reader.text(command).map(Self::Command);
        };
        if let Some(command) = command {
            reader.reject(command, "this names both a server and a command", "keep url or command");
            return None;
        }
        let base = read_url(reader, url, &["https", "http"], "http://127.0.0.1:8000")?;
        Some(Self::Endpoint {
            url: address(&base, ending),
            model: reader.text(model),
            voice: reader.text(voice),
            key: named_key,
        })
    }
}

fn read_wake_word(reader: &Reader, value: Option<&Value>) -> Option<String> {
    let words = reader.text(value)?.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    // No engine writes the wide forms of Latin letters.
    if !words
        .chars()
        .all(|letter| letter.is_alphabetic() && !('ａ'..='ｚ').contains(&letter) || letter == ' ')
    {
        reader.reject(value?, "a wake word is made of letters", "write it as in wake_word = \"jarvis\"");
        return None;
    }
    Some(words)
}

fn read_follow_up(reader: &Reader, value: Option<&Value>) -> Option<u64> {
    // Zero is a real choice: every request then needs the wake word.
    if value?.get_ref().as_integer().is_some_and(|number| number.as_str() == "0") {
        return Some(0);
    }
    let seconds = reader.number(value)?.unsigned_abs();
    if seconds > MAX_FOLLOW_UP_SECONDS {
        reader.reject(value?, "this is more than a minute", format!("write {MAX_FOLLOW_UP_SECONDS} or less"));
        return None;
    }
    Some(seconds)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn read(lines: &str) -> (VoiceSettings, Vec<(usize, String)>) {
        let text = format!("[voice]\n{lines}");
        let (reader, table) = Reader::open(Path::new("jarvis.toml"), &text).unwrap();
        let [voice] = reader.fields(&table, ["voice"]);
        let settings = VoiceSettings::read(&reader, voice);
        (settings, reader.finish().into_iter().map(|problem| (problem.line, problem.message)).collect())
    }

    #[test]
    fn every_key_is_read() {
        let lines = "listen = true\nwake_word = 'Hey  Friday'\nfollow_up_seconds = 0\nmodels = '~/m'\n\
                     hearing = { url = 'http://a.test/', model = 'w', key_variable = 'K' }\nspeaking.command = 'say'";
        let hearing = Engine::Endpoint {
            url: "http://a.test/v1/audio/transcriptions".into(),
            model: Some("w".into()),
            voice: None,
            key: Some(Secret::Variable("K".into())),
        };
        let expected = VoiceSettings {
            listen: true,
            wake_word: "hey friday".into(),
            follow_up: Duration::ZERO,
            models: Some("~/m".into()),
            hearing,
            speaking: Engine::Command("say".into()),
        };
        assert_eq!(read(lines), (expected, vec![]));
    }

    #[test]
    fn a_fault_has_its_line_and_leaves_the_default() {
        for (line, message) in [
            ("wake_word = 'r2'", "a wake word is made of letters"),
            ("follow_up_seconds = 61", "this is more than a minute"),
            ("hearing = { url = 'http://a', command = 'b' }", "this names both a server and a command"),
            ("hearing.url = 'localhost'", "this is not a URL that can be used here"),
            ("speaking.voice = 'alloy'", "this names neither a server nor a command"),
            ("wake_word = 'ｍａｘ'", "a wake word is made of letters"),
        ] {
            assert_eq!(read(line), (VoiceSettings::default(), vec![(2, message.into())]), "{line}");
        }
    }
}
