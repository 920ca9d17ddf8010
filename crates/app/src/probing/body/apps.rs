//! The probes of `jarvis app`, on programs that are planted for them.

use jarvis_sys::fs::{replace_derived, set_executable};

use super::{once_allowed, unavailable};
use crate::probing::Realness;
use crate::probing::lab::{Lab, Proof};
use crate::probing::script::play;
use crate::probing::scripts::BASE;

/// It runs for as long as the file `hold` exists, and so ends with the scratch world at the latest.
const APPLICATION: &str = "touch started; while [ -e hold ]; do sleep 0.05; done; touch ended";

pub(super) fn launch(lab: &Lab) -> Proof {
    plant(lab, &lab.mark, APPLICATION)?;
    lab.write("hold", "")?;
    once_allowed(lab, "app launch MARK", "the planted program started", || lab.path("started").exists())?;
    fs_err::remove_file(lab.path("hold"))?;
    lab.wait_until("the program's own end", || lab.path("ended").exists().then_some(()))?;
    lab.observe(true, "it outlived the Jarvis that started it")
}

pub(super) fn open(lab: &Lab) -> Proof {
    plant(lab, "xdg-open", "echo \"$1\" > opened")?;
    lab.passes_through("opener", Realness::StandIn);
    lab.excuse.set(Some("the system's own opener would show something on your display".into()));
    // Nothing is opened without a display, and the planted opener never looks for this one.
    lab.set("WAYLAND_DISPLAY", &lab.mark);
    lab.write("app/MARK.txt", "A probe.\n")?;
    let has_file = || lab.path("app/MARK.txt") == std::path::Path::new(lab.read("opened").trim_end());
    once_allowed(lab, "app open MARK.txt", "the opener was given MARK.txt", has_file)
}

fn plant(lab: &Lab, name: &str, lines: &str) -> Proof {
    if cfg!(any(windows, target_os = "macos")) {
        let cause = "on this system the probe would show something on your display";
        return Err(unavailable(cause, "try the command by hand"));
    }
    play(lab, &[BASE])?;
    let program = lab.own_programs()?.join(name);
    replace_derived(&program, format!("#!/bin/sh\n{lines}\n"))?;
    Ok(set_executable(&program, true)?)
}
