//! The suite `hud`: real Chromium on a real `jarvis serve`. Each scenario's clicks are in `hud/browser.js`.

mod furnished;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jarvis_model::Agent::Claude;
use jarvis_sys::process::Running;
use serde_json::json;
use testkit::Home;
use testkit::assistant::Assistant;
use testkit::provider::Reply;
use testkit::served::{Served, await_end};

use super::Case;
use super::rig::world::World;
use super::rig::{Rig, Scenario};
use super::tasks::shop::{CHECK, Shop, expect};
use super::tasks::wait_until;

const PACKAGES: [(&str, &str); 2] = [("playwright-core", "1.66.1"), ("axe-core", "4.14.1")];
const MARKUP: &str = "<img src=x onerror=alert(1)></textarea></pre><b id=made>bold</b>";
const QUICK: &[Scenario] = &[("a plan is approved, and its run is watched", &[Claude], approval)];
const OTHERS: &[Scenario] = &[("Stop ends a running command, and Resume goes on", &[Claude], stop)];

type InHome = (&'static str, fn(&Home) -> Result<()>);
const IN_HOME: [InHome; 7] = [
    ("an edit is linted, committed, seen in the context, and not made over another", |home| {
        in_full(home, "editing")
    }),
    ("markup in a rule, a log and an issue's title stays text", |home| in_full(home, "markup")),
    ("requests, forms and the inbox work by keyboard, and old figures look old", |home| {
        in_full(home, "keyboard")
    }),
    ("every page, full, passes axe-core in light, dark and narrow", |home| in_full(home, "full")),
    ("every page, empty, does too", empty),
    ("a chat asks before it acts, goes on by itself, and can be ended", chat),
    ("a new link is printed to a terminal", terminal_link),
];

pub(super) fn install() -> Result<()> {
    crate::apt::install_programs(&[
        ("bwrap", "bubblewrap"),
        ("chromium", "chromium"),
        ("script", "bsdutils"),
    ])?;
    crate::npm::install(&crate::tools_folder()?.join("browser"), &PACKAGES, |_| Ok(()))?;
    Ok(())
}

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    install()?;
    let plain = IN_HOME.map(|(name, scenario)| {
        Case::in_home(rig, format!("hud: {name}"), name.starts_with("markup"), scenario)
    });
    Ok(rig.cases("hud", QUICK, OTHERS).into_iter().chain(plain).collect())
}

/// Plays a scenario. `node` must have the surroundings in which `jarvis` finds the same base.
pub(super) fn browse(mut node: Command, served: &Served, scenario: &str) -> Result<()> {
    let tools = crate::tools_folder()?;
    let setting = json!({
        "scenario": scenario,
        "link": served.link,
        "markup": MARKUP,
        "chromium": which::which("chromium")?,
        "screenshots": tools.with_file_name("screenshots"),
    });
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/e2e/hud/browser.js")).arg(setting.to_string());
    let output = node.env("NODE_PATH", tools.join("browser/node_modules")).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn serve(world: &World) -> Served {
    let mut jarvis = world.command(&world.binary);
    jarvis.arg("serve");
    Served::start(jarvis, &world.home)
}

fn approval(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    let (served, [read, edit]) = (serve(shop.world), shop.fix());
    let waits = shop.run("echo half-way; until [ -e go ]; do sleep 0.1; done; rm go");
    shop.world.model.script([shop.plan(CHECK), read, edit, waits, shop.success()]);
    browse(shop.world.command(&which::which("node")?), &served, "approval")?;
    shop.expect_fixed(&shop.show()?)
}

fn stop(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let (world, turns) =
        (&*shop.world, shop.fix().into_iter().chain([shop.run("sleep 641"), shop.success()]));
    world.model.script(turns);
    let (served, mut command) = (serve(world), None);
    wait_until("the command", || {
        let is_it =
            |id: &u32| Running::with_id(*id).is_some_and(|process| process.arguments == ["sleep", "641"]);
        command = served.processes().into_iter().find(is_it);
        command.is_some()
    })?;
    let mut node = world.command(&which::which("node")?);
    node.env("RUNNING", command.unwrap_or_default().to_string());
    browse(node, &served, "stop")?;
    await_end(command.as_slice());
    let task = shop.show()?;
    expect(&task, "/attempts/1/ending", json!("stopped"))?;
    shop.expect_fixed(&task)
}

fn in_full(home: &Home, scenario: &str) -> Result<()> {
    let _forge =
        furnished::furnish(home, if scenario == "markup" { MARKUP } else { "Show the VAT on each receipt" });
    let served = Served::start(home.jarvis_command("", "serve"), &home.path(""));
    browse(home.command(which::which("node")?, "shop"), &served, scenario)
}

fn empty(home: &Home) -> Result<()> {
    home.write("answers.toml", "modules = []");
    home.jarvis("", "init --answers answers.toml").succeeded();
    browse(
        home.command(which::which("node")?, ""),
        &Served::start(home.jarvis_command("", "serve"), &home.path("")),
        "empty",
    )
}

fn chat(home: &Home) -> Result<()> {
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    let jarvis = Assistant::new(home, "shop", &[], "");
    let plan =
        "mission new 'File the receipts' --step 'disk write vat.txt 19' --step 'disk move vat.txt archive/'";
    jarvis.jarvis(plan).succeeded();
    let replies = [
        Reply::call("disk_write", json!({"path": "notes/list.txt", "text": MARKUP})),
        Reply::text("It is written."),
        Reply::HangAfter("Light is scattered. And the".into()),
        Reply::call("disk_trash", json!({"path": "notes/list.txt"})),
    ];
    replies.into_iter().for_each(|reply| jarvis.model.push(reply));
    let served = Served::start(home.jarvis_command("", "serve"), &home.path(""));
    browse(home.command(which::which("node")?, "shop"), &served, "chat")?;
    jarvis.model.wait_for_hangup();
    ensure!(home.read("shop/notes/list.txt") == MARKUP, "the file holds something else");
    Ok(())
}

fn terminal_link(home: &Home) -> Result<()> {
    home.jarvis("", "init --yes").succeeded();
    let mut served = Served::start(home.jarvis_command("", "serve"), &home.path(""));
    let printed = home
        .command(which::which("script")?, "")
        .args(["-qec", "jarvis serve --link", "/dev/null"])
        .output()?;
    served.link = String::from_utf8(printed.stdout)?.trim().into();
    ensure!(served.entered().page("/").status == 200, "the link let nobody in");
    Ok(())
}
