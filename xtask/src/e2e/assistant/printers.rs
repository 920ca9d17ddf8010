//! Printing, on a real `ippeveprinter` and a real OctoPrint.

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::Home;

use super::{allowed, assistant, done, expect, expect_told, propose};
use crate::e2e::printers::octoprint::OctoPrint;
use crate::e2e::printers::paper::Paper;
use crate::e2e::tasks::wait_until;

pub fn paper(home: &Home) -> Result<()> {
    let paper = Paper::start()?;
    let jarvis = &assistant(
        home,
        &[paper.host()],
        &format!("[printers.office]\nkind = 'ipp'\nurl = '{}'", paper.url()),
    );
    let (letter, has_no_job) = (json!({"path": "letter.txt"}), || {
        jarvis.jarvis("printer status --json").json()["printers"][0]["jobs"] == json!([])
    });
    home.write("shop/letter.txt", "First\n");
    let turn = propose(jarvis, "print the letter", "printer_print", letter.clone());
    jarvis.jarvis("approve A1 --always").exited(2);
    home.write("shop/letter.txt", "Second\n");
    let again = jarvis.allow(&turn, "", []);
    expect(&again, "printer_print", "waits")?;
    ensure!(paper.documents()?.is_empty(), "a file was printed that nobody approved");
    expect(&jarvis.allow(&again, "", []), "printer_print", "done")?;
    wait_until("the job's end", has_no_job)?;
    ensure!(paper.documents()? == [b"Second\n"], "the printer has {:?}", paper.documents()?);

    paper.hold()?;
    allowed(jarvis, "print the letter", "printer_print", letter.clone(), "")?;
    let said = jarvis.jarvis("stop").succeeded();
    ensure!(format!("{said:?}").contains("on office is cancel"), "the stop said: {said:?}");
    paper.release()?;
    wait_until("the cancelled job's end", has_no_job)?;

    jarvis.jarvis("resume").succeeded();
    paper.hold()?;
    allowed(jarvis, "print the letter", "printer_print", letter, "")?;
    let report = allowed(jarvis, "cancel the print", "printer_cancel", json!({}), "")?;
    ensure!(report.contains("on office is cancel"), "it said: {report}");
    paper.release()?;
    let probed = jarvis.jarvis("probe printer:office --json").json();
    ensure!(probed["capabilities"][0]["state"] == "live", "its probe gave {probed:#}");
    Ok(())
}

pub fn plastic(home: &Home) -> Result<()> {
    let octoprint = OctoPrint::start()?;
    let table =
        format!("[printers.shed]\nkind = 'octoprint'\nurl = '{}'\nkey_variable = 'SHED'", octoprint.url());
    let mut jarvis = assistant(home, &[octoprint.host()], &table);
    jarvis.variables.push(("SHED".into(), octoprint.key().into()));
    home.write("shop/vase.gcode", OctoPrint::long_print());
    allowed(&jarvis, "print the vase", "printer_print", json!({"path": "vase.gcode"}), "")?;
    octoprint.wait_for("Printing")?;
    let said = jarvis.jarvis("ask emergency stop").succeeded().stdout;
    ensure!(said.contains("on shed is paus"), "the stop said: {said}");
    octoprint.wait_for("Paused")?;

    jarvis.jarvis("resume").succeeded();
    done(&jarvis, "how is the print?", "printer_status", json!({}))?;
    expect_told(&jarvis, "is paused")?;
    allowed(&jarvis, "cancel the print", "printer_cancel", json!({}), "")?;
    octoprint.wait_for("Operational")
}
