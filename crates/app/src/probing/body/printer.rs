//! The probes of `jarvis printer`, on a stand-in for OctoPrint, and of the user's own printers.

use jarvis_body::printers::PrinterState;
use jarvis_model::printer::Printer;
use jarvis_model::text::variant_name;
use serde_json::json;

use super::server::Server;
use super::{allow_host, answers, once_allowed};
use crate::probing::Realness;
use crate::probing::lab::{Lab, Proof, Shortfall};

const START: &str = "POST /api/files/local/";
const ORDER: &str = "POST /api/job";

pub(super) fn status(lab: &Lab) -> Proof {
    let _printer = printing(lab)?;
    answers(lab, "printer status", "/printers/0/jobs/0/id")
}

pub(super) fn print(lab: &Lab) -> Proof {
    printing(lab).map(drop)
}

pub(super) fn cancel(lab: &Lab) -> Proof {
    let printer = printing(lab)?;
    once_allowed(lab, "printer cancel", "the printer was told to cancel", || printer.has_got(ORDER, "cancel"))
}

/// A job would use the user's paper or plastic, so a real printer is only asked how it stands.
pub(in crate::probing) fn connection(lab: &Lab, printer: &Printer) -> Proof {
    lab.passes_through(&printer.name, Realness::Real);
    let app = lab.app;
    let status = app.device(printer)?.status(&|| app.must_halt())?;
    match status.state {
        PrinterState::Unavailable => {
            Err(Shortfall::Unavailable(format!("{} takes no jobs: {}", printer.name, status.detail)))
        }
        PrinterState::Ready | PrinterState::Busy => lab
            .observe(true, &format!("{} answered that it is {}", printer.name, variant_name(&status.state))),
    }
}

/// Returns a stand-in that has been given a job.
fn printing(lab: &Lab) -> Proof<Server> {
    lab.passes_through("printer", Realness::StandIn);
    lab.excuse.set(Some("a real printer would use your paper or plastic".into()));
    let printer = Server::start("application/json", job)?;
    let host = printer.host();
    allow_host(lab, &host, &format!("[printers.probe]\nkind = 'octoprint'\nurl = 'http://{host}'\n"))?;
    lab.write("app/MARK.gcode", "G90\nM117 MARK\n")?;
    let is_sent = || {
        printer.has_got("POST /api/files/local ", &lab.fill("M117 MARK")) && printer.has_got(START, "print")
    };
    once_allowed(
        lab,
        "printer print MARK.gcode",
        "the printer got the file, and the order to print it",
        is_sent,
    )?;
    Ok(printer)
}

/// Returns what OctoPrint says of its job after these requests, which serves as the answer to any.
fn job(requests: &[String]) -> String {
    let file = requests.iter().find_map(|request| request.strip_prefix(START)?.split(' ').next());
    let is_printing = file.is_some() && !requests.iter().any(|request| request.starts_with(ORDER));
    json!({"state": if is_printing { "Printing" } else { "Operational" }, "job": {"file": {"path": file}}})
        .to_string()
}
