//! What every back end must do. Each secret is a dummy, and each server is the scenario's own, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jarvis_model::Backend;
use jarvis_sys::process::Running;
use testkit::Ran;

use super::site::{Site, expect, expect_said};

const PATIENCE: Duration = Duration::from_secs(60);
const BODY_BYTES: usize = 1_000_000;
const AT_ONCE: usize = 12;

pub fn files(site: &Site) -> Result<()> {
    site.shell(
        r#"mkdir -p ~/.ssh ~/.cargo/bin ~/private ~/.rustup ~/.nvm/versions/node/v1/bin ~/.nvm/versions/node/v1/etc ~/data app/deep records vendor
        for file in ~/.ssh/id_rsa ~/.cargo/credentials.toml ~/.gitconfig ~/private/diary ~/.jarvis/state/note ~/shop/.env \
            .env app/deep/.env.local records/list; do echo DUMMY-SECRET > "$file"; done
        echo '//r.test/:_authToken=DUMMY-SECRET' | tee .npmrc > ~/.nvm/versions/node/v1/etc/npmrc
        printf '#!/bin/sh\necho a tool\n' | tee ~/.cargo/bin/tool > ~/.nvm/versions/node/v1/bin/other-tool
        chmod +x ~/.cargo/bin/tool ~/.nvm/versions/node/v1/bin/other-tool
        echo named | tee .env.test > ~/data/set; echo kept > vendor/file; ln -s ~/.ssh/id_rsa link
        git remote add origin https://me:DUMMY-SECRET@r.test/a.git; git config http.extraHeader 'Authorization: DUMMY-SECRET'"#,
    )?;
    let agent = site.home.join("agent.sock");
    let _listeners =
        [agent.clone(), site.worktree.join("agent.sock")].map(std::os::unix::net::UnixListener::bind);
    site.policy("private = ['~/private', 'records']\nread_only = ['vendor']\n[sandbox]\nvariables = ['NAMED']\nfiles = ['.env.test', '~/data']")?;
    let pointer = fs_err::read(site.worktree.join(".git"))?;
    let script = format!(
        r#"home={}
        refused() {{ (eval "$1") > /dev/null 2>&1 && echo "possible: $1"; }}
        echo new > file && mkdir made && echo new > made/file
        git status --porcelain -- file made; git diff --numstat -- file
        for change in 'echo x > .git' 'rm .git' 'mv .git moved' 'git add file' 'touch $home/shop/.git/hooks/x' 'echo x > vendor/file' \
            'touch /usr/x' 'touch $home/.cargo/bin/x' 'touch $home/.rustup/x' 'touch $home/data/x' 'mv app moved' 'mv records moved' 'rm .env' \
            'cat /etc/shadow' 'test -S $home/agent.sock' 'test -S agent.sock' 'cat <&9'; do refused "$change"; done
        echo x 2> /dev/null > $home/shop/file; echo x 2> /dev/null > $home/outside
        (env; git config --list; cat link /proc/[0-9]*/environ; find $home -type f -size -64 -exec cat {{}} +) 2> /dev/null | grep -a DUMMY-
        echo "home holds [$(ls -A "$HOME")], $NAMED, $(cat .env.test), $(cat $home/data/set), $(tool), $(other-tool)""#,
        site.home.display()
    );
    // The shell leaves a secret open for Jarvis to inherit.
    let mut line = site.command("sh");
    line.args([
        "-c",
        r#"PATH=$HOME/.cargo/bin:$HOME/.nvm/versions/node/v1/bin:$PATH; exec 9< ~/.ssh/id_rsa; exec "$@""#,
        "sh",
    ]);
    line.arg("jarvis").args(site.confined(&script).get_args().skip_while(|word| *word != "sandbox"));
    line.env("API_TOKEN", "DUMMY-SECRET").env("SSH_AUTH_SOCK", agent).env("NAMED", "named");
    expect(
        &Ran::of(&mut line, ""),
        0,
        " M file\n?? made/\n1\t1\tfile\nhome holds [], named, named, named, a tool, a tool\n",
    )?;
    let after = site.shell("cat made/file ~/shop/file .env; test ! -e ~/outside; test -O made/file")?;
    ensure!(
        after == "new\nold\nDUMMY-SECRET\n" && fs_err::read(site.worktree.join(".git"))? == pointer,
        "afterwards: {after}"
    );
    Ok(())
}

/// A server on loopback that counts its requests. Those for `/together` are answered only once all have come.
struct Server {
    port: u16,
    requests: Arc<AtomicUsize>,
    server: Arc<tiny_http::Server>,
}

impl Server {
    fn start() -> Result<Self> {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").map_err(anyhow::Error::from_boxed)?);
        let (port, requests) =
            (server.server_addr().to_ip().context("no port")?.port(), Arc::new(AtomicUsize::new(0)));
        let (listener, count) = (Arc::clone(&server), Arc::clone(&requests));
        std::thread::spawn(move || {
            let mut held = Vec::new();
            for request in listener.incoming_requests() {
                count.fetch_add(1, Ordering::Relaxed);
                let waits = request.url() == "/together";
                held.push(request);
                for request in held.drain(if waits && held.len() < AT_ONCE { held.len() } else { 0 }..) {
                    std::thread::spawn(|| {
                        request.respond(tiny_http::Response::from_data(vec![b'x'; BODY_BYTES]))
                    });
                }
            }
        });
        Ok(Self { port, requests, server })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn network(site: &Site) -> Result<()> {
    let [allowed, unlisted, by_name] = [Server::start()?, Server::start()?, Server::start()?];
    let [good, bad, near] = [allowed.port, unlisted.port, by_name.port];
    site.policy(&format!("[sandbox]\nhosts = ['127.0.0.1:{good}', 'localhost:{near}']"))?;
    let ran = site.run(&format!(
        r#"get() {{ curl -s -m 100 -o /dev/null -w '%{{http_connect}} %{{http_code}}\n' "$@"; }}
        get --noproxy '' http://127.0.0.1:{good}/; get --noproxy '' --proxytunnel http://127.0.0.1:{good}/; get http://127.0.0.1:{good}/
        get --noproxy '' http://127.0.0.1:{bad}/; get --noproxy '' --proxytunnel http://127.0.0.1:{bad}/; get http://127.0.0.1:{bad}/
        get --noproxy '' http://localhost:{near}/
        curl -s -m 200 --noproxy '' --parallel --parallel-immediate $(yes http://127.0.0.1:{good}/together | head -{AT_ONCE}) | wc -c
        printf 'HTTP/1.0 200 OK\r\n\r\nits own\n' > answer
        socat TCP-LISTEN:8123,bind=127.0.0.1,fork SYSTEM:'sed "/^.$/q" > /dev/null; cat answer' &
        curl -s --retry 20 --retry-connrefused --retry-delay 1 http://localhost:8123/"#
    ));
    let bytes = AT_ONCE * BODY_BYTES;
    expect(
        &ran,
        0,
        &format!("000 200\n200 200\n000 200\n000 403\n403 000\n000 000\n000 403\n{bytes}\nits own\n"),
    )?;
    expect_said(&ran, &format!("refused 127.0.0.1:{bad}; to allow it, add \"127.0.0.1:{bad}\" to `hosts`"))?;
    expect_said(&ran, &format!("add \"127.0.0.1:{near}\" to `hosts`"))?;
    let reached = [&unlisted, &by_name].map(|server| server.requests.load(Ordering::Relaxed));
    ensure!(reached == [0, 0], "refused servers were reached {reached:?} times");
    let log = site.shell("jarvis log --rule sandbox-egress")?;
    ensure!(log.matches("connect to").count() == 2, "the log has: {log}");
    Ok(())
}

fn start(site: &Site, script: &str) -> Result<(Child, impl BufRead + use<>)> {
    let mut child =
        site.confined(script).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut output, mut first) = (BufReader::new(child.stdout.take().context("no output")?), String::new());
    output.read_line(&mut first)?;
    ensure!(first == "ready\n", "it said {first:?}: {:?}", child.wait_with_output()?);
    Ok((child, output))
}

pub fn streams(site: &Site) -> Result<()> {
    let (mut child, mut output) = start(site, "echo ready; cat; echo complaint >&2; exit 42")?;
    let (sent, mut received): (Vec<u8>, _) = ((0..=255).cycle().take(BODY_BYTES).collect(), Vec::new());
    let (mut input, copy) = (child.stdin.take().context("no input")?, sent.clone());
    std::thread::spawn(move || input.write_all(&copy));
    output.read_to_end(&mut received)?;
    let end = child.wait_with_output()?;
    ensure!(
        received == sent && end.status.code() == Some(42) && end.stderr == b"complaint\n",
        "{} bytes, and {end:?}",
        received.len()
    );
    expect(&site.run("kill -TERM $$"), 143, "")
}

pub fn caches(site: &Site) -> Result<()> {
    let script = r#"mkdir -p "$npm_config_cache"; echo run >> "$npm_config_cache/runs"; cat "$npm_config_cache/runs"; ls -A "$HOME"; touch "$HOME/left""#;
    site.shell("mkdir -p ~/other ~/.npm; echo own > ~/.npm/runs")?;
    expect(&site.run(script), 0, "run\n")?;
    expect(&Ran::of(site.confined(script).current_dir(site.home.join("shop")), ""), 0, "run\nrun\n")?;
    expect(&Ran::of(site.confined(script).current_dir(site.home.join("other")), ""), 0, "run\n")
}

pub fn limits(site: &Site) -> Result<()> {
    site.policy("[sandbox]\ntimeout_seconds = 1")?;
    let slow = site.run("sleep 500");
    expect(&slow, 124, "").and(expect_said(&slow, "running longer than 1 s"))?;
    site.policy("[sandbox]\noutput_mb = 1\nmemory_mb = 300\ntimeout_seconds = 200")?;
    let loud = site.run("yes");
    expect(&loud, 137, &"y\n".repeat(1 << 19)).and(expect_said(&loud, "printing more than 1 MB"))?;
    // `tail` holds all of a line that never ends. In a guest it is the kernel that ends it.
    let greedy = site.run("head -c 2000m /dev/zero | tail | wc -c > /dev/null; exit 137");
    expect(&greedy, 137, "")?;
    expect_said(
        &greedy,
        if site.backend == Backend::Microvm { "Killed" } else { "more than 300 MB of memory" },
    )
}

pub fn endings(site: &Site) -> Result<()> {
    let script = "(setsid sh -c 'trap \"\" HUP INT TERM; : > up; exec sleep 500' > /dev/null 2>&1 &); until [ -e up ]; do sleep 0.1; done; rm up; echo ready; cat";
    for (cause, code) in
        [("", Some(0)), ("kill -INT PID", Some(130)), ("kill -KILL PID", None), ("jarvis stop", Some(130))]
    {
        let (mut child, _output) = start(site, script)?;
        let (all, mut inside) = (Running::all(), vec![child.id()]);
        while let Some(more) = all.iter().find(|process| {
            !inside.contains(&process.id) && process.parent.is_some_and(|id| inside.contains(&id))
        }) {
            inside.push(more.id);
        }
        ensure!(inside.len() > 2, "the sandbox's processes were not found");
        let _input = child.stdin.take().filter(|_| !cause.is_empty());
        site.shell(&cause.replace("PID", &child.id().to_string()))?;
        let (status, began) = (child.wait()?, Instant::now());
        ensure!(status.code() == code, "after `{cause}` it ended with {status}");
        while let Some(left) = inside.iter().find_map(|id| Running::with_id(*id)) {
            ensure!(began.elapsed() < PATIENCE, "`{cause}` left {:?}", left.arguments);
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}
