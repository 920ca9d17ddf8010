//! A command's input as the line that a person would type.

use clap::ArgAction;
use serde_json::Value;

use crate::{AppError, Command};

/// Returns the line that does the same in a terminal.
pub fn shell_line<C: Command>(command: &C) -> Result<String, AppError> {
    let input = serde_json::to_value(command).unwrap_or_default();
    let (mut options, mut operands) = (Vec::new(), Vec::new());
    let definition = C::augment_args(clap::Command::new("jarvis"));
    for argument in definition.get_arguments() {
        let value = &input[argument.get_id().as_str()];
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values.iter().filter(|value| !matches!(value, Value::Null | Value::Bool(false))) {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let quoted = shlex::try_quote(&text)
                .map_err(|_| AppError::misuse("the input holds a null character", "send text"))?;
            match argument.get_long() {
                Some(name) if matches!(argument.get_action(), ArgAction::SetTrue) => {
                    options.push(format!("--{name}"))
                }
                Some(name) => options.push(format!("--{name}={quoted}")),
                None => operands.push((text.starts_with('-'), quoted.into_owned())),
            }
        }
    }
    let needs_mark = definition.get_arguments().any(clap::Arg::is_last_set)
        || operands.iter().any(|(looks_like_option, _)| *looks_like_option);
    options.extend(needs_mark.then(|| "--".into()));
    let words = ["jarvis".into(), C::MANIFEST.name.into()].into_iter().chain(options);
    Ok(Vec::from_iter(words.chain(operands.into_iter().map(|(_, word)| word))).join(" "))
}
