//! The keeper of the browser, and the way to it: one order and one answer for each connection to a socket in the state.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jarvis_body::browser::{Browser, Options, Page, find_chromium};
use jarvis_body::{BodyError, Halt};
use jarvis_gate::Permit;
use jarvis_model::{Action, AllowedHosts, Deed};
use jarvis_sys::lock::{claim, lock};

use super::{BROWSER_ARGUMENT, Order, Visit, no_page};
use crate::commands::BrowserOpen;
use crate::{App, AppError, Command, World};

const POLL: Duration = Duration::from_millis(20);
const IDLE_TIME: Duration = Duration::from_secs(15 * 60);
const START_TIME: Duration = Duration::from_secs(10);
const MAX_ORDER_BYTES: u64 = 1 << 20;

/// A visit, or a message with its cure.
type Answer = Result<Visit, (String, String)>;

impl App<'_> {
    /// Has the browser carry out an order. Hanging up is what ends one early.
    pub(crate) fn browse(&self, order: &Order) -> Result<Visit, AppError> {
        let mut stream = match UnixStream::connect(self.browser_socket()) {
            Ok(stream) => stream,
            Err(_) if matches!(order, Order::Open { .. }) => self.start_keeper()?,
            Err(_) => return Err(no_page()),
        };
        stream.write_all(&[serde_json::to_vec(order).map_err(io::Error::from)?, vec![b'\n']].concat())?;
        stream.set_read_timeout(Some(POLL))?;
        let mut answer = Vec::new();
        while stream.read_to_end(&mut answer).is_err_and(|error| is_passing(&error)) && !self.must_halt() {}
        match serde_json::from_slice::<Answer>(&answer) {
            Ok(Ok(visit)) => Ok(visit),
            _ if self.must_halt() => Err(AppError::Halted),
            Ok(Err((message, cure))) => Err(AppError::failed(message, cure)),
            Err(_) => Err(AppError::failed("the browser ended before it answered", "open the page again")),
        }
    }

    /// Returns once the browser has ended, which its keeper sees to when the socket goes.
    pub(crate) fn end_browser(&self) {
        let socket = self.browser_socket();
        let _ = std::fs::remove_file(&socket);
        let _ = lock(&socket.with_file_name("keeper"), std::fs::File::try_lock, START_TIME);
    }

    fn start_keeper(&self) -> Result<UnixStream, AppError> {
        find_chromium(None, &self.world.variables)?;
        let mut command = jarvis_sys::process::command(&self.world.binary);
        command.arg(BROWSER_ARGUMENT).arg(self.base.root()).current_dir(&self.world.home);
        let mut keeper = jarvis_sys::process::start_apart(&mut command)?;
        std::thread::Builder::new().spawn(move || keeper.wait())?;
        let began = Instant::now();
        loop {
            match UnixStream::connect(self.browser_socket()) {
                Ok(stream) => return Ok(stream),
                Err(_) if self.must_halt() => return Err(AppError::Halted),
                Err(error) if began.elapsed() >= START_TIME || error.kind() == ErrorKind::InvalidInput => {
                    let message = format!("the browser's keeper cannot be reached: {error}");
                    let cure = match error.kind() {
                        ErrorKind::InvalidInput => {
                            "a base whose path is over 80 bytes long leaves no room for its socket"
                        }
                        _ => "open the page again",
                    };
                    return Err(AppError::failed(message, cure));
                }
                Err(_) => std::thread::sleep(POLL),
            }
        }
    }

    fn browser_socket(&self) -> PathBuf {
        self.base.state().join("browser").join("socket")
    }
}

/// Serves orders until a stop, a long silence, or the end of its browser or its base.
pub fn keep_browser(world: &World, base: &Path) -> Result<(), AppError> {
    let app = App::new(world, Some(base));
    let socket = app.browser_socket();
    let Some(_sole) = take_over(&socket)? else { return Ok(()) };
    jarvis_sys::fs::optional(fs_err::remove_file(&socket))?;
    let listener = UnixListener::bind(&socket)?;
    listener.set_nonblocking(true)?;
    let (mut browser, mut used) = (None, Instant::now());
    while used.elapsed() < IDLE_TIME && !app.is_stopped() && socket.exists() {
        match listener.accept() {
            Ok((stream, _)) => {
                // A caller that has gone takes only its own order with it.
                let _ = serve(&app, &mut browser, &stream);
                if browser.is_none() {
                    break;
                }
                used = Instant::now();
            }
            Err(_) => std::thread::sleep(POLL),
        }
    }
    Ok(jarvis_sys::fs::optional(fs_err::remove_file(&socket)).map(drop)?)
}

/// Returns the right to keep the browser, unless another keeper serves. One that is still ending its own is waited for.
fn take_over(socket: &Path) -> io::Result<Option<std::fs::File>> {
    let began = Instant::now();
    loop {
        match claim(&socket.with_file_name("keeper"))? {
            None if !socket.exists() && began.elapsed() < START_TIME => std::thread::sleep(POLL),
            claimed => return Ok(claimed),
        }
    }
}

fn serve(app: &App, browser: &mut Option<Browser>, mut stream: &UnixStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(START_TIME))?;
    let mut line = String::new();
    BufReader::new(stream.take(MAX_ORDER_BYTES)).read_line(&mut line)?;
    stream.set_nonblocking(true)?;
    let has_hung_up = move || !{ stream }.read(&mut [0]).is_err_and(|error| is_passing(&error));
    let visit = carry_out(app, browser, serde_json::from_str(&line)?, &|| app.is_stopped() || has_hung_up());
    let answer: Answer = visit.map_err(|error| (error.to_string(), error.hint().unwrap_or_default()));
    stream.set_nonblocking(false)?;
    stream.write_all(&serde_json::to_vec(&answer)?)
}

fn carry_out(app: &App, kept: &mut Option<Browser>, order: Order, halt: Halt) -> Result<Visit, AppError> {
    let (permit, reach) = (&permit(app)?, &app.browser_reach());
    kept.take_if(|browser| !browser.is_running());
    let browser = match (kept, &order) {
        (Some(browser), _) => browser,
        (kept @ None, Order::Open { .. }) => {
            let profile = app.browser_socket().with_file_name("profile");
            let options = Options {
                profile: &profile,
                program: None,
                is_headless: false,
                variables: &app.world.variables,
            };
            kept.insert(Browser::start(permit, &options, halt)?)
        }
        (None, _) => return Err(no_page()),
    };
    if let Order::Click { on, .. } | Order::Fill { on, .. } | Order::Picture { on } = &order
        && browser.page(reach, halt)?.url != *on
    {
        return Err(AppError::failed("the page has changed since this was allowed", "read it again"));
    }
    let visit = || {
        Ok::<_, BodyError>(match order {
            Order::Open { url } => browser.open(permit, &url, reach, halt)?.into(),
            Order::Locate => browser.page(reach, halt)?.into(),
            Order::Read => {
                let read = browser.read(reach, halt)?;
                Visit { text: read.text, controls: read.controls, is_exact: !read.is_cut, ..read.page.into() }
            }
            Order::Click { target, .. } => {
                let clicked = browser.click(permit, &target, reach, halt)?;
                Visit { controls: vec![clicked.control], ..clicked.page.into() }
            }
            Order::Fill { target, text, .. } => {
                let filled = browser.fill(permit, &target, &text, reach, halt)?;
                Visit { controls: vec![filled.control], is_exact: filled.is_exact, ..filled.page.into() }
            }
            Order::Picture { .. } => {
                Visit { png: browser.screenshot(reach, halt)?.png, ..browser.page(reach, halt)?.into() }
            }
        })
    };
    Ok(visit()?)
}

/// The order's own process has passed the gate and made the record. Here only the stop flag is left to heed.
fn permit(app: &App) -> Result<Permit, AppError> {
    let deed = Deed::Command { manifest: BrowserOpen::MANIFEST, only_shows: false, line: "jarvis browser" };
    let action = Action { actor: app.actor, deed, folder: &app.world.folder, project: None, realm: "" };
    Ok(app.gate().unrecorded().decide_own(&action)?)
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

impl From<Page> for Visit {
    fn from(Page { url, title, status, blocked, dialogs, .. }: Page) -> Self {
        let blocked = blocked.iter().map(|place| AllowedHosts::entry_for(&place.host, place.port)).collect();
        Self { url, title, status, blocked, dialogs, is_exact: true, ..Self::default() }
    }
}
