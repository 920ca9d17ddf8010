//! An engine that is a server with OpenAI's audio interface.

use std::time::Duration;

use jarvis_model::text::{clip, one_line};
use jarvis_net::{Endpoint, Outgoing};
use serde_json::{Value, json};

use crate::{Halt, MAX_WAV_BYTES, Result, Sound, VoiceError};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const BOUNDARY: &str = "jarvis-5f0c1b7e9a3d4c68b2e1";
const MAX_COMPLAINT_BYTES: usize = 200;
const CURE: &str = "check the url, model, voice and key under [voice]";

pub(super) struct Server {
    pub endpoint: Endpoint,
    pub model: Option<String>,
    pub voice: Option<String>,
    pub key: Option<String>,
}

impl Server {
    pub fn transcribe(&self, sound: &Sound, halt: Halt) -> Result<String> {
        let field = format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=");
        let model = self.model.as_deref().unwrap_or("whisper-1");
        let head = format!(
            "{field}\"model\"\r\n\r\n{model}\r\n{field}\"file\"; filename=\"speech.wav\"\r\nContent-Type: audio/wav\r\n\r\n"
        );
        let form =
            [head.into_bytes(), sound.to_wav(), format!("\r\n--{BOUNDARY}--\r\n").into_bytes()].concat();
        let reply = self.post(&format!("multipart/form-data; boundary={BOUNDARY}"), form, halt)?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let lacking =
            || VoiceError::failed(format!("the reply of {} holds no text", self.endpoint.host()), CURE);
        reply["text"].as_str().map(String::from).ok_or_else(lacking)
    }

    pub fn speak(&self, sentence: &str, halt: Halt) -> Result<Sound> {
        let request = json!({
            "model": self.model.as_deref().unwrap_or("tts-1"),
            "voice": self.voice.as_deref().unwrap_or("alloy"),
            "input": sentence,
            "response_format": "wav",
        });
        Sound::from_wav(&self.post("application/json", request.to_string().into(), halt)?).map_err(|cause| {
            VoiceError::failed(
                format!("the reply of {} cannot be played: {cause}", self.endpoint.host()),
                CURE,
            )
        })
    }

    fn post(&self, kind: &str, body: Vec<u8>, halt: Halt) -> Result<Vec<u8>> {
        let bearer = self.key.as_ref().map(|key| format!("Bearer {key}"));
        let outgoing = Outgoing {
            method: "POST",
            headers: &[("Content-Type", kind)],
            secret: bearer.as_deref().map(|bearer| ("Authorization", bearer)),
            body: Some(body),
            time_limit: TIME_LIMIT,
            max_reply_bytes: MAX_WAV_BYTES,
        };
        let mut reply = self.endpoint.open(outgoing, halt)?;
        let (body, status) = (reply.rest()?, reply.status);
        if (200..300).contains(&status) {
            return Ok(body);
        }
        let mut message = format!("{} answered with status {status}", self.endpoint.host());
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let words =
            [&body["error"]["message"], &body["error"], &body["detail"]].into_iter().find_map(Value::as_str);
        // A server that refuses a key may repeat it.
        if let Some(words) = words.filter(|words| self.key.as_ref().is_none_or(|key| !words.contains(key))) {
            message = format!("{message}: {}", clip(&one_line(words), MAX_COMPLAINT_BYTES));
        }
        Err(VoiceError::failed(message, CURE))
    }
}
