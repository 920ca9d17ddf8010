//! `jarvis brief --to` and `--announce`.

use std::path::Path;
use std::time::Duration;

use jarvis_brief::delivery::{BRIEFING_TITLE, Channel, DeliveryError, NOTICE_TITLE};
use jarvis_brief::layout::joined;
use jarvis_brief::{Archive, Waiting, waiting};
use jarvis_gate::Permit;
use jarvis_knowledge::Settings;
use jarvis_model::{Destination, Secret, Webhook, WebhookForm};
use jarvis_net::NetError;
use jarvis_sys::path::fold;
use jiff::tz::TimeZone;

use super::{Brief, BriefView, Reader};
use crate::{App, AppError, Dialogue};

const WATCH_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// Returns what a name of the settings, `desktop`, a URL or a file's path stands for.
pub(super) fn destination(text: &str, app: &App, settings: &Settings) -> Result<Destination, AppError> {
    let named = &settings.brief.destinations;
    let (form, url) =
        match text.split_once(':').and_then(|(name, url)| Some((WebhookForm::from_name(name)?, url))) {
            Some(explicit) => explicit,
            None if text.starts_with("https://hooks.slack.com/") => (WebhookForm::Slack, text),
            None => (WebhookForm::Ntfy, text),
        };
    match named.get(&text.to_lowercase()) {
        Some(destination) => Ok(destination.clone()),
        None if text.eq_ignore_ascii_case("desktop") => Ok(Destination::Desktop),
        None if url.contains("://") => {
            Ok(Destination::Webhook(Webhook { form, url: Secret::Given(url.into()), token: None }))
        }
        None if text.contains(['/', '\\', '.']) => {
            Ok(Destination::File(fold(&app.world.resolve(Path::new(text)))))
        }
        None => {
            let fault = Settings::load(&app.base).1.into_iter().find(|problem| problem.is_error());
            let known: Vec<_> = named.keys().map(String::as_str).chain(["desktop"]).collect();
            let hint = format!("use {}, a URL, or a file such as ./{text}.md", known.join(", "));
            let hint = fault.map_or(hint, |problem| format!("{problem}; {}", problem.cure));
            Err(AppError::misuse(format!("there is no destination `{text}`"), hint))
        }
    }
}

pub(super) fn open<'d>(
    destination: &'d Destination,
    app: &App,
    settings: &Settings,
) -> Result<Channel<'d>, AppError> {
    // The hook denies this too, but an agent may be connected without the guard.
    if app.client.is_some() || app.machine().calling_agent().is_some() {
        return Err(AppError::failed(
            "only a person may send a briefing",
            "ask the user to run it in their own terminal",
        ));
    }
    Channel::open(destination, &settings.allowed_hosts, &app.world.variables).map_err(|error| match &error {
        DeliveryError::Net(NetError::Refused { entry }) => {
            let hint =
                format!("add \"{entry}\" to allowed_hosts in {}", app.short(&app.base.settings_file()));
            let first = if app.has_base() { "" } else { "run `jarvis init`, then " };
            AppError::failed(error.to_string(), format!("{first}{hint}"))
        }
        _ => AppError::failed(
            error.to_string(),
            "check the destination's settings; cron passes on few variables",
        ),
    })
}

pub(super) fn send(
    channel: &Channel,
    view: &BriefView,
    is_full: bool,
    _permit: Permit,
) -> Result<(), AppError> {
    let time = TimeZone::system().to_datetime(view.briefing.time).strftime("%Y-%m-%d %H:%M");
    let text = joined(&view.briefing.lay_out(channel.room(), is_full, &view.commands));
    channel.send(&format!("{BRIEFING_TITLE}, {time}"), &text).map_err(unsent)
}

fn unsent(error: DeliveryError) -> AppError {
    AppError::failed(error.to_string(), "nothing was marked as told, so the next try sends it all")
}

/// Tells each destination, once, of each approval that waits.
pub(super) fn announce(
    asked: &Brief,
    app: &App,
    settings: &Settings,
    dialogue: &dyn Dialogue,
    permit: Permit,
) -> Result<BriefView, AppError> {
    let names = asked.to.as_ref().map_or(settings.brief.announce.as_slice(), std::slice::from_ref);
    if names.is_empty() {
        return Err(AppError::misuse(
            "no destination is set for announcements",
            "pass --to desktop, or put announce = [\"desktop\"] in the settings",
        ));
    }
    app.base.require_usable_folder()?;
    let destinations =
        names.iter().map(|name| destination(name, app, settings)).collect::<Result<Vec<_>, _>>()?;
    let channels =
        destinations.iter().map(|place| open(place, app, settings)).collect::<Result<Vec<_>, _>>()?;
    loop {
        // One destination's failure must not silence the others.
        let outcomes: Vec<_> = destinations
            .iter()
            .zip(&channels)
            .map(|(place, channel)| tell(app, place, channel, &permit))
            .collect();
        let outcome = outcomes.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>();
        match outcome {
            _ if !asked.watch => {
                return Ok(BriefView { sent_to: outcome?, is_sent: true, ..BriefView::default() });
            }
            Ok(_) => std::thread::sleep(WATCH_PAUSE),
            Err(error) => {
                dialogue.progress(&error.to_string());
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }
}

/// Returns the channel's name if there was something to tell.
fn tell(
    app: &App,
    destination: &Destination,
    channel: &Channel,
    _: &Permit,
) -> Result<Option<String>, AppError> {
    let scopes = app.load_scopes();
    let reader = Reader::new(app, &scopes, Some(destination), false, None)?;
    let pending = waiting(&app.store, &reader, &app.world.home, app.now())?;
    let key = |call: &Waiting| format!("{} {}", call.id, call.asked_at);
    let send = |new: &[&String]| {
        let lines: Vec<_> =
            pending.iter().filter(|call| new.contains(&&key(call))).map(Waiting::notice).collect();
        let text = format!("{}\nAnswer with `{} approve`.", lines.join("\n"), app.invocation());
        channel.send(NOTICE_TITLE, &text).map_err(unsent)
    };
    let told = Archive::new(&app.base.state(), &reader.name)
        .announce(&Vec::from_iter(pending.iter().map(key)), send)?;
    Ok((told > 0).then(|| channel.name()))
}
