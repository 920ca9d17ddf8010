//! The body's printers against a real `ippeveprinter` and a real OctoPrint.

pub(in crate::e2e) mod octoprint;
pub(in crate::e2e) mod paper;

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail, ensure};
use jarvis_body::BodyError;
use jarvis_body::printers::{Device, Job, JobState, PrinterState};
use jarvis_model::printer::{Printer, PrinterKind};
use serde_json::json;
use testkit::permit;

use super::Case;
use super::providers::local::allowing;
use super::rig::Rig;
use super::tasks::wait_until;
use octoprint::OctoPrint;
use paper::Paper;

const LETTER: &[u8] = b"Dear reader,\n";

type Scenario = (&'static str, bool, fn() -> Result<()>);

const SCENARIOS: [Scenario; 5] = [
    ("paper: the very bytes are printed, and a format that it does not take is not sent", true, paper_prints),
    ("paper: cancel and stop end Jarvis's job, and no other", true, paper_is_cancelled),
    ("paper: a print that is halted at any point leaves no job", true, paper_is_halted),
    ("3D: print, pause at a stop, cancel, and refuse when busy or disconnected", false, octoprint_prints),
    ("3D: a halted print leaves no job, and a stop spares another's", false, octoprint_is_halted),
];

pub(super) fn cases(_rig: &Arc<Rig>) -> Result<Vec<Case>> {
    let case =
        |(name, quick, run): Scenario| Case { name: format!("assistant: {name}"), quick, run: Box::new(run) };
    Ok(SCENARIOS.map(case).into())
}

fn paper_prints() -> Result<()> {
    let paper = Paper::start()?;
    let device = on_paper(&paper)?;
    let status = device.status(&|| false)?;
    ensure!(
        status.state == PrinterState::Ready && status.formats.contains(&"text/plain".into()),
        "{status:?}"
    );
    expect_refusal(device.print(&permit(), "a.txt", b"\x89PNG\r\n\x1a\n", &|| false), "a.txt is image/png")?;
    expect_refusal(device.print(&permit(), "a.txt", b"", &|| false), "a.txt is empty")?;
    let job = device.print(&permit(), "/letters/Grüße.txt", LETTER, &|| false)?;
    wait_for(&device, &job, JobState::Completed)?;
    ensure!(paper.documents()? == [LETTER], "the printer has {:?}", paper.documents()?);
    expect_state(device.cancel(&permit(), &job.id)?, &[JobState::Completed])?;
    expect_state(device.job("99")?, &[JobState::Unknown])
}

fn paper_is_cancelled() -> Result<()> {
    let paper = Paper::start()?;
    let device = on_paper(&paper)?;
    for (number, end) in [("1", Device::halt_job as fn(&_, &_, &_) -> _), ("2", Device::cancel)] {
        paper.hold()?;
        let job = device.print(&permit(), "a.txt", LETTER, &|| false)?;
        wait_for(&device, &job, JobState::Printing)?;
        expect_refusal(device.print(&permit(), "b.txt", LETTER, &|| false), "is busy")?;
        // After a restart of the printer, another's job has the number of one that Jarvis sent.
        expect_state(
            device.halt_job(&permit(), &format!("{number}-jarvis-00000000"))?,
            &[JobState::Unknown],
        )?;
        expect_state(device.halt_job(&permit(), number)?, &[JobState::Printing])?;
        let status = device.status(&|| false)?;
        ensure!(status.state == PrinterState::Busy && status.jobs == [device.job(&job.id)?], "{status:?}");

        expect_state(end(&device, &permit(), &job.id)?, &[JobState::Cancelling])?;
        paper.release()?;
        wait_for(&device, &job, JobState::Cancelled)?;
    }
    Ok(())
}

fn paper_is_halted() -> Result<()> {
    let paper = Paper::start()?;
    let device = on_paper(&paper)?;
    let is_idle = || device.status(&|| false).is_ok_and(|status| status.jobs.is_empty());
    // The halt comes at each look in turn, until a print gets through before it.
    for looks in 0.. {
        paper.hold()?;
        let seen = AtomicUsize::new(0);
        match device.print(&permit(), "a.txt", &LETTER.repeat(20_000), &|| {
            seen.fetch_add(1, Ordering::SeqCst) >= looks
        }) {
            Ok(_) => break,
            Err(BodyError::Stopped) => {}
            Err(error) => bail!("a halt at look {looks} gave: {error}"),
        }
        let jobs = device.status(&|| false)?.jobs;
        ensure!(jobs.iter().all(|job| !job.state.is_under_way()), "a halt at look {looks} left {jobs:?}");
        paper.release()?;
        wait_until("an idle printer", is_idle)?;
    }
    expect_state(device.job("1")?, &[JobState::Cancelled])
}

fn octoprint_prints() -> Result<()> {
    let octoprint = OctoPrint::start()?;
    let device = on_octoprint(&octoprint, octoprint.key())?;
    expect_refusal(on_octoprint(&octoprint, "wrong")?.status(&|| false), "does not let Jarvis in")?;
    expect_refusal(device.print(&permit(), "cube.gcode", b"solid cube\n", &|| false), "is not G-code")?;
    let short = device.print(&permit(), "Würfel 2.gcode", b"G90\nG1 X1\n", &|| false)?;
    wait_for(&device, &short, JobState::Completed)?;
    ensure!(octoprint.uploads()? == [b"G90\nG1 X1\n"], "it has {:?}", octoprint.uploads()?);

    octoprint.wait_for("Operational")?;
    let job = device.print(&permit(), "long.gcode", OctoPrint::long_print().as_bytes(), &|| false)?;
    expect_state(job.clone(), &[JobState::Printing])?;
    expect_refusal(device.print(&permit(), "more.gcode", b"G90\n", &|| false), "is busy")?;
    expect_state(device.halt_job(&permit(), &short.id)?, &[JobState::Completed])?;
    for _ in 0..2 {
        expect_state(device.halt_job(&permit(), &job.id)?, &[JobState::Pausing, JobState::Paused])?;
        octoprint.wait_for("Paused")?;
    }
    expect_state(device.cancel(&permit(), &job.id)?, &[JobState::Cancelling, JobState::Cancelled])?;
    octoprint.wait_for("Operational")?;
    expect_state(device.job(&job.id)?, &[JobState::Unfinished])?;

    octoprint.call("POST /api/connection", Some(json!({"command": "disconnect"})))?;
    octoprint.wait_for("Offline")?;
    expect_refusal(device.print(&permit(), "more.gcode", b"G90\n", &|| false), "is not connected")
}

fn octoprint_is_halted() -> Result<()> {
    let octoprint = OctoPrint::start()?;
    let (device, long) = (on_octoprint(&octoprint, octoprint.key())?, OctoPrint::long_print());
    let is_uploaded = || octoprint.uploads().is_ok_and(|uploads| !uploads.is_empty());
    let has_started = || octoprint.state().is_ok_and(|state| state != "Operational");
    for halt in [&is_uploaded as jarvis_body::Halt, &has_started] {
        expect_refusal(device.print(&permit(), "a.gcode", long.as_bytes(), halt), "it was stopped")?;
        let state = octoprint.state()?;
        ensure!(matches!(&*state, "Operational" | "Cancelling"), "after a halt it is {state}");
        octoprint.wait_for("Operational")?;
    }

    let earlier = device.print(&permit(), "a.gcode", long.as_bytes(), &|| false)?;
    device.cancel(&permit(), &earlier.id)?;
    octoprint.wait_for("Operational")?;
    octoprint.print_by_hand("vase.gcode")?;
    expect_state(device.halt_job(&permit(), &earlier.id)?, &[JobState::Unfinished])?;
    expect_state(device.cancel(&permit(), &earlier.id)?, &[JobState::Unfinished])?;
    expect_state(device.halt_job(&permit(), "vase.gcode")?, &[JobState::Printing])?;
    ensure!(octoprint.state()? == "Printing", "the owner's own job was touched");
    Ok(())
}

fn on_paper(paper: &Paper) -> Result<Device> {
    let printer = Printer { name: "office".into(), kind: PrinterKind::Ipp, url: paper.url(), key: None };
    Ok(Device::new(&printer, &allowing(&paper.host()), None)?)
}

fn on_octoprint(octoprint: &OctoPrint, key: &str) -> Result<Device> {
    let printer =
        Printer { name: "shed".into(), kind: PrinterKind::OctoPrint, url: octoprint.url(), key: None };
    Ok(Device::new(&printer, &allowing(&octoprint.host()), Some(key.into()))?)
}

fn wait_for(device: &Device, job: &Job, state: JobState) -> Result<()> {
    wait_until(&format!("{job:?} to be {state:?}"), || {
        device.job(&job.id).is_ok_and(|job| job.state == state)
    })
}

fn expect_state(job: Job, states: &[JobState]) -> Result<()> {
    ensure!(states.contains(&job.state), "expected one of {states:?}, found {job:?}");
    Ok(())
}

fn expect_refusal(outcome: Result<impl Debug, BodyError>, words: &str) -> Result<()> {
    let is_refused = outcome.as_ref().is_err_and(|error| error.to_string().contains(words));
    ensure!(
        is_refused && !format!("{outcome:?}").contains("did not confirm"),
        "expected {words:?}, found {outcome:?}"
    );
    Ok(())
}
