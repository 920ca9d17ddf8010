//! A real Gitea, and the emulator of GitHub, each on loopback with the users `owner` and `helper`.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jarvis_model::{AllowedHost, AllowedHosts};
use jarvis_net::Endpoint;
use jarvis_sys::fs;
use jarvis_sys::process::{Tree, command};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::e2e::tasks::wait_until;

/// The emulator needs a newer Node.js than the agents do.
const PROGRAMS: [&str; 2] = ["gitea=1.25.5", "nodejs=24"];
const EMULATOR: (&str, &str) = ("emulate", "0.12.2");
const USERS: [&str; 2] = ["owner", "helper"];
const NOBODY: u32 = 65_534;

/// Dropping it ends it.
pub struct Server {
    pub host: String,
    pub is_gitea: bool,
    pub tokens: BTreeMap<&'static str, String>,
    _process: Tree,
    _folder: TempDir,
}

impl Server {
    pub fn gitea() -> Result<Self> {
        let (programs, (folder, port)) = (programs()?, place()?);
        let top = folder.path();
        let settings = format!(
            "WORK_PATH = {0}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nPATH = {0}/gitea.db\n[security]\nINSTALL_LOCK = true\n\
             [cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n",
            top.display()
        );
        fs::replace_derived(&top.join("app.ini"), settings)?;
        // It refuses to run as root, and another user may not be let into this repository.
        let is_root = top.metadata()?.uid() == 0;
        fs_err::copy(programs.join("gitea"), top.join("gitea"))?;
        if is_root {
            [top.into(), top.join("app.ini")]
                .iter()
                .try_for_each(|path: &PathBuf| chown(path, Some(NOBODY), Some(NOBODY)))?;
        }
        let gitea = |line: &str| {
            let mut gitea = isolated(&top.join("gitea"), top);
            gitea
                .env("USER", "git")
                .arg("-w")
                .arg(top)
                .arg("-c")
                .arg(top.join("app.ini"))
                .args(line.split(' '));
            if is_root {
                gitea.uid(NOBODY).gid(NOBODY);
            }
            gitea
        };
        let run = |line: String| {
            let output = gitea(&line).output()?;
            ensure!(
                output.status.success(),
                "`gitea {line}` failed: {}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            );
            Ok(String::from_utf8(output.stdout)?.trim().to_owned())
        };
        run("migrate".into())?;
        let mut tokens = BTreeMap::new();
        for user in USERS {
            run(format!(
                "admin user create --username {user} --password dummy-password --email {user}@example.test --must-change-password=false"
            ))?;
            // Jarvis's own account has the rights that the manual names, and no more.
            let scopes = if user == "owner" { "all" } else { "write:issue,write:repository,read:user" };
            tokens.insert(
                user,
                run(format!("admin user generate-access-token -u {user} --scopes {scopes} --raw"))?,
            );
        }
        Self::start(gitea("web"), folder, port, true, tokens)
    }

    pub fn emulator(repo: &str) -> Result<Self> {
        let (node, (folder, port)) = (programs()?.join("node"), place()?);
        let emulate = crate::npm::install(&crate::tools_folder()?.join("emulate"), &[EMULATOR], |_| Ok(()))?
            .join("emulate");
        let tokens: BTreeMap<_, _> =
            USERS.into_iter().map(|user| (user, format!("token-of-{user}"))).collect();
        let seed = json!({
            "tokens": tokens.iter().map(|(user, token)| (token, json!({"login": user, "scopes": ["repo", "user"]}))).collect::<Value>(),
            "github": {"users": USERS.map(|user| json!({"login": user})), "repos": [{"owner": "owner", "name": repo, "auto_init": true}]},
        });
        fs::replace_derived(&folder.path().join("seed.json"), seed.to_string())?;
        let mut line = isolated(&node, folder.path());
        line.arg(emulate).args(
            format!("start --service github --host 127.0.0.1 --port {port} --seed seed.json").split(' '),
        );
        Self::start(line, folder, port, false, tokens)
    }

    fn start(
        mut line: Command,
        folder: TempDir,
        port: u16,
        is_gitea: bool,
        tokens: BTreeMap<&'static str, String>,
    ) -> Result<Self> {
        line.stdout(Stdio::null()).stderr(Stdio::null());
        let server = Self {
            host: format!("127.0.0.1:{port}"),
            is_gitea,
            tokens,
            _process: Tree::spawn(line)?,
            _folder: folder,
        };
        wait_until("the forge", || server.call("GET /user", Value::Null).is_ok()).map(|()| server)
    }

    pub fn api(&self) -> String {
        format!("http://{}{}", self.host, if self.is_gitea { "/api/v1" } else { "" })
    }

    /// Makes a request as the owner.
    pub fn call(&self, line: &str, body: Value) -> Result<Value> {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let endpoint = Endpoint::new(
            &(self.api() + path),
            &AllowedHosts(Vec::from_iter(AllowedHost::parse(&self.host))),
        )?;
        let body = (!body.is_null()).then(|| body.to_string().into_bytes());
        let reply = endpoint.exchange(
            method,
            &[("Content-Type", "application/json")],
            Some(&self.tokens["owner"]),
            body.as_deref(),
        )?;
        ensure!(reply.status < 300, "{line} gave {}: {}", reply.status, String::from_utf8_lossy(&reply.body));
        Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
    }
}

fn isolated(program: &Path, home: &Path) -> Command {
    let mut line = command(program);
    line.env_clear().env("HOME", home).env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir(home);
    line
}

/// Returns a folder that another user can enter, and a free port.
fn place() -> Result<(TempDir, u16)> {
    let folder = tempfile::Builder::new().prefix("jarvis-e2e-").tempdir_in("/tmp")?;
    fs_err::set_permissions(folder.path(), PermissionsExt::from_mode(0o755))?;
    Ok((folder, std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port()))
}

fn programs() -> Result<PathBuf> {
    let (tools, wanted) = (crate::tools_folder()?, PROGRAMS.join(" "));
    let (folder, _lock) = (tools.join("forge-env"), fs::open_locked(&tools.join("forge-env.lock"))?);
    if fs_err::read_to_string(folder.join("installed")).ok() != Some(wanted.clone()) {
        let mut create = command(
            which::which("micromamba")
                .context("this needs `micromamba`, to install Gitea from conda-forge")?,
        );
        create
            .args(["create", "-q", "-y", "-c", "conda-forge", "-p"])
            .arg(&folder)
            .args(PROGRAMS)
            .stdout(std::io::stderr());
        ensure!(create.status()?.success(), "cannot install {wanted}");
        fs::replace(&folder.join("installed"), wanted)?;
    }
    Ok(folder.join("bin"))
}
