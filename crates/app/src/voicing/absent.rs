//! What a build without voice says.

use std::path::Path;

use jarvis_gate::Permit;

use crate::commands::{Listen, Listened, Said, Say};
use crate::error::UNAVAILABLE;
use crate::{App, AppError, Dialogue, World};

fn absent<T>() -> Result<T, AppError> {
    Err(AppError::failed(
        format!("{UNAVAILABLE}this Jarvis was built without voice"),
        "install it with its default features",
    ))
}

pub(crate) fn listen(_: &App, _: &dyn Dialogue, _: &Permit) -> Result<(), AppError> {
    absent()
}

pub(crate) fn hear_recording(
    _: &Listen,
    _: &App,
    _: &dyn Dialogue,
    _: &Permit,
) -> Result<Listened, AppError> {
    absent()
}

pub(crate) fn say(_: &Say, _: &App, _: &dyn Dialogue, _: &Permit) -> Result<Said, AppError> {
    absent()
}

pub fn run_conversation(_: &World, _: &Path, _: &(dyn Fn(&str) + Sync)) -> Result<(), AppError> {
    absent()
}
