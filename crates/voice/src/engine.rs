//! Speech to text and text to speech, by whichever engine the settings name.

mod command;
mod decoding;
mod expectation;
mod moonshine;
mod piper;
mod pronunciation;
mod server;
mod spelling;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jarvis_gate::Permit;
use jarvis_model::AllowedHosts;
use jarvis_model::voice::{Engine, VoiceSettings};

use self::command::Program;
use self::decoding::Decoding;
use self::expectation::Expectation;
use self::moonshine::Moonshine;
use self::piper::Piper;
use self::server::Server;
use self::worker::Worker;
use crate::models::{self, Part};
use crate::{HEARING_RATE, Halt, Result, Sound, Wording};

/// What an engine may need from outside.
#[derive(Clone)]
pub struct Surroundings<'a> {
    /// The folder of the built-in models.
    pub models: &'a Path,
    /// The whole environment of a command.
    pub variables: &'a BTreeMap<String, String>,
    pub allowed: &'a AllowedHosts,
    /// A server's key.
    pub key: Option<String>,
}

pub struct Transcriber {
    means: Means<Moonshine>,
    expectation: Arc<Expectation>,
}

pub struct Synthesizer(Means<Piper>);

enum Means<Model> {
    BuiltIn(Worker<Model>),
    Server(Box<Server>),
    Program(Program),
}

impl Transcriber {
    pub fn new(engine: &Engine, surroundings: Surroundings) -> Result<Self> {
        let load =
            |folder: &Path| models::require(Part::Hearing, folder).and_then(|()| Moonshine::load(folder));
        Ok(Self {
            means: Means::new(engine, surroundings, load)?,
            expectation: Arc::new(Expectation::new(&VoiceSettings::default().wake_word)),
        })
    }

    /// Tells the built-in engine of another wake word than the usual one, so that it hears what follows better.
    #[must_use]
    pub fn expecting(self, wake_word: &str) -> Self {
        Self { expectation: Arc::new(Expectation::new(wake_word)), ..self }
    }

    /// Returns what was said, which is empty if nothing was.
    pub fn transcribe(&self, _permit: &Permit, sound: &Sound, halt: Halt) -> Result<String> {
        let (sound, expectation) = (sound.resampled(HEARING_RATE), Arc::clone(&self.expectation));
        let text = match &self.means {
            Means::BuiltIn(worker) => worker.run(halt, move |model, halt| {
                Decoding { model, expectation: &expectation, halt }.transcribe(&sound.samples)
            })?,
            Means::Server(server) => server.transcribe(&sound, halt)?,
            Means::Program(program) => String::from_utf8_lossy(&program.run(sound.to_wav(), halt)?).into(),
        };
        Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl Synthesizer {
    pub fn new(engine: &Engine, surroundings: Surroundings) -> Result<Self> {
        let load = |folder: &Path| {
            models::require(Part::Speaking, folder)
                .and_then(|()| Piper::load(&folder.join(models::VOICE.name)))
        };
        Means::new(engine, surroundings, load).map(Self)
    }

    /// Returns the built-in engine with another English Piper voice, whose `.onnx.json` lies beside it.
    pub fn with_voice(onnx: &Path) -> Result<Self> {
        Ok(Self(Means::BuiltIn(Worker::new(Piper::load(onnx)?))))
    }

    pub fn speak(&self, _permit: &Permit, sentence: &str, halt: Halt) -> Result<Sound> {
        let text = sentence.to_owned();
        match &self.0 {
            Means::BuiltIn(worker) => worker.run(halt, move |model, halt| model.speak(&text, halt)),
            Means::Server(server) => server.speak(sentence, halt),
            Means::Program(program) => program.speak(sentence, halt),
        }
    }

    pub fn wording(&self) -> Wording {
        if matches!(self.0, Means::BuiltIn(_)) { Wording::English } else { Wording::AsWritten }
    }
}

impl<Model: Send + 'static> Means<Model> {
    fn new(engine: &Engine, around: Surroundings, load: impl Fn(&Path) -> Result<Model>) -> Result<Self> {
        Ok(match engine {
            Engine::BuiltIn => Self::BuiltIn(Worker::new(load(around.models)?)),
            Engine::Endpoint { url, model, voice, key: _ } => {
                let endpoint = jarvis_net::Endpoint::new(url, around.allowed)?.trusting_home_network();
                Self::Server(Box::new(Server {
                    endpoint,
                    model: model.clone(),
                    voice: voice.clone(),
                    key: around.key,
                }))
            }
            Engine::Command(line) => {
                Self::Program(Program { line: line.clone(), variables: around.variables.clone() })
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use jarvis_model::AllowedHost;
    use testkit::permit;

    use super::*;
    use crate::VoiceError;

    fn within<T>(host: &str, make: impl Fn(Surroundings) -> T) -> T {
        let variables =
            BTreeMap::from([("PATH".into(), "/usr/bin:/bin".into()), ("WORD".into(), "hi".into())]);
        let allowed = AllowedHosts(Vec::from_iter(AllowedHost::parse(host)));
        make(Surroundings {
            models: Path::new("none"),
            variables: &variables,
            allowed: &allowed,
            key: Some("k".into()),
        })
    }

    fn beep() -> Sound {
        Sound { samples: vec![0.5, -0.5], rate: HEARING_RATE }
    }

    /// Returns the outcome of a call to a server that gives one reply, and the body that the server got.
    fn served<T>(status: u16, reply: Vec<u8>, call: impl Fn(&Engine, Surroundings) -> T) -> (T, Vec<u8>) {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let address = server.server_addr().to_string();
        let url = format!("http://{address}/audio");
        let engine = Engine::Endpoint { url, model: Some("m".into()), voice: None, key: None };
        let body = std::thread::spawn(move || {
            let (mut request, mut body) = (server.recv().unwrap(), Vec::new());
            assert!(request.headers().iter().any(|header| header.value == "Bearer k"));
            request.as_reader().read_to_end(&mut body).unwrap();
            request.respond(tiny_http::Response::from_data(reply).with_status_code(status)).unwrap();
            body
        });
        (within(&address, |around| call(&engine, around)), body.join().unwrap())
    }

    fn hear(engine: &Engine, around: Surroundings) -> Result<String> {
        Transcriber::new(engine, around)?.transcribe(&permit(), &beep(), &|| false)
    }

    fn say(engine: &Engine, around: Surroundings) -> Result<Sound> {
        Synthesizer::new(engine, around)?.speak(&permit(), "Hello.", &|| false)
    }

    #[test]
    fn a_server_is_sent_a_form_with_the_sound() {
        let (text, body) = served(200, br#"{"text": " I'm\nhome. "}"#.into(), hear);
        assert_eq!(text.unwrap(), "I'm home.");
        assert!(String::from_utf8_lossy(&body).contains("name=\"model\"\r\n\r\nm\r\n"));
        assert!(body.windows(48).any(|window| window == beep().to_wav()));
    }

    #[test]
    fn a_server_is_asked_for_a_wav() {
        let (sound, body) = served(200, beep().to_wav(), say);
        assert_eq!(sound, Ok(beep()));
        assert_eq!(body, br#"{"model":"m","voice":"alloy","input":"Hello.","response_format":"wav"}"#);
    }

    #[test]
    fn a_refusal_is_told_in_the_servers_words() {
        let error = served(404, br#"{"error": {"message": "no model m"}}"#.into(), say).0.unwrap_err();
        assert_eq!(error.to_string(), "127.0.0.1 answered with status 404: no model m");
    }

    #[test]
    fn a_missing_model_or_a_host_that_is_not_allowed_is_unavailable() {
        let endpoint =
            Engine::Endpoint { url: "https://a.test/".into(), model: None, voice: None, key: None };
        for engine in [Engine::BuiltIn, endpoint] {
            assert!(matches!(
                within("b.test", |around| hear(&engine, around)),
                Err(VoiceError::Unavailable { .. })
            ));
            assert!(matches!(
                within("b.test", |around| say(&engine, around)),
                Err(VoiceError::Unavailable { .. })
            ));
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_command_is_given_one_thing_and_gives_the_other() {
        let heard = |line: &str| within("", |around| hear(&Engine::Command(line.into()), around));
        assert_eq!(heard("echo $WORD; wc -c").unwrap(), "hi 48");
        assert_eq!(
            heard("echo oh >&2; exit 3").unwrap_err().to_string(),
            "the speech command ended with 3: oh"
        );

        let file = tempfile::NamedTempFile::new().unwrap();
        jarvis_sys::fs::replace(file.path(), beep().to_wav()).unwrap();
        let engine = Engine::Command(format!("grep -qx Hello. && cat '{}'", file.path().display()));
        assert_eq!(within("", |around| say(&engine, around)), Ok(beep()));
    }

    #[cfg(unix)]
    #[test]
    fn a_halt_ends_a_command() {
        let folder = tempfile::tempdir().unwrap();
        let mark = folder.path().join("started");
        let engine = Engine::Command(format!("touch '{}'; sleep 600", mark.display()));
        let synthesizer = within("", |around| Synthesizer::new(&engine, around)).unwrap();
        assert_eq!(synthesizer.speak(&permit(), "Hello.", &|| mark.exists()), Err(VoiceError::Stopped));
    }
}
