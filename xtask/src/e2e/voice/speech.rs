//! The real models, and synthetic people who speak with them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use jarvis_model::voice::Engine;
use jarvis_model::{AllowedHost, AllowedHosts, Digest};
use jarvis_voice::models::{self, ModelFile, Part};
use jarvis_voice::{HEARING_RATE, Sound, Surroundings, Synthesizer, Transcriber};

const JOHN: [ModelFile; 2] = [
    ModelFile {
        name: "en_US-john-medium.onnx",
        bytes: 63_531_379,
        url: "https://huggingface.co/rhasspy/piper-voices/resolve/\
              787e2bde51f316fdd6727dbe37b765f37c766413/en/en_US/john/medium/en_US-john-medium.onnx",
        sha256: "789c6c875726e627ddee93d51d8727859abe9c091c3d141591f4b83c2072e988",
    },
    ModelFile {
        name: "en_US-john-medium.onnx.json",
        bytes: 4_965,
        url: "https://huggingface.co/rhasspy/piper-voices/resolve/\
              787e2bde51f316fdd6727dbe37b765f37c766413/en/en_US/john/medium/en_US-john-medium.onnx.json",
        sha256: "af60f177b6b550f3d7a302720c0fb89e7f94a82b5dca464775ef63b1c69ba09a",
    },
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Voice {
    /// Jarvis's own.
    Linda,
    John,
}

/// Returns the folder with the built-in models and the second voice, which are downloaded once.
pub(crate) fn models() -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = must(crate::tools_folder()).join("voice");
        let allowed =
            AllowedHosts(models::HOSTS.iter().filter_map(|host| AllowedHost::parse(host)).collect());
        for file in [Part::Hearing.files(), Part::Speaking.files(), &JOHN].concat() {
            if !file.is_in(&folder) {
                must(models::download(&testkit::permit(), &file, &folder, &allowed, &|_| (), &|| false));
            }
        }
        folder
    });
    FOLDER.clone()
}

/// Returns a text as it is spoken. The models draw lots, so the first take is kept, and later runs hear the same.
pub(crate) fn spoken(text: &str, voice: Voice) -> Sound {
    static SYNTHESIZERS: [OnceLock<Synthesizer>; 2] = [OnceLock::new(), OnceLock::new()];
    let take = models().join("takes").join(format!("{voice:?}-{}.wav", Digest::of([text]).short()));
    if !take.exists() {
        let file = match voice {
            Voice::Linda => Part::Speaking.files()[0],
            Voice::John => JOHN[0],
        };
        let load = || must(Synthesizer::with_voice(&models().join(file.name)));
        let sound =
            must(SYNTHESIZERS[voice as usize].get_or_init(load).speak(&testkit::permit(), text, &|| false));
        must(fs_err::create_dir_all(models().join("takes")));
        must(jarvis_sys::fs::replace(&take, sound.to_wav()));
    }
    must(Sound::from_wav(&must(fs_err::read(take))))
}

/// Returns what the built-in engine makes of a sound.
pub(crate) fn transcript(sound: &Sound) -> String {
    static TRANSCRIBER: LazyLock<Transcriber> = LazyLock::new(|| {
        let (variables, allowed) = (&BTreeMap::new(), &AllowedHosts::default());
        must(Transcriber::new(
            &Engine::BuiltIn,
            Surroundings { models: &models(), variables, allowed, key: None },
        ))
    });
    must(TRANSCRIBER.transcribe(&testkit::permit(), sound, &|| false))
}

pub(crate) fn silence(seconds: f32) -> Sound {
    Sound { samples: vec![0.0; (seconds * HEARING_RATE as f32) as usize], rate: HEARING_RATE }
}

/// Returns pink noise, such as a fan's, with this root of the mean square.
pub(crate) fn noise(seconds: f32, level: f32, seed: u64) -> Sound {
    let (mut random, mut sound, mut rows) = (fastrand::Rng::with_seed(seed), silence(seconds), [0.0; 9]);
    for (at, sample) in sound.samples.iter_mut().enumerate() {
        // Each row changes half as often as the one before, which gives every octave the same power.
        rows[(at.trailing_zeros() as usize).min(7)] = random.f32() - 0.5;
        rows[8] = random.f32() - 0.5;
        *sample = rows.iter().sum::<f32>() * level / 0.75f32.sqrt();
    }
    sound
}

/// Returns speech with a second before and after it, all in noise that is this many decibels quieter.
pub(crate) fn in_noise(speech: &Sound, decibels: f32, seed: u64) -> Sound {
    let speech = speech.resampled(HEARING_RATE);
    let power =
        speech.samples.iter().map(|sample| sample * sample).sum::<f32>() / speech.samples.len() as f32;
    let mut mixed =
        noise(speech.duration().as_secs_f32() + 2.0, power.sqrt() / 10f32.powf(decibels / 20.0), seed);
    mixed.samples[HEARING_RATE as usize..]
        .iter_mut()
        .zip(speech.samples)
        .for_each(|(sum, sample)| *sum += sample);
    mixed
}

/// A fixture fails by panicking.
fn must<T>(outcome: Result<T, impl std::fmt::Display>) -> T {
    outcome.unwrap_or_else(|error| panic!("the speech fixtures failed: {error:#}"))
}
