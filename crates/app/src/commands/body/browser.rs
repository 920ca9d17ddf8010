//! `jarvis browser`. Only `read` passes on anything that a page wrote.

use jarvis_gate::Permit;
use jarvis_model::text::counted;
use jarvis_model::{Cost, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Observed, Picture, grant, keep_picture, line_of, of_body};
use crate::acting::{Order, Visit};
use crate::assisting::Offered;
use crate::{App, AppError, Command, Dialogue, Reach, Sighting};

/// Load a page in Jarvis's own browser, to read or operate it.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct BrowserOpen {
    /// Its address, on an allowed host
    pub url: String,
}

/// Read the open page: its text, and what can be clicked or filled.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct BrowserRead {}

/// Click something on the open page.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct BrowserClick {
    /// Its text, its label or a CSS selector
    pub target: String,
    #[arg(skip)]
    #[serde(skip)]
    on: String,
}

/// Fill a field of the open page, or choose an option of a list.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct BrowserFill {
    /// Its label, its placeholder or a CSS selector
    pub target: String,
    /// What it is to hold
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    #[arg(skip)]
    #[serde(skip)]
    on: String,
}

/// Save a picture of the open page, in ~/Pictures/Jarvis.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct BrowserScreenshot {
    #[arg(skip)]
    #[serde(skip)]
    on: String,
}

const fn browses(name: &'static str, risk: Risk) -> Manifest {
    Manifest { cost: Cost::Network, ..of_body(name, risk) }
}

const BROWSE: [&str; 2] = ["browse", "browse"];
const OPERATE: [&str; 2] = ["operate-pages", "click or fill anything on"];

/// Binds an act to the page that is open now.
fn pin(
    app: &App,
    line: String,
    on: &mut String,
    [rule, verb]: [&'static str; 2],
    text: &str,
) -> Result<Option<Reach>, AppError> {
    let page = app.browse(&Order::Locate)?;
    let need = grant(rule, &page.host()?, verb);
    *on = page.url;
    Ok(Some(Reach { line, detail: format!("on {on}\n{text}").trim_end().into(), need, ..Reach::default() }))
}

fn after(visit: &Visit, effect: &str) -> Result<Sighting, AppError> {
    let status = visit.status.filter(|status| *status >= 400);
    let remarks = [
        status.map(|status| format!(", which answered with status {status}")),
        (!visit.blocked.is_empty())
            .then(|| format!("; it was kept from {}", counted(visit.blocked.len(), "other host"))),
        (!visit.dialogs.is_empty()).then(|| format!("; {} got a no", counted(visit.dialogs.len(), "dialog"))),
    ];
    let observed = format!(
        "{effect}the browser is on {}{}",
        visit.host()?,
        String::from_iter(remarks.into_iter().flatten())
    );
    Ok(Sighting { has_failed: status.is_some(), ..Sighting::of(observed) })
}

impl Command for BrowserOpen {
    const MANIFEST: Manifest = browses("browser open", Risk::Acts);
    type View = Observed<Visit>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        self.url = app.browser_reach().page_url(&self.url)?.into();
        let host = Visit { url: self.url.clone(), ..Visit::default() }.host()?;
        Ok(Some(Reach {
            line: line_of(Self::MANIFEST, [&*self.url]),
            need: grant(BROWSE[0], &host, BROWSE[1]),
            ..Reach::default()
        }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let visit = app.browse(&Order::Open { url: self.url })?;
        after(&visit, "")?.with(visit)
    }
}

impl Command for BrowserRead {
    const MANIFEST: Manifest = browses("browser read", Risk::Shows);
    type View = Observed<Visit>;

    fn reach(&mut self, _: &App) -> Result<Option<Reach>, AppError> {
        Ok(Some(Reach { line: line_of(Self::MANIFEST, []), ..Reach::default() }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let visit = app.browse(&Order::Read)?;
        let controls = visit.controls.iter().map(|control| {
            let facts = [&control.selector, &control.value, &control.url].into_iter().flatten();
            facts.fold(format!("[{}] {}", control.kind, control.label), |line, fact| {
                format!("{line} | {fact}")
            })
        });
        let text = Vec::from_iter(
            [format!("{} ({})\n\n{}\n", visit.title, visit.url, visit.text)].into_iter().chain(controls),
        );
        let effect = format!(
            "{} and {} were read; ",
            counted(visit.text.chars().count(), "character"),
            counted(visit.controls.len(), "control")
        );
        Sighting { has_failed: false, ..after(&visit, &effect)? }
            .reading(text.join("\n"))
            .untrusted()
            .with(visit)
    }
}

impl Command for BrowserClick {
    const MANIFEST: Manifest = browses("browser click", Risk::Acts);
    type View = Observed<Visit>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, line_of(Self::MANIFEST, [&*self.target]), &mut self.on, OPERATE, "")
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let visit = app.browse(&Order::Click { on: self.on.clone(), target: self.target })?;
        after(
            &visit,
            if visit.url == self.on {
                "it was clicked; "
            } else {
                "it was clicked, and led to another page; "
            },
        )?
        .with(visit)
    }
}

impl Command for BrowserFill {
    const MANIFEST: Manifest = browses("browser fill", Risk::Acts);
    type View = Observed<Visit>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, line_of(Self::MANIFEST, [&*self.target]), &mut self.on, OPERATE, &self.text)
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let visit = app.browse(&Order::Fill { on: self.on, target: self.target, text: self.text })?;
        after(
            &visit,
            if visit.is_exact {
                "the field holds the text; "
            } else {
                "the field took the text in another form; "
            },
        )?
        .with(visit)
    }
}

impl Command for BrowserScreenshot {
    const MANIFEST: Manifest = browses("browser screenshot", Risk::Acts);
    type View = Observed<Picture>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, line_of(Self::MANIFEST, []), &mut self.on, BROWSE, "")
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        keep_picture(app, &permit, &app.browse(&Order::Picture { on: self.on })?.png)
    }
}

macro_rules! offered {
    ($($command:ident $cues:literal),*) => {
        $(impl Offered for $command {
            const CUES: &'static str = concat!("page web website site http https www com org ", $cues);
            const QUOTES_OTHERS: bool = true;
        })*
    };
}

offered![
    BrowserOpen "visit go browse url",
    BrowserRead "say",
    BrowserClick "press button submit form link",
    BrowserFill "field form enter search",
    BrowserScreenshot "picture"
];
