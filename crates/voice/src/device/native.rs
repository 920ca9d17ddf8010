//! Core Audio and WASAPI, both of which trade in floats.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{ErrorKind, StreamConfig};

use crate::sound::{Resampler, tamed};
use crate::speakers::Feed;
use crate::{HEARING_RATE, Result, VoiceError, locked};

/// How soon a hush or a mute is noticed.
const POLL: Duration = Duration::from_millis(20);
const MAX_WAITING_PIECES: usize = 500;

type Piece = Result<Vec<f32>, cpal::Error>;

pub(crate) struct Input {
    _stream: cpal::Stream,
    pieces: Receiver<Piece>,
    resampler: Resampler,
}

impl Input {
    pub fn open(_variables: &BTreeMap<String, String>) -> Result<Self> {
        let fail = |cause: cpal::Error| lacking("microphone", &cause);
        let device = cpal::default_host().default_input_device();
        let device = device.ok_or_else(|| lacking("microphone", &"there is none"))?;
        let config: StreamConfig = device.default_input_config().map_err(fail)?.into();
        let (channels, resampler) =
            (usize::from(config.channels), Resampler::new(config.sample_rate, HEARING_RATE));
        let (sender, pieces) = mpsc::sync_channel(MAX_WAITING_PIECES);
        let on_fault = reporting_to(sender.clone());
        let on_sound = move |data: &[f32], _: &cpal::InputCallbackInfo| {
            let mixed = data.chunks(channels).map(|frame| tamed(frame.iter().sum::<f32>() / channels as f32));
            // The system's thread must never wait.
            let _ = sender.try_send(Ok(mixed.collect()));
        };
        let stream = device.build_input_stream(config, on_sound, on_fault, None).map_err(fail)?;
        stream.play().map_err(fail)?;
        Ok(Self { _stream: stream, pieces, resampler })
    }

    pub fn read(&mut self) -> Result<Vec<f32>> {
        Ok(self.resampler.push(&receive(&self.pieces, "microphone")?))
    }
}

pub(crate) struct Output {
    rate: u32,
}

impl Output {
    /// About how far ahead the system asks for sound.
    pub const BUFFER: Duration = Duration::from_millis(60);

    pub fn open(_variables: &BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { rate: usual_output()?.1.sample_rate })
    }

    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub fn play(&self, feed: Feed) -> Result<()> {
        let fail = |cause: cpal::Error| lacking("speaker", &cause);
        // The usual device may be another one by now, with another rate.
        let (device, config) = usual_output()?;
        let (channels, mut resampler) =
            (usize::from(config.channels), Resampler::new(self.rate, config.sample_rate));
        let feed = Arc::new(Mutex::new(feed));
        let (theirs, mut ready) = (Arc::clone(&feed), Vec::new());
        let on_room = move |data: &mut [f32], _: &cpal::OutputCallbackInfo| {
            let count = data.len() / channels;
            while ready.len() < count {
                ready.extend(resampler.push(&locked(&theirs).take(count)));
            }
            data.chunks_mut(channels)
                .zip(ready.drain(..count))
                .for_each(|(frame, sample)| frame.fill(sample));
        };
        let (sender, faults) = mpsc::sync_channel(1);
        let stream = device.build_output_stream(config, on_room, reporting_to(sender), None).map_err(fail)?;
        stream.play().map_err(fail)?;
        while !locked(&feed).is_over() {
            receive(&faults, "speaker")?;
        }
        Ok(())
    }
}

fn usual_output() -> Result<(cpal::Device, StreamConfig)> {
    let device = cpal::default_host().default_output_device();
    let device = device.ok_or_else(|| lacking("speaker", &"there is none"))?;
    let config = device.default_output_config().map_err(|cause| lacking("speaker", &cause))?;
    Ok((device, config.into()))
}

/// Returns a handler that passes on the faults that end a stream.
fn reporting_to(pieces: SyncSender<Piece>) -> impl FnMut(cpal::Error) + Send + 'static {
    move |fault| {
        if !matches!(fault.kind(), ErrorKind::DeviceChanged | ErrorKind::Xrun | ErrorKind::RealtimeDenied) {
            let _ = pieces.try_send(Err(fault));
        }
    }
}

fn receive(pieces: &Receiver<Piece>, device: &str) -> Result<Vec<f32>> {
    match pieces.recv_timeout(POLL) {
        Ok(piece) => piece.map_err(|cause| lacking(device, &cause)),
        Err(RecvTimeoutError::Timeout) => Ok(Vec::new()),
        Err(RecvTimeoutError::Disconnected) => Err(lacking(device, &"it was taken away")),
    }
}

fn lacking(device: &str, cause: &dyn std::fmt::Display) -> VoiceError {
    let cure =
        format!("connect a {device}, and let this program use it in the system's sound and privacy settings");
    VoiceError::unavailable(format!("no {device} can be used: {cause}"), cure)
}
