//! The probes of `jarvis browser`: a real Chromium with no display, on a page from loopback.

use jarvis_body::browser::find_chromium;

use super::server::Server;
use super::{allow_host, answers, once_allowed, picture_size};
use crate::App;
use crate::probing::Realness;
use crate::probing::lab::{Lab, Proof};

const PAGE: &str = r#"<title>Probe</title><p>The word is MARK.</p>
<button onclick="fetch('/clicked')">Press</button>
<input aria-label="Word" oninput="fetch('/filled?' + this.value)">"#;

/// A browser on the probe's page. When this has been dropped, the browser has ended.
struct Visit<'a> {
    lab: &'a Lab<'a>,
    site: Server,
}

pub(super) fn open(lab: &Lab) -> Proof {
    Visit::begin(lab).map(drop)
}

pub(super) fn read(lab: &Lab) -> Proof {
    let _visit = Visit::begin(lab)?;
    answers(lab, "browser read", "/text")
}

pub(super) fn click(lab: &Lab) -> Proof {
    let visit = Visit::begin(lab)?;
    once_allowed(lab, "browser click Press", "the button's script ran", || {
        visit.site.has_got("GET /clicked", "")
    })
}

pub(super) fn fill(lab: &Lab) -> Proof {
    let visit = Visit::begin(lab)?;
    let is_filled = || visit.site.has_got("GET /filled", &lab.mark);
    once_allowed(lab, "browser fill Word MARK", "the page saw MARK in its field", is_filled)
}

pub(super) fn screenshot(lab: &Lab) -> Proof {
    let _visit = Visit::begin(lab)?;
    once_allowed(lab, "browser screenshot", "a PNG was saved", || picture_size(lab).is_some())
}

impl<'a> Visit<'a> {
    fn begin(lab: &'a Lab) -> Proof<Self> {
        find_chromium(None, &lab.variables.borrow())?;
        lab.passes_through("Chromium", Realness::Real);
        let page = lab.fill(PAGE);
        let visit = Self { lab, site: Server::start("text/html", move |_| page.clone())? };
        allow_host(lab, &visit.site.host(), "")?;
        let line = format!("browser open http://{}/MARK", visit.site.host());
        once_allowed(lab, &line, "the browser asked for /MARK", || visit.site.has_got("GET /", &lab.mark))?;
        Ok(visit)
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        App::new(self.lab.app.world, Some(&self.lab.path(".jarvis"))).end_browser();
    }
}
