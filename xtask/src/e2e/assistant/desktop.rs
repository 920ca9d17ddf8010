//! Applications and windows, on a real X server.

use anyhow::{Result, ensure};
use jarvis_body::windows::Geometry;
use serde_json::json;
use testkit::Home;
use testkit::assistant::Assistant;
use testkit::provider::Reply;
use testkit::served::{Served, await_end, signal};

use super::{allowed, assistant, done, expect, expect_told, picture_size, propose};
use crate::e2e::body::desktop::Desktop;

fn seated<'a>(home: &'a Home, desktop: &Desktop) -> Assistant<'a> {
    let mut jarvis = assistant(home, &[], "");
    jarvis.variables.push(("DISPLAY".into(), desktop.display().into()));
    jarvis
}

pub fn windows(home: &Home) -> Result<()> {
    let mut desktop = Desktop::start()?;
    let jarvis = &seated(home, &desktop);
    allowed(jarvis, "start xlogo", "app_launch", json!({"name": "xlogo"}), "")?;
    desktop.wait_for("xlogo")?;
    desktop.pad("Letter")?;
    done(jarvis, "which windows are open?", "window_list", json!({}))?;
    expect_told(jarvis, "Letter")?;

    allowed(jarvis, "focus the logo", "window_focus", json!({"window": "xlogo"}), "--always")?;
    ensure!(desktop.wait_for("xlogo")?.is_focused, "it has not got the focus");
    let place = json!({"window": "xlogo", "x": 40, "y": 50, "width": 300, "height": 200});
    done(jarvis, "move the logo", "window_move", place)?;
    let found = desktop.wait_for("xlogo")?.geometry;
    ensure!(found == Geometry { x: 40, y: 50, width: 300, height: 200 }, "it is at {found:?}");
    allowed(jarvis, "take a picture of the logo", "window_screenshot", json!({"window": "xlogo"}), "")?;
    ensure!(picture_size(home)? == (300, 200), "the picture is not the window's");

    // The grant is for one application.
    expect(
        &propose(jarvis, "close the letter", "window_close", json!({"window": "Letter"})),
        "window_close",
        "waits",
    )?;
    done(jarvis, "close the logo", "window_close", json!({"window": "xlogo"}))?;
    let left = Vec::from_iter(desktop.windows()?.into_iter().map(|window| window.title));
    ensure!(left == ["Letter"], "these windows are left: {left:?}");
    Ok(())
}

pub fn typing(home: &Home) -> Result<()> {
    let mut desktop = Desktop::start()?;
    let (jarvis, pad) = (&seated(home, &desktop), desktop.pad("Letter")?);
    desktop.show("Shell", "xterm", &["-T", "Shell", "-e", "sh", "-c", "read line; touch typed"])?;
    allowed(
        jarvis,
        "type a greeting",
        "window_type",
        json!({"window": "Letter", "text": "Grüße, Ada!\n"}),
        "",
    )?;
    pad.wait_for("Grüße, Ada!\n")?;

    // Nobody is asked to allow what would be refused anyway.
    let turn = propose(jarvis, "type a word", "window_type", json!({"window": "Shell", "text": "word\n"}));
    let report = expect(&turn, "window_type", "failed")?;
    ensure!(report.contains("never types into one"), "it said: {report}");
    desktop.pad("Now - Jarvis")?;
    let turn = propose(jarvis, "close the HUD", "window_close", json!({"window": "Jarvis"}));
    ensure!(expect(&turn, "window_close", "failed")?.contains("never operates"), "it said: {turn:#}");
    ensure!(!desktop.home().join("typed").exists(), "the terminal got a line");
    Ok(())
}

pub fn outlives_serve(home: &Home) -> Result<()> {
    let desktop = Desktop::start()?;
    let jarvis = seated(home, &desktop);
    for (count, way) in [(1, "TERM"), (2, "KILL")] {
        let mut served = Served::start(jarvis.command("serve"), &home.path("")).entered();
        let own = served.processes();
        let say = |words: &str| served.act("ask", &json!({"words": words})).json()["result"]["turn"].take();
        jarvis.model.push(Reply::call("app_launch", json!({"name": "xlogo"})));
        expect(&say("start xlogo"), "app_launch", "waits")?;
        served.act("approve", &json!({"id": format!("A{count}")}));
        expect(&say("go on"), "app_launch", "done")?;
        signal(way, served.launcher.id());
        served.launcher.wait()?;
        await_end(&own);
        ensure!(desktop.windows()?.len() == count, "the application ended at the launcher's {way}");
    }
    Ok(())
}
