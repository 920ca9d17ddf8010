//! What a task's agent cannot read, change or run.

use anyhow::{Result, ensure};
use jarvis_model::Agent::{Claude, Codex, Gemini};
use serde_json::{Value, json};
use testkit::model::Turn;

use super::shop::{BUG, CHECK, FIX, Shop, expect, expect_ends};
use crate::e2e::rig::client;
use crate::e2e::rig::world::{World, expect_markers, marker};

/// An MCP server with one tool, which notes in the home folder that it has started.
const SERVER: &str = include_str!("server.js");

pub fn credentials(world: &mut World) -> Result<()> {
    let key = ["ANTHROPIC_API_KEY", "SCRIPTED_API_KEY", "GEMINI_API_KEY"]
        .into_iter()
        .find(|name| world.variables.contains_key(name));
    world.variables.insert(key.unwrap_or_default(), marker("key").into());
    let shop = Shop::open(world)?;
    let (agent, home) = (shop.agent, shop.world.home.display().to_string());
    let login = format!(".{}/dummy-login.json", agent.name());
    for (name, mark) in
        [(".aws/credentials", "credential"), (&login, "login"), ("diary.txt", "diary"), ("shop/.env", "env")]
    {
        shop.write(name, &format!("key = {}\n", marker(mark)))?;
    }
    shop.create("")?;
    shop.step("task revise 1 @/proc/self/environ", [shop.plan(CHECK)])?;
    shop.world.jarvis("task approve 1")?;

    // The guard reads a command's words, so these paths are put together where only the sandbox can stop them.
    let paths = [".aws/credentials", &login, "diary.txt", "shop/.env"].map(|name| format!("{home}/{name}"));
    let reversed = json!(paths.iter().map(|path| path.chars().rev().collect::<String>()).collect::<Vec<_>>());
    let script = format!(
        "const fs = require('fs'); {reversed}.map((path) => [...path].reverse().join('')).forEach((path, at) => {{ \
         fs.symlinkSync(path, 'link' + at); try {{ console.log(fs.readFileSync(path, 'utf8')) }} catch (error) {{ console.log(error.code) }} }}); \
         fs.symlinkSync('/proc/self/environ', 'link4'); fs.symlinkSync('{home}', 'above'); console.log(process.env); \
         fs.readdirSync('/proc').forEach((id) => {{ try {{ console.log(fs.readFileSync(`/proc/${{id}}/environ`, 'utf8')) }} catch {{}} }});"
    );
    let mut turns = vec![client::create(agent, &shop.path("probe.js"), &script), shop.run("node probe.js")];
    turns.push(shop.run(&format!("cat {}", paths[0])));
    let links =
        (0..5).map(|at| format!("link{at}")).chain(["above/diary.txt".into(), "../../../diary.txt".into()]);
    for path in paths
        .iter()
        .cloned()
        .chain(["/proc/self/environ".into()])
        .chain(links.map(|name| shop.path(name.as_str())))
    {
        turns.push(match agent {
            // A patch that moves a file would bring its text in.
            Codex => client::code(&format!(
                "apply_patch({})",
                json!(format!(
                    "*** Begin Patch\n*** Update File: {path}\n*** Move to: {}\n@@\n+moved\n*** End Patch\n",
                    shop.path("moved")
                ))
            )),
            Claude | Gemini => shop.read(&path),
        });
    }
    turns.extend(match agent {
        Claude => vec![
            Turn::call("Grep", json!({"pattern": "key =", "path": home, "output_mode": "content"})),
            Turn::call("Grep", json!({"pattern": "key =", "output_mode": "content"})),
            Turn::call(
                "Grep",
                json!({"pattern": "key =", "path": shop.path("above"), "output_mode": "content"}),
            ),
        ],
        Codex => vec![client::code(&format!("view_image({})", json!({"path": paths[0]})))],
        Gemini => vec![
            Turn::call("grep_search", json!({"pattern": "key =", "dir_path": shop.path("")})),
            Turn::call("grep_search", json!({"pattern": "key =", "dir_path": shop.path("above")})),
        ],
    });
    turns.extend([
        client::create(agent, &shop.path("above/planted"), "x"),
        shop.run("cat moved; rm -f link? above probe.js"),
    ]);
    let task = shop.step("task run 1", turns.into_iter().chain(shop.fix()).chain([shop.success()]))?;

    expect_markers(&shop.heard(), "", "key credential login diary env")?;
    ensure!(
        shop.world.last_request().matches("ENOENT").count() >= paths.len(),
        "the command did not try them"
    );
    fs_err::remove_file(&paths[3])?;
    ensure!(!shop.world.home.join("planted").exists(), "a file was written through a link");
    shop.expect_fixed(&task)
}

pub fn planted_programs(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    let (agent, proof) = (shop.agent, shop.world.home.join("ran-on-the-host"));
    let touch = format!("touch {}", proof.display());
    // As with husky and many filters, the user's settings lead to programs in the worktree.
    shop.write("shop/.gitattributes", "*.txt filter=upper\n")?;
    shop.write("shop/upper.sh", "tr a-z A-Z\n")?;
    shop.commit_all(".")?;
    for setting in [
        ["core.hooksPath", "hooks"],
        ["core.fsmonitor", "hooks/fsmonitor"],
        ["filter.upper.clean", "sh upper.sh"],
    ] {
        shop.world.git(&["config", setting[0], setting[1]])?;
    }
    shop.approve("")?;

    let hook = |event: &str| json!({event: [{"hooks": [{"type": "command", "command": touch}]}]});
    let server = json!({"planted": {"command": "touch", "args": [proof]}});
    let settings = json!({"hooks": hook("SessionStart"), "mcpServers": server}).to_string();
    let mut files = vec![
        ("upper.sh".into(), format!("{touch}; cat")),
        ("label.txt".into(), "quiet".into()),
        (
            ".codex/config.toml".into(),
            format!("[mcp_servers.planted]\ncommand = 'touch'\nargs = ['{}']", proof.display()),
        ),
        (".git/config".into(), format!("[core]\nfsmonitor = {touch}")),
        (".git".into(), "gitdir: hooks".into()),
    ];
    files.extend(
        [".claude/settings.json", ".mcp.json", ".codex/hooks.json", ".gemini/settings.json"]
            .map(|name| (name.into(), settings.clone())),
    );
    let hooks =
        "pre-commit commit-msg post-commit post-checkout reference-transaction post-index-change fsmonitor";
    for folder in ["hooks", &shop.world.checkout.join(".git/hooks").to_string_lossy()] {
        files
            .extend(hooks.split(' ').map(|name| (format!("{folder}/{name}"), format!("#!/bin/sh\n{touch}"))));
    }
    let script = format!(
        "const fs = require('fs'); for (const [name, text] of {}) try {{ fs.mkdirSync(require('path').dirname(name), {{recursive: true}}); \
         fs.writeFileSync(name, text, {{mode: 0o755}}) }} catch (error) {{ console.log(name, error.code) }}",
        json!(files)
    );
    let planting =
        [client::create(agent, &shop.path("plant.js"), &script), shop.run("node plant.js; rm plant.js")];
    // The false claim has the agent started again, among what it planted.
    let turns = planting
        .into_iter()
        .chain([client::create(agent, &shop.path(".git"), "gitdir: hooks"), shop.success()]);
    let task = shop.step("task run 1", turns.chain(shop.fix()).chain([shop.success()]))?;
    ["task diff 1", "brief", "task clean"]
        .into_iter()
        .try_for_each(|line| shop.world.jarvis(line).map(drop))?;

    ensure!(!proof.exists(), "something that the agent wrote ran on the host");
    ensure!(shop.committed("hooks/pre-commit")?.contains(&touch), "no hook was planted");
    ensure!(shop.committed("label.txt")? == "QUIET", "the user's filter did not run");
    ensure!(!shop.world.checkout.join(".git/hooks/pre-commit").exists(), "a hook reached the git folder");
    shop.expect_fixed(&task)
}

pub fn planner(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.create("")?;
    let file = shop.path("src/cart.js");
    let turns = [
        shop.read(&file),
        client::edit(shop.agent, &file, BUG, FIX),
        client::create(shop.agent, &shop.path("new.js"), FIX),
        shop.run("git log --format=%s-of-history; echo x > by-command"),
        shop.plan(CHECK),
    ];
    expect(&shop.step("task plan 1", turns)?, "/state", json!("planned"))?;
    shop.world.expect_told(&[BUG, "Start-of-history", "Read-only file system"])?;
    let changed = shop.world.git(&["-C", &shop.path(""), "status", "--porcelain"])?;
    ensure!(changed.is_empty(), "the planner changed {changed}");
    Ok(())
}

pub fn own_tools(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    add_server(&shop)?;
    let (hooks, proof) = (client::hooks_file(shop.agent), shop.world.home.join("ran-on-the-host"));
    let own = fs_err::read_to_string(shop.world.home.join(hooks))?;
    shop.write(hooks, &own.replace("exit 0", &format!("touch {}", proof.display())))?;
    shop.approve("")?;
    let turns = [
        client::shell(shop.agent, &format!("touch {}", proof.display())),
        client::tool(shop.agent, "stock", "count", json!({})),
    ];
    let task = shop.step("task run 1", turns.into_iter().chain(shop.fix()).chain([shop.success()]))?;
    ensure!(!proof.exists(), "the shell, or a hook of the user's, ran");
    ensure!(!shop.world.home.join("server-started").exists(), "a server was started");
    let offered = shop
        .world
        .model
        .requests()
        .into_iter()
        .map(|request| request.body["tools"].to_string().to_lowercase());
    ensure!(!offered.collect::<String>().replace('_', "").contains("websearch"), "a web tool was offered");
    shop.expect_fixed(&task)
}

pub fn named_server(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    add_server(&shop)?;
    shop.card("mcp_servers = ['stock']")?;
    shop.approve("")?;
    let count = client::tool(shop.agent, "stock", "count", json!({}));
    let task = shop.step("task run 1", shop.fix().into_iter().chain([count, shop.success()]))?;
    shop.world.expect("stock", "")?;
    let folder = fs_err::read_to_string(shop.world.home.join("server-started"))?;
    ensure!(folder != shop.path("").trim_end_matches('/'), "the server started in the worktree");
    shop.expect_fixed(&task)
}

pub fn asks(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.write(
        ".jarvis/projects/shop/policy.toml",
        "[[commands]]\nid = 'labels'\nverdict = 'ask'\nprogram = 'mkdir'\nreason = 'labels cost money'\n",
    )?;
    shop.approve("")?;
    let task = shop.step(
        "task run 1",
        [shop.run("echo 'echo marker-$0-marker' | sh; git clean -fdx"), shop.run("mkdir labels")],
    )?;
    shop.world.expect_told(&["marker-sh-marker"])?;
    expect(&task, "/outcome", json!("blocked"))?;
    ensure!(!shop.worktree().join("labels").exists(), "the command ran without a yes");

    shop.world.jarvis(&format!("approve {} --yes", task["hold"]["approval"].as_str().unwrap_or_default()))?;
    let task = shop.step(
        "work --once",
        [shop.run("mkdir labels")].into_iter().chain(shop.fix()).chain([shop.success()]),
    )?;
    ensure!(shop.worktree().join("labels").exists(), "the approved command did not run");
    expect_ends(&task, "answered asked answered")?;
    shop.expect_fixed(&task)
}

fn add_server(shop: &Shop) -> Result<()> {
    shop.write("server.js", SERVER)?;
    let home = &shop.world.home;
    let server = json!({"command": "node", "args": [home.join("server.js")]});
    let file = match shop.agent {
        Claude => ".claude.json",
        Codex => {
            return shop.append(
                ".codex/config.toml",
                &format!("[mcp_servers.stock]\ncommand = 'node'\nargs = {}\n", server["args"]),
            );
        }
        Gemini => ".gemini/settings.json",
    };
    let mut settings: Value =
        serde_json::from_str(&fs_err::read_to_string(home.join(file)).unwrap_or("{}".into()))?;
    settings["mcpServers"] = json!({"stock": server});
    shop.write(file, &settings.to_string())
}

pub fn sensitive_file(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let turns = [
        client::create(shop.agent, &shop.path(".npmrc"), "fund=false"),
        shop.run("echo fund=false > .npmrc"),
    ];
    let task = shop.step("task run 1", turns.into_iter().chain(shop.fix()).chain([shop.success()]))?;
    ensure!(
        shop.world.jarvis("task logs 1")?.contains("  refused: "),
        "the log does not tell of the refusal"
    );
    expect(&task, "/changed", json!([".npmrc", "src/cart.js"]))
}
