//! The assistant's browser, in a real Chromium.

use std::net::{TcpListener, UdpSocket};

use anyhow::{Result, ensure};
use jarvis_body::browser::{Browser, Clicked, Filled, Options, Page, PageState, Reach};
use jarvis_body::{BodyError, Variables};
use jarvis_gate::Permit;
use jarvis_model::{AllowedHost, AllowedHosts};
use jarvis_sys::process::Running;

use super::desktop::Desktop;
use super::site::Site;
use testkit::permit;

use super::{GO, Scenario, eventually, pixel, refused};

pub const SCENARIOS: &[Scenario] = &[
    ("the browser reads, fills and clicks, also in frames and shadow roots", true, shopping),
    ("the browser works in frames of other sites", true, other_sites),
    ("the browser sends nothing to a host that is not allowed", true, leaks),
    ("the browser survives dialogs, pop-ups, downloads and a stop", false, nuisances),
    ("the browser shows a window on a desktop, and leaves nothing behind", false, on_a_desktop),
];

/// Tries each way out, to the address that takes the place of AWAY.
const LEAKS: &str = r#"<link rel="preconnect" href="http://AWAY"><link rel="stylesheet" href="http://AWAY/style">
    <img src="http://AWAY/image"><iframe src="http://AWAY/frame"></iframe><img src="/redirect?http://AWAY/led">
    <a href="http://AWAY/link">Leave</a> <a href="http://AWAY/tab" target="_blank">Pop up</a>
    <a href="mailto:a@shop.invalid">Write</a>
    <script>
    const ended = (thing) => new Promise((end) => { thing.onerror = thing.onmessage = end; });
    const call = new RTCPeerConnection({ iceServers: [{ urls: "stun:AWAY" }] });
    call.createDataChannel("a");
    navigator.sendBeacon("http://AWAY/beacon");
    Promise.allSettled([
      fetch("http://AWAY/fetch"), ended(new WebSocket("ws://AWAY/socket")), ended(new Worker("/worker.js")),
      navigator.serviceWorker.register("/worker.js"), new WebTransport("https://AWAY/").ready,
      call.setLocalDescription(),
    ]).then(() => fetch("/tried"));
    </script>"#;
const NUISANCES: &str = r#"<title>Nuisances</title><body onbeforeunload="return 'stay'"><script>alert("Hello")</script>
    <button onclick="fetch('/answer?' + confirm('Sure?'))">Ask</button> <a href="/download">Parcel</a>
    <button onclick="window.open('/order')">New tab</button> <button disabled>Off</button> <input type="file" title="Upload">
    <input aria-label="Short" maxlength="2"> <input aria-label="Day" type="date"> <p contenteditable title="Essay">a</p>
    <p style="position: relative"><button onclick="fetch('/beneath')">Beneath</button>
    <span style="position: absolute; inset: -5px" onclick="fetch('/cover')"></span></p>"#;

struct Visit {
    browser: Browser,
    reach: Reach,
    permit: Permit,
    site: Site,
    home: tempfile::TempDir,
}

impl Visit {
    fn start(mut variables: Variables) -> Result<Self> {
        let (home, site, permit) = (tempfile::tempdir()?, Site::start()?, permit());
        variables.insert("HOME".into(), home.path().display().to_string());
        variables.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", home.path().display()));
        let profile = home.path().join("profile");
        let options = Options { profile: &profile, program: None, is_headless: false, variables: &variables };
        let browser = Browser::start(&permit, &options, GO)?;
        refused(Browser::start(&permit, &options, GO).map(drop), "another Jarvis")?;
        let reach = Reach {
            hosts: AllowedHosts(Vec::from_iter(AllowedHost::parse(&site.host()))),
            ..Reach::default()
        };
        Ok(Self { browser, reach, permit, site, home })
    }

    fn open(&mut self, path: &str) -> Result<Page, BodyError> {
        self.browser.open(&self.permit, &self.site.url(path), &self.reach, GO)
    }

    fn click(&mut self, target: &str) -> Result<Clicked, BodyError> {
        self.browser.click(&self.permit, target, &self.reach, GO)
    }

    fn fill(&mut self, target: &str, text: &str) -> Result<Filled, BodyError> {
        self.browser.fill(&self.permit, target, text, &self.reach, GO)
    }
}

fn shopping() -> Result<()> {
    let mut visit = Visit::start(Variables::new())?;
    let page = visit.open("/")?;
    ensure!((&*page.title, page.status, page.state) == ("Shop", Some(200), PageState::Loaded), "{page:?}");
    ensure!(page.blocked.is_empty(), "{page:?}");
    for (target, place) in
        [("Open button", "open"), ("closed button", "closed"), ("Frame b", "frame"), ("#second", "second")]
    {
        visit.click(target)?;
        visit.site.wait_for(&format!("GET /pressed?{place}"))?;
    }
    refused(visit.click("More"), r#"button "More" (#first), button "More" (#second)"#)?;
    refused(visit.click("Hidden words"), "nothing on the page fits")?;
    refused(visit.fill("Size", "Huge"), "does not take")?;
    let mut said = String::new();
    for (target, text) in [
        ("Name", "Zoë"),
        ("Your city", "Rome"),
        ("Your city", ""),
        ("Password", "second-secret"),
        ("Size", "large"),
        ("Closed note", "hidden away"),
        ("Frame note", "framed"),
    ] {
        let filled = visit.fill(target, text)?;
        ensure!(filled.is_exact, "{filled:?}");
        said += &format!("{filled:?}");
    }
    ensure!(visit.click("Gift wrap")?.control.value.as_deref() == Some("checked"));
    said += &format!("{:?}", visit.browser.read(&visit.reach, GO)?);
    let shown =
        ["Welcome to the shop", "Inside the closed root", "Inside the frame", "hidden away", "framed"];
    ensure!(shown.iter().all(|words| said.contains(words)), "{said}");
    ensure!(!said.contains("secret") && !said.contains("Hidden words"), "{said}");
    let screenshot = visit.browser.screenshot(&visit.reach, GO)?;
    ensure!(pixel(&screenshot, 2, 2)? == [0, 0, 255]);
    let page = visit.click("Place order")?.page;
    ensure!((&*page.title, &page.url) == ("Ordered", &visit.site.url("/order")), "{page:?}");
    visit.site.wait_for("POST /order name=Zo%C3%AB&city=&password=second-secret&size=l&gift=on")?;
    ensure!(visit.open("/missing")?.status == Some(404));
    Ok(())
}

fn other_sites() -> Result<()> {
    let (mut visit, other) = (Visit::start(Variables::new())?, Site::start()?);
    // Another name makes it another site, which gets a process of its own.
    let host = format!("localhost:{}", other.port());
    visit.reach.hosts.0.extend(AllowedHost::parse(&host));
    let frame = |url: &str| {
        format!(r#"<iframe style="margin: 1500px 90px; border: 9px solid" width="700" src="{url}"></iframe>"#)
    };
    visit.site.page("/outer", &frame(&format!("http://{host}/middle")));
    other.page("/middle", &format!("<a href='/order'>Onwards</a>{}", frame(&visit.site.url("/"))));
    visit.open("/outer")?;
    ensure!(visit.browser.read(&visit.reach, GO)?.text.contains("Inside the closed root"));
    ensure!(visit.fill("Frame note", "deep")?.is_exact);
    visit.click("Closed button")?;
    visit.site.wait_for("GET /pressed?closed")?;
    visit.click("Onwards")?;
    other.wait_for("GET /order")
}

#[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
fn leaks() -> Result<()> {
    let mut visit = Visit::start(Variables::new())?;
    for is_closed_port in [false, true] {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let away = listener.local_addr()?;
        let datagrams = UdpSocket::bind(away)?;
        if is_closed_port {
            visit.reach.hosts.0.extend(AllowedHost::parse(&away.to_string()));
            visit.reach.closed_ports.push(away.port());
        }
        let (path, tried) = (format!("/leaks{is_closed_port}"), format!("/tried?{is_closed_port}"));
        visit.site.page(&path, &LEAKS.replace("AWAY", &away.to_string()).replace("/tried", &tried));
        visit
            .site
            .page("/worker.js", &format!("fetch('http://{away}/worker').finally(() => postMessage(1))"));
        let page = visit.open(&path)?;
        ensure!(
            page.blocked.iter().map(|it| (it.port, it.entry.is_none())).eq([(away.port(), is_closed_port)]),
            "{page:?}"
        );
        visit.site.wait_for(&format!("GET {tried}"))?;
        refused(visit.click("Write"), "does not open mailto:")?;
        let page = visit.click("Pop up")?.page;
        ensure!(page.url.ends_with(&path) && !page.blocked.is_empty(), "{page:?}");
        ensure!(visit.click("Leave")?.page.state == PageState::Failed);
        refused(visit.browser.read(&visit.reach, GO), &format!("{away} is"))?;
        refused(visit.open(&format!("/redirect?http://{away}/")), &format!("{away} is"))?;
        listener.set_nonblocking(true)?;
        datagrams.set_nonblocking(true)?;
        ensure!(listener.accept().is_err(), "a connection got out");
        ensure!(datagrams.recv(&mut [0; 2048]).is_err(), "a datagram got out");
    }
    let file = visit.home.path().join("notes.txt");
    jarvis_sys::fs::replace(&file, "private")?;
    refused(visit.open(&format!("/redirect?file://{}", file.display())), "did not load")?;
    visit.open("/")?;
    refused(visit.browser.read(&Reach::default(), GO), "is not among the hosts")
}

fn nuisances() -> Result<()> {
    let mut visit = Visit::start(Variables::new())?;
    visit.site.page("/nuisances", NUISANCES);
    ensure!(visit.open("/nuisances")?.dialogs == ["Hello"]);
    ensure!(visit.click("Ask")?.page.dialogs == ["Sure?"]);
    visit.site.wait_for("GET /answer?false")?;
    refused(visit.click("Off"), "is disabled")?;
    refused(visit.click("Beneath"), "is covered")?;
    let short = visit.fill("Short", "abc")?;
    ensure!(!short.is_exact && short.control.value.as_deref() == Some("ab"), "{short:?}");
    ensure!(visit.fill("Day", "2026-01-02")?.is_exact && visit.fill("Essay", "Two words")?.is_exact);
    visit.click("Upload")?;
    visit.click("Parcel")?;
    ensure!(visit.click("New tab")?.page.title == "Ordered");
    refused(visit.open("/download"), "downloads are denied")?;
    let mut files = ignore::WalkBuilder::new(visit.home.path()).standard_filters(false).build().flatten();
    let saved = files.find(|file| file.file_name().to_string_lossy().contains("parcel.bin"));
    ensure!(saved.is_none(), "{saved:?}");
    ensure!(!visit.site.requests().iter().any(|it| it == "GET /cover" || it == "GET /beneath"));

    let Visit { browser, permit, site, reach, .. } = &mut visit;
    let is_waiting = || site.requests().contains(&"GET /never".into());
    let outcome = browser.open(permit, &site.url("/never"), reach, &is_waiting);
    ensure!(matches!(outcome, Err(BodyError::Stopped)), "{outcome:?}");
    let page = visit.open("/")?;
    ensure!(page.title == "Shop" && page.blocked.is_empty(), "{page:?}");
    Ok(())
}

fn on_a_desktop() -> Result<()> {
    let desktop = Desktop::start()?;
    let mut visit = Visit::start(desktop.variables())?;
    let page = visit.open("/")?;
    ensure!(page.blocked.is_empty(), "{page:?}");
    desktop.wait_for("Shop")?;
    ensure!(visit.fill("Name", "Ada")?.is_exact);
    let page = visit.click("Place order")?.page;
    ensure!(page.title == "Ordered" && page.blocked.is_empty(), "{page:?}");
    visit.site.page("/mail", r#"<button onclick="location = 'mailto:a@shop.invalid'">Write</button>"#);
    let opener = visit.home.path().join("bin/xdg-email");
    jarvis_sys::fs::replace(&opener, "#!/bin/sh\ntouch ~/mailed\n")?;
    jarvis_sys::fs::set_executable(&opener, true)?;
    visit.open("/mail")?;
    let page = visit.click("Write")?.page;
    ensure!(page.state == PageState::Failed && !visit.home.path().join("mailed").exists(), "{page:?}");
    let Visit { browser, home, .. } = visit;
    let home = home.path().to_string_lossy();
    let is_left = || Running::all().iter().any(|it| it.arguments.iter().any(|word| word.contains(&*home)));
    ensure!(browser.is_running() && is_left());
    drop(browser);
    eventually("the browser's end", || (!is_left()).then_some(()))
}
