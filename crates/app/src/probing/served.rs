//! The probe of `jarvis serve`, which talks to a second one on a port of its own.

use jarvis_model::{AllowedHost, AllowedHosts};
use jarvis_net::{Endpoint, Reply};
use jarvis_sys::process::tether::Tether;

use super::Realness;
use super::lab::{Lab, Proof, Shortfall};
use crate::App;
use crate::serving::Condition;

pub(super) fn serve(lab: &Lab) -> Proof {
    let (binary, second) = (&lab.app.world.binary, App::new(lab.app.world, Some(&lab.path(".jarvis"))));
    let mut command = Tether::command(binary, binary);
    lab.place(command.args(["serve", "--port", "0", "--no-open"]));
    lab.passes_through("loopback port", Realness::Real);
    let mut launcher = Tether::spawn(&mut command)?;
    let health = lab.wait_until("its boot", || {
        let health = second.serve_health();
        (matches!(health.health, Condition::Ok | Condition::Degraded) || launcher.code().is_some())
            .then_some(health)
    })?;
    lab.observe(health.health == Condition::Ok, &format!("it booted well ({})", health.line()))?;

    let url = health.url.unwrap_or_default();
    let allowed = AllowedHosts(Vec::from_iter(AllowedHost::parse(url.trim_start_matches("http://"))));
    let send = |method, address: &str, key: Option<&str>| -> Proof<Reply> {
        let (headers, body) =
            ([("Accept", "application/json")], (method == "POST").then_some(b"{}".as_slice()));
        let reply = Endpoint::new(address, &allowed)
            .and_then(|endpoint| endpoint.exchange(method, &headers, key, body));
        reply.map_err(|error| Shortfall::Failed(error.to_string()))
    };
    let page = format!("{url}/knowledge?scope=app");
    lab.observe(send("GET", &page, None)?.status == 401, "a request without a token was refused")?;
    let admission: serde_json::Value =
        serde_json::from_slice(&send("GET", &second.passes().link(&url)?, None)?.body).unwrap_or_default();
    let key = admission["key"].as_str();
    lab.observe(
        String::from_utf8_lossy(&send("GET", &page, key)?.body).contains(&lab.mark),
        "a page showed the planted rule",
    )?;
    send("POST", &format!("{url}/api/v1/commands/stop"), key)?;
    lab.observe(second.is_stopped(), "its Stop set the stop flag")?;
    drop(launcher);
    lab.observe(send("GET", &page, key).is_err(), "its port closed with it")
}
