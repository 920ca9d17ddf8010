//! Recognising a window in which typed text could run as a command, past the gate.

use std::path::Path;

use jarvis_sys::process::Running;

use super::Window;
use crate::BodyError;

/// Terminals whose class does not say so, boxes that run a line, and views of other machines.
const CLASSES: &str = "alacritty blackbox console contour foot ghostty guake hyper kgx kitty konsole ptyxis putty rio \
    rxvt sakura st tabby tilda tilix urxvt warp wave yakuake zutty \
    albert appfinder dmenu gmrun krunner rofi ulauncher \
    remmina vncviewer xephyr xfreerdp";

pub(super) fn refuse(window: &Window) -> Result<(), BodyError> {
    let why = match (is_terminal_class(&window.class), window.pid) {
        (true, _) => "is a terminal",
        (false, pid) => match pid.and_then(holds_terminal) {
            Some(false) => return Ok(()),
            Some(true) => "has a terminal inside",
            None => "cannot be told from a terminal",
        },
    };
    let message = format!("{:?} {why}, and Jarvis never types into one", window.title);
    Err(BodyError::failed(message, "type it yourself, or have Jarvis run the command in its sandbox"))
}

fn is_terminal_class(class: &str) -> bool {
    class.to_lowercase().split(|character: char| !character.is_alphanumeric()).any(|word| {
        word.ends_with("term")
            || word.ends_with("terminal")
            || word.starts_with("termi")
            || CLASSES.split_whitespace().any(|known| known == word)
    })
}

/// Returns whether a process or one below it drives a pseudo-terminal, if that can be seen.
///
/// Holding the other end says nothing, since any program that was started from a terminal does.
fn holds_terminal(pid: u32) -> Option<bool> {
    let own = controlling_terminal(pid)?;
    // A descendant's files may be closed to us, but a shell in a terminal still shows by having its own.
    let is_inside = |below: u32| {
        holds_master(below) == Some(true)
            || controlling_terminal(below).is_some_and(|it| it != 0 && it != own)
    };
    Some(holds_master(pid)? || Running::descendants(pid).into_iter().any(is_inside))
}

fn holds_master(pid: u32) -> Option<bool> {
    let mut files = std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
    Some(files.any(|file| file.path().read_link().is_ok_and(|target| target.ends_with(Path::new("ptmx")))))
}

fn controlling_terminal(pid: u32) -> Option<i64> {
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(4)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminals_are_known_by_their_class() {
        let terminals =
            "XTerm Gnome-terminal org.wezfurlong.wezterm st-256color com.mitchellh.ghostty Terminator URxvt";
        for class in terminals.split(' ') {
            assert!(is_terminal_class(class), "{class}");
        }
        for class in ["Gedit", "firefox", "Steam", "libreoffice-writer", "Mastermind", ""] {
            assert!(!is_terminal_class(class), "{class}");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_terminal_is_seen_anywhere_below_a_process() {
        use std::io::Read;

        use jarvis_sys::process::{Tree, shell};
        let holds = |line: &str| {
            let mut command = shell(line);
            command.stdout(std::process::Stdio::piped());
            let mut tree = Tree::spawn(command).unwrap();
            tree.take_stdout().unwrap().read_exact(&mut [0]).unwrap();
            holds_terminal(tree.id())
        };
        assert_eq!(holds("(echo; sleep 900) & wait"), Some(false));
        assert_eq!(holds("(exec 3<>/dev/ptmx; echo; sleep 900) & wait"), Some(true));
        assert_eq!(holds_terminal(u32::MAX), None);
    }
}
