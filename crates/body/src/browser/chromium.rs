//! Finding, starting and ending the browser's process.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jarvis_sys::process::{Tail, Tree, command};
use serde_json::{Value, json};

use super::devtools::Devtools;
use super::{BLANK, Options};
use crate::variables::{Variables, has_display, program};
use crate::wait::until;
use crate::{BodyError, Halt};

/// Where the browser's calls home are sent, so that they are not reported as the page's.
pub(super) const NOWHERE: &str = "nowhere.invalid";
const START_TIME: Duration = Duration::from_secs(30);
/// An orderly end writes the cookies to the disk.
const PARTING_TIME: Duration = Duration::from_secs(2);
const MAX_COMPLAINT_BYTES: usize = 600;
const MAX_PREFERENCES_BYTES: u64 = 16 << 20;
const PLACES: [&str; 13] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "/usr/bin/chromium",
    "/usr/lib/chromium/chromium",
    "/opt/google/chrome/chrome",
    "/snap/bin/chromium",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
];
/// No key or token of the user's goes to a process that runs pages, nor any setting that changes its flags.
const PASSED_VARIABLES: &str = "PATH HOME TMPDIR TZ LANG LANGUAGE LC_ALL DISPLAY XAUTHORITY WAYLAND_DISPLAY \
    XDG_RUNTIME_DIR XDG_SESSION_TYPE XDG_DATA_DIRS";
/// The browser wants its pipes as descriptors 3 and 4.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
const FLAGS: [&str; 22] = [
    "--remote-debugging-pipe",
    // Without this, loopback and link-local addresses would bypass the proxy.
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // UDP does not pass through the proxy.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-features=AimEnabled,AutofillServerCommunication,BackForwardCache,MediaRouter,\
     NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate,WebRtcHideLocalIpsWithMdns",
    "--deny-permission-prompts",
    "--hide-crash-restore-bubble",
    "--no-default-browser-check",
    "--no-first-run",
    "--password-store=basic",
    "--use-mock-keychain",
    "--window-size=1280,900",
];
const CALLS_HOME: [&str; 5] = [
    "--component-updater=url-source",
    "--gaia-url",
    "--gcm-checkin-url",
    "--gcm-registration-url",
    "--google-base-url",
];

pub(super) struct Chromium {
    pub devtools: Devtools,
    process: Option<Tree>,
    _profile_lock: File,
}

/// Returns the browser that would be started: the one given, or the first that is installed.
pub fn find_chromium(given: Option<&Path>, variables: &Variables) -> Result<PathBuf, BodyError> {
    if cfg!(windows) {
        let cure = "links can still be opened in your own browser";
        return Err(BodyError::unavailable("Jarvis cannot drive a browser on Windows yet", cure));
    }
    let found = match given {
        Some(given) => given.to_str().and_then(|given| program(given, variables)),
        None => PLACES.iter().find_map(|place| program(place, variables)),
    };
    let name = given.map_or("Chromium".into(), Path::to_string_lossy);
    found.ok_or_else(|| {
        BodyError::unavailable(format!("{name} is not installed"), "install Chromium or Chrome")
    })
}

impl Chromium {
    pub fn start(program: &Path, options: &Options, proxy_port: u16, halt: Halt) -> Result<Self, BodyError> {
        let failed = |cause: &dyn std::fmt::Display| {
            let cure = format!("run {} in a terminal to see why", program.display());
            BodyError::failed(format!("the browser did not start: {cause}"), cure)
        };
        let profile_lock = claim(options.profile).map_err(|error| failed(&error))?.ok_or_else(|| {
            BodyError::failed(
                format!("another Jarvis is using the browser's profile in {}", options.profile.display()),
                "ask in that one, or end it first",
            )
        })?;
        let complaints = Tail::new(MAX_COMPLAINT_BYTES);
        let (process, devtools) =
            spawn(program, options, proxy_port, complaints.clone()).map_err(|it| failed(&it))?;
        let prepare = || {
            let browser = devtools.browser(halt);
            browser.call("Browser.setDownloadBehavior", json!({ "behavior": "deny" }))?;
            browser.call("Target.setAutoAttach", super::tabs::attaching(json!([{ "type": "page" }])))?;
            // A tab that is sent elsewhere before its own process is up can crash.
            until(START_TIME, halt, || match devtools.front(halt) {
                Ok(tab) => Ok((super::frames::address(&tab)?.0 == BLANK && !tab.is_loading()).then_some(())),
                Err(_) => Ok(None),
            })
        };
        match prepare() {
            Ok(Some(())) => Ok(Self { devtools, process: Some(process), _profile_lock: profile_lock }),
            Ok(None) => Err(failed(&"it opened no tab")),
            Err(BodyError::Stopped) => Err(BodyError::Stopped),
            Err(error) => Err(failed(&format!("{error}\n{}", complaints.text()).trim())),
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.devtools.tell(None, "Browser.close", json!({}));
        let _ = self.process.take().map(|process| process.finish(PARTING_TIME, || false));
    }
}

fn claim(profile: &Path) -> io::Result<Option<File>> {
    jarvis_sys::fs::create_private_folder(profile)?;
    jarvis_sys::lock::lock(&profile.join("jarvis.lock"), File::try_lock, Duration::ZERO)
}

/// Turns off what has no flag. The browser keeps its own notes in this file too, and those stay.
fn set_preferences(profile: &Path) -> io::Result<()> {
    let file = profile.join("Default/Preferences");
    let stored = jarvis_sys::fs::read_text(&file, MAX_PREFERENCES_BYTES).ok();
    let mut all: Value = stored.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    for (path, value) in [
        ("autofill.credit_card_enabled", json!(false)),
        ("autofill.profile_enabled", json!(false)),
        ("credentials_enable_service", json!(false)),
        ("profile.password_manager_leak_detection", json!(false)),
        ("search.suggest_enabled", json!(false)),
        // A script could otherwise start the mail program, for which the browser asks no leave.
        ("policy.url_blocklist", json!(["mailto:*", "news:*", "snews:*"])),
    ] {
        let place = path.split('.').fold(&mut all, |parent, name| {
            if !parent.is_object() {
                *parent = json!({});
            }
            &mut parent[name]
        });
        *place = value;
    }
    jarvis_sys::fs::replace_derived(&file, all.to_string())
}

/// The browser ends by itself when its pipe closes, so it cannot outlive a Jarvis that is killed.
fn spawn(
    program: &Path,
    options: &Options,
    proxy_port: u16,
    mut complaints: Tail,
) -> io::Result<(Tree, Devtools)> {
    set_preferences(options.profile)?;
    let is_passed = |name: &str| PASSED_VARIABLES.split_whitespace().any(|passed| passed == name);
    let mut line = command("/bin/sh");
    line.env_clear().envs(options.variables.iter().filter(|(name, _)| is_passed(name)));
    line.args(["-c", WITH_PIPES]).arg(program).args(FLAGS).current_dir(options.profile);
    line.args(CALLS_HOME.map(|flag| format!("{flag}=https://{NOWHERE}/")));
    line.arg(format!("--proxy-server=socks5://127.0.0.1:{proxy_port}"));
    line.arg(format!("--user-data-dir={}", options.profile.display()));
    if options.is_headless || !has_display(options.variables) {
        line.arg("--headless");
    }
    // Chromium refuses to start as root with its sandbox.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        line.arg("--no-sandbox");
    }
    line.arg(BLANK).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Tree::spawn(line)?;
    let streams = process.take_stdin().zip(process.take_stdout()).zip(process.take_stderr());
    let ((input, output), mut errors) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
    std::thread::Builder::new().spawn(move || io::copy(&mut errors, &mut complaints))?;
    Ok((process, Devtools::over(input, output)?))
}

#[cfg(all(test, unix))]
mod tests {
    use super::super::Browser;
    use super::*;
    use crate::fixtures::permit;

    #[test]
    fn a_browser_that_cannot_start_says_why() {
        let (folder, variables) = (tempfile::tempdir().unwrap(), Variables::new());
        let start = |program: &str| {
            let (profile, program) = (folder.path(), Some(program.as_ref()));
            let options = Options { profile, program, is_headless: true, variables: &variables };
            Browser::start(&permit(), &options, &|| false).err().unwrap().to_string()
        };
        assert_eq!(start("/nowhere/chromium"), "/nowhere/chromium is not installed");
        let held = claim(folder.path()).unwrap();
        assert!(start("/bin/sh").starts_with("another Jarvis is using the browser's profile"));
        held.unwrap().unlock().unwrap();
        assert!(start("/bin/sh").starts_with("the browser did not start: the browser has ended"));
    }
}
