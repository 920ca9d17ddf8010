//! The variables that this crate is handed in place of the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub type Variables = BTreeMap<String, String>;

/// Returns a variable that is set and not empty.
pub fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

pub fn data_home(home: &Path, variables: &Variables) -> PathBuf {
    let chosen = value(variables, "XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.unwrap_or_else(|| home.join(".local/share"))
}

/// Returns a program by its full path, or from the PATH. The working folder is never searched.
pub fn program(name: &str, variables: &Variables) -> Option<PathBuf> {
    jarvis_sys::process::find(name, variables.get("PATH"))
}

pub fn has_display(variables: &Variables) -> bool {
    cfg!(any(windows, target_os = "macos"))
        || value(variables, "DISPLAY").or(value(variables, "WAYLAND_DISPLAY")).is_some()
}
