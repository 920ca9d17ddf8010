//! The whole flow, with the real Claude Code.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::forge::approval_in;

use super::servers::Server;
use crate::e2e::rig::world::World;
use crate::e2e::tasks::shop::{CHECK, FIX, Shop};
use crate::e2e::tasks::wait_until;

pub fn two_repositories(world: &mut World) -> Result<()> {
    carry_out(world, &Server::gitea()?, &["shop", "stall"], "helper")
}

pub fn shared_account(world: &mut World) -> Result<()> {
    carry_out(world, &Server::gitea()?, &["shop"], "owner")
}

/// It has no git transport, so the branch goes to a bare repository.
pub fn emulated_github(world: &mut World) -> Result<()> {
    carry_out(world, &Server::emulator("shop")?, &["shop"], "helper")
}

fn carry_out(world: &mut World, server: &Server, repos: &[&str], account: &str) -> Result<()> {
    world.variables.insert(
        if server.is_gitea { "GITEA_TOKEN" } else { "GH_ENTERPRISE_TOKEN" },
        server.tokens[account].clone().into(),
    );
    let shop = Shop::open(world)?;
    shop.append(".jarvis/config/jarvis.toml", &format!("\nallowed_hosts = ['{}']\n", server.host))?;
    repos.iter().try_for_each(|repo| host(&shop, server, repo, account))?;
    let call = |repo: &str, line: &str, body| {
        server.call(&line.replacen(' ', &format!(" /repos/owner/{repo}"), 1), body)
    };
    let said = |repo: &str, number: u64| -> Result<Vec<String>> {
        let comments = call(repo, &format!("GET /issues/{number}/comments"), Value::Null)?;
        let bodies = comments.as_array().into_iter().flatten().filter_map(|comment| comment["body"].as_str());
        Ok(bodies.filter(|body| body.starts_with("<!-- jarvis:")).map(String::from).collect())
    };
    let work = || shop.step("work --once --jobs 2", []).and_then(|_| shop.world.list("task list", "tasks"));

    for repo in repos {
        let (title, label) = (
            format!("Mend the sum of the {repo}"),
            call(repo, "POST /labels", json!({"name": "jarvis", "color": "00aabb"}))?,
        );
        shop.world.model.script_for(&title, [shop.plan(CHECK)]);
        call(repo, "POST /issues", json!({"title": title, "body": "The test fails."}))?;
        call(
            repo,
            "POST /issues/1/labels",
            json!({"labels": [label[if server.is_gitea { "id" } else { "name" }]]}),
        )?;
    }
    work()?;
    for repo in repos {
        let approval =
            said(repo, 1)?.iter().find_map(|body| approval_in(body)).context("no plan was posted")?;
        call(repo, "POST /issues/1/comments", json!({"body": approval}))?;
        let turns = [shop.run("sed -i 's/sum - price/sum + price/' src/cart.js; env"), shop.success()];
        shop.world.model.script_for(&format!("Mend the sum of the {repo}"), turns);
    }
    let tasks = work()?;
    ensure!(
        tasks.len() == repos.len() && tasks.iter().all(|task| task["outcome"] == "completed"),
        "they were not completed: {tasks:?}"
    );

    for repo in repos {
        let pull = call(repo, "GET /pulls/2", Value::Null)?;
        ensure!(
            pull["body"].as_str().is_some_and(
                |body| body.contains("**Outcome: completed**") && body.contains("at list prices")
            ),
            "{pull}"
        );
        // The emulator knows none of the branch's files.
        let remark = format!("Document the total of the {repo}.");
        let review = match server.is_gitea {
            true => {
                json!({"event": "COMMENT", "comments": [{"path": "src/cart.js", "new_position": 1, "body": remark}]})
            }
            false => json!({"event": "COMMENT", "body": remark}),
        };
        call(repo, "POST /pulls/2/reviews", review)?;
        shop.world.model.script_for(&remark, [shop.run("echo Totals. > README.md"), shop.success()]);
    }
    work()?;
    for repo in repos {
        ensure!(
            said(repo, 2)?.len() == 1 && said(repo, 2)?[0].contains("Pushed "),
            "there is not one reply: {:?}",
            said(repo, 2)?
        );
        let pull = call(repo, "GET /pulls/2", Value::Null)?;
        let branch = pull["head"]["ref"].as_str().unwrap_or_default();
        git_as_owner(&shop, server, repo, &["fetch", "--quiet", "origin", branch])?;
        let seen = |arguments: &[&str]| git_as_owner(&shop, server, repo, arguments);
        ensure!(
            seen(&["rev-list", "--count", "HEAD..FETCH_HEAD"])? == "2\n",
            "the branch has not two commits"
        );
        ensure!(
            seen(&["show", "FETCH_HEAD:src/cart.js", "FETCH_HEAD:README.md"])? == format!("{FIX}\nTotals.\n"),
            "it lacks the work"
        );
        let merge = || {
            if server.is_gitea {
                call(repo, "POST /pulls/2/merge", json!({"Do": "merge"}))
            } else {
                call(repo, "PUT /pulls/2/merge", json!({}))
            }
        };
        wait_until("the merge", || merge().is_ok())?;
    }

    let tasks = work()?;
    ensure!(
        tasks.iter().all(|task| task["standing"] == "completed. The pull request was merged"),
        "they have not ended: {tasks:?}"
    );
    for repo in repos {
        let (issue, comments) = (call(repo, "GET /issues/1", Value::Null)?, said(repo, 1)?);
        ensure!(
            issue["labels"].as_array().into_iter().flatten().map(|label| &label["name"]).eq(["jarvis:done"]),
            "{}",
            issue["labels"]
        );
        ensure!(
            comments.len() == 2 && comments[0].contains("has ended"),
            "there is not one status and one plan: {comments:?}"
        );
        ensure!(issue["state"] == "closed" || !server.is_gitea, "the merge did not close the issue");
    }
    ensure!(
        fs_err::read_dir(shop.world.home.join(".jarvis-worktrees/claude"))?.count() == 0,
        "a worktree is left"
    );
    let found = shop
        .world
        .command("grep".as_ref())
        .args(["-rl", &server.tokens[account]])
        .arg(&shop.world.home)
        .output()?
        .stdout;
    ensure!(
        found.is_empty() && !shop.heard().contains(&server.tokens[account]),
        "the token is in {}",
        String::from_utf8_lossy(&found)
    );
    Ok(())
}

/// Puts a checkout of the shop on the forge, and gives it a card.
fn host(shop: &Shop, server: &Server, repo: &str, account: &str) -> Result<()> {
    let (world, web) = (&shop.world, format!("http://{}", server.host));
    if repo != "shop" {
        world.git(&["clone", "--quiet", "--origin=shop", ".", &format!("../{repo}")])?;
        world.git(&["-C", &format!("../{repo}"), "remote", "remove", "shop"])?;
    }
    let (remote, table) = if server.is_gitea {
        server.call("POST /user/repos", json!({"name": repo, "private": true, "default_branch": "main"}))?;
        // Gitea tells only an admin of other people's rights, and everyone knows the owner's.
        (format!("{web}/owner/{repo}.git"), "kind = 'gitea'".into())
    } else {
        world.git(&["init", "--quiet", "--bare", "../bare.git"])?;
        (
            "../bare.git".into(),
            format!("kind = 'github'\nurl = '{web}'\napi = '{web}'\nrepo = 'owner/{repo}'"),
        )
    };
    if account != "owner" {
        server.call(
            &format!("PUT /repos/owner/{repo}/collaborators/{account}"),
            json!({"permission": if server.is_gitea { "write" } else { "push" }}),
        )?;
    }
    git_as_owner(shop, server, repo, &["remote", "add", "origin", &remote])?;
    git_as_owner(shop, server, repo, &["push", "--quiet", "origin", "HEAD:refs/heads/main"])?;
    if repo != "shop" {
        world.jarvis(&format!("project add ../{repo} --id {repo}"))?;
    }
    shop.append(&format!(".jarvis/projects/{repo}/scope.toml"), &format!("\n[forge]\n{table}\n"))
}

fn git_as_owner(shop: &Shop, server: &Server, repo: &str, arguments: &[&str]) -> Result<String> {
    let header = format!("http.extraHeader=Authorization: token {}", server.tokens["owner"]);
    shop.world.git(&[&["-C", &format!("../{repo}"), "-c", &header], arguments].concat())
}
