//! The WAV format, also as programs write it to a pipe, where they cannot go back to fill in its lengths.

use super::{LONGEST_RECORDING, MAX_WAV_BYTES, Sound, tamed};
use crate::{Result, VoiceError};

const INTEGERS: u16 = 1;
const FLOATS: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
/// The real kind follows later in the header.
const EXTENSIBLE: u16 = 0xFFFE;

struct Format {
    rate: u32,
    channels: usize,
    sample_bytes: usize,
    decode: fn(&[u8]) -> f32,
}

pub(super) fn read(bytes: &[u8]) -> Result<Sound> {
    if bytes.len() > MAX_WAV_BYTES {
        let message = format!("this recording is larger than {} MiB", MAX_WAV_BYTES >> 20);
        return Err(VoiceError::failed(message, "cut it into shorter ones"));
    } else if !matches!(bytes.get(..4), Some(b"RIFF" | b"RF64")) || bytes.get(8..12) != Some(b"WAVE") {
        return Err(unreadable("this is not a WAV recording"));
    }
    let (mut rest, mut format) = (&bytes[12..], None);
    while let Some((head, body)) = rest.split_first_chunk::<8>() {
        let length = u32::from_le_bytes(first(&head[4..])) as usize;
        let content = body.get(..length).unwrap_or(body);
        match (&head[..4], &format) {
            (b"fmt ", _) => format = Some(Format::read(content)?),
            (b"data", Some(format)) => return format.sound(if length == 0 { body } else { content }),
            _ => {}
        }
        rest = body.get(content.len().next_multiple_of(2)..).unwrap_or_default();
    }
    Err(unreadable("this WAV holds no sound"))
}

pub(super) fn write(sound: &Sound) -> Vec<u8> {
    let length = u32::try_from(sound.samples.len() * 2).unwrap_or(u32::MAX);
    let mut bytes = header(INTEGERS, 1, sound.rate, 16, length);
    bytes.extend(sound.samples.iter().flat_map(|sample| ((sample * 32_768.0).round() as i16).to_le_bytes()));
    bytes
}

fn header(kind: u16, channels: u16, rate: u32, bits: u16, length: u32) -> Vec<u8> {
    let frame = channels * bits / 8;
    let parts: [&[u8]; 11] = [
        b"RIFF",
        &length.saturating_add(36).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        &kind.to_le_bytes(),
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &rate.saturating_mul(frame.into()).to_le_bytes(),
        &frame.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &length.to_le_bytes(),
    ];
    parts.concat()
}

impl Format {
    fn read(chunk: &[u8]) -> Result<Self> {
        let field = |at: usize| chunk.get(at..).unwrap_or_default();
        let short = |at| u16::from_le_bytes(first(field(at)));
        let kind = if short(0) == EXTENSIBLE { short(24) } else { short(0) };
        let (channels, rate) = (usize::from(short(2)), u32::from_le_bytes(first(field(4))));
        let sample_bytes = usize::from(short(14).div_ceil(8));
        let decode: fn(&[u8]) -> f32 = match (kind, sample_bytes) {
            (INTEGERS, 1) => |bytes| (f32::from(bytes[0]) - 128.0) / 128.0,
            (INTEGERS, 2..=4) => signed,
            (FLOATS, 4) => |bytes| tamed(f32::from_le_bytes(first(bytes))),
            (FLOATS, 8) => |bytes| tamed(f64::from_le_bytes(first(bytes)) as f32),
            (A_LAW, 1) => |bytes| a_law(bytes[0]),
            (MU_LAW, 1) => |bytes| mu_law(bytes[0]),
            _ => return Err(unreadable("this WAV's samples are of a kind that cannot be read")),
        };
        if !(1..=32).contains(&channels) || !(4_000..=384_000).contains(&rate) {
            return Err(unreadable(&format!("this WAV claims {channels} channels at {rate} Hz")));
        }
        Ok(Self { rate, channels, sample_bytes, decode })
    }

    fn sound(&self, data: &[u8]) -> Result<Sound> {
        let frames = data.chunks_exact(self.channels * self.sample_bytes);
        if frames.len() as u64 > LONGEST_RECORDING.as_secs() * u64::from(self.rate) {
            let message =
                format!("this recording is longer than {} minutes", LONGEST_RECORDING.as_secs() / 60);
            return Err(VoiceError::failed(message, "cut it into shorter ones"));
        }
        let mixed = |frame: &[u8]| {
            frame.chunks_exact(self.sample_bytes).map(self.decode).sum::<f32>() / self.channels as f32
        };
        Ok(Sound { samples: frames.map(mixed).collect(), rate: self.rate })
    }
}

/// Returns the first bytes, or zeros if there are too few.
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

fn signed(bytes: &[u8]) -> f32 {
    let mut wide = [0; 4];
    wide[4 - bytes.len()..].copy_from_slice(bytes);
    i32::from_le_bytes(wide) as f32 / 2_147_483_648.0
}

fn a_law(byte: u8) -> f32 {
    let (exponent, mantissa) = ((byte ^ 0x55) >> 4 & 7, i32::from((byte ^ 0x55) & 15) * 16 + 8);
    let size = if exponent == 0 { mantissa } else { (mantissa + 256) << (exponent - 1) };
    (if byte & 0x80 == 0 { -size } else { size }) as f32 / 32_768.0
}

fn mu_law(byte: u8) -> f32 {
    let size = ((i32::from(!byte & 15) * 8 + 132) << (!byte >> 4 & 7)) - 132;
    (if byte & 0x80 == 0 { -size } else { size }) as f32 / 32_768.0
}

fn unreadable(message: &str) -> VoiceError {
    VoiceError::failed(message, "convert it to a plain WAV, as with `ffmpeg -i IN -ar 16000 -ac 1 OUT.wav`")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn wav(kind: u16, channels: u16, bits: u16, data: &[u8]) -> Vec<u8> {
        [&header(kind, channels, 8_000, bits, data.len() as u32), data].concat()
    }

    #[test]
    fn every_usual_sample_format_is_read() {
        let cases: [(u16, u16, u16, &[u8], f32); 9] = [
            (INTEGERS, 1, 8, &[64], -0.5),
            (INTEGERS, 2, 16, &[0, 0x40, 0, 0], 0.25),
            (INTEGERS, 1, 24, &[0, 0, 0xC0], -0.5),
            (INTEGERS, 1, 32, &[0, 0, 0, 0x40], 0.5),
            (FLOATS, 1, 32, &f32::NAN.to_le_bytes(), 0.0),
            (FLOATS, 1, 32, &7f32.to_le_bytes(), 1.0),
            (FLOATS, 1, 64, &0.5f64.to_le_bytes(), 0.5),
            (A_LAW, 1, 8, &[0xAA], 32_256.0 / 32_768.0),
            (MU_LAW, 1, 8, &[0], -32_124.0 / 32_768.0),
        ];
        for (kind, channels, bits, data, sample) in cases {
            assert_eq!(read(&wav(kind, channels, bits, data)).unwrap().samples, [sample], "{kind} {bits}");
        }
    }

    #[test]
    fn a_streamed_header_and_other_chunks_are_passed() {
        for length in [0, 0x7FFF_F000, u32::MAX] {
            let head = header(INTEGERS, 1, 8_000, 16, length);
            let bytes = [&head[..36], b"LIST\x01\0\0\0x\0", &head[36..], &[0, 0x40, 9]].concat();
            assert_eq!(read(&bytes), Ok(Sound { samples: vec![0.5], rate: 8_000 }));
        }
    }

    #[test]
    fn what_cannot_be_read_says_why() {
        for (bytes, message) in [
            (b"ID3 and so on".to_vec(), "this is not a WAV recording"),
            (wav(INTEGERS, 1, 16, &[])[..36].to_vec(), "this WAV holds no sound"),
            (wav(2, 1, 4, &[0]), "this WAV's samples are of a kind that cannot be read"),
            (wav(INTEGERS, 0, 16, &[0]), "this WAV claims 0 channels at 8000 Hz"),
            (wav(INTEGERS, 1, 8, &vec![0; 2_400_001]), "this recording is longer than 5 minutes"),
        ] {
            assert_eq!(read(&bytes).unwrap_err().to_string(), message);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_is_read_back(steps in prop::collection::vec(any::<i16>(), 0..99), rate in 4_000u32..384_000) {
            let sound = Sound { samples: steps.into_iter().map(|step| f32::from(step) / 32_768.0).collect(), rate };
            prop_assert_eq!(read(&write(&sound)), Ok(sound));
        }

        #[test]
        fn a_damaged_file_gives_an_error_or_samples_in_range(
            damage in prop::collection::vec((0usize..76, any::<u8>()), 0..9),
            length in 0usize..200,
        ) {
            let mut bytes = wav(FLOATS, 2, 32, &[0x7F; 32]);
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(length);
            prop_assert!(read(&bytes).unwrap_or_default().samples.iter().all(|sample| sample.abs() <= 1.0));
        }
    }
}
