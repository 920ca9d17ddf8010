//! What the client for GitHub sends, and what that costs.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::forge::{Fault, Forge};
use testkit::{Home, Ran};

use super::faults::{add_project, shop};

const REPOSITORIES: usize = 50;
const VALIDATORS: [(&str, &str); 2] = [("@octokit/openapi", "24.0.0"), ("ajv", "8.20.0")];

fn work(home: &Home) {
    home.jarvis("", "work --once").succeeded();
}

/// Takes a new issue as far as its pull request, which has the number 2.
fn open_pull(home: &Home, forge: &Forge) -> Result<()> {
    forge.label("shop", forge.open_issue("shop", "owner", "Make it right"), "writer");
    work(home);
    forge.say("shop", 1, "writer", &forge.approval("shop", 1).context("no plan was posted")?);
    work(home);
    ensure!(forge.issue("shop", 2)["state"] == "open", "no pull request was opened");
    Ok(())
}

/// One repository has a pull request in review, and another a stranger's label.
pub fn idle_poll(jarvis: &Path) -> Result<()> {
    let (home, forge) = shop(jarvis, "github");
    open_pull(&home, &forge)?;
    let writes = Vec::from_iter(
        forge.state().requests.iter().filter(|request| request.method != "GET").map(|request| request.time),
    );
    let hasty = writes.windows(2).filter(|pair| pair[1] - pair[0] < Duration::from_secs(1)).count();
    ensure!(hasty == 0, "{hasty} of its {} writes came within a second of the last", writes.len());

    (1..REPOSITORIES).for_each(|number| add_project(&home, &forge, &format!("stall-{number}"), "github"));
    forge.label("stall-1", forge.open_issue("stall-1", "stranger", "Do my work"), "stranger");
    work(&home);
    forge.state().requests.clear();
    let watched = home.json("", "work --once")["watched"].as_array().map_or(0, Vec::len);
    let requests = std::mem::take(&mut forge.state().requests);
    let counted: Vec<_> = requests.iter().filter(|request| request.status != 304).collect();
    println!(
        "        {watched} repositories took {} requests, of which {} count",
        requests.len(),
        counted.len()
    );
    ensure!(
        watched == REPOSITORIES && requests.len() > REPOSITORIES && counted.is_empty(),
        "these count: {counted:?}"
    );
    Ok(())
}

pub fn requests_fit(jarvis: &Path) -> Result<()> {
    let modules = crate::npm::install(&crate::tools_folder()?.join("openapi"), &VALIDATORS, |_| Ok(()))?
        .with_file_name("");
    let (home, forge) = shop(jarvis, "github");
    let mut is_first = true;
    forge.state().fault = Some(Box::new(move |request| {
        (request.method == "POST" && std::mem::take(&mut is_first))
            .then(|| Fault::Answer(502, Vec::new(), "", true))
    }));
    open_pull(&home, &forge)?;
    for (round, hides_checks) in [(2, false), (3, true)] {
        forge.state().hides_checks = hides_checks;
        forge.fail_ci("shop", 2, "The linter objects.");
        work(&home);
        ensure!(
            home.read(&format!("agent/work-{round}.prompt")).contains("The linter objects."),
            "the agent was not told of CI"
        );
    }

    let request = |request: &testkit::forge::Request| json!({"method": request.method, "path": request.path.trim_start_matches("/api/v3"), "body": request.body});
    let mut requests: Vec<Value> = forge.state().requests.iter().map(request).collect();
    let validate = |requests: &[Value]| {
        let mut node = home.command(which::which("node")?, "");
        node.env("NODE_PATH", &modules).args(["-e", include_str!("validate.js")]);
        Ok::<_, anyhow::Error>(Ran::of(&mut node, &json!(requests).to_string()))
    };
    let ran = validate(&requests)?;
    ensure!(ran.code == Some(0), "{}{}", ran.stdout, ran.stderr);
    print!("        {}", ran.stdout);
    requests.push(json!({"method": "POST", "path": "/repos/a/b/pulls", "body": {"head": "a", "base": "b", "drafted": true}}));
    ensure!(validate(&requests)?.code == Some(1), "a misspelt field passes too");
    Ok(())
}
