//! The probes of `jarvis window`, on an X server of their own. X's own tools are what look for each effect.

use std::time::{Duration, Instant};

use jarvis_sys::process::command;
use jarvis_sys::process::tether::Tether;

use super::{answers, once_allowed, picture_size, unavailable};
use crate::probing::Realness;
use crate::probing::lab::{Lab, Proof};
use crate::probing::script::play;
use crate::probing::scripts::BASE;

/// Each program, with the Debian package that has it.
const NEEDS: [(&str, &str); 6] = [
    ("Xvfb", "xvfb"),
    ("openbox", "openbox"),
    ("xev", "x11-utils"),
    ("xprop", "x11-utils"),
    ("xwininfo", "x11-utils"),
    ("stdbuf", "coreutils"),
];
/// Only a server that is asked to end removes its socket.
const SERVER: &str =
    "Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 800x600x24 > ../display & read end; kill $!; wait";
const PARTING_TIME: Duration = Duration::from_secs(3);

/// A display with one window, which is called by the mark. Dropping it ends all that runs there.
struct Desktop<'a> {
    lab: &'a Lab<'a>,
    server: Tether,
    programs: Vec<Tether>,
}

pub(super) fn list(lab: &Lab) -> Proof {
    let _desktop = Desktop::start(lab)?;
    answers(lab, "window list", "/windows/0/title")
}

pub(super) fn focus(lab: &Lab) -> Proof {
    let mut desktop = Desktop::start(lab)?;
    desktop.show("other")?;
    once_allowed(lab, "window focus MARK", "xprop named MARK as the active window", || {
        desktop.is_active(&lab.mark)
    })
}

pub(super) fn place(lab: &Lab) -> Proof {
    let desktop = Desktop::start(lab)?;
    let line = "window move MARK --x 31 --y 47 --width 321 --height 123";
    once_allowed(lab, line, "xwininfo gave the new place and size", || {
        desktop.about(&lab.mark).contains("321x123+31+47")
    })
}

pub(super) fn close(lab: &Lab) -> Proof {
    let desktop = Desktop::start(lab)?;
    once_allowed(lab, "window close MARK", "xwininfo no longer found the window", || {
        desktop.about(&lab.mark).is_empty()
    })
}

pub(super) fn type_text(lab: &Lab) -> Proof {
    let _desktop = Desktop::start(lab)?;
    let typed = || {
        let events = lab.read("MARK.keys");
        let presses = events.lines().filter(|line| line.contains("XmbLookupString gives"));
        String::from_iter(presses.filter_map(|line| line.split('"').nth(1)))
    };
    once_allowed(lab, "window type MARK MARK", "the window got the keys of MARK", || typed() == lab.mark)
}

pub(super) fn screenshot(lab: &Lab) -> Proof {
    let _desktop = Desktop::start(lab)?;
    let is_saved = || picture_size(lab) == Some([800, 600]);
    once_allowed(lab, "window screenshot", "a PNG of the screen's size was saved", is_saved)
}

impl<'a> Desktop<'a> {
    fn start(lab: &'a Lab) -> Proof<Self> {
        if cfg!(any(windows, target_os = "macos")) {
            return Err(unavailable("Jarvis cannot operate windows on this system yet", "use it on X11"));
        }
        let absent = NEEDS.iter().filter(|(program, _)| lab.app.world.program(program).is_none());
        let mut packages: Vec<_> = absent.map(|(_, package)| *package).collect();
        packages.dedup();
        if !packages.is_empty() {
            let cure = format!("install {}", packages.join(", "));
            return Err(unavailable("its probe needs a display of its own", &cure));
        }
        play(lab, &[BASE])?;
        ["Xvfb", "openbox"].into_iter().for_each(|name| lab.passes_through(name, Realness::Real));
        let mut desktop = Self { lab, server: tethered(lab, SERVER)?, programs: Vec::new() };
        let number = lab.wait_until("Xvfb", || lab.read("display").strip_suffix('\n').map(String::from))?;
        lab.set("DISPLAY", &format!(":{number}"));
        // It announces itself before it is ready to manage a window.
        desktop.programs.push(tethered(lab, "cd; exec openbox --sm-disable --startup 'touch managed'")?);
        lab.wait_until("openbox", || lab.path("managed").exists().then_some(()))?;
        desktop.show(&lab.mark).map(|()| desktop)
    }

    /// Opens a window that notes its keys, and waits until it has the focus.
    fn show(&mut self, title: &str) -> Proof {
        let line = format!("exec stdbuf -oL xev -event keyboard -name {title} > ../{title}.keys");
        self.programs.push(tethered(self.lab, &line)?);
        self.lab.wait_until("a window", || self.is_active(title).then_some(()))
    }

    fn is_active(&self, title: &str) -> bool {
        let active = self.output("xprop", &["-root", "_NET_ACTIVE_WINDOW"]);
        active.split_whitespace().last().is_some_and(|id| self.about(title).contains(&format!("id: {id} ")))
    }

    fn about(&self, title: &str) -> String {
        self.output("xwininfo", &["-name", title])
    }

    fn output(&self, program: &str, arguments: &[&str]) -> String {
        let mut line = command(program);
        self.lab.place(line.args(arguments));
        jarvis_sys::process::read_bounded(line, PARTING_TIME, 1 << 16).unwrap_or_default()
    }
}

impl Drop for Desktop<'_> {
    fn drop(&mut self) {
        self.programs.clear();
        self.server.tell("end");
        let began = Instant::now();
        while self.server.code().is_none() && began.elapsed() < PARTING_TIME {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn tethered(lab: &Lab, line: &str) -> Proof<Tether> {
    let mut command = Tether::command(&lab.app.world.binary, "sh");
    lab.place(command.args(["-c", line]));
    Ok(Tether::spawn(&mut command)?)
}
