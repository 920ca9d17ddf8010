//! Real builds in a sandbox, with the toolchains of whoever runs the suite, and what is particular to one back end.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Result, ensure};
use jarvis_model::PRESETS;
use jarvis_sys::fs;
use jarvis_sys::process::Tree;
use testkit::Ran;

use super::site::{Site, expect, expect_said};

/// Runs a script with the real toolchains and certificates.
#[expect(clippy::disallowed_methods, reason = "these builds need the machine's own toolchains")]
fn build(site: &Site, script: &str) -> Ran {
    let (mut line, own) = (site.confined(script), |name| std::env::var(name).ok());
    let listed = line
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, value)| value?.to_str()?.split(':').next());
    line.env(
        "PATH",
        format!("{}:{}", listed.unwrap_or_default().to_owned(), own("PATH").unwrap_or_default()),
    );
    let rustup =
        own("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".rustup")));
    line.envs(rustup.map(|folder| ("RUSTUP_HOME", folder)));
    line.envs(
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].into_iter().filter_map(|name| Some((name, own(name)?))),
    );
    Ran::of(&mut line, "")
}

/// A build must be refused without its preset, pass with it, and pass again from its cache with no host at all.
fn project(
    site: &Site,
    preset: &str,
    files: &[(&str, &str)],
    (online, offline): (&str, &str),
    passed: &str,
) -> Result<()> {
    files.iter().try_for_each(|(name, text)| fs::replace_derived(&site.worktree.join(name), text))?;
    let refused = build(site, online);
    ensure!(refused.code != Some(0), "it passed with no host allowed");
    expect_said(&refused, &format!("add \"{preset}\" to `presets`"))?;
    for (policy, script) in [(format!("[sandbox]\npresets = ['{preset}']"), online), (String::new(), offline)]
    {
        site.policy(&policy)?;
        let ran = build(site, script);
        ensure!(
            ran.code == Some(0) && ran.stdout.contains(passed),
            "`{script}` failed: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
    Ok(())
}

pub fn cargo(site: &Site) -> Result<()> {
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.15'\n"),
        ("src/lib.rs", "#[test]\nfn prints() { assert_eq!(itoa::Buffer::new().format(7), \"7\"); }\n"),
    ];
    project(site, "cargo", &files, ("CARGO_NET_RETRY=0 cargo test", "rm -r target && cargo test"), "1 passed")
}

pub fn npm(site: &Site) -> Result<()> {
    let files = [
        ("package.json", r#"{"scripts": {"test": "node test.js"}, "dependencies": {"is-number": "7.0.0"}}"#),
        ("test.js", "console.log('number:', require('is-number')('7'));"),
    ];
    let scripts =
        ("npm install --fetch-retries=0 && npm test", "rm -r node_modules && npm ci --offline && npm test");
    project(site, "npm", &files, scripts, "number: true")
}

pub fn pytest(site: &Site) -> Result<()> {
    let files = [("test_it.py", "import six\n\ndef test_it():\n    assert six.PY3\n")];
    let online = "python3 -m venv .venv && .venv/bin/pip install --retries 0 pytest==8.3.5 six==1.16.0 && .venv/bin/pytest";
    project(site, "pypi", &files, (online, ".venv/bin/pytest"), "1 passed")
}

pub fn download(site: &Site) -> Result<()> {
    site.policy("[sandbox]\npresets = ['npm']")?;
    let host =
        PRESETS.iter().filter(|(name, _)| *name == "npm").map(|(_, hosts)| hosts[0]).collect::<String>();
    expect(
        &build(
            site,
            &format!("curl -fsS https://{host}/is-number/-/is-number-7.0.0.tgz | tar -tz package/index.js"),
        ),
        0,
        "package/index.js\n",
    )
}

pub fn broken_guest(site: &Site) -> Result<()> {
    fs::replace(&site.guest_file("initrd.cpio"), "not an archive")?;
    let ran = site.run("true");
    expect(&ran, 1, "").and(expect_said(&ran, "the sandbox (microvm) did not start"))
}

pub fn verify(site: &Site) -> Result<()> {
    let rule = "### T-001: Title\n- Invariant: i\n- Check: `touch made && test -n \"$JARVIS_SANDBOX\" && test ! -s .env`\n";
    fs::replace_derived(&site.worktree.join(".jarvis/rules/team.md"), rule)?;
    site.shell("echo KEY=DUMMY-SECRET > .env; ! jarvis verify; test ! -e made")?;
    let said = site.shell("jarvis verify --sandbox; test -e made; jarvis doctor")?;
    ensure!(
        said.contains("in the sandbox (bubblewrap): 1 met") && said.contains("bubblewrap ran a command"),
        "{said}"
    );
    Ok(())
}

pub fn mirror(site: &Site) -> Result<()> {
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    site.shell(
        "cd; openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=mirror -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate
         cat key certificate > both.pem; printf 'HTTP/1.0 200 OK\\r\\nContent-Length: 9\\r\\n\\r\\nmirrored\\n' > answer",
    )?;
    let mut server = site.command("socat");
    server.current_dir(&site.home).stderr(Stdio::null());
    server.args([
        &format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,verify=0,cert=both.pem"),
        "SYSTEM:head -1 > /dev/null; cat answer",
    ]);
    let _server = Tree::spawn(server)?;
    site.shell(&format!("cd; curl -s --cacert certificate --retry 20 --retry-connrefused --retry-delay 1 https://127.0.0.1:{port}/"))?;
    let (mirrors, script) = (
        format!("[sandbox]\nmirrors.pypi = 'https://127.0.0.1:{port}/simple'"),
        r#"curl -s "$PIP_INDEX_URL" && ! grep PRIVATE "$PIP_CERT""#,
    );
    site.policy(&mirrors)?;
    expect(&site.run(script), 60, "")?;
    site.policy(&format!("{mirrors}\nca = '~/both.pem'"))?;
    expect(&site.run(script), 0, "mirrored\n")
}
