//! Applications and their windows, under openbox.

use std::sync::Once;

use anyhow::{Result, ensure};
use jarvis_body::apps::{self, LaunchState, Openable};
use jarvis_body::windows::{self, Geometry};
use jarvis_body::{BodyError, Halt};
use jarvis_sys::fs::replace;

use super::desktop::Desktop;
use testkit::permit;

use super::{GO, Scenario, eventually, pixel, refused};

pub const SCENARIOS: &[Scenario] = &[
    ("a window is launched, moved, pictured and closed", true, life_of_a_window),
    ("a link reaches its window through xdg-open", false, opening),
    ("a window gets any text, and no key once it loses the focus or Jarvis is stopped", true, typing),
    ("no terminal window is typed into, and the HUD is left alone", true, limits),
];

fn connect<'a>(desktop: &Desktop, halt: Halt<'a>) -> Result<windows::Desktop<'a>> {
    Ok(windows::Desktop::connect(desktop.home(), &desktop.variables(), halt)?)
}

fn install_entry(desktop: &Desktop, keys: &str) -> Result<()> {
    let file = desktop.home().join(".local/share/applications/logo.desktop");
    Ok(replace(&file, format!("[Desktop Entry]\nType=Application\nName=Red Logo\n{keys}\n"))?)
}

fn life_of_a_window() -> Result<()> {
    let (mut desktop, permit) = (Desktop::start()?, permit());
    install_entry(&desktop, "Exec=xlogo -bg red -fg red")?;
    let (home, variables) = (desktop.home(), desktop.variables());
    let launch = apps::resolve("red logo", &["-title".into(), "Logo one".into()], home, &variables)?;
    let launched = apps::launch(&permit, &launch, home, &variables, GO)?;
    let logo = desktop.wait_for("Logo one")?;
    ensure!((launched.state, Some(launched.pid), &*logo.class) == (LaunchState::Running, logo.pid, "XLogo"));

    desktop.show("Logo two", "xlogo", &["-title", "Logo two"])?;
    let body = connect(&desktop, GO)?;
    refused(body.choose("logo"), "2 windows fit")?;
    ensure!(body.focus(&permit, body.choose("one xlogo")?.id)?.is_focused && !body.choose("two")?.is_focused);
    let placed = body.place(&permit, logo.id, Some((30, 40)), Some((300, 200)))?;
    ensure!(placed.window.geometry == Geometry { x: 30, y: 40, width: 300, height: 200 }, "{placed:?}");
    let is_red =
        |id| body.screenshot(id).is_ok_and(|it| pixel(&it, 290, 190).is_ok_and(|it| it == [255, 0, 0]));
    eventually("a red window", || (is_red(Some(logo.id)) && is_red(None)).then_some(()))?;
    body.place(&permit, logo.id, Some((1180, 40)), None)?;
    ensure!((90..=100).contains(&body.screenshot(Some(logo.id))?.width));
    body.close(&permit, logo.id)?;
    ensure!(desktop.windows()?.iter().map(|window| &window.title).eq(["Logo two"]));
    refused(body.close(&permit, logo.id), "there is no window")
}

fn opening() -> Result<()> {
    let desktop = Desktop::start()?;
    install_entry(&desktop, "Exec=xlogo -title %u\nMimeType=x-scheme-handler/http;")?;
    let defaults = "[Default Applications]\nx-scheme-handler/http=logo.desktop\n";
    replace(&desktop.home().join(".config/mimeapps.list"), defaults)?;
    let (link, variables) = ("http://shop.invalid/?a=1&b=$c", desktop.variables());
    let launch = apps::resolve_opening(Openable::Url(link), &variables)?;
    apps::launch(&permit(), &launch, desktop.home(), &variables, GO)?;
    desktop.wait_for(link).map(drop)
}

fn typing() -> Result<()> {
    let (mut desktop, permit) = (Desktop::start()?, permit());
    let (pad, stopped, left, other) =
        (desktop.pad("Notes")?, desktop.pad("Stopped")?, desktop.pad("Left")?, desktop.pad("Other")?);
    // More of these are missing from the layout than there are free keys.
    let text = "Hello, <World>!\n\tÉé ß € 日本語 🙂 абвгдежзийклмнопрстуфхцчшщ";
    let body = connect(&desktop, GO)?;
    ensure!(body.type_text(&permit, pad.window.id, text)?.characters == text.chars().count());
    pad.wait_for(text)?;

    let long = "A".repeat(windows::MAX_TYPED_CHARACTERS);
    let outcome =
        connect(&desktop, &|| !stopped.text().is_empty())?.type_text(&permit, stopped.window.id, &long);
    ensure!(matches!(outcome, Err(BodyError::Stopped)) && stopped.text().len() < long.len(), "{outcome:?}");
    eventually("every key's release", || (!stopped.is_key_held()).then_some(()))?;

    let once = Once::new();
    let interfere = || {
        if !left.text().is_empty() {
            once.call_once(|| {
                drop(connect(&desktop, GO).map(|person| person.focus(&permit, other.window.id)))
            });
        }
        false
    };
    refused(connect(&desktop, &interfere)?.type_text(&permit, left.window.id, &long), "lost the focus")?;
    body.type_text(&permit, other.window.id, "only this")?;
    other.wait_for("only this")
}

fn limits() -> Result<()> {
    let (mut desktop, permit) = (Desktop::start()?, permit());
    let plain = desktop.show("Plain", "xterm", &["-T", "Plain", "-e", "cat"])?;
    let disguised = desktop.show("Editor", "xterm", &["-class", "Editor", "-T", "Editor", "-e", "cat"])?;
    let title = "Ready · Jarvis - Chromium";
    let hud = desktop.show(
        "Jarvis",
        "xlogo",
        &["-title", title, "-bg", "red", "-fg", "red", "-geometry", "200x200+0+0"],
    )?;
    let body = connect(&desktop, GO)?;
    refused(body.type_text(&permit, plain.id, "a"), "is a terminal")?;
    refused(body.type_text(&permit, disguised.id, "a"), "never types into one")?;
    refused(body.focus(&permit, hud.id), "HUD")?;
    refused(body.place(&permit, hud.id, Some((9, 9)), None), "HUD")?;
    refused(body.close(&permit, hud.id), "HUD")?;
    refused(body.type_text(&permit, hud.id, "a"), "HUD")?;
    refused(body.screenshot(Some(hud.id)), "HUD")?;
    ensure!(pixel(&body.screenshot(None)?, 100, 100)? == [0; 3]);
    ensure!(desktop.wait_for("Jarvis")?.geometry == hud.geometry);
    Ok(())
}
